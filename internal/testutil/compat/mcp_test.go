package compat

import (
	"strings"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/paperclip/paperclip/internal/testutil/testenv"
)

// tools starts upstream's MCP server, and returns its session and a function that calls a tool.
func (s site) tools(company, agent string) (*mcp.ClientSession, func(string, object) result) {
	t, cmd := s.t, s.node("@paperclipai/mcp-server/dist/stdio.js")
	cmd.Env = append(cmd.Env, "PAPERCLIP_COMPANY_ID="+company, "PAPERCLIP_AGENT_ID="+agent)
	client := mcp.NewClient(&mcp.Implementation{Name: "compat", Version: "1"}, nil)
	session := testenv.Must(client.Connect(t.Context(), &mcp.CommandTransport{Command: cmd}, nil))(t)
	t.Cleanup(func() { _ = session.Close() }) // the test's end has killed it
	return session, func(name string, args object) result {
		t.Helper()
		s.ran.Store("paperclip"+name, true)
		out := testenv.Must(session.CallTool(t.Context(), &mcp.CallToolParams{Name: "paperclip" + name, Arguments: args}))(t)
		return result{t, name, out.Content[0].(*mcp.TextContent).Text}
	}
}

func TestMCPServer(t *testing.T) {
	board := serve(t)
	co := board.company("Acme")
	dev, me := board.hire(co)
	goal := board.http("POST /companies/"+co+"/goals", object{"title": "Grow"}).id()
	project := board.http("POST /companies/"+co+"/projects", object{"name": "Site"}).id()
	session, call := dev.tools(co, me)
	_, boardCall := board.tools(co, me)

	call("Me", object{}).has("id", me)
	call("ListAgents", object{}).has("#", 1, "0.id", me)
	call("GetAgent", object{"agentId": "dev"}).has("id", me)
	call("ListGoals", object{}).has("0.id", goal)
	call("GetGoal", object{"goalId": goal}).has("title", "Grow")
	call("ListProjects", object{}).has("0.id", project)
	call("GetProject", object{"projectId": "site"}).has("id", project)
	call("ApiRequest", object{"method": "POST", "path": "/companies/" + co + "/labels", "jsonBody": `{"name":"bug","color":"#ff0000"}`}).has("name", "bug")

	is := call("CreateIssue", object{"title": "Ship", "projectId": project, "assigneeAgentId": me}).has("identifier", "ACM-1", "status", "todo").id()
	on := func(args object) object {
		args["issueId"] = "ACM-1"
		return args
	}
	call("InboxLite", object{}).has("#", 1, "0.id", is)
	call("CheckoutIssue", on(object{})).has("status", "in_progress")
	call("UpdateIssue", on(object{"priority": "high", "comment": "Started"})).has("priority", "high", "status", "in_progress", "comment.body", "Started")
	call("GetIssue", on(object{})).has("project.id", project, "priority", "high")
	person := board.http("POST /issues/"+is+"/comments", object{"body": "Thanks"}).str("authorUserId")
	comment := call("AddComment", on(object{"body": "Half way"})).has("authorAgentId", me).id()
	call("ListIssues", object{"q": "half", "unreadForUserId": person, "status": "in_progress"}).has("#", 1, "0.id", is)
	call("ListComments", on(object{"order": "asc"})).has("#", 3, "2.id", comment)
	call("GetComment", on(object{"commentId": comment})).has("body", "Half way")
	call("GetHeartbeatContext", on(object{"wakeCommentId": comment})).has("wakeComment.id", comment, "goal.id", goal)

	first := call("UpsertIssueDocument", on(object{"key": "plan", "body": "One"})).has("latestRevisionNumber", 1).str("latestRevisionId")
	call("UpsertIssueDocument", on(object{"key": "plan", "body": "Two", "baseRevisionId": first})).has("latestRevisionNumber", 2)
	call("ListDocumentRevisions", on(object{"key": "plan"})).has("#", 2, "1.id", first)
	call("RestoreIssueDocumentRevision", on(object{"key": "plan", "revisionId": first})).has("latestRevisionNumber", 3)
	call("GetDocument", on(object{"key": "plan"})).has("body", "One")
	call("ListDocuments", on(object{})).has("#", 1, "0.key", "plan")

	approval := call("CreateApproval", object{"type": "request_board_approval", "payload": object{"title": "One"}}).has("status", "pending").id()
	call("LinkIssueApproval", on(object{"approvalId": approval})).has("0.id", approval)
	call("ListIssueApprovals", on(object{})).has("0.id", approval)
	call("GetApprovalIssues", object{"approvalId": approval}).has("0.id", is)
	call("UnlinkIssueApproval", on(object{"approvalId": approval})).has("ok", true)
	call("AddApprovalComment", object{"approvalId": approval, "body": "Please"}).has("body", "Please")
	call("ListApprovalComments", object{"approvalId": approval}).has("#", 1, "0.body", "Please")
	call("ApprovalDecision", object{"approvalId": approval, "action": "approve"}).has("status", 403)
	boardCall("ApprovalDecision", object{"approvalId": approval, "action": "requestRevision"}).has("status", "revision_requested")
	call("ApprovalDecision", object{"approvalId": approval, "action": "resubmit", "payloadJson": `{"title":"Two"}`}).has("status", "pending")
	boardCall("ApprovalDecision", object{"approvalId": approval, "action": "approve"}).has("status", "approved")
	call("GetApproval", object{"approvalId": approval}).has("payload.title", "Two")
	call("ListApprovals", object{"status": "approved"}).has("#", 1, "0.id", approval)

	call("SuggestTasks", on(object{"payload": tasks})).has("kind", "suggest_tasks", "payload.tasks.0.title", "Next")
	call("AskUserQuestions", on(object{"payload": questions})).has("kind", "ask_user_questions", "payload.questions.0.id", "q")
	call("RequestConfirmation", on(object{"payload": confirmation})).has("kind", "request_confirmation", "payload.prompt", "Go?")
	call("RequestCheckboxConfirmation", on(object{"payload": checkboxes})).has("kind", "request_checkbox_confirmation", "payload.options.#", 2)
	call("ReleaseIssue", on(object{})).has("status", "todo", "assigneeAgentId", nil)

	var ran int
	for _, tool := range testenv.Must(session.ListTools(t.Context(), nil))(t).Tools {
		if _, ok := board.ran.Load(tool.Name); ok {
			ran++
		} else if !strings.Contains(tool.Name, "Workspace") {
			t.Errorf("%s was not called", tool.Name)
		}
	}
	testenv.Equal(t, "tools that ran", ran, 38)
}
