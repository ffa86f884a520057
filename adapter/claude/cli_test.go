//go:build unix

package claude_test

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"
	"time"

	"github.com/paperclip/paperclip/adapter"
	"github.com/paperclip/paperclip/adapter/claude"
	"github.com/paperclip/paperclip/core"
	"github.com/paperclip/paperclip/internal/testutil/adaptertest"
	"github.com/paperclip/paperclip/internal/testutil/clitest"
	"github.com/paperclip/paperclip/internal/testutil/mockmodel"
)

type step = mockmodel.Step

func mustExecute(t *testing.T, req *adapter.Request) adapter.Result {
	t.Helper()
	result, err := claude.New().Execute(t.Context(), req)
	if err != nil {
		t.Fatal(err)
	}
	return result
}

// lastCall returns the latest request that the model received.
func lastCall(t *testing.T, model *mockmodel.Server) (call mockmodel.Request) {
	t.Helper()
	for _, r := range model.Requests() {
		if r.Kind == "model" {
			call = r
		}
	}
	if call.Kind == "" {
		t.Fatal("the model was not called")
	}
	return call
}

func writeFile(t *testing.T, path, text string) string {
	t.Helper()
	if err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o700), os.WriteFile(path, []byte(text), 0o600)); err != nil {
		t.Fatal(err)
	}
	return path
}

func TestCLIWorksAndIsChargedExactly(t *testing.T) {
	cfg, _ := clitest.Claude(t, step{Shell: `echo "$PAPERCLIP_API_KEY" | tee token`}, step{Text: "All done."})
	cfg.Model, cfg.Effort = "claude-sonnet-4-6[1m]", "low"
	req, rec := adaptertest.NewConfiguredRequest(t, claude.New(), cfg)
	if result := mustExecute(t, req); result.Summary != "All done." || *result.ExitCode != 0 {
		t.Errorf("got %+v", result)
	}
	assertCalls(t, rec, 2)
	oneCall, _ := expectedUsage(1)
	streamed := adapter.Usage{Provider: "anthropic", Model: "claude-sonnet-4-6", Billing: core.BillingMetered, Tokens: oneCall}
	if len(rec.Usages) != 3 || rec.Usages[0] != streamed || rec.Usages[1] != streamed {
		t.Errorf("usage = %+v", rec.Usages)
	}
	if len(rec.Tools) != 1 || rec.Tools[0].Name != "Bash" || rec.Tools[0].Output != req.Token {
		t.Errorf("tools = %+v", rec.Tools)
	}
	if log := rec.Text(adapter.Stdout); strings.Contains(log, "stream_event") || !strings.Contains(log, "All done.") {
		t.Errorf("log = %s", log)
	}
}

func TestCLISubagentsAreCharged(t *testing.T) {
	for _, disabled := range []string{"1", "0"} {
		delegate := step{Tool: "Agent", Args: map[string]any{"description": "help", "prompt": "hi", "subagent_type": "general-purpose"}}
		cfg, model := clitest.Claude(t, delegate, step{Text: "Done."})
		cfg.Env["CLAUDE_CODE_DISABLE_BACKGROUND_TASKS"] = adapter.EnvValue{Value: disabled}
		req, rec := adaptertest.NewConfiguredRequest(t, claude.New(), cfg)
		mustExecute(t, req)
		var made, streamed int64
		for _, r := range model.Requests() {
			if r.Kind == "model" {
				made++
			}
		}
		for _, u := range rec.Usages {
			if u.Span == adapter.Call {
				streamed++
			}
		}
		assertCalls(t, rec, made)
		if made < 3 || streamed != made {
			t.Errorf("%d calls, of which %d were charged as they happened", made, streamed)
		}
	}
}

func TestCLIUnknownModelIsUnpriced(t *testing.T) {
	cfg, _ := clitest.Claude(t, step{Text: "Done."})
	cfg.Model = "local-model"
	req, rec := adaptertest.NewConfiguredRequest(t, claude.New(), cfg)
	mustExecute(t, req)
	if last := rec.Usages[len(rec.Usages)-1]; last.Span != adapter.RunTotal || last.Cost != nil {
		t.Errorf("usage = %+v", last)
	}
}

