//go:build unix

package pi_test

import (
	"strings"
	"testing"
	"time"

	"github.com/paperclip/paperclip/adapter"
	"github.com/paperclip/paperclip/adapter/pi"
	"github.com/paperclip/paperclip/core"
	"github.com/paperclip/paperclip/internal/testutil/adaptertest"
	"github.com/paperclip/paperclip/internal/testutil/clitest"
)

func expectedTokens(n int64) core.Tokens {
	return core.Tokens{Input: 1030 * n, CacheRead: 400 * n, Output: 57 * n}
}

const (
	cost  = 4065
	hello = "Hello from the mock."
)

func TestRecordings(t *testing.T) {
	clitest.Isolate(t)
	of := func(name string) string { return adaptertest.ReadRecording(t, name) }
	failing := func(message string) string {
		return strings.ReplaceAll(of("auth-failure"), "401 mock: Unauthorized", message)
	}
	adaptertest.RunOutcomes(t, pi.New(), []adaptertest.Outcome{
		{Name: "tools", Output: of("tool-call"), Text: "All done.", Tokens: expectedTokens(2), Cost: 2 * cost, Tools: "bash"},
		{Name: "no price", Output: strings.ReplaceAll(of("success"), "0.004065", "0"), Text: hello, Tokens: expectedTokens(1)},
		{Name: "killed", Output: of("sigterm"), Ending: "exit 143", Kind: adapter.Passing, Text: "143", Tokens: expectedTokens(2), Cost: 2 * cost, Tools: "bash bash!"},
		{Name: "plan limit", Output: failing("You have hit your ChatGPT usage limit (plus plan). Try again in ~42 min."), Kind: adapter.Quota, RetryAfter: 42 * time.Minute},
		{Name: "status in JSON", Output: failing(`{\"error\":{\"code\":403}}`), Kind: adapter.Login},
		{Name: "unknown model", Output: failing("404 no such model"), Kind: adapter.Launch, Text: "adapterConfig.model"},
		{Name: "no key", Ending: "echo No API key found for acme. >&2; exit 1", Kind: adapter.Login, Text: "no key for acme"},
	})
}

func TestTranscriptsGiveTheirResultAndUsage(t *testing.T) {
	clitest.Isolate(t)
	const prose = "401 Unauthorized, rate limit, No API key found"
	of := func(name string) string { return adaptertest.ReadRecording(t, name) }
	adaptertest.RunOutcomes(t, pi.New(), []adaptertest.Outcome{
		{Name: "prose", Output: strings.ReplaceAll(of("success"), hello, prose), Text: prose, Tokens: expectedTokens(1), Cost: cost},
		{Name: "lingers", Output: of("success"), Ending: "sleep 600", Text: hello, Tokens: expectedTokens(1), Cost: cost},
		{Name: "retried", Output: of("rate-limit") + of("success"), Text: hello, Tokens: expectedTokens(1), Cost: cost},
		{Name: "401 and exit 0", Output: of("auth-failure"), Kind: adapter.Login, Text: "401"},
		{Name: "429 and exit 0", Output: of("rate-limit"), Kind: adapter.Quota, Text: "429"},
		{Name: "500 and exit 0", Output: of("server-error"), Kind: adapter.Passing, Text: "500"},
		{Name: "cut short", Output: strings.ReplaceAll(of("success"), `"stop"`, `"length"`), Kind: adapter.Passing, Text: "length", Tokens: expectedTokens(1), Cost: cost},
		{Name: "silence", Kind: adapter.Passing, Text: "without a result"},
	})
}

func TestSilentlyReplacedConversation(t *testing.T) {
	clitest.Isolate(t)
	file := strings.Repeat("A", 26)
	header, _, _ := strings.Cut(adaptertest.ReadRecording(t, "success"), "\n")
	for _, damaged := range []bool{false, true} {
		req, rec := adaptertest.NewConfiguredRequest(t, pi.New(), map[string]string{"model": "acme/m1", "command": adaptertest.NewReplayProgram(t, header+"\n", "sleep 600")})
		req.Resume = adapter.JSON(map[string]string{"sessionId": file + ":00000000-0000-4000-8000-000000000000", "cwd": req.Dirs.Workspace})
		if damaged {
			adaptertest.WriteFile(t, req.Dirs.Home+"/.pi/paperclip/"+file+".jsonl", "junk")
		}
		_, err := pi.New().Execute(t.Context(), req)
		adaptertest.AssertFailure(t, err, adapter.LostConversation, "missing or damaged")
		if (rec.Process.PID != 0) != damaged {
			t.Errorf("started %+v", rec.Process)
		}
	}
}
