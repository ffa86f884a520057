package backoff_test

import (
	"testing"
	"time"

	"github.com/paperclip/paperclip/internal/backoff"
)

func TestDelayDoublesUpToItsLimit(t *testing.T) {
	for priorFailures, expected := range map[int]time.Duration{
		-1: time.Second, 0: time.Second, 1: 2 * time.Second, 5: 32 * time.Second, 6: time.Minute, 1000: time.Minute,
	} {
		if got := backoff.Delay(time.Second, time.Minute, priorFailures); got != expected {
			t.Errorf("the delay after %d failures is %v, expected %v", priorFailures, got, expected)
		}
	}
}
