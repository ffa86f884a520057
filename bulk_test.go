package paperclip_test

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/paperclip/paperclip"
	"github.com/paperclip/paperclip/agent"
	"github.com/paperclip/paperclip/company"
	"github.com/paperclip/paperclip/company/pack"
	"github.com/paperclip/paperclip/core"
	"github.com/paperclip/paperclip/heartbeat"
	"github.com/paperclip/paperclip/internal/kernel"
	"github.com/paperclip/paperclip/internal/testutil/testenv"
	"github.com/paperclip/paperclip/internal/testutil/writepaths"
	"github.com/paperclip/paperclip/issue"
	"github.com/paperclip/paperclip/papercliptest"
)

// bulkSize is a number of records that takes several transactions.
const bulkSize = 2*kernel.BatchSize + 50

// crashingStore fails every transaction after a number of them, as if the process had died.
type crashingStore struct {
	paperclip.Store
	armed     atomic.Bool
	remaining atomic.Int64
}

func (s *crashingStore) Update(ctx context.Context, id core.CompanyID, fn func(context.Context) error) error {
	if s.armed.Load() && !s.InTx(ctx) && s.remaining.Add(-1) < 0 {
		return core.ErrUnavailable
	}
	return s.Store.Update(ctx, id, fn)
}

type bulkFixture struct {
	*writepaths.Fixture
	t     *testing.T
	store *crashingStore
}

func forEachStore(t *testing.T, test func(*testing.T, bulkFixture)) {
	for _, name := range testenv.Stores() {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			store := &crashingStore{Store: testenv.Open(t, name)}
			test(t, bulkFixture{writepaths.NewFixture(t, store), t, store})
		})
	}
}

// crashDuring lets call commit two transactions, and requires that it needs more.
func (f bulkFixture) crashDuring(call func() error) {
	f.t.Helper()
	f.store.remaining.Store(2)
	f.store.armed.Store(true)
	defer f.store.armed.Store(false)
	if err := call(); !errors.Is(err, core.ErrUnavailable) {
		f.t.Fatalf("got error %v, expected the crash", err)
	}
}

func (f bulkFixture) countIssues(id core.CompanyID, status issue.Status) int {
	return testenv.Must(f.Issues.Counts(f.Ctx, id))(f.t)[status]
}

func (f bulkFixture) listCompanies() []company.Company {
	return testenv.Must(f.Companies.List(f.Ctx, core.Page[core.CompanyID]{}))(f.t)
}

func (f bulkFixture) requireNoRunStarted(id core.CompanyID) {
	f.t.Helper()
	for _, r := range testenv.Must(f.Runs.List(f.Ctx, heartbeat.Query{CompanyID: id}))(f.t) {
		testenv.Equal(f.t, "a run has started", !r.StartedAt.IsZero(), false)
	}
}

func (f bulkFixture) importPackage(request pack.ImportRequest) func() error {
	return func() error {
		_, err := f.Import(f.Ctx, request)
		return err
	}
}

func TestCancelledTreeStartsNoRunAndFinishesAfterACrash(t *testing.T) {
	forEachStore(t, func(t *testing.T, f bulkFixture) {
		root := f.CreateRoot()
		f.CreateIssues(bulkSize, issue.Draft{ParentID: root})
		f.crashDuring(func() error { return f.PlaceHold(root, issue.CancelTree) })
		testenv.Equal(t, "issues are left to cancel", f.countIssues(f.Company.ID, issue.Todo) > 0, true)
		f.Restart()
		f.Settle()
		testenv.Equal(t, "cancelled issues", f.countIssues(f.Company.ID, issue.Cancelled), bulkSize+1)
		f.requireNoRunStarted(f.Company.ID)
	})
}

func TestWriteFollowsAnUnfinishedBulkChange(t *testing.T) {
	forEachStore(t, func(t *testing.T, f bulkFixture) {
		root := f.CreateTree(bulkSize)
		f.crashDuring(func() error { return f.PlaceHold(root, issue.CancelTree) })
		testenv.Check(t, f.PlaceHold(root, issue.RestoreTree))
		testenv.Equal(t, "restored issues", f.countIssues(f.Company.ID, issue.Todo), bulkSize)
		testenv.Equal(t, "the root's open children", f.Issue(root).OpenChildren, bulkSize)
	})
}

