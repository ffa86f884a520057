package heartbeat_test

import (
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"net/url"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/paperclip/paperclip"
	"github.com/paperclip/paperclip/adapter"
	"github.com/paperclip/paperclip/adapter/runner"
	"github.com/paperclip/paperclip/agent"
	"github.com/paperclip/paperclip/budget"
	"github.com/paperclip/paperclip/company"
	"github.com/paperclip/paperclip/company/approval"
	"github.com/paperclip/paperclip/company/secret"
	"github.com/paperclip/paperclip/core"
	"github.com/paperclip/paperclip/heartbeat"
	"github.com/paperclip/paperclip/internal/testutil/testenv"
	"github.com/paperclip/paperclip/issue"
	pt "github.com/paperclip/paperclip/papercliptest"
)

// granted has characters that JSON and URLs escape. No form of it lacks the marker.
const marker, granted = "zq7marker", `p<"ss\ ` + marker

func grantSecret(t *testing.T, kit *pt.Kit, id core.AgentID) {
	t.Helper()
	sec := testenv.Must(kit.Secrets.Create(kit.Ctx, secret.Draft{CompanyID: kit.Company.ID, Name: "db", Value: granted}))(t)
	testenv.Must(kit.Agents.Update(kit.Ctx, id, agent.Patch{AdapterConfig: adapter.JSON(adapter.Common{Env: map[string]adapter.EnvValue{"DB": {Secret: sec.ID}}})}))(t)
}

// collectRunRecords returns all that can be read about a run and its company.
func collectRunRecords(t *testing.T, kit *pt.Kit, id core.RunID) []any {
	t.Helper()
	c, r := kit.Company.ID, testenv.Must(kit.Runs.Get(kit.Ctx, id))(t)
	all := []any{
		r, readLog(t, kit, id, adapter.Stdout), readLog(t, kit, id, adapter.Stderr), testenv.Must(kit.Runs.Events(kit.Ctx, heartbeat.EventQuery{RunID: id}))(t),
		testenv.Must(kit.Agents.List(kit.Ctx, agent.Query{CompanyID: c}))(t), testenv.Must(kit.Activity.List(kit.Ctx, core.EventQuery{CompanyID: c, Limit: 500}))(t),
		testenv.Must(kit.Runs.Conversations(kit.Ctx, heartbeat.ConversationQuery{AgentID: r.AgentID}))(t), kit.RunsOf(agent.Agent{}),
		testenv.Must(kit.Approvals.List(kit.Ctx, approval.Query{CompanyID: c}))(t), testenv.Must(kit.Budgets.Costs(kit.Ctx, budget.Query{CompanyID: c}))(t),
		testenv.Must(kit.Issues.List(kit.Ctx, issue.Query{CompanyID: c}))(t),
	}
	if !r.IssueID.IsZero() {
		all = append(all, kit.Issue(r.IssueID), kit.Thread(r.IssueID))
	}
	return all
}

// runAlone wakes an agent on no issue, and returns the ended run.
func runAlone(t *testing.T, kit *pt.Kit, a agent.Agent) heartbeat.Run {
	t.Helper()
	return testenv.Must(kit.Runs.Wait(kit.Ctx, testenv.Must(kit.Runs.Wake(kit.Ctx, a.ID, heartbeat.Request{}))(t).ID))(t)
}

