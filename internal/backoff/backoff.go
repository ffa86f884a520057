// Package backoff computes exponential retry delays.
package backoff

import "time"

// Delay returns initial, doubled once for each of priorFailures, and at most limit.
func Delay(initial, limit time.Duration, priorFailures int) time.Duration {
	doublings := max(priorFailures, 0)
	if initial > limit>>doublings {
		return limit
	}
	return initial << doublings
}
