package executor

import (
	"cmp"
	"strings"

	"github.com/paperclip/paperclip/adapter"
	"github.com/paperclip/paperclip/core"
	"github.com/paperclip/paperclip/heartbeat"
	"github.com/paperclip/paperclip/internal/kernel"
	"github.com/paperclip/paperclip/internal/policy"
	"github.com/paperclip/paperclip/internal/text"
)

// maxContinuation bounds the summary that the next run of a conversation is given, in characters.
const maxContinuation = 4000

// Length limits of a run's summary and error, in characters.
const (
	maxSummary = 20_000
	maxError   = 2000
)

// FinishJobs stores the results of one company's jobs. It is idempotent.
func (ex *Executor) FinishJobs(tx *kernel.Tx, jobs []*Job) error {
	if err := ex.preloadJobRows(tx, jobs); err != nil {
		return err
	}
	var freed []core.IssueID
	for _, j := range jobs {
		if err := ex.closeIssue(tx, j); err != nil {
			return err
		}
		summary := strings.TrimSpace(text.Truncate(j.redact(j.result.Summary), maxSummary))
		p := j.rec.snapshotProgress()
		p.conversation.Summary = cmp.Or(text.Truncate(summary, maxContinuation), p.conversation.Summary)
		r, err := ex.saveProgress(tx, j, p, true)
		if err != nil {
			return err
		}
		if j.allowance != nil {
			tx.AfterCommit(func() { ex.usageJournal().remove(j.Run.ID) })
		}
		if r.Status != heartbeat.Running { // another batch or node has ended it
			final := r
			tx.AfterCommit(func() { j.Span.EndRun(final) })
			continue
		}
		r.Summary, r.ExitCode, r.Signal = summary, j.result.ExitCode, text.Truncate(j.result.Signal, core.MaxName)
		r.StdoutExcerpt, r.StderrExcerpt = j.rec.log.Excerpt(adapter.Stdout), j.rec.log.Excerpt(adapter.Stderr)
		out := policy.ClassifyOutcome(tx.Now, j.err, cmp.Or(r.Stopping, j.stopped))
		out.Message = text.Truncate(j.redact(out.Message), maxError)
		changedFiles := j.rec.filesChanged && !r.AnswerOnly
		r.Acted = r.Acted || changedFiles
		if changedFiles && out.CountsProgress() {
			if err := ex.queue.RecordProgress(tx, r.IssueID, core.System()); err != nil {
				return err
			}
		}
		if err := ex.queue.EndRun(tx, r, out); err != nil {
			return err
		}
		freed = append(freed, r.Held...)
	}
	return ex.queue.RescheduleIssues(tx, freed...)
}

// closeIssue marks a job's issue done, if its result asked for that and it is still to do.
func (ex *Executor) closeIssue(tx *kernel.Tx, j *Job) error {
	if !j.closing {
		return nil
	}
	is, _, err := kernel.Find(tx, ex.store.Issues(), j.Run.IssueID)
	switch {
	case err != nil:
		return err
	case ex.deps.Issues.Checked(is):
		j.leaveIssueOpen("it was given a completion check during the run")
		return nil
	}
	return j.markDone(tx)
}

// preloadJobRows reads in a few queries what finishing the jobs would read one by one.
func (ex *Executor) preloadJobRows(tx *kernel.Tx, jobs []*Job) error {
	runs, agents, issues := make([]core.RunID, len(jobs)), make([]core.AgentID, len(jobs)), make([]core.IssueID, len(jobs))
	for i, j := range jobs {
		runs[i], agents[i], issues[i] = j.Run.ID, j.Run.AgentID, j.Run.IssueID
	}
	if err := ex.store.Runs().Preload(tx, runs); err != nil {
		return err
	}
	if err := ex.store.Tabs().Preload(tx, runs); err != nil {
		return err
	}
	if err := ex.store.Issues().Preload(tx, issues); err != nil {
		return err
	}
	if err := ex.store.Agents().Preload(tx, agents); err != nil {
		return err
	}
	return ex.store.States().Preload(tx, agents)
}
