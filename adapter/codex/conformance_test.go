//go:build unix

package codex_test

import (
	"encoding/json"
	"testing"

	"github.com/paperclip/paperclip/adapter"
	"github.com/paperclip/paperclip/adapter/codex"
	"github.com/paperclip/paperclip/adapter/conformance"
	"github.com/paperclip/paperclip/internal/testutil/clitest"
)

// newPinnedConfig returns the configuration of the real CLI on a mock model.
func newPinnedConfig(t *testing.T, modelURL string) codex.Config {
	cfg := codex.Config{Settings: clitest.Settings(t, "codex", modelURL, "OPENAI_API_KEY", clitest.Key), BaseURL: modelURL + "/v1"}
	cfg.Model = "gpt-6.1-sol"
	cfg.ExtraArgs = []string{"-c", "model_providers.configured.request_max_retries=0", "-c", "model_providers.configured.stream_max_retries=0"}
	return cfg
}

func TestConformance(t *testing.T) {
	conformance.Run(t, conformance.Runtime{
		Adapter: codex.New(), MCP: true,
		Configure: func(t *testing.T, modelURL string) json.RawMessage { return adapter.JSON(newPinnedConfig(t, modelURL)) },
	})
}
