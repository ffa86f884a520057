//go:build unix

package cursor_test

import (
	"os"
	"strings"
	"testing"

	"github.com/paperclip/paperclip/adapter"
	"github.com/paperclip/paperclip/adapter/cursor"
	"github.com/paperclip/paperclip/core"
	"github.com/paperclip/paperclip/internal/testutil/adaptertest"
	"github.com/paperclip/paperclip/internal/testutil/clitest"
)

const id = "c6b62c6f-7ead-4fd6-9922-e952131177ff"

var tokens = core.Tokens{Input: 1000, CacheRead: 400, CacheWrite: 30, Output: 57}

func TestTranscriptsGiveTheirResultAndUsage(t *testing.T) {
	clitest.Isolate(t)
	const prose, tools = "Authentication required, usage limit, chat not found", "read shell!"
	work := adaptertest.ReadRecording(t, "work")
	prosy := strings.ReplaceAll(work, "All done.", prose)
	fails := func(text string) string { return `echo "` + text + `" >&2; exit 1` }
	adaptertest.RunOutcomes(t, cursor.New(), []adaptertest.Outcome{
		{Name: "prose", Output: prosy, Text: prose, Tokens: tokens, Tools: tools},
		{Name: "lingers", Output: work, Ending: "sleep 600", Text: "All done.", Tokens: tokens, Tools: tools},
		{Name: "error and exit 0", Output: strings.ReplaceAll(prosy, `"is_error":false`, `"is_error":true`), Kind: adapter.Passing, Text: "is an error", Tokens: tokens, Tools: tools},
		{Name: "silence", Kind: adapter.Passing, Text: "without a result"},
		{Name: "login", Ending: fails("Error: Authentication required. Please run 'agent login' first"), Kind: adapter.Login, Text: "CURSOR_API_KEY"},
		{Name: "quota", Ending: fails("You've hit your usage limit"), Kind: adapter.Quota},
		{Name: "model", Ending: fails("Cannot use this model: x. Available models: auto"), Kind: adapter.Launch, Text: "adapterConfig.model"},
		{Name: "network", Ending: fails("Connection lost"), Kind: adapter.Passing, Text: "Connection lost"},
	})
}

// stubScript keeps a conversation as the CLI does, and shows what it was given.
const stubScript = `mkdir -p ~/.cursor/chats/workspace/` + id + `
cat - ~/.cursor/mcp.json ~/.config/cursor/auth.json
while [ $# -gt 0 ]; do [ "$1" = --plugin-dir ] && cat "$2"/.cursor-plugin/plugin.json "$2"/skills/*/SKILL.md; shift; done; true`

func TestResumesUntilTheConversationIsGone(t *testing.T) {
	clitest.Isolate(t)
	adaptertest.WriteFile(t, os.Getenv("HOME")+"/.config/cursor/auth.json", "host-login")
	req, rec := adaptertest.NewConfiguredRequest(t, cursor.New(), map[string]string{"mode": "plan", "command": adaptertest.NewReplayProgram(t, adaptertest.ReadRecording(t, "work"), stubScript)})
	req.APIURL, req.Prompt = "http://127.0.0.1:1", "Read @a.txt"
	for _, turn := range []string{"first", "second"} {
		req.Instructions, req.Skills = turn+"-orders", adaptertest.NewSkills(turn)
		if _, err := cursor.New().Execute(t.Context(), req); err != nil {
			t.Fatal(err)
		}
		req.Resume = rec.Saved[0]
		adaptertest.AssertContains(t, rec.Text(adapter.Stdout), turn+"-orders", "The text of "+turn, `Read \@a.txt`, "host-login",
			`{"name":"paperclip"}`, req.MCPURL(), "${env:PAPERCLIP_API_KEY}")
	}
	adaptertest.AssertContains(t, strings.Join(rec.Invocation.Command, " "), "--mode plan", "--resume "+id)
	if u := rec.Usages[0]; u.Model != "Auto" || u.Provider != "cursor" {
		t.Errorf("reported %+v", u)
	}

	if err := os.RemoveAll(req.Dirs.Home + "/.cursor/chats/workspace/" + id); err != nil {
		t.Fatal(err)
	}
	_, err := cursor.New().Execute(t.Context(), req)
	adaptertest.AssertFailure(t, err, adapter.LostConversation, "")
}

func TestBaseURLIsRejected(t *testing.T) {
	if err := adaptertest.Validate(cursor.New(), []byte(`{"baseUrl":"http://localhost/v1"}`)); err == nil || !strings.Contains(err.Error(), "baseUrl") {
		t.Errorf("got %v", err)
	}
}
