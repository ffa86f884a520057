// Package runqueue stores the state transitions of runs: enqueue, claim, stop, finish and
// escalation. It loads the input of package policy and applies its decisions. A method that
// takes a transaction commits with the change that caused it.
package runqueue

import (
	"github.com/paperclip/paperclip/adapter"
	"github.com/paperclip/paperclip/budget"
	"github.com/paperclip/paperclip/core"
	"github.com/paperclip/paperclip/heartbeat"
	"github.com/paperclip/paperclip/heartbeat/workspace"
	"github.com/paperclip/paperclip/internal/kernel"
	"github.com/paperclip/paperclip/internal/telemetry"
	"github.com/paperclip/paperclip/issue"
)

// Deps are the dependencies of a [Queue].
type Deps struct {
	Kernel       *kernel.Kernel
	Store        heartbeat.Store
	Issues       *issue.Service
	Reservations budget.Reservations
	Adapters     *adapter.Set
	Workspaces   workspace.Allocator
	Observer     *telemetry.Observer
}

// Dispatcher is this process's scheduler, which may be stopped.
type Dispatcher interface {
	telemetry.SpanFinder
	// NotifyAgentDue reports that a transaction has changed an agent's due time.
	NotifyAgentDue(*kernel.Tx, heartbeat.State)
	// NotifyRunQueued reports that an open transaction has created a run.
	NotifyRunQueued(heartbeat.Run)
	// StopJob stops a run if this node executes it.
	StopJob(core.RunID, heartbeat.Code)
}

// Queue is the run queue of all companies. Its state is in the store.
type Queue struct {
	deps       Deps
	k          *kernel.Kernel
	store      heartbeat.Store
	observer   *telemetry.Observer
	dispatcher Dispatcher
	bulk       bulkChanges
}

// New returns a Queue. [Queue.SetDispatcher] must be called before its first write.
func New(d Deps) *Queue {
	q := &Queue{deps: d, k: d.Kernel, store: d.Store, observer: d.Observer}
	q.registerBulkChanges()
	return q
}

// SetDispatcher sets the scheduler to notify. It is called while the engine is assembled.
func (q *Queue) SetDispatcher(d Dispatcher) { q.dispatcher = d }

// WithStore returns a copy of q that reads from store. It must not be used to write.
func (q *Queue) WithStore(store heartbeat.Store) *Queue {
	reader := *q
	reader.store = store
	return &reader
}

// listAllRuns reads every run of the transaction's company that query selects.
func (q *Queue) listAllRuns(tx *kernel.Tx, query heartbeat.Query) ([]heartbeat.Run, error) {
	return kernel.ListAll(tx, q.store.Runs(), func(p core.Page[core.RunID]) heartbeat.Query {
		query.Page = p
		return query
	})
}

// ForEachRun calls f for every run that query selects, reading each again just before its call.
func (q *Queue) ForEachRun(tx *kernel.Tx, query heartbeat.Query, f func(heartbeat.Run) error) error {
	runs, err := q.listAllRuns(tx, query)
	for _, r := range runs {
		if r, err = q.store.Runs().Get(tx, r.ID); err == nil {
			err = f(r)
		}
		if err != nil {
			break
		}
	}
	return err
}

func runEntity(r heartbeat.Run) kernel.Entity {
	return kernel.Entity{Type: "heartbeat_run", ID: r.ID.String(), Agent: r.AgentID, Run: r.ID}
}

// WithRun calls change with a run, if there is one.
func (q *Queue) WithRun(tx *kernel.Tx, id core.RunID, change func(heartbeat.Run)) error {
	r, ok, err := kernel.Find(tx, q.store.Runs(), id)
	if ok {
		change(r)
	}
	return err
}
