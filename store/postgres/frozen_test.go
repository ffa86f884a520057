package postgres_test

import (
	"fmt"
	"testing"

	"github.com/paperclip/paperclip"
	"github.com/paperclip/paperclip/agent"
	"github.com/paperclip/paperclip/core"
	"github.com/paperclip/paperclip/heartbeat"
	"github.com/paperclip/paperclip/internal/testutil/pgtest"
	"github.com/paperclip/paperclip/internal/testutil/testenv"
	"github.com/paperclip/paperclip/issue"
	"github.com/paperclip/paperclip/papercliptest"
)

func TestNodeStartsAndRunsAgentsBesideAFrozenNode(t *testing.T) {
	const maxRuns = 2
	url := pgtest.URL(t)
	kit := papercliptest.New(t, &paperclip.Config{Store: openStore(t, url+"&lock_timeout=1h"), MaxRuns: maxRuns})
	worker := kit.Hire("Worker", papercliptest.Finish("Done."))
	kit.Interrupt()
	locked := []core.CompanyID{{}} // the instance, and a company with due work for each slot
	for i := range maxRuns {
		company := testenv.Company(t, kit, fmt.Sprint("Locked ", i))
		hired := testenv.Must(kit.Agents.Create(kit.Ctx, agent.Draft{CompanyID: company.ID, Name: "Worker", AdapterType: worker.AdapterType, AdapterConfig: worker.AdapterConfig}))(t)
		testenv.Must(kit.Runs.Wake(kit.Ctx, hired.ID, heartbeat.Request{}))(t)
		locked = append(locked, company.ID)
	}
	frozen := openStore(t, url)
	defer holdLocks(t, frozen, locked...)()

	testenv.Check(t, kit.Start(t.Context()))
	waitForLockWaiter(t, frozen)
	task := testenv.Must(kit.Issues.Create(kit.Ctx, issue.Draft{CompanyID: kit.Company.ID, Title: "Task", AssigneeID: worker.ID}))(t)
	testenv.Equal(t, "status", testenv.Must(kit.Issues.Wait(kit.Ctx, task.ID))(t).Status, issue.Done)
}
