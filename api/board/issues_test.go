package board_test

import (
	"bytes"
	"fmt"
	"mime/multipart"
	"net/http"
	"net/textproto"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/paperclip/paperclip/adapter"
	"github.com/paperclip/paperclip/agent"
	"github.com/paperclip/paperclip/company"
	"github.com/paperclip/paperclip/company/approval"
	"github.com/paperclip/paperclip/core"
	"github.com/paperclip/paperclip/internal/testutil/testenv"
	"github.com/paperclip/paperclip/issue"
	pt "github.com/paperclip/paperclip/papercliptest"
)

// followLink gets the page that a link with a label leads to.
func (b *browserTab) followLink(r reply, label string) reply {
	b.t.Helper()
	found := regexp.MustCompile(`href="/board(/[^"#]*)[^"]*">` + label).FindStringSubmatch(r.HTML)
	if found == nil {
		b.t.Fatalf("the page has no link %q", label)
	}
	return b.get(strings.ReplaceAll(found[1], "&amp;", "&"))
}

func TestIssueListAndColumns(t *testing.T) {
	kit := pt.New(t, nil)
	b, cto := openSignedIn(t, kit), kit.Hire("CTO", nil)
	testenv.AssertContains(t, b.get("issues"), "No issues yet")
	label := testenv.Must(kit.Issues.CreateLabel(kit.Ctx, issue.LabelDraft{CompanyID: kit.Company.ID, Name: markup, Color: "#112233"}))(t)
	kit.Create(issue.Draft{Title: "Parked " + markup, AssigneeID: cto.ID, Status: issue.Backlog, Labels: []issue.LabelID{label.ID}})
	kit.Create(issue.Draft{Title: "Shipped", Status: issue.Done})
	for n := range 55 {
		kit.Create(issue.Draft{Title: fmt.Sprintf("Chore %02d", n)})
	}
	first := b.get("issues?order=oldest")
	testenv.AssertContains(t, first, "Parked "+markup, "Chore 48")
	testenv.AssertJSONOmits(t, "the first page of open issues", first.String(), "Shipped", "Chore 49")
	testenv.AssertContains(t, b.followLink(first, "Next page"), "Chore 49", "Chore 54")
	testenv.AssertContains(t, b.get("issues?q=shipped"), "Shipped")
	testenv.AssertContains(t, b.get("issues?q=shipped&status=open"), "No issue matches")
	for _, filter := range []string{"assigneeAgentId=" + cto.ID.String(), "assignee=" + cto.ID.String(), "labelId=" + label.ID.String()} {
		r := b.get("issues?" + filter)
		testenv.AssertContains(t, r, "Parked")
		testenv.AssertJSONOmits(t, filter, r.String(), "Chore")
	}
	b.expectStatus(http.StatusBadRequest, http.MethodGet, "issues?assignee=nobody")

	columns := b.get("issues?view=columns")
	testenv.AssertContains(t, columns, "Backlog 56", "Done 1", "Shipped")
	testenv.Equal(t, "cards", strings.Count(columns.HTML, "<article"), 21)
	testenv.AssertContains(t, b.get("issues?view=columns&q=chore"), "Backlog 55")
	testenv.AssertContains(t, b.get("issues?view=columns&q=shipped"), "Backlog 0", "Done 1", "Shipped")
	testenv.AssertJSONOmits(t, "the backlog", b.followLink(columns, "Show all").String(), "Shipped")
}

