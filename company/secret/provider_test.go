package secret_test

import (
	"context"
	"sync/atomic"
	"testing"
	"time"

	"github.com/paperclip/paperclip"
	"github.com/paperclip/paperclip/agent"
	"github.com/paperclip/paperclip/company/secret"
	"github.com/paperclip/paperclip/core"
	"github.com/paperclip/paperclip/heartbeat/routine"
	"github.com/paperclip/paperclip/internal/testutil/testenv"
	"github.com/paperclip/paperclip/issue"
	"github.com/paperclip/paperclip/papercliptest"
)

const vaultValue = "value-in-the-vault"

// hookedVault calls a hook before each call of a vault.
type hookedVault struct {
	vault
	hook atomic.Pointer[func()]
}

func (v *hookedVault) callHook() {
	if hook := v.hook.Load(); hook != nil {
		(*hook)()
	}
}

func (v *hookedVault) Seal(ctx context.Context, of secret.Ref, value string) (string, error) {
	v.callHook()
	return v.vault.Seal(ctx, of, value)
}

func (v *hookedVault) Open(ctx context.Context, of secret.Ref, sealed string) (string, error) {
	v.callHook()
	return v.vault.Open(ctx, of, sealed)
}

func (v *hookedVault) Destroy(ctx context.Context, of secret.Ref) error {
	v.callHook()
	return v.vault.Destroy(ctx, of)
}

// forEachVaultAgent runs test on each store, with an agent whose variable A is in a host's vault.
func forEachVaultAgent(t *testing.T, test func(*testing.T, *papercliptest.Kit, *hookedVault, agent.Agent)) {
	for _, name := range testenv.Stores() {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			v := &hookedVault{}
			kit := papercliptest.New(t, &paperclip.Config{Store: testenv.Open(t, name), CheckCommands: true, SecretProviders: map[string]secret.Provider{"vault": v}})
			sec := testenv.Must(kit.Secrets.Create(kit.Ctx, newVaultDraft(kit, "db")))(t)
			test(t, kit, v, kit.HireDraft(withEnv(env{"A": {Secret: sec.ID}}), papercliptest.Finish("Used "+vaultValue)))
		})
	}
}

func newVaultDraft(kit *papercliptest.Kit, name string) secret.Draft {
	return secret.Draft{CompanyID: kit.Company.ID, Name: name, Value: vaultValue, Provider: "vault"}
}

func TestProviderIsNeverCalledUnderTheCompanyLock(t *testing.T) {
	testenv.NeedShell(t)
	forEachVaultAgent(t, func(t *testing.T, kit *papercliptest.Kit, v *hookedVault, dev agent.Agent) {
		var callCount atomic.Int64
		v.hook.Store(new(func() {
			callCount.Add(1)
			ctx, cancel := context.WithTimeout(kit.Ctx, time.Minute)
			defer cancel()
			if err := kit.InTx(ctx, kit.Company.ID, func(context.Context) error { return nil }); err != nil {
				t.Errorf("the company's lock is held during a call of the vault: %v", err)
			}
		}))
		asDev, task := testenv.As(dev), kit.Create(issue.Draft{Title: "Unassigned"})
		comment := testenv.Must(kit.Issues.Comment(asDev, task.ID, issue.CommentDraft{Body: "It is " + vaultValue}))(t)
		testenv.Equal(t, "comment", comment.Body, "It is ***REDACTED***")
		testenv.Equal(t, "calls of the vault", callCount.Load(), 1)
		testenv.Check(t, kit.InTx(asDev, kit.Company.ID, func(ctx context.Context) (err error) {
			comment, err = kit.Issues.Comment(ctx, task.ID, issue.CommentDraft{Body: vaultValue})
			return err
		}))
		testenv.Equal(t, "comment in a transaction", comment.Body, "***REDACTED***")

		testenv.Must(kit.Agents.Pause(kit.Ctx, dev.ID))(t)
		checked := kit.Create(issue.Draft{Title: "Checked", AssigneeID: dev.ID, Policy: &issue.Policy{Check: issue.Check{Command: "echo " + vaultValue + "; false"}}})
		_, err := kit.Issues.Update(kit.Ctx, checked.ID, issue.Patch{Status: issue.Done})
		testenv.AssertContains(t, err, "***REDACTED***")
		testenv.Must(kit.Issues.Delete(kit.Ctx, checked.ID))(t)
		testenv.Must(kit.Agents.Resume(kit.Ctx, dev.ID))(t)

		own := testenv.Must(kit.Routines.Create(asDev, routine.Draft{CompanyID: kit.Company.ID, Title: "Hourly", AssigneeID: dev.ID}))(t)
		testenv.Must(kit.Routines.AddTrigger(asDev, own.ID, routine.TriggerDraft{Kind: routine.BySchedule, Cron: new("0 * * * *")}))(t)
		kit.Advance(time.Hour)
		runs := kit.RunsOf(dev)
		fired := runs[len(runs)-1].IssueID
		kit.WantStatus(fired, issue.Done)
		testenv.AssertJSONOmits(t, "the thread", kit.Thread(fired), vaultValue)

		err = kit.InTx(kit.Ctx, kit.Company.ID, func(ctx context.Context) error {
			_, err := kit.Secrets.Create(ctx, newVaultDraft(kit, "other"))
			return err
		})
		testenv.AssertContains(t, testenv.AssertErrorIs(0, err)(t, core.ErrRule), "InTx")
	})
}

