package executor

import (
	"context"
	"time"

	"github.com/paperclip/paperclip/core"
	"github.com/paperclip/paperclip/heartbeat"
	"github.com/paperclip/paperclip/internal/backoff"
	"github.com/paperclip/paperclip/internal/kernel"
	"github.com/paperclip/paperclip/internal/policy"
	"github.com/paperclip/paperclip/internal/text"
	"github.com/paperclip/paperclip/issue"
)

// maxCloseRetryDelay bounds the delay between attempts to close a checked issue during an outage.
const maxCloseRetryDelay = 30 * time.Second

// closeCheckedIssue marks the job's issue done outside the transaction that ends the run,
// because a completion check must not hold the company's lock. The agent has succeeded, so
// an outage is waited out instead of failing the run.
func (j *Job) closeCheckedIssue() {
	j.err = j.attemptClose()
	for failures := 0; j.shouldRetryClose(); failures++ {
		delay := backoff.Delay(StoreRetryDelay, maxCloseRetryDelay, failures)
		j.executor.k.Log.Warn("cannot close a run's issue yet", "run", j.Run.ID, "err", j.redact(j.err.Error()))
		if !j.executor.host.WaitForRetry(delay) {
			j.err = nil
			j.leaveIssueOpen("the engine stopped before the store accepted the change")
			break
		}
		j.err = j.retryClose()
	}
	j.closing = false
}

// shouldRetryClose reports whether the last attempt failed and the run's work still counts.
func (j *Job) shouldRetryClose() bool {
	reason := j.stopReason()
	return j.err != nil && (reason == "" || policy.IsResumable(reason) || reason == heartbeat.RunOverLimit)
}

// retryClose is attemptClose after a failure, whose commit may have succeeded.
func (j *Job) retryClose() error {
	is, _, err := kernel.Find(context.WithoutCancel(j.ctx), j.executor.store.Issues(), j.Run.IssueID)
	if err != nil || is.Status.Closed() {
		return err
	}
	return j.attemptClose()
}

// attemptClose runs the checks and closes the issue, within a timeout as long as the run's.
func (j *Job) attemptClose() error {
	defer j.startTimeout()()
	if j.ctx.Err() != nil { // the work was done before the stop, so authorizeRun decides whether it still counts
		return j.markDone(context.WithoutCancel(j.ctx))
	}
	return j.markDone(j.ctx)
}

// markDone closes the run's issue. A domain error, such as a failed check, leaves it to be continued.
func (j *Job) markDone(ctx context.Context) error {
	done := issue.Patch{Status: issue.Done, Comment: text.Truncate(j.redact(j.result.Summary), maxSummary)}
	_, err := j.executor.deps.Issues.Update(core.WithActor(j.agentSpan.AttachTo(ctx), policy.RunActor(j.Run)), j.Run.IssueID, done)
	if core.IsRefusal(err) {
		j.leaveIssueOpen(err.Error())
		return nil
	}
	return err
}

func (j *Job) leaveIssueOpen(reason string) {
	j.closing = false
	j.rec.logSystemLine("The issue was not marked done: " + reason + "\n")
}

// StoreRetryDelay is the delay before a failed store operation is first retried.
const StoreRetryDelay = 500 * time.Millisecond
