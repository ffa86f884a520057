package routine_test

import (
	"cmp"
	"encoding/json"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/paperclip/paperclip/agent"
	"github.com/paperclip/paperclip/core"
	"github.com/paperclip/paperclip/heartbeat"
	"github.com/paperclip/paperclip/heartbeat/routine"
	"github.com/paperclip/paperclip/internal/testutil/testenv"
	"github.com/paperclip/paperclip/issue"
	pt "github.com/paperclip/paperclip/papercliptest"
)

func TestMain(m *testing.M) { testenv.Main(m) }

// createRoutine adds a routine, by default for an agent that finishes its issues.
func createRoutine(t *testing.T, kit *pt.Kit, template routine.Template) routine.Routine {
	t.Helper()
	template.Title = cmp.Or(template.Title, "Report")
	if template.AssigneeID.IsZero() {
		template.AssigneeID = kit.Hire("Worker", pt.Finish("")).ID
	}
	return testenv.Must(kit.Routines.Create(kit.Ctx, routine.Draft{CompanyID: kit.Company.ID, Template: template}))(t)
}

func newCronTrigger(expression, zone string) routine.TriggerDraft {
	return routine.TriggerDraft{Kind: routine.BySchedule, Cron: &expression, Timezone: &zone}
}

// listFirings settles the kit, and returns a routine's firings, oldest first.
func listFirings(t *testing.T, kit *pt.Kit, r routine.Routine) []routine.Firing {
	t.Helper()
	kit.Settle()
	firings := testenv.Must(kit.Routines.Firings(kit.Ctx, routine.FiringQuery{RoutineID: r.ID}))(t)
	slices.Reverse(firings)
	return firings
}

func assertFiringStatuses(t *testing.T, kit *pt.Kit, r routine.Routine, expected ...routine.FiringStatus) {
	t.Helper()
	testenv.AssertSliceEqual(t, "history", testenv.Map(listFirings(t, kit, r), func(f routine.Firing) routine.FiringStatus { return f.Status }), expected...)
}

func listIssues(t *testing.T, kit *pt.Kit, r routine.Routine) []issue.Summary {
	t.Helper()
	kit.Settle()
	return testenv.Must(kit.Issues.List(kit.Ctx, issue.Query{CompanyID: r.CompanyID, OriginID: r.ID.String(), Sort: issue.ByID}))(t)
}

func TestVariables(t *testing.T) {
	testenv.Each(t, func(t *testing.T, kit *pt.Kit) {
		r := createRoutine(t, kit, routine.Template{Title: "{{a}} {{ b }} {{c}} {{d}} {{other}} {{date}}", Concurrency: routine.AlwaysEnqueue, Variables: []routine.Variable{
			{Name: "a", Required: true}, {Name: "b", Type: "number"}, {Name: "c", Type: "boolean"},
			{Name: "d", Type: "select", Options: []string{"red", "blue"}, Default: []byte(`"red"`)},
		}})
		f := testenv.Must(kit.Routines.Fire(kit.Ctx, r.ID, routine.Request{
			Variables: routine.Values{"a": []byte(`"given"`)},
			Payload:   []byte(`{"a":"top","b":1,"c":true,"d":null,"other":"x","variables":{"a":"nested","b":2}}`),
		}))(t)
		testenv.Equal(t, "title", kit.Issue(f.IssueID).Title, "given 2 true red {{other}} 2030-01-07")
		for payload, says := range map[string]string{
			`{}`: "a is required", `{"a":" "}`: "a is required", `{"a":[]}`: "a must be a string", `{"a":1,"b":"NaN"}`: "b must be a number",
			`{"a":1,"c":"yes"}`: "c must be true or false", `{"a":1,"d":"green"}`: "one of: red, blue",
		} {
			testenv.AssertContains(t, testenv.AssertErrorIs(kit.Routines.Fire(kit.Ctx, r.ID, routine.Request{Payload: []byte(payload)}))(t, core.ErrRule), says)
		}
		assertFiringStatuses(t, kit, r, routine.Completed)
		testenv.AssertContains(t, testenv.AssertErrorIs(kit.Routines.AddTrigger(kit.Ctx, r.ID, newCronTrigger("0 9 * * *", "UTC")))(t, core.ErrRule), "a is required")
		for _, bad := range [][]routine.Variable{{{Name: "date"}}, {{Name: "a b"}}, {{Name: "a"}, {Name: "a"}}} {
			testenv.AssertErrorIs(kit.Routines.Update(kit.Ctx, r.ID, routine.Patch{Variables: &bad}))(t, core.ErrInvalid)
		}
	})
}