func TestWriteThatCannotBeMaskedIsUnavailable(t *testing.T) {
	forEachVaultAgent(t, func(t *testing.T, kit *papercliptest.Kit, v *hookedVault, dev agent.Agent) {
		asDev, task := testenv.As(dev), kit.Create(issue.Draft{Title: "Unassigned"})
		checked := kit.Create(issue.Draft{Title: "Checked", Policy: &issue.Policy{Check: issue.Check{Command: "false"}}})
		v.down.Store(true)
		testenv.AssertContains(t, testenv.AssertErrorIs(kit.Issues.Comment(asDev, task.ID, issue.CommentDraft{Body: vaultValue}))(t, core.ErrUnavailable), `"db"`, errDown.Error())
		testenv.AssertErrorIs(kit.Issues.Create(asDev, issue.Draft{CompanyID: kit.Company.ID, Title: vaultValue}))(t, core.ErrUnavailable)
		testenv.AssertErrorIs(kit.Issues.Attach(asDev, task.ID, issue.AttachmentDraft{Name: "a.txt"}, []byte(vaultValue)))(t, core.ErrUnavailable)
		testenv.AssertErrorIs(kit.Issues.Update(kit.Ctx, checked.ID, issue.Patch{AssigneeID: &dev.ID, Status: issue.Done}))(t, core.ErrUnavailable)
		testenv.Equal(t, "comments", len(kit.Thread(task.ID))+len(kit.Thread(checked.ID)), 0)
		kit.Comment(task.ID, "A person's comment needs no vault.")
	})
}

func TestProviderPanicFailsOnlyItsCall(t *testing.T) {
	forEachVaultAgent(t, func(t *testing.T, kit *papercliptest.Kit, v *hookedVault, dev agent.Agent) {
		spare := testenv.Must(kit.Secrets.Create(kit.Ctx, newVaultDraft(kit, "spare")))(t)
		v.hook.Store(new(func() { panic(vaultValue) }))
		task := kit.Assign(dev, "Task")
		kit.Settle()
		runs := kit.RunsOf(dev)
		testenv.AssertContains(t, runs[0].Error, `"vault" panicked`)
		testenv.AssertJSONOmits(t, "the runs", runs, vaultValue)
		testenv.AssertErrorIs(kit.Issues.Comment(testenv.As(dev), task.ID, issue.CommentDraft{Body: "Hello"}))(t, core.ErrUnavailable)
		testenv.AssertErrorIs(kit.Secrets.Rotate(kit.Ctx, spare.ID, "next"))(t, core.ErrRule)
		testenv.Check(t, kit.Secrets.Delete(kit.Ctx, spare.ID))
		v.hook.Store(nil)
		kit.Advance(5 * time.Second)
		kit.WantStatus(task.ID, issue.Done)
	})
}
