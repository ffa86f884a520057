package pluginhost_test

import (
	"context"
	"encoding/json"
	"errors"
	"os"
	"path/filepath"
	"runtime"
	"strconv"
	"strings"
	"testing"
	"time"

	"go.uber.org/goleak"

	"github.com/paperclip/paperclip"
	"github.com/paperclip/paperclip/core"
	"github.com/paperclip/paperclip/internal/testutil/testenv"
	"github.com/paperclip/paperclip/issue"
	"github.com/paperclip/paperclip/papercliptest"
	"github.com/paperclip/paperclip/plugin"
)

// moods is a tool that misbehaves as it is told to, and otherwise says its process id.
const moods = `case $line in
	*crash*) echo out of luck >&2; exit 7 ;;
	*deaf*) exec sleep 600 ;;
	*ignore*) ;;
	*garbage*) printf 'hello\n\377\000\n[1]\n{"broken\n{}\n{"id":"x","result":1}\n{"id":999,"error":null}\nnull\n'; say $$ ;;
	*flood*) yes chatter | head -n 6000; head -c 6000000 /dev/zero >&2; head -c 6000000 /dev/zero; echo; say $$ ;;
	*pester*) exec yes '{"jsonrpc":"2.0","id":1,"method":"nonsense"}' ;;
	*large*) say "$(head -c 300000 /dev/zero | tr '\0' x)" ;;
	*misshapen*) answer '{"content":7}' ;;
	*) say $$ ;;
	esac`

// moody returns a kit with that tool, and a run that is live throughout the test and must then succeed.
func moody(t *testing.T, timeout time.Duration) *papercliptest.Kit {
	t.Parallel()
	kit := papercliptest.New(t, &paperclip.Config{PluginTimeout: timeout})
	enable(t, kit, moods)
	gate := papercliptest.NewGate()
	a := kit.Hire("Ada", papercliptest.Steps(gate.Wait, papercliptest.Finish("Done.")))
	is := kit.Assign(a, "Work")
	kit.Settle()
	t.Cleanup(func() {
		gate.Open()
		kit.Settle()
		kit.WantStatus(is.ID, issue.Done)
		testenv.Equal(t, "runs", len(kit.RunsOf(a)), 1)
	})
	return kit
}

func health(t *testing.T, kit *papercliptest.Kit) plugin.Health {
	return testenv.Must(kit.Plugins.Enabled(kit.Ctx, kit.Company.ID))(t)[0].Health
}

// awaitFailures returns the health once so many failures are counted, which takes the process's end.
func awaitFailures(t *testing.T, kit *papercliptest.Kit, n int) plugin.Health {
	t.Helper()
	for deadline := time.Now().Add(2 * time.Minute); time.Now().Before(deadline); time.Sleep(5 * time.Millisecond) {
		if h := health(t, kit); h.Failures == n {
			return h
		}
	}
	t.Fatalf("want %d failures, got %+v", n, health(t, kit))
	return plugin.Health{}
}

func TestAWorkerThatNoLongerReadsIsReplaced(t *testing.T) {
	kit := moody(t, 3*time.Second)
	first := testenv.Must(do(kit, ""))(t).Content
	testenv.AssertErrorIs(do(kit, "deaf"))(t, core.ErrPlugin)
	testenv.AssertContains(t, awaitFailures(t, kit, 1).Error, "health check")
	kit.Advance(time.Second)
	testenv.Equal(t, "the same process", testenv.Must(do(kit, ""))(t).Content == first, false)
}

func TestACallThatHangsLeavesAHealthyWorkerAlone(t *testing.T) {
	kit := moody(t, 3*time.Second)
	first := testenv.Must(do(kit, ""))(t).Content
	testenv.AssertContains(t, testenv.AssertErrorIs(do(kit, "ignore"))(t, core.ErrPlugin), "in time")
	testenv.Equal(t, "process", testenv.Must(do(kit, ""))(t).Content, first)
}

