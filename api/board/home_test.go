package board_test

import (
	"archive/zip"
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"mime/multipart"
	"net/http"
	"regexp"
	"strings"
	"testing"

	"github.com/paperclip/paperclip/adapter"
	"github.com/paperclip/paperclip/agent"
	"github.com/paperclip/paperclip/company"
	"github.com/paperclip/paperclip/company/approval"
	"github.com/paperclip/paperclip/core"
	"github.com/paperclip/paperclip/internal/testutil/testenv"
	"github.com/paperclip/paperclip/issue"
	"github.com/paperclip/paperclip/papercliptest"
)

func TestApprovalsAreAnsweredAsTheyWereShown(t *testing.T) {
	kit := papercliptest.New(t, nil)
	b := openSignedIn(t, kit)
	_, asker := testenv.Poller(kit, agent.Draft{Name: markup})
	payload := func(price string) json.RawMessage {
		return adapter.JSON(map[string]any{"title": markup, markup: []string{markup}, "price": price})
	}
	a := testenv.Must(kit.Approvals.Request(asker, approval.Draft{CompanyID: kit.Company.ID, Type: approval.General, Payload: payload("ten")}))(t)
	at := "approvals/" + a.ID.String()
	shown := b.get("")
	testenv.AssertContains(t, shown, markup, "Price ten")

	viewer := b.as("auditor", company.Viewer)
	testenv.AssertJSONOmits(t, "a viewer's page", viewer.get(at).HTML, at+"/approve")
	viewer.expectStatus(403, "POST", at+"/approve", "version", b.hiddenFieldValue(shown, "version"))

	b.post(at+"/revise", "version", b.hiddenFieldValue(shown, "version"), "decisionNote", "Cheaper")
	testenv.Must(kit.Approvals.Resubmit(asker, a.ID, payload("a thousand")))(t)
	testenv.AssertContains(t, b.expectStatus(409, "POST", at+"/approve", "version", b.hiddenFieldValue(shown, "version")), "has changed")
	b.post(at+"/comments", "body", "**Why** "+markup)
	b.post(at+"/reject", "version", b.hiddenFieldValue(b.get(at), "version"), "decisionNote", markup)
	testenv.Equal(t, "status", testenv.Must(kit.Approvals.Get(kit.Ctx, a.ID))(t).Status, approval.Rejected)
	testenv.AssertContains(t, b.get(at), "Rejected", "Why "+markup)
	testenv.AssertContains(t, b.get("approvals?show=decided"), markup)
	testenv.AssertContains(t, b.get(""), "Nothing waits for you")
}

func TestWhatNeedsTheBoardIsPaged(t *testing.T) {
	kit := papercliptest.New(t, nil)
	for n := range 12 {
		testenv.Must(kit.Approvals.Request(kit.Ctx, approval.Draft{
			CompanyID: kit.Company.ID, Type: approval.General, Payload: fmt.Appendf(nil, `{"title":"Request %02d"}`, n),
		}))(t)
	}
	b := openSignedIn(t, kit)
	first := b.get("")
	testenv.Equal(t, "requests on the first page", strings.Count(first.String(), "Request "), 10)
	testenv.AssertContains(t, b.get(regexp.MustCompile(`rel="next" href="/board([^"]*)"`).FindStringSubmatch(first.HTML)[1]), "Request 01", "Request 00", "First page")
}

func TestABudgetStopTakesOnlyARealRaise(t *testing.T) {
	kit := papercliptest.New(t, nil)
	spender := kit.HireDraft(agent.Draft{Name: "Spender", MonthlyBudget: core.Dollar},
		papercliptest.InOrder(papercliptest.Spend(2*core.Dollar), papercliptest.Finish("Done.")))
	task := kit.Assign(spender, "Work")
	kit.Settle()
	b := openSignedIn(t, kit)
	home := b.get("")
	testenv.AssertContains(t, home, "Spender has used up its budget", "$2.00 of $1.00")
	raise := regexp.MustCompile(`action="(approvals/[^"]*/raise)"`).FindStringSubmatch(home.HTML)[1]
	for _, bad := range []string{"", "0", "-5", "1,000", "NaN", "1e99"} {
		b.expectStatus(400, "POST", raise, "version", b.hiddenFieldValue(home, "version"), "dollars", bad)
	}
	b.post(raise, "version", b.hiddenFieldValue(home, "version"), "dollars", "12.50")
	kit.Settle()
	kit.WantStatus(task.ID, issue.Done)
	testenv.AssertContains(t, b.get(""), "$2.00 of $12.50")
}

