package opencode

import (
	"cmp"
	"encoding/json"
	"net/http"
	"strconv"
	"strings"

	"github.com/paperclip/paperclip/adapter"
	"github.com/paperclip/paperclip/adapter/cli"
	"github.com/paperclip/paperclip/adapter/internal/provider"
	"github.com/paperclip/paperclip/adapter/runner"
	"github.com/paperclip/paperclip/internal/report"
)

// event is the union of the lines that matter here.
type event struct {
	Type, SessionID string
	Error           apiError
	Part            struct {
		Text, Tool, Reason string
		State              toolState
		Cost               report.Value
		Tokens             struct {
			Input, Output, Reasoning report.Value
			Cache                    struct{ Read, Write report.Value }
		}
	}
}

type toolState struct {
	Status, Output, Error string
	Input                 json.RawMessage
	Metadata              struct{ Exit int }
	Time                  struct{ Start, End float64 } // in milliseconds
}

type apiError struct {
	Name string
	Data struct {
		Message         string
		StatusCode      int
		ResponseHeaders map[string]string
	}
}

// parser follows the events of one attempt.
type parser struct {
	attempt *cli.Attempt
	account provider.Account
	log     errorLog

	// texts and reason are the latest step's. It has no reason until it ends.
	texts  []string
	reason string
	// failure is the first since that step began, and recovered means that the CLI continued
	// after an earlier one.
	failure   *adapter.Failure
	recovered bool
}

// handleLine never reports the end: a step that compacts the conversation stops like the last one.
func (p *parser) handleLine(line []byte) bool {
	var e event
	if !cli.Event(line, &e) {
		return false
	}
	p.log.recordActivity(e.Type != "step_finish" && e.Type != "error")
	switch part := e.Part; e.Type {
	case "step_start":
		p.attempt.Remember(e.SessionID)
		p.texts, p.reason, p.failure, p.recovered = nil, "", nil, p.recovered || p.failure != nil
	case "text":
		p.texts = append(p.texts, part.Text)
		p.attempt.Say(part.Text)
	case "tool_use":
		s := part.State
		p.attempt.Request.Report.ToolCall(adapter.ToolCall{
			Name: part.Tool, Input: string(s.Input), Output: cmp.Or(s.Error, s.Output),
			Failed: s.Status != "completed" || s.Metadata.Exit != 0, Duration: report.Seconds((s.Time.End - s.Time.Start) / 1000),
		})
	case "step_finish":
		t, log := part.Tokens, p.attempt.Request.Report
		p.reason = part.Reason
		tokens := report.Counts{Input: t.Input, CacheRead: t.Cache.Read, CacheWrite: t.Cache.Write, Output: t.Output}.Read(log)
		tokens.Output += t.Reasoning.ReadCount(log)
		p.account.Charge(p.attempt, tokens, part.Cost.ReadDollars(log))
	case "error":
		p.failure = cmp.Or(p.failure, e.Error.classify())
	}
	return false
}

func (e apiError) classify() *adapter.Failure {
	f := provider.Failure(name, e.Data.StatusCode, cmp.Or(e.Data.Message, e.Name))
	switch after := e.Data.ResponseHeaders["retry-after"]; {
	case e.Name == "ContextOverflowError":
		f.Kind = adapter.LostConversation
	case e.Name == "ProviderAuthError":
		return provider.NewLoginFailure(name, e.Data.Message)
	case f.Kind == adapter.Quota && after != "":
		seconds, _ := strconv.ParseUint(after, 10, 64)
		f.RetryAfter = report.Seconds(float64(seconds))
		f.RetryAt, _ = http.ParseTime(after)
	}
	return f
}

// classifyResult returns the attempt's summary or its failure. runErr is the runner's error.
func (p *parser) classifyResult(exit runner.Exit, runErr error, stopped bool) (string, error) {
	switch f := cmp.Or(p.log.finalFailure(), p.failure); {
	case f != nil:
		return "", f
	// It exits with 1 after any error, even one that it recovered from.
	case p.reason == "stop" && (runErr == nil || stopped || p.recovered && exit.ExitCode != nil && *exit.ExitCode == 1):
		return strings.Join(p.texts, "\n\n"), nil
	case strings.Contains(exit.Stderr, "Session not found"):
		return "", adapter.Fail(adapter.LostConversation, "OpenCode does not know the conversation %q", p.attempt.Session)
	case runErr == nil && p.reason != "":
		return "", adapter.Fail(adapter.Passing, "OpenCode stopped early, for the reason %q", p.reason)
	}
	return "", cli.Unfinished(name, runErr)
}
