package opencode

import (
	"regexp"
	"sync"
	"time"

	"github.com/paperclip/paperclip/adapter"
	"github.com/paperclip/paperclip/adapter/internal/provider"
)

// rateLimitTimeout is how long the CLI may sleep on a rate limit. It would obey a Retry-After of days.
const rateLimitTimeout = 2 * time.Minute

var (
	streamError  = regexp.MustCompile(`message="stream error".* error\.error="(.*)"`)
	unknownModel = regexp.MustCompile(`ProviderModelNotFoundError: (Model not found: \S+)`)
)

// errorLog reads the failures that the CLI reports only in its log. It is safe for concurrent use.
type errorLog struct {
	// stop ends the CLI.
	stop func()

	mu      sync.Mutex
	inStep  bool
	timer   *time.Timer
	failure *adapter.Failure
}

func (l *errorLog) scanChunk(chunk []byte) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if found := unknownModel.FindSubmatch(chunk); found != nil {
		l.failure = adapter.Fail(adapter.Launch, "%s Correct adapterConfig.model, or set its provider's key", found[1])
	}
	if found := streamError.FindSubmatch(chunk); found != nil {
		l.stopTimer()
		if f := provider.Failure(name, 0, string(found[1])); f.Kind == adapter.Quota && !l.inStep {
			l.timer = time.AfterFunc(rateLimitTimeout, func() {
				l.mu.Lock()
				defer l.mu.Unlock()
				l.failure = f
				l.stop()
			})
		}
	}
}

// recordActivity cancels the rate limit timer, and records whether a model step is in progress.
func (l *errorLog) recordActivity(inStep bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.stopTimer()
	l.inStep = inStep
}

// finalFailure returns the failure that the log has shown, if any.
func (l *errorLog) finalFailure() *adapter.Failure {
	l.recordActivity(false)
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.failure
}

func (l *errorLog) stopTimer() {
	if l.timer != nil {
		l.timer.Stop()
	}
}
