package heartbeat_test

import (
	"context"
	"encoding/json"
	"sync/atomic"
	"testing"
	"time"

	"github.com/paperclip/paperclip"
	"github.com/paperclip/paperclip/adapter"
	"github.com/paperclip/paperclip/agent"
	"github.com/paperclip/paperclip/core"
	"github.com/paperclip/paperclip/internal/testutil/testenv"
	"github.com/paperclip/paperclip/issue"
	pt "github.com/paperclip/paperclip/papercliptest"
)

// checkedFixture is a node with a completion check and an agent that always reports its issue done.
type checkedFixture struct {
	testNode
	worker agent.Agent
	starts atomic.Int64
}

// newCheckedFixture calls afterWork when the agent has worked, and onCheck in the completion check.
func newCheckedFixture(t *testing.T, store string, afterWork, onCheck func(*faultyStore)) *checkedFixture {
	f := &checkedFixture{}
	finish := adapter.Func("finish", func(context.Context, *adapter.Request) (adapter.Result, error) {
		f.starts.Add(1)
		afterWork(f.link)
		return adapter.Result{Summary: "Shipped.", Done: true}, nil
	})
	check := func(context.Context, issue.Issue) error {
		onCheck(f.link)
		return nil
	}
	f.testNode = startNode(t, testenv.Open(t, store), paperclip.Config{Adapters: []paperclip.Adapter{finish}, CheckCompletion: check})
	f.worker = f.HireDraft(agent.Draft{Name: "Worker", AdapterType: "finish"}, nil)
	return f
}

// onFirstCall returns a function that calls f only the first time.
func onFirstCall(f func(*faultyStore)) func(*faultyStore) {
	var called atomic.Bool
	return func(l *faultyStore) {
		if !called.Swap(true) {
			f(l)
		}
	}
}

func TestAnOutageDoesNotFailASuccessfulRunThatHasACompletionCheck(t *testing.T) {
	ignore := func(*faultyStore) {}
	disconnect := func(l *faultyStore) { l.down.Store(true) }
	loseNextReply := func(l *faultyStore) {
		var lost atomic.Bool
		l.unheard.Store(new(func(context.Context) bool { return !lost.Swap(true) }))
	}
	for name, c := range map[string]struct{ afterWork, onCheck func(*faultyStore) }{
		"before the check": {disconnect, ignore}, "during the check": {ignore, disconnect}, "unknown commit": {ignore, loseNextReply},
	} {
		for _, store := range testenv.Stores() {
			t.Run(name+"/"+store, func(t *testing.T) {
				t.Parallel()
				f := newCheckedFixture(t, store, onFirstCall(c.afterWork), onFirstCall(c.onCheck))
				config := agent.Patch{AdapterConfig: json.RawMessage(`{"timeoutSec":20,"idleTimeoutSec":10}`)}
				testenv.Must(f.Agents.Update(f.Ctx, f.worker.ID, config))(t)
				task := f.Assign(f.worker, "Task")
				f.Advance(time.Minute)
				f.link.down.Store(false)
				f.Advance(time.Minute)
				f.WantStatus(task.ID, issue.Done)
				testenv.AssertSliceEqual(t, "runs", f.listOutcomes(f.worker), "succeeded")
				testenv.Equal(t, "starts of the agent", f.starts.Load(), 1)
				testenv.AssertSliceEqual(t, "comments", commentBodies(f.Thread(task.ID)), "Shipped.")
			})
		}
	}
}

func TestStopDoesNotWaitForAnOutageAfterACompletionCheck(t *testing.T) {
	f := newCheckedFixture(t, "memory", func(*faultyStore) {}, onFirstCall(func(l *faultyStore) { l.down.Store(true) }))
	task := f.Assign(f.worker, "Task")
	f.Advance(time.Second)
	f.Interrupt()
	f.link.down.Store(false)
	f.Restart()
	f.Settle()
	f.WantStatus(task.ID, issue.Done)
}

// panickingAdapter succeeds, but panics in its optional methods.
type panickingAdapter struct{}

func (panickingAdapter) Info() adapter.Info { return adapter.Info{Type: "panicking"} }

func (panickingAdapter) Execute(_ context.Context, req *adapter.Request) (adapter.Result, error) {
	req.Report.Save(json.RawMessage(`{"thread":7}`))
	return adapter.Result{Done: true}, nil
}

func (panickingAdapter) Estimate(json.RawMessage) core.Money { panic("no estimate") }

func (panickingAdapter) Conversation(*adapter.Request, json.RawMessage) (string, bool) {
	panic("no conversation")
}

func TestAPanicInAnAdaptersOptionalMethodDoesNotEndTheHost(t *testing.T) {
	testenv.EachWith(t, paperclip.Config{Adapters: []paperclip.Adapter{panickingAdapter{}}}, func(t *testing.T, kit *pt.Kit) {
		worker := kit.HireDraft(agent.Draft{Name: "Worker", AdapterType: "panicking"}, nil)
		task := kit.Assign(worker, "Task")
		kit.Settle()
		testenv.Must(kit.Issues.Update(kit.Ctx, task.ID, issue.Patch{Status: issue.Todo, Reopen: true}))(t) // a run with saved state
		kit.Settle()
		kit.WantStatus(task.ID, issue.Done)
		testenv.Equal(t, "runs", len(kit.RunsOf(worker)), 2)
	})
}

func TestAPanicInTheCompletionHookFailsTheCheck(t *testing.T) {
	f := newCheckedFixture(t, "memory", func(*faultyStore) {}, onFirstCall(func(*faultyStore) { panic("index out of range") }))
	task := f.Assign(f.worker, "Task")
	f.Settle()
	f.WantStatus(task.ID, issue.Done)
	testenv.AssertContains(t, commentBodies(f.Thread(task.ID)), "The completion check failed", "Config.CheckCompletion panicked: index out of range")
}
