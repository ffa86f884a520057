package login

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"sync"

	"github.com/gofrs/flock"

	"github.com/paperclip/paperclip/adapter"
	"github.com/paperclip/paperclip/internal/relpath"
)

// Borrower is the agent of one run.
type Borrower struct {
	// Home is the agent's home, which exists.
	Home string
	// Access is what the agent may use.
	Access adapter.Access
	// Logf appends a line to the run's log.
	Logf func(format string, args ...any)
}

// Loan keeps a copy and the host's file synchronized until Close.
type Loan struct {
	file     File
	borrower Borrower
	registry registry
	source   source
	home     *os.Root
	useLock  *flock.Flock
	lease    *refreshLease
	// readOnly means that a refresh could not be saved, so the copy has no refresh token.
	readOnly bool

	stopPolling context.CancelFunc
	polling     sync.WaitGroup
	// ownTokens are the access tokens that the copy started with, or that were refreshed in it.
	ownTokens map[string]bool
}

// Lend copies f into the agent's home. The loan is nil if the host has no such login.
// If the token is due for a refresh, Lend first waits for any other run that is refreshing it.
func Lend(ctx context.Context, b Borrower, f File) (*Loan, error) {
	resolved, err := b.resolveSource(f.Source)
	if resolved == "" {
		return nil, err
	}
	l := &Loan{file: f, borrower: b, ownTokens: map[string]bool{}}
	if l.source, err = openSource(resolved); err != nil {
		return nil, newLendFailure(f, err)
	}
	if content, err := l.readSource(); content == nil {
		l.source.close()
		return nil, newLendFailure(f, ignoreMissing(err))
	}
	if err := l.start(ctx); err != nil {
		l.Close()
		if ctx.Err() != nil {
			return nil, context.Cause(ctx)
		}
		return nil, newLendFailure(f, err)
	}
	return l, nil
}

func newLendFailure(f File, err error) error {
	if err == nil {
		return nil
	}
	kind := adapter.Launch
	if errors.Is(err, errWithheld) || errors.Is(err, context.DeadlineExceeded) { // the latter is the registry's lock
		kind = adapter.Passing
	}
	return adapter.Fail(kind, "cannot lend the login %s: %v", f.Source, err)
}

// resolveSource returns path with its links resolved, or "" if it does not exist. The engine is
// not confined, so it follows no link out of a directory that the agent can write.
func (b Borrower) resolveSource(path string) (string, error) {
	resolved, err := filepath.EvalSymlinks(path)
	if err != nil || !filepath.IsAbs(path) {
		return "", nil //nolint:nilerr // the host has no such login
	}
	contains := func(dir string) bool {
		dir, err := filepath.EvalSymlinks(dir)
		return err == nil && relpath.Within(dir, resolved)
	}
	isOwn := false
	for _, g := range b.Access.Grants {
		if g.Write && relpath.Within(g.Path, path) && !contains(g.Path) {
			return "", adapter.Fail(adapter.Launch, "cannot lend the login %s: it is a link out of %s, which the agent can write", path, g.Path)
		}
		isOwn = isOwn || g.Own && contains(g.Path)
	}
	if !isOwn && slices.ContainsFunc(b.Access.Hidden, contains) {
		return "", adapter.Fail(adapter.Launch, "cannot lend the login %s: it is in the data directory or Config.Hidden", path)
	}
	return resolved, nil
}

func (l *Loan) start(ctx context.Context) (err error) {
	if l.home, err = os.OpenRoot(l.borrower.Home); err != nil {
		return err
	}
	if l.registry, err = locateRegistry(); err != nil {
		return err
	}
	l.readOnly = !l.source.isWritable()
	if l.readOnly {
		l.borrower.Logf("%s is read-only, so the agent gets its access token but cannot refresh it.", l.source.path)
	}
	if err := l.registry.withLock(l.recoverCopy); err != nil {
		return err
	}
	if l.lease, err = l.acquireLease(ctx); err != nil {
		return err
	}
	if err := l.registry.withLock(l.openCopy); err != nil {
		return err
	}
	ctx, l.stopPolling = context.WithCancel(context.WithoutCancel(ctx)) // a stopping program may still refresh
	l.polling.Go(func() { l.poll(ctx) })
	return nil
}

func (l *Loan) id() string { return makeRecordID(l.borrower.Home, l.file.Name) }

// readSource returns what the copy should hold.
func (l *Loan) readSource() ([]byte, error) {
	content, err := l.source.read()
	if err != nil {
		return nil, err
	}
	content = l.file.selectMember(content)
	if l.readOnly {
		return clearRefreshTokens(content), nil
	}
	return content, nil
}

// recoverCopy saves a refresh that an earlier run has left at the copy's path.
func (l *Loan) recoverCopy() error {
	if err := l.registry.release(l.id()); err != nil {
		return err
	}
	if _, err := l.registry.load(l.id()); err == nil { // a live run uses it
		return nil
	}
	return l.borrower.removeUnrecorded(l.home, l.file, removal{adopt: true, archive: true})
}

// openCopy creates the copy, or joins the runs that use it.
func (l *Loan) openCopy() error {
	l.useLock = l.registry.newUseLock(l.id())
	if _, err := l.useLock.TryRLock(); err != nil { // exclusive holders have the registry's lock
		return err
	}
	rec, err := l.registry.load(l.id())
	if err != nil || rec.Source != l.source.path {
		rec = &record{Source: l.source.path, Home: l.borrower.Home, Name: l.file.Name, Tokens: map[string][]string{}}
	}
	if _, err := l.home.Lstat(l.file.Name); rec.Content == "" || errors.Is(err, fs.ErrNotExist) {
		return l.createCopy(rec)
	}
	if err := l.synchronize(rec); err != nil {
		return err
	}
	content, _ := readFile(l.home, l.file.Name)
	l.noteOwnTokens(content)
	return nil
}

func (l *Loan) createCopy(rec *record) error {
	content, err := l.readSource()
	if err != nil {
		return err
	}
	l.noteOwnTokens(content)
	rec.setContent(content)
	if err := l.registry.save(rec); err != nil { // first, so that no copy exists without a record
		return err
	}
	if err := l.borrower.checkNotWithheld(); err != nil { // a run that starts later finds the record
		return err
	}
	return l.writeCopy(content)
}

func (l *Loan) noteOwnTokens(content []byte) {
	for _, c := range parseCredentials(content) {
		l.ownTokens[c.accessToken()] = true
	}
}

// Close saves a last refresh, and removes the copy unless another run uses it. Call it when the
// program has exited. Further calls do nothing.
func (l *Loan) Close() {
	if l.stopPolling != nil {
		l.stopPolling()
		l.polling.Wait()
	}
	if l.useLock != nil {
		err := l.registry.withLock(func() error {
			_ = l.loadAndSynchronize() // release reports a refresh that cannot be saved
			if err := l.useLock.Unlock(); err != nil {
				return err
			}
			return l.registry.release(l.id())
		})
		if err != nil {
			l.borrower.Logf("Could not return the login %s, which the next run retries: %v", l.source.path, err)
		}
		_ = l.useLock.Unlock() // if the registry's lock timed out
		l.useLock = nil
	}
	l.lease.release()
	l.source.close()
	if l.home != nil {
		_ = l.home.Close()
	}
}