func TestCLIResumes(t *testing.T) {
	cfg, model := clitest.Claude(t, step{Text: "first-answer"})
	cfg.InstructionsFilePath = writeFile(t, filepath.Join(t.TempDir(), "AGENTS.md"), "orders-from-file")
	first, rec := adaptertest.NewConfiguredRequest(t, claude.New(), cfg)
	first.Instructions = "old-orders"
	mustExecute(t, first)

	req, again := adaptertest.NewConfiguredRequest(t, claude.New(), cfg)
	req.Dirs, req.Resume, req.Instructions = first.Dirs, rec.Saved[0], "new-orders"
	mustExecute(t, req)
	assertCalls(t, again, 1)
	for text, want := range map[string]bool{"first-answer": true, "new-orders": true, "orders-from-file": true, "old-orders": false} {
		if strings.Contains(string(lastCall(t, model).Body), text) != want {
			t.Errorf("%s reached the model: %t", text, !want)
		}
	}

	model.Play(mockmodel.Script{Steps: []step{{Status: 400, Text: "prompt is too long: 250000 tokens > 200000 maximum"}}})
	_, err := claude.New().Execute(t.Context(), req)
	adaptertest.AssertFailure(t, err, adapter.LostConversation, "too long")

	req.Dirs.Home = t.TempDir()
	again.Saved = nil
	_, err = claude.New().Execute(t.Context(), req)
	adaptertest.AssertFailure(t, err, adapter.LostConversation, "No conversation found")
	if len(again.Saved) != 1 || again.Saved[0] != nil {
		t.Errorf("saved %q", again.Saved)
	}
}

func TestCLIFailures(t *testing.T) {
	for name, tt := range map[string]struct {
		step step
		args []string
		kind adapter.FailureKind
		text string
	}{
		"bad key":    {step{Status: 401}, nil, adapter.Login, "401"},
		"no credit":  {step{Status: 400, Text: "Your credit balance is too low"}, nil, adapter.Login, "Credit"},
		"rate limit": {step{Status: 429, RetryAfter: 3600}, nil, adapter.Quota, "429"},
		"outage":     {step{Status: 500}, nil, adapter.Passing, "500"},
		"bad model":  {step{Status: 404}, nil, adapter.Launch, "adapterConfig.model"},
		"bad flag":   {step{}, []string{"--no-such-flag"}, adapter.Launch, "extraArgs"},
		"turns":      {step{Shell: "true"}, nil, adapter.TurnLimit, "turns (3)"},
		"allowance":  {step{Shell: "true", Usage: &mockmodel.Usage{Input: 100_000}}, nil, adapter.OverAllowance, "$0.5"},
	} {
		t.Run(name, func(t *testing.T) {
			cfg, _ := clitest.Claude(t, tt.step)
			cfg.MaxTurnsPerRun, cfg.ExtraArgs = 3, tt.args
			req, _ := adaptertest.NewConfiguredRequest(t, claude.New(), cfg)
			req.Allowance = 50 * core.Cent
			_, err := claude.New().Execute(t.Context(), req)
			adaptertest.AssertFailure(t, err, tt.kind, tt.text)
		})
	}
}

