package paperclip_test

import (
	"bytes"
	"context"
	"encoding/base64"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/paperclip/paperclip"
	"github.com/paperclip/paperclip/adapter"
	"github.com/paperclip/paperclip/agent"
	"github.com/paperclip/paperclip/company"
	"github.com/paperclip/paperclip/company/secret"
	"github.com/paperclip/paperclip/company/webhook"
	"github.com/paperclip/paperclip/core"
	"github.com/paperclip/paperclip/heartbeat/routine"
	"github.com/paperclip/paperclip/internal/testutil/testenv"
	"github.com/paperclip/paperclip/issue"
	"github.com/paperclip/paperclip/papercliptest"
)

func newMasterKey(fill byte) []byte { return bytes.Repeat([]byte{fill}, paperclip.MasterKeySize) }

func newEnvConfig(name, value string) []byte {
	return adapter.JSON(adapter.Common{Env: map[string]adapter.EnvValue{name: {Value: value}}})
}

func forEachEmptyStore(t *testing.T, test func(*testing.T, paperclip.Store)) {
	for _, name := range testenv.Stores() {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			test(t, testenv.Open(t, name))
		})
	}
}

func listFileNames(t *testing.T, dir string) []string {
	return testenv.Must(fs.Glob(os.DirFS(dir), "*key*"))(t)
}

// runAndGetEnv has an agent finish an issue, and returns the environment of that run.
func runAndGetEnv(kit *papercliptest.Kit, a agent.Agent) (env map[string]string) {
	kit.Script(a.ID, func(turn *papercliptest.Turn) error {
		env = turn.Env
		return papercliptest.Finish("Done.")(turn)
	})
	kit.Create(issue.Draft{CompanyID: a.CompanyID, Title: "Task", AssigneeID: a.ID})
	kit.Settle()
	return env
}

func TestOnlyOneOfSeveralNodesOnAnEmptyStoreSetsTheMasterKey(t *testing.T) {
	t.Parallel()
	forEachEmptyStore(t, func(t *testing.T, db paperclip.Store) {
		dirs, failures := []string{t.TempDir(), t.TempDir(), t.TempDir(), t.TempDir()}, make([]error, 4)
		var nodes sync.WaitGroup
		for i, dir := range dirs {
			nodes.Go(func() { _, failures[i] = paperclip.New(paperclip.Config{Store: db, DataDir: dir}) })
		}
		nodes.Wait()
		winner := slices.Index(failures, nil)
		testenv.Equal(t, "a node was accepted", winner >= 0, true)
		eng := testenv.Must(paperclip.New(paperclip.Config{Store: db, MasterKey: readKeyFile(t, dirs[winner])}))(t)
		for i, dir := range dirs {
			if i != winner {
				testenv.AssertContains(t, testenv.AssertErrorIs(0, failures[i])(t, paperclip.ErrMasterKeyMismatch), eng.MasterKeyFingerprint(), "PAPERCLIP_SECRETS_MASTER_KEY", "master-key reset")
				testenv.AssertSliceEqual(t, "key files of a rejected node", listFileNames(t, dir))
			}
		}
		testenv.AssertErrorIs(paperclip.New(paperclip.Config{Store: db, MasterKey: newMasterKey(1)}))(t, paperclip.ErrMasterKeyMismatch)
	})
}

