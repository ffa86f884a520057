package bulk

import (
	"context"
	"encoding/json"
	"fmt"
	"math"
	"math/rand/v2"
	"time"

	"github.com/paperclip/paperclip"
	"github.com/paperclip/paperclip/agent"
	"github.com/paperclip/paperclip/budget"
	"github.com/paperclip/paperclip/company"
	"github.com/paperclip/paperclip/company/approval"
	"github.com/paperclip/paperclip/core"
	"github.com/paperclip/paperclip/heartbeat"
	"github.com/paperclip/paperclip/internal/kernel"
	"github.com/paperclip/paperclip/issue"
)

const (
	span = 365 * 24 * time.Hour
	// batch is how many issues a transaction holds. No tree reaches past one.
	batch = 2000
)

// firm is a company that is being filled.
type firm struct {
	Landmarks
	db           paperclip.Store
	rand         *rand.Rand
	now          time.Time
	issues, runs int

	prefix   string
	agents   []agent.Agent
	goals    []core.GoalID
	projects []company.Project
	labels   []issue.LabelID

	deepest, largest int
	counts           map[issue.Status]int
	accounts         map[budget.AccountID]budget.Account
	days             map[string]heartbeat.Day
	latest           map[core.AgentID]heartbeat.Run
}

func record[K core.Key](f *firm, id K, at time.Time) core.Record[K] {
	return core.Record[K]{ID: id, CompanyID: f.Company, CreatedAt: at, UpdatedAt: at}
}

func fresh[K core.Key](f *firm, at time.Time) core.Record[K] { return record(f, core.NewID[K](), at) }

func (f *firm) oneIn(n int) bool { return f.rand.IntN(n) == 0 }

// live writes the history, and then the totals that follow from it.
func (f *firm) live(ctx context.Context) error {
	f.counts, f.accounts = map[issue.Status]int{}, map[budget.AccountID]budget.Account{}
	f.days, f.latest = map[string]heartbeat.Day{}, map[core.AgentID]heartbeat.Run{}
	for from := 0; from < f.issues; from += batch {
		err := f.db.Update(ctx, f.Company, func(ctx context.Context) error {
			f.writeIssues(ctx, from, min(from+batch, f.issues))
			return nil
		})
		if err != nil {
			return err
		}
	}
	return f.db.Update(ctx, f.Company, f.writeTotals)
}

func (f *firm) writeIssues(ctx context.Context, from, to int) {
	issues := make([]issue.Issue, to-from)
	roots, sizes := make([]int, len(issues)), make([]int, len(issues))
	for i := range issues {
		is := &issues[i]
		*is, roots[i] = f.draft(from+i), i
		if p := i - 1 - f.skewed(max(i, 1)); p >= 0 && f.rand.IntN(5) < 3 && issues[p].RequestDepth < issue.MaxDepth/2 {
			parent := &issues[p]
			is.ParentID, is.RequestDepth, is.ProjectID, is.GoalID = parent.ID, parent.RequestDepth+1, parent.ProjectID, parent.GoalID
			roots[i] = roots[p]
			if !is.Status.Closed() {
				parent.OpenChildren++
			}
		}
		sizes[roots[i]]++
		if sizes[roots[i]] > f.largest {
			f.largest, f.Root = sizes[roots[i]], issues[roots[i]].ID
		}
		if is.RequestDepth >= f.deepest {
			f.deepest, f.Issue, f.Identifier = is.RequestDepth, is.ID, is.Identifier
		}
		f.work(ctx, is)
	}
	for _, is := range issues {
		f.counts[is.Status]++
		f.db.Issues().Put(ctx, is)
	}
}

// draft returns the issue that follows n others.
func (f *firm) draft(n int) issue.Issue {
	at := f.now.Add(-time.Hour - span/time.Duration(f.issues)*time.Duration(f.issues-1-n)).Truncate(time.Millisecond)
	is := issue.Issue{
		Record: fresh[core.IssueID](f, at), Identifier: fmt.Sprintf("%s-%d", f.prefix, n+1), Number: n + 1,
		Title: f.title(3 + f.rand.IntN(6)), Description: f.prose(f.skewed(160)), Status: issue.Done, StatusVersion: 3,
		Priority: []issue.Priority{issue.Medium, issue.High, issue.Low, issue.Critical}[f.skewed(4)], WorkMode: issue.Standard,
		AssigneeID: f.agents[f.skewed(len(f.agents))].ID, OriginKind: "manual",
	}
	is.CreatedByUserID = f.User
	if !f.oneIn(3) {
		is.CreatedByUserID, is.CreatedByAgentID = "", f.agents[f.skewed(len(f.agents))].ID
	}
	if p := f.projects[f.skewed(len(f.projects))]; !f.oneIn(5) {
		is.ProjectID, is.GoalID = p.ID, p.Goals[0]
	}
	if f.oneIn(10) {
		is.BillingCode = fmt.Sprint("client-", 1+f.skewed(5))
	}
	if f.oneIn(2) {
		is.Labels = []issue.LabelID{f.labels[f.skewed(len(f.labels)-1)]}
	}
	if n%(f.issues/3+1) == 0 {
		is.Title, is.Labels = is.Title+" "+f.RareWord, append(is.Labels, f.RareLabel)
	}
	if f.oneIn(50) {
		is.Title += " " + f.MiddlingWord
	}
	// Half of the latest issues are open, and a few old ones: about 1,800 of 100,000.
	if recent := float64(f.issues-n) < 10*math.Sqrt(float64(f.issues)); recent && f.oneIn(2) || f.oneIn(500) {
		f.leaveOpen(&is)
	} else if f.oneIn(20) {
		is.Status = issue.Cancelled
	}
	return is
}

