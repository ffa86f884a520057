package board_test

import (
	"context"
	"errors"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/paperclip/paperclip"
	"github.com/paperclip/paperclip/adapter"
	"github.com/paperclip/paperclip/agent"
	"github.com/paperclip/paperclip/api/board"
	"github.com/paperclip/paperclip/company"
	"github.com/paperclip/paperclip/core"
	"github.com/paperclip/paperclip/internal/testutil/browsertest"
	"github.com/paperclip/paperclip/internal/testutil/testenv"
	"github.com/paperclip/paperclip/issue"
)

// steppedAgent does each step of its first run when the test says so, and in its second closes the issue.
type steppedAgent struct {
	eng   *paperclip.Engine
	cue   chan bool
	spent bool
}

func (a *steppedAgent) run(ctx context.Context, req *adapter.Request) (adapter.Result, error) {
	if a.spent {
		return adapter.Result{Summary: "Finished after the raise.", Done: true}, nil
	}
	on := req.Wake.Issue.ID
	for _, step := range []func() error{
		func() error {
			req.Report.Log(adapter.Stdout, []byte("Printed "+markup+"\n"))
			req.Report.ToolCall(adapter.ToolCall{Name: "Search", Input: markup})
			return nil
		},
		func() error {
			req.Report.Log(adapter.Stdout, []byte(strings.Repeat("\nAnother line", 200)+"\nThe last line\n"))
			return nil
		},
		func() error {
			_, commented := a.eng.Issues.Comment(ctx, on, issue.CommentDraft{Body: "**Commented** " + markup + " [trap](javascript:alert(1))"})
			_, wrote := a.eng.Issues.PutDocument(ctx, on, issue.DocumentDraft{Name: "plan", Title: "The plan", Body: "# Planned\n\n<script>alert(1)</script>\n\n" + markup})
			return errors.Join(commented, wrote)
		},
		func() error {
			_, err := a.eng.Agents.Hire(ctx, agent.Hire{CompanyID: req.CompanyID, Name: "Tester", ReportsTo: req.Agent.ID})
			return err
		},
		func() error {
			a.spent = true
			req.Report.Usage(adapter.Usage{Model: "test", Cost: new(6 * core.Dollar)})
			return ctx.Err()
		},
	} {
		select {
		case <-a.cue:
		case <-ctx.Done():
			return adapter.Result{}, ctx.Err()
		}
		if err := step(); err != nil {
			return adapter.Result{}, err
		}
	}
	return adapter.Result{}, nil
}