func TestPayloadTextStaysText(t *testing.T) {
	testenv.Each(t, func(t *testing.T, kit *pt.Kit) {
		other := kit.Hire("Other", nil)
		r := createRoutine(t, kit, routine.Template{
			Title: "{{a}}", Description: "{{a}} {{long}}{{long}}" + strings.Repeat("世", 90_000), Concurrency: routine.AlwaysEnqueue,
			Variables: []routine.Variable{{Name: "a"}, {Name: "long", Type: "textarea"}},
		})
		payload := testenv.Must(json.Marshal(map[string]string{"a": "{{date}} $1\n```\n@Other \x00", "long": strings.Repeat("界", 10_000)}))(t)
		f := testenv.Must(kit.Routines.Fire(kit.Ctx, r.ID, routine.Request{Payload: payload}))(t)
		assertFiringStatuses(t, kit, r, routine.Completed)
		is := kit.Issue(f.IssueID)
		testenv.Equal(t, "title", is.Title, "{{date}} $1 ``` @Other \uFFFD")
		testenv.AssertContains(t, is.Description, "````text\n"+string(payload)+"\n````")
		testenv.Equal(t, "runs of the agent that it names", len(kit.RunsOf(other)), 0)
	})
}

func TestConcurrencyPolicies(t *testing.T) {
	testenv.Each(t, func(t *testing.T, kit *pt.Kit) {
		idle, _ := testenv.Poller(kit, agent.Draft{Name: "Idle"})
		for policy, second := range map[routine.Concurrency]routine.FiringStatus{
			"": routine.Coalesced, routine.SkipIfActive: routine.Skipped, routine.AlwaysEnqueue: routine.IssueCreated,
		} {
			r := createRoutine(t, kit, routine.Template{AssigneeID: idle.ID, Concurrency: policy})
			fire := func() core.IssueID {
				return testenv.Must(kit.Routines.Fire(kit.Ctx, r.ID, routine.Request{}))(t).IssueID
			}
			first := fire()
			testenv.Equal(t, "the second shares the first's issue", fire() == first, policy != routine.AlwaysEnqueue)
			for _, step := range []struct {
				issue  issue.Status
				firing routine.FiringStatus
			}{{issue.Blocked, routine.Failed}, {issue.Todo, routine.IssueCreated}, {issue.Done, routine.Completed}} {
				testenv.Must(kit.Issues.Update(kit.Ctx, first, issue.Patch{Status: step.issue}))(t)
				assertFiringStatuses(t, kit, r, step.firing, second)
			}
			third := fire()
			assertFiringStatuses(t, kit, r, routine.Completed, second, routine.IssueCreated)
			testenv.Must(kit.Issues.Delete(kit.Ctx, first))(t)
			testenv.Must(kit.Issues.Delete(kit.Ctx, third))(t)
			assertFiringStatuses(t, kit, r, routine.Completed, second, routine.Failed)
		}
	})
}

func TestKeyedRoutineRequestsMakeOneRecord(t *testing.T) {
	testenv.Each(t, func(t *testing.T, kit *pt.Kit) {
		replies := make(chan routine.Firing, 5)
		lead := kit.Hire("Lead", func(turn *pt.Turn) error {
			if !turn.IssueID().IsZero() {
				return pt.Finish("")(turn)
			}
			var calls sync.WaitGroup
			for range min(3, cap(replies)-len(replies)) { // three at once, and two in a later run
				calls.Go(func() {
					r, err1 := kit.Routines.Create(turn, routine.Draft{CompanyID: turn.CompanyID, Title: "Once", IdempotencyKey: "k"})
					f, err2 := kit.Routines.Fire(turn, r.ID, routine.Request{IdempotencyKey: "k"})
					replies <- f
					if err1 != nil || err2 != nil {
						t.Error(err1, err2)
					}
				})
			}
			calls.Wait()
			return nil
		})
		for range 2 {
			testenv.Must(kit.Runs.Wake(kit.Ctx, lead.ID, heartbeat.Request{}))(t)
			kit.Settle()
		}
		routines := testenv.Must(kit.Routines.List(kit.Ctx, routine.Query{CompanyID: lead.CompanyID}))(t)
		testenv.AssertSliceEqual(t, "routines, issues and replies", []int{len(routines), len(listIssues(t, kit, routines[0])), len(replies)}, 1, 1, 5)
		for only := listFirings(t, kit, routines[0])[0]; len(replies) > 0; {
			testenv.Equal(t, "reply", (<-replies).ID, only.ID)
		}
	})
}

