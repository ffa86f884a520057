package cursor

import (
	"cmp"
	"encoding/json"
	"regexp"
	"strings"

	"github.com/paperclip/paperclip/adapter"
	"github.com/paperclip/paperclip/adapter/cli"
	"github.com/paperclip/paperclip/adapter/internal/provider"
	"github.com/paperclip/paperclip/internal/report"
)

// event is the union of the stream-json lines that matter here.
type event struct {
	Type, Subtype, Model, Result string
	SessionID                    string `json:"session_id"`
	CallID                       string `json:"call_id"`
	IsError                      bool   `json:"is_error"`
	Message                      struct{ Content []struct{ Text string } }
	// Call has a key such as "shellToolCall", or "function" for a tool with a Name.
	Call map[string]struct {
		Name            string
		Args, Arguments json.RawMessage
		Result          map[string]json.RawMessage
	} `json:"tool_call"`
	Usage struct{ InputTokens, CacheReadTokens, CacheWriteTokens, OutputTokens report.Value }
}

// parser follows the events of one attempt.
type parser struct {
	attempt *cli.Attempt
	account provider.Account

	// text is the latest message. A result concatenates all messages.
	text   string
	result *event
}

// handleLine reads one event, and reports whether the CLI has nothing left to do.
func (p *parser) handleLine(line []byte) bool {
	var e event
	if cli.Event(line, &e) {
		p.handleEvent(&e)
	}
	return p.result != nil
}

func (p *parser) handleEvent(e *event) {
	switch e.Type {
	case "system":
		p.account.Model = cmp.Or(p.account.Model, e.Model) // a display name
		p.attempt.Remember(e.SessionID)
	case "assistant":
		var text strings.Builder
		for _, part := range e.Message.Content {
			text.WriteString(part.Text)
		}
		p.text = text.String()
		p.attempt.Say(p.text)
	case "tool_call":
		p.handleToolCall(e)
	case "result":
		u := e.Usage
		p.result = e
		counts := report.Counts{Input: u.InputTokens, CacheRead: u.CacheReadTokens, CacheWrite: u.CacheWriteTokens, Output: u.OutputTokens}
		p.account.ChargeTotal(p.attempt, counts.Read(p.attempt.Request.Report))
	}
}

func (p *parser) handleToolCall(e *event) {
	for key, call := range e.Call {
		switch tool, named := strings.CutSuffix(key, "ToolCall"); {
		case !named && key != "function":
		case e.Subtype == "started":
			p.attempt.ToolStarted(e.CallID, cmp.Or(call.Name, tool), cmp.Or(string(call.Args), string(call.Arguments)))
		case e.Subtype == "completed":
			p.attempt.ToolEnded(e.CallID, string(adapter.JSON(call.Result)), call.Result != nil && call.Result["success"] == nil)
		}
	}
}

// The CLI's errors are unstructured text.
var (
	loggedOut     = regexp.MustCompile(`(?i)authentication required|unauthenticated|API key is invalid`)
	misconfigured = regexp.MustCompile(`Cannot use this model|Available models:|error: unknown option`)
	unknownChat   = regexp.MustCompile(`(?i)(session|chat|conversation)\b.{0,60}\bnot found|conversation is too long`)
)

// classifyResult returns the attempt's summary or its failure. runErr is the runner's error.
func (p *parser) classifyResult(stderr string, runErr error) (string, error) {
	message := stderr
	if r := p.result; r != nil {
		if !r.IsError && r.Subtype == "success" {
			return cmp.Or(p.text, r.Result), nil
		}
		if p.text == "" { // otherwise the result may be the agent's prose
			message = cmp.Or(r.Result, message)
		}
		message = cmp.Or(message, "its result is an error")
	}
	switch {
	case loggedOut.MatchString(message):
		return "", adapter.Fail(adapter.Login, "set %s, or run `agent login` as the user that the engine runs as: %s", keyVariable, message)
	case misconfigured.MatchString(message):
		return "", adapter.Fail(adapter.Launch, "correct adapterConfig.model or extraArgs, or update Cursor: %s", message)
	case unknownChat.MatchString(message):
		return "", adapter.Fail(adapter.LostConversation, "%s", message)
	}
	if f := provider.Failure(name, 0, message); f.Kind != adapter.Passing || p.result != nil {
		return "", f
	}
	return "", cli.Unfinished(name, runErr)
}
