//go:build unix

package opencode_test

import (
	"encoding/json"
	"testing"

	"github.com/paperclip/paperclip/adapter"
	"github.com/paperclip/paperclip/adapter/conformance"
	"github.com/paperclip/paperclip/adapter/opencode"
	"github.com/paperclip/paperclip/internal/testutil/clitest"
)

// newPinnedConfig returns the configuration of the real CLI on a mock model.
func newPinnedConfig(t *testing.T, modelURL string) opencode.Config {
	cfg := opencode.Config{Settings: clitest.Settings(t, "opencode", modelURL, "OPENAI_API_KEY", clitest.Key), BaseURL: modelURL + "/v1"}
	cfg.Model = "acme/m1"
	return cfg
}

func TestConformance(t *testing.T) {
	conformance.Run(t, conformance.Runtime{
		Adapter: opencode.New(), MCP: true, NoCacheWrites: true, // Chat Completions has no such count
		Configure: func(t *testing.T, modelURL string) json.RawMessage { return adapter.JSON(newPinnedConfig(t, modelURL)) },
	})
}
