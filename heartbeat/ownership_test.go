package heartbeat_test

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/paperclip/paperclip"
	"github.com/paperclip/paperclip/adapter"
	"github.com/paperclip/paperclip/core"
	"github.com/paperclip/paperclip/heartbeat"
	"github.com/paperclip/paperclip/internal/testutil/testenv"
	"github.com/paperclip/paperclip/issue"
	pt "github.com/paperclip/paperclip/papercliptest"
)

func TestAgentThatCommentsAndClosesRunsOnce(t *testing.T) {
	testenv.Each(t, func(t *testing.T, kit *pt.Kit) {
		worker := kit.Hire("Worker", pt.Steps(pt.Say("On it, says @Worker."), pt.Finish("Done, @Worker.")))
		is := kit.Assign(worker, "Task")
		kit.Advance(24 * time.Hour)
		testenv.AssertSliceEqual(t, "runs", runStatuses(kit.RunsOf(worker)), heartbeat.Succeeded)
		testenv.AssertSliceEqual(t, "authors", testenv.Map(kit.Thread(is.ID), func(c issue.Comment) core.AgentID { return c.AuthorAgentID }), worker.ID, worker.ID)
		kit.WantStatus(is.ID, issue.Done)
	})
}

// runEnding is a way in which a run ends: its script's last step, and what the test then does.
type runEnding struct {
	last pt.Script
	act  func(*testing.T, *pt.Kit, core.RunID)
	want heartbeat.Status
}

// forEachRunEnding runs a test for every ending. Its script must end in the given one, and it
// calls end once the run is resting there.
func forEachRunEnding(t *testing.T, test func(t *testing.T, kit *pt.Kit, last pt.Script, end func(core.RunID))) {
	for name, e := range map[string]runEnding{
		"success":      {want: heartbeat.Succeeded},
		"failure":      {last: pt.Fail(adapter.Passing, "broke"), want: heartbeat.Failed},
		"timeout":      {pt.Hang(), func(_ *testing.T, kit *pt.Kit, _ core.RunID) { kit.Advance(time.Hour) }, heartbeat.TimedOut},
		"cancellation": {pt.Hang(), func(t *testing.T, kit *pt.Kit, id core.RunID) { testenv.Must(kit.Runs.Cancel(kit.Ctx, id))(t) }, heartbeat.Cancelled},
		"shutdown":     {pt.Hang(), func(_ *testing.T, kit *pt.Kit, _ core.RunID) { kit.Restart() }, heartbeat.Interrupted},
	} {
		t.Run(name, func(t *testing.T) {
			testenv.Each(t, func(t *testing.T, kit *pt.Kit) {
				gate := pt.NewGate()
				test(t, kit, pt.Steps(gate.Wait, e.last), func(id core.RunID) {
					gate.Open()
					kit.Settle()
					if e.act != nil {
						e.act(t, kit, id)
					}
					kit.Settle()
					testenv.Equal(t, "status", testenv.Must(kit.Runs.Get(kit.Ctx, id))(t).Status, e.want)
				})
			})
		})
	}
}

// assertLocksReleased checks that no lock of a run outlives it, and that later runs can take its issues.
func assertLocksReleased(t *testing.T, kit *pt.Kit, run heartbeat.Run, issues ...issue.Issue) {
	t.Helper()
	for _, is := range issues {
		is = kit.Issue(is.ID)
		if is.CheckoutRunID == run.ID || is.LiveRunID == run.ID {
			t.Errorf("%s is still held by a run that has ended", is.Identifier)
		}
		if !is.Status.Closed() {
			kit.Comment(is.ID, "Go on.")
		}
		kit.Settle()
		kit.WantStatus(is.ID, issue.Done)
	}
}

func TestEndingARunFreesAllItsLocks(t *testing.T) {
	forEachRunEnding(t, func(t *testing.T, kit *pt.Kit, last pt.Script, end func(core.RunID)) {
		second := kit.Create(issue.Draft{Title: "Second"})
		worker := kit.Hire("Worker", pt.InOrder(pt.Steps(func(turn *pt.Turn) error {
			_, err := turn.Engine.Issues.Checkout(turn, second.ID, issue.Claim{})
			return err
		}, last), finishIfHeld))
		first := kit.Assign(worker, "First")
		kit.Settle()
		run := kit.RunsOf(worker)[0]
		testenv.AssertSliceEqual(t, "holders", []core.RunID{kit.Issue(first.ID).CheckoutRunID, kit.Issue(second.ID).CheckoutRunID}, run.ID, run.ID)

		// Every state that is ever committed has the run both live and holding, or neither.
		engine, watched := kit.Engine, make(chan error, 1)
		events := testenv.Must(engine.Activity.Resume(kit.Ctx, kit.Company.ID, 0))(t)
		go func() {
			for _, unread := range events {
				var r heartbeat.Run
				err := engine.InTx(kit.Ctx, kit.Company.ID, func(ctx context.Context) (err error) {
					r, err = engine.Runs.Get(ctx, run.ID)
					for _, id := range r.Held {
						if is, _ := engine.Issues.Get(ctx, id); (is.CheckoutRunID == run.ID) == r.Status.Ended() {
							return fmt.Errorf("the run is %s, and %s is held by %q", r.Status, is.Identifier, is.CheckoutRunID)
						}
					}
					return err
				})
				if err = errors.Join(unread, err); err != nil || r.Status.Ended() {
					watched <- err
					return
				}
			}
		}()
		end(run.ID)
		testenv.Check(t, <-watched)
		assertLocksReleased(t, kit, run, first, second)
	})
}

