package claude

import (
	"bytes"
	"cmp"
	"encoding/json"
	"strings"
	"time"

	"github.com/paperclip/paperclip/adapter/cli"
	"github.com/paperclip/paperclip/core"
	"github.com/paperclip/paperclip/internal/report"
)

// event is the union of the stream-json lines that matter here.
type event struct {
	Type      string `json:"type"`
	Subtype   string `json:"subtype"`
	SessionID string `json:"session_id"`

	// system
	APIKeySource string     `json:"apiKeySource"`
	Tasks        []struct{} `json:"tasks"`

	// assistant and user
	Message message `json:"message"`
	Error   string  `json:"error"`
	// Parent is set in a subagent's events.
	Parent string `json:"parent_tool_use_id"`

	// stream_event
	Event struct {
		Type    string   `json:"type"`
		Message message  `json:"message"`
		Usage   apiUsage `json:"usage"`
	} `json:"event"`

	// rate_limit_event
	RateLimit struct {
		Status   string `json:"status"`
		ResetsAt int64  `json:"resetsAt"`
		Overage  bool   `json:"isUsingOverage"`
	} `json:"rate_limit_info"`

	result
}

type message struct {
	ID      string   `json:"id"`
	Model   string   `json:"model"`
	Usage   apiUsage `json:"usage"`
	Content []block  `json:"content"`
}

type block struct {
	Type      string          `json:"type"`
	Text      string          `json:"text"`
	ID        string          `json:"id"`
	Name      string          `json:"name"`
	Input     json.RawMessage `json:"input"`
	ToolUseID string          `json:"tool_use_id"`
	Content   json.RawMessage `json:"content"`
	IsError   bool            `json:"is_error"`
}

// isPartial reports whether line is a fragment that a whole message will repeat.
func isPartial(line []byte) bool { return bytes.HasPrefix(line, []byte(`{"type":"stream_event"`)) }

// parser follows the events of one attempt.
type parser struct {
	attempt *cli.Attempt
	meter   *meter

	// backgroundTaskCount counts the tasks that will start another turn when they end.
	backgroundTaskCount int
	// lastResult is the latest turn's result, or nil while a turn is in progress.
	lastResult *event
	// apiError is the CLI's name for the failure of the latest model call.
	apiError string
	resetAt  time.Time
}

// handleLine reads one event, and reports whether the CLI has nothing left to do.
func (p *parser) handleLine(line []byte) bool {
	var e event
	if cli.Event(line, &e) {
		p.handleEvent(&e)
	}
	return p.lastResult != nil && p.backgroundTaskCount == 0
}

func (p *parser) handleEvent(e *event) {
	switch e.Type {
	case "system":
		p.handleSystemEvent(e)
	case "stream_event":
		switch e.Event.Type {
		case "message_start":
			p.meter.beginCall(e.Event.Message)
		case "message_delta":
			p.meter.endCall(e.Event.Usage)
		}
	case "assistant":
		if e.Parent == "" {
			p.apiError = e.Error
		}
		p.meter.chargeUnstreamedCall(e.Message)
		for _, b := range e.Message.Content {
			p.attempt.Say(b.Text)
		}
		p.handleBlocks(e.Message.Content)
	case "user":
		p.handleBlocks(e.Message.Content)
	case "rate_limit_event":
		if e.RateLimit.Overage || e.RateLimit.Status != "rejected" { // a rejected call does not change the billing of the previous one
			p.meter.setOverage(e.RateLimit.Overage)
		}
		p.resetAt = (time.Time{})
		if e.RateLimit.Status == "rejected" && e.RateLimit.ResetsAt > 0 {
			p.resetAt = time.Unix(e.RateLimit.ResetsAt, 0)
		}
	case "result":
		p.lastResult = e
		p.meter.reconcileUsage(e.Usage)
	}
}

func (p *parser) handleSystemEvent(e *event) {
	switch e.Subtype {
	case "background_tasks_changed":
		p.backgroundTaskCount = len(e.Tasks)
	case "init":
		p.lastResult = nil
		if cmp.Or(e.APIKeySource, "none") != "none" {
			p.meter.billing = core.BillingMetered
		}
		p.attempt.Remember(e.SessionID) // a result may echo an unknown id
	}
}

func (p *parser) handleBlocks(blocks []block) {
	for _, b := range blocks {
		switch b.Type {
		case "tool_use":
			p.attempt.ToolStarted(b.ID, b.Name, string(b.Input))
		case "tool_result":
			p.attempt.ToolEnded(b.ToolUseID, extractText(b.Content), b.IsError)
		}
	}
}

// extractText returns the text of a tool's result, which is a string or a list of parts.
func extractText(content json.RawMessage) string {
	var parts []struct{ Type, Text string }
	if json.Unmarshal(content, &parts) != nil {
		return report.Text(content)
	}
	texts := make([]string, len(parts))
	for i, part := range parts {
		texts[i] = cmp.Or(part.Text, "["+part.Type+"]")
	}
	return strings.Join(texts, "\n")
}
