package mcp_test

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/paperclip/paperclip/agent"
	"github.com/paperclip/paperclip/company"
	"github.com/paperclip/paperclip/company/approval"
	"github.com/paperclip/paperclip/internal/testutil/testenv"
	"github.com/paperclip/paperclip/issue"
	"github.com/paperclip/paperclip/papercliptest"
)

func TestAHeartbeatThroughTheTools(t *testing.T) {
	testenv.Each(t, func(t *testing.T, kit *papercliptest.Kit) {
		s := startServer(t, kit, nil)
		grace, _ := testenv.Poller(kit, agent.Draft{Name: "Grace Hopper", Capabilities: "Compilers"})
		testenv.Must(s.Projects.Create(s.Ctx, company.ProjectDraft{CompanyID: s.Company.ID, Name: "Web Site"}))(t)
		_, is, token := s.startRun()
		c := s.connect(token)
		c.expectSuccess("whoami", nil, `"name":"Ada"`, `"wokenFor":"`+is.Identifier, `"title":"Ship it"`, "Grace Hopper")
		c.expectSuccess("list_agents", args{"search": "COMPIL"}, "Grace Hopper")
		c.expectSuccess("list_agents", args{"search": "poetry"}, `{"items":[]}`)
		c.expectSuccess("explain", nil, "a run is live")
		c.expectSuccess("explain", args{"agent": "grace hopper"}, `"who":"Grace Hopper"`)

		child := findStringMember(c.expectSuccess("create_issue", args{"title": "Parser", "assignee": "@Grace Hopper", "priority": "high", "project": "web site"}, `"status":"todo"`), "issue")
		top := findStringMember(c.expectSuccess("create_issue", args{"title": "Lexer", "parent": "none"}, `"status":"backlog"`), "issue")
		c.expectSuccess("get_issue", args{"issue": strings.ToLower(child)}, `"ancestors":[{"issue":"`+is.Identifier, `"project":"Web Site"`, `"priority":"high"`)
		testenv.AssertJSONOmits(t, "a top-level issue", c.expectSuccess("get_issue", args{"issue": top}), "ancestors")
		testenv.AssertJSONOmits(t, "a search", c.expectSuccess("list_issues", args{"search": "lexer"}, top), "Parser")
		testenv.AssertJSONOmits(t, "an agent's issues", c.expectSuccess("list_issues", args{"assignee": grace.ID.String()}, "Parser"), "Lexer")
		c.expectSuccess("checkout_issue", args{"issue": top}, `"status":"in_progress"`, `"assignee":"Ada"`)
		c.expectError("checkout_issue", args{"issue": child}, "Do not retry")
		testenv.AssertJSONOmits(t, "a released issue", c.expectSuccess("release_issue", args{"issue": top}, `"status":"todo"`), "assignee")
		c.expectSuccess("update_issue", args{"issue": top, "blockedBy": []string{child}, "assignee": "me"}, `"assignee":"Ada"`)
		c.expectSuccess("get_issue", args{"issue": top}, `"blockedBy":["`+child, `"openBlockers"`)
		c.expectSuccess("update_issue", args{"issue": top, "blockedBy": []string{"none"}, "assignee": "none"})
		testenv.AssertJSONOmits(t, "a cleared issue", c.expectSuccess("get_issue", args{"issue": top}), "blockedBy", "assignee")

		revision := findStringMember(c.expectSuccess("write_document", args{"key": "plan", "body": "One"}), "revisionId")
		c.expectError("write_document", args{"key": "plan", "body": "Lost"}, "baseRevisionId")
		c.expectSuccess("write_document", args{"key": "plan", "body": "Two", "baseRevisionId": revision})
		c.expectSuccess("read_document", args{"key": "plan"}, `"text":"Two"`)
		c.expectSuccess("add_comment", args{"body": `A <b> & "c"`})
		c.expectSuccess("add_work_product", args{"type": "pull_request", "title": "PR 1", "url": "https://example.com/1"})
		c.expectSuccess("check_later", args{"minutes": 90, "notes": "The build"}, `"checksLeft":10`)
		testenv.Equal(t, "the next check", s.Issue(is.ID).Monitor.NextCheckAt.Sub(s.Clock.Now()), 90*time.Minute)
		c.expectSuccess("get_issue", nil, `"documents":["plan"]`, "https://example.com/1", `"by":"Ada"`, `A <b> & \"c\"`, `"children":[{"issue":"`+child, "nextCheckAt")

		c.expectSuccess("update_issue", args{"issue": child, "status": "cancelled"})
		c.expectSuccess("update_issue", args{"status": "done", "comment": "Shipped."}, `"status":"done"`)
		s.WantStatus(is.ID, issue.Done)
		c.expectSuccess("read_comments", nil, "Shipped.")
	})
}