func TestGarbageAndFloodsAreOnlyLogged(t *testing.T) {
	kit := moody(t, 2*time.Minute)
	first := testenv.Must(do(kit, "garbage"))(t).Content
	testenv.AssertContains(t, health(t, kit).Log, "hello", `{"broken`)
	testenv.AssertContains(t, testenv.AssertErrorIs(do(kit, "large"))(t, core.ErrPlugin), "more than")
	testenv.AssertErrorIs(do(kit, "misshapen"))(t, core.ErrPlugin)
	testenv.Equal(t, "process", testenv.Must(do(kit, "flood"))(t).Content, first)
	testenv.Equal(t, "the log is bounded", len(health(t, kit).Log) <= 8<<10, true)
}

func TestAWorkerThatCallsWithoutReadingIsEnded(t *testing.T) {
	kit := moody(t, 2*time.Minute)
	testenv.AssertContains(t, testenv.AssertErrorIs(do(kit, "pester"))(t, core.ErrPlugin), "does not read")
}

func TestAWorkerThatCrashesInALoopIsBackedOff(t *testing.T) {
	kit := moody(t, 0)
	for i, wait := range []time.Duration{time.Second, 2 * time.Second, 4 * time.Second, 8 * time.Second} {
		testenv.AssertErrorIs(do(kit, "crash"))(t, core.ErrPlugin)
		h := awaitFailures(t, kit, i+1)
		testenv.AssertContains(t, h.Error, "7", "out of luck")
		kit.Advance(wait - time.Millisecond)
		testenv.AssertContains(t, testenv.AssertErrorIs(do(kit, ""))(t, core.ErrPlugin), "is down until")
		kit.Advance(time.Millisecond)
	}
	testenv.Must(do(kit, ""))(t)
}

func TestAWorkerIsConfined(t *testing.T) {
	if runtime.GOOS != "linux" {
		t.Skip("the sandbox is Linux's")
	}
	home := t.TempDir()
	t.Setenv("HOME", home)
	t.Setenv("HOST_TOKEN", "marker")
	private := filepath.Join(home, "private")
	testenv.Check(t, os.WriteFile(private, []byte("marker"), 0o600))
	kit := papercliptest.New(t, nil)
	enable(t, kit, `env >&2; touch "$HOME/own" && say "$HOST_TOKEN $(cat `+private+` 2>&1) $(touch `+home+`/new 2>&1)"`)
	said := testenv.Must(do(kit, ""))(t).Content
	testenv.Equal(t, "refusals in "+said, strings.Count(said, "Permission denied"), 2)
	testenv.AssertJSONOmits(t, "what the worker saw", said+health(t, kit).Log, "marker", "PAPERCLIP_API_KEY")
}

func TestStopLeavesNothing(t *testing.T) {
	defer goleak.VerifyNone(t, goleak.IgnoreCurrent())
	t.Run("engine", func(t *testing.T) {
		kit, open := papercliptest.New(t, nil), make(chan error)
		enable(t, kit, `case $line in *deaf*) echo deaf >&2; exec sleep 600;; esac; sleep 600 & say "$$ $!"`)
		pids := strings.Fields(testenv.Must(do(kit, ""))(t).Content)
		go func() {
			_, err := do(kit, "deaf")
			open <- err
		}()
		for h := health(t, kit); h.Running && h.Log == ""; h = health(t, kit) {
			time.Sleep(5 * time.Millisecond)
		}
		kit.Interrupt()
		testenv.AssertErrorIs(0, <-open)(t, core.ErrPlugin)
		for _, pid := range pids {
			testenv.Must(strconv.Atoi(pid))(t)
			if stat, err := os.ReadFile("/proc/" + pid + "/stat"); err == nil && !strings.Contains(string(stat), ") Z ") {
				t.Errorf("a process is left: %s", stat)
			}
		}
		testenv.AssertErrorIs(do(kit, ""))(t, core.ErrPlugin)
	})
}

func TestACallerThatLeavesEndsOnlyItsCall(t *testing.T) {
	kit := moody(t, 0)
	first := testenv.Must(do(kit, ""))(t).Content
	ctx, cancel := context.WithTimeout(kit.Ctx, 50*time.Millisecond)
	defer cancel()
	_, err := kit.Plugins.Call(ctx, kit.Company.ID, "p:do", json.RawMessage(`{"how":"ignore"}`))
	testenv.Equal(t, "the caller's own error", errors.Is(err, context.DeadlineExceeded), true)
	testenv.Equal(t, "process", testenv.Must(do(kit, ""))(t).Content, first)
}
