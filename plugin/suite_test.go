package plugin_test

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/paperclip/paperclip/adapter"
	"github.com/paperclip/paperclip/company"
	"github.com/paperclip/paperclip/core"
	"github.com/paperclip/paperclip/heartbeat"
	"github.com/paperclip/paperclip/internal/kernel"
	"github.com/paperclip/paperclip/internal/mask"
	"github.com/paperclip/paperclip/internal/testutil/testenv"
	"github.com/paperclip/paperclip/issue"
	"github.com/paperclip/paperclip/papercliptest"
	"github.com/paperclip/paperclip/plugin"
	"github.com/paperclip/paperclip/plugin/sdk/sdktest"
)

const probeSecret = `s3crét "quoted"`

// TestProbe runs the same cases on each implementation of testdata/probe.md.
func TestProbe(t *testing.T) {
	options := sdktest.Options{Config: kernel.Attrs{"greeting": "Hello"}, Secrets: map[string]string{"token": probeSecret}}
	for language, start := range map[string]func(*testing.T) *sdktest.Harness{
		"in process": func(t *testing.T) *sdktest.Harness { return sdktest.New(t, newProbe(), options) },
		"child": func(t *testing.T) *sdktest.Harness {
			return sdktest.Install(t, plugin.Source{Command: testenv.Must(os.Executable())(t), Args: []string{probeFlag}}, options)
		},
		"python": func(t *testing.T) *sdktest.Harness { return sdktest.Install(t, pythonProbe(t), options) },
	} {
		t.Run(language, func(t *testing.T) {
			for name, test := range probeCases {
				t.Run(name, func(t *testing.T) { test(probeFixture{t, start(t)}) })
			}
		})
	}
}

// findPython sees through a version manager's shim, which the sandbox would not let run.
var findPython = sync.OnceValues(func() ([]byte, error) {
	return exec.CommandContext(context.Background(), "python3", "-c", "import os, sys; print(os.path.realpath(sys.executable)); print(os.path.realpath(sys.base_prefix))").Output()
})

func pythonProbe(t *testing.T) plugin.Source {
	script := testenv.Must(filepath.Abs("testdata/probe.py"))(t)
	if _, err := os.Stat(script); err != nil {
		t.Skip(err)
	}
	found, err := findPython()
	if err != nil {
		t.Skip("needs python3: ", err)
	}
	python, prefix, _ := strings.Cut(strings.TrimSpace(string(found)), "\n")
	return plugin.Source{Command: strings.TrimSpace(python), Args: []string{script}, ReadPaths: []string{script, filepath.Join(prefix, "lib")}}
}

type probeFixture struct {
	t *testing.T
	*sdktest.Harness
}

// assertToolResult calls a tool with keys and values, and expects its content, or "error: " and its error.
func (p probeFixture) assertToolResult(rpcErr, tool string, pairs ...string) {
	p.t.Helper()
	parameters := map[string]string{}
	for i := 0; i < len(pairs); i += 2 {
		parameters[pairs[i]] = pairs[i+1]
	}
	result := p.Call(tool, parameters)
	if result.Error != "" {
		result.Content = "error: " + result.Error
	}
	testenv.Equal(p.t, tool, result.Content, rpcErr)
}

func (p probeFixture) assertTitles(want ...string) []issue.Summary {
	p.t.Helper()
	list := testenv.Must(p.Issues.List(p.Ctx, issue.Query{CompanyID: p.Company.ID, Sort: issue.ByID}))(p.t)
	testenv.AssertSliceEqual(p.t, "titles", testenv.Map(list, func(is issue.Summary) string { return is.Title }), want...)
	return list
}

// addOtherCompany enables the probe in another company, and returns what calls its tools there.
func (p probeFixture) addOtherCompany() func(tool, parameters string) string {
	other := testenv.Company(p.t, p.Kit, "Other")
	testenv.Must(p.Plugins.Enable(p.Ctx, other.ID, p.ID, &plugin.Settings{Config: json.RawMessage(`{"greeting":"Ahoy"}`)}))(p.t)
	return func(tool, parameters string) string {
		result := testenv.Must(p.Plugins.Call(p.Ctx, other.ID, "probe:"+tool, json.RawMessage(parameters)))(p.t)
		return result.Content + result.Error
	}
}

