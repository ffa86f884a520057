package secret_test

import (
	"bytes"
	"context"
	"encoding/base64"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/paperclip/paperclip"
	"github.com/paperclip/paperclip/adapter"
	"github.com/paperclip/paperclip/agent"
	"github.com/paperclip/paperclip/company"
	"github.com/paperclip/paperclip/company/secret"
	"github.com/paperclip/paperclip/core"
	"github.com/paperclip/paperclip/heartbeat"
	"github.com/paperclip/paperclip/internal/testutil/testenv"
	"github.com/paperclip/paperclip/issue"
	pt "github.com/paperclip/paperclip/papercliptest"
	"github.com/paperclip/paperclip/store/sqlite"
)

func TestMain(m *testing.M) { testenv.Main(m) }

type env = map[string]adapter.EnvValue

func createSecret(t *testing.T, kit *pt.Kit, name, value string) secret.Secret {
	t.Helper()
	return testenv.Must(kit.Secrets.Create(kit.Ctx, secret.Draft{CompanyID: kit.Company.ID, Name: name, Value: value}))(t)
}

func withEnv(e env) agent.Draft {
	return agent.Draft{Name: "Dev", AdapterConfig: adapter.JSON(adapter.Common{Env: e})}
}

// getRunEnv has an agent do an issue in a project, and returns its run's environment.
func getRunEnv(kit *pt.Kit, a agent.Agent, project core.ProjectID) (got map[string]string) {
	kit.Script(a.ID, func(turn *pt.Turn) error {
		got = turn.Env
		return pt.Finish("")(turn)
	})
	kit.Create(issue.Draft{CompanyID: a.CompanyID, Title: "Task", AssigneeID: a.ID, ProjectID: project})
	kit.Settle()
	return got
}

func TestVersionsAndReferences(t *testing.T) {
	testenv.Each(t, func(t *testing.T, kit *pt.Kit) {
		c, db, deploy := kit.Company.ID, createSecret(t, kit, "db", "value-one"), createSecret(t, kit, "deploy", "value-deploy")
		dev := kit.HireDraft(withEnv(env{"LATEST": {Secret: db.ID}, "PINNED": {Secret: db.ID, Version: 1}, "BOTH": {Value: "the agent's"}}), nil)
		project := testenv.Must(kit.Projects.Create(kit.Ctx, company.ProjectDraft{CompanyID: c, Name: "Site", Env: env{"BOTH": {Secret: deploy.ID}}}))(t)
		testenv.Equal(t, "version", testenv.Must(kit.Secrets.Rotate(kit.Ctx, db.ID, "value-two"))(t).LatestVersion, 2)
		got := getRunEnv(kit, dev, project.ID)
		testenv.AssertSliceEqual(t, "variables", []string{got["LATEST"], got["PINNED"], got["BOTH"]}, "value-two", "value-one", "value-deploy")
		testenv.Equal(t, "outside the project", getRunEnv(kit, dev, core.ProjectID{})["BOTH"], "the agent's")
		testenv.AssertJSONOmits(t, "reads", []any{
			testenv.Must(kit.Secrets.List(kit.Ctx, secret.Query{CompanyID: c}))(t), testenv.Must(kit.Agents.Secrets(testenv.As(dev), dev.ID))(t),
			testenv.Must(kit.Activity.List(kit.Ctx, core.EventQuery{CompanyID: c}))(t),
		}, "value-")

		testenv.AssertContains(t, testenv.AssertErrorIs(0, kit.Secrets.Delete(kit.Ctx, db.ID))(t, core.ErrConflict), "the agent Dev")
		testenv.AssertContains(t, testenv.AssertErrorIs(0, kit.Secrets.Delete(kit.Ctx, deploy.ID))(t, core.ErrConflict), "the project Site")
		testenv.Must(kit.Agents.Terminate(kit.Ctx, dev.ID))(t)
		testenv.Check(t, kit.Secrets.Delete(kit.Ctx, db.ID))
		testenv.AssertErrorIs(kit.Secrets.Get(kit.Ctx, db.ID))(t, core.ErrNotFound)

		foreign := testenv.Must(kit.Secrets.Create(kit.Ctx, secret.Draft{CompanyID: testenv.Company(t, kit, "Other").ID, Name: "deploy", Value: "theirs"}))(t)
		for _, bad := range []adapter.EnvValue{{Secret: db.ID}, {Secret: foreign.ID}, {Secret: deploy.ID, Version: 2}} {
			d := withEnv(env{"BAD": bad})
			d.CompanyID = c
			testenv.AssertContains(t, testenv.AssertErrorIs(kit.Agents.Create(kit.Ctx, d))(t, core.ErrNotFound), "env.BAD")
			testenv.AssertErrorIs(kit.Projects.Update(kit.Ctx, project.ID, company.ProjectPatch{Env: &env{"BAD": bad}}))(t, core.ErrNotFound)
		}
	})
}