func TestEngineWithoutAKeyNeitherClaimsNorDamagesAStore(t *testing.T) {
	t.Parallel()
	forEachEmptyStore(t, func(t *testing.T, db paperclip.Store) {
		ctx := paperclip.WithActor(t.Context(), core.Operator("board"))
		keyless := testenv.Must(paperclip.New(paperclip.Config{Store: db, Adapters: []paperclip.Adapter{adapter.Func(papercliptest.AdapterType, nil)}}))(t)
		testenv.Check(t, keyless.Start(ctx))
		testenv.Check(t, keyless.Stop(ctx))
		co := testenv.Must(keyless.Companies.Create(ctx, company.Draft{Name: "Early"}))(t)
		dev := testenv.Must(keyless.Agents.Create(ctx, agent.Draft{CompanyID: co.ID, Name: "Dev", AdapterConfig: newEnvConfig("TOKEN", "first")}))(t)

		kit := papercliptest.New(t, &paperclip.Config{Store: db})
		testenv.AssertContains(t, testenv.AssertErrorIs(0, keyless.Start(ctx))(t, core.ErrIncompatible), "Config.MasterKey")

		script := testenv.Must(paperclip.New(paperclip.Config{Store: db, Clock: kit.Clock, Adapters: []paperclip.Adapter{adapter.Func(papercliptest.AdapterType, nil)}}))(t)
		testenv.Must(script.Agents.Pause(ctx, dev.ID))(t)
		testenv.Must(script.Agents.Resume(ctx, dev.ID))(t)
		testenv.AssertErrorIs(script.Agents.Update(ctx, dev.ID, agent.Patch{AdapterConfig: []byte(`{"timeoutSec":5}`)}))(t, core.ErrIncompatible)
		testenv.AssertErrorIs(script.Agents.Create(ctx, agent.Draft{CompanyID: co.ID, Name: "New", AdapterConfig: newEnvConfig("TOKEN", "second")}))(t, core.ErrIncompatible)
		testenv.Equal(t, "variable", runAndGetEnv(kit, dev)["TOKEN"], "first")

		plain := kit.Hire("Plain", nil)
		testenv.Must(kit.Agents.Update(ctx, plain.ID, agent.Patch{AdapterConfig: newEnvConfig("TOKEN", "third")}))(t)
		withHiddenValue := testenv.Must(kit.Agents.Revisions(ctx, agent.RevisionQuery{AgentID: plain.ID}))(t)[0]
		testenv.Must(kit.Agents.Update(ctx, plain.ID, agent.Patch{AdapterConfig: []byte(`{"env":null}`)}))(t)
		testenv.AssertErrorIs(script.Agents.Rollback(ctx, plain.ID, withHiddenValue.ID))(t, core.ErrIncompatible)
	})
}

func TestReleaseDataRejectsAKeyThatDoesNotOpenIt(t *testing.T) {
	t.Parallel()
	forEachRelease(t, func(t *testing.T, f *releaseFixture) {
		replacedContainer := t.TempDir()
		testenv.AssertErrorIs(paperclip.New(paperclip.Config{Store: f.store, DataDir: replacedContainer}))(t, paperclip.ErrMasterKeyMismatch)
		testenv.AssertSliceEqual(t, "key files", listFileNames(t, replacedContainer))
		testenv.AssertErrorIs(paperclip.New(paperclip.Config{Store: f.store, MasterKey: newMasterKey(1)}))(t, paperclip.ErrMasterKeyMismatch)
		testenv.Must(paperclip.New(f.config(t)))(t)
	})
}

func TestRotationKeepsReleaseDataWorking(t *testing.T) {
	t.Parallel()
	forEachRelease(t, func(t *testing.T, f *releaseFixture) {
		firstKey := readKeyFile(t, f.dataDir)
		testenv.Must(paperclip.RotateMasterKey(t.Context(), f.config(t), nil))(t)
		ciphertexts := f.listCiphertexts(t)
		fingerprint := testenv.Must(paperclip.RotateMasterKey(t.Context(), f.config(t), nil))(t)

		stored := f.readRawData(t)
		for _, ciphertext := range append(ciphertexts, "clear-") {
			testenv.Equal(t, "the database holds "+ciphertext, bytes.Contains(stored, []byte(ciphertext)), false)
		}
		testenv.AssertSliceEqual(t, "key files", listFileNames(t, f.dataDir), "master.key")
		testenv.AssertContains(t, testenv.AssertErrorIs(paperclip.New(paperclip.Config{Store: f.store, MasterKey: firstKey}))(t, paperclip.ErrMasterKeyMismatch), fingerprint)
		assertReleaseDataWorks(t, f)
	})
}

// listCiphertexts returns one stored ciphertext of each kind, and the wrapped data keys.
func (f *releaseFixture) listCiphertexts(t *testing.T) []string {
	ctx := t.Context()
	config := testenv.Must(f.store.Agents().Get(ctx, fixtureID[core.AgentID](t, f, "builder")))(t).AdapterConfig
	_, ciphertext, _ := strings.Cut(string(config), `"value":"`)
	ciphertexts := []string{
		ciphertext[:40],
		testenv.Must(f.store.SecretVersions().List(ctx, secret.VersionQuery{}))(t)[0].Sealed,
		testenv.Must(f.store.Webhooks().Get(ctx, fixtureID[webhook.ID](t, f, "webhook")))(t).SealedURL,
	}
	for _, row := range testenv.Must(f.store.Keyrings().List(ctx, core.Page[secret.KeyringID]{}))(t) {
		if row.WrappedKeys != "" {
			ciphertexts = append(ciphertexts, row.WrappedKeys)
		}
	}
	return ciphertexts
}

