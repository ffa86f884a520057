package simulation_test

import (
	"encoding/json"
	"fmt"
	"slices"
	"time"

	"github.com/paperclip/paperclip/adapter"
	"github.com/paperclip/paperclip/agent"
	"github.com/paperclip/paperclip/budget"
	"github.com/paperclip/paperclip/company"
	"github.com/paperclip/paperclip/core"
	"github.com/paperclip/paperclip/heartbeat"
	"github.com/paperclip/paperclip/internal/sliceutil"
	"github.com/paperclip/paperclip/internal/testutil/testenv"
	"github.com/paperclip/paperclip/issue"
)

// shadow is a company as its audit log alone tells it. Replaying the log shows every commit,
// and so what held between two steps.
type shadow struct {
	seq     int64
	status  company.Status
	agents  map[core.AgentID]agent.Status // Idle stands for any that is available
	issues  map[core.IssueID]*loggedIssue
	runs    map[core.RunID]*loggedRun
	running []*loggedRun
	holds   map[string]time.Time // by provider account
	// mostAtOnce is the most runs that have been live together in each budget's scope.
	mostAtOnce map[budget.AccountID]int
}

type loggedIssue struct {
	name string
	facts
	deleted bool
	// managerDue is since when it has waited for its manager's run.
	managerDue time.Time
	// runs counts all its runs, and unattended those since a person's input.
	runs, unattended int
	effort
}

// facts are what the log and an issue's row must agree on.
type facts struct {
	Status     issue.Status
	Assignee   core.AgentID
	Escalation issue.Escalation
	Comments   int
}

// effort counts runs since the last progress.
type effort struct {
	fruitless, reruns, rescues int
	handedOn                   bool
}

type loggedRun struct {
	heartbeat.Run // as read when it was last named
	status        heartbeat.Status
	startedAt     int64
}

func newShadow() shadow {
	return shadow{
		status: company.Active, agents: map[core.AgentID]agent.Status{}, issues: map[core.IssueID]*loggedIssue{},
		runs: map[core.RunID]*loggedRun{}, holds: map[string]time.Time{}, mostAtOnce: map[budget.AccountID]int{},
	}
}

// logged is a detail that an entry gives either as a value or as a change.
type logged[T any] struct {
	Value T
	Given bool
}

func (l *logged[T]) UnmarshalJSON(data []byte) error {
	var change struct{ To T }
	l.Given = true
	if data[0] != '{' {
		return json.Unmarshal(data, &l.Value)
	}
	err := json.Unmarshal(data, &change)
	l.Value = change.To
	return err
}

// entry is an audit entry with the details that the simulation reads.
type entry struct {
	core.Event
	details struct {
		Status          logged[string]
		AssigneeAgentID logged[core.AgentID]
		HeldUntil       logged[time.Time]
		AgentID         core.AgentID
		IssueID         core.IssueID
		CommentID       core.CommentID
		Identifier      string
		BodySnippet     string
		EscalatedTo     issue.Escalation
		ErrorCode       heartbeat.Code
		Reason          string
		Approved        bool
	}
}

func (e entry) byPerson() bool { return e.ActorType == core.KindUser }

func (f *firm) newEntries() (entries []entry) {
	for after := f.log.seq; ; after = entries[len(entries)-1].Seq {
		page := testenv.Must(f.db.Events(f.kit.Ctx, core.EventQuery{CompanyID: f.id, Oldest: true, After: after, Limit: core.MaxPage}))(f.t)
		for _, event := range page {
			e := entry{Event: event}
			if len(e.Details) > 0 {
				testenv.Check(f.t, json.Unmarshal(e.Details, &e.details))
			}
			entries = append(entries, e)
		}
		if len(page) < core.MaxPage {
			return entries
		}
	}
}

// replay brings the shadow up to date, and checks each entry against what came before it.
func (f *firm) replay() {
	entries := f.newEntries()
	named := sliceutil.Distinct(testenv.Map(filter(entries, func(e entry) bool { return e.EntityType == "heartbeat_run" }), entityID[core.RunID](f)))
	for _, r := range testenv.Must(f.db.Runs().GetMany(f.kit.Ctx, named))(f.t) {
		if f.log.runs[r.ID] == nil {
			f.log.runs[r.ID] = &loggedRun{}
		}
		f.log.runs[r.ID].Run = r
	}
	for _, e := range entries {
		about := e.details.IssueID
		if e.EntityType == "issue" {
			about = entityID[core.IssueID](f)(e)
		}
		text := fmt.Sprintf("  %s %s %s by %s (%v, %v) %.300s", e.CreatedAt.Format("01-02 15:04:05"), e.Action, e.EntityID, e.ActorType, e.AgentID, e.RunID, e.Details)
		if e.Action != "company.digest" {
			f.story = append(f.story, line{about, text})
		}
		f.log.seq++
		if e.Seq != f.log.seq {
			f.breach(about, "audit: entry %d follows %d", e.Seq, f.log.seq-1)
		}
		if r := f.log.runs[e.RunID]; e.ActorType == core.KindAgent && r != nil && r.status != heartbeat.Running {
			f.breach(about, "fencing: %v is %s, and did %s", r.ID, r.status, e.Action)
		}
		switch e.EntityType {
		case "issue":
			f.replayIssue(e, about)
		case "heartbeat_run":
			f.replayRun(e, f.log.runs[entityID[core.RunID](f)(e)])
		default:
			f.replaySetting(e)
		}
	}
}

