package demo

import (
	"context"
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"time"

	"github.com/paperclip/paperclip/adapter"
	"github.com/paperclip/paperclip/core"
)

const (
	adapterType = "demo"
	// provider is named in the ledger, so that nobody takes its lines for a real bill.
	provider = "demo"

	small, medium, large = "demo-small", "demo-medium", "demo-large"
)

// rates are the made-up prices of the models, for each input token.
var rates = map[string]core.Money{small: 1, medium: 3, large: 5}

// config is an agent's AdapterConfig.
type config struct {
	Model      string  `json:"model,omitempty"`
	Focus      string  `json:"focus,omitempty"`
	RunSeconds float64 `json:"runSeconds,omitempty"`
	Delegates  bool    `json:"delegates,omitempty"`
}

const schema = `{
	"title": "Demo agent",
	"description": "A script that acts out an agent's work. It calls no model and costs nothing.",
	"type": "object",
	"additionalProperties": false,
	"properties": {
		"model": {"title": "Model", "description": "Sets the made-up price of its tokens.",
			"type": "string", "enum": ["demo-small", "demo-medium", "demo-large"], "default": "demo-medium"},
		"focus": {"title": "Focus", "description": "What it says that it pays attention to, such as accessibility.",
			"type": "string", "maxLength": 200},
		"runSeconds": {"title": "Seconds for each run", "description": "A run takes this long, give or take a quarter.",
			"type": "number", "minimum": 1, "maximum": 600, "default": 25},
		"delegates": {"title": "Delegates", "description": "Hands its issues to the agents that report to it.",
			"type": "boolean", "default": false}
	}
}`

// scriptedAdapter is the adapter of every agent in a demo.
type scriptedAdapter struct{ demo *Demo }

func (scriptedAdapter) Info() adapter.Info {
	return adapter.Info{Type: adapterType, Title: "Demo agent", Schema: json.RawMessage(schema)}
}

func (scriptedAdapter) Estimate(json.RawMessage) core.Money { return 5 * core.Cent }

func (s scriptedAdapter) Execute(ctx context.Context, req *adapter.Request) (adapter.Result, error) {
	t := &scriptedRun{Demo: s.demo, req: req, Model: medium, RunSeconds: 25}
	if len(req.Config) > 0 {
		if err := json.Unmarshal(req.Config, &t.config); err != nil {
			return adapter.Result{}, adapter.Fail(adapter.Launch, "%v", err)
		}
	}
	req.Report.Invoke(adapter.Invocation{Command: []string{adapterType, "--model", t.Model}, Prompt: req.Prompt})
	req.Report.Log(adapter.System, []byte("This is a demo: a script plays the agent, and its output and costs are made up.\n"))
	return t.handleWake(ctx)
}

// scriptedRun is one run.
type scriptedRun struct {
	*Demo
	config
	req *adapter.Request
}

// scriptStep is a message and, if it names a tool, the call that follows it.
type scriptStep struct{ say, tool, input, output string }

func (t *scriptedRun) reportMessage(format string, args ...any) {
	message := fmt.Sprintf(format, args...)
	t.req.Report.Log(adapter.Stdout, []byte(message+"\n"))
	t.req.Report.Say(message)
}

// streamSteps streams steps over the length of a run, and reports usage after every second one.
func (t *scriptedRun) streamSteps(ctx context.Context, beats []scriptStep) error {
	pause := time.Duration(t.RunSeconds * (0.75 + rand.Float64()/2) * float64(time.Second) / float64(2*len(beats)))
	for i, b := range beats {
		t.reportMessage("%s", b.say)
		if err := t.wait(ctx, pause); err != nil {
			return err
		}
		if b.tool != "" {
			t.req.Report.Log(adapter.Stdout, fmt.Appendf(nil, "> %s %s\n%s\n", b.tool, b.input, b.output))
			t.req.Report.ToolCall(adapter.ToolCall{Name: b.tool, Input: b.input, Output: b.output, Duration: pause})
		}
		if i%2 == 0 {
			tokens, cost := computeUsage(t.Model, 40+rand.Int64N(50))
			t.req.Report.Usage(adapter.Usage{Provider: provider, Model: t.Model, Billing: core.BillingMetered, Tokens: tokens, Cost: &cost})
		}
		if err := t.wait(ctx, pause); err != nil {
			return err
		}
	}
	return nil
}

// computeUsage returns the tokens of an amount of work, and what a model charges for them.
func computeUsage(model string, amount int64) (core.Tokens, core.Money) {
	t := core.Tokens{Input: 12 * amount, CacheRead: 130 * amount, Output: 4 * amount}
	return t, rates[model] * core.Money(t.Input+t.CacheRead/10+5*t.Output)
}

func (t *scriptedRun) wait(ctx context.Context, d time.Duration) error {
	over := make(chan struct{})
	defer t.eng.Clock().AfterFunc(d, func() { close(over) })()
	select {
	case <-over:
	case <-ctx.Done():
	}
	return ctx.Err()
}
