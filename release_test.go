package paperclip_test

import (
	"archive/zip"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/paperclip/paperclip"
	"github.com/paperclip/paperclip/adapter"
	"github.com/paperclip/paperclip/adapter/httpagent"
	"github.com/paperclip/paperclip/agent"
	"github.com/paperclip/paperclip/api"
	"github.com/paperclip/paperclip/budget"
	"github.com/paperclip/paperclip/company/approval"
	"github.com/paperclip/paperclip/company/webhook"
	"github.com/paperclip/paperclip/core"
	"github.com/paperclip/paperclip/heartbeat/routine"
	"github.com/paperclip/paperclip/internal/testutil/pgtest"
	"github.com/paperclip/paperclip/internal/testutil/testenv"
	"github.com/paperclip/paperclip/issue"
	"github.com/paperclip/paperclip/papercliptest"
	"github.com/paperclip/paperclip/store/postgres"
	"github.com/paperclip/paperclip/store/sqlite"
)

// releaseFixture is an extracted archive of testdata/releases, with its database open.
type releaseFixture struct {
	Now     time.Time
	Values  map[string]string
	Replies map[string]json.RawMessage

	store       paperclip.Store
	dataDir     string
	postgresURL string
}

// forEachRelease runs test on a copy of each archive whose store is under test.
func forEachRelease(t *testing.T, test func(*testing.T, *releaseFixture)) {
	for _, archive := range testenv.Must(filepath.Glob("testdata/releases/*.zip"))(t) {
		name := strings.TrimSuffix(filepath.Base(archive), ".zip")
		storeName := name[strings.LastIndex(name, "-")+1:]
		t.Run(name, func(t *testing.T) {
			if !slices.Contains(testenv.Stores(), storeName) {
				t.Skip("PAPERCLIP_TEST_STORES omits", storeName)
			}
			t.Parallel()
			test(t, openRelease(t, archive, storeName))
		})
	}
}

func openRelease(t *testing.T, archive, storeName string) *releaseFixture {
	dir, files := t.TempDir(), testenv.Must(zip.OpenReader(archive))(t)
	defer func() { _ = files.Close() }()
	testenv.Check(t, os.CopyFS(dir, files))
	f := &releaseFixture{dataDir: filepath.Join(dir, "data")}
	testenv.Check(t, json.Unmarshal(testenv.Must(os.ReadFile(filepath.Join(dir, "expected.json")))(t), f))
	if storeName == "postgres" {
		f.postgresURL = pgtest.Restore(t, filepath.Join(dir, "dump.sql"))
		f.store = testenv.Must(postgres.Open(t.Context(), f.postgresURL))(t)
	} else {
		f.store = testenv.Must(sqlite.Open(t.Context(), filepath.Join(f.dataDir, "paperclip.db")))(t)
	}
	t.Cleanup(func() { testenv.Check(t, f.store.(io.Closer).Close()) })
	return f
}

func fixtureID[K core.Key](t *testing.T, f *releaseFixture, name string) K {
	return testenv.Must(core.ParseID[K](f.Values[name]))(t)
}

func readKeyFile(t *testing.T, dataDir string) []byte {
	encoded := testenv.Must(os.ReadFile(filepath.Join(dataDir, "master.key")))(t)
	return testenv.Must(base64.StdEncoding.DecodeString(string(encoded)))(t)
}

// config returns the configuration of an engine on the fixture, at the time of the kill.
func (f *releaseFixture) config(t *testing.T) paperclip.Config {
	return paperclip.Config{
		Store: f.store, DataDir: f.dataDir, Clock: papercliptest.NewClock(f.Now),
		Adapters: []paperclip.Adapter{testenv.Must(httpagent.New(httpagent.Options{}))(t)},
	}
}

// assertJSONContains fails unless actual has every member and item of expected. It may have more members.
func assertJSONContains(t *testing.T, path string, actual, expected any) {
	t.Helper()
	switch expected := expected.(type) {
	case map[string]any:
		object, _ := actual.(map[string]any)
		for name, value := range expected {
			assertJSONContains(t, path+"."+name, object[name], value)
		}
	case []any:
		items, _ := actual.([]any)
		if len(items) != len(expected) {
			t.Errorf("%s has %d items, expected %d", path, len(items), len(expected))
			return
		}
		for i, item := range expected {
			assertJSONContains(t, fmt.Sprintf("%s[%d]", path, i), items[i], item)
		}
	default:
		if actual != expected {
			t.Errorf("%s = %v, expected %v", path, actual, expected)
		}
	}
}

func TestReleaseDataReadsAsItWasWritten(t *testing.T) {
	t.Parallel()
	forEachRelease(t, func(t *testing.T, f *releaseFixture) {
		c := f.config(t)
		c.Adapters = append(c.Adapters, adapter.Func(papercliptest.AdapterType, nil))
		eng := testenv.Must(paperclip.New(c))(t)
		handler := api.Handler(eng, nil)
		get := func(path, key string) []byte {
			request, reply := httptest.NewRequestWithContext(t.Context(), http.MethodGet, "http://localhost/api"+path, nil), httptest.NewRecorder()
			request.Header.Set("Authorization", "Bearer "+f.Values[key])
			handler.ServeHTTP(reply, request)
			testenv.Equal(t, "status of "+path, reply.Code, http.StatusOK)
			return reply.Body.Bytes()
		}
		for path, recorded := range f.Replies {
			var actual, expected any
			testenv.Check(t, json.Unmarshal(get(path, "operatorKey"), &actual))
			testenv.Check(t, json.Unmarshal(recorded, &expected))
			assertJSONContains(t, path, actual, expected)
		}
		testenv.Equal(t, "attachment", string(get("/attachments/"+f.Values["attachment"]+"/content", "memberKey")), "\x00\x01\x02\xfe\xff")
		testenv.AssertContains(t, string(get("/agents/me", "agentKey")), "Builder")
		testenv.AssertContains(t, string(get("/companies/"+f.Values["company"]+"/issues?q=landing", "memberKey")), "Build the landing page")
	})
}

