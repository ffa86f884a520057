//go:build linux

package login_test

import (
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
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
	"github.com/paperclip/paperclip/internal/testutil/mockmodel"
)

// program is a runtime and the form of its login.
type program struct {
	name, model string
	adapter     adapter.Adapter
	args        []string
	// acpAgent is the agent key of a program behind the ACP adapter.
	acpAgent string
	// isPinned says that tests can run the real program.
	isPinned bool
	// keepsRefreshToken says that the program never stores another, since its vendor issues none.
	keepsRefreshToken bool
	// hostPath is the login's path in a home, and copyPath a shell expression of the copy's.
	hostPath, copyPath string
	tokenPrefix        string
	// template has the placeholders of format.
	template string
}

var programs = []program{
	{
		name: "claude", model: "claude-sonnet-4-6", adapter: claude.New(), isPinned: true, tokenPrefix: "sk-ant-oat01-",
		hostPath: ".claude/.credentials.json", copyPath: "$HOME/.claude/.credentials.json",
		template: `{"claudeAiOauth":{"accessToken":"ACCESS","refreshToken":"REFRESH","expiresAt":EXPIRY,"scopes":["user:inference"],"subscriptionType":"max"}}`,
	},
	{
		name: "codex", model: "gpt-6.1-sol", adapter: codex.New(), isPinned: true,
		args:     []string{"--disable", "enable_request_compression"}, // the mock model does not read zstd
		hostPath: ".codex/auth.json", copyPath: "$CODEX_HOME/auth.json",
		template: `{"auth_mode":"chatgpt","OPENAI_API_KEY":null,
			"tokens":{"id_token":"IDENTITY","access_token":"ACCESS","refresh_token":"REFRESH","account_id":"mock-account"},"last_refresh":"2026-01-01T00:00:00Z"}`,
	},
	{
		name: "gemini", model: "gemini-2.5-pro", adapter: gemini.New(), isPinned: true, keepsRefreshToken: true,
		hostPath: ".gemini/oauth_creds.json", copyPath: "$GEMINI_CLI_HOME/.gemini/oauth_creds.json",
		template: `{"access_token":"ACCESS","refresh_token":"REFRESH","token_type":"Bearer","expiry_date":EXPIRY}`,
	},
	{
		name: "opencode", model: "openai/gpt-5.5", adapter: opencode.New(), isPinned: true,
		hostPath: ".local/share/opencode/auth.json", copyPath: "$HOME/.local/share/opencode/auth.json",
		template: `{"openai":{"type":"oauth","refresh":"REFRESH","access":"ACCESS","expires":EXPIRY,"accountId":"mock-account"}}`,
	},
	{
		name: "pi", model: "anthropic/claude-sonnet-4-6", adapter: pi.New(), isPinned: true, tokenPrefix: "sk-ant-oat01-",
		hostPath: ".pi/agent/auth.json", copyPath: "$HOME/.pi/agent/auth.json",
		template: `{"anthropic":{"type":"oauth","refresh":"REFRESH","access":"ACCESS","expires":EXPIRY},"groq":{"type":"api_key","key":"stored-key"}}`,
	},
	{
		name: "hermes", adapter: hermes.New(), hostPath: ".hermes/auth.json", copyPath: "$HOME/.hermes/auth.json",
		template: `{"version":1,"providers":{"openai-codex":{"tokens":{"access_token":"ACCESS","refresh_token":"REFRESH"}}},
			"credential_pool":{"openai-codex":[{"id":"a1","access_token":"ACCESS","refresh_token":"REFRESH","base_url":"https://example.com"}]}}`,
	},
	{
		name: "cursor", adapter: cursor.New(), hostPath: ".config/cursor/auth.json", copyPath: "$HOME/.config/cursor/auth.json",
		template: `{"accessToken":"ACCESS","refreshToken":"REFRESH"}`,
	},
}

var modelPath = regexp.MustCompile(`/messages$|/responses$|:streamGenerateContent$`)

// format returns the program's login file for tokens.
func (p program) format(tokens mockmodel.Tokens) string {
	return strings.NewReplacer("ACCESS", tokens.Access, "REFRESH", tokens.Refresh, "IDENTITY", tokens.ID, "EXPIRY", fmt.Sprint(tokens.Expiry.UnixMilli())).Replace(p.template)
}

// writeHostLogin saves tokens as the user's own program does, and returns the file's path.
func (p program) writeHostLogin(t *testing.T, tokens mockmodel.Tokens) string {
	path := filepath.Join(os.Getenv("HOME"), p.hostPath)
	replaceFile(t, path, p.format(tokens))
	return path
}

// replaceFile renames a new file over path. Any goroutine may call it.
func replaceFile(t *testing.T, path, content string) {
	t.Helper()
	err := os.MkdirAll(filepath.Dir(path), 0o700)
	if err == nil {
		err = os.WriteFile(path+".new", []byte(content), 0o600)
	}
	if err == nil {
		err = os.Rename(path+".new", path)
	}
	if err != nil {
		t.Error(err)
	}
}

func readFile(t *testing.T, path string) string {
	t.Helper()
	content, err := os.ReadFile(path)
	if err != nil {
		t.Error(err)
	}
	return string(content)
}

func assertNoFileContains(t *testing.T, dir, text string) {
	t.Helper()
	_ = filepath.WalkDir(dir, func(path string, _ fs.DirEntry, _ error) error {
		if content, _ := os.ReadFile(path); strings.Contains(string(content), text) {
			t.Errorf("%s contains %s", path, text)
		}
		return nil
	})
}
