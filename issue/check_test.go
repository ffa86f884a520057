package issue_test

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/paperclip/paperclip"
	"github.com/paperclip/paperclip/adapter"
	"github.com/paperclip/paperclip/agent"
	"github.com/paperclip/paperclip/company/secret"
	"github.com/paperclip/paperclip/core"
	"github.com/paperclip/paperclip/internal/testutil/testenv"
	"github.com/paperclip/paperclip/issue"
	pt "github.com/paperclip/paperclip/papercliptest"
)

func checkedBy(command string, stages ...issue.Stage) *issue.Policy {
	return &issue.Policy{Stages: stages, Check: issue.Check{Command: command, TimeoutSec: 60}}
}

func TestFailedCompletionCheckKeepsTheIssueOpen(t *testing.T) {
	testenv.NeedShell(t)
	testenv.EachWith(t, paperclip.Config{CheckCommands: true}, func(t *testing.T, kit *pt.Kit) {
		dev := kit.Hire("Dev", func(turn *pt.Turn) error {
			failed, ok := errors.AsType[*issue.CheckError](pt.Finish("Done.")(turn))
			if !ok || !strings.Contains(failed.Output, "no report\nthe command exited with status 3") || kit.Issue(turn.IssueID()).Status != issue.InProgress {
				t.Errorf("the first attempt gave %v", failed)
			}
			return errors.Join(os.WriteFile(filepath.Join(turn.Dirs.Workspace, "report"), nil, 0o600), pt.Finish("Done now.")(turn))
		})
		is := kit.Create(issue.Draft{Title: "Report", AssigneeID: dev.ID, Policy: checkedBy("test -f report || { echo no report >&2; exit 3; }")})
		kit.Settle()
		kit.WantStatus(is.ID, issue.Done)
		thread := kit.Thread(is.ID)
		testenv.Equal(t, "comments", len(thread), 2)
		testenv.AssertContains(t, thread[0].Body, "check failed", "no report")
	})
}

func TestCheckRunsWhereTheWorkWasDone(t *testing.T) {
	testenv.NeedShell(t)
	d := newReviewFixture(pt.New(t, &paperclip.Config{CheckCommands: true}))
	is := d.Create(issue.Draft{Title: "Build", AssigneeID: d.dev.ID, Policy: checkedBy("pwd; false")})
	for _, p := range []issue.Patch{{Status: issue.Done, AssigneeID: &d.qa.ID}, {Status: issue.Done, AssigneeID: new(core.AgentID)}} {
		testenv.AssertContains(t, testenv.AssertErrorIs(d.Issues.Update(d.asDev, is.ID, p))(t, core.ErrRule), d.dev.ID.String())
	}
	testenv.AssertErrorIs(d.Issues.Update(d.asDev, is.ID, issue.Patch{Status: issue.Done, Policy: checkedBy("true")}))(t, core.ErrForbidden)
	testenv.AssertErrorIs(d.Issues.Create(d.asDev, issue.Draft{CompanyID: is.CompanyID, Title: "Mine", Policy: checkedBy("true")}))(t, core.ErrForbidden)
}

