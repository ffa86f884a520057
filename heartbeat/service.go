package heartbeat

import (
	"context"
	"encoding/json"
	"errors"
	"time"

	"github.com/paperclip/paperclip/core"
	"github.com/paperclip/paperclip/internal/kernel"
	"github.com/paperclip/paperclip/issue"
)

// Service wakes agents and shows their runs.
type Service struct {
	k         *kernel.Kernel
	store     Store
	issues    *issue.Service
	queue     runQueue
	executor  runExecutor
	explainer explainer
	timers    timerLister
	scheduler idleWaiter
}

// The internal packages import this one for its types, so Service calls them through interfaces.
type (
	runQueue interface {
		Wake(context.Context, core.AgentID, Request) (Run, error)
		RequestCancel(context.Context, core.RunID) (Run, error)
		SetProvider(context.Context, core.CompanyID, ProviderPatch) (Pool, error)
		RecentDays(context.Context, core.CompanyID) ([]Day, error)
	}
	runExecutor interface {
		ListEvents(context.Context, Run, EventQuery) ([]Event, error)
		NotePluginCall(context.Context, ToolCall) error
		Forget(context.Context, core.AgentID, core.IssueID) (int, error)
	}
	explainer interface {
		ExplainIssue(context.Context, core.IssueID) (Explanation, error)
		ExplainAgent(context.Context, core.AgentID) (Explanation, error)
		ActionItemPages(context.Context, core.CompanyID, ...ActionQuery) ([][]ActionItem, error)
		Digest(context.Context, core.CompanyID, time.Time) (Digest, error)
	}
	timerLister interface {
		Timers(context.Context, core.AgentID) ([]Timer, error)
	}
	idleWaiter interface {
		WaitQuiescent(context.Context) (IdleState, error)
		WaitIdle(context.Context) error
	}
)

// NewService is called by the engine. A host uses Engine.Runs.
func NewService(
	k *kernel.Kernel, store Store, issues *issue.Service,
	queue runQueue, executor runExecutor, explainer explainer, timers timerLister, scheduler idleWaiter,
) *Service {
	return &Service{k: k, store: store, issues: issues, queue: queue, executor: executor, explainer: explainer, timers: timers, scheduler: scheduler}
}

// Get returns a run. An agent gets another's without its summary and excerpts.
func (s *Service) Get(ctx context.Context, id core.RunID) (Run, error) {
	r, err := kernel.GetAuthorized(ctx, s.k, s.store.Runs(), id, kernel.AccessRead)
	if a, _ := core.ActorFrom(ctx); a.IsAgentOrPlugin() && !a.Is(r.AgentID) {
		r.Summary, r.StdoutExcerpt, r.StderrExcerpt = "", "", ""
	}
	return r, err
}

// List returns a company's runs, without their summaries and excerpts.
func (s *Service) List(ctx context.Context, q Query) ([]Run, error) {
	q.Brief = true
	return kernel.ListAuthorized(ctx, s.k, s.store.Runs(), q.CompanyID, kernel.AccessRead, q)
}

// Issues returns the issues that a run was woken for or checked out.
func (s *Service) Issues(ctx context.Context, id core.RunID) ([]issue.Ref, error) {
	r, err := s.Get(ctx, id)
	if err != nil {
		return nil, err
	}
	if len(r.Held) == 0 {
		r.Held = []core.IssueID{r.IssueID}
	}
	issues, err := s.store.Issues().GetMany(ctx, r.Held)
	return issue.Refs(issues), err
}

// Request asks for a run.
type Request struct {
	// IssueID is what to run on. The agent checks it out if it may, and is otherwise
	// asked only to answer.
	IssueID core.IssueID `json:"issueId"`
	// Source defaults to FromRequest, and Trigger to "manual".
	Source  Source `json:"source" validate:"omitempty,oneof=timer assignment on_demand automation"`
	Trigger string `json:"triggerDetail" validate:"omitempty,oneof=manual ping callback system"`
	// Reason is shown to the agent as the wake reason.
	Reason string `json:"reason" validate:"title"`
	// Payload is a JSON object of at most 16 KiB that is shown to the agent.
	Payload json.RawMessage `json:"payload" validate:"max=16384,object"`
	// Fresh starts a new conversation.
	Fresh bool `json:"forceFreshSession"`
	// IdempotencyKey makes a repeat of the call return the first call's run.
	IdempotencyKey string `json:"idempotencyKey" validate:"title"`
}

// ErrSkipped is in the error of a wake for an agent whose WakeOnDemand is off.
var ErrSkipped = errors.New("the agent does not wake on demand")

// Wake asks for a run and returns it, still queued. If the agent has a pending run
// for the same issue, the request joins that one. A run that cannot start yet, as
// for a paused agent, is kept until it can. An agent may wake only itself. If the
// agent's WakeOnDemand is off, the error has [ErrSkipped].
func (s *Service) Wake(ctx context.Context, id core.AgentID, req Request) (Run, error) {
	return s.queue.Wake(ctx, id, req)
}

// Cancel ends a run, and returns it once its agent has stopped and its locks are
// free. Nothing reruns its work until a person asks. A run that has ended is
// returned as it is.
//
// Cancel returns early, with the run still Running and its Stopping set, if ctx
// ends or carries a transaction.
func (s *Service) Cancel(ctx context.Context, id core.RunID) (Run, error) {
	r, err := s.queue.RequestCancel(ctx, id)
	if err != nil || r.Status.Ended() || s.store.InTx(ctx) {
		return r, err
	}
	ended, err := s.Wait(ctx, id)
	if ctx.Err() != nil {
		return r, nil //nolint:nilerr // the cancellation is committed
	}
	return ended, err
}

// Wait returns a run once it has ended.
func (s *Service) Wait(ctx context.Context, id core.RunID) (Run, error) {
	company, err := s.store.Runs().CompanyOf(ctx, id)
	if err != nil {
		return Run{}, err
	}
	return kernel.WaitUntil(ctx, s.k, company, func() (Run, bool, error) {
		r, err := s.Get(ctx, id)
		return r, r.Status.Ended(), err
	})
}

// IdleState is a moment at which this node's scheduler has nothing to do.
type IdleState struct {
	// Executing counts the runs whose agents are at work.
	Executing int
	// Over is closed when that may no longer be so.
	Over <-chan struct{}
}

// WaitQuiescent waits until this node has started every run that it can, and stored the end
// of every run that has ended. Test kits build on it; see also [Service.WaitIdle].
func (s *Service) WaitQuiescent(ctx context.Context) (IdleState, error) {
	return s.scheduler.WaitQuiescent(ctx)
}

// WaitIdle returns once this node has no run to execute or to start. Runs that wait
// for a later time, or for a person, do not count.
func (s *Service) WaitIdle(ctx context.Context) error {
	return s.scheduler.WaitIdle(ctx)
}
