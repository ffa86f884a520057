package heartbeat_test

import (
	"encoding/json"
	"fmt"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/paperclip/paperclip/adapter"
	"github.com/paperclip/paperclip/agent"
	"github.com/paperclip/paperclip/core"
	"github.com/paperclip/paperclip/heartbeat"
	"github.com/paperclip/paperclip/internal/testutil/testenv"
	"github.com/paperclip/paperclip/issue"
	pt "github.com/paperclip/paperclip/papercliptest"
)

func TestMain(m *testing.M) { testenv.Main(m) }

func runStatuses(runs []heartbeat.Run) []heartbeat.Status {
	return testenv.Map(runs, func(r heartbeat.Run) heartbeat.Status { return r.Status })
}

func wakeReasons(w adapter.Wake) []string {
	return testenv.Map(w.Causes, func(c adapter.Cause) string { return c.Reason })
}

// spy keeps the requests of the runs whose script it starts.
type spy struct {
	mu       sync.Mutex
	requests []adapter.Request
}

func (s *spy) then(scripts ...pt.Script) pt.Script {
	return func(turn *pt.Turn) error {
		s.mu.Lock()
		s.requests = append(s.requests, *turn.Request)
		s.mu.Unlock()
		return pt.Steps(scripts...)(turn)
	}
}

// assertRequestCount settles the kit, and returns the n requests that have come since the last call.
func (s *spy) assertRequestCount(t *testing.T, kit *pt.Kit, n int) []adapter.Request {
	t.Helper()
	kit.Settle()
	s.mu.Lock()
	defer s.mu.Unlock()
	requests := s.requests
	s.requests = nil
	testenv.Equal(t, "runs started", len(requests), n)
	return requests
}

// finishIfHeld closes the issue, unless the run is only to answer.
func finishIfHeld(turn *pt.Turn) error {
	if !turn.Wake.CheckedOut {
		return pt.Say("An answer.")(turn)
	}
	return pt.Finish("Done.")(turn)
}

func patchIssue(t *testing.T, kit *pt.Kit, id core.IssueID, p issue.Patch) {
	t.Helper()
	testenv.Must(kit.Issues.Update(kit.Ctx, id, p))(t)
}

func TestEveryWakeReason(t *testing.T) {
	testenv.Each(t, func(t *testing.T, kit *pt.Kit) {
		var seen spy
		worker := kit.Hire("Worker", seen.then(finishIfHeld))
		woken := func(checkedOut bool, want ...string) adapter.Wake {
			t.Helper()
			w := seen.assertRequestCount(t, kit, 1)[0].Wake
			testenv.AssertSliceEqual(t, "reasons", wakeReasons(w), want...)
			testenv.Equal(t, "checked out", w.CheckedOut, checkedOut)
			return w
		}
		is := kit.Assign(worker, "Assigned")
		woken(true, heartbeat.ReasonAssigned)
		kit.Comment(is.ID, "A closed issue needs a mention.")
		seen.assertRequestCount(t, kit, 0)
		kit.Comment(is.ID, "@Worker, why?")
		woken(false, heartbeat.ReasonMentioned)
		kit.WantStatus(is.ID, issue.Done)
		patchIssue(t, kit, is.ID, issue.Patch{Comment: "Again", Reopen: true})
		woken(true, heartbeat.ReasonStatusChanged, heartbeat.ReasonReopened)

		parked := kit.Create(issue.Draft{Title: "Parked", AssigneeID: worker.ID, Status: issue.Backlog})
		seen.assertRequestCount(t, kit, 0)
		testenv.Must(kit.Issues.Checkout(kit.Ctx, parked.ID, issue.Claim{AgentID: worker.ID}))(t)
		woken(true, heartbeat.ReasonCheckedOut)

		one, two := kit.Create(issue.Draft{Title: "One"}), kit.Create(issue.Draft{Title: "Two"})
		waiting := kit.Create(issue.Draft{Title: "Waiting", AssigneeID: worker.ID, BlockedBy: []core.IssueID{one.ID, two.ID}})
		patchIssue(t, kit, one.ID, issue.Patch{Status: issue.Done})
		seen.assertRequestCount(t, kit, 0)
		kit.Comment(waiting.ID, "Any news?")
		testenv.AssertSliceEqual(t, "open blockers", woken(false, heartbeat.ReasonCommented).OpenBlockers, two.ID)
		patchIssue(t, kit, two.ID, issue.Patch{Status: issue.Cancelled})
		testenv.AssertContains(t, woken(true, heartbeat.ReasonAssigned, heartbeat.ReasonBlockersResolved).Causes[1].Note, "cancelled", two.Identifier)

		testenv.Must(kit.Runs.Wake(kit.Ctx, worker.ID, heartbeat.Request{IssueID: one.ID, Payload: json.RawMessage(`{"a": 1}`)}))(t)
		testenv.Equal(t, "payload", string(woken(false, heartbeat.ReasonRequested).Causes[0].Payload), `{"a":1}`)
	})
}