func TestCreateAndEditAnIssue(t *testing.T) {
	kit := pt.New(t, nil)
	kit.Interrupt()
	b, cto := openSignedIn(t, kit), kit.Hire("CTO", nil)
	testenv.Member(t, kit, "designer", company.Owner)
	parent, blocker := kit.Create(issue.Draft{Title: "Parent " + markup}), kit.Create(issue.Draft{Title: "Blocker " + markup})
	testenv.AssertContains(t, b.get("issues/new?parentId="+parent.ID.String()).HTML, `value="`+cto.ID.String()+`" selected`, `value="`+parent.Identifier+`"`)
	testenv.AssertContains(t, b.expectStatus(http.StatusBadRequest, http.MethodPost, "issues", "title", "T", "parent", "nope"), "no issue")

	r := b.post("issues", "title", markup, "description", markup, "assignee", cto.ID.String(), "priority", "high", "parent", " "+strings.ToLower(parent.Identifier))
	at := "issues/" + r.Request.URL.Path[strings.LastIndex(r.Request.URL.Path, "/")+1:]
	id := testenv.Must(kit.Issues.Resolve(kit.Ctx, strings.TrimPrefix(at, "issues/")))(t)
	testenv.AssertContains(t, r, "Parent "+markup)
	is := kit.Issue(id)
	testenv.AssertSliceEqual(t, "the issue", []any{is.Title, is.AssigneeID, is.Priority, is.ParentID}, []any{markup, cto.ID, issue.High, parent.ID}...)

	testenv.Must(kit.Issues.Update(kit.Ctx, id, issue.Patch{Title: new("Renamed since")}))(t)
	b.post(at, "title", markup, "was:title", b.hiddenFieldValue(r, "was:title"), "description", "New")
	testenv.Member(t, kit, "designer", company.Regular)
	b.post(at, "assignee", "user:designer", "parent", "")
	b.post(at+"/labels", "name", markup, "color", "#112233")
	b.post(at+"/blockers", "blocker", blocker.Identifier+", "+parent.Identifier)
	b.post(at+"/blockers", "unblock", parent.ID.String())
	is = kit.Issue(id)
	testenv.AssertSliceEqual(t, "the edited issue", []any{is.Title, is.Description, is.AssigneeID.IsZero(), is.AssigneeUserID, is.ParentID.IsZero(), len(is.Labels)},
		[]any{"Renamed since", "New", true, core.UserID("designer"), true, 1}...)
	testenv.AssertSliceEqual(t, "blockers", is.BlockedBy, blocker.ID)
	testenv.AssertContains(t, b.get(at), "Blocked by", "Blocker "+markup)
	testenv.AssertContains(t, b.get("issues/"+blocker.Identifier), "Blocks", "Renamed since")
	b.post(at+"/labels", "labelIds", "")
	testenv.Equal(t, "labels", len(kit.Issue(id).Labels), 0)

	b.post(at, "status", "cancelled")
	b.post(at, "reopen", "true", "status", "cancelled", "was:status", b.hiddenFieldValue(b.get(at), "was:status"))
	kit.WantStatus(id, issue.Cancelled)
	b.post(at, "reopen", "true", "status", "backlog")
	kit.WantStatus(id, issue.Backlog)
	b.post(at + "/delete")
	b.expectStatus(http.StatusNotFound, http.MethodGet, at)
}

func TestIssueThreadIsPagedFromItsEnd(t *testing.T) {
	kit := pt.New(t, nil)
	b, is := openSignedIn(t, kit), kit.Create(issue.Draft{Title: "Talk"})
	at := "issues/" + is.Identifier
	for n := range 32 {
		kit.Comment(is.ID, fmt.Sprintf("Remark %02d", n))
	}
	b.post(at+"/comments", "body", "Regretted")
	b.post(at + "/comments/" + kit.Thread(is.ID)[32].ID.String() + "/delete")
	r := b.get(at)
	testenv.AssertContains(t, r, "Remark 03", "This comment was deleted")
	testenv.AssertJSONOmits(t, "the newest page", r.String(), "Remark 02", "Regretted")
	testenv.Equal(t, "oldest first", strings.Index(r.HTML, "Remark 03") < strings.Index(r.HTML, "Remark 31"), true)
	testenv.AssertContains(t, b.followLink(r, "Earlier comments"), "Remark 00", "Remark 02", "Newest comments")

	kit.Comment(is.ID, strings.Repeat("long ", 40_000))
	r = b.get(at)
	testenv.AssertJSONOmits(t, "a page with a long comment", r.String(), "Remark 31")
	testenv.AssertContains(t, b.followLink(r, "Earlier comments"), "Remark 31")
}

func TestIssueExplainsItselfAndIsHeld(t *testing.T) {
	kit := pt.New(t, nil)
	b, cto := openSignedIn(t, kit), kit.Hire("CTO", pt.Hang())
	root := kit.Create(issue.Draft{Title: "Root", Status: issue.Todo})
	at := "issues/" + root.Identifier
	testenv.AssertContains(t, b.get(at), "Choose an agent")
	child := kit.Create(issue.Draft{Title: "Child " + markup, ParentID: root.ID, AssigneeID: cto.ID, Status: issue.Backlog})
	below := "issues/" + child.Identifier
	testenv.AssertContains(t, b.get(below), "Move to todo")
	b.post(below, "status", "todo")
	kit.Settle()
	testenv.AssertContains(t, b.get(below).HTML, "Watch the run", `href="runs/`+kit.RunsOf(cto)[0].ID.String())

	testenv.AssertContains(t, b.post(at+"/holds/preview", "mode", "pause"), "2 issues", "stops 1 live run", "Child "+markup)
	b.post(at+"/holds", "mode", "pause", "reason", markup)
	kit.Settle()
	testenv.AssertContains(t, b.get(below), "Release the pause", markup)
	testenv.Must(kit.Agents.Pause(kit.Ctx, cto.ID))(t)
	b.post(below + "/holds/release")
	testenv.Equal(t, "released", kit.Issue(root.ID).PauseID.IsZero(), true)
	testenv.AssertContains(t, b.get(below), "Resume CTO")

	testenv.AssertContains(t, b.post(at+"/holds", "mode", "cancel"), "Restore")
	kit.WantStatus(child.ID, issue.Cancelled)
	b.post(at+"/holds", "mode", "restore")
	kit.WantStatus(child.ID, issue.Todo)
	b.expectStatus(http.StatusBadRequest, http.MethodPost, at+"/holds/preview", "mode", "melt")
}