func entityID[K core.Key](f *firm) func(entry) K {
	return func(e entry) K { return testenv.Must(core.ParseID[K](e.EntityID))(f.t) }
}

func (f *firm) replaySetting(e entry) {
	statuses := map[string]agent.Status{
		"agent.created": agent.Idle, "agent.resumed": agent.Idle, "agent.paused": agent.Paused, "agent.terminated": agent.Terminated, "agent.deleted": "",
	}
	switch status, moves := statuses[e.Action]; {
	case moves:
		f.log.agents[entityID[core.AgentID](f)(e)] = status
	case e.Action == "company.updated" && e.details.Status.Given:
		f.log.status = company.Status(e.details.Status.Value)
	case e.Action == "provider_account.updated" && e.details.HeldUntil.Given:
		delete(f.log.holds, e.EntityID)
	case e.Action == "agent.updated": // which gives the issues that it could not start on another chance
		for id, is := range f.log.issues {
			if is.Assignee == e.AgentID && is.Escalation != "" {
				f.progress(id, false)
			}
		}
	case e.EntityType == "approval" && e.byPerson():
		for _, id := range testenv.Must(f.db.Approvals().Get(f.kit.Ctx, entityID[core.ApprovalID](f)(e)))(f.t).Issues {
			f.progress(id, true)
			f.progress(f.issues[id].ParentID, true)
		}
	}
}

func (f *firm) progress(id core.IssueID, byPerson bool) {
	if is := f.log.issues[id]; is != nil {
		is.effort = (effort{})
		if byPerson {
			is.unattended = 0
		}
	}
}

func (f *firm) replayIssue(e entry, id core.IssueID) {
	if e.Action == "issue.created" {
		f.log.issues[id] = &loggedIssue{name: e.details.Identifier}
	}
	is, d := f.log.issues[id], e.details
	before := is.facts
	switch e.Action {
	case "issue.created", "issue.updated":
		if d.Status.Given {
			is.Status = issue.Status(d.Status.Value)
		}
		if d.AssigneeAgentID.Given {
			is.Assignee = d.AssigneeAgentID.Value
		}
	case "issue.checked_out":
		is.Status, is.Assignee = issue.InProgress, d.AgentID
	case "issue.released":
		is.Status, is.Assignee = issue.Todo, core.AgentID{}
	case "issue.deleted":
		is.deleted = true
	case "issue.comment_added":
		is.Comments++
	case "issue.escalated":
		is.Escalation, is.managerDue = d.EscalatedTo, e.CreatedAt
		f.seen["escalated: "+d.Reason]++
		if before.Escalation == issue.ToManager && is.Escalation == issue.ToManager { // its manager was terminated
			is.rescues = 0
			f.seen["escalations handed over"]++
		}
	case "issue.escalation_ended":
		is.Escalation = ""
	}
	if e.byPerson() || e.Action == "issue.work_product_created" || e.Action == "issue.review_decided" && d.Approved {
		f.progress(id, e.byPerson())
	}
	if e.Action == "issue.created" || is.Status.Closed() && !before.Status.Closed() {
		f.progress(f.issues[id].ParentID, e.byPerson())
	}
	if moved := is.Assignee != before.Assignee || is.Status.Closed() != before.Status.Closed(); moved && before.Escalation == issue.ToManager && !is.handedOn {
		if r := f.log.runs[e.RunID]; r != nil && r.IssueID == id && claims(r.Run, heartbeat.PolicyEscalation) {
			is.fruitless, is.reruns, is.handedOn = 0, 0, true
		}
	}
	if e.ActorType == core.KindSystem && e.Action == "issue.updated" && is.Assignee != before.Assignee {
		f.checkHandover(id, before)
	}
	f.noteWakes(e, id, before)
}

// takenUpAgain are the reasons for a stop after which the work is run again, and counted then.
var takenUpAgain = []heartbeat.Code{
	heartbeat.Shutdown, heartbeat.AgentPaused, heartbeat.CompanyPaused, heartbeat.Superseded, heartbeat.IssueHeld, heartbeat.BudgetExhausted, heartbeat.UsageNotStored,
}

