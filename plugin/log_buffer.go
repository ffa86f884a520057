package plugin

import (
	"sync"

	"github.com/paperclip/paperclip/internal/mask"
	"github.com/paperclip/paperclip/internal/tail"
)

// maxEndedRuns is the number of ended runs whose secrets are still masked.
const maxEndedRuns = 16

// logBuffer keeps the tail of a worker's log. It masks the secrets that the worker has read, and those of its
// runs.
type logBuffer struct {
	mu          sync.Mutex
	stream      mask.Stream
	tail        tail.Buffer
	readSecrets mask.Masker
	live        map[*mask.Masker]bool
	ended       []mask.Masker
}

func (b *logBuffer) write(p []byte) {
	b.mu.Lock()
	defer b.mu.Unlock()
	tail.Add(&b.tail, b.stream.Write(p))
}

func (b *logBuffer) String() string {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.tail.String()
}

func (b *logBuffer) maskSecrets(s string) string {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.stream.String(s)
}

func (b *logBuffer) addSecret(value string) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.readSecrets, b.stream.Masker = b.readSecrets.Secret(value), b.stream.Secret(value)
}

// addRun hides a run's secrets until some time after end is called.
func (b *logBuffer) addRun(secrets mask.Masker) (end func()) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.live == nil {
		b.live = map[*mask.Masker]bool{}
	}
	b.live[&secrets] = true
	all := b.readSecrets
	for m := range b.live {
		all = all.With(*m)
	}
	for _, m := range b.ended {
		all = all.With(m)
	}
	b.stream.Masker = all
	return func() {
		b.mu.Lock()
		defer b.mu.Unlock()
		delete(b.live, &secrets)
		b.ended = append(b.ended[max(len(b.ended)+1-maxEndedRuns, 0):], secrets)
	}
}
