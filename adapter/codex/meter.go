package codex

import (
	"bytes"
	"strings"

	"github.com/paperclip/paperclip/adapter"
	"github.com/paperclip/paperclip/adapter/cli"
	"github.com/paperclip/paperclip/core"
	"github.com/paperclip/paperclip/internal/report"
)

type usage struct {
	// Input includes CacheRead and CacheWrite, and Output includes reasoning.
	Input      report.Value `json:"input_tokens"`
	CacheRead  report.Value `json:"cached_input_tokens"`
	CacheWrite report.Value `json:"cache_write_input_tokens"`
	Output     report.Value `json:"output_tokens"`
}

// meter charges each model call as it appears in a rollout, which is the CLI's record of a
// conversation or a subagent. Standard output has usage only for a turn that succeeds.
type meter struct {
	report  adapter.Reporter
	billing core.Billing
	charged bool
}

const usageRecord = "token_usage_record"

func (m *meter) handleLine(file string, line []byte) {
	var record struct {
		Type    string `json:"type"`
		Payload struct {
			Thread string `json:"thread_id"`
			Model  string `json:"model"`
			Usage  usage  `json:"usage"`
		} `json:"payload"`
	}
	// A subagent's rollout may begin with a copy of its parent's.
	if bytes.Contains(line, []byte(usageRecord)) && cli.Event(line, &record) && record.Type == usageRecord && strings.Contains(file, record.Payload.Thread) {
		m.chargeUsage(record.Payload.Model, record.Payload.Usage, adapter.Call)
	}
}

// reconcileUsage charges the total from standard output if no rollout showed any call.
func (m *meter) reconcileUsage(model string, total usage) {
	if !m.charged {
		m.chargeUsage(model, total, adapter.ConversationTotal)
	}
}

func (m *meter) chargeUsage(model string, u usage, span adapter.Span) {
	tokens := report.Counts(u).Read(m.report)
	if tokens.Total() == 0 {
		return
	}
	tokens.Input = max(tokens.Input-tokens.CacheRead-tokens.CacheWrite, 0)
	m.charged = true
	m.report.Usage(adapter.Usage{Provider: "openai", Model: model, Billing: m.billing, Tokens: tokens, Span: span})
}
