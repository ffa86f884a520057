package paperclip_test

import (
	"bytes"
	"encoding/json"
	"os"
	"path/filepath"
	"regexp"
	"testing"

	"github.com/paperclip/paperclip"
	"github.com/paperclip/paperclip/adapter"
	"github.com/paperclip/paperclip/agent"
	"github.com/paperclip/paperclip/company"
	"github.com/paperclip/paperclip/company/approval"
	"github.com/paperclip/paperclip/company/webhook"
	"github.com/paperclip/paperclip/internal/testutil/pgtest"
	"github.com/paperclip/paperclip/internal/testutil/testenv"
	"github.com/paperclip/paperclip/issue"
	"github.com/paperclip/paperclip/papercliptest"
)

// readRawData returns a dump of a Postgres database, or the bytes of the SQLite files.
func (f *releaseFixture) readRawData(t *testing.T) (data []byte) {
	if f.postgresURL != "" {
		return pgtest.Dump(t, f.postgresURL)
	}
	for _, path := range testenv.Must(filepath.Glob(filepath.Join(f.dataDir, "paperclip.db*")))(t) {
		data = append(data, testenv.Must(os.ReadFile(path))(t)...)
	}
	return data
}

// findClearValues returns the first few values in the raw data that start with "clear-".
func (f *releaseFixture) findClearValues(t *testing.T) []string {
	return regexp.MustCompile(`clear-[a-z-]+`).FindAllString(string(f.readRawData(t)), 10)
}

func TestHiddenValuesAreNotStoredInClear(t *testing.T) {
	t.Parallel()
	forEachRelease(t, func(t *testing.T, f *releaseFixture) {
		testenv.Equal(t, "the release stored values in clear", len(f.findClearValues(t)), 10)
		c := f.config(t)
		c.MasterKey = readKeyFile(t, f.dataDir)
		kit := papercliptest.New(t, &c)
		testenv.AssertSliceEqual(t, "values in clear after the first start", f.findClearValues(t))

		id, ctx := kit.Company.ID, kit.Ctx
		dev := kit.HireDraft(agent.Draft{
			Name: "Dev", AdapterConfig: newEnvConfig("A", "clear-created"), Fallback: &agent.Fallback{AdapterConfig: newEnvConfig("B", "clear-fallback")},
		}, papercliptest.Finish("Done."))
		testenv.Must(kit.Agents.Update(ctx, dev.ID, agent.Patch{AdapterConfig: newEnvConfig("A", "clear-updated")}))(t)
		kit.HireDraft(agent.Draft{Name: "Remote", AdapterType: "http", AdapterConfig: []byte(`{"url":"https://example.com","headers":{"X-Key":"clear-header"}}`)}, nil)
		project := testenv.Must(kit.Projects.Create(ctx, company.ProjectDraft{CompanyID: id, Name: "Site", Env: map[string]adapter.EnvValue{"C": {Value: "clear-project"}}}))(t)
		testenv.Must(kit.Projects.Update(ctx, project.ID, company.ProjectPatch{Env: &map[string]adapter.EnvValue{"C": {Value: adapter.Redacted}, "D": {Value: "clear-added"}}}))(t)
		testenv.Must(kit.Webhooks.Create(ctx, webhook.Draft{CompanyID: id, URL: "https://example.com/clear-chat", Format: webhook.Slack, Events: []string{"goal.created"}}))(t)

		asDev := testenv.As(dev)
		testenv.Must(kit.Agents.Hire(asDev, agent.Hire{CompanyID: id, Name: "Hired", AdapterType: papercliptest.AdapterType, AdapterConfig: newEnvConfig("E", "clear-hire"), IdempotencyKey: "once"}))(t)
		payload := json.RawMessage(`{"name":"Asked","Fallback":{"AdapterConfig":{"env":{"F":"clear-request"}}}}`)
		testenv.Must(kit.Approvals.Request(asDev, approval.Draft{CompanyID: id, Type: approval.Hire, Payload: payload}))(t)
		change := testenv.Must(kit.Agents.Update(asDev, dev.ID, agent.Patch{AdapterConfig: []byte(`{"env":{"G":"clear-proposal","UNUSED":null}}`)}))(t)
		testenv.AssertContains(t, string(testenv.Must(kit.Approvals.Get(ctx, change.Approval.ID))(t).Payload), "clear-proposal")
		testenv.Must(kit.Approvals.Approve(ctx, change.Approval.ID, approval.Decision{}))(t)

		var env map[string]string
		kit.Script(dev.ID, func(turn *papercliptest.Turn) error {
			turn.Report.Invoke(adapter.Invocation{Command: []string{"agent"}, Env: turn.Env})
			if turn.Env["C"] != "" {
				env = turn.Env
			}
			return nil
		})
		kit.Create(issue.Draft{Title: "Task", AssigneeID: dev.ID, ProjectID: project.ID})
		kit.Settle()
		testenv.AssertSliceEqual(t, "variables", []string{env["A"], env["C"], env["D"], env["G"]}, "clear-updated", "clear-project", "clear-added", "clear-proposal")
		testenv.AssertSliceEqual(t, "values in clear after new writes", f.findClearValues(t))
	})
}

func TestRunsLeaveTheStoredCiphertextUnchanged(t *testing.T) {
	t.Parallel()
	db := testenv.Open(t, "memory")
	kit := papercliptest.New(t, &paperclip.Config{Store: db})
	dev := kit.HireDraft(agent.Draft{Name: "Dev", AdapterConfig: newEnvConfig("A", "value")}, nil)
	before := testenv.Must(db.Agents().Get(kit.Ctx, dev.ID))(t).AdapterConfig
	testenv.Equal(t, "variable", runAndGetEnv(kit, dev)["A"], "value")
	testenv.Equal(t, "unchanged", bytes.Equal(testenv.Must(db.Agents().Get(kit.Ctx, dev.ID))(t).AdapterConfig, before), true)
}

func TestInputThatResemblesACiphertextStaysText(t *testing.T) {
	t.Parallel()
	db := testenv.Open(t, "memory")
	kit := papercliptest.New(t, &paperclip.Config{Store: db})
	dev := kit.HireDraft(agent.Draft{Name: "Dev", AdapterConfig: newEnvConfig("A", "value")}, nil)
	stored := testenv.Must(db.Agents().Get(kit.Ctx, dev.ID))(t).AdapterConfig
	asked := testenv.Must(kit.Approvals.Request(kit.Ctx, approval.Draft{CompanyID: kit.Company.ID, Type: approval.General, Payload: stored}))(t)
	testenv.Equal(t, "payload", string(testenv.Must(kit.Approvals.Get(kit.Ctx, asked.ID))(t).Payload), string(stored))
}
