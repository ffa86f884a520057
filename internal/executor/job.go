package executor

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"sync"
	"sync/atomic"
	"time"

	"github.com/paperclip/paperclip/adapter"
	"github.com/paperclip/paperclip/agent"
	"github.com/paperclip/paperclip/budget"
	"github.com/paperclip/paperclip/core"
	"github.com/paperclip/paperclip/heartbeat"
	"github.com/paperclip/paperclip/heartbeat/workspace"
	"github.com/paperclip/paperclip/internal/mask"
	"github.com/paperclip/paperclip/internal/policy"
	"github.com/paperclip/paperclip/internal/recovery"
	"github.com/paperclip/paperclip/internal/telemetry"
)

// abandonTimeout is how long past its grace period an adapter is waited for. One that
// ignores its context cannot be killed, but it loses its slot and its authority.
const abandonTimeout = 5 * time.Second

// Job is a run that this node executes.
type Job struct {
	executor *Executor
	Run      heartbeat.Run // as claimed
	agent    agent.Agent
	adapter  adapter.Adapter
	info     adapter.Info
	common   adapter.Common
	req      adapter.Request
	env      environment
	// workspace is nil unless the run has a project's workspace.
	workspace *workspace.RunWorkspace
	// limited says that a limit on spending applied when the run was claimed.
	limited bool
	// allowance is nil if the agent waits for its usage to be stored.
	allowance *budget.Allowance
	// conversation is as claimed, and conversationStored says that it is stored.
	conversation       heartbeat.Conversation
	conversationStored bool
	// launchErr is why the agent must not be started, if there is a reason.
	launchErr error
	// queueLatency is how long the run had been due when it started.
	queueLatency time.Duration
	// Span is the run's, and agentSpan that of its agent's work.
	Span, agentSpan telemetry.Span

	ctx        context.Context
	cancel     context.CancelCauseFunc
	killed     chan struct{} // closed by kill
	killOnce   sync.Once
	lastActive atomic.Int64 // in Unix nanoseconds
	// masker hides the run's secrets. It only grows.
	masker atomic.Pointer[mask.Masker]
	rec    *recorder

	// hasCheck says that closing its issue would run a completion check.
	hasCheck bool

	// These are set when Execute returns. closing says that the issue is still to be marked done.
	closing bool
	result  adapter.Result
	err     error
	stopped heartbeat.Code
}

// stopCause is why a job's context ended.
type stopCause heartbeat.Code

func (c stopCause) Error() string { return policy.Message(heartbeat.Code(c)) }

// Bind derives the job's context from parent. It must precede Stop and Execute.
func (j *Job) Bind(parent context.Context) { j.ctx, j.cancel = context.WithCancelCause(parent) }

// Release stops tracking the job's budget allowance, once its end is stored or abandoned.
func (j *Job) Release() { j.allowance.Close() }

// Stop cancels the job's context with reason as its cause. The first call takes effect.
func (j *Job) Stop(reason heartbeat.Code) { j.cancel(stopCause(reason)) }

// kill cancels the grace period of the job's stop, which must come with it or have come before.
func (j *Job) kill() { j.killOnce.Do(func() { close(j.killed) }) }

func (j *Job) secretMasker() mask.Masker {
	if m := j.masker.Load(); m != nil {
		return *m
	}
	return mask.Masker{}
}

// redact returns text as it may be stored.
func (j *Job) redact(text string) string { return withHome(j.secretMasker()).String(text) }

// recordActivity resets the idle timeout.
func (j *Job) recordActivity() { j.lastActive.Store(j.executor.k.Clock.Now().UnixNano()) }

// Execute runs the agent to its end. base outlasts the job.
//
// Each live run holds the frames of Execute, runAdapter and runAttempt. Large values belong in
// the functions that these call, so that the stack can shrink while the agent works.
func (j *Job) Execute(base context.Context) {
	defer j.cancel(nil)
	j.Span = j.executor.observer.ObserveStart(base, j.Run, j.queueLatency)
	j.allowance.Enforce(j.onBreach)
	stopTimeout := j.startTimeout()
	defer stopTimeout()
	j.prepareEnvironment(base)
	defer j.rec.close()
	if j.err == nil {
		j.runAdapter(stopTimeout)
		j.closeWorkspace()
	}
	j.stopped = j.stopReason()
}

func (j *Job) timeout() time.Duration {
	return cmp.Or(secondsToDuration(j.common.TimeoutSec), heartbeat.DefaultTimeout)
}

// startTimeout stops the job after its timeout, unless the returned function is called first.
func (j *Job) startTimeout() (stop func() bool) {
	return j.executor.k.Clock.AfterFunc(j.timeout(), func() { j.Stop(heartbeat.Timeout) })
}

// stopReason returns why the job was stopped, or "".
func (j *Job) stopReason() heartbeat.Code {
	reason, _ := errors.AsType[stopCause](context.Cause(j.ctx))
	return heartbeat.Code(reason)
}

// prepareEnvironment creates the job's recorder, token, variables and workspace. It reports a failure in
// j.err.
func (j *Job) prepareEnvironment(base context.Context) {
	if j.launchErr == nil {
		j.req.Token, j.launchErr = j.executor.deps.Tokens.Sign(j.agent, j.Run.ID, j.timeout()+j.req.Grace+time.Hour)
	}
	env, secrets, err := j.executor.openEnvironment(j.ctx, j.env)
	j.masker.Store(new(secrets.Secret(j.req.Token)))
	j.rec = newRecorder(base, j)
	j.err = err
	if j.launchErr != nil { // a vault may come back, so its failure is transient
		j.err = adapter.Fail(adapter.Launch, "%v", j.launchErr)
	}
	if j.err == nil {
		maps.Copy(env, runVariables(&j.req))
		j.req.Env, j.req.Report = env, j.rec
		j.err = j.traceWorkspaceStep("paperclip.workspace.open", func() error { return j.workspace.Open(j.ctx, &j.req, j.secretMasker()) })
	}
	if j.err == nil {
		j.req.Env["PAPERCLIP_API_KEY"] = j.req.Token
	}
}