func TestHostTransactionAppliesABulkChangeInFull(t *testing.T) {
	forEachStore(t, func(t *testing.T, f bulkFixture) {
		root, errRollback := f.CreateTree(bulkSize), errors.New("roll back")
		err := f.InTx(f.Ctx, f.Company.ID, func(ctx context.Context) error {
			testenv.Must(f.Issues.PlaceHold(ctx, root, issue.HoldDraft{Mode: issue.CancelTree}))(t)
			testenv.Equal(t, "cancelled inside", testenv.Must(f.Issues.Counts(ctx, f.Company.ID))(t)[issue.Cancelled], bulkSize+1)
			return errRollback
		})
		testenv.Equal(t, "error", err, errRollback)
		testenv.Equal(t, "cancelled afterwards", f.countIssues(f.Company.ID, issue.Cancelled), 0)
	})
}

func TestDeletedAgentHandsAllIssuesToItsManager(t *testing.T) {
	forEachStore(t, func(t *testing.T, f bulkFixture) {
		manager := f.Hire("Manager", nil)
		testenv.Must(f.Agents.Update(f.Ctx, f.Worker.ID, agent.Patch{ReportsTo: &manager.ID}))(t)
		f.CreateIssues(bulkSize, issue.Draft{})
		testenv.Check(t, f.Agents.Delete(f.Ctx, f.Worker.ID))
		testenv.Equal(t, "the manager's issues", len(testenv.Must(f.Issues.List(f.Ctx, issue.Query{CompanyID: f.Company.ID, AssigneeID: manager.ID}))(t)), bulkSize)
		testenv.AssertErrorIs(f.store.States().Get(f.Ctx, f.Worker.ID))(t, core.ErrNotFound)
		testenv.AssertErrorIs(f.Agents.Get(f.Ctx, f.Worker.ID))(t, core.ErrNotFound)
	})
}

func TestDeletedBlockerFreesAllDependents(t *testing.T) {
	forEachStore(t, func(t *testing.T, f bulkFixture) {
		blocker := f.CreateRoot()
		f.CreateIssues(bulkSize, issue.Draft{BlockedBy: []core.IssueID{blocker}})
		testenv.Must(f.Issues.Delete(f.Ctx, blocker))(t)
		runs := f.RunsOf(f.Worker)
		testenv.Equal(t, "runs", len(runs), bulkSize)
		for _, r := range runs {
			testenv.Equal(t, "wake", fmt.Sprint(r.WakeReason, len(r.Causes), r.Waiting), fmt.Sprint(heartbeat.ReasonBlockersResolved, 2, heartbeat.Code("")))
		}
	})
}

func TestIssueThatLeavesAPauseRuns(t *testing.T) {
	forEachStore(t, func(t *testing.T, f bulkFixture) {
		paused := f.CreateRoot()
		moved := f.Create(issue.Draft{Title: "Moved", ParentID: paused}).ID
		belowMoved, sibling := f.CreateIssues(1, issue.Draft{ParentID: moved})[0], f.CreateIssues(1, issue.Draft{ParentID: paused})[0]
		testenv.Check(t, f.PlaceHold(paused, issue.PauseTree))
		f.Restart()
		f.Settle()
		testenv.Must(f.Issues.Update(f.Ctx, moved, issue.Patch{ParentID: &core.IssueID{}}))(t)
		f.Settle()
		f.WantStatus(belowMoved, issue.Done)
		f.WantStatus(sibling, issue.Todo)
		testenv.Must(f.Issues.Delete(f.Ctx, paused))(t)
		f.Settle()
		f.WantStatus(sibling, issue.Done)
	})
}

func TestDeletedCompanyIsUnlistedAndPurgedAfterACrash(t *testing.T) {
	forEachStore(t, func(t *testing.T, f bulkFixture) {
		other := testenv.Must(f.Companies.Create(f.Ctx, company.Draft{Name: "Other"}))(t)
		kept := f.Create(issue.Draft{CompanyID: other.ID, Title: "Kept"})
		f.Comment(kept.ID, "Kept")
		ids := f.CreateIssues(700, issue.Draft{})
		f.crashDuring(func() error { return f.Companies.Delete(f.Ctx, f.Company.ID) })
		testenv.Equal(t, "listed companies", len(f.listCompanies()), 1)
		f.Restart()
		f.Settle()
		testenv.AssertErrorIs(f.store.Companies().Get(f.Ctx, f.Company.ID))(t, core.ErrNotFound)
		testenv.Equal(t, "issues left", len(testenv.Must(f.store.Issues().GetMany(f.Ctx, ids))(t)), 0)
		testenv.Equal(t, "runs left", len(testenv.Must(f.store.Runs().ListIDs(f.Ctx, heartbeat.Query{CompanyID: f.Company.ID}))(t)), 0)
		testenv.Equal(t, "the other company's comments", len(f.Thread(kept.ID)), 1)
	})
}