func (f *firm) replayRun(e entry, r *loggedRun) {
	if r == nil {
		f.breach(e.details.IssueID, "audit: %s names %s, which is not stored", e.Action, e.EntityID)
		return
	}
	step := func(from, to heartbeat.Status) {
		if r.status != from {
			f.breach(r.IssueID, "audit: %s of %v, which is %q", e.Action, r.ID, r.status)
		}
		r.status = to
	}
	switch code := e.details.ErrorCode; e.Action {
	case "heartbeat.invoked":
		if e.byPerson() {
			f.progress(r.IssueID, true)
		}
	case "heartbeat.queued":
		step("", heartbeat.Queued)
	case "heartbeat.cancelled":
		step(heartbeat.Queued, heartbeat.Cancelled)
		f.noteEnd(r, code)
	case "heartbeat.started":
		step(heartbeat.Queued, heartbeat.Running)
		r.startedAt, f.log.running = e.Seq, append(f.log.running, r)
		f.seen["runs"]++
		f.checkStart(r.Run)
		f.count(r.Run, +1)
	case "heartbeat.finished":
		step(heartbeat.Running, heartbeat.Status(e.details.Status.Value))
		f.log.running = slices.DeleteFunc(f.log.running, func(other *loggedRun) bool { return other == r })
		f.seen["ended: "+string(code)]++
		if slices.Contains(takenUpAgain, code) {
			f.count(r.Run, -1)
		}
		if claims(r.Run, heartbeat.PolicyEscalation) {
			f.log.issues[r.IssueID].managerDue = e.CreatedAt
		}
		if code == heartbeat.Code(adapter.Quota) {
			f.log.holds[r.Provider] = slices.MaxFunc([]time.Time{f.log.holds[r.Provider], f.resets[r.ID], e.CreatedAt.Add(time.Second)}, time.Time.Compare)
		}
		f.noteEnd(r, code)
	}
}

// checkStart checks that a run was free to start when it did.
func (f *firm) checkStart(r heartbeat.Run) {
	running := rows{}
	for _, other := range f.log.running {
		running.live = append(running.live, other.Run)
		running.live[len(running.live)-1].Status = heartbeat.Running
	}
	for id, n := range map[budget.AccountID]int{
		budget.AccountID(f.id): len(running.live), budget.AccountID(f.project): len(running.live), budget.AccountID(r.AgentID): running.running(runOf(r.AgentID)),
	} {
		f.log.mostAtOnce[id] = max(f.log.mostAtOnce[id], n)
	}
	atMost := func(what string, limit int, match func(heartbeat.Run) bool) {
		if n := running.running(match); limit > 0 && n > limit {
			f.breach(r.IssueID, "%s: %v makes %d runs, and the limit is %d", what, r.ID, n, limit)
		}
	}
	atMost("one owner", 1, func(other heartbeat.Run) bool { return other.IssueID == r.IssueID && !r.IssueID.IsZero() })
	atMost("agent cap", f.agents[r.AgentID].Runtime.Heartbeat.MaxConcurrentRuns, runOf(r.AgentID))
	atMost("company cap", f.company.MaxRuns, anyRun)
	atMost("account cap", f.pools[r.Provider].MaxRuns, runOn(r.Provider))
	if until := f.log.holds[r.Provider]; r.StartedAt.Before(until) {
		f.breach(r.IssueID, "quota hold: %v starts on %s, which is out of quota until %v", r.ID, r.Provider, until)
	}
	if status := f.log.agents[r.AgentID]; status != agent.Idle || f.log.status != company.Active || f.held(r.IssueID) {
		f.breach(r.IssueID, "pause: %v starts with its agent %q, its company %s and its issue held: %v", r.ID, status, f.log.status, f.held(r.IssueID))
	}
}

// count adds a run to its issue's counts or takes it back, and checks the loop limits.
func (f *firm) count(r heartbeat.Run, n int) {
	is := f.log.issues[r.IssueID]
	if is == nil {
		return
	}
	add := func(what string, count *int, limit int) {
		*count = max(*count+n, 0)
		if *count > limit {
			f.breach(r.IssueID, "loop limit: %v makes %d %s on %v", r.ID, *count, what, r.IssueID)
		}
	}
	if claims(r, heartbeat.PolicyEscalation) {
		add("runs of a manager without progress", &is.rescues, 1)
		return
	}
	is.runs += max(n, 0)
	add("runs without progress", &is.fruitless, heartbeat.MaxRunsWithoutProgress)
	add("runs without a person", &is.unattended, heartbeat.MaxUnattendedRuns)
	if r.Causes[len(r.Causes)-1].Rerun { // nothing has asked for it since the engine did
		add("reruns without progress", &is.reruns, heartbeat.MaxReruns)
	}
}
