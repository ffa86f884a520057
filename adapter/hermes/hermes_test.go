//go:build unix

package hermes_test

import (
	"os"
	"strings"
	"testing"
	"time"

	"github.com/paperclip/paperclip/adapter"
	"github.com/paperclip/paperclip/adapter/cli"
	"github.com/paperclip/paperclip/adapter/hermes"
	"github.com/paperclip/paperclip/core"
	"github.com/paperclip/paperclip/internal/testutil/adaptertest"
	"github.com/paperclip/paperclip/internal/testutil/clitest"
)

var tokens = core.Tokens{Input: 1000, CacheRead: 400, CacheWrite: 30, Output: 57}

func formatFailure(message string) string {
	return `{"type": "result", "session_id": "20260604_201140_c49213", "exit_code": 1, "text": "", "error": "` + message + `"}` + "\n"
}

var initFailed = formatFailure("credentials or agent init failed")

func TestTranscriptsGiveTheirResultAndUsage(t *testing.T) {
	clitest.Isolate(t)
	const prose, tools = "HTTP 401, rate limit, Session not found", "terminal read_file!"
	work := adaptertest.ReadRecording(t, "work")
	adaptertest.RunOutcomes(t, hermes.New(), []adaptertest.Outcome{
		{Name: "prose", Output: strings.ReplaceAll(work, "All done.", prose), Text: prose, Tokens: tokens, Tools: tools},
		{Name: "lingers", Output: work, Ending: "sleep 600", Text: "All done.", Tokens: tokens, Tools: tools},
		{Name: "turns", Output: strings.ReplaceAll(work, `"exit_code": 0`, `"exit_code": 1`), Ending: "exit 1", Kind: adapter.TurnLimit, Tokens: tokens, Tools: tools},
		{Name: "401 and exit 0", Output: formatFailure("Error code: 401 - bad key"), Kind: adapter.Login},
		{Name: "429", Output: formatFailure("HTTP 429: try again in 20s"), Ending: "exit 1", Kind: adapter.Quota, RetryAfter: 20 * time.Second},
		{Name: "500", Output: formatFailure("HTTP 500: oops"), Ending: "exit 1", Kind: adapter.Passing, Text: "oops"},
		{Name: "no key", Output: initFailed, Ending: "echo No provider >&2; exit 1", Kind: adapter.Login, Text: "No provider"},
		{Name: "old version", Ending: "echo hermes: error: unrecognized arguments: --format >&2; exit 2", Kind: adapter.Launch, Text: "update Hermes"},
		{Name: "silence", Kind: adapter.Passing, Text: "without a result"},
	})
}

// run runs a stub that does some work, and then shows what it was given.
func run(t *testing.T, cfg hermes.Config, change func(*adapter.Request)) (*adapter.Request, *adaptertest.Recorder) {
	t.Helper()
	cfg.Command = adaptertest.NewReplayProgram(t, adaptertest.ReadRecording(t, "work"),
		`echo "$* system=$HERMES_EPHEMERAL_SYSTEM_PROMPT"; cat - ~/.hermes/config.yaml "$PAPERCLIP_SKILLS_DIR"/*/SKILL.md`)
	req, rec := adaptertest.NewConfiguredRequest(t, hermes.New(), cfg)
	req.APIURL, req.Skills = "http://127.0.0.1:1", adaptertest.NewSkills("zebra")
	if change != nil {
		change(req)
	}
	if _, err := hermes.New().Execute(t.Context(), req); err != nil {
		t.Fatal(err)
	}
	return req, rec
}

func TestWhatItIsGiven(t *testing.T) {
	clitest.Isolate(t)
	req, rec := run(t, hermes.Config{Model: "m1", BaseURL: "http://127.0.0.1:2/v1", Checkpoints: true}, nil)
	adaptertest.AssertContains(t, rec.Text(adapter.Stdout), "system=Be brief.", "Do the task.", "The text of zebra", req.MCPURL(), "Bearer ${PAPERCLIP_API_KEY}",
		`"base_url":"http://127.0.0.1:2/v1"`, "--toolsets terminal,file,skills,todo,paperclip --max-turns 300 --model m1 --checkpoints system=")

	long := strings.Repeat("orders ", 30000)
	_, rec = run(t, hermes.Config{PersistSession: new(false)}, func(req *adapter.Request) { req.Instructions = long })
	if !strings.HasPrefix(rec.Invocation.Prompt, long) || rec.Saved[len(rec.Saved)-1] != nil {
		t.Errorf("gave %.40q and saved %q", rec.Invocation.Prompt, rec.Saved)
	}
}

func TestResumesTheLatestIDUntilItIsUnknown(t *testing.T) {
	clitest.Isolate(t)
	req, rec := run(t, hermes.Config{}, nil)
	req.Resume = rec.Saved[len(rec.Saved)-1]
	req.Config = adapter.JSON(cli.Settings{Command: adaptertest.NewReplayProgram(t, initFailed, `echo "Session not found: $*" >&2; exit 1`)})
	_, err := hermes.New().Execute(t.Context(), req)
	adaptertest.AssertFailure(t, err, adapter.LostConversation, "--resume 20260604_201500_d50324")
}

func TestOnlyTheProvidersKeyIsReadFromTheHostsFile(t *testing.T) {
	clitest.Isolate(t)
	for _, line := range []string{
		"OPENROUTER_API_KEY=k1", "# mine\rOPENROUTER_API_KEY=k1", "\ufeffOPENROUTER_API_KEY=k1\r", `export OPENROUTER_API_KEY="k1"`, " OPENROUTER_API_KEY = 'k1' # mine",
		"OPENROUTER_API_KEY=old\nOPENROUTER_API_KEY=k1\n# OPENROUTER_API_KEY=off",
	} {
		adaptertest.WriteFile(t, os.Getenv("HOME")+"/.hermes/.env", line+"\nTELEGRAM_BOT_TOKEN=t\nXAI_API_KEY=x")
		_, rec := run(t, hermes.Config{Provider: "openrouter"}, nil)
		if env := rec.Invocation.Env; env["OPENROUTER_API_KEY"] != "k1" || env["TELEGRAM_BOT_TOKEN"]+env["XAI_API_KEY"] != "" {
			t.Errorf("%q gave %v", line, env)
		}
	}
}

func TestUnsupportedKeysAreRejected(t *testing.T) {
	if err := adaptertest.Validate(hermes.New(), []byte(`{"worktreeMode":false,"quiet":true,"hermesCommand":"hermes","provider":"auto"}`)); err != nil {
		t.Error(err)
	}
	for key, value := range map[string]string{"worktreeMode": "true", "quiet": "false", "hermesCommand": `"other"`} {
		if err := adaptertest.Validate(hermes.New(), []byte(`{"`+key+`":`+value+`}`)); err == nil || !strings.Contains(err.Error(), key) {
			t.Errorf("%s: got %v", key, err)
		}
	}
}