func TestAskingTheBoard(t *testing.T) {
	s := newTestServer(t)
	_, is, token := s.startRun()
	c := s.connect(token)
	c.expectError("update_issue", args{"status": "blocked"}, "give blockedBy or needs")
	c.expectSuccess("update_issue", args{"status": "blocked", "needs": "A licence"})
	c.expectError("ask_board", args{"kind": "confirmation", "prompt": "Go?", "document": "plan"}, `document: the issue has no document "plan"`)
	c.expectSuccess("write_document", args{"key": "plan", "body": "One"})
	c.expectSuccess("ask_board", args{"kind": "question", "prompt": "Which colour?", "options": []string{"Red", "Teal"}})
	c.expectSuccess("ask_board", args{"kind": "confirmation", "prompt": "Go?", "document": "plan"})
	c.expectSuccess("ask_board", args{"kind": "approval", "prompt": "Buy a server?"})
	asked := testenv.Must(s.Issues.Interactions(s.Ctx, issue.InteractionQuery{IssueID: is.ID}))(t)
	testenv.Must(s.Issues.Respond(s.Ctx, is.ID, asked[0].ID, []issue.Answer{{QuestionID: "answer", Options: []string{"2"}}}))(t)
	testenv.Must(s.Issues.Reject(s.Ctx, is.ID, asked[1].ID, "Too vague"))(t)
	testenv.Must(s.Approvals.Approve(s.Ctx, testenv.Must(s.Issues.Approvals(s.Ctx, is.ID))(t)[0].ID, approval.Decision{Note: "A small one"}))(t)
	c.expectSuccess("get_issue", nil, "A licence", "Which colour?", "Teal", "Too vague", "Buy a server?", "A small one")
}

// Some models send every argument, with an empty value for those that they do not mean.
func TestEmptyArgumentsAreAbsentOnes(t *testing.T) {
	s := newTestServer(t)
	_, is, token := s.startRun()
	c := s.connect(token)
	c.expectSuccess("update_issue", args{"description": "Keep", "priority": "low"})
	c.expectSuccess("update_issue", args{
		"issue": "", "status": "", "comment": "Only this", "title": "", "description": "", "priority": "",
		"assignee": nil, "blockedBy": []string{}, "needs": "", "reopen": false, "wait_for_previous": true,
	})
	after := s.Issue(is.ID)
	testenv.Equal(t, "the issue", fmt.Sprint(after.Title, after.Description, after.Priority, after.AssigneeID), fmt.Sprint(is.Title, "Keep", issue.Low, is.AssigneeID))
	c.expectSuccess("read_comments", args{"before": "", "id": "", "offset": 0}, "Only this")
	c.expectSuccess("write_document", args{"key": "plan", "body": "One", "baseRevisionId": ""})

	blocker := s.Create(issue.Draft{Title: "First"})
	c.expectSuccess("update_issue", args{"blockedBy": []string{blocker.Identifier}})
	c.expectSuccess("update_issue", args{"blockedBy": []string{""}})
	testenv.AssertSliceEqual(t, "blockers", s.Issue(is.ID).BlockedBy, blocker.ID)
}

func TestResultsAreBoundedAndTheRestCanBeRead(t *testing.T) {
	s := newTestServer(t)
	_, is, token := s.startRun()
	c, long := s.connect(token), strings.Repeat("é", 30_000)+"END"
	testenv.Must(s.Issues.Update(s.Ctx, is.ID, issue.Patch{Description: &long}))(t)
	c.expectSuccess("write_document", args{"key": "notes", "body": long})
	for i := range 125 {
		s.Hire(fmt.Sprint("Agent ", i), nil)
	}
	for i := range 25 {
		s.Create(issue.Draft{Title: fmt.Sprint("Child ", i), ParentID: is.ID})
		s.Comment(is.ID, fmt.Sprint("Note ", i, ".", long))
	}
	whole := c.expectSuccess("get_issue", nil, `"nextOffset":12000`, `"moreChildren":true`, "Note 20.", "Note 24.")
	if n := len([]rune(whole)); n > 24_000 {
		t.Fatalf("get_issue gave %d characters", n)
	}
	testenv.AssertJSONOmits(t, "earlier comments", c.expectSuccess("read_comments", args{"before": findStringMember(whole, "earlierCommentsBefore")}, "Note 10.", "Note 19."), "Note 20.", "Note 9.")
	c.expectSuccess("read_comments", args{"id": findStringMember(whole, "id"), "offset": 24_000}, `END"}`)
	c.expectSuccess("get_issue", args{"offset": 24_000}, `END"}`)
	c.expectError("get_issue", args{"offset": 40_000}, "offset must be less")
	c.expectSuccess("list_issues", args{"parent": is.Identifier}, `"nextOffset":20`)
	testenv.Equal(t, "the last children", strings.Count(c.expectSuccess("list_issues", args{"parent": is.Identifier, "offset": 20}), "Child"), 5)
	testenv.Equal(t, "the last agents", strings.Count(c.expectSuccess("list_agents", args{"offset": 120}), `"name"`), 5)
	c.expectSuccess("list_agents", args{"offset": 80}, `"nextOffset":100`)

	var read string
	for offset := 0; read == "" || offset > 0; {
		var part struct {
			Text       string
			NextOffset int
		}
		testenv.Check(t, json.Unmarshal([]byte(c.expectSuccess("read_document", args{"key": "notes", "offset": offset})), &part))
		read, offset = read+part.Text, part.NextOffset
	}
	testenv.Equal(t, "the document is whole", read == long, true)
}