func getChainSettings(i int) string {
	if i == 0 {
		return ""
	}
	return fmt.Sprintf("parent: task-00000, labels: [step], blockedBy: [task-%05d]", i-1)
}

func TestLargeImportIsUnlistedUntilComplete(t *testing.T) {
	forEachStore(t, func(t *testing.T, f bulkFixture) {
		f.crashDuring(f.importPackage(writepaths.NewImportRequest(bulkSize, getChainSettings)))
		testenv.Equal(t, "listed companies", len(f.listCompanies()), 1)
		f.Restart()
		f.Settle()
		imported := f.listCompanies()[1]
		testenv.Equal(t, "status", imported.Status, company.Paused)
		issues := testenv.Must(f.Issues.List(f.Ctx, issue.Query{CompanyID: imported.ID, Sort: issue.ByID}))(t)
		testenv.Equal(t, "issues", len(issues), bulkSize)
		for i, is := range issues[1:] {
			testenv.Equal(t, "task", fmt.Sprint(is.Number, is.Title, is.ParentID, is.BlockedBy, len(is.Labels)),
				fmt.Sprint(i+2, fmt.Sprint("Task ", i+1), issues[0].ID, []core.IssueID{issues[i].ID}, 1))
		}
		f.requireNoRunStarted(imported.ID)
	})
}

func TestStartCompletesAnInterruptedImport(t *testing.T) {
	forEachStore(t, func(t *testing.T, f bulkFixture) {
		request := writepaths.NewImportRequest(bulkSize, getChainSettings)
		request.Target.CompanyID = f.Company.ID
		request.Source.Files["tasks/daily/TASK.md"] = pack.File{Content: "---\nname: Daily\nrecurring: true\n---\n"}
		settings := request.Source.Files[pack.SettingsFile].Content + "  daily: {parent: task-00400}\n"
		request.Source.Files[pack.SettingsFile] = pack.File{Content: settings}
		f.crashDuring(f.importPackage(request))
		f.Restart()
		testenv.Equal(t, "issues", f.countIssues(f.Company.ID, issue.Todo), bulkSize)
		f.Settle()
		f.requireNoRunStarted(f.Company.ID)
	})
}

func TestLargeImportWithOneBadTaskLeavesNothing(t *testing.T) {
	kit := papercliptest.New(t, nil)
	kit.Interrupt()
	for name, getSettings := range map[string]func(i int) string{
		"status":  func(i int) string { return map[int]string{bulkSize - 1: "status: unknown"}[i] },
		"stage":   func(i int) string { return map[int]string{bulkSize - 1: "stages: [{type: unknown}]"}[i] },
		"cycle":   func(i int) string { return fmt.Sprintf("blockedBy: [task-%05d]", (i+1)%bulkSize) },
		"nesting": func(i int) string { return map[bool]string{true: fmt.Sprintf("parent: task-%05d", i-1)}[i > 400] },
	} {
		for _, target := range []core.CompanyID{{}, kit.Company.ID} {
			request := writepaths.NewImportRequest(bulkSize, getSettings)
			request.Target.CompanyID = target
			if _, err := kit.Import(kit.Ctx, request); !core.IsRefusal(err) || !strings.Contains(err.Error(), "TASK.md") {
				t.Errorf("%s: got error %v, expected one that names the task", name, err)
			}
		}
	}
	testenv.Equal(t, "companies", len(testenv.Must(kit.Companies.List(kit.Ctx, core.Page[core.CompanyID]{}))(t)), 1)
	testenv.Equal(t, "audit entries", len(testenv.Must(kit.Activity.List(kit.Ctx, core.EventQuery{CompanyID: kit.Company.ID}))(t)), 1)
}
