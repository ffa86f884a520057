//go:build unix

package paperclip_test

import (
	"encoding/json"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/paperclip/paperclip"
	"github.com/paperclip/paperclip/adapter"
	"github.com/paperclip/paperclip/adapter/claude"
	"github.com/paperclip/paperclip/agent"
	"github.com/paperclip/paperclip/api"
	"github.com/paperclip/paperclip/budget"
	"github.com/paperclip/paperclip/core"
	"github.com/paperclip/paperclip/heartbeat"
	"github.com/paperclip/paperclip/internal/testutil/clitest"
	"github.com/paperclip/paperclip/internal/testutil/mockmodel"
	"github.com/paperclip/paperclip/internal/testutil/testenv"
	"github.com/paperclip/paperclip/issue"
	pt "github.com/paperclip/paperclip/papercliptest"
)

func TestClaudeCodeClosesAnIssueResumesAndIsChargedExactly(t *testing.T) {
	for _, store := range testenv.Stores() {
		t.Run(store, func(t *testing.T) { testClaudeCode(t, testenv.Open(t, store)) })
	}
}

func testClaudeCode(t *testing.T, db paperclip.Store) {
	// The agent prints its token as well, so that there is something to mask.
	const closeIssue = `echo "$PAPERCLIP_API_KEY" | tee -a tokens
		curl -sSf -X PATCH "$PAPERCLIP_API_URL/api/issues/$PAPERCLIP_TASK_ID" \
			-H "Authorization: Bearer $PAPERCLIP_API_KEY" -H 'Content-Type: application/json' -d '{"status":"done","comment":"Closed by curl."}'`
	cfg, model := clitest.Claude(t,
		mockmodel.Step{Shell: closeIssue, Usage: &mockmodel.Usage{Input: 1000, CacheRead: 400, CacheWrite: 40, Output: 50}},
		mockmodel.Step{Text: "first-answer", Usage: &mockmodel.Usage{Input: 200, CacheRead: 1400, CacheWrite: 80, Output: 7}},
		mockmodel.Step{Shell: closeIssue, Usage: &mockmodel.Usage{Input: 30, CacheRead: 2000, CacheWrite: 120, Output: 61}},
		mockmodel.Step{Text: "second-answer", Usage: &mockmodel.Usage{Input: 5, CacheRead: 2100, CacheWrite: 4, Output: 9}},
	)
	// Sonnet's prices for a million tokens are $3, $0.30, $3.75 and $15.
	want := []budget.Amounts{
		{Input: 1200, CacheRead: 1800, CacheWrite: 120, Output: 57, Spend: 3600 + 540 + 450 + 855},
		{Input: 35, CacheRead: 4100, CacheWrite: 124, Output: 70, Spend: 105 + 1230 + 465 + 1050},
	}
	cfg.Cwd = t.TempDir()

	server := httptest.NewUnstartedServer(nil)
	t.Cleanup(server.Close)
	kit := pt.New(t, &paperclip.Config{
		Store: db, Adapters: []paperclip.Adapter{claude.New()}, APIURL: "http://" + server.Listener.Addr().String(),
		// Far from the CLI's prices, so that an estimate cannot pass for its bill.
		Prices: map[string]budget.Price{cfg.Model: {Input: core.Dollar}},
	})
	server.Config.Handler = api.Handler(kit.Engine, nil)
	server.Start()

	cto := kit.HireDraft(agent.Draft{Name: "CTO", AdapterType: claude.Type, AdapterConfig: adapter.JSON(cfg)}, nil)
	task := kit.Assign(cto, "first-title")
	kit.Settle()
	kit.WantStatus(task.ID, issue.Done)
	testenv.Must(kit.Issues.Comment(kit.Ctx, task.ID, issue.CommentDraft{Body: "follow-up-comment", Reopen: true}))(t)
	kit.Settle()
	kit.WantStatus(task.ID, issue.Done)

	runs, thread := kit.RunsOf(cto), kit.Thread(task.ID)
	testenv.Equal(t, "runs", len(runs), 2)
	testenv.Equal(t, "comments", len(thread), 3)
	for i, r := range runs {
		testenv.Equal(t, "status", r.Status, heartbeat.Succeeded)
		testenv.Equal(t, "comment", thread[2*i].Body, "Closed by curl.")
		testenv.Equal(t, "the comment's run", thread[2*i].RunID, r.ID)
		testenv.Equal(t, "the run's usage", r.Usage, want[i])
		testenv.Equal(t, "the run's ledger lines", testenv.Must(kit.Budgets.Spent(kit.Ctx, budget.Query{CompanyID: r.CompanyID, RunID: r.ID}))(t), want[i])
	}
	testenv.Equal(t, "the ledger", testenv.Must(kit.Budgets.Spent(kit.Ctx, budget.Query{CompanyID: cto.CompanyID}))(t), want[0].Add(want[1]))
	testenv.Equal(t, "the company's account", testenv.Must(kit.Dashboard(kit.Ctx, cto.CompanyID))(t).Account.Lifetime, want[0].Add(want[1]))

	if first := runs[0].SessionAfter; first == "" || runs[0].SessionBefore != "" || runs[1].SessionBefore != first {
		t.Errorf("conversations: %q to %q, then from %q", runs[0].SessionBefore, first, runs[1].SessionBefore)
	}
	wantResumedConversation(t, model)

	tokens := strings.Fields(string(testenv.Must(os.ReadFile(filepath.Join(cfg.Cwd, "tokens")))(t)))
	testenv.Equal(t, "tokens", len(tokens), 2)
	for i, token := range tokens {
		stored := storedAboutRun(t, kit, runs[i])
		testenv.Equal(t, "the tool's output is stored", strings.Contains(stored, task.Identifier) && strings.Contains(stored, "tool_result"), true)
		testenv.Equal(t, "the token's signature is stored", strings.Contains(stored, token[strings.LastIndex(token, ".")+1:]), false)
		_ = testenv.AssertErrorIs(kit.Keys.Authenticate(t.Context(), token, core.RunID{}))(t, core.ErrUnauthenticated)
	}
}

