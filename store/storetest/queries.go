package storetest

import (
	"strings"
	"testing"
	"time"

	"github.com/paperclip/paperclip/agent"
	"github.com/paperclip/paperclip/budget"
	"github.com/paperclip/paperclip/company"
	"github.com/paperclip/paperclip/core"
	"github.com/paperclip/paperclip/heartbeat"
	"github.com/paperclip/paperclip/issue"
	"github.com/paperclip/paperclip/store"
)

func testCompanyQueries(t *testing.T, s store.Store) {
	c, other, boss := newCompany(), newCompany(), core.NewID[core.AgentID]()
	seedRows(t, s, s.Companies(), other, []company.Company{{Record: core.Record[core.CompanyID]{ID: other}, IssuePrefix: "OTH"}})
	seedRows(t, s, s.Members(), other, []company.Member{{UserID: "cy"}})
	seedRows(t, s, s.Goals(), other, []company.Goal{{}})
	seedRows(t, s, s.Projects(), other, []company.Project{{URLKey: "a"}})
	seedRows(t, s, s.Agents(), other, []agent.Agent{{URLKey: "a", ReportsTo: boss}})
	seedRows(t, s, s.Keys(), other, []agent.Key{{UserID: "ann"}})

	members := seedRows(t, s, s.Members(), c, []company.Member{
		{CreatedAt: timeAt(5), UserID: "ann", Role: company.Owner}, {UserID: "bo"},
	})
	members(company.MemberQuery{CompanyID: c}, 1, 0)
	members(company.MemberQuery{CompanyID: c, Role: company.Owner}, 0)

	companies := seedRows(t, s, s.Companies(), c, []company.Company{{Record: core.Record[core.CompanyID]{ID: c}, IssuePrefix: "ACM"}})
	companies(company.Query{IssuePrefix: "ACM"}, 0)
	companies(company.Query{Member: "ann"}, 0)
	companies(company.Query{Member: "cy", CompanyID: c})

	above := core.NewID[core.GoalID]()
	goals := seedRows(t, s, s.Goals(), c, []company.Goal{{}, {ParentID: above}})
	goals(company.GoalQuery{CompanyID: c}, 0, 1)
	goals(company.GoalQuery{CompanyID: c, Roots: true}, 0)
	goals(company.GoalQuery{CompanyID: c, Parents: []core.GoalID{above}}, 1)

	projects := seedRows(t, s, s.Projects(), c, []company.Project{{URLKey: "b"}, {URLKey: "c", ArchivedAt: timeAt(1)}, {URLKey: "a"}})
	projects(company.ProjectQuery{CompanyID: c}, 0, 2)
	projects(company.ProjectQuery{CompanyID: c, IncludeArchived: true}, 0, 1, 2)
	projects(company.ProjectQuery{CompanyID: c, URLKey: "a"}, 2)

	agents := seedRows(t, s, s.Agents(), c, []agent.Agent{
		{URLKey: "b", Status: agent.Idle, ReportsTo: boss}, {URLKey: "a", Status: agent.Terminated}, {URLKey: "a", Status: agent.Idle},
	})
	agents(agent.Query{CompanyID: c}, 0, 2)
	agents(agent.Query{CompanyID: c, URLKey: "a", IncludeTerminated: true}, 1, 2)
	agents(agent.Query{CompanyID: c, URLKeys: []string{"a", "z"}}, 2)
	agents(agent.Query{CompanyID: c, ReportsTo: boss}, 0)
	counts, err := s.CountAgents(t.Context(), c)
	requireNoError(t, err)
	assertEqual(t, "CountAgents", counts, map[agent.Status]int{agent.Idle: 2, agent.Terminated: 1})

	keys := seedRows(t, s, s.Keys(), c, []agent.Key{{AgentID: boss}, {UserID: "ann"}})
	keys(agent.KeyQuery{CompanyID: c}, 0, 1)
	keys(agent.KeyQuery{CompanyID: c, AgentID: boss}, 0)
	keys(agent.KeyQuery{CompanyID: c, UserID: "ann"}, 1)
	sessions := seedRows(t, s, s.Sessions(), c, []agent.Session{{UserID: "ann", ExpiresAt: time.UnixMilli(1000)}, {UserID: "bo", ExpiresAt: time.UnixMilli(2000)}})
	sessions(agent.SessionQuery{UserID: "bo"}, 1)
	sessions(agent.SessionQuery{ExpiredBy: time.UnixMilli(1000)}, 0)
	seedRows(t, s, s.Keys(), core.CompanyID{}, []agent.Key{{UserID: "ann"}, {UserID: "bo"}})(agent.KeyQuery{Operators: true, UserID: "ann"}, 0)
}