func TestOnlyTheBoardManagesSecrets(t *testing.T) {
	kit := pt.New(t, nil)
	c, db := kit.Company.ID, createSecret(t, kit, "db", "value")
	_, asCEO := testenv.Poller(kit, agent.Draft{Name: "CEO", Role: agent.CEO})
	_, asViewer := testenv.Member(t, kit, "vic", company.Viewer)
	dev := kit.HireDraft(withEnv(env{"DB": {Secret: db.ID}}), nil)
	for _, ctx := range []context.Context{asCEO, asViewer} {
		testenv.AssertErrorIs(kit.Secrets.Create(ctx, secret.Draft{CompanyID: c, Name: "mine", Value: "value"}))(t, core.ErrForbidden)
		testenv.AssertErrorIs(kit.Secrets.List(ctx, secret.Query{CompanyID: c}))(t, core.ErrForbidden)
		testenv.AssertErrorIs(kit.Secrets.Rotate(ctx, db.ID, "mine"))(t, core.ErrForbidden)
		testenv.AssertErrorIs(kit.Secrets.Update(ctx, db.ID, secret.Patch{}))(t, core.ErrForbidden)
		testenv.AssertErrorIs(0, kit.Secrets.Delete(ctx, db.ID))(t, core.ErrForbidden)
		testenv.AssertErrorIs(kit.Agents.Secrets(ctx, dev.ID))(t, core.ErrForbidden)
	}
	testenv.AssertErrorIs(kit.Secrets.Create(kit.Ctx, secret.Draft{CompanyID: c, Name: " db ", Value: "value"}))(t, core.ErrConflict)
	testenv.AssertErrorIs(kit.Secrets.Update(kit.Ctx, createSecret(t, kit, "other", "value").ID, secret.Patch{Name: new("db")}))(t, core.ErrConflict)
	for _, bad := range []string{"", "a\x00b", strings.Repeat("x", adapter.MaxEnvValue+1)} {
		testenv.AssertErrorIs(kit.Secrets.Rotate(kit.Ctx, db.ID, bad))(t, core.ErrInvalid)
	}
}