func TestTriggers(t *testing.T) {
	testenv.Each(t, func(t *testing.T, kit *pt.Kit) {
		r := createRoutine(t, kit, routine.Template{})
		byAPI := testenv.Must(kit.Routines.AddTrigger(kit.Ctx, r.ID, routine.TriggerDraft{Kind: routine.ByAPI}))(t)
		req := routine.Request{Source: routine.ByAPI, TriggerID: byAPI.ID}
		testenv.Equal(t, "source", testenv.Must(kit.Routines.Fire(kit.Ctx, r.ID, req))(t).Source, routine.ByAPI)
		testenv.AssertErrorIs(kit.Routines.Fire(kit.Ctx, createRoutine(t, kit, routine.Template{}).ID, req))(t, core.ErrNotFound)
		testenv.Equal(t, "last result", testenv.Must(kit.Routines.UpdateTrigger(kit.Ctx, byAPI.ID, routine.TriggerPatch{Enabled: new(false)}))(t).LastResult, routine.IssueCreated)
		testenv.AssertErrorIs(kit.Routines.Fire(kit.Ctx, r.ID, req))(t, core.ErrConflict)

		testenv.AssertErrorIs(kit.Routines.AddTrigger(kit.Ctx, r.ID, routine.TriggerDraft{Kind: routine.BySchedule}))(t, core.ErrInvalid)
		testenv.AssertErrorIs(kit.Routines.AddTrigger(kit.Ctx, r.ID, newCronTrigger("soon", "UTC")))(t, core.ErrRule)
		hourly := testenv.Must(kit.Routines.AddTrigger(kit.Ctx, r.ID, newCronTrigger("0 * * * *", "UTC")))(t)
		testenv.Equal(t, "next run in", hourly.NextRunAt.Sub(kit.Clock.Now()), time.Hour)
		for _, step := range []struct {
			patch  routine.TriggerPatch
			issues int
		}{{routine.TriggerPatch{}, 3}, {routine.TriggerPatch{Enabled: new(false)}, 3}, {routine.TriggerPatch{Enabled: new(true), Cron: new("0 14 * * *")}, 4}} {
			testenv.Must(kit.Routines.UpdateTrigger(kit.Ctx, hourly.ID, step.patch))(t)
			kit.Advance(2 * time.Hour)
			testenv.Equal(t, "issues", len(listIssues(t, kit, r)), step.issues)
		}
		testenv.Check(t, kit.Routines.DeleteTrigger(kit.Ctx, hourly.ID))
		kit.Advance(48 * time.Hour)
		testenv.Equal(t, "issues", len(listIssues(t, kit, r)), 4)
	})
}

func TestAgentsAuthority(t *testing.T) {
	testenv.Each(t, func(t *testing.T, kit *pt.Kit) {
		ann, asAnn := testenv.Poller(kit, agent.Draft{Name: "Ann"})
		bo, asBo := testenv.Poller(kit, agent.Draft{Name: "Bo"})
		d := routine.Draft{CompanyID: ann.CompanyID, Title: "Mine", Concurrency: routine.AlwaysEnqueue}
		r := testenv.Must(kit.Routines.Create(asAnn, d))(t)
		hourly := testenv.Must(kit.Routines.AddTrigger(asAnn, r.ID, newCronTrigger("0 * * * *", "UTC")))(t)
		d.AssigneeID = bo.ID
		testenv.AssertErrorIs(kit.Routines.Create(asAnn, d))(t, core.ErrForbidden)
		testenv.AssertErrorIs(kit.Routines.Update(asAnn, r.ID, routine.Patch{AssigneeID: &bo.ID}))(t, core.ErrForbidden)
		testenv.AssertErrorIs(kit.Routines.AddTrigger(asAnn, r.ID, routine.TriggerDraft{Kind: routine.ByWebhook}))(t, core.ErrForbidden)
		testenv.AssertErrorIs(kit.Routines.Update(asBo, r.ID, routine.Patch{AssigneeID: &bo.ID}))(t, core.ErrForbidden)
		testenv.AssertErrorIs(kit.Routines.Fire(asBo, r.ID, routine.Request{}))(t, core.ErrForbidden)
		testenv.AssertErrorIs(0, kit.Routines.DeleteTrigger(asBo, hourly.ID))(t, core.ErrForbidden)
		_, asStranger := testenv.Poller(kit, agent.Draft{Name: "Stranger", CompanyID: testenv.Company(t, kit, "Other").ID})
		if _, err := kit.Routines.Firings(asStranger, routine.FiringQuery{RoutineID: r.ID}); !core.IsRefusal(err) {
			t.Errorf("another company's agent got %v", err)
		}

		testenv.Must(kit.Routines.Update(asAnn, r.ID, routine.Patch{Status: new(routine.Paused)}))(t)
		testenv.Must(kit.Routines.Update(asAnn, r.ID, routine.Patch{Status: new(routine.Active)}))(t)
		kit.Advance(time.Hour)
		testenv.Equal(t, "the issue's creator", listIssues(t, kit, r)[0].CreatedByAgentID, ann.ID)

		testenv.Must(kit.Routines.Update(asAnn, r.ID, routine.Patch{Status: new(routine.Paused)}))(t)
		testenv.Must(kit.Routines.Update(kit.Ctx, r.ID, routine.Patch{Status: new(routine.Archived)}))(t)
		testenv.AssertErrorIs(kit.Routines.Update(asAnn, r.ID, routine.Patch{Status: new(routine.Active)}))(t, core.ErrForbidden)
		testenv.AssertErrorIs(kit.Routines.Fire(asAnn, r.ID, routine.Request{}))(t, core.ErrConflict)

		testenv.Must(kit.Routines.Update(kit.Ctx, r.ID, routine.Patch{Status: new(routine.Active)}))(t)
		kit.Advance(time.Hour)
		testenv.Equal(t, "the creator after the board's stop and start", listIssues(t, kit, r)[1].CreatedByAgentID, ann.ID)
		testenv.Must(kit.Routines.Update(kit.Ctx, r.ID, routine.Patch{AssigneeID: &bo.ID}))(t)
		kit.Advance(time.Hour)
		testenv.Equal(t, "the creator after the board's edit", listIssues(t, kit, r)[2].CreatedByAgentID, core.AgentID{})

		testenv.Must(kit.Routines.UpdateTrigger(kit.Ctx, hourly.ID, routine.TriggerPatch{Enabled: new(false)}))(t)
		testenv.AssertErrorIs(kit.Routines.UpdateTrigger(asBo, hourly.ID, routine.TriggerPatch{Enabled: new(true)}))(t, core.ErrForbidden)
	})
}

