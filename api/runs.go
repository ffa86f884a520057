package api

import (
	"bytes"
	"cmp"
	"errors"
	"net/http"
	"slices"

	"github.com/paperclip/paperclip/api/internal/wire"
	"github.com/paperclip/paperclip/core"
	"github.com/paperclip/paperclip/heartbeat"
	"github.com/paperclip/paperclip/internal/sliceutil"
	"github.com/paperclip/paperclip/issue"
)

type runView struct {
	heartbeat.Run
	// RunID repeats ID, since upstream keys an issue's runs so.
	RunID   core.RunID `json:"runId"`
	PID     *int       `json:"processPid"`
	Context runContext `json:"contextSnapshot"`
	// Result is nil in lists, and for a run that left no output.
	Result *runResult `json:"resultJson"`
}

// runContext is why a run was woken, under upstream's names.
type runContext struct {
	IssueID       core.IssueID     `json:"issueId,omitzero"`
	TaskID        core.IssueID     `json:"taskId,omitzero"`
	TaskKey       core.IssueID     `json:"taskKey,omitzero"`
	Reason        string           `json:"wakeReason"`
	Source        heartbeat.Source `json:"wakeSource"`
	Trigger       string           `json:"wakeTriggerDetail"`
	CommentID     core.CommentID   `json:"commentId,omitzero"`
	WakeCommentID core.CommentID   `json:"wakeCommentId,omitzero"`
	CommentIDs    []core.CommentID `json:"wakeCommentIds,omitzero"`
	ApprovalID    core.ApprovalID  `json:"approvalId,omitzero"`
}

type runResult struct {
	Summary string `json:"summary"`
	Stdout  string `json:"stdout"`
	Stderr  string `json:"stderr"`
}

func runOf(r heartbeat.Run) runView {
	why := runContext{IssueID: r.IssueID, TaskID: r.IssueID, TaskKey: r.IssueID, Reason: r.WakeReason, Source: r.Source, Trigger: r.Trigger}
	for _, cause := range r.Causes {
		if id := cause.CommentID; !id.IsZero() {
			why.CommentID, why.WakeCommentID, why.CommentIDs = id, id, append(why.CommentIDs, id)
		}
		why.ApprovalID = cmp.Or(cause.ApprovalID, why.ApprovalID)
	}
	v := runView{Run: r, RunID: r.ID, Context: why}
	if r.Process.PID != 0 {
		v.PID = new(r.Process.PID)
	}
	if result := (runResult{r.Summary, r.StdoutExcerpt, r.StderrExcerpt}); result != (runResult{}) {
		v.Result = &result
	}
	return v
}

type liveRun struct {
	runView
	AgentName   string `json:"agentName"`
	AdapterType string `json:"adapterType"`
}

type liveQuery struct {
	core.Page[core.RunID]
	// MinCount fills a shorter list up with the latest finished runs.
	MinCount int `json:"minCount"`
}

const defaultLiveRuns = 50

type runEventQuery struct {
	AfterSeq int `json:"afterSeq"`
	Limit    int `json:"limit"`
}

type runEvent struct {
	heartbeat.Event
	// Number is Seq, since upstream's events have numbers for ids.
	Number int `json:"id"`
}

type runLog struct {
	RunID   core.RunID `json:"runId"`
	Content string     `json:"content"`
	Next    int64      `json:"nextOffset,omitzero"`
}

type runIssue struct {
	issue.Ref
	IssueID core.IssueID `json:"issueId"`
}

func endedStatuses() []heartbeat.Status {
	return []heartbeat.Status{heartbeat.Succeeded, heartbeat.Failed, heartbeat.Cancelled, heartbeat.TimedOut, heartbeat.Interrupted}
}

func (s *server) runRoutes() {
	addRoute(s, "GET ~/heartbeat-runs", "List runs", func(c *call, q heartbeat.Query) ([]runView, error) {
		q.CompanyID = c.company
		runs, err := s.Runs.List(c, q)
		return sliceutil.Map(runs, runOf), err
	})
	addRoute(s, "GET ~/live-runs", "List live runs", s.liveRuns)
	addRoute(s, "GET /heartbeat-runs/{runId}", "Get a run", func(c *call, _ none) (runView, error) {
		r, err := s.Runs.Get(c, c.id)
		return runOf(r), err
	})
	addRoute(s, "POST /heartbeat-runs/{runId}/cancel", "Cancel a run", func(c *call, _ none) (runView, error) {
		r, err := s.Runs.Cancel(c, c.id)
		return runOf(r), err
	})
	addRoute(s, "GET /heartbeat-runs/{runId}/events", "List a run's events", func(c *call, in runEventQuery) ([]runEvent, error) {
		q := heartbeat.EventQuery{RunID: c.id, AfterSeq: in.AfterSeq,
			Limit: in.Limit}
		events, err := s.Runs.Events(c, q)
		return sliceutil.Map(events, func(e heartbeat.Event) runEvent { return runEvent{e, e.Seq} }), err
	})
	addRoute(s, "GET /heartbeat-runs/{runId}/log", "Read a run's log", func(c *call, in heartbeat.LogRange) (runLog, error) {
		page, err := s.Runs.ReadLog(c, c.id, in)
		out := runLog{RunID: c.id, Content: page.Content}
		if page.More {
			out.Next = page.Next
		}
		return out, err
	})
	addRoute(s, "GET /heartbeat-runs/{runId}/issues", "List a run's issues", func(c *call, _ none) ([]runIssue, error) {
		refs, err := s.Runs.Issues(c, c.id)
		return sliceutil.Map(refs, func(ref issue.Ref) runIssue { return runIssue{ref, ref.ID} }), err
	})
	addRoute(s, "GET /issues/{issueId}/runs", "List an issue's runs", func(c *call, q heartbeat.Query) ([]runView, error) {
		_, runs, err := s.issueRuns(c, q)
		return sliceutil.Map(runs, runOf), err
	})
	addRoute(s, "GET /issues/{issueId}/tool-calls", "List an issue's tool calls", func(c *call, q heartbeat.ToolCallQuery) ([]heartbeat.Event, error) {
		q.IssueID = c.issue
		return s.Runs.ToolCalls(c, q)
	})
	addRoute(s, "GET /issues/{issueId}/live-runs", "List an issue's live runs", s.issueLiveRuns)
	addRoute(s, "GET /issues/{issueId}/active-run", "Get an issue's active run", s.activeRun)
}

