//go:build unix

package acp_test

import (
	"encoding/json"
	"net/http/httptest"
	"os"
	"testing"
	"testing/fstest"

	"github.com/paperclip/paperclip/adapter"
	"github.com/paperclip/paperclip/adapter/acp"
	"github.com/paperclip/paperclip/adapter/conformance"
	"github.com/paperclip/paperclip/core"
	"github.com/paperclip/paperclip/internal/testutil/adaptertest"
	"github.com/paperclip/paperclip/internal/testutil/clitest"
	"github.com/paperclip/paperclip/internal/testutil/mockmodel"
)

func TestConformanceOfGemini(t *testing.T) {
	conformance.Run(t, conformance.Runtime{
		Adapter: acp.New(), MCP: true, NoCacheWrites: true,
		Configure: func(t *testing.T, modelURL string) json.RawMessage {
			dir := t.TempDir()
			settings := fstest.MapFS{".gemini/settings.json": {Data: []byte(`{"general":{"maxAttempts":1},"privacy":{"usageStatisticsEnabled":false}}`)}}
			if err := os.CopyFS(dir, settings); err != nil {
				t.Fatal(err)
			}
			cfg := acp.Config{Agent: "gemini", Settings: clitest.Settings(t, "gemini", modelURL,
				"GOOGLE_GEMINI_BASE_URL", modelURL, "GEMINI_API_KEY", clitest.Key)}
			cfg.Model, cfg.Cwd = "gemini-2.5-pro", dir
			return adapter.JSON(cfg)
		},
	})
}

func newOpenCodeConfig(t *testing.T, modelURL string) json.RawMessage {
	cfg := acp.Config{Agent: "opencode", Settings: clitest.Settings(t, "opencode", modelURL,
		"OPENCODE_DISABLE_MODELS_FETCH", "1", "OPENCODE_DISABLE_DEFAULT_PLUGINS", "1", "npm_config_offline", "true",
		"OPENCODE_CONFIG_CONTENT", `{"enabled_providers":["mock"],"provider":{"mock":{"npm":"@ai-sdk/openai-compatible",
			"options":{"baseURL":"`+modelURL+`/v1","apiKey":"dummy"},
			"models":{"m1":{"limit":{"context":200000,"output":8000},"cost":{"input":3,"output":15}}}}}}`)}
	cfg.Model = "mock/m1"
	return adapter.JSON(cfg)
}

func TestConformanceOfOpenCode(t *testing.T) {
	const inexact = "over ACP, OpenCode reports the tokens of only its last model call"
	conformance.Run(t, conformance.Runtime{
		Adapter: acp.New(), MCP: true, Configure: newOpenCodeConfig,
		Skip: map[string]string{"Work": inexact, "LostConversation": inexact},
	})
}

func TestOpenCodeReportsTheCostOfItsWholeSession(t *testing.T) {
	model := httptest.NewServer(mockmodel.NewServer(mockmodel.Script{
		Usage: &mockmodel.Usage{Input: 1000, Output: 100}, Steps: []mockmodel.Step{{Shell: "true"}, {Text: "Done."}},
	}))
	defer model.Close()
	a := acp.New()
	req, rec := adaptertest.NewConfiguredRequest(t, a, newOpenCodeConfig(t, model.URL))
	for _, want := range []core.Money{core.Dollars(0.009), core.Dollars(0.0135)} {
		if _, err := a.Execute(t.Context(), req); err != nil {
			t.Fatal(err)
		}
		if last := rec.Usages[len(rec.Usages)-1]; last.Span != adapter.ConversationCost || *last.Cost != want {
			t.Fatalf("got %s, want %v", adapter.JSON(rec.Usages), want)
		}
		req.Resume = rec.Saved[0]
	}
}
