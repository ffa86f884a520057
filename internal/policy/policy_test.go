package policy

import (
	"errors"
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/paperclip/paperclip/adapter"
	"github.com/paperclip/paperclip/agent"
	"github.com/paperclip/paperclip/company"
	"github.com/paperclip/paperclip/core"
	"github.com/paperclip/paperclip/heartbeat"
	"github.com/paperclip/paperclip/issue"
)

var (
	noon    = time.Date(2030, time.January, 7, 12, 0, 0, 0, time.UTC)
	ann, bo = core.AgentID{1}, core.AgentID{2}
)

func TestEvaluateAdmission(t *testing.T) {
	type edit = func(*AdmissionInput)
	status := func(to issue.Status) edit {
		return func(s *AdmissionInput) { s.Issue.Status, s.Issue.StatusVersion = to, 1 }
	}
	wakePolicy := func(c heartbeat.WakePolicy) edit { return func(s *AdmissionInput) { s.Run.Causes[0].Claim = c } }
	paused := func(s *AdmissionInput) { s.Agent.Status = agent.Paused }
	blocked := func(s *AdmissionInput) { s.Blockers = make([]issue.Issue, 1) }
	live := func(s *AdmissionInput) { s.Issue.LiveRunID = core.RunID{1} }
	reassigned := func(s *AdmissionInput) { s.Issue.AssigneeID = bo }
	for name, c := range map[string]struct {
		edits   []edit
		verdict AdmissionResult
		why     heartbeat.Code
	}{
		"ready":                              {nil, Start, ""},
		"no issue":                           {[]edit{func(s *AdmissionInput) { s.Run.IssueID, s.Issue = core.IssueID{}, issue.Issue{} }}, Start, ""},
		"after an error":                     {[]edit{func(s *AdmissionInput) { s.Agent.Status = agent.Errored }}, Start, ""},
		"terminated":                         {[]edit{func(s *AdmissionInput) { s.Agent.Status = agent.Terminated }, live}, Drop, heartbeat.AgentTerminated},
		"paused":                             {[]edit{paused}, WaitForAgent, heartbeat.AgentPaused},
		"paused and mentioned":               {[]edit{paused, blocked, wakePolicy(heartbeat.PolicyMention)}, WaitForAgent, heartbeat.AgentPaused},
		"company archived":                   {[]edit{func(s *AdmissionInput) { s.Company.Status = company.Archived }}, WaitForAgent, heartbeat.CompanyPaused},
		"busy":                               {[]edit{func(s *AdmissionInput) { s.State.Running = 1 }}, WaitForAgent, heartbeat.AgentBusy},
		"retry not due":                      {[]edit{func(s *AdmissionInput) { s.Run.NotBefore = noon.Add(1) }}, WaitForTime, heartbeat.NotYetDue},
		"retry due":                          {[]edit{func(s *AdmissionInput) { s.Run.NotBefore = noon }}, Start, ""},
		"issue deleted":                      {[]edit{func(s *AdmissionInput) { s.Issue = issue.Issue{} }}, Drop, heartbeat.IssueDeleted},
		"another run is live":                {[]edit{live, wakePolicy(heartbeat.PolicyAct)}, WaitForIssue, heartbeat.IssueBusy},
		"held by a poller":                   {[]edit{func(s *AdmissionInput) { s.Issue.CheckedOutAt = noon }}, WaitForIssue, heartbeat.IssueBusy},
		"blocked":                            {[]edit{blocked, wakePolicy(heartbeat.PolicyResume)}, WaitForIssue, heartbeat.IssueBlocked},
		"blocked, person comments":           {[]edit{blocked, wakePolicy(heartbeat.PolicyAnswer)}, Answer, heartbeat.IssueBlocked},
		"blocked, agent comments":            {[]edit{blocked, wakePolicy(heartbeat.PolicyRead)}, WaitForIssue, heartbeat.IssueBlocked},
		"reassigned":                         {[]edit{reassigned}, Drop, heartbeat.IssueReassigned},
		"reassigned and mentioned":           {[]edit{reassigned, wakePolicy(heartbeat.PolicyMention)}, Answer, heartbeat.IssueReassigned},
		"done":                               {[]edit{status(issue.Done)}, Drop, heartbeat.IssueClosed},
		"done before a comment is read":      {[]edit{status(issue.Done), wakePolicy(heartbeat.PolicyAnswer)}, Answer, heartbeat.IssueClosed},
		"cancelled before a comment is read": {[]edit{status(issue.Cancelled), wakePolicy(heartbeat.PolicyAnswer)}, Drop, heartbeat.IssueClosed},
		"put to wait since":                  {[]edit{status(issue.InReview)}, WaitForIssue, heartbeat.IssueWaiting},
		"assigned for review":                {[]edit{func(s *AdmissionInput) { s.Issue.Status = issue.InReview }}, Start, ""},
		"its wait is over":                   {[]edit{status(issue.Blocked), wakePolicy(heartbeat.PolicyResume)}, Start, ""},
		"parked":                             {[]edit{status(issue.Backlog), wakePolicy(heartbeat.PolicyResume)}, WaitForIssue, heartbeat.IssueWaiting},
		"a new child is open": {[]edit{func(s *AdmissionInput) {
			s.Run.Causes[0].Reason, s.Issue.OpenChildren = heartbeat.ReasonChildrenDone, 1
		}}, WaitForIssue, heartbeat.IssueWaiting},
	} {
		s := AdmissionInput{Now: noon, Run: heartbeat.Run{AgentID: ann, IssueID: core.IssueID{1}, Causes: []heartbeat.Cause{NewCause(heartbeat.ReasonAssigned, heartbeat.PolicyWork)}}}
		s.Company.Status = company.Active
		s.Agent.ID, s.Agent.Status, s.Agent.Runtime.Heartbeat.MaxConcurrentRuns = ann, agent.Idle, 1
		s.Issue.ID, s.Issue.Status, s.Issue.AssigneeID = s.Run.IssueID, issue.Todo, ann
		for _, edit := range c.edits {
			edit(&s)
		}
		if d := EvaluateAdmission(s); d.Result != c.verdict || d.Reason != c.why {
			t.Errorf("%s: got %v %q, want %v %q", name, d.Result, d.Reason, c.verdict, c.why)
		}
	}
}

