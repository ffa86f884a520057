package claude

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/paperclip/paperclip/adapter"
	"github.com/paperclip/paperclip/core"
	"github.com/paperclip/paperclip/internal/report"
)

// apiUsage is one model call's usage.
type apiUsage struct {
	Input      report.Value `json:"input_tokens"`
	CacheRead  report.Value `json:"cache_read_input_tokens"`
	CacheWrite report.Value `json:"cache_creation_input_tokens"`
	Output     report.Value `json:"output_tokens"`
	Lifetimes  struct {
		Hour report.Value `json:"ephemeral_1h_input_tokens"`
	} `json:"cache_creation"`
}

// modelUsage is the CLI's usage summary for one model.
type modelUsage struct {
	Input          report.Value `json:"inputTokens"`
	CacheRead      report.Value `json:"cacheReadInputTokens"`
	CacheWrite     report.Value `json:"cacheCreationInputTokens"`
	HourCacheWrite report.Value `json:"cacheCreationEphemeral1hInputTokens"`
	Output         report.Value `json:"outputTokens"`
	CostUSD        report.Value `json:"costUSD"`
	CostBasis      string       `json:"costBasis"`
}

// meter charges each model call as it ends, and then replaces those charges by the CLI's usage
// summary, which has prices and the calls that the events omit.
type meter struct {
	report adapter.Reporter
	// billing is the login's type, which applies unless inOverage is set.
	billing core.Billing
	// inOverage says that calls are paid for beyond the subscription, and usedOverage that some were.
	inOverage, usedOverage bool

	streamingCall *adapter.Usage         // the call that is streaming
	lastCall      *adapter.Usage         // the call that ended last, until another begins
	seen          map[string]bool        // by message id
	totals        map[string]*modelTotal // by model, for every model charged
}

// modelTotal is the accumulated usage of one model.
type modelTotal struct {
	// These are the sums of the results so far.
	tokens         core.Tokens
	hourCacheWrite int64
	dollars        float64
	unpriced       bool
	// charged are the tokens reported to the engine, and includedCalls counts the calls within the subscription.
	charged       core.Tokens
	includedCalls int
}

func newMeter(to adapter.Reporter, billing core.Billing) *meter {
	return &meter{report: to, billing: billing, seen: map[string]bool{}, totals: map[string]*modelTotal{}}
}

func (m *meter) readCall(model string, u apiUsage) adapter.Usage {
	counts := report.Counts{Input: u.Input, CacheRead: u.CacheRead, CacheWrite: u.CacheWrite, Output: u.Output}
	return adapter.Usage{Model: trimOption(model), Tokens: counts.Read(m.report), LongCacheWrite: u.Lifetimes.Hour.ReadCount(m.report)}
}

// beginCall records a streaming call, whose output count is still a placeholder.
func (m *meter) beginCall(msg message) {
	m.flush()
	m.streamingCall, m.lastCall, m.seen[msg.ID] = new(m.readCall(msg.Model, msg.Usage)), nil, true
}

// endCall charges the streaming call. The API may repeat or omit the opening counts.
func (m *meter) endCall(usage apiUsage) {
	if m.streamingCall == nil {
		return
	}
	final := m.readCall(m.streamingCall.Model, usage)
	a, b := m.streamingCall.Tokens, final.Tokens
	m.streamingCall.Tokens = core.Tokens{
		Input: max(a.Input, b.Input), CacheRead: max(a.CacheRead, b.CacheRead), CacheWrite: max(a.CacheWrite, b.CacheWrite), Output: b.Output,
	}
	m.streamingCall.LongCacheWrite = max(m.streamingCall.LongCacheWrite, final.LongCacheWrite)
	m.flush()
}

// flush charges what is known of the streaming call, if there is one.
func (m *meter) flush() {
	if m.streamingCall != nil {
		m.chargeCall(*m.streamingCall)
		m.streamingCall = nil
	}
}

