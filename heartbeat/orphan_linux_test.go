package heartbeat_test

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/paperclip/paperclip/agent"
	"github.com/paperclip/paperclip/heartbeat"
	"github.com/paperclip/paperclip/internal/testutil/testenv"
	pt "github.com/paperclip/paperclip/papercliptest"
)

func TestNoDescendantOutlivesItsRun(t *testing.T) {
	type act func(*pt.Kit, heartbeat.Run) error
	for name, c := range map[string]struct {
		last string
		act  act
		want heartbeat.Status
	}{
		"success": {"exit 0", nil, heartbeat.Succeeded},
		"failure": {"exit 1", nil, heartbeat.Failed},
		"timeout": {"sleep 600", func(kit *pt.Kit, _ heartbeat.Run) error { kit.Clock.Advance(time.Hour); return nil }, heartbeat.TimedOut},
		"cancellation": {"sleep 600", func(kit *pt.Kit, r heartbeat.Run) error {
			_, err := kit.Runs.Cancel(kit.Ctx, r.ID)
			return err
		}, heartbeat.Cancelled},
		"pause": {"sleep 600", func(kit *pt.Kit, r heartbeat.Run) error {
			_, err := kit.Agents.Pause(kit.Ctx, r.AgentID)
			return err
		}, heartbeat.Cancelled},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			kit, fifo := pt.New(t, new(withProcesses())), filepath.Join(t.TempDir(), "pid")
			testenv.Check(t, syscall.Mkfifo(fifo, 0o600))
			// The grandchild ignores SIGTERM, and has a session of its own.
			dev := kit.HireDraft(newShellDraft(t, fmt.Sprintf(
				`(setsid sh -c 'trap "" TERM; echo $$; exec sleep 600 >/dev/null 2>&1' &) | head -n 1 >%q; %s`, fifo, c.last), fifo), nil)
			testenv.Must(kit.Agents.Update(kit.Ctx, dev.ID, agent.Patch{AdapterConfig: json.RawMessage(`{"graceSec":0.05}`)}))(t)
			run := testenv.Must(kit.Runs.Wake(kit.Ctx, dev.ID, heartbeat.Request{}))(t)
			pid := strings.TrimSpace(string(testenv.Must(os.ReadFile(fifo))(t)))
			testenv.Equal(t, "the grandchild started", pid != "", true)
			if c.act != nil {
				testenv.Check(t, c.act(kit, run))
			}
			testenv.Equal(t, "status", testenv.Must(kit.Runs.Wait(kit.Ctx, run.ID))(t).Status, c.want)
			if status, err := os.ReadFile("/proc/" + pid + "/status"); err == nil && !strings.Contains(string(status), "(zombie)") {
				t.Errorf("the grandchild is alive:\n%s", status)
			}
		})
	}
}