func TestEveryKindOfInteractionIsAnsweredInPlace(t *testing.T) {
	kit := papercliptest.New(t, nil)
	b := openSignedIn(t, kit)
	task := kit.Create(issue.Draft{Title: markup})
	options := []issue.Option{{ID: "a", Label: markup, Description: markup}, {ID: "b", Label: "Second"}}
	for _, c := range []struct {
		kind   issue.Kind
		prompt issue.Prompt
		verb   string
		form   []string
		want   string
	}{
		{issue.Confirm, issue.Prompt{Text: markup, Details: markup, AcceptLabel: markup}, "reject", []string{"reason", "Later"}, `"reason":"Later"`},
		{issue.ConfirmOptions, issue.Prompt{Text: "Which?", Options: options}, "accept", []string{"selectedOptionIds", "b"}, `"selectedOptionIds":["b"]`},
		{issue.AskQuestions, issue.Prompt{Questions: []issue.Question{{ID: "skip", Text: markup}, {ID: "q", Text: "Which?", Mode: "multi", Options: options}}},
			"respond", []string{"question", "skip", "question", "q", "option-1", "a", "option-1", "b", "text-1", "Both"},
			`"answers":[{"questionId":"q","optionIds":["a","b"],"otherText":"Both"}]`},
		{issue.SuggestTasks, issue.Prompt{Tasks: []issue.Task{{Key: "a", Title: markup}, {Key: "b", Title: "Second"}}},
			"accept", []string{"selectedClientKeys", "", "selectedClientKeys", "b"}, `"createdTasks":[{"clientKey":"b"`},
		{issue.JudgeItems, issue.Prompt{Text: "Judge", Items: []issue.Item{{ID: "a", Label: markup, Preview: markup, Link: "https://example.com/a"}}},
			"judge", []string{"item", "a", "verdict-0", "reject", "reason-0", "No"}, `"verdict":"reject","reason":"No"`},
	} {
		in := testenv.Must(kit.Issues.Ask(kit.Ctx, task.ID, issue.InteractionDraft{Kind: c.kind, Title: markup, Summary: markup, Payload: c.prompt}))(t)
		at := fmt.Sprintf("issues/%v/interactions/%v/%s", task.ID, in.ID, c.verb)
		testenv.AssertContains(t, b.get("").HTML, at)
		if c.kind == issue.SuggestTasks {
			b.expectStatus(400, "POST", at, "selectedClientKeys", "") // which must not mean all
		}
		b.post(at, c.form...)
		all := testenv.Must(kit.Issues.Interactions(kit.Ctx, issue.InteractionQuery{IssueID: task.ID}))(t)
		testenv.AssertContains(t, string(adapter.JSON(all[len(all)-1].Result)), c.want)
		b.expectStatus(409, "POST", at, c.form...)
	}
}

func TestAnEscalationIsAnsweredInPlace(t *testing.T) {
	kit := papercliptest.New(t, nil)
	task := kit.Assign(kit.Hire("Worker", papercliptest.InOrder(papercliptest.Fail(adapter.Login, "no login"), papercliptest.Finish("Done."))), "Work")
	kit.Settle()
	b := openSignedIn(t, kit)
	testenv.AssertContains(t, b.get(""), "Escalation", "Login required")
	b.post("issues/"+task.Identifier+"/comments", "body", "Logged in again.")
	kit.Settle()
	kit.WantStatus(task.ID, issue.Done)
}

func TestImportingAPackage(t *testing.T) {
	kit := papercliptest.New(t, nil)
	b := openSignedIn(t, kit)
	var archive bytes.Buffer
	files := zip.NewWriter(&archive)
	for name, content := range map[string]string{"COMPANY.md": "---\nname: Imported\n---\n", "agents/ceo/AGENTS.md": "---\nname: Chief\n---\nLead.\n"} {
		testenv.Must(io.WriteString(testenv.Must(files.Create(name))(t), content))(t)
	}
	testenv.Check(t, files.Close())
	send := func(step string, data []byte) reply {
		var body bytes.Buffer
		form := multipart.NewWriter(&body)
		testenv.Check(t, form.WriteField("step", step))
		testenv.Check(t, form.WriteField("defaultAdapterType", papercliptest.AdapterType))
		testenv.Must(testenv.Must(form.CreateFormFile("archive", "package.zip"))(t).Write(data))(t)
		testenv.Check(t, form.Close())
		return b.send(withHeaders(testenv.Must(http.NewRequest("POST", b.root+"/import", &body))(t), "Content-Type", form.FormDataContentType()))
	}
	testenv.AssertContains(t, b.get("/import"), "Archive")
	testenv.Equal(t, "status for no archive", send("import", []byte("text")).StatusCode, 400)
	testenv.AssertContains(t, send("preview", archive.Bytes()), "Preview of Imported", "1 agent")
	b.expectStatus(404, "GET", "/c/IMP/")
	testenv.AssertContains(t, send("import", archive.Bytes()).HTML, `href="/board/c/IMP/"`)
	testenv.AssertContains(t, b.get("/c/IMP/"), "Imported is paused")
}
