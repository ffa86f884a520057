package pi

import (
	"bytes"
	"sync/atomic"

	"github.com/paperclip/paperclip/adapter"
	"github.com/paperclip/paperclip/adapter/cli"
	"github.com/paperclip/paperclip/adapter/internal/provider"
	"github.com/paperclip/paperclip/core"
)

// unknownModelWarning is what Pi prints before it gives a model that it does not know the
// prices of its provider's default model.
const unknownModelWarning = "Using custom model id"

// longContextThresholds are the lowest prompt sizes above which providers charge more. Pi's
// catalog has no such rates, and the engine's has those of these providers.
var longContextThresholds = map[string]int64{"google": 200_000, "openai": 272_000}

type modelCall struct {
	account provider.Account
	tokens  core.Tokens
	dollars float64
}

// meter charges each model call. Where Pi's price is unreliable, it leaves the price to the engine.
type meter struct {
	unknownModel atomic.Bool
	stderrTail   []byte
	calls        []modelCall
	// billed means that some call was charged at Pi's price.
	billed bool
}

// scanStderr may run concurrently with chargeCall.
func (m *meter) scanStderr(chunk []byte) {
	m.stderrTail = append(m.stderrTail, chunk...)
	if bytes.Contains(m.stderrTail, []byte(unknownModelWarning)) {
		m.unknownModel.Store(true)
	}
	m.stderrTail = m.stderrTail[max(len(m.stderrTail)-len(unknownModelWarning), 0):]
}

func (m *meter) chargeCall(a *cli.Attempt, call modelCall) {
	threshold, tiered := longContextThresholds[call.account.Provider]
	if m.unknownModel.Load() || tiered && call.tokens.Total()-call.tokens.Output > threshold {
		call.dollars = 0
	}
	m.calls = append(m.calls, call)
	m.billed = m.billed || call.dollars > 0
	call.account.Charge(a, call.tokens, call.dollars)
}

// reconcileUsage replaces the costs of calls that were read before the warning, which comes through another pipe.
func (m *meter) reconcileUsage(a *cli.Attempt) {
	if !m.billed || !m.unknownModel.Load() {
		return
	}
	for _, call := range m.calls {
		c := call.account
		a.Request.Report.Usage(adapter.Usage{Provider: c.Provider, Model: c.Model, Billing: c.Billing, Span: adapter.RunTotal})
	}
	for _, call := range m.calls {
		call.account.Charge(a, call.tokens, 0)
	}
}