func TestProjectsEnvironmentGoesOnlyWithItsWork(t *testing.T) {
	kit := pt.New(t, nil)
	c := kit.Company.ID
	project := testenv.Must(kit.Projects.Create(kit.Ctx, company.ProjectDraft{CompanyID: c, Name: "Site", Env: env{"DEPLOY": {Value: "deploy-login"}}}))(t)
	var runs atomic.Int32
	ceo := kit.HireDraft(agent.Draft{Name: "CEO", Role: agent.CEO}, func(turn *pt.Turn) error {
		runs.Add(1)
		if turn.Env["DEPLOY"] != "" {
			t.Errorf("a run for %s got the project's environment", turn.Wake.Reason)
		}
		if !turn.Wake.Reviewing {
			return nil
		}
		return pt.Finish("Good.")(turn)
	})
	ctx, reviewed := testenv.As(ceo), &issue.Policy{Stages: []issue.Stage{{Type: "review", Participants: []issue.Party{{AgentID: ceo.ID}}}}}
	dev, asDev := testenv.Poller(kit, agent.Draft{Name: "Dev"})
	open := kit.Create(issue.Draft{Title: "Open", ProjectID: project.ID, Status: issue.Todo})
	testenv.AssertErrorIs(kit.Issues.Checkout(ctx, open.ID, issue.Claim{}))(t, core.ErrForbidden)
	testenv.AssertErrorIs(kit.Issues.Create(ctx, issue.Draft{ParentID: open.ID, Title: "Mine", AssigneeID: ceo.ID}))(t, core.ErrForbidden)
	testenv.AssertErrorIs(kit.Issues.Create(asDev, issue.Draft{ParentID: open.ID, Title: "Mine once it is sent back", Status: issue.InReview, Policy: reviewed}))(t, core.ErrForbidden)
	testenv.AssertErrorIs(kit.Projects.Update(ctx, project.ID, company.ProjectPatch{LeadID: &ceo.ID}))(t, core.ErrForbidden)
	testenv.AssertErrorIs(kit.Projects.Update(ctx, project.ID, company.ProjectPatch{Env: &env{}}))(t, core.ErrForbidden)
	testenv.AssertJSONOmits(t, "the project", testenv.Must(kit.Projects.Get(ctx, project.ID))(t), "deploy-login")
	outside := kit.Create(issue.Draft{Title: "Outside", AssigneeID: dev.ID, Policy: reviewed})
	testenv.AssertErrorIs(kit.Issues.Update(asDev, outside.ID, issue.Patch{Status: issue.Done, ProjectID: &project.ID}))(t, core.ErrForbidden)

	testenv.Must(kit.Runs.Wake(ctx, ceo.ID, heartbeat.Request{IssueID: open.ID}))(t)
	inside := kit.Create(issue.Draft{Title: "Inside", ProjectID: project.ID, AssigneeID: dev.ID, Policy: reviewed})
	testenv.Must(kit.Issues.Update(asDev, inside.ID, issue.Patch{Status: issue.Done}))(t)
	kit.Settle()
	testenv.Equal(t, "runs", runs.Load(), 2)
}

func TestEncryptedAtRestUnderTheMasterKey(t *testing.T) {
	const value = "correct-horse-battery-staple"
	dir := t.TempDir()
	db := testenv.Must(sqlite.Open(t.Context(), filepath.Join(dir, "test.db")))(t)
	t.Cleanup(func() { testenv.Check(t, db.Close()) })
	kit := pt.New(t, &paperclip.Config{Store: db})
	sec := createSecret(t, kit, "a-name-in-the-clear", value)
	dev := kit.HireDraft(withEnv(env{"DB": {Secret: sec.ID}}), nil)
	testenv.Equal(t, "value", getRunEnv(kit, dev, core.ProjectID{})["DB"], value)
	kit.Interrupt()
	var stored []byte
	for _, path := range testenv.Must(filepath.Glob(filepath.Join(dir, "*")))(t) {
		stored = append(stored, testenv.Must(os.ReadFile(path))(t)...)
	}
	for text, expected := range map[string]bool{sec.Name: true, value: false, base64.StdEncoding.EncodeToString([]byte(value[:27])): false} {
		testenv.Equal(t, "the file holds "+text, bytes.Contains(stored, []byte(text)), expected)
	}

	otherKey := paperclip.Config{Store: db, MasterKey: bytes.Repeat([]byte{1}, paperclip.MasterKeySize)}
	testenv.AssertErrorIs(paperclip.New(otherKey))(t, paperclip.ErrMasterKeyMismatch)
	testenv.Must(paperclip.ResetMasterKey(t.Context(), otherKey))(t)
	wrong := pt.New(t, &otherKey)
	testenv.Equal(t, "variables under another key", len(getRunEnv(wrong, dev, core.ProjectID{})), 0)
	testenv.AssertContains(t, wrong.RunsOf(dev)[1].Error, sec.Name, "another master key")
	testenv.Must(wrong.Issues.Comment(testenv.As(dev), wrong.RunsOf(dev)[1].IssueID, issue.CommentDraft{Body: "A lost secret needs no masking."}))(t)
	testenv.Must(wrong.Secrets.Rotate(wrong.Ctx, sec.ID, "rotated"))(t)
	testenv.Equal(t, "after a rotation", getRunEnv(wrong, dev, core.ProjectID{})["DB"], "rotated")

	keyless := testenv.Must(paperclip.New(paperclip.Config{Store: db}))(t)
	testenv.AssertContains(t, testenv.AssertErrorIs(keyless.Secrets.Rotate(kit.Ctx, sec.ID, "lost"))(t, core.ErrRule), "MasterKey")
}

