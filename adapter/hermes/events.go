package hermes

import (
	"bytes"
	"cmp"
	"encoding/json"
	"strings"

	"github.com/paperclip/paperclip/adapter"
	"github.com/paperclip/paperclip/adapter/cli"
	"github.com/paperclip/paperclip/adapter/internal/provider"
	"github.com/paperclip/paperclip/internal/report"
)

// event is the union of the stream-json lines that matter here.
type event struct {
	Type, Model, Name, Output, Text, Error string
	SessionID                              string `json:"session_id"`
	CallID                                 string `json:"tool_call_id"`
	IsError                                bool   `json:"is_error"`
	ExitCode                               int    `json:"exit_code"`
	Input                                  json.RawMessage
	Tokens                                 struct {
		Input      report.Value
		CacheRead  report.Value `json:"cache_read"`
		CacheWrite report.Value `json:"cache_write"`
		Output     report.Value
	}
}

// isFragment reports whether line is a few characters of a message.
func isFragment(line []byte) bool { return bytes.HasPrefix(line, []byte(`{"type": "text"`)) }

// parser follows the events of one attempt.
type parser struct {
	attempt *cli.Attempt
	account provider.Account

	id     string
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
	// An id is printed before the conversation exists, and changes when it is compacted.
	p.id = cmp.Or(e.SessionID, p.id)
	switch e.Type {
	case "system":
		p.account.Model = cmp.Or(e.Model, p.account.Model)
	case "text":
		p.attempt.Hear(e.Text)
	case "tool_use":
		p.attempt.Remember(p.id)
		p.attempt.ToolStarted(cmp.Or(e.CallID, e.Name), e.Name, string(e.Input))
	case "tool_result":
		p.attempt.ToolEnded(cmp.Or(e.CallID, e.Name), e.Output, e.IsError)
	case "result":
		p.result = e
		if e.Error == "" {
			p.attempt.Remember(p.id)
		}
		p.account.ChargeTotal(p.attempt, report.Counts(e.Tokens).Read(p.attempt.Request.Report))
	}
}

// initFailed is the error of a result whose cause is on standard error.
const initFailed = "credentials or agent init failed"

// classifyResult returns the attempt's summary or its failure. runErr is the runner's error.
func (p *parser) classifyResult(stderr string, runErr error) (string, error) {
	switch r := p.result; {
	case r != nil && r.Error == "" && r.ExitCode == 0:
		return r.Text, nil
	case r != nil && r.Error == "" && r.ExitCode == 1: // neither complete nor failed
		return "", adapter.Fail(adapter.TurnLimit, "Hermes stopped with work left (adapterConfig.maxTurnsPerRun)")
	case r != nil && r.Error != initFailed:
		return "", provider.Failure(name, 0, cmp.Or(r.Error, "it was interrupted"))
	case strings.Contains(stderr, "Session not found"):
		return "", adapter.Fail(adapter.LostConversation, "%s", stderr)
	case r != nil:
		if f := provider.Failure(name, 0, stderr); f.Kind == adapter.Quota {
			return "", f
		}
		return "", provider.NewLoginFailure(name, initFailed+": "+stderr)
	case strings.Contains(stderr, "error: unrecognized arguments"), strings.Contains(stderr, "error: argument"):
		return "", adapter.Fail(adapter.Launch, "update Hermes, or correct adapterConfig.provider or extraArgs: %s", stderr)
	}
	return "", cli.Unfinished(name, runErr)
}
