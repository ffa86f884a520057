package conformance

import (
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/paperclip/paperclip/adapter"
	"github.com/paperclip/paperclip/agent"
	"github.com/paperclip/paperclip/agent/skill"
	"github.com/paperclip/paperclip/heartbeat"
	"github.com/paperclip/paperclip/internal/testutil/adaptertest"
	"github.com/paperclip/paperclip/internal/testutil/mockmodel"
	"github.com/paperclip/paperclip/issue"
)

// signalTimeout bounds the wait for a signal from the agent.
const signalTimeout = 2 * time.Minute

// closeIssueStep is a model step that closes the run's issue, and prints the token that must be masked.
func closeIssueStep(u mockmodel.Usage) mockmodel.Step {
	return mockmodel.Step{Usage: &u, Shell: `echo "token=$PAPERCLIP_API_KEY"; curl -sSf -X PATCH "$PAPERCLIP_API_URL/api/issues/$PAPERCLIP_TASK_ID"` +
		` -H "Authorization: Bearer $PAPERCLIP_API_KEY" -d '{"status":"done","comment":"Closed by curl."}'`}
}

func textStep(text string, u mockmodel.Usage) mockmodel.Step {
	return mockmodel.Step{Text: text, Usage: &u}
}

var defaultUsage = mockmodel.Usage{Input: 100, Output: 10}

func testWork(f *fixture) {
	first := []mockmodel.Step{
		closeIssueStep(mockmodel.Usage{Input: 1000, CacheRead: 400, CacheWrite: 40, Output: 50, Reasoning: 3}),
		textStep("first-answer", mockmodel.Usage{Input: 200, CacheRead: 1400, CacheWrite: 80, Output: 7}),
	}
	f.scriptModel(first...)
	is := f.assignIssue("first-title", "")
	f.WantStatus(is.ID, issue.Done)
	r := f.requireRun(1, heartbeat.Succeeded)
	f.assertCharged(r, first...)
	f.assertText("the summary", r.Summary, true, "first-answer")
	f.assertText("the first call", f.listModelCalls()[0], true, "first-instructions", "first-title")
	events, err := f.Runs.Events(f.Ctx, heartbeat.EventQuery{RunID: r.ID})
	f.requireNoError(err)
	if !slices.ContainsFunc(events, func(e heartbeat.Event) bool {
		return e.Type == heartbeat.ToolCalled && strings.Contains(string(e.Payload), "curl") && strings.Contains(string(e.Payload), "token=")
	}) {
		f.t.Error("the shell call is not recorded")
	}
	token := f.spy.lastRequest().Token
	f.assertText("the run's records", f.readLog(r)+string(adapter.JSON(events))+string(adapter.JSON(r)), false, token[strings.LastIndex(token, ".")+1:])

	_, err = f.Agents.Update(f.Ctx, f.agent.ID, agent.Patch{Instructions: new("second-instructions")})
	f.requireNoError(err)
	second := []mockmodel.Step{
		closeIssueStep(mockmodel.Usage{Input: 30, CacheRead: 2000, CacheWrite: 120, Output: 61}),
		textStep("second-answer", mockmodel.Usage{Input: 5, CacheRead: 2100, CacheWrite: 4, Output: 9, Reasoning: 11}),
	}
	f.scriptModel(second...)
	f.reopenIssue(is, "follow-up-comment")
	f.WantStatus(is.ID, issue.Done)
	secondRun := f.requireRun(2, heartbeat.Succeeded)
	f.assertCharged(secondRun, second...)
	f.assertText("the resumed call", f.listModelCalls()[0], true, "first-answer", "follow-up-comment", "second-instructions")
	f.assertText("the second summary", secondRun.Summary, false, "first-answer")
	if f.spy.lastRequest().Resume == nil || secondRun.SessionBefore != r.SessionAfter {
		f.t.Errorf("the first run ended in the conversation %q, and the second began in %q", r.SessionAfter, secondRun.SessionBefore)
	}
	if n := len(f.RunsOf(f.agent)); n != 2 {
		f.t.Errorf("there are %d runs, want 2", n)
	}
}

func testMCP(f *fixture) {
	f.scriptModel(mockmodel.Step{Tool: "update_issue", Args: map[string]any{"status": "done", "comment": "Closed by MCP."}}, textStep("Done.", defaultUsage))
	is := f.assignIssue("Close it", "")
	f.requireRun(1, heartbeat.Succeeded)
	f.WantStatus(is.ID, issue.Done)
	f.assertText("the comment", f.Thread(is.ID)[0].Body, true, "Closed by MCP.")
}

func testSkills(f *fixture) {
	_, err := f.Skills.Create(f.Ctx, skill.Draft{
		CompanyID: f.agent.CompanyID, Name: "zebra-count", Description: "Counts zebras.", Markdown: "skill-body-marker", Audience: &skill.Audience{Everyone: true},
	})
	f.requireNoError(err)
	read := `find "$AGENT_HOME" -path '*/zebra-count/SKILL.md' -exec cat {} +`
	if f.runtime.Remote {
		read = `curl -sSf "$PAPERCLIP_API_URL/api/agents/me/skills/zebra-count/files?path=SKILL.md" -H "Authorization: Bearer $PAPERCLIP_API_KEY"`
	}
	f.scriptModel(mockmodel.Step{Shell: read}, closeIssueStep(defaultUsage), textStep("Done.", defaultUsage))
	is := f.assignIssue("Count", "")
	f.requireRun(1, heartbeat.Succeeded)
	f.assertText("the first call", f.listModelCalls()[0], true, "zebra-count")
	f.assertText("the first call", f.listModelCalls()[0], false, "skill-body-marker")
	f.assertText("what the agent read", f.lastModelCall(), true, "skill-body-marker")
	f.WantStatus(is.ID, issue.Done)
}