// vault is a host's provider.
type vault struct {
	values sync.Map
	down   atomic.Bool
}

var errDown = errors.New("the vault is down")

func (v *vault) Seal(_ context.Context, of secret.Ref, value string) (string, error) {
	if v.down.Load() {
		return "", errDown
	}
	v.values.Store(of, value)
	return "handle", nil
}

func (v *vault) Open(_ context.Context, of secret.Ref, sealed string) (string, error) {
	value, ok := v.values.Load(of)
	if v.down.Load() || !ok || sealed != "handle" {
		return "", errDown
	}
	return value.(string), nil
}

func (v *vault) Destroy(_ context.Context, of secret.Ref) error {
	v.values.Delete(of)
	return nil
}

func (v *vault) countValues() (n int) {
	for range v.values.Range {
		n++
	}
	return n
}

func TestHostsProvider(t *testing.T) {
	v := &vault{}
	kit := pt.New(t, &paperclip.Config{SecretProviders: map[string]secret.Provider{"vault": v}})
	create := func(name, provider string) (secret.Secret, error) {
		return kit.Secrets.Create(kit.Ctx, secret.Draft{CompanyID: kit.Company.ID, Name: name, Value: "in-the-vault", Provider: provider})
	}
	db, spare := testenv.Must(create("db", "vault"))(t), testenv.Must(create("spare", "vault"))(t)
	testenv.AssertContains(t, testenv.AssertErrorIs(create("x", "absent"))(t, core.ErrRule), "local_encrypted, vault")
	testenv.AssertErrorIs(create("db", "vault"))(t, core.ErrConflict)
	testenv.Check(t, kit.Secrets.Delete(kit.Ctx, spare.ID))
	testenv.Equal(t, "values in the vault", v.countValues(), 1)

	dev := kit.HireDraft(withEnv(env{"A": {Secret: db.ID}, "B": {Secret: createSecret(t, kit, "local", "kept-here").ID}}), nil)
	v.down.Store(true)
	testenv.AssertErrorIs(kit.Secrets.Rotate(kit.Ctx, db.ID, "next"))(t, core.ErrRule)
	testenv.Equal(t, "variables while the vault is down", len(getRunEnv(kit, dev, core.ProjectID{})), 0)
	run := kit.RunsOf(dev)[0]
	testenv.AssertContains(t, run.Error, `"db"`, errDown.Error())
	testenv.AssertErrorIs(kit.Issues.Comment(testenv.As(dev), run.IssueID, issue.CommentDraft{Body: "in-the-vault"}))(t, core.ErrUnavailable)
	v.down.Store(false)
	kit.Advance(5 * time.Second)
	kit.WantStatus(run.IssueID, issue.Done)

	testenv.Check(t, kit.Companies.Delete(kit.Ctx, kit.Company.ID))
	testenv.Equal(t, "values left of a deleted company", v.countValues(), 0)
}