func TestAgentsRoutineIsBounded(t *testing.T) {
	testenv.Each(t, func(t *testing.T, kit *pt.Kit) {
		var r routine.Routine
		ann := kit.Hire("Ann", func(turn *pt.Turn) (err error) {
			if r.ID.IsZero() {
				r, err = kit.Routines.Create(turn, routine.Draft{CompanyID: kit.Company.ID, Title: "Again"})
				if err == nil {
					_, err = kit.Routines.AddTrigger(turn, r.ID, newCronTrigger("* * * * *", "UTC"))
				}
			}
			finishErr := pt.Finish("")(turn)
			return cmp.Or(err, finishErr)
		})
		testenv.Must(kit.Issues.Create(kit.Ctx, issue.Draft{CompanyID: kit.Company.ID, Title: "Start", Status: issue.Todo, AssigneeID: ann.ID}))(t)
		kit.Settle()
		kit.Advance(time.Hour)
		created := listIssues(t, kit, r)
		testenv.Equal(t, "issues", len(created), routine.MaxUnattended)
		testenv.Equal(t, "depth", testenv.Must(kit.Issues.Get(kit.Ctx, created[0].ID))(t).RequestDepth, 1)
		asAnn := core.WithActor(kit.Ctx, core.Agent(kit.Company.ID, ann.ID, core.RunID{}))
		testenv.AssertErrorIs(kit.Routines.Update(asAnn, r.ID, routine.Patch{Status: new(routine.Active)}))(t, core.ErrForbidden)

		testenv.Must(kit.Routines.Update(kit.Ctx, r.ID, routine.Patch{Status: new(routine.Active)}))(t)
		kit.Advance(2 * time.Minute)
		testenv.Equal(t, "issues after the board's resume", len(listIssues(t, kit, r)), routine.MaxUnattended+2)
	})
}

func TestRoutineOutlivesWhatItNames(t *testing.T) {
	testenv.Each(t, func(t *testing.T, kit *pt.Kit) {
		parent := kit.Create(issue.Draft{Title: "Parent"})
		r := createRoutine(t, kit, routine.Template{ParentID: parent.ID})
		testenv.Must(kit.Routines.AddTrigger(kit.Ctx, r.ID, newCronTrigger("0 * * * *", "UTC")))(t)
		testenv.Must(kit.Issues.Delete(kit.Ctx, parent.ID))(t)
		kit.Advance(time.Hour)
		testenv.Check(t, kit.Agents.Delete(kit.Ctx, r.AssigneeID))
		kit.Advance(time.Hour)
		assertFiringStatuses(t, kit, r, routine.Completed)
		testenv.Equal(t, "status", testenv.Must(kit.Routines.Get(kit.Ctx, r.ID))(t).Status, routine.Paused)
		testenv.AssertErrorIs(kit.Routines.Update(kit.Ctx, r.ID, routine.Patch{Status: new(routine.Active)}))(t, core.ErrRule)
	})
}
