package issue_test

import (
	"testing"
	"time"

	"github.com/paperclip/paperclip/agent"
	"github.com/paperclip/paperclip/core"
	"github.com/paperclip/paperclip/heartbeat"
	"github.com/paperclip/paperclip/internal/testutil/testenv"
	"github.com/paperclip/paperclip/issue"
	pt "github.com/paperclip/paperclip/papercliptest"
)

var colours = []issue.Option{{ID: "r", Label: "Red"}, {ID: "g", Label: "Green"}}

// askAndWait has a new agent write a plan, ask the board, and wait. Its next run with the
// checkout finishes the issue.
func askAndWait(t *testing.T, kit *pt.Kit, d issue.InteractionDraft) (agent.Agent, issue.Interaction) {
	t.Helper()
	var in issue.Interaction
	dev := kit.Hire("Dev", pt.InOrder(pt.Steps(func(turn *pt.Turn) (err error) {
		if _, err = kit.Issues.PutDocument(turn, turn.IssueID(), issue.DocumentDraft{Name: "plan", Body: "One"}); err == nil {
			in, err = kit.Issues.Ask(turn, turn.IssueID(), d)
		}
		return err
	}, pt.Update(issue.Patch{Status: issue.InReview})), func(turn *pt.Turn) error {
		if !turn.Wake.CheckedOut {
			return nil
		}
		return pt.Finish("")(turn)
	}))
	is := kit.Assign(dev, "Ask first")
	kit.Settle()
	kit.WantStatus(is.ID, issue.InReview)
	return dev, in
}

// assertNotified checks that an agent's last run was for the end of an interaction, and did the work.
func assertNotified(t *testing.T, kit *pt.Kit, dev agent.Agent, in issue.Interaction, status issue.InteractionStatus, note ...string) {
	t.Helper()
	kit.Settle()
	kit.WantStatus(in.IssueID, issue.Done)
	runs := kit.RunsOf(dev)
	testenv.AssertContains(t, testenv.Map(runs[len(runs)-1].Causes, func(c heartbeat.Cause) string { return c.Reason + " " + c.Note }), append(note, "interaction_"+string(status))...)
	testenv.Equal(t, "status", testenv.Must(kit.Issues.Interactions(kit.Ctx, issue.InteractionQuery{IssueID: in.IssueID}))(t)[0].Status, status)
	testenv.Equal(t, "pending", kit.Issue(in.IssueID).OpenInteractions, 0)
}

