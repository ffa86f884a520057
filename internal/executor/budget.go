package executor

import (
	"github.com/paperclip/paperclip/budget"
	"github.com/paperclip/paperclip/heartbeat"
	"github.com/paperclip/paperclip/internal/kernel"
	"github.com/paperclip/paperclip/internal/policy"
)

// A budget binds in one of two ways. An agent that is a Go function waits in Reporter.Usage until
// the report is committed, and that commit stops it. Any other agent goes on spending while the
// engine waits, so its reports are checked against a [budget.Allowance] in memory as they are
// read, and nothing that it reports waits for the store while a limit applies.

// trackAllowance gives a job its allowance if its agent does not wait for the Reporter.
func (ex *Executor) trackAllowance(tx *kernel.Tx, j *Job) (err error) {
	if j.info.Local || j.info.Async {
		j.allowance, err = ex.deps.Reservations.Track(tx, j.Run.ID, j.agent.Runtime.Heartbeat.MaxRunCost)
	}
	return err
}

// onBreach stops the job at a limit. An agent whose own report has passed it gets no grace period,
// since it could ignore the signal and spend again.
func (j *Job) onBreach(b budget.Breach) {
	if b.Exceeded {
		j.kill()
	}
	switch b.Kind {
	case budget.PolicyLimit:
		j.Stop(heartbeat.BudgetExhausted)
	case budget.RunLimit:
		j.Stop(heartbeat.RunOverLimit)
	case budget.NodeShare:
		j.Stop(heartbeat.UsageNotStored)
	}
}

// enforceBudget acts on a report that has changed the job's totals. Calls must not overlap.
func (j *Job) enforceBudget(totals []budget.Metered) {
	if policy.IsBudgetStop(j.stopReason()) {
		j.kill()
	}
	if j.allowance == nil {
		return
	}
	j.allowance.Report(totals)
	if err := j.executor.usageJournal().write(j.Run.ID, totals); err != nil {
		j.executor.k.Log.Warn("cannot write a run's usage journal", "run", j.Run.ID, "err", err)
	}
}
