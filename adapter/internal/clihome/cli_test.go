//go:build linux

package clihome_test

import (
	"context"
	"fmt"
	"io/fs"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/paperclip/paperclip"
	"github.com/paperclip/paperclip/adapter"
	"github.com/paperclip/paperclip/adapter/cli"
	"github.com/paperclip/paperclip/adapter/codex"
	"github.com/paperclip/paperclip/adapter/gemini"
	"github.com/paperclip/paperclip/adapter/sandbox"
	"github.com/paperclip/paperclip/agent"
	"github.com/paperclip/paperclip/core"
	"github.com/paperclip/paperclip/heartbeat"
	"github.com/paperclip/paperclip/internal/testutil/adaptertest"
	"github.com/paperclip/paperclip/internal/testutil/clitest"
	"github.com/paperclip/paperclip/internal/testutil/mockmodel"
	"github.com/paperclip/paperclip/papercliptest"
)

// program is a real CLI that lives in a [clihome.Home].
type program struct {
	adapter.Adapter
	name, model, key, path string
}

func forEachProgram(t *testing.T, test func(*testing.T, program)) {
	for _, p := range []program{
		{codex.New(), "codex", "gpt-6.1-sol", "OPENAI_API_KEY", "/v1"},
		{gemini.New(), "gemini", "gemini-2.5-pro", "GEMINI_API_KEY", ""},
	} {
		t.Run(p.name, func(t *testing.T) { test(t, p) })
	}
}

type config struct {
	cli.Settings
	BaseURL string `json:"baseUrl"`
}

func (p program) newConfig(t *testing.T, model http.Handler) config {
	server := httptest.NewServer(model)
	t.Cleanup(server.Close)
	cfg := config{clitest.Settings(t, p.name, server.URL, p.key, clitest.Key), server.URL + p.path}
	cfg.Model = p.model
	return cfg
}

func newMockModel(steps ...mockmodel.Step) *mockmodel.Server {
	return mockmodel.NewServer(mockmodel.Script{Steps: steps})
}

func TestBudgetStopsARunMidway(t *testing.T) {
	forEachProgram(t, func(t *testing.T, p program) {
		// The second call never answers, so only usage that is streamed can end the run.
		model := newMockModel(mockmodel.Step{Shell: "true", Usage: &mockmodel.Usage{Input: 100_000, Output: 20_000}}, mockmodel.Step{Text: "Late.", DelayMS: 120_000})
		cfg := p.newConfig(t, model)
		kit := papercliptest.New(t, &paperclip.Config{Adapters: []paperclip.Adapter{p.Adapter}})
		a := kit.HireDraft(agent.Draft{Name: "Spender", AdapterType: p.Info().Type, AdapterConfig: adapter.JSON(cfg), MonthlyBudget: 10 * core.Cent}, nil)
		kit.Assign(a, "Spend")
		kit.Settle()
		runs := kit.RunsOf(a)
		if len(runs) != 2 || runs[1].Status != heartbeat.Queued {
			t.Fatalf("got %+v, want a run and another that waits for the budget", runs)
		}
		if r := runs[0]; r.Status != heartbeat.Cancelled || !strings.Contains(string(r.ErrorCode), "budget") || r.Usage.Tokens != (core.Tokens{Input: 100_000, Output: 20_000}) {
			t.Errorf("the run is %s (%s: %s), and was charged %+v", r.Status, r.ErrorCode, r.Error, r.Usage.Tokens)
		}
	})
}