func TestClassifyOutcomeAndPlanRetry(t *testing.T) {
	broke := errors.New("broke")
	retry := func(after time.Duration, failures int) RetryPlan {
		return RetryPlan{Reason: heartbeat.ReasonRetry, NotBefore: noon.Add(after), Failures: failures}
	}
	for name, c := range map[string]struct {
		err      error
		stopped  heartbeat.Code
		failures int
		status   heartbeat.Status
		next     RetryPlan
	}{
		"success":                {nil, "", 2, heartbeat.Succeeded, RetryPlan{}},
		"done before a shutdown": {nil, heartbeat.Shutdown, 0, heartbeat.Succeeded, RetryPlan{}},
		"shutdown":               {broke, heartbeat.Shutdown, 2, heartbeat.Interrupted, RetryPlan{Reason: heartbeat.ReasonResumed, Failures: 2}},
		"pause":                  {broke, heartbeat.AgentPaused, 0, heartbeat.Cancelled, RetryPlan{Reason: heartbeat.ReasonResumed}},
		"cancelled":              {nil, heartbeat.CancelledByPerson, 0, heartbeat.Cancelled, RetryPlan{}},
		"silent":                 {nil, heartbeat.IdleTimeout, 0, heartbeat.TimedOut, retry(5*time.Second, 1)},
		"adapter's own limit":    {adapter.Fail(adapter.Timeout, "slow"), "", 1, heartbeat.TimedOut, retry(30*time.Second, 2)},
		"third failure":          {broke, "", 2, heartbeat.Failed, retry(5*time.Minute, 3)},
		"fourth failure":         {broke, "", 3, heartbeat.Failed, RetryPlan{GiveUp: true}},
		"bad login":              {fmt.Errorf("wrapped: %w", adapter.Fail(adapter.Login, "no")), "", 0, heartbeat.Failed, RetryPlan{GiveUp: true}},
		"the later of two waits": {&adapter.Failure{RetryAt: noon.Add(time.Minute), RetryAfter: time.Hour}, "", 0, heartbeat.Failed, retry(time.Hour, 1)},
		"a wait that has passed": {&adapter.Failure{RetryAt: noon.Add(-time.Hour)}, "", 0, heartbeat.Failed, retry(5*time.Second, 1)},
		"a wait of years":        {&adapter.Failure{RetryAt: noon.AddDate(900, 0, 0)}, "", 0, heartbeat.Failed, retry(maxRetryDelay, 1)},
	} {
		out := ClassifyOutcome(noon, c.err, c.stopped)
		if next := PlanRetry(noon, out, c.failures); out.Status != c.status || next != c.next {
			t.Errorf("%s: got %s and %+v, want %s and %+v", name, out.Status, next, c.status, c.next)
		}
	}
}