func TestProcessGetsOnlyWhatItWasGiven(t *testing.T) {
	t.Setenv("HOST_ONLY", "host-"+marker)
	t.Setenv("DATABASE_URL", "postgres://u:"+marker+"@db")
	t.Setenv("HTTPS_PROXY", "http://user:proxy-"+marker+"@127.0.0.1:9")
	kit := pt.New(t, new(withProcesses()))
	dev := kit.HireDraft(newShellDraft(t, `env; printf %s "$DB" | wc -c`), nil)
	grantSecret(t, kit, dev.ID)
	run := runAlone(t, kit, dev)
	out := readLog(t, kit, run.ID, adapter.Stdout)
	testenv.AssertContains(t, out, "\nDB="+adapter.Redacted, "PAPERCLIP_API_KEY="+adapter.Redacted, fmt.Sprint(len(granted), "\n"))
	allowed := strings.Fields("DB HOME AGENT_HOME PWD OLDPWD SHLVL _ TMPDIR TEMP TMP PATH LANG LANGUAGE TZ TERM")
	for line := range strings.Lines(out) {
		name, _, isVariable := strings.Cut(strings.ToUpper(line), "=")
		family := slices.ContainsFunc([]string{"PAPERCLIP_", "LC_", "_PROXY", "_CERT", "_CA"}, func(part string) bool { return strings.Contains(name, part) })
		if isVariable && !family && !slices.Contains(allowed, name) {
			t.Errorf("the agent got %s", name)
		}
	}
	testenv.AssertJSONOmits(t, "the run", collectRunRecords(t, kit, run.ID), marker, "eyJhbGci")
}

func TestWhatAnAgentPrintsIsMasked(t *testing.T) {
	testenv.Each(t, func(t *testing.T, kit *pt.Kit) {
		var token string
		dev := kit.Hire("Dev", func(turn *pt.Turn) error {
			token = turn.Token
			quoted := testenv.Must(json.Marshal(granted))(t)
			all := fmt.Sprintf("%s %s %q %s %s.", granted, token, granted, quoted, url.QueryEscape(granted))
			turn.Summary = all
			turn.Report.Invoke(adapter.Invocation{Command: []string{all}, Prompt: all, Dir: all, Env: turn.Env})
			turn.Report.Say(all)
			turn.Report.ToolCall(adapter.ToolCall{Name: all, Input: all, Output: strings.Repeat("x", 3990) + granted})
			return pt.Steps(writeOutput(adapter.Stdout, strings.Split(all, "")...), writeOutput(adapter.Stderr, all),
				pt.Use(adapter.Usage{Provider: granted, Model: granted, Tokens: core.Tokens{Input: 1}}), pt.Fail(adapter.Launch, all))(turn)
		})
		grantSecret(t, kit, dev.ID)
		kit.Assign(dev, "Print")
		kit.Settle()
		run := kit.RunsOf(dev)[0]
		testenv.Equal(t, "output", readLog(t, kit, run.ID, adapter.Stdout), fmt.Sprintf(`%[1]s %[1]s "%[1]s" "%[1]s" %[1]s.`, adapter.Redacted))
		testenv.AssertContains(t, kit.Thread(run.IssueID)[0].Body, adapter.Redacted)
		testenv.AssertJSONOmits(t, "the run", collectRunRecords(t, kit, run.ID), marker[:3], token[len(token)-20:])
	})
}