func TestConfirmationHoldsWorkUntilItEnds(t *testing.T) {
	for outcome, c := range map[string]struct {
		status issue.InteractionStatus
		end    func(*testing.T, *pt.Kit, issue.Interaction)
	}{
		"accepted": {issue.Accepted, func(t *testing.T, kit *pt.Kit, in issue.Interaction) {
			testenv.Must(kit.Issues.Accept(kit.Ctx, in.IssueID, in.ID, issue.Reply{}))(t)
		}},
		"Too risky": {issue.Rejected, func(t *testing.T, kit *pt.Kit, in issue.Interaction) {
			testenv.AssertErrorIs(kit.Issues.Reject(kit.Ctx, in.IssueID, in.ID, " "))(t, core.ErrRule)
			testenv.Must(kit.Issues.Reject(kit.Ctx, in.IssueID, in.ID, "Too risky"))(t)
		}},
		"cancelled": {issue.Withdrawn, func(t *testing.T, kit *pt.Kit, in issue.Interaction) {
			testenv.Must(kit.Issues.Withdraw(kit.Ctx, in.IssueID, in.ID))(t)
		}},
		"timed_out": {issue.Expired, func(_ *testing.T, kit *pt.Kit, _ issue.Interaction) {
			kit.Restart()
			kit.Advance(time.Minute)
		}},
		"stale_target": {issue.Expired, func(t *testing.T, kit *pt.Kit, in issue.Interaction) {
			base := testenv.Must(kit.Issues.Document(kit.Ctx, in.IssueID, "plan"))(t).RevisionID
			testenv.Must(kit.Issues.PutDocument(kit.Ctx, in.IssueID, issue.DocumentDraft{Name: "plan", Body: "Two", Base: base}))(t)
		}},
		"superseded_by_comment": {issue.Expired, func(_ *testing.T, kit *pt.Kit, in issue.Interaction) { kit.Comment(in.IssueID, "Never mind.") }},
	} {
		t.Run(outcome, func(t *testing.T) {
			testenv.Each(t, func(t *testing.T, kit *pt.Kit) {
				dev, in := askAndWait(t, kit, issue.InteractionDraft{
					Kind: issue.Confirm, Continuation: "none", ExpiresAt: kit.Clock.Now().Add(time.Hour),
					Payload: issue.Prompt{Text: "Go?", RejectRequiresReason: true, Supersede: true, Target: issue.Target{Type: "issue_document", Name: "plan"}},
				})
				testenv.Must(kit.Runs.Wake(kit.Ctx, dev.ID, heartbeat.Request{IssueID: in.IssueID}))(t)
				kit.Advance(59 * time.Minute)
				testenv.AssertErrorIs(kit.Issues.Accept(testenv.As(dev), in.IssueID, in.ID, issue.Reply{}))(t, core.ErrForbidden)
				testenv.AssertErrorIs(kit.Issues.Update(testenv.As(dev), in.IssueID, approvePatch))(t, core.ErrConflict)
				testenv.AssertErrorIs(kit.Issues.Checkout(testenv.As(dev), in.IssueID, issue.Claim{Expect: []issue.Status{issue.InReview}}))(t, core.ErrConflict)
				c.end(t, kit, in)
				assertNotified(t, kit, dev, in, c.status, outcome)
				testenv.AssertErrorIs(kit.Issues.Accept(kit.Ctx, in.IssueID, in.ID, issue.Reply{}))(t, core.ErrConflict)
			})
		})
	}
}

func TestAgentCannotBypassTheBoardsConfirmation(t *testing.T) {
	d := newReviewFixture(pt.New(t, nil))
	draft := issue.InteractionDraft{Kind: issue.Confirm, Payload: issue.Prompt{Text: "Go?", Supersede: true}, IdempotencyKey: "go"}
	in := testenv.Must(d.Issues.Ask(d.Ctx, d.id, draft))(t)
	testenv.Equal(t, "a repeat", testenv.Must(d.Issues.Ask(d.Ctx, d.id, draft))(t).ID, in.ID)
	testenv.AssertErrorIs(d.Issues.Withdraw(d.asDev, d.id, in.ID))(t, core.ErrForbidden)
	testenv.Must(d.Issues.Update(d.asDev, d.id, approvePatch))(t)
	testenv.AssertErrorIs(d.Issues.Update(d.asQA, d.id, approvePatch))(t, core.ErrConflict)
	testenv.Must(d.Issues.Update(d.Ctx, d.id, issue.Patch{Status: issue.Cancelled}))(t)
	testenv.Equal(t, "outcome", testenv.Must(d.Issues.Interactions(d.Ctx, issue.InteractionQuery{CompanyID: d.Company.ID}))(t)[0].Result.Outcome, "issue_closed")
}

func TestConfirmationWithOptions(t *testing.T) {
	kit := pt.New(t, nil)
	dev, in := askAndWait(t, kit, issue.InteractionDraft{Kind: issue.ConfirmOptions, Payload: issue.Prompt{Text: "Which?", Options: colours, MinSelected: 1, MaxSelected: 1}})
	for _, bad := range [][]string{nil, {"r", "g"}, {"b"}} {
		testenv.AssertErrorIs(kit.Issues.Accept(kit.Ctx, in.IssueID, in.ID, issue.Reply{Options: bad}))(t, core.ErrInvalid)
	}
	testenv.Must(kit.Issues.Accept(kit.Ctx, in.IssueID, in.ID, issue.Reply{Options: []string{"g"}}))(t)
	assertNotified(t, kit, dev, in, issue.Accepted, "Green")
}

