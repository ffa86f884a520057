package heartbeat_test

import (
	"bytes"
	"encoding/json"
	"runtime"
	"strings"
	"testing"
	"time"
	"unicode/utf8"

	"github.com/paperclip/paperclip"
	"github.com/paperclip/paperclip/adapter"
	"github.com/paperclip/paperclip/budget"
	"github.com/paperclip/paperclip/core"
	"github.com/paperclip/paperclip/heartbeat"
	"github.com/paperclip/paperclip/internal/testutil/testenv"
	"github.com/paperclip/paperclip/issue"
	pt "github.com/paperclip/paperclip/papercliptest"
)

func writeOutput(stream adapter.Stream, pieces ...string) pt.Script {
	return func(turn *pt.Turn) error {
		for _, p := range pieces {
			turn.Report.Log(stream, []byte(p))
		}
		return nil
	}
}

func saveState(state string) pt.Script {
	return func(turn *pt.Turn) error {
		turn.Report.Save(json.RawMessage(state))
		return nil
	}
}

func returnSummary(summary string) pt.Script {
	return func(turn *pt.Turn) error {
		turn.Summary = summary
		return nil
	}
}

// readLog returns one stream of a run's log.
func readLog(t *testing.T, kit *pt.Kit, id core.RunID, stream adapter.Stream) string {
	var all strings.Builder
	for e, err := range kit.Runs.Log(kit.Ctx, id) {
		testenv.Check(t, err)
		if e.Stream == stream {
			all.WriteString(e.Text)
		}
	}
	return all.String()
}

func commentBodies(comments []issue.Comment) []string {
	return testenv.Map(comments, func(c issue.Comment) string { return c.Body })
}

func TestSummaryBecomesACommentIfTheAgentLeftNone(t *testing.T) {
	testenv.Each(t, func(t *testing.T, kit *pt.Kit) {
		silent := kit.Assign(kit.Hire("Silent", pt.Steps(returnSummary("Summed \x00up."), pt.Finish(""))), "Task")
		spoke := kit.Assign(kit.Hire("Spoke", pt.Steps(returnSummary("Summed up."), pt.Finish("Said."))), "Task")
		paused := kit.Hire("Paused", func(turn *pt.Turn) error {
			err := pt.Steps(pt.Finish(""), returnSummary("Just in time."))(turn)
			_ = pt.Hang()(turn)
			return err
		})
		inTime := kit.Assign(paused, "Task")
		kit.Settle()
		testenv.Must(kit.Agents.Pause(kit.Ctx, paused.ID))(t)
		kit.Settle()
		testenv.AssertSliceEqual(t, "comments", commentBodies(kit.Thread(silent.ID)), "Summed \uFFFDup.")
		testenv.Equal(t, "author", kit.Thread(silent.ID)[0].AuthorAgentID, silent.AssigneeID)
		testenv.AssertSliceEqual(t, "comments", commentBodies(kit.Thread(spoke.ID)), "Said.")
		testenv.AssertSliceEqual(t, "comments of a run that succeeded as it was stopped", commentBodies(kit.Thread(inTime.ID)), "Just in time.")
	})
}

func TestConversations(t *testing.T) {
	testenv.Each(t, func(t *testing.T, kit *pt.Kit) {
		var seen spy
		worker := kit.Hire("Worker", seen.then(saveState(`{"id":1}`), returnSummary("Last words."), finishIfHeld))
		is := kit.Create(issue.Draft{Title: "Task", Description: "The old brief.", AssigneeID: worker.ID})
		resumes := func(want string) adapter.Request {
			t.Helper()
			req := seen.assertRequestCount(t, kit, 1)[0]
			testenv.Equal(t, "resume state", string(req.Resume), want)
			return req
		}
		testenv.AssertContains(t, resumes("").Prompt, "The old brief.")
		kit.Comment(is.ID, "@Worker")
		testenv.Equal(t, "the task is told again", strings.Contains(resumes(`{"id":1}`).Prompt, "The old brief."), false)
		patchIssue(t, kit, is.ID, issue.Patch{Description: new("The new brief."), Comment: "@Worker"})
		testenv.AssertContains(t, resumes(`{"id":1}`).Prompt, "The new brief.")
		kit.Assign(worker, "Another")
		resumes("")
		testenv.Must(kit.Runs.Wake(kit.Ctx, worker.ID, heartbeat.Request{IssueID: is.ID, Fresh: true}))(t)
		testenv.AssertContains(t, resumes("").Prompt, "Last words.")
		testenv.Equal(t, "forgotten", testenv.Must(kit.Runs.Forget(kit.Ctx, worker.ID, is.ID))(t), 1)
		kit.Comment(is.ID, "@Worker")
		resumes("")

		kit.Script(worker.ID, seen.then(pt.InOrder(pt.Fail(adapter.LostConversation, "unknown"), nil)))
		kit.Comment(is.ID, "@Worker")
		attempts := seen.assertRequestCount(t, kit, 2)
		testenv.Equal(t, "the fresh attempt's run", attempts[1].RunID, attempts[0].RunID)
		testenv.AssertContains(t, attempts[1].Prompt, "The new brief.")
		kit.Comment(is.ID, "@Worker")
		resumes("")
	})
}

