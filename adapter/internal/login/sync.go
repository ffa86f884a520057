package login

import (
	"bytes"
	"context"
	"crypto/rand"
	"encoding/json/jsontext"
	"fmt"
	"path"
	"slices"
	"time"
)

// pollInterval is how often the host's file and a copy are compared.
const pollInterval = 50 * time.Millisecond

// synchronize saves a refresh of the copy, and then gives the copy any change of the host's file.
// It leaves the copy alone otherwise, since a program may be midway through writing it.
func (l *Loan) synchronize(rec *record) error {
	before, _ := readFile(l.home, l.file.Name) // a copy that is unreadable holds no refresh
	saved, err := rec.saveRefresh(l.source, before)
	if err != nil {
		return err
	}
	if saved {
		l.noteOwnTokens(before)
		if err := l.registry.save(rec); err != nil {
			return err
		}
	}
	content, err := l.readSource()
	if err != nil {
		return ignoreMissing(err)
	}
	if rec.Content == hashText(string(content)) || !jsontext.Value(content).IsValid() || rec.losesTokens(content) {
		return nil
	}
	if !saved || hashTokens(before) != hashTokens(content) {
		if current, _ := readFile(l.home, l.file.Name); !bytes.Equal(current, before) {
			return nil // it may hold another refresh, which the next poll saves
		}
		if err := l.writeCopy(content); err != nil {
			return err
		}
	}
	rec.setContent(content)
	return l.registry.save(rec)
}

func (l *Loan) loadAndSynchronize() error {
	rec, err := l.registry.load(l.id())
	if err != nil {
		return err
	}
	return l.synchronize(rec)
}

// hashTokens identifies all the tokens in content.
func hashTokens(content []byte) string {
	var digests []string
	for key, c := range parseCredentials(content) {
		digests = append(digests, key+c.digest())
	}
	slices.Sort(digests)
	return hashText(fmt.Sprint(digests))
}

func (l *Loan) writeCopy(content []byte) error {
	if err := l.home.MkdirAll(path.Dir(l.file.Name), 0o700); err != nil {
		return err
	}
	staged := l.file.Name + "." + rand.Text()
	defer func() { _ = l.home.Remove(staged) }()
	if err := l.home.WriteFile(staged, content, 0o600); err != nil {
		return err
	}
	return l.home.Rename(staged, l.file.Name)
}

// poll synchronizes whenever either file changes, until ctx ends.
func (l *Loan) poll(ctx context.Context) {
	var lastSource, lastCopy []byte
	var lastError string
	for ticks := time.Tick(pollInterval); ; {
		select {
		case <-ctx.Done():
			return
		case <-ticks:
		}
		hostContent, _ := l.source.read() // synchronize reports what matters
		copyContent, _ := readFile(l.home, l.file.Name)
		if bytes.Equal(hostContent, lastSource) && bytes.Equal(copyContent, lastCopy) {
			continue
		}
		err := l.registry.withLock(l.loadAndSynchronize)
		if err == nil {
			lastSource, lastCopy = hostContent, copyContent
			l.lease.releaseIfRefreshed(copyContent)
		} else if err.Error() != lastError {
			lastError = err.Error()
			l.borrower.Logf("Could not synchronize the login %s: %v", l.source.path, err)
		}
	}
}