// interruptedStore fails every Update after the first remainingUpdates. The last of those commits if
// commitLast is set, and otherwise runs and rolls back; either way its caller gets an error.
type interruptedStore struct {
	paperclip.Store
	remainingUpdates int
	commitLast       bool
}

func (s *interruptedStore) Update(ctx context.Context, id core.CompanyID, fn func(context.Context) error) error {
	s.remainingUpdates--
	if s.remainingUpdates > 0 {
		return s.Store.Update(ctx, id, fn)
	}
	if s.remainingUpdates == 0 {
		_ = s.Store.Update(ctx, id, func(ctx context.Context) error {
			if err := fn(ctx); err != nil || s.commitLast {
				return err
			}
			return io.ErrUnexpectedEOF
		})
	}
	return io.ErrUnexpectedEOF
}

func TestRotationSurvivesACrashAtEveryCommit(t *testing.T) {
	t.Parallel()
	forEachEmptyStore(t, func(t *testing.T, db paperclip.Store) {
		ctx, seen := paperclip.WithActor(t.Context(), core.Operator("board")), make(chan map[string]string, 1)
		c := paperclip.Config{Store: db, DataDir: t.TempDir(), Adapters: []paperclip.Adapter{adapter.Func("go", func(_ context.Context, req *adapter.Request) (adapter.Result, error) {
			seen <- req.Env
			return adapter.Result{Done: true}, nil
		})}}
		eng := testenv.Must(paperclip.New(c))(t)
		co := testenv.Must(eng.Companies.Create(ctx, company.Draft{Name: "Acme"}))(t)
		sec := testenv.Must(eng.Secrets.Create(ctx, secret.Draft{CompanyID: co.ID, Name: "deploy", Value: "the secret"}))(t)
		env := map[string]adapter.EnvValue{"PLAIN": {Value: "the value"}, "SECRET": {Secret: sec.ID}}
		dev := testenv.Must(eng.Agents.Create(ctx, agent.Draft{CompanyID: co.ID, Name: "Dev", AdapterConfig: adapter.JSON(adapter.Common{Env: env})}))(t)

		for step := 2; ; step++ {
			crashing := c
			crashing.Store = &interruptedStore{db, step / 2, step%2 == 1}
			_, err := paperclip.RotateMasterKey(ctx, crashing, nil)
			if err == nil {
				testenv.Equal(t, "the rotation was interrupted at several commits", step > 6, true)
				return
			}
			testenv.AssertErrorIs(0, err)(t, io.ErrUnexpectedEOF)
			eng := testenv.Must(paperclip.New(c))(t)
			testenv.Check(t, eng.Start(ctx))
			task := testenv.Must(eng.Issues.Create(ctx, issue.Draft{CompanyID: co.ID, Title: "Task", AssigneeID: dev.ID}))(t)
			testenv.Must(eng.Issues.Wait(ctx, task.ID))(t)
			testenv.Check(t, eng.Stop(ctx))
			got := <-seen
			testenv.AssertSliceEqual(t, "variables", []string{got["PLAIN"], got["SECRET"]}, "the value", "the secret")
			testenv.Must(paperclip.New(paperclip.Config{Store: db, MasterKey: readKeyFile(t, c.DataDir)}))(t)
		}
	})
}

