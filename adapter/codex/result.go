package codex

import (
	"cmp"
	"net/http"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/paperclip/paperclip/adapter"
	"github.com/paperclip/paperclip/adapter/cli"
)

// The CLI reports failures only as unstructured text.
var (
	httpStatus = regexp.MustCompile(`\bstatus:? (\d{3})\b`)
	planLimit  = regexp.MustCompile(`hit your usage limit|hit your spend cap|^rate limit exceeded|Rate limit reached`)
	// accountError matches failures that need user action, including an empty balance.
	accountError = regexp.MustCompile(`^Missing environment variable|could not be refreshed|^Quota exceeded|out of credits|upgrade to Plus`)
	badSettings  = regexp.MustCompile(`(?m)^(error: (unexpected argument|invalid value)|Error loading config)`)
	// resetTime has a date unless that is today's, and is in the process's time zone.
	resetTime = regexp.MustCompile(`[Tt]ry again at (?:(\w{3} \d+)\w\w(, \d{4}) )?(\d+:\d\d [AP]M)`)
)

const unknownThread = "no rollout found for thread id"

// classifyResult returns the attempt's summary or its failure. runErr is the runner's error.
func (p *parser) classifyResult(stderr string, runErr error) (string, error) {
	switch {
	case p.endEvent != nil && p.endEvent.Type == "turn.completed":
		return p.text, nil
	case p.endEvent != nil:
		return "", p.classifyFailure(p.endEvent.Error.Message)
	case strings.Contains(stderr, unknownThread), strings.Contains(stderr, "thread/resume failed"):
		return "", adapter.Fail(adapter.LostConversation, "%s", stderr)
	case badSettings.MatchString(stderr):
		return "", adapter.Fail(adapter.Launch, "update Codex, or correct adapterConfig: %s", stderr)
	}
	return "", cli.Unfinished(name, runErr)
}

func (p *parser) classifyFailure(message string) *adapter.Failure {
	var status int
	if m := httpStatus.FindStringSubmatch(message); m != nil {
		status, _ = strconv.Atoi(m[1])
	}
	f := adapter.Fail(cli.KindOf(status, message), "%s failed: %s", name, message)
	switch {
	case planLimit.MatchString(message):
		f.Kind, f.RetryAt = adapter.Quota, parseResetTime(message, p.attempt.Env["TZ"])
	case f.Kind == adapter.Login, accountError.MatchString(message):
		f.Kind = adapter.Login
		f.Message += " (set " + openAIKey + ", or run `codex login` as the user that the engine runs as)"
	case status == http.StatusNotFound, strings.Contains(message, "model_not_found"), strings.Contains(message, "model is not supported"):
		f.Kind = adapter.Launch
		f.Message += " (adapterConfig.model or baseUrl)"
	}
	return f
}

// parseResetTime returns the end of the minute that a message names, or zero.
func parseResetTime(message, zone string) time.Time {
	m := resetTime.FindStringSubmatch(message)
	if m == nil {
		return time.Time{}
	}
	location, err := time.LoadLocation(zone)
	if zone == "" || err != nil {
		location = time.Local
	}
	const date = "Jan 2, 2006"
	at, err := time.ParseInLocation(date+" 3:04 PM", cmp.Or(m[1]+m[2], time.Now().In(location).Format(date))+" "+m[3], location)
	if err != nil {
		return time.Time{}
	}
	return at.Add(time.Minute)
}