// leaveOpen has an issue wait for a person.
func (f *firm) leaveOpen(is *issue.Issue) {
	is.Status = issue.OpenStatuses()[f.skewed(5)]
	switch {
	case is.Status == issue.Backlog:
	case is.Status == issue.Blocked:
		is.UnblockDescriptor = json.RawMessage(`{"owner":"board","action":"Sign the contract."}`)
	case f.oneIn(4):
		is.Escalation, is.EscalationReason = issue.ToBoard, string(heartbeat.NoProgress)
	case is.Status == issue.Todo && f.oneIn(2):
		is.AssigneeID = core.AgentID{}
	default:
		is.AssigneeID, is.AssigneeUserID = core.AgentID{}, f.User
	}
}

// work writes all that happened on an issue.
func (f *firm) work(ctx context.Context, is *issue.Issue) {
	f.audit(ctx, "issue.created", is.Entity(), is.CreatedAt, kernel.Attrs{"identifier": is.Identifier, "title": is.Title})
	runs := f.runs*is.Number/f.issues - f.runs*(is.Number-1)/f.issues
	for range runs {
		f.run(ctx, is, 50*time.Minute/time.Duration(runs))
	}
	if f.oneIn(20) {
		f.comment(ctx, is, issue.Comment{AuthorType: core.Operator(f.User).Kind, AuthorUserID: f.User})
	}
	if is.Number%(f.issues/5+1) == 1 {
		f.comment(ctx, is, issue.Comment{AuthorType: core.Operator(f.QuietUser).Kind, AuthorUserID: f.QuietUser})
	}
	if is.CreatedByUserID != "" && f.oneIn(2) {
		f.db.Marks().Put(ctx, issue.Mark{
			Record:  record(f, core.DeriveID[issue.MarkID](is.ID, string(f.User)), is.UpdatedAt),
			IssueID: is.ID, UserID: f.User, ReadAt: is.UpdatedAt, CommentsRead: is.CommentCount,
		})
	}
	if f.oneIn(40) {
		f.ask(ctx, is)
	}
	switch is.Status {
	case issue.Done:
		is.CompletedAt = is.UpdatedAt
	case issue.Cancelled:
		is.CancelledAt = is.UpdatedAt
	}
}

// ask writes an approval and an interaction, which are pending if the issue is open.
func (f *firm) ask(ctx context.Context, is *issue.Issue) {
	a := approval.Approval{
		Record: fresh[core.ApprovalID](f, is.UpdatedAt), Type: "request_board_approval", Status: approval.Pending,
		Payload: fmt.Appendf(nil, `{"title":%q}`, f.title(6)), Issues: []core.IssueID{is.ID}, RequestedByAgentID: f.Agent,
	}
	in := issue.Interaction{
		Record: fresh[issue.InteractionID](f, is.UpdatedAt), IssueID: is.ID, Status: issue.Pending, CreatedByAgentID: f.Agent,
		Kind: issue.Confirm, Continuation: "wake_assignee", Payload: issue.Prompt{Version: 1, Text: f.title(8) + "?"},
	}
	if is.Status.Closed() {
		a.Status, a.DecidedByUserID, a.DecidedAt = approval.Approved, f.User, is.UpdatedAt
		in.Status, in.ResolvedByUserID, in.ResolvedAt = issue.Accepted, f.User, is.UpdatedAt
	} else {
		is.OpenInteractions, is.OpenConfirmations = 1, 1
	}
	f.db.Approvals().Put(ctx, a)
	f.db.Interactions().Put(ctx, in)
	f.audit(ctx, "approval.created", kernel.Entity{Type: "approval", ID: a.ID.String(), Agent: f.Agent}, is.UpdatedAt, kernel.Attrs{"type": a.Type})
}

func (f *firm) comment(ctx context.Context, is *issue.Issue, c issue.Comment) {
	is.CommentCount++
	c.Record, c.IssueID, c.Number, c.Body = fresh[core.CommentID](f, is.UpdatedAt), is.ID, is.CommentCount, f.prose(1+f.skewed(80))
	f.db.Comments().Put(ctx, c)
	about := is.Entity()
	about.Agent, about.Run = c.AuthorAgentID, c.RunID
	f.audit(ctx, "issue.comment_added", about, is.UpdatedAt, kernel.Attrs{"commentId": c.ID, "identifier": is.Identifier})
}

// audit adds an entry by the entity's agent, or else by the user.
func (f *firm) audit(ctx context.Context, action string, about kernel.Entity, at time.Time, details kernel.Attrs) {
	by := core.Operator(f.User)
	if !about.Agent.IsZero() {
		by = core.Agent(f.Company, about.Agent, about.Run)
	}
	raw, _ := json.Marshal(details) // ids and text always encode
	f.db.Append(ctx, core.Event{
		ID: core.NewID[core.ID[core.Event]](), ActorType: by.Kind, ActorID: by.ID(), Action: action,
		EntityType: about.Type, EntityID: about.ID, AgentID: about.Agent, RunID: about.Run, Details: raw, CreatedAt: at,
	})
}