func TestOneOfFiftyClaimsWins(t *testing.T) {
	const claims = 50
	testenv.EachWith(t, paperclip.Config{MaxRuns: claims}, func(t *testing.T, kit *pt.Kit) {
		prize, start := kit.Create(issue.Draft{Title: "Prize"}), pt.NewGate()
		results := make([]error, claims)
		for i := range claims {
			a := kit.Hire(fmt.Sprint("Agent ", i), pt.Steps(start.Wait, func(turn *pt.Turn) error {
				_, results[i] = turn.Engine.Issues.Checkout(turn, prize.ID, issue.Claim{Expect: issue.OpenStatuses()})
				return nil
			}, pt.Hang()))
			testenv.Must(kit.Runs.Wake(kit.Ctx, a.ID, heartbeat.Request{}))(t)
		}
		kit.Settle()
		start.Open()
		kit.Settle()
		losers := slices.DeleteFunc(results, func(err error) bool { return err == nil })
		testenv.Equal(t, "losers", len(losers), claims-1)
		holder := testenv.Must(kit.Runs.Get(kit.Ctx, kit.Issue(prize.ID).CheckoutRunID))(t)
		testenv.Equal(t, "the holder", holder.Status, heartbeat.Running)
		for _, err := range losers {
			held, _ := errors.AsType[*issue.HeldError](testenv.AssertErrorIs(0, err)(t, core.ErrConflict))
			testenv.Equal(t, "the holder named", held.CheckoutRunID, holder.ID)
		}
	})
}

func TestQueuedRunHoldsNoLock(t *testing.T) {
	testenv.Each(t, func(t *testing.T, kit *pt.Kit) {
		worker := kit.Hire("Worker", pt.Hang())
		kit.Assign(worker, "Live")
		queued := kit.Assign(worker, "Queued")
		kit.Settle()
		testenv.AssertSliceEqual(t, "runs", runStatuses(kit.RunsOf(worker)), heartbeat.Running, heartbeat.Queued)
		testenv.Must(kit.Issues.Checkout(testenv.As(worker), queued.ID, issue.Claim{}))(t)
	})
}

func TestWakesDuringARunBecomeOneFollowUp(t *testing.T) {
	testenv.Each(t, func(t *testing.T, kit *pt.Kit) {
		var seen spy
		gate := pt.NewGate()
		is := kit.Assign(kit.Hire("Lead", seen.then(pt.InOrder(gate.Wait, pt.Finish("")))), "Task")
		child := kit.Create(issue.Draft{Title: "Child", ParentID: is.ID})
		seen.assertRequestCount(t, kit, 1)
		kit.Comment(is.ID, "First")
		kit.Comment(is.ID, "Second, and longer")
		patchIssue(t, kit, child.ID, issue.Patch{Status: issue.Done, Comment: "The result"})
		kit.Comment(is.ID, "Third")
		seen.assertRequestCount(t, kit, 0)
		gate.Open()
		w := seen.assertRequestCount(t, kit, 1)[0].Wake
		testenv.AssertSliceEqual(t, "reasons", wakeReasons(w), heartbeat.ReasonCommented, heartbeat.ReasonCommented, heartbeat.ReasonChildrenDone, heartbeat.ReasonCommented)
		testenv.AssertSliceEqual(t, "comments", testenv.Map(w.Comments, func(c adapter.Comment) string { return c.Body }), "First", "Second, and longer", "Third")
		testenv.Equal(t, "the child's summary", w.Children[0].Summary, "The result")
	})
}

func TestHandOverAndMentionRunAfterTheHolder(t *testing.T) {
	forEachRunEnding(t, func(t *testing.T, kit *pt.Kit, last pt.Script, end func(core.RunID)) {
		b, c := kit.Hire("B", pt.Finish("")), kit.Hire("C", pt.Say("Seen."))
		a := kit.Hire("A", pt.Steps(pt.Update(issue.Patch{AssigneeID: &b.ID, Comment: "Over to you; @C, have a look."}), last))
		is := kit.Assign(a, "Task")
		kit.Settle()
		both := func() []heartbeat.Status { return runStatuses(append(kit.RunsOf(b), kit.RunsOf(c)...)) }
		testenv.AssertSliceEqual(t, "runs while A is live", both(), heartbeat.Queued, heartbeat.Queued)
		end(kit.RunsOf(a)[0].ID)
		testenv.AssertSliceEqual(t, "runs after A", both(), heartbeat.Succeeded, heartbeat.Succeeded)
		testenv.Equal(t, "A's runs", len(kit.RunsOf(a)), 1)
		kit.WantStatus(is.ID, issue.Done)
	})
}
