//go:build unix

package gemini_test

import (
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/paperclip/paperclip/adapter"
	"github.com/paperclip/paperclip/adapter/gemini"
	"github.com/paperclip/paperclip/core"
	"github.com/paperclip/paperclip/internal/testutil/adaptertest"
	"github.com/paperclip/paperclip/internal/testutil/mockmodel"
)

func startMockModel(t *testing.T, script mockmodel.Script) (gemini.Config, *mockmodel.Server) {
	model := mockmodel.NewServer(script)
	server := httptest.NewServer(model)
	t.Cleanup(server.Close)
	return newPinnedConfig(t, server.URL), model
}

func TestFileToolsReachTheHomeAndAQuotaHasItsDelay(t *testing.T) {
	cfg, model := startMockModel(t, mockmodel.Script{Steps: []mockmodel.Step{{Text: "Ready."}}})
	req, rec := adaptertest.NewConfiguredRequest(t, gemini.New(), cfg)
	memory := filepath.Join(req.Dirs.Home, "memory.md")
	model.Play(mockmodel.Script{Steps: []mockmodel.Step{
		{Tool: "write_file", Args: map[string]any{"file_path": memory, "content": "Remember."}},
		{Status: 429, RetryAfter: 3600},
	}})
	_, err := gemini.New().Execute(t.Context(), req)
	if f := adaptertest.AssertFailure(t, err, adapter.Quota, ""); f.RetryAfter != time.Hour {
		t.Errorf("%q gave %v, want an hour", f.Message, f.RetryAfter)
	}
	if got, err := os.ReadFile(memory); !strings.HasPrefix(string(got), "Remember.") {
		t.Errorf("got %q and %v after %+v", got, err, rec.Tools)
	}
	if tokens, _ := rec.Total(); tokens.Output != 57 {
		t.Errorf("charged %+v, want one call", tokens)
	}
	if body := string(model.Requests()[0].Body); strings.Contains(body, `"name":"google_web_search"`) || !strings.Contains(body, `"name":"write_file"`) {
		t.Error("the wrong tools are offered")
	}
}

func TestAnUnknownOptionIsNotRetried(t *testing.T) {
	cfg, _ := startMockModel(t, mockmodel.Script{Steps: []mockmodel.Step{{Text: "Done."}}})
	cfg.ExtraArgs = []string{"--no-such-option"}
	req, _ := adaptertest.NewConfiguredRequest(t, gemini.New(), cfg)
	_, err := gemini.New().Execute(t.Context(), req)
	adaptertest.AssertFailure(t, err, adapter.Launch, "adapterConfig")
}

func TestTheCallThatPicksAModelIsCharged(t *testing.T) {
	cfg, _ := startMockModel(t, mockmodel.Script{
		Steps: []mockmodel.Step{{Text: "Done."}},
		Side:  &mockmodel.Step{Text: `{"complexity_reasoning":"x","complexity_score":1}`, Usage: &mockmodel.Usage{Input: 5, Output: 3}},
	})
	cfg.Model = "auto"
	req, rec := adaptertest.NewConfiguredRequest(t, gemini.New(), cfg)
	delete(req.Env, "GEMINI_API_KEY") // a local server needs none
	_, err := gemini.New().Execute(t.Context(), req)
	if tokens, _ := rec.Total(); err != nil || tokens != (core.Tokens{Input: 1035, CacheRead: 400, Output: 60}) {
		t.Errorf("got %v and %+v", err, rec.Usages)
	}
}
