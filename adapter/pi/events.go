package pi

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

// event is the union of the lines that matter here.
type event struct {
	Type, ID             string
	Message              message
	ToolCallID, ToolName string
	Args                 json.RawMessage
	Result               struct{ Content content }
	IsError              bool
}

type message struct {
	Role, Model, StopReason, ErrorMessage string
	Content                               content
	Usage                                 struct {
		report.Counts
		Cost struct{ Total report.Value }
	}
}

type content []struct{ Text string }

func (c content) String() string {
	var texts []string
	for _, part := range c {
		if part.Text != "" {
			texts = append(texts, part.Text)
		}
	}
	return strings.Join(texts, "\n")
}

// isRepeat reports whether all that a line holds is in other events too.
var isRepeat = regexp.MustCompile(`^\{"type":"(message_start|message_update|tool_execution_update|turn_end|agent_end)"`).Match

// parser follows the events of one attempt.
type parser struct {
	attempt *cli.Attempt
	account provider.Account
	// file names the conversation's file, and stop ends the CLI.
	file string
	stop func()

	meter meter

	id string
	// last is the model's latest message, and zero while it writes another.
	last message
}

// handleLine reads one event, and reports whether the CLI has nothing left to do.
func (p *parser) handleLine(line []byte) bool {
	var e event
	if !isRepeat(line) && cli.Event(line, &e) {
		p.handleEvent(&e)
	}
	return p.last.StopReason == "stop"
}

func (p *parser) handleEvent(e *event) {
	switch e.Type {
	case "session":
		p.id = p.file + ":" + e.ID
		if p.isSessionReplaced() {
			p.stop()
		}
	case "turn_start":
		p.last = message{}
	case "tool_execution_start":
		p.attempt.ToolStarted(e.ToolCallID, e.ToolName, string(e.Args))
	case "tool_execution_end":
		p.attempt.ToolEnded(e.ToolCallID, e.Result.Content.String(), e.IsError)
	case "message_end":
		if m, u := e.Message, e.Message.Usage; m.Role == "assistant" {
			p.attempt.Remember(p.id) // the file exists from now on
			p.attempt.Say(m.Content.String())
			p.last, p.account.Model = m, cmp.Or(m.Model, p.account.Model)
			log := p.attempt.Request.Report
			p.meter.chargeCall(p.attempt, modelCall{p.account, u.Read(log), u.Cost.Total.ReadDollars(log)})
		}
	}
}

// isSessionReplaced reports whether the CLI has started a new conversation instead of the one
// to resume.
func (p *parser) isSessionReplaced() bool {
	return p.attempt.Session != "" && p.id != "" && p.id != p.attempt.Session
}

var misconfigured = regexp.MustCompile(`Unknown (option|provider)|Model ".*" not found`)

// classifyResult returns the attempt's summary or its failure. The CLI exits with 0 when the
// model fails.
func (p *parser) classifyResult(stderr string, runErr error) (string, error) {
	switch reason := p.last.StopReason; {
	case p.isSessionReplaced():
		return "", newLostConversationError(p.attempt.Session)
	case reason == "stop":
		return p.last.Content.String(), nil
	case reason == "error":
		return "", provider.Failure(name, 0, p.last.ErrorMessage)
	case strings.Contains(stderr, "No API key found"):
		return "", provider.NewLoginFailure(name, "it has no key for "+p.account.Provider)
	case runErr != nil && misconfigured.MatchString(stderr):
		return "", adapter.Fail(adapter.Launch, "correct adapterConfig.model or extraArgs: %s", stderr)
	case runErr == nil && reason != "":
		return "", adapter.Fail(adapter.Passing, "Pi stopped early, for the reason %q", reason)
	}
	return "", cli.Unfinished(name, runErr)
}
