// Package catalog holds the built-in list prices, and matches model names to them.
//
// The data is prices.json: one row for each model, in US dollars per million tokens, with the
// source of the row and the date on which it was read.
package catalog

import (
	_ "embed"
	"encoding/json/v2"
	"slices"
	"strconv"
	"sync"

	"github.com/paperclip/paperclip/core"
)

//go:embed prices.json
var pricesJSON []byte

// Rates are what a million tokens of each kind cost.
type Rates struct {
	Input      core.Money `json:"input"`
	CacheRead  core.Money `json:"cacheRead"`
	CacheWrite core.Money `json:"cacheWrite"`
	// LongCacheWrite is for the provider's longer cache lifetime. Zero means CacheWrite.
	LongCacheWrite core.Money `json:"longCacheWrite"`
	Output         core.Money `json:"output"`
}

// Max returns the higher of r and other for each kind of token.
func (r Rates) Max(other Rates) Rates {
	return Rates{
		Input: max(r.Input, other.Input), CacheRead: max(r.CacheRead, other.CacheRead), CacheWrite: max(r.CacheWrite, other.CacheWrite),
		LongCacheWrite: max(r.LongCacheWrite, other.LongCacheWrite), Output: max(r.Output, other.Output),
	}
}

// LongContext holds the rates of a whole call whose prompt has more than Above tokens.
type LongContext struct {
	Above int64 `json:"above"`
	// UpTo is the model's context window. A larger count is the sum of several calls.
	UpTo int64 `json:"upTo"`
	Rates
}

// Covers reports whether the rates apply to a prompt of promptTokens.
func (l LongContext) Covers(promptTokens int64) bool {
	return l.Above < promptTokens && promptTokens <= l.UpTo
}

// Row is the price of one model.
type Row struct {
	Model string `json:"model"`
	// Aliases are other names of the model. One with a "vendor/" prefix holds only for that vendor.
	Aliases []string `json:"aliases"`
	Rates
	// LongContext is zero if the rates do not depend on the prompt's size.
	LongContext LongContext `json:"longContext"`
	// Legacy marks a model that its vendor has deprecated or no longer lists.
	Legacy bool `json:"legacy"`
	// SpeedTier marks a fast or flex mode of a model, under the name that OpenCode gives it.
	SpeedTier bool   `json:"speedTier"`
	Source    string `json:"source"`
	Date      string `json:"date"`
	Note      string `json:"note"`
}

// IsStandard reports whether r is the standard tier of a model that is on sale.
func (r Row) IsStandard() bool { return !r.Legacy && !r.SpeedTier }

// ListRows returns every row. The caller must not modify them.
var ListRows = sync.OnceValue(func() (rows []Row) {
	readDollars := json.UnmarshalFunc(func(data []byte, m *core.Money) error {
		dollars, err := strconv.ParseFloat(string(data), 64)
		*m = core.Dollars(dollars)
		return err
	})
	err := json.Unmarshal(pricesJSON, &rows, json.RejectUnknownMembers(true), json.WithUnmarshalers(readDollars))
	if err != nil {
		panic("catalog: prices.json is malformed: " + err.Error())
	}
	return rows
})

// GetCeiling returns the row for a model without a price. At any prompt size, no standard
// row has a higher rate.
var GetCeiling = sync.OnceValue(func() (ceiling Row) {
	rows := slices.DeleteFunc(slices.Clone(ListRows()), func(r Row) bool { return !r.IsStandard() })
	for _, row := range rows {
		ceiling.Rates = ceiling.Max(row.Rates)
	}
	long := LongContext{Above: core.MaxTokens, Rates: ceiling.Rates}
	for _, row := range rows {
		if tier := row.LongContext; ceiling.Max(tier.Rates) != ceiling.Rates {
			long = LongContext{Above: min(long.Above, tier.Above), UpTo: max(long.UpTo, tier.UpTo), Rates: long.Max(tier.Rates)}
		}
	}
	ceiling.LongContext = long
	return ceiling
})
