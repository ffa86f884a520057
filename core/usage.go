package core

// MaxTokens bounds any one token count, so that sums cannot overflow.
const MaxTokens = 1_000_000_000_000

// Tokens are four disjoint token counts: no token is in two of them.
type Tokens struct {
	// Input was neither read from nor written to the provider's cache.
	Input      int64 `json:"inputTokens" validate:"min=0,max=1000000000000"`
	CacheRead  int64 `json:"cachedInputTokens" validate:"min=0,max=1000000000000"`
	CacheWrite int64 `json:"cacheWriteTokens" validate:"min=0,max=1000000000000"`
	// Output includes reasoning.
	Output int64 `json:"outputTokens" validate:"min=0,max=1000000000000"`
}

// Total returns the sum of the four counts.
func (t Tokens) Total() int64 { return t.Input + t.CacheRead + t.CacheWrite + t.Output }

// Add returns t + u.
func (t Tokens) Add(u Tokens) Tokens {
	return Tokens{t.Input + u.Input, t.CacheRead + u.CacheRead, t.CacheWrite + u.CacheWrite, t.Output + u.Output}
}

// Sub returns t - u. A count may come out negative.
func (t Tokens) Sub(u Tokens) Tokens {
	return t.Add(Tokens{-u.Input, -u.CacheRead, -u.CacheWrite, -u.Output})
}

// Clamp keeps each count between 0 and MaxTokens.
func (t Tokens) Clamp() Tokens {
	clamp := func(n int64) int64 { return min(max(n, 0), MaxTokens) }
	return Tokens{clamp(t.Input), clamp(t.CacheRead), clamp(t.CacheWrite), clamp(t.Output)}
}

// Billing says how usage is paid for.
type Billing string

// The ways of paying.
const (
	BillingUnknown Billing = "unknown"
	BillingMetered Billing = "metered_api"
	// BillingSubscription is usage within a flat rate. Its tokens count; it costs no money.
	BillingSubscription Billing = "subscription_included"
	BillingOverage      Billing = "subscription_overage"
	BillingCredits      Billing = "credits"
	BillingFixed        Billing = "fixed"
)

// Normalize returns b if it is one of the constants, and otherwise BillingUnknown, which is charged.
func (b Billing) Normalize() Billing {
	switch b {
	case BillingMetered, BillingSubscription, BillingOverage, BillingCredits, BillingFixed:
		return b
	}
	return BillingUnknown
}