func TestUsageSpans(t *testing.T) {
	use := func(span adapter.Span, tokens int64) pt.Script {
		return pt.Use(adapter.Usage{Model: "m", Span: span, Tokens: core.Tokens{Input: tokens}, Cost: new(core.Money(tokens))})
	}
	testenv.Each(t, func(t *testing.T, kit *pt.Kit) {
		for span, want := range map[adapter.Span][]int64{adapter.Call: {1400, 1800}, adapter.RunTotal: {1000, 1800}, adapter.ConversationTotal: {1000, 800}} {
			worker := kit.Hire("Worker", pt.InOrder(pt.Steps(saveState("1"), use(span, 400), use(span, 1000), pt.Finish("")), use(span, 1800)))
			is := kit.Assign(worker, "Task")
			kit.Settle()
			kit.Comment(is.ID, "[x](agent://"+worker.ID.String()+")")
			kit.Settle()
			testenv.AssertSliceEqual(t, "tokens", testenv.Map(kit.RunsOf(worker), func(r heartbeat.Run) int64 { return r.Usage.Input }), want...)
			testenv.Equal(t, "spend", testenv.Must(kit.Budgets.Spent(kit.Ctx, budget.Query{CompanyID: kit.Company.ID, AgentID: worker.ID}))(t).Spend, core.Money(want[0]+want[1]))
		}
	})
}

func TestBillReplacesItsEstimate(t *testing.T) {
	kit, gate := pt.New(t, &paperclip.Config{Prices: map[string]budget.Price{"m": {Output: core.Dollar}}}), pt.NewGate()
	streamed := adapter.Usage{Model: "m", Tokens: core.Tokens{Output: 2_000_000}}
	billed := streamed
	billed.Span, billed.Cost = adapter.RunTotal, new(core.Dollar)
	kit.Assign(kit.Hire("Worker", pt.Steps(pt.Use(streamed), gate.Wait, pt.Use(billed), pt.Finish(""))), "Task")
	spent := func() []core.Money {
		kit.Settle()
		month := testenv.Must(kit.Dashboard(kit.Ctx, kit.Company.ID))(t).Account.Monthly
		testenv.Equal(t, "the ledger", testenv.Must(kit.Budgets.Spent(kit.Ctx, budget.Query{CompanyID: kit.Company.ID}))(t), month)
		return []core.Money{month.Spend, month.Estimated}
	}
	testenv.AssertSliceEqual(t, "spend and estimate", spent(), 2*core.Dollar, 2*core.Dollar)
	gate.Open()
	testenv.AssertSliceEqual(t, "spend and estimate", spent(), core.Dollar, 0)
}

func TestLogsAndEventsAreLiveAndMasked(t *testing.T) {
	testenv.Each(t, func(t *testing.T, kit *pt.Kit) {
		gate := pt.NewGate()
		worker := kit.Hire("Worker", func(turn *pt.Turn) error {
			turn.Report.Invoke(adapter.Invocation{Command: []string{"agent", turn.Token}, Env: turn.Env})
			turn.Report.ToolCall(adapter.ToolCall{Name: "env", Output: turn.Token})
			return pt.Steps(writeOutput(adapter.Stdout, "key ", turn.Token[:20], turn.Token[20:], " 世界"), gate.Wait, returnSummary(turn.Token), pt.Finish(""))(turn)
		})
		is := kit.Assign(worker, "Task")
		kit.Advance(time.Second)
		run := kit.RunsOf(worker)[0]
		for readLog(t, kit, run.ID, adapter.Stdout) == "" { // the flush that the clock began
			runtime.Gosched()
		}
		testenv.Equal(t, "the live log", readLog(t, kit, run.ID, adapter.Stdout), "key "+adapter.Redacted+" 世界")
		testenv.AssertErrorIs(kit.Runs.ReadLog(testenv.As(kit.Hire("Other", nil)), run.ID, heartbeat.LogRange{}))(t, core.ErrForbidden)
		gate.Open()
		kit.Settle()

		testenv.AssertSliceEqual(t, "comments", commentBodies(kit.Thread(is.ID)), adapter.Redacted)
		var types []heartbeat.EventType
		for q := (heartbeat.EventQuery{RunID: run.ID, Limit: 1}); ; q.AfterSeq++ {
			page := testenv.Must(kit.Runs.Events(kit.Ctx, q))(t)
			if len(page) == 0 {
				break
			}
			testenv.Equal(t, "Seq", page[0].Seq, q.AfterSeq+1)
			testenv.Equal(t, "a token is shown", bytes.Contains(page[0].Payload, []byte("eyJ")), false)
			types = append(types, page[0].Type)
		}
		testenv.AssertSliceEqual(t, "events", types, heartbeat.Lifecycle, heartbeat.Invoked, heartbeat.ToolCalled, heartbeat.Lifecycle)

		var pieces strings.Builder
		for page := (heartbeat.LogPage{More: true}); page.More; pieces.WriteString(page.Content) {
			page = testenv.Must(kit.Runs.ReadLog(kit.Ctx, run.ID, heartbeat.LogRange{Offset: page.Next, Limit: 5}))(t)
			testenv.Equal(t, "a page is text", utf8.ValidString(page.Content), true)
		}
		testenv.Equal(t, "the log in pieces", pieces.String(), testenv.Must(kit.Runs.ReadLog(kit.Ctx, run.ID, heartbeat.LogRange{}))(t).Content)
	})
}
