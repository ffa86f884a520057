//go:build unix

package claude_test

import (
	"encoding/json"
	"testing"

	"github.com/paperclip/paperclip/adapter"
	"github.com/paperclip/paperclip/adapter/claude"
	"github.com/paperclip/paperclip/adapter/conformance"
	"github.com/paperclip/paperclip/internal/testutil/clitest"
)

func TestConformance(t *testing.T) {
	conformance.Run(t, conformance.Runtime{
		Adapter: claude.New(), MCP: true,
		Configure: func(t *testing.T, modelURL string) json.RawMessage {
			return adapter.JSON(clitest.ClaudeOn(t, modelURL))
		},
	})
}
