package claude

import (
	"cmp"
	"net/http"
	"strings"

	"github.com/paperclip/paperclip/adapter"
	"github.com/paperclip/paperclip/adapter/cli"
)

// result holds the fields of the event that ends a turn.
type result struct {
	// IsError can be true although the subtype is "success".
	IsError        bool     `json:"is_error"`
	Text           string   `json:"result"`
	Errors         []string `json:"errors"`
	Status         int      `json:"api_error_status"`
	TerminalReason string   `json:"terminal_reason"`
	StartupFailure string   `json:"startup_failure_reason"`
	// Usage is the only usage summary that covers exactly this invocation.
	Usage map[string]modelUsage `json:"model_usage_since_last_result"`
}

// What the CLI prints on standard error when it gives no result.
const (
	unknownSession = "No conversation found with session ID"
	unknownOption  = "error: unknown option"
	rejectedAsRoot = "cannot be used with root/sudo privileges"
)

// classifyResult returns the attempt's summary or its failure. runErr is the runner's error.
func (p *parser) classifyResult(stderr string, runErr error) (string, error) {
	switch e := p.lastResult; {
	case e != nil && !e.IsError && e.Subtype == "success" && (runErr == nil || p.backgroundTaskCount == 0):
		return e.Text, nil
	case e != nil:
		return "", p.classifyFailure(e)
	case strings.Contains(stderr, unknownSession):
		return "", adapter.Fail(adapter.LostConversation, "%s", stderr)
	case strings.Contains(stderr, unknownOption):
		return "", adapter.Fail(adapter.Launch, "update Claude Code, or correct adapterConfig.extraArgs: %s", stderr)
	case strings.Contains(stderr, rejectedAsRoot):
		return "", adapter.Fail(adapter.Launch, "turn off adapterConfig.dangerouslySkipPermissions: %s", stderr)
	}
	return "", cli.Unfinished("Claude Code", runErr)
}

func (p *parser) classifyFailure(e *event) *adapter.Failure {
	f := adapter.Fail(adapter.Passing, "Claude Code failed: %s", cmp.Or(strings.Join(e.Errors, "; "), e.Text, e.TerminalReason, e.Subtype))
	switch {
	case e.StartupFailure == "resume_target_not_found", e.TerminalReason == "prompt_too_long":
		f.Kind = adapter.LostConversation
	case e.Subtype == "error_max_turns":
		f.Kind = adapter.TurnLimit
	case e.Subtype == "error_max_budget_usd":
		f.Kind = adapter.OverAllowance
	case p.apiError == "rate_limit", e.Status == http.StatusTooManyRequests:
		f.Kind, f.RetryAt = adapter.Quota, p.resetAt
	case p.apiError == "billing_error": // like a login, it needs a person
		f.Kind = adapter.Login
	case p.apiError == "authentication_failed", e.Status == http.StatusUnauthorized, e.Status == http.StatusForbidden:
		f.Kind = adapter.Login
		f.Message += ". Set ANTHROPIC_API_KEY or " + tokenVariable + ", or log in with `claude` as the user that the engine runs as"
	case p.apiError == "model_not_found":
		f.Kind = adapter.Launch
		f.Message += " (adapterConfig.model)"
	}
	return f
}
