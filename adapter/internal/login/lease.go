package login

import (
	"context"
	"slices"
	"strings"
	"time"

	"github.com/gofrs/flock"
)

const (
	// leaseTimeout is how long a run has to start its program and refresh before the next may try.
	leaseTimeout = 30 * time.Second
	// raceTimeout is how long a run whose refresh was rejected waits for the winner's tokens.
	raceTimeout = 5 * time.Second
)

// refreshLease lets one run at a time start with a token that is due for a refresh. Runs that
// started together would all redeem it, and all but one would be rejected. A nil lease is not
// held.
type refreshLease struct {
	lock  *flock.Flock
	timer *time.Timer
	// tokens is the hash of the tokens that are due.
	tokens string
}

// isDue reports whether the program will refresh a token as soon as it starts.
func (l *Loan) isDue(content []byte) bool {
	var due []bool
	for key, c := range parseCredentials(content) {
		if c.refreshToken() != "" && (l.file.Provider == "" || slices.Contains(strings.Split(key, "/"), l.file.Provider)) {
			due = append(due, c.isDue(l.file.RefreshMargin+leaseTimeout))
		}
	}
	return len(due) > 0 && !slices.Contains(due, false)
}

// acquireLease returns the lease, or nil as soon as the token is not due.
func (l *Loan) acquireLease(ctx context.Context) (*refreshLease, error) {
	lock := flock.New(l.registry.path(hashText(l.source.path+" "+l.file.Provider) + ".refresh"))
	for attempt := 0; ; attempt++ {
		locked, err := lock.TryLock()
		if err != nil {
			return nil, err
		}
		content, _ := l.readSource() // openCopy reports a failure
		switch {
		case !l.isDue(content):
			return nil, lock.Unlock()
		case locked:
			return &refreshLease{lock, time.AfterFunc(leaseTimeout, func() { _ = lock.Unlock() }), hashTokens(content)}, nil
		case attempt == 0:
			l.borrower.Logf("Waiting for another run to refresh the login.")
		}
		select {
		case <-ctx.Done():
			return nil, context.Cause(ctx)
		case <-time.After(pollInterval):
		}
	}
}

// releaseIfRefreshed releases the lease if content, which is synchronized, has other tokens.
func (r *refreshLease) releaseIfRefreshed(content []byte) {
	if r != nil && len(parseCredentials(content)) > 0 && hashTokens(content) != r.tokens {
		r.release()
	}
}

func (r *refreshLease) release() {
	if r != nil {
		r.timer.Stop()
		_ = r.lock.Unlock() // closing the file releases it in any case
	}
}

// IsSuperseded reports whether another process refreshed the login during the run, so that a
// rejection of the run's tokens says nothing about the current ones. Call it after the program
// exits.
func (l *Loan) IsSuperseded(ctx context.Context) bool {
	l.Close()
	if len(l.ownTokens) == 0 { // it holds only keys
		return false
	}
	src, err := openSource(l.source.path)
	if err != nil {
		return false
	}
	defer src.close()
	ctx, cancel := context.WithTimeout(ctx, raceTimeout)
	defer cancel()
	for {
		content, _ := src.read() // a file that is unreadable has no new tokens
		for _, c := range parseCredentials(l.file.selectMember(content)) {
			if c.refreshToken() != "" && !l.ownTokens[c.accessToken()] {
				return true
			}
		}
		select {
		case <-ctx.Done():
			return false
		case <-time.After(pollInterval):
		}
	}
}
