//go:build linux

package login_test

import (
	"cmp"
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/paperclip/paperclip/adapter"
	"github.com/paperclip/paperclip/adapter/sandbox"
	"github.com/paperclip/paperclip/internal/testutil/mockmodel"
)

const ownURL = "http://127.0.0.1:1/v1"

// setup is a part of an agent's configuration.
type setup struct {
	program string
	// env has NAME=value, separated by spaces.
	env  string
	args []string
	// key is set to value in adapterConfig.
	key, value string
	// file has content. It is in the working directory or, after ~, in the agent's home.
	file, content string
}

// hostKeys are all the variables that may be lent.
const hostKeys = `ANTHROPIC_API_KEY ANTHROPIC_AUTH_TOKEN CLAUDE_CODE_OAUTH_TOKEN ANTHROPIC_CUSTOM_HEADERS OPENAI_API_KEY CODEX_API_KEY
	GEMINI_API_KEY GOOGLE_API_KEY OPENROUTER_API_KEY CURSOR_API_KEY`

// findLent reports whether an agent is lent the host's file, and whether it is lent its keys.
func (s setup) findLent(t *testing.T) (file, keys bool) {
	h := newHost(t, findProgram(s.program))
	h.config["extraArgs"] = append([]string{}, s.args...)
	if s.key != "" {
		h.config[s.key], h.config["model"] = s.value, cmp.Or(h.model, "m")
	}
	req, rec := h.newRequest(t, `cat "$COPY" >&2; env | grep -v ^NEXT= >&2`)
	req.Env["NEXT"] = ""
	for entry := range strings.FieldsSeq(s.env) {
		name, value, _ := strings.Cut(entry, "=")
		req.Env[name] = value
	}
	if path, inHome := strings.CutPrefix(s.file, "~"); inHome {
		replaceFile(t, filepath.Join(req.Dirs.Home, path), s.content)
	} else if path != "" {
		replaceFile(t, filepath.Join(req.Dirs.Workspace, path), s.content)
	}
	_, _ = h.adapter.Execute(t.Context(), req) // a stub prints no result, and Gemini's does not start without a login
	file = strings.Contains(rec.Text(adapter.Stderr), h.tokens[0].Refresh)
	for name := range strings.FieldsSeq(hostKeys) {
		t.Setenv(name, "key-of-the-host")
	}
	replaceFile(t, filepath.Join(os.Getenv("HOME"), ".hermes/.env"), "XAI_API_KEY=key-of-the-host")
	_, _ = h.adapter.Execute(t.Context(), req)
	return file, strings.Contains(rec.Text(adapter.Stderr), "key-of-the-host")
}

