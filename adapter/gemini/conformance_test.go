//go:build unix

package gemini_test

import (
	"encoding/json"
	"testing"

	"github.com/paperclip/paperclip/adapter"
	"github.com/paperclip/paperclip/adapter/conformance"
	"github.com/paperclip/paperclip/adapter/gemini"
	"github.com/paperclip/paperclip/internal/testutil/clitest"
)

// newPinnedConfig returns the configuration of the real CLI on a mock model.
func newPinnedConfig(t *testing.T, modelURL string) gemini.Config {
	cfg := gemini.Config{Settings: clitest.Settings(t, "gemini", modelURL, "GEMINI_API_KEY", clitest.Key), BaseURL: modelURL}
	cfg.Model = "gemini-2.5-pro"
	return cfg
}

func TestConformance(t *testing.T) {
	conformance.Run(t, conformance.Runtime{
		Adapter: gemini.New(), MCP: true, NoCacheWrites: true,
		Configure: func(t *testing.T, modelURL string) json.RawMessage { return adapter.JSON(newPinnedConfig(t, modelURL)) },
	})
}