func TestReleaseDataRunsNewWork(t *testing.T) {
	t.Parallel()
	forEachRelease(t, assertReleaseDataWorks)
}

// assertReleaseDataWorks starts an engine with the key file of the fixture, and uses all that the release stored under a key.
func assertReleaseDataWorks(t *testing.T, f *releaseFixture) {
	signatures := make(chan bool, 100)
	receiver := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		key, _ := base64.StdEncoding.DecodeString(strings.TrimPrefix(f.Values["webhookSecret"], "whsec_"))
		mac := hmac.New(sha256.New, key)
		fmt.Fprintf(mac, "%s.%s.", r.Header.Get("Webhook-Id"), r.Header.Get("Webhook-Timestamp"))
		_, _ = io.Copy(mac, r.Body)
		signatures <- r.Header.Get("Webhook-Signature") == "v1,"+base64.StdEncoding.EncodeToString(mac.Sum(nil))
	}))
	defer receiver.Close()
	c := f.config(t)
	c.MasterKey, c.AllowPrivate = readKeyFile(t, f.dataDir), []string{receiver.URL}
	kit := papercliptest.New(t, &c)
	kit.Settle()
	acme, builder := fixtureID[core.CompanyID](t, f, "company"), fixtureID[core.AgentID](t, f, "builder")

	worker := testenv.Must(kit.Agents.Get(kit.Ctx, fixtureID[core.AgentID](t, f, "worker")))(t)
	testenv.Equal(t, "error code of the run that was live", kit.RunsOf(worker)[0].ErrorCode, "process_lost")
	testenv.Equal(t, "spend of that run", testenv.Must(kit.Budgets.Spent(kit.Ctx, budget.Query{CompanyID: acme, AgentID: worker.ID}))(t).Spend, 10*core.Cent)
	kit.Script(worker.ID, papercliptest.Finish("Survived."))
	kit.Comment(fixtureID[core.IssueID](t, f, "liveIssue"), "Go on.")
	kit.Settle()
	kit.WantStatus(fixtureID[core.IssueID](t, f, "liveIssue"), issue.Done)
	testenv.Equal(t, "status of the agent over its budget", testenv.Must(kit.Agents.Get(kit.Ctx, fixtureID[core.AgentID](t, f, "spender")))(t).Status, agent.Paused)

	// The stored URL decrypts to an origin that this engine does not allow, so nothing is sent to it.
	hook := fixtureID[webhook.ID](t, f, "webhook")
	testenv.AssertContains(t, testenv.Must(kit.Webhooks.Ping(kit.Ctx, hook))(t).Error, "the address is private")
	testenv.Must(kit.Webhooks.Update(kit.Ctx, hook, webhook.Patch{URL: &receiver.URL}))(t)
	testenv.Equal(t, "outcome of a ping", testenv.Must(kit.Webhooks.Ping(kit.Ctx, hook))(t).Outcome, webhook.Delivered)
	testenv.Equal(t, "signed with the release's secret", <-signatures, true)

	var env map[string]string
	var notes []byte
	observe := papercliptest.Steps(func(turn *papercliptest.Turn) error {
		env = turn.Env
		notes, _ = os.ReadFile(filepath.Join(turn.Dirs.Workspace, "notes.txt"))
		return nil
	}, papercliptest.Finish("Done."))
	run := func(id core.AgentID) {
		kit.Script(id, observe)
		task := testenv.Must(kit.Issues.Create(kit.Ctx, issue.Draft{CompanyID: acme, Title: "New work", AssigneeID: id, ProjectID: fixtureID[core.ProjectID](t, f, "project")}))(t)
		kit.Settle()
		kit.WantStatus(task.ID, issue.Done)
	}
	run(builder)
	testenv.AssertSliceEqual(t, "variables", []string{env["PLAIN"], env["LATEST"], env["PINNED"], env["PROJECT"]}, "clear-agent-env-third", "clear-secret-two", "clear-secret-one", "clear-project-env")
	testenv.Equal(t, "file in the workspace", string(notes), "kept between runs\n")
	revisions := testenv.Must(kit.Agents.Revisions(kit.Ctx, agent.RevisionQuery{AgentID: builder}))(t)
	testenv.Must(kit.Agents.Rollback(kit.Ctx, builder, revisions[1].ID))(t)
	run(builder)
	testenv.Equal(t, "variable after a rollback", env["PLAIN"], "clear-agent-env-second")

	firing := testenv.Must(kit.Routines.Deliver(t.Context(), f.Values["trigger"], routine.Delivery{Token: f.Values["triggerSecret"]}))(t)
	kit.Settle()
	kit.WantStatus(firing.IssueID, issue.Done)

	testenv.Must(kit.Approvals.Approve(kit.Ctx, fixtureID[core.ApprovalID](t, f, "hireApproval"), approval.Decision{}))(t)
	run(fixtureID[core.AgentID](t, f, "proposed"))
	testenv.Equal(t, "variable of the approved hire", env["HIRED"], "clear-hire-env")
}