func TestEngineWithAReplacedKeyWritesNothingUnderIt(t *testing.T) {
	t.Parallel()
	forEachEmptyStore(t, func(t *testing.T, db paperclip.Store) {
		c := paperclip.Config{Store: db, MasterKey: newMasterKey(1)}
		old := papercliptest.New(t, &c)
		id, ctx := old.Company.ID, old.Ctx
		dev := old.HireDraft(agent.Draft{Name: "Dev", AdapterConfig: newEnvConfig("TOKEN", "kept")}, nil)
		triage := testenv.Must(old.Routines.Create(ctx, routine.Draft{CompanyID: id, Title: "Triage", AssigneeID: old.Hire("Plain", nil).ID}))(t)
		old.Interrupt()

		testenv.AssertContains(t, testenv.AssertErrorIs(paperclip.RotateMasterKey(ctx, c, nil))(t, core.ErrInvalid), "newKey")
		fingerprint := testenv.Must(paperclip.RotateMasterKey(ctx, c, newMasterKey(2)))(t)
		testenv.Equal(t, "fingerprint after a repeat", testenv.Must(paperclip.RotateMasterKey(ctx, c, newMasterKey(2)))(t), fingerprint)
		testenv.AssertErrorIs(paperclip.RotateMasterKey(ctx, c, newMasterKey(3)))(t, paperclip.ErrMasterKeyMismatch)

		testenv.AssertErrorIs(old.Secrets.Create(ctx, secret.Draft{CompanyID: id, Name: "late", Value: "late"}))(t, core.ErrIncompatible)
		testenv.AssertErrorIs(old.Agents.Create(ctx, agent.Draft{CompanyID: id, Name: "Late", AdapterConfig: newEnvConfig("TOKEN", "late")}))(t, core.ErrIncompatible)
		testenv.AssertErrorIs(old.Projects.Create(ctx, company.ProjectDraft{CompanyID: id, Name: "Late", Env: map[string]adapter.EnvValue{"A": {Value: "late"}}}))(t, core.ErrIncompatible)
		testenv.AssertErrorIs(old.Webhooks.Create(ctx, webhook.Draft{CompanyID: id, URL: "https://example.com/late"}))(t, core.ErrIncompatible)
		testenv.AssertErrorIs(old.Routines.AddTrigger(ctx, triage.ID, routine.TriggerDraft{Kind: routine.ByWebhook}))(t, core.ErrIncompatible)
		testenv.AssertErrorIs(old.Agents.Pause(ctx, dev.ID))(t, core.ErrIncompatible)
		testenv.AssertErrorIs(0, old.Start(ctx))(t, core.ErrIncompatible)

		c.MasterKey = newMasterKey(2)
		current := papercliptest.New(t, &c)
		testenv.Equal(t, "variable", runAndGetEnv(current, dev)["TOKEN"], "kept")
		testenv.Equal(t, "projects", len(testenv.Must(current.Projects.List(ctx, company.ProjectQuery{CompanyID: id}))(t)), 0)
	})
}

func TestResetListsWhatIsLostAndKeepsTheRest(t *testing.T) {
	t.Parallel()
	forEachRelease(t, func(t *testing.T, f *releaseFixture) {
		ctx, c := t.Context(), f.config(t)
		testenv.AssertErrorIs(paperclip.ResetMasterKey(ctx, c))(t, core.ErrRule)
		c.MasterKey = readKeyFile(t, f.dataDir)
		papercliptest.New(t, &c).Interrupt()
		testenv.Check(t, os.Remove(filepath.Join(f.dataDir, "master.key")))

		c = f.config(t)
		preview := testenv.Must(paperclip.PreviewMasterKeyReset(ctx, c))(t)
		testenv.AssertErrorIs(paperclip.New(c))(t, paperclip.ErrMasterKeyMismatch)
		losses := testenv.Must(paperclip.ResetMasterKey(ctx, c))(t)
		describe := func(l secret.Loss) string {
			return strings.TrimSpace(string(l.Kind) + " " + strings.Join(l.Fields, " "))
		}
		testenv.AssertSliceEqual(t, "losses", testenv.Map(losses, describe), "secret", "webhook", "trigger",
			"agent env.PLAIN env.SPARE", "agent headers.Authorization", "agent env.HIRED", "project PROJECT", "approval adapterConfig.env.HIRED")
		testenv.AssertSliceEqual(t, "preview", testenv.Map(preview, describe), testenv.Map(losses, describe)...)

		c.MasterKey = readKeyFile(t, f.dataDir)
		kit := papercliptest.New(t, &c)
		remote := testenv.Must(kit.Agents.Get(kit.Ctx, fixtureID[core.AgentID](t, f, "remote")))(t)
		testenv.Equal(t, "status", remote.Status, agent.Paused)
		testenv.Equal(t, "configuration", string(remote.AdapterConfig), `{"headers":{},"url":"https://agent.example.com/run"}`)
		testenv.AssertContains(t, testenv.Must(kit.Webhooks.Ping(kit.Ctx, fixtureID[webhook.ID](t, f, "webhook")))(t).Error, "lost master key")
		for _, token := range []string{f.Values["triggerSecret"], ""} {
			testenv.AssertErrorIs(kit.Routines.Deliver(ctx, f.Values["trigger"], routine.Delivery{Token: token}))(t, core.ErrUnauthenticated)
		}
		trigger := testenv.Must(kit.Routines.RotateSecret(kit.Ctx, testenv.Must(core.ParseID[routine.TriggerID](losses[2].ID))(t)))(t)
		testenv.Must(kit.Routines.Deliver(ctx, trigger.PublicID, routine.Delivery{Token: trigger.Secret}))(t)
		testenv.Must(kit.Keys.Authenticate(ctx, f.Values["memberKey"], core.RunID{}))(t)

		builder, deploy := fixtureID[core.AgentID](t, f, "builder"), testenv.Must(core.ParseID[core.SecretID](losses[0].ID))(t)
		testenv.Must(kit.Secrets.Rotate(kit.Ctx, deploy, "new secret"))(t)
		testenv.Must(kit.Agents.Update(kit.Ctx, builder, agent.Patch{AdapterConfig: []byte(`{"env":{"PLAIN":"new value","PINNED":null}}`)}))(t)
		env := runAndGetEnv(kit, testenv.Must(kit.Agents.Resume(kit.Ctx, builder))(t))
		testenv.AssertSliceEqual(t, "variables", []string{env["PLAIN"], env["LATEST"]}, "new value", "new secret")
	})
}

