package paperclip_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/paperclip/paperclip"
	"github.com/paperclip/paperclip/adapter"
	"github.com/paperclip/paperclip/adapter/process"
	"github.com/paperclip/paperclip/agent"
	"github.com/paperclip/paperclip/company"
	"github.com/paperclip/paperclip/core"
	"github.com/paperclip/paperclip/heartbeat"
	"github.com/paperclip/paperclip/internal/testutil/testenv"
	pt "github.com/paperclip/paperclip/papercliptest"
	"github.com/paperclip/paperclip/store/sqlite"
)

func TestAgentsAreConfinedByDefault(t *testing.T) {
	app, home, out := t.TempDir(), t.TempDir(), t.TempDir()
	t.Setenv("HOME", home)
	db := testenv.Must(sqlite.Open(t.Context(), app+"/company.db"))(t)
	t.Cleanup(func() { testenv.Check(t, db.Close()) })
	wrapped := struct{ paperclip.Store }{db} // a wrapper must not expose the database
	kit := pt.New(t, &paperclip.Config{Store: wrapped, DataDir: app + "/data", Adapters: []paperclip.Adapter{process.New()}})
	testenv.Check(t, os.MkdirAll(app+"/data", 0o700)) // the kit keeps its own key in memory
	for _, file := range []string{app + "/readme", app + "/data/master.key", home + "/private"} {
		testenv.Check(t, os.WriteFile(file, nil, 0o600))
	}
	run := func(in core.CompanyID, name, script string, common adapter.Common) heartbeat.Run {
		config := process.Config{Command: "sh", Args: []string{"-c", script}, Common: common}
		a := testenv.Must(kit.Agents.Create(kit.Ctx, agent.Draft{CompanyID: in, Name: name, AdapterType: process.Type, AdapterConfig: adapter.JSON(config)}))(t)
		return testenv.Must(kit.Runs.Wait(kit.Ctx, testenv.Must(kit.Runs.Wake(kit.Ctx, a.ID, heartbeat.Request{}))(t).ID))(t)
	}

	closed := []string{app + "/company.db", app + "/company.db-wal", app + "/data/master.key", home + "/private", "/proc/$PPID/environ", "/proc/$PPID/mem"}
	for _, in := range []core.CompanyID{kit.Company.ID, testenv.Must(kit.Companies.Create(kit.Ctx, company.Draft{Name: "Other"}))(t).ID} {
		r := run(in, "Neighbour", `touch "$HOME/a" a "$TMPDIR/a" && echo "$HOME/a" "$PWD/a" >`+out+"/list", adapter.Common{WritePaths: []string{out}})
		testenv.Equal(t, "status", r.Status, heartbeat.Succeeded)
		closed = append(closed, strings.Fields(string(testenv.Must(os.ReadFile(filepath.Join(out, "list")))(t)))...)
	}
	script := "cat " + app + "/readme && for f in " + strings.Join(closed, " ") + "; do head -c0 $f 2>&1; done; :"
	r := run(kit.Company.ID, "Reader", script, adapter.Common{ReadPaths: []string{app}})
	testenv.Equal(t, "refusals in "+r.StdoutExcerpt, strings.Count(r.StdoutExcerpt, "Permission denied"), 10)

	r = run(kit.Company.ID, "Writer", "true", adapter.Common{WritePaths: []string{app}})
	testenv.Equal(t, "status", r.Status, heartbeat.Failed)
	testenv.AssertContains(t, r.Error, "engine's own", "move that elsewhere")
}
