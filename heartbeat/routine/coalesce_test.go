package routine_test

import (
	"context"
	"fmt"
	"strings"
	"sync"
	"testing"

	"github.com/paperclip/paperclip/agent"
	"github.com/paperclip/paperclip/core"
	"github.com/paperclip/paperclip/heartbeat/routine"
	"github.com/paperclip/paperclip/internal/testutil/testenv"
	"github.com/paperclip/paperclip/issue"
	pt "github.com/paperclip/paperclip/papercliptest"
)

// webhookFixture is a routine with the default policy and a webhook, whose agent's prompts are recorded.
type webhookFixture struct {
	t       *testing.T
	kit     *pt.Kit
	routine routine.Routine
	trigger routine.NewTrigger

	mu      sync.Mutex
	prompts []string
}

func newWebhookFixture(t *testing.T, kit *pt.Kit, scripts ...pt.Script) *webhookFixture {
	f := &webhookFixture{t: t, kit: kit}
	worker := kit.Hire("Worker", pt.Steps(f.recordPrompt, pt.InOrder(scripts...)))
	f.routine = createRoutine(t, kit, routine.Template{Title: "Order {{order}}", AssigneeID: worker.ID, Variables: []routine.Variable{{Name: "order"}}})
	f.trigger = testenv.Must(kit.Routines.AddTrigger(kit.Ctx, f.routine.ID, routine.TriggerDraft{Kind: routine.ByWebhook}))(t)
	return f
}

func (f *webhookFixture) recordPrompt(turn *pt.Turn) error {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.prompts = append(f.prompts, turn.Prompt)
	return nil
}

func (f *webhookFixture) deliverOrder(order, padding string) routine.Firing {
	f.t.Helper()
	body := fmt.Appendf(nil, `{"order":%q,"padding":%q}`, order, padding)
	return testenv.Must(f.kit.Routines.Deliver(f.t.Context(), f.trigger.PublicID, routine.Delivery{Token: f.trigger.Secret, Body: body}))(f.t)
}

// assertAllDelivered checks the number of runs, that the last one saw some texts, and that no firing is pending.
func (f *webhookFixture) assertAllDelivered(runCount int, texts ...string) {
	f.t.Helper()
	f.kit.Settle()
	testenv.Equal(f.t, "runs", len(f.prompts), runCount)
	testenv.AssertContains(f.t, f.prompts[runCount-1], texts...)
	testenv.Equal(f.t, "pending firings", testenv.Must(f.kit.Routines.Get(f.kit.Ctx, f.routine.ID))(f.t).PendingFirings, 0)
}

func TestCoalescedPayloadWakesTheAgentOfAWaitingIssue(t *testing.T) {
	testenv.Each(t, func(t *testing.T, kit *pt.Kit) {
		f := newWebhookFixture(t, kit, pt.Update(issue.Patch{Status: issue.Blocked, UnblockDescriptor: []byte(`{"need":"stock"}`)}), pt.Finish(""))
		first := f.deliverOrder("first", "")
		kit.Settle()
		second := f.deliverOrder("second", "``` @Worker")
		testenv.AssertSliceEqual(t, "the second firing", []any{second.Status, second.IssueID}, []any{routine.Coalesced, first.IssueID}...)
		f.assertAllDelivered(2, "routine_fired", "````text\n"+`{"order":"second"`)
		testenv.Equal(t, "issues", len(listIssues(t, kit, f.routine)), 1)
	})
}

func TestPayloadsThatArriveDuringTheClosingRunGetANewIssue(t *testing.T) {
	testenv.Each(t, func(t *testing.T, kit *pt.Kit) {
		gate := pt.NewGate()
		f := newWebhookFixture(t, kit, pt.Steps(gate.Wait, pt.Finish("")))
		f.deliverOrder("first", "")
		kit.Settle()
		f.deliverOrder("second", "")
		f.deliverOrder("third", "")
		testenv.Must(kit.Routines.Fire(kit.Ctx, f.routine.ID, routine.Request{Variables: routine.Values{"order": []byte(`"fourth"`)}}))(t)
		gate.Open()
		f.assertAllDelivered(2, "Title: Order second", `"order":"second"`, `"order":"third"`, `"order":"fourth"`)
		assertFiringStatuses(t, kit, f.routine, routine.Completed, routine.Completed, routine.Coalesced, routine.Coalesced)
	})
}

