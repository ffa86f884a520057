package metering

import (
	"cmp"
	"maps"
	"slices"

	"github.com/paperclip/paperclip/budget"
	"github.com/paperclip/paperclip/core"
	"github.com/paperclip/paperclip/heartbeat"
)

// modelUsage is the usage of one model, by billing type.
type modelUsage map[core.Billing]budget.Metered

// merge returns the sum of u and earlier.
func (u modelUsage) merge(earlier modelUsage) modelUsage {
	sum := modelUsage{}
	maps.Copy(sum, earlier)
	for billing, line := range u {
		sum[billing] = line.Merge(earlier[billing])
	}
	return sum
}

func (u modelUsage) addCall(source budget.Source, call heartbeat.Reading) {
	line := u[source.Billing]
	line.Source = source
	u[source.Billing] = line.AddCall(call.Tokens, call.LongCacheWrite, call.Cost)
}

// setTotal applies a running total of the model. What the other billing types do not account for
// belongs to source.Billing. A total without any figure retracts the earlier reports.
func (u modelUsage) setTotal(source budget.Source, total heartbeat.Reading) {
	retracts := total == heartbeat.Reading{}
	if total.Tokens.Total() == 0 && !retracts {
		for _, line := range u {
			total.Tokens = total.Tokens.Add(line.Tokens)
		}
	}
	rest, hasCost := total, total.Cost > 0
	for _, billing := range slices.Sorted(maps.Keys(u)) {
		if billing == source.Billing {
			continue
		}
		line := u[billing]
		if isReplaced(line, source.Billing, rest, hasCost) || retracts && source.Billing != core.BillingSubscription {
			u[billing] = budget.Metered{Source: line.Source}
			continue
		}
		counted := heartbeat.Reading{Tokens: line.Tokens, LongCacheWrite: line.Surcharged.LongCacheWrite, Cost: line.Billed}
		if billing == core.BillingSubscription && line.Billed > rest.Cost {
			counted.Cost = 0 // the total's cost leaves out included usage
		}
		rest = subtractReading(rest, counted)
	}
	earlier := u[source.Billing]
	line := budget.Metered{Source: source}.Add(rest.Tokens, rest.Cost)
	if !hasCost && !retracts && earlier.Billed > 0 {
		billedTokens := cmp.Or(earlier.Tokens.Sub(earlier.Unbilled), rest.Tokens)
		line.Billed, line.Unbilled = earlier.Billed, rest.Tokens.Sub(billedTokens).Clamp()
	}
	if line.Unbilled.Total() > 0 { // only single calls show their prompt sizes
		line.Surcharged = earlier.Surcharged
		line.Surcharged.LongCacheWrite = max(earlier.Surcharged.LongCacheWrite, rest.LongCacheWrite)
	}
	u[source.Billing] = line
}

// isReplaced reports whether a total of another billing type replaces line instead of continuing
// it: a bill replaces an estimate, and a smaller total a larger one. Included usage and charged
// usage never replace each other.
func isReplaced(line budget.Metered, billing core.Billing, total heartbeat.Reading, hasCost bool) bool {
	if line.Billing == core.BillingSubscription || billing == core.BillingSubscription {
		return false
	}
	if hasCost {
		return line.Unbilled.Total() > 0 || line.Billed > total.Cost
	}
	return line.Billed == 0 && line.Tokens.Total() > total.Tokens.Total()
}
