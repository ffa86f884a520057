package openclaw

import (
	"encoding/json"
	"strings"

	"github.com/paperclip/paperclip/adapter"
	"github.com/paperclip/paperclip/adapter/cli"
	"github.com/paperclip/paperclip/core"
	"github.com/paperclip/paperclip/internal/report"
)

// event is the payload of an agent or session.message event.
type event struct {
	RunID     string  `json:"runId"`
	SessionID string  `json:"sessionId"`
	Stream    string  `json:"stream"`
	Message   message `json:"message"`
	Data      struct {
		Phase string `json:"phase"`
		Delta string `json:"delta"`
		// Of a tool:
		CallID string          `json:"toolCallId"`
		Name   string          `json:"name"`
		Args   json.RawMessage `json:"args"`
		Result struct {
			Content []struct{ Text string }
		} `json:"result"`
		Failed bool `json:"isError"`
		// Of a model call that failed:
		Error       string `json:"error"`
		Observation struct {
			Reason string `json:"failoverReason"`
		} `json:"errorObservation"`
		Reason string `json:"reason"`
	} `json:"data"`
}

// modelUsage is what a model consumed, in one call or in the run.
type modelUsage struct {
	Provider string `json:"provider"`
	Model    string `json:"model"`
	Usage    struct {
		report.Counts
		Cost struct{ Total report.Value }
	} `json:"usage"`
}

func (a modelUsage) readAmounts(log adapter.Reporter) (core.Tokens, core.Money) {
	return a.Usage.Read(log), core.Dollars(a.Usage.Cost.Total.ReadDollars(log))
}

// message is an entry of a conversation.
type message struct {
	modelUsage
	Origin struct {
		ID    string `json:"id"`
		RunID string `json:"runId"`
	} `json:"__openclaw"`
}

// turn parses the gateway's frames for one run, and ignores those of other runs.
type turn struct {
	attempt *cli.Attempt
	// id is the run's id at the gateway, and requestID the id of the call that started it.
	id, requestID string
	conversation
	savesConversation bool

	accepted bool
	tools    []string
	midLine  bool
	charged  map[string]bool // messages, by id
	tokens   core.Tokens
	cost     core.Money
	// errorMessage and reason are those of the last model call, if it failed.
	errorMessage, reason string
	// throttled means that the gateway is waiting for the end of a rate limit.
	throttled bool
	outcome   *outcome
}

func (t *turn) handleFrame(f frame) {
	var e event
	switch {
	case f.Type == "res" && f.ID == t.requestID:
		t.handleResponse(f)
	case f.Event == "session.message" && cli.Event(f.Payload, &e):
		t.chargeMessage(e.Message)
	case f.Event == "agent" && cli.Event(f.Payload, &e) && e.RunID == t.id:
		t.handleEvent(e)
	}
}

func (t *turn) handleEvent(e event) {
	switch d := e.Data; e.Stream + "/" + d.Phase {
	case "lifecycle/start":
		t.saveSessionID(e.SessionID)
	case "lifecycle/finishing", "lifecycle/error":
		if !t.throttled && (d.Phase == "finishing" || d.Observation.Reason != "") {
			t.errorMessage, t.reason = d.Error, d.Observation.Reason
		}
	case "run_status/retrying":
		if d.Reason == "rate_limit" {
			t.throttled, t.reason = true, d.Reason
		}
	case "tool/start":
		t.tools = append(t.tools, d.CallID)
		t.attempt.ToolStarted(d.CallID, d.Name, string(d.Args))
		t.endLine()
		t.writeLog("[tool] " + d.Name + "\n")
	case "tool/result":
		var parts []string
		for _, block := range d.Result.Content {
			parts = append(parts, block.Text)
		}
		t.attempt.ToolEnded(d.CallID, strings.Join(parts, "\n"), d.Failed)
	default:
		if e.Stream == "assistant" {
			t.writeLog(d.Delta)
			t.attempt.Hear(d.Delta)
		}
	}
}

func (t *turn) writeLog(text string) {
	if text != "" {
		t.midLine = !strings.HasSuffix(text, "\n")
		t.attempt.Request.Report.Log(adapter.Stdout, []byte(text))
	}
}

func (t *turn) endLine() {
	if t.midLine {
		t.writeLog("\n")
	}
}

func (t *turn) saveSessionID(session string) {
	if t.savesConversation && session != "" && session != t.ID {
		t.ID = session
		t.attempt.Request.Report.Save(adapter.JSON(t.conversation))
	}
}

// handleResponse reads a response to the request, which has two: its acceptance and its outcome.
func (t *turn) handleResponse(f frame) {
	o := &outcome{gatewayErr: f.Error}
	cli.Event(f.Payload, o)
	if f.Error == nil && o.Status == "accepted" {
		t.accepted = true
		return
	}
	t.outcome = o
	meta := o.Result.Meta.Agent
	t.saveSessionID(meta.SessionID)
	tokens, cost := meta.readAmounts(t.attempt.Request.Report)
	o.hasUsage = tokens.Total() > 0 || cost > 0
	t.reportUsage(meta.modelUsage, tokens.Sub(t.tokens).Clamp(), max(cost-t.cost, 0)) // the usage that no message carried
}

// chargeMessage reports the usage of one of the run's messages, once, until the outcome has the total.
func (t *turn) chargeMessage(m message) {
	if m.Origin.RunID != t.id || t.charged[m.Origin.ID] || t.outcome != nil && t.outcome.hasUsage {
		return
	}
	if t.charged == nil {
		t.charged = map[string]bool{}
	}
	tokens, cost := m.readAmounts(t.attempt.Request.Report)
	t.charged[m.Origin.ID] = tokens.Total() > 0 || cost > 0
	t.reportUsage(m.modelUsage, tokens, cost)
}

func (t *turn) reportUsage(a modelUsage, tokens core.Tokens, cost core.Money) {
	if tokens.Total() == 0 && cost == 0 {
		return
	}
	t.tokens, t.cost = t.tokens.Add(tokens).Clamp(), min(t.cost+cost, core.MaxMoney)
	usage := adapter.Usage{Provider: a.Provider, Model: a.Model, Tokens: tokens}
	if cost > 0 { // otherwise the gateway has no price for the model
		usage.Cost = &cost
	}
	t.attempt.Request.Report.Usage(usage)
}

func (t *turn) flushPending() {
	t.attempt.EndMessage()
	t.endLine()
	for _, id := range t.tools {
		t.attempt.ToolEnded(id, "The run ended during this call.", true)
	}
}