func TestRunsOfOneAgentKeepTheirOwnSkillsAndInstructions(t *testing.T) {
	forEachProgram(t, func(t *testing.T, p program) {
		var runs sync.WaitGroup
		var requests []*adapter.Request
		home, names, models := t.TempDir(), []string{"zebra", "yak"}, []*mockmodel.Server{}
		for i, name := range names {
			// Each waits in its shell for the other.
			wait := fmt.Sprintf(`touch ~/%s; for i in $(seq 600); do [ -e ~/%s ] && echo met-$((1+1)) && break; sleep 0.1; done`, name, names[1-i])
			models = append(models, newMockModel(mockmodel.Step{Shell: wait, Args: map[string]any{"yield_time_ms": 30_000}}, mockmodel.Step{Text: "Done."}))
			req, _ := adaptertest.NewConfiguredRequest(t, p, p.newConfig(t, models[i]))
			req.Dirs.Home, req.Sandbox, req.Instructions = home, sandbox.Default(), "Ask @"+name+"-keeper first."
			req.Skills = adapter.Skills{{Name: name + "-count", Digest: "1", Files: func(context.Context) ([]adapter.File, error) {
				return []adapter.File{{Path: "SKILL.md", Content: []byte("---\nname: " + name + "-count\ndescription: Counts.\n---\nCount.")}}, nil
			}}}
			requests = append(requests, req)
		}
		for _, req := range requests {
			runs.Go(func() {
				if _, err := p.Execute(t.Context(), req); err != nil {
					t.Error(err)
				}
			})
		}
		runs.Wait()
		for i, name := range names {
			var heard strings.Builder
			for _, r := range models[i].Requests() {
				heard.Write(r.Body)
			}
			for text, want := range map[string]bool{"@" + name + "-keeper first.": true, name + "-count": true, "met-2": true, names[1-i] + "-keeper": false, names[1-i] + "-count": false} {
				if strings.Contains(heard.String(), text) != want {
					t.Errorf("that the model of %s heard %q is %t", name, text, !want)
				}
			}
		}
	})
}

func TestAnAgentCanDoItsWork(t *testing.T) {
	forEachProgram(t, func(t *testing.T, p program) {
		for name, box := range map[string]adapter.Sandbox{"confined": sandbox.Default(), "unconfined": sandbox.None()} {
			if name == "unconfined" && p.name != "codex" { // only it has a sandbox of its own
				continue
			}
			t.Run(name, func(t *testing.T) {
				const commit = "git -c user.name=A -c user.email=a@example.com commit -q --allow-empty -m "
				dir := t.TempDir()
				git := func(script string) string {
					out, err := exec.Command("sh", "-c", "cd \"$0\" && "+script, dir).CombinedOutput()
					if err != nil {
						t.Fatalf("%v: %s", err, out)
					}
					return string(out)
				}
				cfg := p.newConfig(t, newMockModel(mockmodel.Step{Shell: `echo x > ` + dir + `/repo/outside; echo x > f && git add f && ` + commit + `by-agent &&
					echo x > "$AGENT_HOME/memory" && curl -sS "$PAPERCLIP_API_URL/mock/ping"`}, mockmodel.Step{Text: "Done."}))
				git("git init -q repo && cd repo && " + commit + "first && git worktree add -q ../tree")
				req, rec := adaptertest.NewConfiguredRequest(t, p, cfg)
				req.APIURL = strings.TrimSuffix(cfg.BaseURL, p.path)
				req.Env["PAPERCLIP_API_URL"], req.Env["PAPERCLIP_API_KEY"] = req.APIURL, "token-of-this-run"
				req.Sandbox, req.Dirs.Project = box, filepath.Join(dir, "tree")
				req.Access.Grants = []adapter.Grant{{Path: req.Dirs.Project, Write: true}, {Path: filepath.Join(dir, "repo/.git")}}
				for _, part := range []string{"objects", "refs/heads", "logs/refs/heads", "worktrees/tree"} {
					req.Access.Grants = append(req.Access.Grants, adapter.Grant{Path: filepath.Join(dir, "repo/.git", part), Write: true})
				}
				if _, err := p.Execute(t.Context(), req); err != nil || len(rec.Tools) != 1 || !strings.Contains(rec.Tools[0].Output, "pong") {
					t.Fatalf("got %v after %+v\n%s", err, rec.Tools, rec.Text(adapter.Stderr))
				}
				if got := git("git -C repo log -1 --format=%s tree; ls repo"); got != "by-agent\n" {
					t.Errorf("the repository shows %q, want the commit and no file", got)
				}
				_ = filepath.WalkDir(req.Dirs.Home, func(path string, _ fs.DirEntry, _ error) error {
					if data, _ := os.ReadFile(path); strings.Contains(string(data), "token-of-this-run") || strings.Contains(string(data), clitest.Key) {
						t.Errorf("%s holds a secret", path)
					}
					return nil
				})
			})
		}
	})
}