func (s *server) liveRuns(c *call, in liveQuery) ([]liveRun, error) {
	in.Limit = cmp.Or(in.Limit, defaultLiveRuns)
	in.MaxBytes = 0 // it joins two lists, so it cannot be continued from a row
	runs, err := s.Runs.List(c, heartbeat.Query{Page: in.Page, CompanyID: c.company, Statuses: heartbeat.LiveStatuses()})
	if want := min(in.MinCount, in.Size()); err == nil && want > len(runs) {
		var ended []heartbeat.Run
		ended, err = s.Runs.List(c, heartbeat.Query{Limit: want - len(runs), CompanyID: c.company, Statuses: endedStatuses()})
		runs = append(runs, ended...)
	}
	if err != nil {
		return nil, err
	}
	return s.withAgents(c, runs)
}

// withAgents names the agents of some runs of one company.
func (s *server) withAgents(c *call, runs []heartbeat.Run) ([]liveRun, error) {
	if len(runs) == 0 {
		return nil, nil
	}
	staff, err := s.loadCompanyAgents(c, runs[0].CompanyID, true)
	return sliceutil.Map(runs, func(r heartbeat.Run) liveRun {
		return liveRun{runOf(r), staff[r.AgentID].Name, staff[r.AgentID].AdapterType}
	}), err
}

// issueRuns returns the path's issue, and the runs woken for it that q selects.
func (s *server) issueRuns(c *call, q heartbeat.Query) (issue.Issue, []heartbeat.Run, error) {
	is, err := s.Issues.Get(c, c.issue)
	if err != nil {
		return is, nil, err
	}
	q.CompanyID, q.Issues = is.CompanyID, []core.IssueID{is.ID}
	runs, err := s.Runs.List(c, q)
	return is, runs, err
}

// issueLiveRuns includes a run that was woken for something else and checked the issue out.
func (s *server) issueLiveRuns(c *call, _ none) ([]liveRun, error) {
	is, runs, err := s.issueRuns(c, heartbeat.Query{Statuses: heartbeat.LiveStatuses()})
	if err == nil && !is.LiveRunID.IsZero() && !slices.ContainsFunc(runs, func(r heartbeat.Run) bool { return r.ID == is.LiveRunID }) {
		var holder heartbeat.Run
		holder, err = s.Runs.Get(c, is.LiveRunID)
		runs = append(runs, holder)
	}
	if err != nil {
		return nil, err
	}
	return s.withAgents(c, runs)
}

func (s *server) activeRun(c *call, _ none) (*liveRun, error) {
	is, err := s.Issues.Get(c, c.issue)
	if err != nil || is.LiveRunID.IsZero() {
		return nil, err
	}
	r, err := s.Runs.Get(c, is.LiveRunID)
	if err != nil {
		return nil, err
	}
	a, err := s.Agents.Get(c, r.AgentID)
	return &liveRun{runOf(r), a.Name, a.AdapterType}, err
}

type skippedWake struct {
	Status  string       `json:"status"`
	Reason  string       `json:"reason"`
	Message string       `json:"message"`
	IssueID core.IssueID `json:"issueId"`
}

func (s *server) wakeRoutes() {
	addRoute(s, "POST /agents/{agentId}/wakeup", "Wake an agent", s.wakeAgent).withStatuses(http.StatusAccepted)
	addRoute(s, "POST /agents/{agentId}/heartbeat/invoke", "Invoke a heartbeat", s.wakeAgent).withStatuses(http.StatusAccepted)
}

func (s *server) wakeAgent(c *call, req heartbeat.Request) (out wire.Either[runView, skippedWake], err error) {
	var payload struct {
		IssueID core.IssueID `json:"issueId"`
	}
	if bytes.HasPrefix(req.Payload, []byte("{")) && wire.Unmarshal(req.Payload, &payload) != nil {
		return out, core.Invalid("payload.issueId", "must be a UUID")
	}
	req.IssueID = cmp.Or(req.IssueID, payload.IssueID)
	r, err := s.Runs.Wake(c, c.agent, req)
	if errors.Is(err, heartbeat.ErrSkipped) {
		out.B = &skippedWake{"skipped", "wakeup_skipped", err.Error(), req.IssueID}
		return out, nil
	}
	out.A = new(runOf(r))
	return out, err
}