// chargeUnstreamedCall charges a call that was not streamed, as a subagent's are not. Its message
// is repeated for each block.
func (m *meter) chargeUnstreamedCall(msg message) {
	if !m.seen[msg.ID] {
		m.seen[msg.ID] = true
		m.chargeCall(m.readCall(msg.Model, msg.Usage))
	}
}

func (m *meter) chargeCall(call adapter.Usage) {
	if call.Tokens.Total() == 0 {
		return
	}
	call.Billing = m.selectBilling(m.inOverage)
	t := m.getTotal(call.Model)
	t.charged = t.charged.Add(call.Tokens).Clamp()
	if call.Billing == core.BillingSubscription {
		t.includedCalls++
	}
	m.lastCall = &call
	m.reportUsage(call)
}

// setOverage applies a change in the subscription's status. The CLI reports it after the call
// whose response showed it, so that call moves to the new billing type.
func (m *meter) setOverage(inOverage bool) {
	if inOverage == m.inOverage {
		return
	}
	m.inOverage, m.usedOverage = inOverage, true
	if m.lastCall == nil {
		return
	}
	call := *m.lastCall
	t := m.getTotal(call.Model)
	t.charged = t.charged.Sub(call.Tokens).Clamp()
	if call.Billing == core.BillingSubscription {
		t.includedCalls--
	}
	m.reportUsage(adapter.Usage{Model: call.Model, Billing: call.Billing, Tokens: t.charged, Span: adapter.RunTotal})
	m.chargeCall(call)
}

func (m *meter) selectBilling(overage bool) core.Billing {
	if overage {
		return core.BillingOverage
	}
	return m.billing
}

// trimOption returns a model's name without an option such as "[1m]".
func trimOption(name string) string {
	model, _, _ := strings.Cut(name, "[")
	return model
}

func (m *meter) getTotal(model string) *modelTotal {
	m.totals[model] = cmp.Or(m.totals[model], &modelTotal{})
	return m.totals[model]
}

// reconcileUsage adds a result's usage summary to the totals and reports them all. If calls
// were charged under a model name that the summary does not use, such as an alias's dated name,
// that name's total is zero and is reported first, so that nothing is counted twice.
func (m *meter) reconcileUsage(usageByModel map[string]modelUsage) {
	if len(usageByModel) == 0 {
		return
	}
	m.streamingCall, m.lastCall = nil, nil
	for name, u := range usageByModel {
		t := m.getTotal(trimOption(name))
		added := report.Counts{Input: u.Input, CacheRead: u.CacheRead, CacheWrite: u.CacheWrite, Output: u.Output}.Read(m.report)
		dollars := u.CostUSD.ReadDollars(m.report)
		t.tokens = t.tokens.Add(added).Clamp()
		t.hourCacheWrite += u.HourCacheWrite.ReadCount(m.report)
		t.dollars += dollars
		t.unpriced = t.unpriced || u.CostBasis == "unknown" || dollars == 0 && added.Total() > 0 // the CLI has guessed, or has not said
	}
	for _, empty := range []bool{true, false} {
		for _, model := range slices.Sorted(maps.Keys(m.totals)) {
			if t := m.totals[model]; empty == (t.tokens.Total() == 0) {
				m.sendTotal(model, t)
			}
		}
	}
}

// sendTotal reports a model's total. The CLI's cost covers included calls too, so if there are
// any, the engine prices the overage.
func (m *meter) sendTotal(model string, t *modelTotal) {
	usage := adapter.Usage{Model: model, Billing: m.selectBilling(m.usedOverage), Tokens: t.tokens, LongCacheWrite: t.hourCacheWrite, Span: adapter.RunTotal}
	if !t.unpriced && t.includedCalls == 0 {
		usage.Cost = new(core.Dollars(t.dollars))
	}
	t.charged = t.tokens
	m.reportUsage(usage)
}

func (m *meter) reportUsage(usage adapter.Usage) {
	usage.Provider = "anthropic"
	if usage.Billing == core.BillingSubscription {
		usage.Cost = new(core.Money)
	}
	m.report.Usage(usage)
}