func TestCauseForChange(t *testing.T) {
	of := func(agentID core.AgentID, status issue.Status) issue.Issue {
		return issue.Issue{AssigneeID: agentID, Status: status}
	}
	for name, c := range map[string]struct {
		before, after issue.Issue
		by            core.AgentID
		want          string
	}{
		"created":            {issue.Issue{}, of(ann, issue.Todo), bo, heartbeat.ReasonAssigned},
		"assigned to itself": {issue.Issue{}, of(ann, issue.Todo), ann, heartbeat.ReasonAssigned},
		"handed to review":   {of(bo, issue.InProgress), of(ann, issue.InReview), bo, heartbeat.ReasonAssigned},
		"parked":             {issue.Issue{}, of(ann, issue.Backlog), bo, ""},
		"assigned closed":    {of(bo, issue.Done), of(ann, issue.Done), bo, ""},
		"edited":             {of(ann, issue.Todo), of(ann, issue.Todo), bo, ""},
		"unparked":           {of(ann, issue.Backlog), of(ann, issue.Todo), bo, heartbeat.ReasonStatusChanged},
		"unblocked itself":   {of(ann, issue.Blocked), of(ann, issue.Todo), ann, heartbeat.ReasonStatusChanged},
		"put down":           {of(ann, issue.InProgress), of(ann, issue.Todo), ann, ""},
		"started by another": {of(ann, issue.Todo), of(ann, issue.InProgress), bo, heartbeat.ReasonCheckedOut},
		"started by itself":  {of(ann, issue.Todo), of(ann, issue.InProgress), ann, ""},
		"checked out":        {issue.Issue{}, issue.Issue{AssigneeID: ann, Status: issue.InProgress, CheckedOutAt: noon}, ann, ""},
	} {
		cause, wakes := CauseForChange(issue.Changed{Before: c.before, After: c.after, By: core.Actor{Agent: c.by}})
		if wakes != (c.want != "") || wakes && cause.Reason != c.want {
			t.Errorf("%s: got %q, %v; want %q", name, cause.Reason, wakes, c.want)
		}
	}
}

func TestCausesForComment(t *testing.T) {
	person, asAnn, asBo := core.User("board"), core.Actor{Kind: core.KindAgent, Agent: ann}, core.Actor{Kind: core.KindAgent, Agent: bo}
	open, closed := issue.Issue{AssigneeID: ann, Status: issue.Todo}, issue.Issue{AssigneeID: ann, Status: issue.Done}
	both := []core.AgentID{bo, ann}
	for name, c := range map[string]struct {
		issue.Commented
		agents []core.AgentID
		claims []heartbeat.WakePolicy
	}{
		"person":              {issue.Commented{Issue: open, By: person}, both[1:], []heartbeat.WakePolicy{heartbeat.PolicyAnswer}},
		"colleague":           {issue.Commented{Issue: open, By: asBo}, both[1:], []heartbeat.WakePolicy{heartbeat.PolicyRead}},
		"own":                 {issue.Commented{Issue: open, By: asAnn, Mentioned: both}, both[:1], []heartbeat.WakePolicy{heartbeat.PolicyMention}},
		"system":              {issue.Commented{Issue: open, By: core.System(), Mentioned: both}, nil, nil},
		"unassigned":          {issue.Commented{By: person}, nil, nil},
		"closed":              {issue.Commented{Issue: closed, By: person}, nil, nil},
		"closed, mentioning":  {issue.Commented{Issue: closed, By: person, Mentioned: both}, both, []heartbeat.WakePolicy{heartbeat.PolicyMention, heartbeat.PolicyMention}},
		"assignee named once": {issue.Commented{Issue: open, By: person, Mentioned: both[1:]}, both[1:], []heartbeat.WakePolicy{heartbeat.PolicyMention}},
	} {
		agents, causes := CausesForComment(c.Commented)
		if !slices.Equal(agents, c.agents) || !slices.EqualFunc(causes, c.claims, func(c heartbeat.Cause, want heartbeat.WakePolicy) bool { return c.Claim == want }) {
			t.Errorf("%s: got %v for %+v", name, agents, causes)
		}
	}
}

func TestMergeCause(t *testing.T) {
	assigned, unblocked := NewCause(heartbeat.ReasonAssigned, heartbeat.PolicyWork), NewCause(heartbeat.ReasonBlockersResolved, heartbeat.PolicyResume)
	fresh := assigned
	fresh.Fresh = true
	causes := MergeCause([]heartbeat.Cause{fresh, unblocked}, assigned)
	if len(causes) != 2 || causes[1].Reason != heartbeat.ReasonAssigned || !causes[1].Fresh {
		t.Errorf("a repeat must move to the end and stay fresh: %+v", causes)
	}
	comment := func(wakePolicy heartbeat.WakePolicy) heartbeat.Cause {
		c := NewCause(heartbeat.ReasonCommented, wakePolicy)
		c.CommentID = core.NewID[core.CommentID]()
		return c
	}
	mention := comment(heartbeat.PolicyMention)
	causes = MergeCause(causes, mention)
	var last heartbeat.Cause
	for range 2 * heartbeat.MaxCauses {
		last = comment(heartbeat.PolicyRead)
		causes = MergeCause(causes, last)
	}
	if len(causes) != heartbeat.MaxCauses || causes[0].Claim != heartbeat.PolicyResume || causes[2].CommentID != mention.CommentID || causes[heartbeat.MaxCauses-1].CommentID != last.CommentID {
		t.Errorf("a flood of comments leaves %d causes that start with %+v", len(causes), causes[:3])
	}
}
