package acp

import (
	"errors"
	"fmt"
	"net/http"
	"regexp"
	"strconv"
	"strings"

	sdk "github.com/coder/acp-go-sdk"

	"github.com/paperclip/paperclip/adapter"
	"github.com/paperclip/paperclip/adapter/cli"
	"github.com/paperclip/paperclip/core"
	"github.com/paperclip/paperclip/internal/report"
)

// promptResult is the response to a prompt.
type promptResult struct {
	StopReason sdk.StopReason `json:"stopReason"`
	Usage      struct {
		Input      report.Value `json:"inputTokens"`
		CacheRead  report.Value `json:"cachedReadTokens"`
		CacheWrite report.Value `json:"cachedWriteTokens"`
		Output     report.Value `json:"outputTokens"`
		Thought    report.Value `json:"thoughtTokens"`
		Total      report.Value `json:"totalTokens"`
	} `json:"usage"`
	// Meta has the models that Gemini CLI used.
	Meta struct {
		Quota struct {
			Models []struct{ Model string } `json:"model_usage"`
		} `json:"quota"`
	} `json:"_meta"`
}

// chargeTokens reports the turn's tokens. Agents differ in whether the input includes the
// cached tokens and the output the thoughts, which is inferred from the reported total.
func (t *turn) chargeTokens(o promptResult) {
	u, log := o.Usage, t.attempt.Request.Report
	tokens := report.Counts{Input: u.Input, CacheRead: u.CacheRead, CacheWrite: u.CacheWrite, Output: u.Output}.Read(log)
	total, thought := u.Total.ReadCount(log), u.Thought.ReadCount(log)
	cached, rest := tokens.CacheRead+tokens.CacheWrite, total-tokens.Input-tokens.Output
	if total > 0 && rest < cached || rest == thought && rest != cached {
		tokens.Input -= cached
	} else {
		rest -= cached
	}
	if rest >= thought || t.agent == "gemini-cli" { // which leaves thoughts out of its total
		tokens.Output += thought
	}
	if used := o.Meta.Quota.Models; len(used) > 0 && t.cost == nil {
		t.model = used[len(used)-1].Model
	}
	tokens = tokens.Clamp()
	if tokens.Total() > 0 {
		t.estimatedTokens = core.Tokens{}
		t.reportUsage(tokens)
	}
}

// chargeCost reports the session's cost so far, if the agent gives one in US dollars.
func (t *turn) chargeCost(c sessionCost) {
	log := t.attempt.Request.Report
	switch dollars := c.Amount.ReadDollars(log); {
	case dollars == 0:
	case c.Currency == "" || strings.EqualFold(c.Currency, "USD"):
		t.cost = new(core.Dollars(dollars))
		t.reportUsage(core.Tokens{})
	default:
		log.Log(adapter.System, fmt.Appendf(nil, "Ignored a cost in %.10q: only USD is charged, so the tokens are estimated.\n", c.Currency))
	}
}

func (t *turn) reportUsage(tokens core.Tokens) {
	usage := adapter.Usage{Provider: t.agent, Model: t.model, Tokens: tokens, Cost: t.cost, Span: adapter.RunTotal}
	if t.cost != nil {
		usage.Span = adapter.ConversationCost
	}
	t.attempt.Request.Report.Usage(usage)
}

// classifyResult returns the turn's summary or its failure. runErr is the runner's error.
func (t *turn) classifyResult(runErr error) (string, error) {
	t.failPendingCalls()
	if t.estimatedTokens.Total() > 0 {
		t.attempt.Request.Report.Log(adapter.System, []byte("The agent did not report its tokens, so they are estimated from the size of its context.\n"))
		t.reportUsage(t.estimatedTokens)
	}
	if t.response == nil {
		return "", cli.Unfinished("The agent", runErr)
	}
	if t.response.Error != nil {
		return "", classifyError("failed", t.response.Error)
	}
	kind, reason := adapter.Passing, t.response.Result.StopReason
	switch reason {
	case sdk.StopReasonEndTurn:
		return string(t.message), nil
	case sdk.StopReasonMaxTurnRequests:
		kind = adapter.TurnLimit
	case sdk.StopReasonMaxTokens: // Gemini CLI uses it for a full context
		kind = adapter.LostConversation
	}
	return "", adapter.Fail(kind, "the agent stopped with the reason %q", reason)
}

// authRequired is ACP's error code for a missing login.
const authRequired = -32000

// Most agents pass on only the provider's message, under the code of an internal error.
var (
	authErrorPattern    = regexp.MustCompile(`(?i)\b401\b|unauthori[sz]ed|unauthenticated|authentication[ _](failed|error|required)|(invalid|incorrect) (x-)?api[ -]key|api key (is )?(not valid|missing)`)
	quotaErrorPattern   = regexp.MustCompile(`(?i)\b429\b|too many requests|rate[ _]limit|usage[ _]limit|quota|resource_exhausted`)
	retryAfterPattern   = regexp.MustCompile(`(?i)(?:retry|try again) (?:after|in) (\d+(?:\.\d+)?) ?s`)
	pathPattern         = regexp.MustCompile(`[^\s"]*/[^\s"]*`)
	networkErrorPattern = regexp.MustCompile(`ECONN|ETIMEDOUT|ENOTFOUND|EAI_AGAIN|fetch failed`)
)

// classifyError classifies the error of a request.
func classifyError(what string, err error) *adapter.Failure {
	e, ok := errors.AsType[*sdk.RequestError](err)
	if !ok {
		e = &sdk.RequestError{Message: err.Error()}
	}
	status, text := e.Code, e.Message
	if e.Data != nil {
		text += " " + string(e.Data)
	}
	switch textWithoutPaths := pathPattern.ReplaceAllString(text, ""); {
	case status > 0:
	case status == authRequired, authErrorPattern.MatchString(textWithoutPaths):
		status = http.StatusUnauthorized
	case quotaErrorPattern.MatchString(textWithoutPaths):
		status = http.StatusTooManyRequests
	}
	f := adapter.Fail(cli.KindOf(status, text), "the agent %s: %s", what, text)
	if strings.Contains(string(e.Data), `"ContextOverflowError"`) { // OpenCode's name for it
		f.Kind = adapter.LostConversation
	}
	if m := retryAfterPattern.FindStringSubmatch(text); m != nil {
		seconds, _ := strconv.ParseFloat(m[1], 64)
		f.RetryAfter = report.Seconds(seconds)
	}
	if f.Kind == adapter.Login {
		f.Message += ". Set its key in adapterConfig.env"
	}
	return f
}

// classifyLoadError treats a session that cannot be loaded as lost, since ACP has no error code
// for that, unless the cause is authentication, a quota or the network.
func classifyLoadError(err error) *adapter.Failure {
	f := classifyError("did not load its session", err)
	if e, ok := errors.AsType[*sdk.RequestError](err); ok && e.Code >= http.StatusInternalServerError || networkErrorPattern.MatchString(f.Message) {
		return f
	}
	if f.Kind == adapter.Passing {
		f.Kind = adapter.LostConversation
	}
	return f
}
