package gemini

import (
	"maps"
	"slices"
	"time"

	"github.com/paperclip/paperclip/adapter"
	"github.com/paperclip/paperclip/adapter/cli"
	"github.com/paperclip/paperclip/core"
	"github.com/paperclip/paperclip/internal/report"
)

// usage counts reasoning as the part of Total beyond Input and Output. Input includes Cached.
type usage struct {
	Input  report.Value `json:"input_tokens"`
	Cached report.Value `json:"cached"`
	Output report.Value `json:"output_tokens"`
	Total  report.Value `json:"total_tokens"`
}

func (u usage) readTokens(log adapter.Reporter) core.Tokens {
	input, cached, output, total := u.Input.ReadCount(log), u.Cached.ReadCount(log), u.Output.ReadCount(log), u.Total.ReadCount(log)
	tokens := core.Tokens{Input: input - cached, CacheRead: cached, Output: max(output, total-input)}
	if input == 0 && output > 0 { // the input count is missing, so the rest of the total is input
		tokens.Input, tokens.Output = total-output-cached, output
	}
	return tokens.Clamp()
}

// meter charges each model call as it appears in the CLI's record of the conversation. The
// result, if there is one, then replaces those charges: it also has the calls that pick a model
// or compact the conversation.
type meter struct {
	report  adapter.Reporter
	billing core.Billing
	started time.Time
	// A message is recorded again whenever it changes, even in a later run.
	messages, models map[string]bool
}

func newMeter(to adapter.Reporter, billing core.Billing) *meter {
	return &meter{to, billing, time.Now(), map[string]bool{}, map[string]bool{}}
}

func (m *meter) handleLine(_ string, line []byte) {
	var message struct {
		ID, Model string
		Timestamp time.Time
		Tokens    struct{ Input, Cached, Output, Total report.Value }
	}
	if !cli.Event(line, &message) || !message.Timestamp.After(m.started) || m.messages[message.ID] {
		return
	}
	if tokens := usage(message.Tokens).readTokens(m.report); tokens.Total() > 0 {
		m.messages[message.ID], m.models[message.Model] = true, true
		m.chargeUsage(message.Model, tokens, adapter.Call)
	}
}

// reconcileUsage reports the result's usage summary. A model that it lists under another name
// is zeroed first.
func (m *meter) reconcileUsage(usageByModel map[string]usage) {
	totals := map[string]core.Tokens{}
	for model, u := range usageByModel {
		if tokens := u.readTokens(m.report); tokens.Total() > 0 {
			totals[model] = tokens
		}
	}
	if len(totals) == 0 {
		return
	}
	for model := range m.models {
		if _, listed := totals[model]; !listed {
			m.chargeUsage(model, core.Tokens{}, adapter.RunTotal)
		}
	}
	for _, model := range slices.Sorted(maps.Keys(totals)) {
		m.chargeUsage(model, totals[model], adapter.RunTotal)
	}
}

func (m *meter) chargeUsage(model string, tokens core.Tokens, span adapter.Span) {
	m.report.Usage(adapter.Usage{Provider: "google", Model: model, Billing: m.billing, Tokens: tokens, Span: span})
}
