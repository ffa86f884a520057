package storetest

import (
	"testing"

	"github.com/paperclip/paperclip/core"
	"github.com/paperclip/paperclip/heartbeat"
	"github.com/paperclip/paperclip/heartbeat/routine"
	"github.com/paperclip/paperclip/issue"
	"github.com/paperclip/paperclip/store"
)

func testScheduleQueries(t *testing.T, s store.Store) {
	c, other, ann, project := newCompany(), newCompany(), core.NewID[core.AgentID](), core.NewID[core.ProjectID]()
	id, on := core.NewID[routine.ID](), core.NewID[core.IssueID]()
	seedRows(t, s, s.Pools(), other, []heartbeat.Pool{{Name: "a"}})
	seedRows(t, s, s.Routines(), other, []routine.Routine{{AssigneeID: ann, ProjectID: project}})
	seedRows(t, s, s.Triggers(), other, []routine.Trigger{{PublicID: "cd"}})

	pools := seedRows(t, s, s.Pools(), c, []heartbeat.Pool{{Name: "b"}, {}, {Name: "a"}})
	pools(heartbeat.PoolQuery{CompanyID: c}, 1, 2, 0)
	pools(heartbeat.PoolQuery{CompanyID: c, Named: true}, 2, 0)

	seedRows(t, s, s.Timers(), c, []heartbeat.Timer{{AgentID: ann, Name: "b"}, {}, {AgentID: ann, Name: "a"}})(heartbeat.TimerQuery{AgentID: ann}, 2, 0)

	routines := seedRows(t, s, s.Routines(), c, []routine.Routine{{}, {AssigneeID: ann}, {ProjectID: project}})
	routines(routine.Query{CompanyID: c}, 0, 1, 2)
	routines(routine.Query{CompanyID: c, AssigneeID: ann}, 1)
	routines(routine.Query{CompanyID: c, ProjectID: project}, 2)

	triggers := seedRows(t, s, s.Triggers(), c, []routine.Trigger{{RoutineID: id}, {PublicID: "ab"}, {RoutineID: id}})
	triggers(routine.TriggerQuery{CompanyID: c}, 0, 1, 2)
	triggers(routine.TriggerQuery{RoutineID: id}, 0, 2)
	triggers(routine.TriggerQuery{PublicID: "ab"}, 1)
	triggers(routine.TriggerQuery{CompanyID: c, PublicID: "cd"})

	firings := seedRows(t, s, s.Firings(), c, []routine.Firing{{RoutineID: id, IssueID: on, Created: true}, {Created: true}, {RoutineID: id, IssueID: on}})
	firings(routine.FiringQuery{RoutineID: id}, 2, 0)
	firings(routine.FiringQuery{Created: on}, 0)
}

func testRecoveryQueries(t *testing.T, s store.Store) {
	c, ann := newCompany(), core.NewID[core.AgentID]()
	rows := []issue.Issue{
		{Identifier: "A-0", AssigneeID: ann}, {Identifier: "A-1", AssigneeID: ann}, {Identifier: "A-2", AssigneeID: ann},
		{Identifier: "A-3", AssigneeID: ann, LiveRunID: core.NewID[core.RunID]()}, {Identifier: "A-4", AssigneeID: ann, Escalation: issue.ToBoard},
		{Identifier: "A-5", AssigneeUserID: "bo", CompletedAt: timeAt(1)}, {Identifier: "A-6", CompletedAt: timeAt(2)},
	}
	rows[5].UpdatedAt, rows[6].UpdatedAt = timeAt(3), timeAt(3)
	issues := seedRows(t, s, s.Issues(), c, rows)
	runs := seedRows(t, s, s.Runs(), c, []heartbeat.Run{
		{IssueID: rows[0].ID, AgentID: ann, DueAt: timeAt(1)}, {IssueID: rows[1].ID, AgentID: ann}, {IssueID: rows[2].ID, DueAt: timeAt(1)},
		{FinishedAt: timeAt(2), LogBytes: 1}, {FinishedAt: timeAt(1), EventCount: 1}, {FinishedAt: timeAt(3), LogBytes: 1},
		{FinishedAt: timeAt(1)}, {FinishedAt: timeAt(1), LogBytes: 1, PrunedAt: timeAt(2)}, {LogBytes: 1},
	})
	runs(heartbeat.Query{CompanyID: c, PrunableBy: timeAt(2)}, 4, 3)
	issues(issue.Query{CompanyID: c, Sort: issue.ByID, Unattended: true}, 1, 2)
	issues(issue.Query{CompanyID: c, Escalated: true}, 4)
	issues(issue.Query{CompanyID: c, AnyUser: true}, 5)
	issues(issue.Query{CompanyID: c, CompletedSince: timeAt(2)}, 6)
}