func TestCheckGetsNoSecretAndShowsNone(t *testing.T) {
	testenv.NeedShell(t)
	t.Setenv("HOST_MARKER", "host-marker-value")
	kit, dir := pt.New(t, &paperclip.Config{CheckCommands: true}), t.TempDir()
	sec := testenv.Must(kit.Secrets.Create(kit.Ctx, secret.Draft{CompanyID: kit.Company.ID, Name: "db", Value: "granted-value"}))(t)
	config := adapter.JSON(adapter.Common{Env: map[string]adapter.EnvValue{"GRANTED": {Secret: sec.ID}}})
	dev, asDev := testenv.Poller(kit, agent.Draft{Name: "Dev", AdapterConfig: config})
	qa, asQA := testenv.Poller(kit, agent.Draft{Name: "QA"})
	policy := checkedBy("env | cut -d= -f1; ! cat leftover", reviewBy(qa))
	policy.Check.Dir = dir
	is := kit.Create(issue.Draft{Title: "Build", AssigneeID: dev.ID, Policy: policy})
	testenv.Must(kit.Issues.Update(asDev, is.ID, approvePatch))(t)
	testenv.Check(t, os.WriteFile(filepath.Join(dir, "leftover"), []byte("DB=granted-value"), 0o600))

	err := testenv.AssertErrorIs(kit.Issues.Update(asQA, is.ID, approvePatch))(t, core.ErrRule)
	testenv.AssertContains(t, err, "PAPERCLIP_TASK_ID", "DB="+adapter.Redacted)
	testenv.AssertJSONOmits(t, "the failure", []any{err.Error(), kit.Thread(is.ID)}, "granted-value", "GRANTED", "HOST_MARKER", "PAPERCLIP_API_KEY")
	assertAssignee(t, kit, is.ID, issue.InReview, qa)
}

func TestCheckTimesOut(t *testing.T) {
	testenv.NeedShell(t)
	kit := pt.New(t, &paperclip.Config{CheckCommands: true})
	is := kit.Create(issue.Draft{Title: "Build", Policy: checkedBy("sleep 600")})
	result := make(chan error)
	go func() {
		_, err := kit.Issues.Update(kit.Ctx, is.ID, approvePatch)
		result <- err
	}()
	for { // the check sets its timer at a moment that the test cannot see
		select {
		case err := <-result:
			testenv.AssertContains(t, err, "more than 1m0s")
			kit.WantStatus(is.ID, issue.Backlog)
			return
		case <-time.After(10 * time.Millisecond):
			kit.Clock.Advance(time.Minute)
		}
	}
}

func TestCompletionHook(t *testing.T) {
	var hook func(issue.Issue) error
	d := newReviewFixture(pt.New(t, &paperclip.Config{CheckCompletion: func(_ context.Context, is issue.Issue) error { return hook(is) }}))
	hook = func(is issue.Issue) error { return errors.New("no changelog by " + is.AssigneeID.String()) }
	for _, status := range []issue.Status{issue.Done, issue.InReview} {
		testenv.AssertContains(t, testenv.AssertErrorIs(d.Issues.Update(d.asDev, d.id, issue.Patch{Status: status}))(t, core.ErrRule), "no changelog by "+d.dev.ID.String())
	}
	testenv.AssertErrorIs(d.Issues.Create(d.asDev, issue.Draft{CompanyID: d.Company.ID, Title: "Done already", Status: issue.Done}))(t, core.ErrRule)

	hook = func(is issue.Issue) error {
		_, err := d.Issues.Update(d.Ctx, is.ID, issue.Patch{Status: issue.Backlog})
		return err
	}
	testenv.AssertContains(t, testenv.AssertErrorIs(d.Issues.Update(d.asDev, d.id, approvePatch))(t, core.ErrConflict), "changed while")

	var requested int
	hook = func(is issue.Issue) error {
		requested++
		if is.AssigneeID != d.dev.ID {
			return errors.New("the hook was not told who did the work")
		}
		return nil
	}
	testenv.Must(d.Issues.Update(d.asDev, d.id, approvePatch))(t)
	testenv.Equal(t, "status", testenv.Must(d.Issues.Update(d.asQA, d.id, approvePatch))(t).Status, issue.Done)
	testenv.Equal(t, "checks", requested, 2)
}

func TestAnEngineRunsNoCommandsUnlessItsHostSaysSo(t *testing.T) {
	kit := pt.New(t, nil)
	testenv.AssertErrorIs(kit.Issues.Create(kit.Ctx, issue.Draft{CompanyID: kit.Company.ID, Title: "Report", Policy: checkedBy("true")}))(t, core.ErrRule)
}