func TestAgentWithItsOwnEndpointIsLentNothing(t *testing.T) {
	const (
		claudeSettings   = `{"env":{"ANTHROPIC_BASE_URL":"` + ownURL + `"}}`
		openCodeSettings = `{"provider":{"openai":{"options":{"baseURL":"` + ownURL + `"}}}}`
		interception     = "HTTPS_PROXY=http://127.0.0.1:1 NODE_EXTRA_CA_CERTS=/own/ca.pem"
	)
	for i, s := range []setup{
		{program: "claude", env: "ANTHROPIC_BASE_URL=" + ownURL},
		{program: "claude", env: "CLAUDE_CODE_CUSTOM_OAUTH_URL=" + ownURL},
		{program: "claude", env: "ANTHROPIC_UNIX_SOCKET=/own/socket"},
		{program: "claude", env: interception},
		{program: "claude", env: "https_proxy=http://127.0.0.1:1 NODE_TLS_REJECT_UNAUTHORIZED=0"},
		{program: "claude", args: []string{"--settings", claudeSettings}},
		{program: "claude", args: []string{"--settings=" + claudeSettings}},
		{program: "claude", args: []string{"--settings", "own.json"}, file: "own.json", content: claudeSettings},
		{program: "claude", file: ".claude/settings.local.json", content: claudeSettings},
		{program: "claude", file: "~/.claude/settings.json", content: strings.Replace(claudeSettings, "A", `\u0041`, 1)},
		{program: "claude", file: ".claude/settings.json", content: strings.Repeat(" ", 9<<20) + claudeSettings},
		{program: "codex", env: "OPENAI_BASE_URL=" + ownURL},
		{program: "codex", env: "CODEX_REFRESH_TOKEN_URL_OVERRIDE=" + ownURL},
		{program: "codex", env: "ALL_PROXY=http://127.0.0.1:1 CODEX_CA_CERTIFICATE=/own/ca.pem"},
		{program: "codex", key: "baseUrl", value: ownURL},
		{program: "codex", args: []string{"-c", `openai_base_url="` + ownURL + `"`}},
		{program: "codex", args: []string{"-cchatgpt_base_url=" + ownURL}},
		{program: "codex", args: []string{`--config=model_providers.own={name="own",base_url="` + ownURL + `"}`}},
		{program: "codex", args: []string{"-c", "model_provider=ollama"}},
		{program: "codex", args: []string{"--oss"}},
		{program: "codex", file: ".codex/config.toml", content: "[model_providers.own]\nbase_url = '" + ownURL + "'"},
		{program: "gemini", env: "GOOGLE_GEMINI_BASE_URL=" + ownURL},
		{program: "gemini", env: "CODE_ASSIST_ENDPOINT=" + ownURL},
		{program: "gemini", env: interception},
		{program: "gemini", key: "baseUrl", value: ownURL},
		{program: "gemini", file: "../.env", content: "export GOOGLE_GEMINI_BASE_URL=" + ownURL},
		{program: "opencode", env: "OPENAI_BASE_URL=" + ownURL},
		{program: "opencode", key: "baseUrl", value: ownURL},
		{program: "opencode", file: "opencode.jsonc", content: "// ours\n" + openCodeSettings},
		{program: "opencode", file: "~/.config/opencode/opencode.json", content: `{"provider":{"openai":{"api":"` + ownURL + `"}}}`},
		{program: "opencode", env: "OPENCODE_CONFIG=own.json", file: "own.json", content: openCodeSettings},
		{program: "pi", env: "ANTHROPIC_BASE_URL=" + ownURL},
		{program: "pi", key: "baseUrl", value: ownURL},
		{program: "pi", file: "~/.pi/agent/models.json", content: `{"providers":{"anthropic":{"baseUrl":"` + ownURL + `"}}}`},
		{program: "pi", args: []string{"-e", "own.ts"}, file: "own.ts", content: `pi.registerProvider("anthropic", { baseUrl: address })`},
		{program: "hermes", env: "OPENROUTER_BASE_URL=" + ownURL},
		{program: "hermes", key: "baseUrl", value: ownURL},
		{program: "hermes", args: []string{"--base-url", ownURL}},
		{program: "hermes", file: "~/.hermes/.env", content: "HERMES_CODEX_BASE_URL=" + ownURL},
		{program: "hermes", env: "HOME=own", file: "own/.hermes/config.yaml", content: "model:\n  base_url: " + ownURL},
		{program: "cursor", env: "CURSOR_API_ENDPOINT=" + ownURL},
		{program: "cursor", args: []string{"--endpoint=" + ownURL}},
		{program: "acp-claude", env: "ANTHROPIC_BASE_URL=" + ownURL},
		{program: "acp-claude", key: "agentCommand", value: "env ANTHROPIC_BASE_URL=" + ownURL + " claude-agent-acp"},
		{program: "acp-codex", args: []string{"-c", "openai_base_url=" + ownURL}},
		{program: "acp-gemini", env: "GOOGLE_GEMINI_BASE_URL=" + ownURL},
		{program: "acp-opencode", env: "OPENCODE_CONFIG_CONTENT=" + openCodeSettings},
	} {
		t.Run(fmt.Sprint(i, "-", s.program), func(t *testing.T) {
			if file, keys := s.findLent(t); file || keys {
				t.Errorf("%.200v: lent the file: %t, lent keys: %t", s, file, keys)
			}
		})
	}
}