func TestResetOfReleaseDataWithoutAFingerprint(t *testing.T) {
	t.Parallel()
	forEachRelease(t, func(t *testing.T, f *releaseFixture) {
		c := f.config(t)
		c.MasterKey = newMasterKey(1)
		losses := testenv.Must(paperclip.ResetMasterKey(t.Context(), c))(t)
		testenv.AssertSliceEqual(t, "losses", testenv.Map(losses, func(l secret.Loss) secret.LossKind { return l.Kind }), secret.LostSecret, secret.LostWebhook, secret.LostTrigger)
		kit := papercliptest.New(t, &c)
		testenv.Equal(t, "the database holds a value in clear", bytes.Contains(f.readRawData(t), []byte("clear-")), false)
		testenv.Must(kit.Agents.Update(kit.Ctx, fixtureID[core.AgentID](t, f, "builder"), agent.Patch{AdapterConfig: []byte(`{"env":{"LATEST":null,"PINNED":null}}`)}))(t)
		builder := testenv.Must(kit.Agents.Get(kit.Ctx, fixtureID[core.AgentID](t, f, "builder")))(t)
		testenv.Equal(t, "variable", runAndGetEnv(kit, builder)["PLAIN"], "clear-agent-env-third")
	})
}

func TestKeyFileMayHaveSpaceAroundTheKey(t *testing.T) {
	t.Parallel()
	db, encoded := testenv.Open(t, "memory"), base64.StdEncoding.EncodeToString(newMasterKey(1))
	testenv.Must(paperclip.New(paperclip.Config{Store: db, MasterKey: newMasterKey(1)}))(t)
	for content, valid := range map[string]bool{encoded: true, " " + encoded + "\r\n\r\n": true, "": false, encoded[:40]: false} {
		dir := t.TempDir()
		testenv.Check(t, os.WriteFile(filepath.Join(dir, "master.key"), []byte(content), 0o600))
		_, err := paperclip.New(paperclip.Config{Store: db, DataDir: dir})
		testenv.Equal(t, "accepted "+content, err == nil, valid)
		testenv.Equal(t, "reported as a mismatch", errors.Is(err, paperclip.ErrMasterKeyMismatch), false)
	}
}

func TestStartedNodeStopsWhenItsKeyIsReplaced(t *testing.T) {
	t.Parallel()
	forEachEmptyStore(t, func(t *testing.T, db paperclip.Store) {
		c := paperclip.Config{Store: db, MasterKey: newMasterKey(1), Poll: 10 * time.Millisecond}
		node := testenv.Must(paperclip.New(c))(t)
		testenv.Check(t, node.Start(t.Context()))
		testenv.Must(paperclip.RotateMasterKey(t.Context(), c, newMasterKey(2)))(t)
		<-node.Failed()
		testenv.AssertContains(t, testenv.AssertErrorIs(0, node.Err())(t, core.ErrIncompatible), "master key")
		_ = node.Stop(t.Context())
	})
}
