//go:build unix

package provider_test

import (
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/paperclip/paperclip/adapter"
	"github.com/paperclip/paperclip/adapter/opencode"
	"github.com/paperclip/paperclip/adapter/pi"
	"github.com/paperclip/paperclip/adapter/sandbox"
	"github.com/paperclip/paperclip/internal/testutil/adaptertest"
	"github.com/paperclip/paperclip/internal/testutil/clitest"
	"github.com/paperclip/paperclip/internal/testutil/mockmodel"
)

// forEachCLI runs a test on the real OpenCode and Pi.
func forEachCLI(t *testing.T, test func(t *testing.T, a adapter.Adapter, program string)) {
	for program, a := range map[string]adapter.Adapter{"opencode": opencode.New(), "pi": pi.New()} {
		t.Run(program, func(t *testing.T) { test(t, a, program) })
	}
}

// newMockRequest returns a confined request for a pinned CLI with no key, and its model, which is still to be given a script.
func newMockRequest(t *testing.T, a adapter.Adapter, program, name string, local bool) (*adapter.Request, *adaptertest.Recorder, *mockmodel.Server) {
	model := mockmodel.NewServer(mockmodel.Script{Steps: []mockmodel.Step{{Text: "Ready."}}})
	server := httptest.NewServer(model)
	t.Cleanup(server.Close)
	cfg := pi.Config{Settings: clitest.Settings(t, program, server.URL)} // these keys are OpenCode's too
	cfg.Model = name
	if local {
		cfg.BaseURL = server.URL + "/v1"
	}
	req, rec := adaptertest.NewConfiguredRequest(t, a, cfg)
	req.Sandbox = sandbox.Default()
	return req, rec, model
}

func TestTwoRunsShareAHome(t *testing.T) {
	forEachCLI(t, func(t *testing.T, a adapter.Adapter, program string) {
		home := t.TempDir()
		var runs []func()
		for variables, other := range map[string]string{"aardvark": "zebra", "zebra": "aardvark"} {
			req, _, model := newMockRequest(t, a, program, variables+"-model", true)
			req.Dirs.Home, req.Instructions, req.Skills = home, variables+"-orders", adaptertest.NewSkills(variables+"-skill")
			req.Prompt = "Keep @this and \"that\" as they are."
			// Each waits for the other, unless that has ended.
			model.Play(mockmodel.Script{Steps: []mockmodel.Step{{Shell: "touch ~/" + variables + "; until [ -e ~/$(echo " + strings.ToUpper(other) + " | tr A-Z a-z) ]; do sleep 0.1; done"}, {Text: "Done."}}})
			runs = append(runs, func() {
				_, err := a.Execute(t.Context(), req)
				_ = os.WriteFile(filepath.Join(home, variables), nil, 0o600)
				if err != nil {
					t.Error(err)
					return
				}
				last := lastCall(model)
				adaptertest.AssertContains(t, last, variables+"-model", variables+"-orders", variables+"-skill", `Keep @this and \"that\" as they are.`)
				if strings.Contains(last, other) {
					t.Errorf("the run of %s has heard of %s", variables, other)
				}
			})
		}
		var live sync.WaitGroup
		for _, run := range runs {
			live.Go(run)
		}
		live.Wait()
	})
}

func lastCall(model *mockmodel.Server) (body string) {
	for _, r := range model.Requests() {
		if r.Kind == "model" {
			body = string(r.Body)
		}
	}
	return body
}

func TestAMissingKeyIsNotRetried(t *testing.T) {
	forEachCLI(t, func(t *testing.T, a adapter.Adapter, program string) {
		req, _, _ := newMockRequest(t, a, program, "anthropic/claude-sonnet-4-6", false)
		_, err := a.Execute(t.Context(), req)
		adaptertest.AssertFailure(t, err, map[string]adapter.FailureKind{"opencode": adapter.Launch, "pi": adapter.Login}[program], "key")
	})
}

func TestOpenCodeWritesOnlyWhereItMay(t *testing.T) {
	req, rec, model := newMockRequest(t, opencode.New(), "opencode", "m1", true)
	granted, outside := t.TempDir(), t.TempDir()
	req.Sandbox, req.Access.Grants, req.Skills = nil, []adapter.Grant{{Path: granted, Write: true}}, adaptertest.NewSkills("zebra")
	skill := filepath.Join(req.Dirs.Home, ".paperclip/skills", req.Skills.Digest(), "zebra/SKILL.md")
	steps := []mockmodel.Step{{Tool: "read", Args: map[string]any{"filePath": skill}}} // the skill tool needs ripgrep
	dirs := []string{outside, req.Dirs.Workspace, req.Dirs.Home, granted}
	for _, dir := range dirs {
		steps = append(steps, mockmodel.Step{Tool: "write", Args: map[string]any{"filePath": dir + "/deep/a.txt", "content": "x"}})
	}
	model.Play(mockmodel.Script{Steps: append(steps, mockmodel.Step{Tool: "task"}, mockmodel.Step{Text: "A subagent ran."})})
	result, err := opencode.New().Execute(t.Context(), req)
	if err != nil {
		t.Fatal(err)
	}
	adaptertest.AssertContains(t, result.Summary+rec.Tools[0].Output, "not offered", "The text of zebra")
	for _, dir := range dirs {
		if _, err := os.Stat(dir + "/deep/a.txt"); (err == nil) == (dir == outside) {
			t.Errorf("in %s: %v", dir, err)
		}
	}
}