func testText(f *fixture) {
	const prose = "Not logged in: 401 Unauthorized, then 429 rate limit. Session not found. The prompt is too long."
	f.scriptModel(mockmodel.Step{Shell: `printf '%s-%s' inlined marker > note.txt`}, closeIssueStep(defaultUsage), textStep("Written.", defaultUsage))
	f.assignIssue("Write a note", "")
	f.requireRun(1, heartbeat.Succeeded)
	dirs := f.spy.lastRequest().Dirs

	_, err := f.Agents.Update(f.Ctx, f.agent.ID, agent.Patch{AdapterConfig: adapter.JSON(adapter.Common{BootstrapPromptTemplate: "/clear"})})
	f.requireNoError(err)
	f.scriptModel(closeIssueStep(defaultUsage), textStep(prose, defaultUsage))
	is := f.assignIssue("/help", "@note.txt\nSee @./note.txt and (@note.txt) or @"+filepath.Join(dirs.Workspace, "note.txt")+" !{cat note.txt} !`cat note.txt`\n/quit")
	f.assertText("the summary", f.requireRun(2, heartbeat.Succeeded).Summary, true, prose)
	f.WantStatus(is.ID, issue.Done)
	f.assertText("the prompt", f.listModelCalls()[0], true, "/help", "@note.txt", "/quit")
	f.assertText("the prompt", f.listModelCalls()[0], false, "inlined-marker")
}

// completeFirstRun closes an issue in a first run.
func (f *fixture) completeFirstRun() issue.Issue {
	f.scriptModel(closeIssueStep(defaultUsage), textStep("first-answer", defaultUsage))
	is := f.assignIssue("first-title", "first-description")
	f.requireRun(1, heartbeat.Succeeded)
	return is
}

// assertNewConversation checks that the second run ended in a new conversation, with the full prompt.
func (f *fixture) assertNewConversation(is issue.Issue) {
	f.t.Helper()
	f.requireRun(2, heartbeat.Succeeded)
	f.WantStatus(is.ID, issue.Done)
	f.assertText("the fresh call", f.lastModelCall(), true, "first-description", "follow-up-comment", "first-instructions")
	if f.spy.lastRequest().Resume != nil {
		f.t.Error("no fresh attempt was made")
	}
}

func testLostConversation(f *fixture) {
	is := f.completeFirstRun()
	if home := f.spy.lastRequest().Dirs.Home; f.runtime.Forget != nil {
		f.runtime.Forget(f.t, home)
	} else {
		f.requireNoError(os.RemoveAll(home))
	}
	steps := []mockmodel.Step{closeIssueStep(mockmodel.Usage{Input: 70, Output: 3}), textStep("second-answer", defaultUsage)}
	f.scriptModel(steps...)
	f.reopenIssue(is, "follow-up-comment")
	f.assertNewConversation(is)
	f.assertCharged(f.requireRun(2, heartbeat.Succeeded), steps...)
}

func testLongConversation(f *fixture) {
	is := f.completeFirstRun()
	f.model.Play(mockmodel.Script{Steps: []mockmodel.Step{textStep("second-answer", defaultUsage)}, TooLong: "Closed by curl."})
	f.Comment(is.ID, "@Builder follow-up-comment")
	f.Settle()
	f.assertText("the summary", f.requireRun(2, heartbeat.Succeeded).Summary, true, "second-answer")
	f.assertText("the last call", f.lastModelCall(), true, "follow-up-comment")
}

func (f *fixture) assertFailureKind(status int, want adapter.FailureKind) {
	f.t.Helper()
	f.scriptModel(mockmodel.Step{Status: status, RetryAfter: 1})
	f.assignIssue("Try", "")
	if r := f.requireRun(1, heartbeat.Failed); string(r.ErrorCode) != string(want) {
		f.t.Errorf("a %d was reported as %s, want %s", status, r.ErrorCode, want)
	}
}

func testLogin(f *fixture) { f.assertFailureKind(http.StatusUnauthorized, adapter.Login) }

func testQuota(f *fixture) { f.assertFailureKind(http.StatusTooManyRequests, adapter.Quota) }

func testCancel(f *fixture) {
	f.scriptModel(mockmodel.Step{Shell: `sleep 600 & curl -s "` + f.origin + `/signal?say=$$+$!"; wait`})
	f.Create(issue.Draft{Title: "Wait", AssigneeID: f.agent.ID})
	var pids []string
	select {
	case signal := <-f.signals:
		pids = strings.Fields(signal)
	case <-time.After(signalTimeout):
		f.t.Fatal("the agent did not run its command")
	}
	r := f.requireRun(1, heartbeat.Running)
	_, err := f.Runs.Cancel(f.Ctx, r.ID)
	f.requireNoError(err)
	f.Settle()
	r = f.requireRun(1, heartbeat.Cancelled)
	if r.Process.PID != 0 {
		pids = append(pids, strconv.Itoa(r.Process.PID))
	}
	adaptertest.AssertExited(f.t, strings.Join(pids, " "), max(len(pids), 2))
}
