package heartbeat_test

import (
	"testing"
	"time"

	"github.com/paperclip/paperclip/adapter"
	"github.com/paperclip/paperclip/agent"
	"github.com/paperclip/paperclip/heartbeat"
	"github.com/paperclip/paperclip/internal/testutil/testenv"
	"github.com/paperclip/paperclip/issue"
	pt "github.com/paperclip/paperclip/papercliptest"
)

// listRetryDelays returns the delays between the starts of an agent's consecutive runs.
func listRetryDelays(kit *pt.Kit, a agent.Agent) (delays []time.Duration) {
	runs := kit.RunsOf(a)
	for i := 1; i < len(runs) && !runs[i].StartedAt.IsZero(); i++ {
		delays = append(delays, runs[i].StartedAt.Sub(runs[i-1].StartedAt))
	}
	return delays
}

func TestProgressOfAFailedRunDoesNotResetTheBackoff(t *testing.T) {
	testenv.EachWith(t, withProcesses(), func(t *testing.T, kit *pt.Kit) {
		for _, worker := range []agent.Agent{
			kit.HireDraft(newShellDraft(t, "echo . >>notes; exit 1"), nil),
			kit.Hire("Writer", pt.Steps(reviseDocument, pt.Fail(adapter.Passing, "crashed"))),
		} {
			task := kit.Assign(worker, "Task")
			kit.Advance(time.Hour)
			testenv.AssertSliceEqual(t, "retry delays", listRetryDelays(kit, worker), 5*time.Second, 30*time.Second, 5*time.Minute)
			assertEscalated(t, kit, task, issue.ToBoard, heartbeat.RetriesExhausted, 1)
		}
	})
}

func TestFilesChangedByAFailedRunDoNotKeepAnEscalationFromTheBoard(t *testing.T) {
	testenv.EachWith(t, withProcesses(), func(t *testing.T, kit *pt.Kit) {
		manager := kit.Hire("Manager", pt.Say("Try again."))
		draft := newShellDraft(t, "echo . >>notes; exit 1")
		draft.ReportsTo = manager.ID
		task := kit.Assign(kit.HireDraft(draft, nil), "Task")
		kit.Advance(24 * time.Hour)
		testenv.Equal(t, "escalation", kit.Issue(task.ID).Escalation, issue.ToBoard)
		testenv.Equal(t, "runs of the manager", len(kit.RunsOf(manager)), 1)
	})
}

func TestATimeoutOrTurnLimitResetsTheBackoffOnlyWithProgress(t *testing.T) {
	testenv.Each(t, func(t *testing.T, kit *pt.Kit) {
		const first, second = 5 * time.Second, 30 * time.Second
		for _, kind := range []adapter.FailureKind{adapter.Timeout, adapter.TurnLimit} {
			fail := pt.Fail(kind, "reached its limit")
			worker := kit.Hire(string(kind), pt.InOrder(fail, fail, pt.Steps(reviseDocument, fail), fail, pt.Finish("")))
			task := kit.Assign(worker, "Task")
			kit.Advance(time.Hour)
			testenv.AssertSliceEqual(t, "retry delays", listRetryDelays(kit, worker), first, second, first, second)
			kit.WantStatus(task.ID, issue.Done)
		}
	})
}

func TestAPersonsCommentResetsTheBackoff(t *testing.T) {
	testenv.Each(t, func(t *testing.T, kit *pt.Kit) {
		worker := kit.Hire("Worker", pt.Fail(adapter.Passing, "crashed"))
		task := kit.Assign(worker, "Task")
		kit.Advance(time.Minute)
		kit.Comment(task.ID, "The service is back.")
		kit.Advance(time.Minute)
		const first, second, untilComment = 5 * time.Second, 30 * time.Second, 25 * time.Second
		testenv.AssertSliceEqual(t, "retry delays", listRetryDelays(kit, worker), first, second, untilComment, first, second)
	})
}
