package gemini

import (
	"cmp"
	"net/http"
	"regexp"
	"strings"
	"time"

	"github.com/paperclip/paperclip/adapter"
	"github.com/paperclip/paperclip/adapter/cli"
	"github.com/paperclip/paperclip/adapter/runner"
)

const (
	loginAdvice = "(set " + geminiKey + ", or sign in with `gemini` as the user that the engine runs as)"

	exitLogin     = 41
	exitConfig    = 52
	exitUntrusted = 55
)

var (
	// statusByExitCode are by exit code, which is a rejected call's HTTP status modulo 256.
	statusByExitCode = map[int]int{401 % 256: 401, 402 % 256: 402, 403 % 256: 403, 404 % 256: 404, 429 % 256: 429}
	// quotaPattern matches a result's error, for when the exit code lacks the status.
	quotaPattern = regexp.MustCompile(`QuotaError|exhausted your (daily quota|capacity)|RESOURCE_EXHAUSTED|request a quota increase|spend(ing)? cap`)
	delayPattern = regexp.MustCompile(`(?:retry in|retry after|reset after) ((?:[\d.]+(?:h|ms|m|s))+)`)
)

// classifyResult returns the attempt's summary or its failure. runErr is the runner's error.
func (p *parser) classifyResult(exit runner.Exit, runErr error) (string, error) {
	code := *cmp.Or(exit.ExitCode, new(int))
	switch success := p.result.Status == "success" && p.abortReason == ""; {
	case success && p.answered:
		return p.text.String(), nil
	case success: // the CLI reports success for a request that it considers too large
		return "", adapter.Fail(adapter.LostConversation, "%s ended without an answer from the model", name)
	case p.result.Type != "":
		return "", p.classifyFailure(statusByExitCode[code])
	case strings.Contains(exit.Stderr, "Error resuming session"):
		return "", adapter.Fail(adapter.LostConversation, "%s", exit.Stderr)
	case code == exitLogin:
		return "", adapter.Fail(adapter.Login, "%s %s", exit.Stderr, loginAdvice)
	case code == exitConfig, code == exitUntrusted, strings.Contains(exit.Stderr, "Show help"):
		return "", adapter.Fail(adapter.Launch, "update Gemini CLI, or correct adapterConfig: %s", exit.Stderr)
	}
	return "", cli.Unfinished(name, runErr)
}

func (p *parser) classifyFailure(status int) *adapter.Failure {
	e := p.result.Error
	message := cmp.Or(e.Message, p.abortReason, p.result.Status)
	f := adapter.Fail(cli.KindOf(status, message), "%s failed: %s", name, message)
	switch {
	case e.Type == "FatalTurnLimitedError", strings.HasPrefix(message, "Maximum session turns"):
		f.Kind = adapter.TurnLimit
	case f.Kind == adapter.Quota, quotaPattern.MatchString(e.Type + message):
		f.Kind = adapter.Quota
		if m := delayPattern.FindStringSubmatch(message); m != nil {
			f.RetryAfter, _ = time.ParseDuration(m[1])
		}
	case f.Kind == adapter.Login, strings.Contains(message, "API key not valid"), strings.Contains(message, "API key expired"): // which are a 400
		f.Kind = adapter.Login
		f.Message += " " + loginAdvice
	case status == http.StatusNotFound:
		f.Kind = adapter.Launch
		f.Message += " (adapterConfig.model or baseUrl)"
	}
	return f
}
