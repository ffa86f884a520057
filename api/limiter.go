package api

import (
	"crypto/sha256"
	"sync"
	"time"

	"golang.org/x/time/rate"

	"github.com/paperclip/paperclip/core"
)

// generationSize is the number of credentials in one generation. When it is full, the limiter
// evicts those that made no request during it.
const generationSize = 10_000

// credential is an agent's token, or with no agent a webhook's public id.
type credential struct {
	agent core.AgentID
	token [sha256.Size]byte
}

func credentialOf(agent core.AgentID, token string) credential {
	return credential{agent, sha256.Sum256([]byte(token))}
}

// limiter holds a token bucket for each credential that has called recently.
type limiter struct {
	rate  rate.Limit
	burst int

	mu                sync.Mutex
	current, previous map[credential]*rate.Limiter
}

func newLimiter(perSecond float64, burst int) *limiter {
	l := &limiter{rate: rate.Limit(perSecond), burst: burst, current: map[credential]*rate.Limiter{}}
	if perSecond < 0 {
		l.rate = rate.Inf
	}
	return l
}

// rateLimitError is the error for a credential whose token bucket is empty.
type rateLimitError struct {
	Seconds int `json:"retryAfterSeconds"`
}

func (*rateLimitError) Error() string { return "this credential makes too many requests" }

func (l *limiter) takeToken(now time.Time, c credential) error {
	bucket := l.bucketFor(c)
	if bucket.AllowN(now, 1) {
		return nil
	}
	wait := (1 - bucket.TokensAt(now)) / float64(l.rate)
	return core.Detailed(core.ErrTooMany, &rateLimitError{int(wait) + 1}).WithCode("rate_limited")
}

// refundToken undoes a takeToken.
func (l *limiter) refundToken(now time.Time, c credential) { l.bucketFor(c).AllowN(now, -1) }

func (l *limiter) bucketFor(c credential) *rate.Limiter {
	l.mu.Lock()
	defer l.mu.Unlock()
	if bucket := l.current[c]; bucket != nil {
		return bucket
	}
	bucket := l.previous[c]
	if bucket == nil {
		bucket = rate.NewLimiter(l.rate, l.burst)
	}
	if len(l.current) >= generationSize {
		l.current, l.previous = map[credential]*rate.Limiter{}, l.current
	}
	l.current[c] = bucket
	return bucket
}