func TestRunningACompanyFromABrowser(t *testing.T) {
	b, worker := browsertest.New(t), &steppedAgent{cue: make(chan bool, 1)}
	eng := testenv.Must(paperclip.New(paperclip.Config{Store: testenv.Open(t, "sqlite"), Adapters: []paperclip.Adapter{adapter.Func("go", worker.run)}}))(t)
	worker.eng = eng
	testenv.Check(t, eng.Start(t.Context()))
	mux := http.NewServeMux()
	mux.Handle("/ops/board/", board.Handler(eng, nil))
	server := httptest.NewServer(mux)
	t.Cleanup(func() {
		now, cancel := context.WithCancel(context.Background())
		cancel()
		_ = eng.Stop(now) // which reports a run that a failed test has left
		testenv.Check(t, server.Config.Close())
	})
	ctx, root := paperclip.WithActor(t.Context(), core.Operator("founder")), server.URL+"/ops/board"
	showsAsText := func(text string) {
		t.Helper()
		b.WaitText(text)
		testenv.Equal(t, "elements made of markup", b.Count(`main img, main script, a[href^="javascript"]`), 0)
		testenv.AssertSliceEqual(t, "problems", b.Problems())
	}

	// From an empty server to a first agent and issue.
	b.Open(board.SignInLink(root, testenv.Must(eng.Keys.Invite(ctx, agent.Invitation{}))(t).Token))
	b.WaitText("Start a company")
	var cookies string
	b.Eval("document.cookie", &cookies)
	testenv.Equal(t, "cookies that a script can read", cookies, "")
	b.Fill("[name=name]", "Acme")
	b.Click("Create company")
	b.Click("Hire an agent")
	b.Fill("[name=name]", "Engineer")
	b.Fill("[name=budgetMonthlyCents]", "5")
	b.Click("main button.primary")
	b.WaitText("Configuration")
	b.Press("c")
	b.Fill("[name=title]", "Titled "+markup)
	b.Fill("[name=parent]", "ACM-99")
	b.Click("Create issue")
	testenv.AssertContains(t, b.Text(".problem"), "ACM-99")
	testenv.Equal(t, "the title after a rejection", b.Text("[name=title]"), "Titled "+markup)
	b.Problems() // the error response's status
	b.Fill("[name=parent]", "")
	b.Click("Create issue")
	b.WaitText("Watch live")
	showsAsText("Titled " + markup)
	task := b.URL()

	// The run arrives on its page, which is not loaded again.
	b.Click("Watch live")
	b.WaitText("Working…")
	b.Eval("window.loadedOnce = true", nil)
	worker.cue <- true
	b.WaitText("Search")
	showsAsText("Printed " + markup)
	var loadedOnce bool
	b.Eval("window.loadedOnce === true", &loadedOnce)
	testenv.Equal(t, "the same document", loadedOnce, true)
	b.Click("Raw log")
	b.WaitText("Download")
	showsAsText("Printed " + markup)
	worker.cue <- true
	b.WaitText("The last line")
	var atEnd bool
	b.Eval("scrollY > 0 && innerHeight + scrollY > document.documentElement.scrollHeight - 2", &atEnd)
	testenv.Equal(t, "following the end", atEnd, true)

	// A comment arrives, and leaves a draft alone.
	b.Open(task)
	b.Fill("#new-comment textarea", "Half a thought")
	worker.cue <- true
	showsAsText("Commented " + markup)
	testenv.Equal(t, "the draft", b.Text("#new-comment textarea"), "Half a thought")
	b.Click(`a[href$="/documents/plan"]`)
	b.WaitText("Revisions")
	showsAsText("Planned <script>alert(1)</script> " + markup)

	// A hire and a budget stop come to the home page, and are answered there.
	b.Press("g")
	b.Press("h")
	b.WaitText("Nothing waits for you")
	worker.cue <- true
	b.WaitText("Hire Tester")
	b.Click("Approve")
	b.WaitGone("Hire Tester")
	acme := testenv.Must(eng.Companies.Named(ctx, "ACM"))(t)
	tester := testenv.Must(eng.Agents.Get(ctx, testenv.Must(eng.Agents.Named(ctx, acme.ID, "Tester"))(t)))(t)
	testenv.Equal(t, "the hire's status", tester.Status, agent.Idle)
	worker.cue <- true
	b.WaitText("Engineer has used up its budget")
	b.Fill("[name=dollars]", "20")
	b.Click("Raise and resume")
	b.WaitText("$6.00 of $20.00")
	b.WaitText("Just finished")

	// A notice that goes from above a form leaves its draft and its focus.
	testenv.Must(eng.Companies.Update(ctx, acme.ID, company.Patch{Status: new(company.Paused)}))(t)
	b.Open(task)
	b.Fill("#new-comment textarea", "Another thought")
	testenv.Must(eng.Companies.Update(ctx, acme.ID, company.Patch{Status: new(company.Active)}))(t)
	b.WaitGone("No agent runs until")
	testenv.Equal(t, "the focused draft", b.Text("textarea:focus"), "Another thought")

	b.Resize(390, 800)
	for _, path := range []string{"", "issues", "issues?view=columns", "issues/ACM-1", "agents", "agents/engineer/configuration", "runs", "costs", "audit"} {
		b.Open(root + "/c/ACM/" + path)
		var width int
		b.Eval("document.documentElement.scrollWidth", &width)
		if width > 390 {
			t.Errorf("%q is %d pixels wide on a phone", path, width)
		}
	}
	b.Click("label[for=menu]")
	b.Click("Sign out")
	b.WaitText("Board key")
	testenv.AssertSliceEqual(t, "problems", b.Problems())
}