func (j *Job) closeWorkspace() {
	if err := j.traceWorkspaceStep("paperclip.workspace.close", j.workspace.Close); err != nil {
		j.rec.Log(adapter.System, []byte("Workspace cleanup failed: "+err.Error()+"\n"))
	}
}

// traceWorkspaceStep does a step, which has a span if the run has a project's workspace.
func (j *Job) traceWorkspaceStep(name string, step func() error) error {
	if j.workspace == nil {
		return step()
	}
	sp := j.Span.StartChild(name)
	err := step()
	sp.End(err != nil)
	return err
}

// runAdapter runs the agent in its saved conversation, or in a new one if that is lost. It calls
// stopTimeout before a completion check, which has a timeout of its own.
func (j *Job) runAdapter(stopTimeout func() bool) {
	stopIdleTimer := j.startIdleTimer()
	j.agentSpan = j.Span.StartChild("paperclip.agent")
	defer func() { j.agentSpan.End(j.err != nil) }()
	if parent := telemetry.Traceparent(j.agentSpan.AttachTo(j.ctx)); parent != "" {
		j.req.Env["TRACEPARENT"] = parent
	}
	resumed := j.runAttempt(false)
	if f, ok := errors.AsType[*adapter.Failure](j.err); ok && f.Kind == adapter.LostConversation && resumed && j.ctx.Err() == nil {
		j.rec.Log(adapter.System, []byte("The saved conversation is lost; starting a fresh one.\n"))
		j.runAttempt(true)
	}
	stopIdleTimer()
	j.closing = j.err == nil && j.result.Done && (j.req.Wake.CheckedOut || j.req.Wake.Reviewing)
	if j.closing && j.hasCheck {
		stopTimeout()
		j.closeCheckedIssue()
	}
}

// resumableConversation returns the saved conversation, without its resume state if the adapter cannot resume it.
func (j *Job) resumableConversation() heartbeat.Conversation {
	c := j.conversation
	if resumer, ok := j.adapter.(adapter.Resumer); ok && c.State != nil {
		if c.DisplayID, ok = j.decodeConversation(resumer, c.State); !ok {
			return withoutResumeState(c)
		}
	}
	return c
}

// buildRequest begins an attempt, in the saved conversation unless fresh is set.
func (j *Job) buildRequest(fresh bool) *adapter.Request {
	c := j.resumableConversation()
	if fresh {
		c = withoutResumeState(c)
	}
	j.rec.beginAttempt(c)
	req := j.req
	req.Resume, req.Prompt = c.State, j.buildPrompt(c.State != nil)+j.workspace.Note()
	return &req
}

// runAttempt calls the adapter once, and sets j.result and j.err.
func (j *Job) runAttempt(fresh bool) (resumed bool) {
	j.result, j.err = (adapter.Result{}), j.ctx.Err()
	if j.err != nil {
		return false
	}
	req := j.buildRequest(fresh)
	resumed = req.Resume != nil
	c := j.startAdapterCall(req)
	select {
	case <-c.done:
	case <-j.ctx.Done():
		select {
		case <-c.done:
		case <-time.After(j.req.Grace + abandonTimeout): // real time, like the grace period
			j.abandonAdapter()
			return resumed
		}
	}
	j.result, j.err = c.result, c.err
	j.rec.addFinalUsage(j.result.Usage)
	return resumed
}

// adapterCall has its result and its error once done is closed.
type adapterCall struct {
	done   chan struct{}
	result adapter.Result
	err    error
}

// startAdapterCall starts the adapter in a goroutine that can be abandoned.
func (j *Job) startAdapterCall(req *adapter.Request) *adapterCall {
	c := &adapterCall{done: make(chan struct{}), err: errors.New("the adapter's goroutine exited")}
	ctx := core.WithActor(j.agentSpan.AttachTo(j.ctx), policy.RunActor(j.Run))
	go func() {
		defer close(c.done)
		c.err = recovery.Call("the adapter", func() (err error) {
			c.result, err = j.adapter.Execute(ctx, req)
			return err
		})
		j.logPanic(c.err)
	}()
	return c
}

func (j *Job) abandonAdapter() {
	j.executor.k.Log.Error("adapter ignores its context; abandoning it", "run", j.Run.ID, "adapter", j.info.Type)
	j.err = j.ctx.Err()
}

// startIdleTimer stops the job once it has had no activity for its idle timeout.
func (j *Job) startIdleTimer() (stop func()) {
	limit := secondsToDuration(j.common.IdleTimeoutSec)
	if limit == 0 && j.info.Streams {
		limit = heartbeat.DefaultIdleTimeout
	}
	if limit == 0 {
		return func() {}
	}
	clock := j.executor.k.Clock
	var timer atomic.Pointer[func() bool]
	var check func()
	check = func() {
		left := limit - clock.Now().Sub(time.Unix(0, j.lastActive.Load()))
		if left <= 0 {
			j.Stop(heartbeat.IdleTimeout)
		} else if j.ctx.Err() == nil {
			timer.Store(new(clock.AfterFunc(left, check)))
		}
	}
	j.recordActivity()
	check()
	return func() {
		if stop := timer.Load(); stop != nil {
			(*stop)()
		}
	}
}