func testIssueQueries(t *testing.T, s store.Store) {
	c, ann, label := newCompany(), core.NewID[core.AgentID](), core.NewID[issue.LabelID]()
	project, goal := core.NewID[core.ProjectID](), core.NewID[core.GoalID]()
	r := make([]core.Record[core.IssueID], 5)
	for i, updated := range []int{3, 1, 2, 2, 9} {
		r[i] = newRecord[core.IssueID](c)
		r[i].UpdatedAt = timeAt(updated)
	}
	seedRows(t, s, s.Issues(), newCompany(), []issue.Issue{{Identifier: "O-1", Title: "Größe", AssigneeID: ann, ProjectID: project, ParentID: r[0].ID}})
	seedRows(t, s, s.Comments(), c, []issue.Comment{{IssueID: r[3].ID, AuthorAgentID: ann, Body: "a needle here"}})
	long := strings.Repeat("é", 2*issue.BriefDescription)
	list := seedRows(t, s, s.Issues(), c, []issue.Issue{
		{Record: r[0], Identifier: "A-1", Title: "GRÖßE ПРИВЕТ", Status: issue.Todo, Priority: issue.Low, AssigneeID: ann, GoalID: goal},
		{Record: r[1], Identifier: "A-2", Title: `100% a_b [x] *? \ it's`, Status: issue.Done, Priority: issue.High, ParentID: r[0].ID, CreatedByAgentID: ann},
		{Record: r[2], Identifier: "A-3", Description: long + " haystack", Priority: issue.Low, ParentID: r[1].ID, AssigneeUserID: "bo", Labels: []issue.LabelID{label}},
		{Record: r[3], Identifier: "A-4", Title: "1000 axb", Priority: issue.Low, ProjectID: project, OriginKind: "routine", OriginID: "7"},
		{Record: r[4], Identifier: "A-5", HiddenAt: timeAt(1)},
	})
	issues := func(q issue.Query, want ...int) {
		t.Helper()
		q.CompanyID = c
		list(q, want...)
	}
	issues(issue.Query{}, 1, 0, 3, 2)
	issues(issue.Query{Reverse: true}, 2, 3, 0, 1)
	issues(issue.Query{Sort: issue.ByUpdate}, 0, 3, 2, 1)
	issues(issue.Query{Sort: issue.ByID, IncludeHidden: true}, 0, 1, 2, 3, 4)
	issues(issue.Query{Sort: issue.ByID, Reverse: true}, 3, 2, 1, 0)
	issues(issue.Query{Statuses: []issue.Status{issue.Todo, issue.Done}}, 1, 0)
	issues(issue.Query{IDs: []core.IssueID{r[2].ID, r[0].ID}}, 0, 2)
	issues(issue.Query{Identifier: "A-2"}, 1)
	issues(issue.Query{AssigneeID: ann}, 0)
	issues(issue.Query{NoAgent: true}, 1, 3, 2)
	issues(issue.Query{AssigneeUserID: "bo"}, 2)
	issues(issue.Query{ParticipantID: ann}, 1, 0, 3)
	issues(issue.Query{ProjectID: project}, 3)
	issues(issue.Query{GoalID: goal}, 0)
	issues(issue.Query{NoGoal: true}, 1, 3, 2)
	issues(issue.Query{ParentID: r[0].ID}, 1)
	issues(issue.Query{DescendantOf: r[0].ID}, 1, 2)
	issues(issue.Query{LabelID: label}, 2)
	issues(issue.Query{OriginKind: "routine"}, 3)
	issues(issue.Query{OriginID: "7"}, 3)
	issues(issue.Query{UpdatedSince: timeAt(2)}, 0, 3, 2)
	for search, want := range map[string][]int{
		"größe привет": {0}, "a-2": {1}, "100%": {1}, "a_b": {1}, "[x]": {1}, "*?": nil, `\`: nil, "IT'S": {1}, "]": nil,
		"HAYSTACK": {2}, "needle 1000": {3}, "needle haystack": nil, "xb": nil, "(": nil, "?0": nil, "^": nil,
	} {
		issues(issue.Query{Search: search}, want...)
	}
	last, err := s.Issues().List(t.Context(), issue.Query{CompanyID: c, Offset: 3, Brief: true})
	requireNoError(t, err)
	if len(last) != 1 || !strings.HasPrefix(last[0].Description, long[:2*(issue.BriefDescription+1)]) {
		t.Errorf("with Offset and Brief, got %.200v", last)
	}
}

func testAttachmentQueries(t *testing.T, s store.Store) {
	c, on, other := newCompany(), core.NewID[core.IssueID](), core.NewID[core.IssueID]()
	seedRows(t, s, s.Labels(), newCompany(), []issue.Label{{Name: "a"}})
	seedRows(t, s, s.Labels(), c, []issue.Label{{Name: "é"}, {Name: "b"}, {Name: "it's"}})(issue.LabelQuery{CompanyID: c}, 1, 2, 0)

	comments := seedRows(t, s, s.Comments(), c, []issue.Comment{{IssueID: on, Number: 10}, {IssueID: other, Number: 1}, {IssueID: on, Number: 9}})
	comments(issue.CommentQuery{IssueID: on}, 0, 2)
	comments(issue.CommentQuery{IssueID: on, Oldest: true}, 2, 0)

	documents := seedRows(t, s, s.Documents(), c, []issue.Document{{IssueID: on, Name: "plan"}, {IssueID: other}, {IssueID: on, Name: "notes"}})
	documents(issue.DocumentQuery{IssueID: on, Brief: true}, 2, 0)

	revisions := seedRows(t, s, s.Revisions(), c, []issue.Revision{
		{IssueID: on, Name: "plan", Number: 1}, {IssueID: on, Name: "notes", Number: 1}, {IssueID: on, Name: "plan", Number: 2}, {IssueID: other, Name: "plan"},
	})
	revisions(issue.RevisionQuery{IssueID: on, Name: "plan"}, 2, 0)

	products := seedRows(t, s, s.WorkProducts(), c, []issue.WorkProduct{
		{IssueID: on}, {IssueID: other}, {IssueID: on, IsPrimary: true},
	})
	products(issue.WorkProductQuery{IssueID: on}, 0, 2)
	products(issue.WorkProductQuery{IssueID: on, Primary: true}, 2)
}

func testCostQueries(t *testing.T, s store.Store) {
	c, root := newCompany(), core.NewID[core.IssueID]()
	tree := []issue.Issue{{Record: core.Record[core.IssueID]{ID: root}, Identifier: "A-1"}, {Identifier: "A-2", ParentID: root}}
	seedRows(t, s, s.Issues(), c, tree)
	ann := budget.Subject{AgentID: core.NewID[core.AgentID](), IssueID: root}
	bo := budget.Subject{AgentID: core.NewID[core.AgentID](), IssueID: tree[1].ID, ProjectID: core.NewID[core.ProjectID](), RunID: core.NewID[core.RunID]()}
	cost := func(of budget.Subject, spend core.Money, when int) budget.Cost {
		return budget.Cost{Subject: of, Spend: spend, Input: core.MaxTokens, OccurredAt: timeAt(when)}
	}
	seedRows(t, s, s.Costs(), newCompany(), []budget.Cost{cost(ann, 100, 1)})
	costs := seedRows(t, s, s.Costs(), c, []budget.Cost{cost(ann, 1, 3), cost(bo, 20, 1), cost(budget.Subject{AgentID: ann.AgentID}, 4, 2)})
	costs(budget.Query{CompanyID: c}, 0, 2, 1)
	costs(budget.Query{CompanyID: c, AgentID: ann.AgentID}, 0, 2)
	costs(budget.Query{CompanyID: c, ProjectID: bo.ProjectID}, 1)
	costs(budget.Query{CompanyID: c, RunID: bo.RunID}, 1)
	costs(budget.Query{CompanyID: c, Tree: root}, 0, 1)
	costs(budget.Query{CompanyID: c, From: timeAt(2), To: timeAt(2)}, 2)
	totals, err := s.SumCosts(t.Context(), budget.Query{CompanyID: c}, budget.ByAgent)
	requireNoError(t, err)
	assertEqual(t, "SumCosts", totals, []budget.Total{
		{AgentID: bo.AgentID, Spend: 20, Input: core.MaxTokens},
		{AgentID: ann.AgentID, Spend: 5, Input: 2 * core.MaxTokens},
	})

	seedRows(t, s, s.Accounts(), newCompany(), []budget.Account{{}})
	seedRows(t, s, s.Accounts(), c, []budget.Account{{}, {}})(budget.AccountQuery{CompanyID: c}, 0, 1)
}

func testRunQueries(t *testing.T, s store.Store) {
	c, ann, on := newCompany(), core.NewID[core.AgentID](), core.NewID[core.IssueID]()
	node, run := core.NewID[heartbeat.NodeID](), core.NewID[core.RunID]()
	seedRows(t, s, s.Runs(), newCompany(), []heartbeat.Run{{AgentID: ann, IssueID: on, Status: heartbeat.Queued, DueAt: timeAt(1)}})
	runs := seedRows(t, s, s.Runs(), c, []heartbeat.Run{
		{AgentID: ann, IssueID: on, Status: heartbeat.Succeeded, FinishedAt: timeAt(1), NodeID: node},
		{AgentID: ann, Status: heartbeat.Queued, DueAt: timeAt(2), Priority: issue.Low},
		{IssueID: on, Status: heartbeat.Queued, DueAt: timeAt(3), Priority: issue.High},
		{Status: heartbeat.Queued, DueAt: timeAt(1), Priority: issue.Low},
		{Status: heartbeat.ScheduledRetry, Waiting: heartbeat.NotYetDue, DueAt: timeAt(9), Priority: issue.High},
	})
	runs(heartbeat.Query{CompanyID: c, Brief: true}, 4, 3, 2, 1, 0)
	runs(heartbeat.Query{CompanyID: c, AgentID: ann}, 1, 0)
	runs(heartbeat.Query{CompanyID: c, Issues: []core.IssueID{on}}, 2, 0)
	runs(heartbeat.Query{CompanyID: c, NoIssue: true}, 4, 3, 1)
	runs(heartbeat.Query{CompanyID: c, Statuses: []heartbeat.Status{heartbeat.Queued}}, 3, 2, 1)
	runs(heartbeat.Query{CompanyID: c, Statuses: []heartbeat.Status{heartbeat.ScheduledRetry, heartbeat.Succeeded}}, 4, 0)
	runs(heartbeat.Query{CompanyID: c, Waiting: heartbeat.NotYetDue}, 4)
	runs(heartbeat.Query{NodeID: node}, 0)
	runs(heartbeat.Query{CompanyID: c, Upcoming: true}, 3, 1, 2, 4)
	runs(heartbeat.Query{CompanyID: c, DueBy: timeAt(3)}, 2, 1, 3)

	states := seedRows(t, s, s.States(), c, []heartbeat.State{{DueAt: timeAt(3), Pending: 1}, {}, {DueAt: timeAt(2)}, {DueAt: timeAt(8), Pending: 2}})
	states(heartbeat.StateQuery{DueBy: timeAt(3)}, 2, 0)
	states(heartbeat.StateQuery{Pending: true}, 0, 3)
	earlier := newCompany()
	seedRows(t, s, s.States(), earlier, []heartbeat.State{{DueAt: timeAt(1)}, {DueAt: timeAt(9)}})
	for now, want := range map[int]heartbeat.DueWork{
		0: {Next: timeAt(1)}, 2: {Ready: []core.CompanyID{earlier, c}, Next: timeAt(3)}, 9: {Ready: []core.CompanyID{earlier, c}},
	} {
		agenda, err := s.Agenda(t.Context(), timeAt(now))
		requireNoError(t, err)
		assertEqual(t, "Agenda", agenda, want)
	}

	before, err := s.CountLiveRuns(t.Context())
	requireNoError(t, err)
	seedRows(t, s, s.Runs(), earlier, []heartbeat.Run{{Status: heartbeat.Queued}, {Status: heartbeat.Queued}, {Status: heartbeat.Failed, FinishedAt: timeAt(1)}})
	after, err := s.CountLiveRuns(t.Context())
	requireNoError(t, err)
	before[heartbeat.Queued] += 2
	assertEqual(t, "CountLiveRuns", after, before)

	conversations := seedRows(t, s, s.Conversations(), c, []heartbeat.Conversation{{AgentID: ann}, {IssueID: on}, {AgentID: ann, IssueID: on}})
	conversations(heartbeat.ConversationQuery{AgentID: ann}, 0, 2)
	conversations(heartbeat.ConversationQuery{IssueID: on}, 1, 2)

	events := seedRows(t, s, s.RunEvents(), c, []heartbeat.Event{{RunID: run, Seq: 10}, {Seq: 4}, {RunID: run, Seq: 2}, {RunID: run, Seq: 3}})
	events(heartbeat.EventQuery{RunID: run, AfterSeq: 2}, 3, 0)

	blocks := seedRows(t, s, s.LogBlocks(), c, []heartbeat.LogBlock{{RunID: run, Start: 10, Stop: 20}, {RunID: run, Stop: 10}, {RunID: run, Start: 20, Stop: 30}, {Stop: 30}})
	blocks(heartbeat.LogQuery{RunID: run, From: 9, To: 21}, 1, 0, 2)
	blocks(heartbeat.LogQuery{RunID: run, From: 10, To: 20}, 0)
}