var probeCases = map[string]func(probeFixture){
	"a tool has its company's configuration": func(p probeFixture) {
		other := p.addOtherCompany()
		p.assertToolResult("Hello, Zoë\n\u2028😀", "greet", "name", "Zoë\n\u2028😀")
		testenv.Equal(p.t, "the other's greeting", other("greet", `{"name":"Ann"}`), "Ahoy, Ann")
		testenv.AssertErrorIs(p.Plugins.Call(p.Ctx, p.Company.ID, "probe:greet", nil))(p.t, core.ErrInvalid)
		testenv.AssertErrorIs(p.Plugins.Configure(p.Ctx, p.Company.ID, p.ID, plugin.Settings{}))(p.t, core.ErrInvalid)
	},
	"a tool knows its caller": func(p probeFixture) {
		p.assertToolResult(p.Company.ID.String()+"   ", "whoami")
		a := p.Hire("Ann", func(turn *papercliptest.Turn) error {
			result, err := p.Plugins.Call(turn, p.Company.ID, "probe:whoami", nil)
			if err != nil {
				return err
			}
			return papercliptest.Finish(result.Content)(turn)
		})
		is := p.Assign(a, "Ask")
		p.Settle()
		testenv.Equal(p.t, "the caller", p.Thread(is.ID)[0].Body, fmt.Sprint(p.Company.ID, a.ID, p.RunsOf(a)[0].ID, is.ID))
	},
	"host calls are made once, in the plugin's name": func(p probeFixture) {
		ref := p.Company.IssuePrefix + "-1"
		p.assertToolResult(ref, "file", "title", "No sound", "key", "k")
		p.assertToolResult(ref, "file", "title", "No sound", "key", "k")
		p.assertToolResult("No sound", "read", "issue", ref)
		p.assertToolResult("error: invalid", "file", "title", " ", "key", "blank")
		is := p.assertTitles("No sound")[0]
		testenv.AssertSliceEqual(p.t, "comments", testenv.Map(p.Thread(is.ID), func(c issue.Comment) string {
			return string(c.AuthorType) + " " + c.AuthorPlugin + " " + c.Body
		}), "plugin probe Filed.")
		log := testenv.Must(p.Activity.List(p.Ctx, core.EventQuery{CompanyID: p.Company.ID, EntityID: is.ID.String(), Oldest: true}))(p.t)
		testenv.AssertSliceEqual(p.t, "audit log", testenv.Map(log, func(e core.Event) string { return string(e.ActorType) + " " + e.ActorID + " " + e.Action }),
			"plugin probe issue.created", "plugin probe issue.comment_added")
	},
	"calls overlap": func(p probeFixture) {
		var calls sync.WaitGroup
		for i := range 16 {
			is := p.Create(issue.Draft{Title: fmt.Sprint("Issue ", i)})
			calls.Go(func() {
				result, err := p.Plugins.Call(p.Ctx, p.Company.ID, "probe:read", adapter.JSON(kernel.Attrs{"issue": is.ID}))
				if err != nil || result.Content != is.Title {
					p.t.Errorf("read %q as %+v, %v", is.Title, result, err)
				}
			})
		}
		calls.Wait()
	},
	"an undeclared capability is denied": func(p probeFixture) { p.assertToolResult("error: denied", "agents") },
	"another company's issue is not found": func(p probeFixture) {
		theirs := p.Create(issue.Draft{CompanyID: testenv.Company(p.t, p.Kit, "Other").ID, Title: "Theirs"})
		p.assertToolResult("error: not_found", "read", "issue", theirs.ID.String())
		p.assertToolResult("error: not_found", "read", "issue", theirs.Identifier)
	},
	"state is the company's own, and outlasts the worker": func(p probeFixture) {
		p.assertToolResult("nothing", "recall", "key", "colour")
		p.assertToolResult("ok", "remember", "key", "colour", "value", "red")
		testenv.Equal(p.t, "the other's state", p.addOtherCompany()("recall", `{"key":"colour"}`), "nothing")
		testenv.Must(p.Plugins.Disable(p.Ctx, p.Company.ID, p.ID))(p.t)
		testenv.Must(p.Plugins.Enable(p.Ctx, p.Company.ID, p.ID, nil))(p.t)
		p.assertToolResult("red", "recall", "key", "colour")
		p.assertToolResult("ok", "remember", "key", "colour", "value", "")
		p.assertToolResult("nothing", "recall", "key", "colour")
	},
	"a secret is given, and hidden from then on": func(p probeFixture) {
		p.assertToolResult("error: not_found", "reveal", "name", "other")
		testenv.Equal(p.t, "the other's secret", p.addOtherCompany()("reveal", `{"name":"token"}`), "not_found")
		p.assertToolResult(fmt.Sprint(len(probeSecret), " ", mask.Hidden), "reveal", "name", "token")
		p.assertTitles("The secret is " + mask.Hidden)
		testenv.AssertContains(p.t, testenv.Must(p.Plugins.Enabled(p.Ctx, p.Company.ID))(p.t)[0].Health.Log, "The secret is "+mask.Hidden)
	},
	"a failure ends only its call": func(p probeFixture) {
		testenv.AssertContains(p.t, testenv.AssertErrorIs(p.Plugins.Call(p.Ctx, p.Company.ID, "probe:crash", nil))(p.t, core.ErrPlugin), "on purpose")
		p.assertToolResult("Hello, Ann", "greet", "name", "Ann")
	},
	"a job fires": func(p probeFixture) {
		testenv.Check(p.t, p.RunJob("tick"))
		testenv.Check(p.t, p.RunJob("tick"))
		ticks := p.assertTitles("Tick", "Tick")
		testenv.Equal(p.t, "the interval", ticks[1].CreatedAt.Sub(ticks[0].CreatedAt), time.Hour)
	},
	"an event arrives": func(p probeFixture) {
		goal := testenv.Must(p.Goals.Create(p.Ctx, company.GoalDraft{CompanyID: p.Company.ID, Title: "Grow"}))(p.t)
		p.Settle()
		p.assertTitles("Goal " + goal.ID.String())
	},
	"a webhook answers": func(p probeFixture) {
		testenv.Equal(p.t, "status", p.Webhook("inbox", nil, []byte("Forged")).Status, http.StatusUnauthorized)
		reply := p.Webhook("inbox", http.Header{"X-Probe": {"yes"}}, []byte("Größe?>>>"))
		var body struct{ Identifier string }
		testenv.Check(p.t, json.Unmarshal(reply.Body, &body))
		testenv.Equal(p.t, "status", reply.Status, http.StatusCreated)
		testenv.Equal(p.t, "identifier", body.Identifier, p.assertTitles("Größe?>>>")[0].Identifier)
	},
	"an adapter logs, is charged and resumes": func(p probeFixture) {
		a := p.HireOn("echo", "Ann", nil)
		is := p.Assign(a, "Ship")
		p.Advance(time.Minute)
		p.WantStatus(is.ID, issue.Done)
		testenv.AssertSliceEqual(p.t, "runs", testenv.Map(p.RunsOf(a), func(r heartbeat.Run) string {
			r = testenv.Must(p.Runs.Get(p.Ctx, r.ID))(p.t)
			return fmt.Sprintf("%s%s, %d tokens, %v", r.StdoutExcerpt, r.Summary, r.Usage.Total(), r.Usage.Spend)
		}), "Working on Ship\nTurn 1, 15 tokens, $0.25", "Working on Ship\nTurn 2, 15 tokens, $0.25")
	},
	"an adapter fails": func(p probeFixture) {
		a := p.HireOn("echo", "Ann", nil)
		p.Assign(a, "Fail")
		p.Settle()
		r := p.RunsOf(a)[0]
		testenv.Equal(p.t, "error code", string(r.ErrorCode), string(adapter.Login))
		testenv.AssertContains(p.t, r.Error, "no login")
	},
	"an adapter is cancelled": func(p probeFixture) {
		ctx, cancel := context.WithTimeout(p.Ctx, 2*time.Minute)
		defer cancel()
		a, events := p.HireOn("echo", "Ann", nil), testenv.Must(p.Activity.Subscribe(ctx, p.Company.ID))(p.t)
		is := p.Assign(a, "Hang")
		for e, err := range events {
			testenv.Check(p.t, err)
			if e.Action == "issue.comment_added" {
				break
			}
		}
		p.assertToolResult("Hello, Ann", "greet", "name", "Ann")
		r := testenv.Must(p.Runs.Cancel(ctx, p.Issue(is.ID).LiveRunID))(p.t)
		testenv.Equal(p.t, "the run", fmt.Sprint(r.Status, " ", r.Usage.Spend), "cancelled $0.25")
		health := testenv.Must(p.Plugins.Enabled(p.Ctx, p.Company.ID))(p.t)[0].Health
		testenv.Equal(p.t, "the worker runs on", health.Running && health.Failures == 0, true)
	},
}
