//go:build unix

package acp_test

import (
	"context"
	"encoding/json"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/paperclip/paperclip"
	"github.com/paperclip/paperclip/adapter"
	"github.com/paperclip/paperclip/adapter/acp"
	"github.com/paperclip/paperclip/agent"
	"github.com/paperclip/paperclip/core"
	"github.com/paperclip/paperclip/internal/testutil/adaptertest"
	"github.com/paperclip/paperclip/internal/testutil/clitest"
	"github.com/paperclip/paperclip/issue"
	"github.com/paperclip/paperclip/papercliptest"
)

// replayScript plays a recording in step with its client, whose messages it keeps in the file received.
// It waits for one after each request or response, and at the line "wait".
const replayScript = `#!/bin/sh
receive() { read -r message || exit 0; printf '%s\n' "$message" >> received; }
receive
while IFS= read -r line <&3; do
	case $line in
	wait) echo waiting; receive ;;
	"exit "*) echo "out of luck" >&2; $line ;;
	*'"method":"session/update"'*) printf '%s\n' "$line" ;;
	*) printf '%s\n' "$line"; receive ;;
	esac
done 3< recording
`

func loadRecording(t *testing.T, name string, edits ...string) string {
	return strings.NewReplacer(edits...).Replace(adaptertest.ReadRecording(t, name))
}