// wantResumedConversation checks that the second run's first call held the first
// run's turns, and then a prompt that does not repeat them.
func wantResumedConversation(t *testing.T, model *mockmodel.Server) {
	t.Helper()
	var calls []mockmodel.Request
	for _, r := range model.Requests() {
		if r.Kind != "other" {
			calls = append(calls, r)
		}
	}
	testenv.Equal(t, "model calls", len(calls), 4)
	var body struct{ Messages json.RawMessage }
	testenv.Check(t, json.Unmarshal(calls[2].Body, &body))
	before, after, remembered := strings.Cut(string(body.Messages), "first-answer")
	if !remembered || !strings.Contains(before, "first-title") || !strings.Contains(after, "follow-up-comment") || strings.Contains(after, "first-title") {
		t.Errorf("the second run began with %s", body.Messages)
	}
}

// storedAboutRun returns a run's record, events and log, its issue's comments and the audit log.
func storedAboutRun(t *testing.T, kit *pt.Kit, r heartbeat.Run) string {
	t.Helper()
	return string(adapter.JSON([]any{
		testenv.Must(kit.Runs.Get(kit.Ctx, r.ID))(t),
		testenv.Must(kit.Runs.Events(kit.Ctx, heartbeat.EventQuery{RunID: r.ID}))(t),
		testenv.Must(kit.Runs.ReadLog(kit.Ctx, r.ID, heartbeat.LogRange{Limit: heartbeat.MaxLogPage}))(t),
		testenv.Must(kit.Activity.List(kit.Ctx, core.EventQuery{CompanyID: r.CompanyID}))(t),
		kit.Thread(r.IssueID),
	}))
}