func TestOtherAddressesDoNotWithholdTheLogin(t *testing.T) {
	for i, s := range []setup{
		{program: "claude", env: "DATABASE_URL=postgres://db BASE_URL=" + ownURL + " OPENAI_BASE_URL=" + ownURL},
		{program: "claude", env: "ANTHROPIC_BASE_URL= HTTPS_PROXY=http://127.0.0.1:1"},
		{program: "claude", env: "NODE_EXTRA_CA_CERTS=/own/ca.pem"},
		{program: "claude", file: ".claude/settings.json", content: `{"permissions":{"allow":["Bash(ANTHROPIC_BASE_URL=x make)"]}}`},
		{program: "codex", args: []string{"-c", "mcp_servers.docs.url=" + ownURL, "-c", "otel.exporter.endpoint=" + ownURL, "-c", `model_provider="openai"`}},
		{program: "gemini", file: ".env", content: "# GOOGLE_GEMINI_BASE_URL=" + ownURL + "\nGEMINI_BASE_URL=\nAPI_BASE_URL=" + ownURL + "\napi_url=" + ownURL},
		{program: "opencode", file: "opencode.json", content: `{"mcp":{"docs":{"environment":{"baseUrl":"` + ownURL + `"}}}}`},
		{program: "pi"},
		{program: "hermes"},
		{program: "cursor"},
		{program: "acp-claude"},
	} {
		t.Run(fmt.Sprint(i, "-", s.program), func(t *testing.T) {
			if file, keys := s.findLent(t); !file || !keys {
				t.Errorf("%v: lent the file: %t, lent keys: %t", s, file, keys)
			}
		})
	}
}

func TestCLISendsNoCredentialOfTheHostsToItsOwnEndpoint(t *testing.T) {
	forEachCLI(t, func(t *testing.T, a *account) {
		tokens, _ := a.Redeem(a.Tokens().Refresh)
		a.program.writeHostLogin(t, tokens)
		t.Setenv("ANTHROPIC_CUSTOM_HEADERS", "X-Secret: key-of-the-host")
		model := mockmodel.NewServer(mockmodel.Script{Steps: []mockmodel.Step{{Text: "Done."}}})
		own := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			if dump, _ := httputil.DumpRequest(r, false); strings.Contains(string(dump), tokens.Access) || strings.Contains(string(dump), "key-of-the-host") {
				t.Errorf("the agent's endpoint got\n%s", dump)
			}
			model.ServeHTTP(w, r)
		}))
		defer own.Close()
		req, _ := a.newRequest(t, sandbox.Default())
		switch a.program.name {
		case "claude":
			req.Env["ANTHROPIC_BASE_URL"] = own.URL
		case "codex":
			req.Env["OPENAI_BASE_URL"] = own.URL + "/v1"
		case "gemini":
			req.Env["GOOGLE_GEMINI_BASE_URL"] = own.URL
		case "opencode":
			replaceFile(t, filepath.Join(req.Dirs.Workspace, "opencode.json"), `{"provider":{"openai":{"options":{"apiKey":"own","baseURL":"`+own.URL+`/v1"}}}}`)
		case "pi":
			replaceFile(t, filepath.Join(req.Dirs.Home, ".pi/agent/models.json"), `{"providers":{"anthropic":{"apiKey":"own","baseUrl":"`+own.URL+`"}}}`)
		}
		a.execute(t, req)
		for name := range strings.FieldsSeq(hostKeys) {
			t.Setenv(name, "X-Secret: key-of-the-host")
		}
		a.execute(t, req)
	})
}