func TestIssueOffersWhatFreesIt(t *testing.T) {
	kit := pt.New(t, nil)
	b := openSignedIn(t, kit)
	stuck := func(d agent.Draft, first pt.Script) issue.Issue {
		is := kit.Assign(kit.HireDraft(d, pt.InOrder(first, pt.Finish(""))), "Task")
		kit.Settle()
		return is
	}
	show := func(is issue.Issue) string { return b.get("issues/" + is.Identifier).HTML }
	testenv.AssertContains(t, show(stuck(agent.Draft{Name: "Spender", MonthlyBudget: core.Cent}, pt.Spend(core.Cent))), `href="budgets">Raise the budget`)
	testenv.AssertContains(t, show(stuck(agent.Draft{Name: "Locked out"}, pt.Fail(adapter.Login, "bad key"))), `#comment-body">Comment`, `id="comment-body"`, "Automatic")
	testenv.AssertContains(t, show(stuck(agent.Draft{Name: "Manager"}, pt.Delegate(core.AgentID{}, "Child"))), ">Open "+kit.Company.IssuePrefix)
	testenv.AssertContains(t, show(stuck(agent.Draft{Name: "Asker"}, func(turn *pt.Turn) error {
		_, err := kit.Issues.Ask(turn, turn.IssueID(), issue.InteractionDraft{Kind: issue.Confirm, Payload: issue.Prompt{Text: "Go on?"}})
		return err
	})), `#asks">Answer`, `id="asks"`)

	watch := pt.Update(issue.Patch{Monitor: &issue.Monitor{NextCheckAt: kit.Clock.Now().Add(time.Hour)}})
	checked, woken := stuck(agent.Draft{Name: "Watcher"}, watch), stuck(agent.Draft{Name: "Sleeper"}, watch)
	testenv.AssertContains(t, show(checked), "Check now")
	b.post("issues/" + checked.Identifier + "/check")
	b.post("issues/"+woken.Identifier+"/wake", "agentId", woken.AssigneeID.String())
	kit.Settle()
	kit.WantStatus(checked.ID, issue.Done)
	kit.WantStatus(woken.ID, issue.Done)
}

func (b *browserTab) attachFile(to, name, contentType, content string) reply {
	var body bytes.Buffer
	form := multipart.NewWriter(&body)
	part := testenv.Must(form.CreatePart(textproto.MIMEHeader{"Content-Disposition": {multipart.FileContentDisposition("file", name)}, "Content-Type": {contentType}}))(b.t)
	testenv.Must(part.Write([]byte(content)))(b.t)
	testenv.Check(b.t, form.Close())
	req := testenv.Must(http.NewRequest(http.MethodPost, b.resolveURL(to+"/attachments"), &body))(b.t)
	req.Header.Set("Content-Type", form.FormDataContentType())
	return b.send(req)
}