func TestBurstReachesTheAgentInOrderAndUncut(t *testing.T) {
	testenv.Each(t, func(t *testing.T, kit *pt.Kit) {
		gate := pt.NewGate()
		f := newWebhookFixture(t, kit, pt.Steps(gate.Wait, pt.Finish("")))
		const burstSize = 60
		padding := strings.Repeat("x", 800)
		for i := range burstSize {
			f.deliverOrder(fmt.Sprint(i), padding)
			kit.Settle()
		}
		gate.Open()
		f.assertAllDelivered(4)
		remaining := strings.Join(f.prompts, "")
		for i := range burstSize {
			var found bool
			_, remaining, found = strings.Cut(remaining, fmt.Sprintf(`{"order":"%d","padding":%q}`, i, padding))
			testenv.Equal(t, fmt.Sprint("payload ", i, " follows the one before"), found, true)
		}
	})
}

func TestPendingPayloadSurvivesWhatHappensToTheOpenIssue(t *testing.T) {
	for name, disturb := range map[string]func(*webhookFixture, core.IssueID){
		"deleted": func(f *webhookFixture, id core.IssueID) { testenv.Must(f.kit.Issues.Delete(f.kit.Ctx, id))(f.t) },
		"cancelled while the routine is paused": func(f *webhookFixture, id core.IssueID) {
			testenv.Must(f.kit.Routines.Update(f.kit.Ctx, f.routine.ID, routine.Patch{Status: new(routine.Paused)}))(f.t)
			testenv.Must(f.kit.Issues.Update(f.kit.Ctx, id, issue.Patch{Status: issue.Cancelled}))(f.t)
			testenv.Equal(f.t, "issues of the paused routine", len(listIssues(f.t, f.kit, f.routine)), 1)
			testenv.Must(f.kit.Routines.Update(f.kit.Ctx, f.routine.ID, routine.Patch{Status: new(routine.Active)}))(f.t)
		},
		"description replaced": func(f *webhookFixture, id core.IssueID) {
			testenv.Must(f.kit.Issues.Update(f.kit.Ctx, id, issue.Patch{Description: new("Rewritten")}))(f.t)
		},
	} {
		t.Run(name, func(t *testing.T) {
			kit := pt.New(t, nil)
			f := newWebhookFixture(t, kit, pt.Finish(""))
			testenv.Must(kit.Agents.Pause(kit.Ctx, f.routine.AssigneeID))(t)
			f.deliverOrder("first", "")
			disturb(f, f.deliverOrder("second", "").IssueID)
			kit.Restart()
			testenv.Must(kit.Agents.Resume(kit.Ctx, f.routine.AssigneeID))(t)
			kit.Settle()
			testenv.Equal(t, "prompts with the payload", strings.Count(strings.Join(f.prompts, ""), `"order":"second"`), 1)
		})
	}
}

func TestFiringBeyondThePendingLimitIsRejected(t *testing.T) {
	kit := pt.New(t, nil)
	idle, _ := testenv.Poller(kit, agent.Draft{Name: "Idle"})
	r := createRoutine(t, kit, routine.Template{AssigneeID: idle.ID, Description: strings.Repeat("x", 20_000)})
	req := routine.Request{Payload: []byte(`{"order":1}`)}
	testenv.Check(t, kit.InTx(kit.Ctx, kit.Company.ID, func(ctx context.Context) error {
		for range 1 + routine.MaxPendingFirings {
			testenv.Must(kit.Routines.Fire(ctx, r.ID, req))(t)
		}
		return nil
	}))
	testenv.AssertErrorIs(kit.Routines.Fire(kit.Ctx, r.ID, req))(t, core.ErrTooMany)
}

func TestAgentThatFiresItsOwnRoutineStopsAtTheDelegationLimit(t *testing.T) {
	kit := pt.New(t, nil)
	var f *webhookFixture
	fireAgain := func(turn *pt.Turn) error {
		_, err := kit.Routines.Fire(turn, f.routine.ID, routine.Request{Payload: []byte(`{"order":"again"}`)})
		return err
	}
	f = newWebhookFixture(t, kit, pt.Steps(fireAgain, pt.Finish("")))
	f.deliverOrder("first", "")
	f.assertAllDelivered(issue.MaxDepth + 1)
	firings := listFirings(t, kit, f.routine)
	testenv.AssertContains(t, firings[len(firings)-1].Reason, "delegation stops")
}
