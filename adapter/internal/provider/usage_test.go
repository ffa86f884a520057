//go:build unix

package provider_test

import (
	"strings"
	"testing"

	"github.com/paperclip/paperclip/adapter"
	"github.com/paperclip/paperclip/adapter/claude"
	"github.com/paperclip/paperclip/adapter/codex"
	"github.com/paperclip/paperclip/adapter/cursor"
	"github.com/paperclip/paperclip/adapter/gemini"
	"github.com/paperclip/paperclip/adapter/hermes"
	"github.com/paperclip/paperclip/adapter/opencode"
	"github.com/paperclip/paperclip/adapter/pi"
	"github.com/paperclip/paperclip/core"
	"github.com/paperclip/paperclip/internal/testutil/adaptertest"
	"github.com/paperclip/paperclip/internal/testutil/clitest"
)

func TestEventParsersKeepValidFiguresBesideAMalformedOne(t *testing.T) {
	clitest.Isolate(t)
	for name, tc := range map[string]struct {
		adapter adapter.Adapter
		event   string
		cost    core.Money
	}{
		"claude":   {claude.New(), `{"type":"result","model_usage_since_last_result":{"m":{"inputTokens":1000.0,"outputTokens":"2e1","cacheReadInputTokens":"many","costUSD":"0.1"}}}`, 10 * core.Cent},
		"codex":    {codex.New(), `{"type":"turn.completed","usage":{"input_tokens":1000.0,"output_tokens":"2e1","cached_input_tokens":"many"}}`, 0},
		"gemini":   {gemini.New(), `{"type":"result","stats":{"models":{"m":{"input_tokens":1000.0,"output_tokens":"2e1","total_tokens":"many"}}}}`, 0},
		"cursor":   {cursor.New(), `{"type":"result","usage":{"inputTokens":1000.0,"outputTokens":"2e1","cacheReadTokens":"many"}}`, 0},
		"hermes":   {hermes.New(), `{"type":"result","tokens":{"input":1000.0,"output":"2e1","cache_read":"many"}}`, 0},
		"opencode": {opencode.New(), `{"type":"step_finish","part":{"cost":"0.1","tokens":{"input":1000.0,"output":"2e1","reasoning":"many"}}}`, 10 * core.Cent},
		"pi":       {pi.New(), `{"type":"message_end","message":{"role":"assistant","usage":{"input":1000.0,"output":"2e1","cacheRead":"many","cost":{"total":"0.1"}}}}`, 10 * core.Cent},
	} {
		req, rec := adaptertest.NewConfiguredRequest(t, tc.adapter, map[string]string{"command": adaptertest.NewReplayProgram(t, tc.event+"\n", ""), "model": "acme/m"})
		req.Env["ANTHROPIC_API_KEY"], req.Env["OPENAI_API_KEY"], req.Env["GEMINI_API_KEY"] = clitest.Key, clitest.Key, clitest.Key
		_, err := tc.adapter.Execute(t.Context(), req)
		tokens, cost := rec.Total()
		if log := rec.Text(adapter.System); tokens != (core.Tokens{Input: 1000, Output: 20}) || cost != tc.cost || !strings.Contains(log, `"many"`) {
			t.Errorf("%s: tokens = %+v, cost = %s, log = %q, error = %v", name, tokens, cost, log, err)
		}
	}
}