func TestWakeRequests(t *testing.T) {
	testenv.Each(t, func(t *testing.T, kit *pt.Kit) {
		var seen spy
		worker := kit.Hire("Worker", seen.then())
		poller, asPoller := testenv.Poller(kit, agent.Draft{Name: "Poller"})
		testenv.AssertErrorIs(kit.Runs.Wake(kit.Ctx, poller.ID, heartbeat.Request{}))(t, heartbeat.ErrSkipped)
		testenv.AssertErrorIs(kit.Runs.Wake(asPoller, worker.ID, heartbeat.Request{}))(t, core.ErrForbidden)

		testenv.Must(kit.Agents.Pause(kit.Ctx, worker.ID))(t)
		keyed := heartbeat.Request{Reason: "first", IdempotencyKey: "once"}
		first := testenv.Must(kit.Runs.Wake(kit.Ctx, worker.ID, keyed))(t)
		large := func(n int) heartbeat.Request {
			return heartbeat.Request{Reason: "large", Payload: fmt.Appendf(nil, `{"%d":"%s"}`, n, strings.Repeat("x", 16_000))}
		}
		for _, req := range []heartbeat.Request{large(0), large(1), large(2), large(3), large(3)} {
			testenv.Equal(t, "the run joined", testenv.Must(kit.Runs.Wake(kit.Ctx, worker.ID, req))(t).ID, first.ID)
		}
		testenv.AssertErrorIs(kit.Runs.Wake(kit.Ctx, worker.ID, large(4)))(t, core.ErrTooMany)
		testenv.Must(kit.Agents.Resume(kit.Ctx, worker.ID))(t)
		testenv.AssertSliceEqual(t, "reasons", wakeReasons(seen.assertRequestCount(t, kit, 1)[0].Wake), "first", "large", "large", "large", "large")
		testenv.Equal(t, "a repeat", testenv.Must(kit.Runs.Wake(kit.Ctx, worker.ID, keyed))(t).ID, first.ID)
		seen.assertRequestCount(t, kit, 0)
	})
}

func TestAgentsCommentWaitsForWork(t *testing.T) {
	kit, seen := pt.New(t, nil), &spy{}
	worker := kit.Hire("Worker", seen.then(finishIfHeld))
	_, colleague := testenv.Poller(kit, agent.Draft{Name: "Colleague"})
	is := kit.Create(issue.Draft{Title: "Parked", AssigneeID: worker.ID, Status: issue.Backlog})
	testenv.Must(kit.Issues.Comment(colleague, is.ID, issue.CommentDraft{Body: "For later"}))(t)
	seen.assertRequestCount(t, kit, 0)
	patchIssue(t, kit, is.ID, issue.Patch{Status: issue.Todo})
	testenv.Equal(t, "comment", seen.assertRequestCount(t, kit, 1)[0].Wake.Comments[0].Body, "For later")
}

func TestChangesStopTheLiveRun(t *testing.T) {
	testenv.Each(t, func(t *testing.T, kit *pt.Kit) {
		other := kit.Hire("Other", pt.Finish(""))
		for _, c := range []struct {
			patch issue.Patch
			code  heartbeat.Code
			runs  int
			want  issue.Status
		}{
			{issue.Patch{Status: issue.Cancelled}, heartbeat.IssueClosed, 1, issue.Cancelled},
			{issue.Patch{AssigneeID: &other.ID}, heartbeat.IssueReassigned, 1, issue.Done},
			{issue.Patch{Comment: "Stop, read this.", Interrupt: true}, heartbeat.Superseded, 2, issue.Done},
		} {
			worker := kit.Hire("Worker", pt.InOrder(pt.Hang(), pt.Finish("")))
			is := kit.Assign(worker, "Task")
			kit.Settle()
			patchIssue(t, kit, is.ID, c.patch)
			kit.Advance(time.Minute)
			testenv.Equal(t, "why the run ended", kit.RunsOf(worker)[0].ErrorCode, c.code)
			testenv.Equal(t, "runs", len(kit.RunsOf(worker)), c.runs)
			kit.WantStatus(is.ID, c.want)
		}
	})
}

func TestDeletedIssueLeavesNoRunOrConversation(t *testing.T) {
	kit := pt.New(t, nil)
	worker := kit.Hire("Worker", pt.Steps(saveState(`{"id":1}`), pt.Hang()))
	is := kit.Assign(worker, "Task")
	kit.Settle()
	kit.Comment(is.ID, "More")
	testenv.Must(kit.Issues.Delete(kit.Ctx, is.ID))(t)
	kit.Settle()
	testenv.AssertSliceEqual(t, "why runs ended", testenv.Map(kit.RunsOf(worker), func(r heartbeat.Run) heartbeat.Code { return r.ErrorCode }), heartbeat.IssueDeleted, heartbeat.IssueDeleted)
	testenv.Equal(t, "conversations", len(testenv.Must(kit.Runs.Conversations(kit.Ctx, heartbeat.ConversationQuery{AgentID: worker.ID}))(t)), 0)
}
