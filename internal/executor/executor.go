// Package executor executes one run as a [Job]: it builds the request, calls the adapter,
// records and redacts what that reports, enforces the budget in memory and stores the result.
package executor

import (
	"context"
	"sync/atomic"
	"time"

	"github.com/paperclip/paperclip/adapter"
	"github.com/paperclip/paperclip/agent"
	"github.com/paperclip/paperclip/agent/skill"
	"github.com/paperclip/paperclip/budget"
	"github.com/paperclip/paperclip/company/secret"
	"github.com/paperclip/paperclip/core"
	"github.com/paperclip/paperclip/heartbeat"
	"github.com/paperclip/paperclip/heartbeat/workspace"
	"github.com/paperclip/paperclip/internal/executor/wakecontext"
	"github.com/paperclip/paperclip/internal/kernel"
	"github.com/paperclip/paperclip/internal/policy"
	"github.com/paperclip/paperclip/internal/runqueue"
	"github.com/paperclip/paperclip/internal/telemetry"
	"github.com/paperclip/paperclip/issue"
)

// Deps are the dependencies of an [Executor].
type Deps struct {
	Kernel       *kernel.Kernel
	Store        heartbeat.Store
	Queue        *runqueue.Queue
	Observer     *telemetry.Observer
	Issues       *issue.Service
	Reservations budget.Reservations
	Secrets      secret.Opener
	Adapters     *adapter.Set
	Tokens       *agent.Tokens
	Skills       *skill.Service
	Workspaces   workspace.Allocator
	Sandbox      adapter.Sandbox
	// Hidden is as in [adapter.Access].
	Hidden []string
	// APIURL and DataDir are those of the engine's Config.
	APIURL, DataDir string
}

// Host is the scheduler that executes the jobs.
type Host interface {
	// FindJob returns the job of a run that is live on this node, or nil.
	FindJob(core.RunID) *Job
	// WaitForRetry suspends the calling job for delay. It returns false if the node has abandoned its runs.
	WaitForRetry(delay time.Duration) bool
	// RunInBackground calls a function in a goroutine, unless the scheduler is stopped or stopping.
	RunInBackground(func(context.Context))
}

// Executor creates jobs and stores their results.
type Executor struct {
	deps        Deps
	k           *kernel.Kernel
	store       heartbeat.Store
	queue       *runqueue.Queue
	observer    *telemetry.Observer
	wakeContext *wakecontext.Builder
	host        Host
	// recording counts the open recorders.
	recording atomic.Int64
}

// New returns an Executor, and registers the authorization check and the redaction of runs
// with the kernel. [Executor.SetHost] must be called before it is used.
func New(d Deps) *Executor {
	ex := &Executor{deps: d, k: d.Kernel, store: d.Store, queue: d.Queue, observer: d.Observer, wakeContext: wakecontext.New(d.Store)}
	ex.k.AddAuthorizationCheck(ex.authorizeRun)
	ex.k.SetRedactorSource(redactorSource{ex})
	return ex
}

// SetHost sets the scheduler. It is called while the engine is assembled.
func (ex *Executor) SetHost(host Host) {
	ex.host = host
	ex.deps.Workspaces.Attach(workspace.Host{Environment: ex.projectEnvironment, Go: host.RunInBackground})
}

// authorizeRun is the authorization check that fences runs: it rejects calls by one that has ended, and
// writes by one that is stopping.
func (ex *Executor) authorizeRun(ctx context.Context, a core.Actor, _ core.CompanyID, need kernel.Access) error {
	if a.Run.IsZero() {
		return nil
	}
	r, _, err := kernel.Find(ctx, ex.store.Runs(), a.Run)
	switch {
	case err != nil:
		return err
	case r.Status != heartbeat.Running || r.AgentID != a.Agent:
		return core.Errorf(core.ErrUnauthenticated, "run %s is not a live run of this agent", a.Run).WithCode("run_not_live")
	case need > kernel.AccessRead && r.Stopping != "" && !policy.AllowsFinalWrites(r.Stopping):
		return core.Errorf(core.ErrUnauthenticated, "the run is being stopped: %s", policy.Message(r.Stopping)).WithCode("run_not_live")
	}
	if j := ex.host.FindJob(r.ID); j != nil {
		j.recordActivity()
	}
	if need == kernel.AccessWrite && !r.Acted { // a write, which takes this mark with it if it fails
		r.Acted = true
		ex.store.Runs().Put(ctx, r)
	}
	return nil
}
