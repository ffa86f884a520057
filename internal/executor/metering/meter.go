// Package metering converts the usage reports of an adapter into the totals of a run.
package metering

import (
	"cmp"
	"maps"
	"slices"

	"github.com/paperclip/paperclip/adapter"
	"github.com/paperclip/paperclip/budget"
	"github.com/paperclip/paperclip/core"
	"github.com/paperclip/paperclip/heartbeat"
	"github.com/paperclip/paperclip/internal/text"
)

// maxModels bounds the models that one run is metered for. Further ones count together.
const maxModels = 32

// subtractReading returns what r adds to an earlier reading.
func subtractReading(r heartbeat.Reading, earlier heartbeat.Reading) heartbeat.Reading {
	return heartbeat.Reading{Tokens: r.Tokens.Sub(earlier.Tokens).Clamp(), LongCacheWrite: max(r.LongCacheWrite-earlier.LongCacheWrite, 0), Cost: max(r.Cost-earlier.Cost, 0)}
}

// isBelow reports whether a figure that r has is less than that of earlier.
func isBelow(r heartbeat.Reading, earlier heartbeat.Reading) bool {
	tokens := r.Tokens.Total()
	return tokens > 0 && tokens < earlier.Tokens.Total() || r.Cost > 0 && r.Cost < earlier.Cost
}

// Meter turns usage reports of any span into the run's totals.
type Meter struct {
	// attempt is this attempt's usage, and previous that of the run's earlier attempts, by model.
	// attempt has a key for every model of the run.
	attempt, previous map[string]modelUsage
	// baseline is where the conversation's totals stood when the attempt began, and
	// Latest where they stand now. Both are shared, so they are replaced and never modified.
	baseline, Latest map[string]heartbeat.Reading
}

// Restart begins an attempt in a conversation that has the given totals.
func (m *Meter) Restart(counted map[string]heartbeat.Reading) {
	for model, usage := range m.attempt {
		m.previous[model] = usage.merge(m.previous[model])
		m.attempt[model] = modelUsage{}
	}
	m.baseline, m.Latest = counted, counted
}

// Add applies one usage report.
func (m *Meter) Add(u adapter.Usage) {
	if m.attempt == nil {
		m.attempt, m.previous = map[string]modelUsage{}, map[string]modelUsage{}
	}
	cleanName := func(s string) string { return text.Truncate(cmp.Or(s, "unknown"), core.MaxName) }
	source := budget.Source{Provider: cleanName(u.Provider), Model: cleanName(u.Model), Billing: u.Billing.Normalize()}
	if m.attempt[source.Model] == nil && len(m.attempt) >= maxModels {
		source.Model, u.Span = "other", adapter.Call
	}
	if m.attempt[source.Model] == nil {
		m.attempt[source.Model] = modelUsage{}
	}
	usage := m.attempt[source.Model]
	read := heartbeat.Reading{Tokens: u.Tokens.Clamp()}
	read.LongCacheWrite = min(max(u.LongCacheWrite, 0), read.Tokens.CacheWrite)
	if u.Cost != nil {
		read.Cost = min(max(*u.Cost, 0), core.MaxMoney)
	}
	switch u.Span {
	case adapter.ConversationTotal:
		usage.setTotal(source, m.subtractBaseline(source.Model, read))
	case adapter.ConversationCost:
		read.Cost = m.subtractBaseline(source.Model, heartbeat.Reading{Cost: read.Cost}).Cost
		usage.setTotal(source, read)
	case adapter.RunTotal:
		usage.setTotal(source, read)
	default:
		usage.addCall(source, read)
	}
}

// subtractBaseline records a conversation's total, and returns this attempt's part of it. A
// total below the baseline was started again from zero. A missing figure keeps its last value.
func (m *Meter) subtractBaseline(model string, total heartbeat.Reading) heartbeat.Reading {
	last := m.Latest[model]
	if isBelow(total, m.baseline[model]) {
		last = heartbeat.Reading{}
		m.baseline = withReading(m.baseline, model, last)
	}
	if total.Tokens.Total() > 0 {
		last.Tokens, last.LongCacheWrite = total.Tokens, total.LongCacheWrite
	}
	last.Cost = cmp.Or(total.Cost, last.Cost)
	m.Latest = withReading(m.Latest, model, last)
	return subtractReading(total, m.baseline[model])
}

// withReading returns a copy of readings in which model has r.
func withReading(readings map[string]heartbeat.Reading, model string, r heartbeat.Reading) map[string]heartbeat.Reading {
	changed := map[string]heartbeat.Reading{}
	maps.Copy(changed, readings)
	changed[model] = r
	return changed
}

// Totals returns the run's totals, sorted by model and billing type. A total that was
// replaced stays in it as zero, so that its charge is refunded.
func (m *Meter) Totals() (totals []budget.Metered) {
	for _, model := range slices.Sorted(maps.Keys(m.attempt)) {
		usage := m.attempt[model].merge(m.previous[model])
		for _, billing := range slices.Sorted(maps.Keys(usage)) {
			totals = append(totals, usage[billing])
		}
	}
	return totals
}
