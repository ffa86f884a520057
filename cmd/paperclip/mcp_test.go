//go:build unix

package main

import (
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"strings"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/paperclip/paperclip/api"
	"github.com/paperclip/paperclip/internal/testutil/progtest"
	"github.com/paperclip/paperclip/internal/testutil/testenv"
	"github.com/paperclip/paperclip/issue"
	"github.com/paperclip/paperclip/papercliptest"
)

func TestMCPRelaysTheToolsOnStdio(t *testing.T) {
	kit := papercliptest.New(t, nil)
	server := httptest.NewServer(api.Handler(kit.Engine, nil))
	defer server.Close()
	ada := kit.Hire("Ada", papercliptest.InOrder(papercliptest.Hang(), nil))
	is := kit.Assign(ada, "Ship it")
	kit.Settle()
	run := kit.Issue(is.ID).LiveRunID
	key := testenv.Must(kit.Keys.CreateForAgent(kit.Ctx, ada.ID, ""))(t).Token

	cmd := exec.Command(testenv.Must(os.Executable())(t), "mcp")
	cmd.Env = []string{envAPIURL + "=" + server.URL + "/api/", envAPIKey + "=" + key + "\n", envRunID + "=" + run.String()}
	session := testenv.Must(mcp.NewClient(&mcp.Implementation{Name: "test"}, nil).Connect(t.Context(), &mcp.CommandTransport{Command: cmd}, nil))(t)
	call := func(tool string, arguments object, fails bool, says string) {
		t.Helper()
		result := testenv.Must(session.CallTool(t.Context(), &mcp.CallToolParams{Name: tool, Arguments: arguments}))(t)
		testenv.AssertContains(t, result.Content[0].(*mcp.TextContent).Text, says)
		testenv.Equal(t, "isError", result.IsError, fails)
	}
	for _, tool := range testenv.Must(session.ListTools(t.Context(), nil))(t).Tools {
		call(tool.Name, object{"colour": "red"}, true, "not an argument")
	}
	call("whoami", nil, false, `"wokenFor":"`+is.Identifier)
	call("add_comment", object{"body": strings.Repeat("x", api.MaxBody)}, true, "413")
	call("update_issue", object{"status": "done", "comment": "Shipped."}, false, `"status":"done"`)
	kit.WantStatus(is.ID, issue.Done)

	testenv.Must(kit.Runs.Cancel(kit.Ctx, run))(t)
	kit.Settle()
	call("get_issue", nil, true, "Stop and exit")
	testenv.Must(kit.Agents.Terminate(kit.Ctx, ada.ID))(t)
	call("get_issue", nil, true, envAPIKey+" was refused")
	testenv.Check(t, session.Close())
}

func TestMCPSaysWhyItCannotStart(t *testing.T) {
	mux := http.NewServeMux()
	mux.Handle("/api/", api.Handler(papercliptest.New(t, nil).Engine, nil))
	mux.Handle("/moved/", http.RedirectHandler("/api/mcp", http.StatusTemporaryRedirect))
	server := httptest.NewServer(mux)
	defer server.Close()
	at, key := envAPIURL+"="+server.URL, envAPIKey+"=hush-hush"
	for says, env := range map[string][]string{
		envAPIURL + " must be set": {key},
		envAPIKey + " must be set": {at},
		envRunID + " must be":      {at, key, envRunID + "=7"},
		envAPIKey + " was refused": {at, key},
		"404 Not Found":            {at + "/elsewhere", key},
		"307 Temporary Redirect":   {at + "/moved", key},
	} {
		p := progtest.New(t, env, "mcp").Start()
		p.WantExit(1)
		testenv.AssertContains(t, p.Stderr, says)
		testenv.Equal(t, "standard output", p.Stdout.String(), "")
		p.WantNo("hush-hush")
	}
}