func TestQuestions(t *testing.T) {
	testenv.Each(t, func(t *testing.T, kit *pt.Kit) {
		dev, in := askAndWait(t, kit, issue.InteractionDraft{Kind: issue.AskQuestions, Payload: issue.Prompt{Questions: []issue.Question{
			{ID: "logo", Text: "Logo?", Required: true, Options: colours}, {ID: "site", Text: "Site?", Mode: "multi", Options: colours},
		}}})
		both, logo := []string{"r", "g"}, issue.Answer{QuestionID: "logo", Text: "Blue"}
		for _, bad := range [][]issue.Answer{nil, {{QuestionID: "logo", Options: both}}, {logo, {QuestionID: "other"}}} {
			testenv.AssertErrorIs(kit.Issues.Respond(kit.Ctx, in.IssueID, in.ID, bad))(t, core.ErrInvalid)
		}
		testenv.AssertErrorIs(kit.Issues.Accept(kit.Ctx, in.IssueID, in.ID, issue.Reply{}))(t, core.ErrRule)
		testenv.Must(kit.Issues.Respond(kit.Ctx, in.IssueID, in.ID, []issue.Answer{logo, {QuestionID: "site", Options: both}}))(t)
		assertNotified(t, kit, dev, in, issue.Answered, "Logo?: Blue", "Site?: Red, Green")
	})
}

func TestSuggestedTasks(t *testing.T) {
	testenv.Each(t, func(t *testing.T, kit *pt.Kit) {
		writer := kit.Hire("Writer", pt.Finish(""))
		_, in := askAndWait(t, kit, issue.InteractionDraft{Kind: issue.SuggestTasks, Continuation: "none", Payload: issue.Prompt{Tasks: []issue.Task{
			{Key: "docs", Title: "Docs"}, {Key: "page", ParentKey: "docs", Title: "Page", AssigneeID: writer.ID}, {Key: "ads", Title: "Ads"},
		}}})
		testenv.AssertErrorIs(kit.Issues.Accept(kit.Ctx, in.IssueID, in.ID, issue.Reply{Tasks: []string{"ads", "page"}}))(t, core.ErrRule)
		testenv.AssertErrorIs(kit.Issues.Accept(kit.Ctx, in.IssueID, in.ID, issue.Reply{Tasks: []string{"other"}}))(t, core.ErrInvalid)
		made := testenv.Must(kit.Issues.Accept(kit.Ctx, in.IssueID, in.ID, issue.Reply{Tasks: []string{"docs", "page"}}))(t).Result.Created
		kit.Settle()
		testenv.AssertSliceEqual(t, "parents", testenv.Map(made, func(c issue.CreatedTask) core.IssueID { return c.ParentID }), in.IssueID, made[0].IssueID)
		kit.WantStatus(made[1].IssueID, issue.Done)
		kit.WantStatus(in.IssueID, issue.InReview)
		testenv.Equal(t, "open children", kit.Issue(in.IssueID).OpenChildren, 1)
	})
}

func TestBadInteractions(t *testing.T) {
	kit := pt.New(t, nil)
	is := kit.Create(issue.Draft{Title: "Ask"})
	for field, d := range map[string]issue.InteractionDraft{
		"payload.prompt":    {Kind: issue.Confirm},
		"payload.options":   {Kind: issue.ConfirmOptions, Payload: issue.Prompt{Text: "Which?"}},
		"payload.questions": {Kind: issue.AskQuestions},
		"parentClientKey":   {Kind: issue.SuggestTasks, Payload: issue.Prompt{Tasks: []issue.Task{{Key: "a", ParentKey: "a", Title: "Loop"}}}},
	} {
		testenv.AssertContains(t, testenv.AssertErrorIs(kit.Issues.Ask(kit.Ctx, is.ID, d))(t, core.ErrInvalid), field)
	}
}