func TestWhatAnAgentWritesIsMasked(t *testing.T) {
	testenv.Each(t, func(t *testing.T, kit *pt.Kit) {
		c, gate := kit.Company.ID, pt.NewGate()
		var live *pt.Turn
		dev := kit.Hire("Dev", pt.InOrder(func(turn *pt.Turn) error { live = turn; return gate.Wait(turn) }, nil))
		grantSecret(t, kit, dev.ID)
		key, id := testenv.Must(kit.Keys.CreateForAgent(kit.Ctx, dev.ID, ""))(t), kit.Assign(dev, "Write").ID
		kit.Settle()
		text := "x " + granted + " " + key.Token
		long := text + " " + live.Token
		payload := adapter.JSON(map[string]any{long: []string{long}})
		payload = json.RawMessage(strings.ReplaceAll(string(payload), "zq7", `\u007aq7`))
		asked := testenv.Must(kit.Approvals.Request(live, approval.Draft{CompanyID: c, Type: approval.General, Payload: payload}))(t)
		patch := issue.Patch{Title: &text, Description: &long, Comment: long, UnblockDescriptor: payload}
		written := []any{
			testenv.Must(kit.Issues.Update(live, id, patch))(t),
			testenv.Must(kit.Issues.Create(live, issue.Draft{ParentID: id, Title: text, Description: long}))(t),
			testenv.Must(kit.Issues.PutDocument(live, id, issue.DocumentDraft{Name: "plan", Title: text, Body: long}))(t),
			testenv.Must(kit.Issues.AddWorkProduct(live, id, issue.WorkProductDraft{Type: "branch", Provider: "git", Title: text, Metadata: payload}))(t),
			testenv.Must(kit.Issues.Ask(live, id, issue.InteractionDraft{Kind: issue.SuggestTasks, Payload: issue.Prompt{Tasks: []issue.Task{{Key: "a", Title: text}}}}))(t),
			testenv.Must(kit.Approvals.Comment(live, asked.ID, long))(t),
			testenv.Must(kit.Agents.Hire(live, agent.Hire{CompanyID: c, Name: "New", Instructions: long}))(t),
			testenv.Must(kit.Agents.Update(live, dev.ID, agent.Patch{Instructions: &long}))(t),
			testenv.Must(kit.Goals.Create(live, company.GoalDraft{CompanyID: c, Title: text}))(t),
			testenv.Must(kit.Projects.Create(live, company.ProjectDraft{CompanyID: c, Name: text}))(t),
			testenv.Must(kit.Budgets.Report(live, budget.Draft{CompanyID: c, Provider: text, Model: text, Cost: core.Cent}))(t),
			testenv.Must(kit.Runs.Wake(live, dev.ID, heartbeat.Request{Reason: text, Payload: payload}))(t),
			testenv.Must(kit.Issues.Comment(testenv.As(dev), id, issue.CommentDraft{Body: long}))(t), // with its key, outside the run
		}
		testenv.AssertJSONOmits(t, "what was written", append(written, collectRunRecords(t, kit, live.RunID)), marker[1:], key.Token, live.Token)
		testenv.AssertContains(t, *patch.Title, granted) // the caller's own copy is untouched
	})
}

func TestMaskingThatSpoilsInputIsRefused(t *testing.T) {
	kit := pt.New(t, nil)
	dev, asDev := testenv.Poller(kit, agent.Draft{Name: "Dev", AdapterConfig: json.RawMessage(`{"env":{"DB_PASSWORD":"postgres"}}`)})
	testenv.AssertContains(t, testenv.AssertErrorIs(kit.Issues.PutDocument(asDev, kit.Assign(dev, "Write").ID, issue.DocumentDraft{Name: "postgres"}))(t, core.ErrInvalid), "key")
}

func TestHostsLoginAndUserNameAreMasked(t *testing.T) {
	testenv.NeedShell(t)
	home := filepath.Join(t.TempDir(), "user-"+marker)
	t.Setenv("HOME", home)
	t.Setenv("ACME_API_KEY", "login-"+marker)
	var logged strings.Builder
	kit := pt.New(t, &paperclip.Config{DataDir: filepath.Join(home, "data"), Logger: slog.New(slog.NewTextHandler(&logged, nil))})
	dev := kit.Hire("Dev", func(turn *pt.Turn) error {
		place, err := runner.Prepare(turn.Request, runner.Setup{Inherit: []string{"ACME_API_KEY"}})
		if err != nil {
			return err
		}
		defer place.Close()
		_, err = place.Run(turn, runner.Command{Program: "sh", Args: []string{"-c", `echo "$ACME_API_KEY in $HOME"`}})
		said := place.Env["ACME_API_KEY"] + " in " + place.Dir
		panic(errors.Join(err, pt.Finish(said)(turn), errors.New(said)))
	})
	is := kit.Assign(dev, "Log in")
	kit.Settle()
	run := kit.RunsOf(dev)[0]
	for _, shown := range []string{readLog(t, kit, run.ID, adapter.Stdout), kit.Thread(is.ID)[0].Body, run.Error, logged.String()} {
		testenv.AssertContains(t, shown, adapter.Redacted+" in "+filepath.Join(filepath.Dir(home), "***", "data"))
	}
	testenv.AssertJSONOmits(t, "the run", append(collectRunRecords(t, kit, run.ID), logged.String()), marker)
}