func TestIssueFilesResultsAndAccess(t *testing.T) {
	kit := pt.New(t, nil)
	b, is := openSignedIn(t, kit), kit.Create(issue.Draft{Title: "Task"})
	at := "issues/" + is.Identifier
	testenv.Equal(t, "upload", b.attachFile(at, markup, "text/html", markup).StatusCode, http.StatusOK)
	testenv.Equal(t, "a file that is too long", b.attachFile(at, "big", "text/plain", strings.Repeat("x", issue.MaxAttachmentSize+1)).StatusCode, http.StatusBadRequest)
	b.expectStatus(http.StatusBadRequest, http.MethodPost, at+"/attachments")
	file := "attachments/" + testenv.Must(kit.Issues.Attachments(kit.Ctx, issue.AttachmentQuery{IssueID: is.ID}))(t)[0].ID.String()
	testenv.Must(kit.Issues.AddWorkProduct(kit.Ctx, is.ID, issue.WorkProductDraft{Type: "pull_request", Provider: "git", Title: "Patch " + markup, Summary: markup, URL: "https://example.com/1"}))(t)
	testenv.Must(kit.Issues.Ask(kit.Ctx, is.ID, issue.InteractionDraft{Kind: issue.Confirm, Payload: issue.Prompt{Text: "Go on?"}}))(t)
	testenv.Must(kit.Approvals.Request(kit.Ctx, approval.Draft{CompanyID: is.CompanyID, Type: approval.General, Issues: []core.IssueID{is.ID}}))(t)
	b.post(at+"/documents", "key", "plan", "body", "Text")

	viewer := b.as("auditor", company.Viewer)
	for _, reader := range []*browserTab{b, viewer} {
		testenv.AssertContains(t, reader.get(at), "Patch "+markup, "Go on?", "A request to the board", "Download")
		for _, path := range []string{"issues", "issues?view=columns", "issues/new", at + "/documents", at + "/documents/plan", at + "/documents/plan?edit=1"} {
			reader.get(path)
		}
		r := reader.get(file)
		testenv.AssertSliceEqual(t, "the file", []string{r.HTML, r.Header.Get("Content-Type")}, markup, "application/octet-stream")
		testenv.AssertContains(t, r.Header.Get("Content-Security-Policy"), "sandbox")
	}
	other := "/c/" + testenv.Company(t, kit, "Other").IssuePrefix + "/"
	for _, path := range []string{at, "issues/" + is.ID.String(), at + "/documents/plan", file} {
		b.expectStatus(http.StatusNotFound, http.MethodGet, other+path)
	}
	for _, path := range []string{at, at + "/comments", at + "/labels", at + "/blockers", at + "/holds", at + "/documents", at + "/documents/plan/lock", at + "/delete", file + "/delete"} {
		form := []string{"title", "T", "body", "B", "mode", "pause", "key", "notes"}
		viewer.expectStatus(http.StatusForbidden, http.MethodPost, path, form...)
		b.expectStatus(http.StatusNotFound, http.MethodPost, other+path, form...)
	}
	b.post(file + "/delete")
	b.expectStatus(http.StatusNotFound, http.MethodGet, file)
}

func TestAWaitingAgentIsNotShownAsHavingNoWork(t *testing.T) {
	kit := pt.New(t, nil)
	lead := kit.Hire("Lead", pt.Delegate(kit.Hire("Builder", pt.Hang()).ID, "Build it"))
	task := kit.Assign(lead, "Ship it")
	kit.Settle()
	testenv.AssertContains(t, openSignedIn(t, kit).get("agents/lead"), "waits for its children", "Open "+task.Identifier)
}

func TestAnIssueKeepsWhatWasAskedAndAnswered(t *testing.T) {
	kit := pt.New(t, nil)
	task := kit.Create(issue.Draft{Title: "Ship it"})
	in := testenv.Must(kit.Issues.Ask(kit.Ctx, task.ID, issue.InteractionDraft{Kind: issue.Confirm, Payload: issue.Prompt{Text: "On Friday?"}}))(t)
	testenv.Must(kit.Issues.Reject(kit.Ctx, task.ID, in.ID, "Wait for Monday"))(t)
	testenv.AssertContains(t, openSignedIn(t, kit).get("issues/"+task.Identifier), "Asked and answered", "On Friday?", "Wait for Monday")
}

func TestColumnsWithASearchSayWhenTheyHaveMore(t *testing.T) {
	kit := pt.New(t, nil)
	for range 21 {
		kit.Create(issue.Draft{Title: "Oil the turbine", Status: issue.Backlog})
	}
	kit.Create(issue.Draft{Title: "Start the turbine", Status: issue.Todo})
	kit.Create(issue.Draft{Title: "Sweep", Status: issue.Todo})
	page := openSignedIn(t, kit).get("issues?view=columns&q=turbine")
	testenv.Equal(t, "cards", strings.Count(page.HTML, "<article"), 21)
	testenv.AssertContains(t, page, "Backlog 21", "Todo 1", "Show all")
	for range 80 {
		kit.Create(issue.Draft{Title: "Paint the turbine", Status: issue.Backlog})
	}
	testenv.AssertContains(t, openSignedIn(t, kit).get("issues?view=columns&q=turbine"), "Backlog 20+", "Blocked 0+", "Done 0 ")
}