// withRecording returns cfg with an agent that plays a recording.
func withRecording(t *testing.T, cfg acp.Config, recording string) acp.Config {
	t.Helper()
	cfg.Cwd, cfg.AgentCommand = t.TempDir(), `sh "./the player"`
	for name, text := range map[string]string{"the player": replayScript, "recording": recording} {
		if err := os.WriteFile(filepath.Join(cfg.Cwd, name), []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	return cfg
}

type replayResult struct {
	adapter.Result
	*adaptertest.Recorder
	received string
	err      error
}

func runRecording(t *testing.T, cfg acp.Config, recording string, prepare ...func(*adapter.Request, *adaptertest.Recorder) context.Context) (p replayResult) {
	t.Helper()
	a, cfg, ctx := acp.New(), withRecording(t, cfg, recording), t.Context()
	req, rec := adaptertest.NewConfiguredRequest(t, a, cfg)
	req.APIURL = "http://127.0.0.1:1"
	for _, change := range prepare {
		ctx = change(req, rec)
	}
	if req.Resume != nil {
		req.Resume = adapter.JSON(map[string]string{"sessionId": string(req.Resume), "cwd": cfg.Cwd})
	}
	p.Result, p.err = a.Execute(ctx, req)
	received, _ := os.ReadFile(filepath.Join(cfg.Cwd, "received"))
	p.Recorder, p.received = rec, string(received)
	return p
}

func withResume(id string) func(*adapter.Request, *adaptertest.Recorder) context.Context {
	return func(req *adapter.Request, _ *adaptertest.Recorder) context.Context {
		req.Resume = json.RawMessage(id)
		return context.Background()
	}
}

func (p replayResult) assertReceived(t *testing.T, texts ...string) {
	t.Helper()
	for _, text := range texts {
		if !strings.Contains(p.received, text) {
			t.Errorf("the agent did not receive %s in\n%s", text, p.received)
		}
	}
}

const (
	geminiSession   = "0d9eba1b-1369-4102-af2d-d7144401c19b"
	openCodeSession = "ses_d29c8f81effeqyBxPwLTuXdefM"
)

func TestARunIsReported(t *testing.T) {
	for name, want := range map[string]core.Tokens{
		"gemini":   {Input: 2060, CacheRead: 800, Output: 114},
		"opencode": {Input: 1030, CacheRead: 400, Output: 57},
	} {
		t.Run(name, func(t *testing.T) {
			p := runRecording(t, acp.Config{}, loadRecording(t, name+"-tool-call"))
			if tokens, _ := p.Total(); p.err != nil || p.Summary != "All done." || tokens != want || len(p.Saved) != 1 {
				t.Errorf("got %q, %v, %+v and %q", p.Summary, p.err, tokens, p.Saved)
			}
			if n := len(p.Messages); n == 0 || p.Messages[n-1] != "All done." {
				t.Errorf("said %q", p.Messages)
			}
			if len(p.Tools) != 1 || p.Tools[0].Name != "execute" || !strings.Contains(p.Tools[0].Input, "curl") || strings.TrimSpace(p.Tools[0].Output) != "pong" || p.Tools[0].Failed {
				t.Errorf("tools: %+v", p.Tools)
			}
			p.assertReceived(t, "Be brief.", "Do the task.", "http://127.0.0.1:1/api/mcp", "Bearer run-token")
			if initResponse, _, _ := strings.Cut(p.received, "\n"); strings.Contains(initResponse, "true") {
				t.Errorf("a capability is offered: %s", initResponse)
			}
		})
	}
}

func TestReplayedHistoryIsNotThisRuns(t *testing.T) {
	for name, id := range map[string]string{"gemini": geminiSession, "opencode": openCodeSession} {
		lines := strings.SplitAfter(loadRecording(t, name+"-resume"), "\n")
		long := strings.Join(slices.Insert(lines, 1, strings.Repeat(lines[2], 1500)), "") // more than the SDK queues
		p := runRecording(t, acp.Config{}, long, withResume(id))
		if log := p.Text(adapter.Stdout); p.err != nil || p.Summary != "Hello from the mock." || log != p.Summary+"\n" || len(p.Tools) > 0 {
			t.Errorf("%s: got %q, %v, %+v and the log %.200q", name, p.Summary, p.err, p.Tools, log)
		}
		p.assertReceived(t, "session/load", "Be brief.")
	}
}

func TestTranscriptsGiveTheirResultAndUsage(t *testing.T) {
	ending := func(reason string) string { return loadRecording(t, "gemini-tool-call", "end_turn", reason) }
	unanswered := func(end string) string {
		recording := loadRecording(t, "gemini-tool-call")
		return recording[:strings.LastIndex(recording, `{"jsonrpc"`)] + end
	}
	for name, test := range map[string]struct {
		recording string
		kind      adapter.FailureKind
		text      string
	}{
		"prose about errors":    {loadRecording(t, "gemini-tool-call", " done.", " 401 Unauthorized, 429 rate limit"), "", ""},
		"an exit after the end": {strings.TrimSpace(ending("end_turn")) + "\nexit 3\n", "", ""},
		"no answer":             {unanswered(""), adapter.Passing, "without a result"},
		"a crash":               {unanswered("exit 3\n"), adapter.Passing, "out of luck"},
		"no ACP":                {"exit 2\n", adapter.Passing, "out of luck"},
		"too many turns":        {ending("max_turn_requests"), adapter.TurnLimit, "max_turn_requests"},
		"a refusal":             {ending("refusal"), adapter.Passing, "refusal"},
		"another version":       {loadRecording(t, "gemini-tool-call", `"protocolVersion":1`, `"protocolVersion":2`), adapter.Launch, "version 2"},
		"Gemini's 401":          {loadRecording(t, "gemini-auth-failure"), adapter.Login, "Unauthorized"},
		"OpenCode's 401":        {loadRecording(t, "opencode-auth-failure"), adapter.Login, "Unauthorized"},
		"Gemini's 429":          {loadRecording(t, "gemini-rate-limit"), adapter.Quota, "retry after 1s"},
		"OpenCode's 429":        {loadRecording(t, "opencode-rate-limit"), adapter.Quota, "Too Many Requests"},
	} {
		t.Run(name, func(t *testing.T) {
			if p := runRecording(t, acp.Config{}, test.recording); test.kind == "" && p.err != nil {
				t.Error(p.err)
			} else if test.kind != "" {
				if f := adaptertest.AssertFailure(t, p.err, test.kind, test.text); (f.RetryAfter == time.Second) != (name == "Gemini's 429") {
					t.Errorf("RetryAfter is %v", f.RetryAfter)
				}
			}
		})
	}
}

func TestAConversationIsDroppedOnlyWhenItIsLost(t *testing.T) {
	initResponse, _, _ := strings.Cut(loadRecording(t, "gemini-resume"), "\n")
	for name, test := range map[string]struct {
		recording string
		kind      adapter.FailureKind
	}{
		"unknown to Gemini":    {loadRecording(t, "gemini-unknown-session"), adapter.LostConversation},
		"a path like a status": {loadRecording(t, "gemini-unknown-session", "/workspace/", "/quota-401/"), adapter.LostConversation},
		"unknown to OpenCode":  {loadRecording(t, "opencode-unknown-session"), adapter.LostConversation},
		"too long":             {loadRecording(t, "gemini-resume", "end_turn", "max_tokens"), adapter.LostConversation},
		"OpenCode's overflow":  {loadRecording(t, "opencode-rate-limit", "Too Many Requests", "too large to compact", "APIError", "ContextOverflowError"), adapter.LostConversation},
		"a crash on loading":   {initResponse + "\nexit 1\n", adapter.LostConversation},
		"no loading":           {loadRecording(t, "gemini-resume", `"loadSession":true`, `"loadSession":false`), adapter.LostConversation},
		"no network":           {loadRecording(t, "opencode-unknown-session", "OpenCode service failure", "fetch failed"), adapter.Passing},
		"no login":             {loadRecording(t, "opencode-unknown-session", "-32603", "-32000"), adapter.Login},
	} {
		t.Run(name, func(t *testing.T) {
			p := runRecording(t, acp.Config{}, test.recording, withResume(geminiSession))
			adaptertest.AssertFailure(t, p.err, test.kind, "")
			if dropped := len(p.Saved) > 0 && p.Saved[len(p.Saved)-1] == nil; dropped != (test.kind == adapter.LostConversation) {
				t.Errorf("saved %q", p.Saved)
			}
		})
	}
	if p := runRecording(t, acp.Config{Mode: "oneshot"}, loadRecording(t, "gemini-tool-call")); p.err != nil || len(p.Saved) > 0 {
		t.Errorf("oneshot: %v, %q", p.err, p.Saved)
	}
}

func TestPermissions(t *testing.T) {
	for _, test := range []struct{ mode, kind, want string }{
		{"", "execute", "proceed_once"}, {"approve-reads", "read", "proceed_once"}, {"approve-reads", "execute", "cancel"}, {"deny-all", "read", "cancel"},
	} {
		runRecording(t, acp.Config{PermissionMode: test.mode}, loadRecording(t, "gemini-tool-call", "execute", test.kind)).assertReceived(t, `"optionId":"`+test.want+`"`)
	}
	const untilAsked = 8 // lines
	asked := strings.Join(strings.SplitAfter(loadRecording(t, "gemini-tool-call"), "\n")[:untilAsked], "")
	p := runRecording(t, acp.Config{PermissionMode: "deny-all", NonInteractivePermissions: "fail"}, asked+"wait\n")
	adaptertest.AssertFailure(t, p.err, adapter.Launch, "adapterConfig.permissionMode")
	runRecording(t, acp.Config{}, loadRecording(t, "gemini-tool-call", "session/request_permission", "fs/read_text_file")).assertReceived(t, "-32601")
}

// withCancelOnWait cancels the run when the agent waits.
func withCancelOnWait(grace time.Duration) func(*adapter.Request, *adaptertest.Recorder) context.Context {
	return func(req *adapter.Request, rec *adaptertest.Recorder) context.Context {
		ctx, cancel := context.WithCancel(context.Background())
		req.Grace, rec.OnLog = grace, func(_ adapter.Stream, text []byte) {
			if strings.Contains(string(text), "waiting") {
				cancel()
			}
		}
		return ctx
	}
}

func TestAnAgentThatIgnoresTheCancelIsEnded(t *testing.T) {
	opening := strings.Join(strings.SplitAfter(loadRecording(t, "gemini-cancel"), "\n")[:2], "")
	p := runRecording(t, acp.Config{}, opening+"wait\nwait\n", withCancelOnWait(50*time.Millisecond))
	if !errors.Is(p.err, context.Canceled) || adaptertest.IsAlive(p.Process.PID) {
		t.Errorf("got %v", p.err)
	}
}

func TestACancelledTurnIsAskedToStopAndIsCharged(t *testing.T) {
	recording := loadRecording(t, "gemini-tool-call")
	recording = strings.Replace(recording[:strings.LastIndex(recording, `{"jsonrpc"`)], `"used":1480`, `"used":1000`, 1) +
		"wait\n" + `{"jsonrpc":"2.0","id":3,"result":{"stopReason":"cancelled"}}` + "\n"
	p := runRecording(t, acp.Config{}, recording, withCancelOnWait(time.Hour))
	p.assertReceived(t, "session/cancel")
	if tokens, _ := p.Total(); !errors.Is(p.err, context.Canceled) || tokens != (core.Tokens{Input: 1480, CacheRead: 1000}) {
		t.Errorf("got %v and %+v", p.err, tokens)
	}
}

// assertCosts runs an agent on one issue, and checks what each run costs.
func assertCosts(t *testing.T, config json.RawMessage, costs ...core.Money) {
	t.Helper()
	k := papercliptest.New(t, &paperclip.Config{Adapters: []paperclip.Adapter{acp.New()}})
	builder := k.HireDraft(agent.Draft{Name: "Builder", AdapterType: acp.Type, AdapterConfig: config}, nil)
	k.Create(issue.Draft{Title: "Work", AssigneeID: builder.ID}) // which stays open, so it is run again
	k.Settle()
	runs := k.RunsOf(builder)
	for i, want := range costs {
		if i >= len(runs) || runs[i].Usage.Spend != want {
			t.Fatalf("run %d does not cost %v: %+v", i+1, want, runs)
		}
	}
}

func TestASessionsCostIsChargedOnce(t *testing.T) {
	costing := func(name, total string) string {
		return loadRecording(t, name, `"used"`, `"cost":{"amount":`+total+`,"currency":"USD"},"used"`)
	}
	cfg := withRecording(t, acp.Config{}, costing("gemini-tool-call", "0.25"))
	if err := os.WriteFile(filepath.Join(cfg.Cwd, "second"), []byte(costing("gemini-resume", "0.75")), 0o600); err != nil {
		t.Fatal(err)
	}
	cfg.AgentCommand = `sh -c 'test -e received && cp second recording; exec sh "./the player"'`
	assertCosts(t, adapter.JSON(cfg), core.Dollars(0.25), core.Dollars(0.5))
}

func TestConfiguration(t *testing.T) {
	cfg := acp.Config{ThinkingEffort: "high"}
	adaptertest.AssertFailure(t, runRecording(t, cfg, loadRecording(t, "gemini-tool-call")).err, adapter.Launch, "adapterConfig.thinkingEffort")
	cfg = acp.Config{
		Model: "other"}
	for name, method := range map[string]string{"gemini": "session/set_model", "opencode": "session/set_config_option"} {
		p := runRecording(t, cfg, loadRecording(t, name+"-auth-failure"))
		adaptertest.AssertFailure(t, p.err, adapter.Launch, "adapterConfig.model")
		p.assertReceived(t, method, `"other"`)
	}
	for config, field := range map[string]string{
		`{"agent":"codex","mode":"persistent","permissionMode":"approve-all","nonInteractivePermissions":"deny","warmHandleIdleMs":0}`: "",
		`{"stateDir":"/state"}`:       "stateDir",
		`{"agentCommand":"acme 'un"}`: "agentCommand",
	} {
		if err := adaptertest.Validate(acp.New(), json.RawMessage(config)); (err == nil) != (field == "") || err != nil && !strings.Contains(err.Error(), field) {
			t.Errorf("%s: %v", config, err)
		}
	}
	t.Setenv("PATH", t.TempDir())
	for config, text := range map[string]string{`{}`: `"claude-agent-acp" is not on PATH`, `{"agent":"gemini"}`: "npm install", `{"agent":"custom"}`: "agentCommand"} {
		adaptertest.AssertFailure(t, acp.New().(adapter.Checker).Check(t.Context(), json.RawMessage(config)), adapter.Launch, text)
	}
}

func TestOnlyTheAgentsOwnProviderLoginIsLent(t *testing.T) {
	clitest.Isolate(t)
	t.Setenv("GEMINI_API_KEY", "the-hosts")
	for agent, want := range map[string]string{"gemini": "the-hosts", "claude": "", "custom": ""} {
		if got := runRecording(t, acp.Config{Agent: agent}, "").Invocation.Env["GEMINI_API_KEY"]; got != want {
			t.Errorf("%s has the key %q", agent, got)
		}
	}
}
