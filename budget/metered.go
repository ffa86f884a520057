package budget

import (
	"github.com/paperclip/paperclip/budget/internal/catalog"
	"github.com/paperclip/paperclip/core"
)

// Metered is all that a run has used so far of one model under one billing type.
type Metered struct {
	Source
	Tokens core.Tokens `json:"tokens"`
	// Billed is the money reported. Unbilled are the tokens that came without any.
	Billed     core.Money  `json:"billed"`
	Unbilled   core.Tokens `json:"unbilled"`
	Surcharged Surcharged  `json:"surcharged,omitzero"`
}

// Surcharged are the parts of [Metered.Unbilled] that have higher rates. A count above
// its whole is read as that whole.
type Surcharged struct {
	// LongContext are the tokens of calls whose prompt passed the model's threshold.
	LongContext core.Tokens `json:"longContext"`
	// LongCacheWrite are the cache writes with the provider's longer lifetime, and
	// LongContextCacheWrite those of them that are in LongContext.
	LongCacheWrite        int64 `json:"longCacheWrite"`
	LongContextCacheWrite int64 `json:"longContextCacheWrite"`
}

// Add returns m with further usage at standard rates. A cost of zero is no price.
func (m Metered) Add(t core.Tokens, cost core.Money) Metered {
	added := Metered{Tokens: t.Clamp(), Billed: min(max(cost, 0), core.MaxMoney)}
	if cost <= 0 {
		added.Unbilled = added.Tokens
	}
	return m.Merge(added)
}

// AddCall is [Metered.Add] for one model call, whose prompt size selects its rates.
// longCacheWrite is the part of t.CacheWrite with the provider's longer lifetime.
func (m Metered) AddCall(t core.Tokens, longCacheWrite int64, cost core.Money) Metered {
	call := Metered{}.Add(t, cost)
	t = call.Unbilled
	call.Surcharged.LongCacheWrite = min(max(longCacheWrite, 0), t.CacheWrite)
	if catalog.FindModel(m.Provider, m.Model).Row.LongContext.Covers(t.Total() - t.Output) {
		call.Surcharged.LongContext, call.Surcharged.LongContextCacheWrite = t, call.Surcharged.LongCacheWrite
	}
	return m.Merge(call)
}

// Merge returns m with the figures of other added. It keeps m's Source.
func (m Metered) Merge(other Metered) Metered {
	a, b := m.Surcharged, other.Surcharged
	return Metered{
		Source: m.Source, Tokens: m.Tokens.Add(other.Tokens).Clamp(),
		Billed: min(m.Billed+other.Billed, core.MaxMoney), Unbilled: m.Unbilled.Add(other.Unbilled).Clamp(),
		Surcharged: Surcharged{
			LongContext:           a.LongContext.Add(b.LongContext).Clamp(),
			LongCacheWrite:        min(a.LongCacheWrite+b.LongCacheWrite, core.MaxTokens),
			LongContextCacheWrite: min(a.LongContextCacheWrite+b.LongContextCacheWrite, core.MaxTokens),
		},
	}
}
