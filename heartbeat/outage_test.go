package heartbeat_test

import (
	"context"
	"fmt"
	"sync/atomic"
	"testing"
	"time"

	"github.com/paperclip/paperclip"
	"github.com/paperclip/paperclip/adapter"
	"github.com/paperclip/paperclip/agent"
	"github.com/paperclip/paperclip/core"
	"github.com/paperclip/paperclip/internal/testutil/testenv"
	"github.com/paperclip/paperclip/issue"
	pt "github.com/paperclip/paperclip/papercliptest"
)

// The tests of cmd/paperclip do the same with processes that outlive the server.
func TestARestartResumesEachIssueOnceAndKeepsQueuedWakes(t *testing.T) {
	forEachFaultyStore(t, func(t *testing.T, m testNode) {
		busy, next := m.Hire("Busy", pt.InOrder(pt.Hang(), pt.Finish("Done."))), m.Hire("Next", pt.Finish("Done."))
		live := m.Assign(busy, "Live")
		m.Settle()
		queued := m.Assign(next, "Queued")
		m.link.down.Store(true) // so the node ends without a word, as if killed
		m.Interrupt()
		m.link.down.Store(false)
		testenv.AssertSliceEqual(t, "runs left behind", m.listOutcomes(agent.Agent{}), "running")

		m.Restart()
		m.Settle()
		m.WantStatus(live.ID, issue.Done)
		m.WantStatus(queued.ID, issue.Done)
		m.Advance(time.Hour)
		testenv.AssertSliceEqual(t, "runs of the live issue", m.listOutcomes(busy), "failed process_lost", "succeeded")
		testenv.AssertSliceEqual(t, "runs of the queued issue", m.listOutcomes(next), "succeeded")
	})
}

func TestAShutdownOrAPassingFailureCancelsNothing(t *testing.T) {
	forEachFaultyStore(t, func(t *testing.T, m testNode) {
		hourly := agent.HeartbeatPatch{Enabled: new(true), IntervalSec: new(3600), LookForWork: new(true)}
		cto := m.HireDraft(agent.Draft{Name: "CTO", Runtime: agent.RuntimePatch{Heartbeat: hourly}},
			pt.InOrder(pt.Hang(), pt.Fail(adapter.Passing, "overloaded"), pt.Finish("Done."), nil))
		task := m.Assign(cto, "Work")
		m.Settle()
		m.Restart()
		m.Advance(time.Minute)
		m.WantStatus(task.ID, issue.Done)
		m.Advance(time.Hour)
		testenv.AssertSliceEqual(t, "runs", m.listOutcomes(cto), "interrupted shutdown", "failed adapter_failed", "succeeded", "succeeded")
	})
}

func TestAnEndDuringAnOutageIsStoredOnce(t *testing.T) {
	forEachFaultyStore(t, func(t *testing.T, m testNode) {
		gate := pt.NewGate()
		cto := m.Hire("CTO", pt.Steps(pt.Finish(""), gate.Wait, pt.Spend(7*core.Cent), returnSummary("Shipped.")))
		first := m.Assign(cto, "First")
		m.Settle()
		second := m.Assign(m.Hire("Next", pt.Finish("Done.")), "Second")
		m.link.down.Store(true)
		gate.Open()
		m.Advance(time.Minute)
		testenv.AssertSliceEqual(t, "runs during the outage", m.listOutcomes(agent.Agent{}), "running")

		m.link.down.Store(false)
		m.Advance(time.Minute)
		testenv.AssertSliceEqual(t, "runs", m.listOutcomes(agent.Agent{}), "succeeded", "succeeded")
		testenv.AssertSliceEqual(t, "comments", commentBodies(m.Thread(first.ID)), "Shipped.")
		testenv.Equal(t, "spent", m.totalSpend(t), 7*core.Cent)
		m.WantStatus(second.ID, issue.Done)
	})
}

// Each commit of two issues' lives, in turn, goes through while its caller gets an error.
func TestACommitOfUnknownOutcomeLosesAndRepeatsNothing(t *testing.T) {
	for _, store := range []string{"memory", "postgres"} {
		t.Run(store, func(t *testing.T) {
			t.Parallel()
			db := testenv.Open(t, store)
			for nth, reached := int64(1), true; reached; nth++ {
				reached = false
				t.Run(fmt.Sprint("commit ", nth), func(t *testing.T) {
					m := startNode(t, db, paperclip.Config{MaxRuns: 1})
					var commits, calls atomic.Int64
					cto := m.Hire("CTO", pt.Steps(func(*pt.Turn) error { calls.Add(1); return nil }, pt.Spend(core.Cent), pt.Finish("Done.")))
					m.link.unheard.Store(new(func(context.Context) bool { return commits.Add(1) == nth }))
					for _, key := range []string{"first", "second"} {
						d := issue.Draft{CompanyID: m.Company.ID, Title: key, AssigneeID: cto.ID, IdempotencyKey: key}
						_, _ = m.Issues.Create(m.Ctx, d) // a caller who cannot tell asks again
						created, err := m.Issues.Create(m.Ctx, d)
						if err != nil {
							created.Issue = m.Create(d)
						}
						m.Advance(time.Minute)
						m.WantStatus(created.ID, issue.Done)
						testenv.AssertSliceEqual(t, "comments", commentBodies(m.Thread(created.ID)), "Done.")
					}
					m.link.unheard.Store(nil)
					reached = commits.Load() >= nth
					testenv.Equal(t, "starts of the agent", calls.Load(), 2)
					testenv.Equal(t, "spent", m.totalSpend(t), 2*core.Cent)
					for _, r := range m.RunsOf(cto) {
						testenv.Equal(t, "a run has ended", r.Status.Ended(), true)
					}
				})
			}
		})
	}
}