func TestCLIUsesTheHostsSubscription(t *testing.T) {
	cfg, model := clitest.Claude(t, step{Text: "Done."})
	t.Setenv("ANTHROPIC_BASE_URL", cfg.Env["ANTHROPIC_BASE_URL"].Value) // an agent that names it is lent nothing
	delete(cfg.Env, "ANTHROPIC_BASE_URL")
	delete(cfg.Env, "ANTHROPIC_API_KEY")
	req, rec := adaptertest.NewConfiguredRequest(t, claude.New(), cfg)
	_, err := claude.New().Execute(t.Context(), req)
	adaptertest.AssertFailure(t, err, adapter.Login, "Not logged in")

	writeFile(t, filepath.Join(os.Getenv("HOME"), ".claude", ".credentials.json"),
		`{"claudeAiOauth":{"accessToken":"mock-access","refreshToken":"mock","expiresAt":4102444800000,"scopes":["user:inference"],"subscriptionType":"max"}}`)
	req.Allowance = 1
	mustExecute(t, req)
	tokens, cost := rec.Total()
	if auth := lastCall(t, model).Auth; auth != "Bearer mock-access" || tokens.Input != 1000 || cost != 0 || rec.Usages[0].Billing != core.BillingSubscription {
		t.Errorf("logged in with %q; usage = %+v", auth, rec.Usages)
	}

	reset := time.Now().Add(time.Hour).Truncate(time.Second)
	limit := map[string]string{"anthropic-ratelimit-unified-status": "rejected", "anthropic-ratelimit-unified-reset": fmt.Sprint(reset.Unix())}
	model.Play(mockmodel.Script{Steps: []step{{Status: 429, Headers: limit}}})
	_, err = claude.New().Execute(t.Context(), req)
	if f := adaptertest.AssertFailure(t, err, adapter.Quota, ""); !f.RetryAt.Equal(reset) {
		t.Errorf("retry at %v, want %v", f.RetryAt, reset)
	}

	limit["anthropic-ratelimit-unified-overage-status"] = "allowed"
	model.Play(mockmodel.Script{Steps: []step{{Text: "Done.", Headers: limit}}})
	mustExecute(t, req)
	assertCalls(t, rec, 1)
	if rec.Usages[len(rec.Usages)-1].Billing != core.BillingOverage {
		t.Errorf("usage = %+v", rec.Usages)
	}
}

func TestCLIPromptStaysText(t *testing.T) {
	private := writeFile(t, filepath.Join(t.TempDir(), "private.txt"), "private-content")
	mentions := []string{"@" + private + " ```\n@\"" + private + "\"\n```"}
	for _, before := range "\t\r\u00a0\u2028\ufeff。、字 !\"#$%&'()*+,-./0:;<=>?@A[\\]^_`{|}~" {
		mentions = append(mentions, string(before)+"@"+private)
	}
	for _, prompt := range []string{strings.Join(mentions, " ") + " a@example.com", "/clear a@example.com", "\n/clear a@example.com"} {
		cfg, model := clitest.Claude(t, step{Text: "Done."})
		req, _ := adaptertest.NewConfiguredRequest(t, claude.New(), cfg)
		req.Prompt, req.Instructions = prompt, "@"+private
		mustExecute(t, req)
		if body := string(lastCall(t, model).Body); strings.Contains(body, "private-content") || !strings.Contains(body, "a@example.com") {
			t.Errorf("the prompt %.20q was interpreted", prompt)
		}
	}
}

func TestCLICancelLeavesNothingBehind(t *testing.T) {
	if runtime.GOOS != "linux" {
		t.Skip("needs setsid and /proc")
	}
	cfg, _ := clitest.Claude(t,
		step{Shell: `(setsid env -i sh -c 'trap "" INT TERM; echo $$; exec sleep 600 >/dev/null 2>&1' &) | head -n 1 >pids`},
		step{Shell: `echo $$ $PPID >>pids; echo >ready; sleep 600`})
	req, rec := adaptertest.NewConfiguredRequest(t, claude.New(), cfg)
	req.Grace = 3 * time.Second
	writeFile(t, filepath.Join(req.Dirs.Workspace, "pids"), "")
	ctx, cancel := context.WithCancel(t.Context())
	go func() {
		defer cancel()
		for tick := time.Tick(10 * time.Millisecond); ctx.Err() == nil; <-tick {
			if _, err := os.Stat(filepath.Join(req.Dirs.Workspace, "ready")); err == nil {
				return
			}
		}
	}()
	if _, err := claude.New().Execute(ctx, req); !errors.Is(err, context.Canceled) {
		t.Errorf("got %v", err)
	}
	pids, _ := os.ReadFile(filepath.Join(req.Dirs.Workspace, "pids"))
	adaptertest.AssertExited(t, fmt.Sprint(string(pids), " ", rec.Process.PID), 4)
	assertCalls(t, rec, 2)
}
