package provider

import (
	"net/http"
	"regexp"
	"strconv"

	"github.com/paperclip/paperclip/adapter"
	"github.com/paperclip/paperclip/adapter/cli"
	"github.com/paperclip/paperclip/internal/report"
)

var (
	statusText = regexp.MustCompile(`(?i)(?:^|HTTP |(?:code|status)\\?"?:? ?|error \()([45]\d\d)\b`)
	limitText  = regexp.MustCompile(`(?i)usage limit|too many requests|rate.limit|resource.exhausted`)
	delayText  = regexp.MustCompile(`(?i)(?:try again|retry) in ~?(\d+(?:\.\d+)?) ?(ms|s|m|h)`)
	units      = map[string]float64{"ms": 0.001, "s": 1, "m": 60, "h": 3600}
)

// Failure classifies the error of a program's model call. A status of zero is looked for in the
// message, which is never the agent's own text.
func Failure(program string, status int, message string) *adapter.Failure {
	if found := statusText.FindStringSubmatch(message); status == 0 && found != nil {
		status, _ = strconv.Atoi(found[1])
	}
	f := adapter.Fail(cli.KindOf(status, message), "%s failed: %s", program, message)
	switch {
	case f.Kind == adapter.Login:
		return NewLoginFailure(program, message)
	case status == http.StatusNotFound:
		f.Kind = adapter.Launch
		f.Message += " (adapterConfig.model)"
	case f.Kind == adapter.Quota, limitText.MatchString(message):
		f.Kind = adapter.Quota
		if found := delayText.FindStringSubmatch(message); found != nil {
			n, _ := strconv.ParseFloat(found[1], 64)
			f.RetryAfter = report.Seconds(n * units[found[2]])
		}
	}
	return f
}

// NewLoginFailure returns the failure of a program that is not logged in.
func NewLoginFailure(program, message string) *adapter.Failure {
	return adapter.Fail(adapter.Login, "%s failed: %s. Set the provider's key in adapterConfig.env, or log in to %[1]s as the user that the engine runs as", program, message)
}
