package executor

import (
	"slices"
	"time"

	"github.com/paperclip/paperclip/adapter"
	"github.com/paperclip/paperclip/budget"
	"github.com/paperclip/paperclip/heartbeat"
	"github.com/paperclip/paperclip/internal/kernel"
)

// Output and events wait flushPerRun for each of the node's runs before they are stored, within
// these bounds, so that many verbose runs do not saturate the store.
const (
	flushPerRun = 2 * time.Millisecond
	minFlush    = 250 * time.Millisecond
	maxFlush    = 900 * time.Millisecond
)

// applyReport applies a report, and stores it now if change says so and soon otherwise. It waits for
// the store unless that would keep the job's allowance from seeing the agent's next reports.
func (r *recorder) applyReport(change func() (urgent bool)) {
	r.job.recordActivity()
	r.mu.Lock()
	urgent := !r.closed && change()
	wait := urgent && !r.job.allowance.Limited()
	switch {
	case !urgent:
		r.flushSoon()
	case !wait:
		r.flushInBackground()
	}
	r.mu.Unlock()
	if wait {
		r.flush(func() {})
	}
}

// flushInBackground needs mu.
func (r *recorder) flushInBackground() {
	if r.flushQueued {
		return
	}
	r.flushQueued = true
	r.flushes.Go(func() {
		r.flush(func() { r.flushQueued = false })
	})
}

// flushSoon needs mu.
func (r *recorder) flushSoon() {
	if r.closed || r.stopTimer != nil {
		return
	}
	delay := min(max(time.Duration(r.job.executor.recording.Load())*flushPerRun, minFlush), maxFlush)
	r.stopTimer = r.job.executor.k.Clock.AfterFunc(delay, func() {
		r.mu.Lock()
		defer r.mu.Unlock()
		if r.closed {
			return
		}
		r.flushes.Go(func() {
			r.flush(func() { r.stopTimer = nil })
		})
	})
}

// progress is what a recorder has gathered. Storing it twice changes nothing.
type progress struct {
	blocks        []heartbeat.LogBlock
	logBytes      int64
	events        []heartbeat.Event
	eventCount    int
	usage         []budget.Metered
	process       adapter.Process
	conversation  heartbeat.Conversation
	sessionBefore string
	calledTool    bool
}

func (r *recorder) snapshotProgress() progress {
	r.mu.Lock()
	defer r.mu.Unlock()
	c := r.conversation
	c.Counted = r.meter.Latest
	if c.State == nil {
		c = withoutResumeState(c)
	}
	return progress{
		blocks: r.log.UnstoredBlocks(), logBytes: r.log.Size, events: slices.Clone(r.events), eventCount: r.eventCount,
		usage: r.totals, process: r.process, conversation: c, sessionBefore: r.resumed, calledTool: r.calledTool,
	}
}

// flush stores the progress. It calls onStart with mu held once the previous flush has ended. Only
// then may the caller queue another, or they would pile up behind a slow store.
func (r *recorder) flush(onStart func()) {
	r.flushing.Lock()
	defer r.flushing.Unlock()
	r.mu.Lock()
	onStart()
	r.mu.Unlock()
	ex, p := r.job.executor, r.snapshotProgress()
	err := ex.k.Update(r.ctx, r.job.Run.CompanyID, kernel.AccessOwner, func(tx *kernel.Tx) error {
		run, err := ex.saveProgress(tx, r.job, p, false)
		if run.Stopping != "" { // perhaps by another node, which this one has not observed yet
			tx.AfterCommit(func() { r.job.Stop(run.Stopping) })
		}
		return err
	})
	r.mu.Lock()
	defer r.mu.Unlock()
	if err != nil {
		ex.k.Log.Warn("cannot store a run's progress yet", "run", r.job.Run.ID, "err", err)
		r.flushSoon()
		if (r.job.limited || r.job.allowance.Limited()) && !slices.Equal(p.usage, r.storedTotals) {
			r.job.Stop(heartbeat.UsageNotStored)
		}
		return
	}
	r.storedTotals = p.usage
	r.events = slices.Delete(r.events, 0, len(p.events))
	r.log.MarkStored(len(p.blocks))
}

// saveProgress stores what a job has reported, and returns its run. What a run
// spent is charged even if the run has been ended for it; nothing else is then kept.
func (ex *Executor) saveProgress(tx *kernel.Tx, j *Job, p progress, ended bool) (heartbeat.Run, error) {
	if _, exists, err := kernel.Find(tx, ex.store.Runs(), j.Run.ID); !exists {
		return heartbeat.Run{}, err
	}
	usage, err := ex.deps.Reservations.Charge(tx, j.Run.ID, p.usage, ended)
	if err != nil {
		return heartbeat.Run{}, err
	}
	r, err := ex.store.Runs().Get(tx, j.Run.ID)
	if err != nil {
		return r, err
	}
	r.Usage = usage
	if r.Status == heartbeat.Running {
		for _, b := range p.blocks {
			ex.store.LogBlocks().Put(tx, b)
		}
		if err := ex.putEvents(tx, &r, p); err != nil {
			return r, err
		}
		is, _, err := kernel.Find(tx, ex.store.Issues(), r.IssueID)
		if err != nil {
			return r, err
		}
		deleted := is.ID != r.IssueID
		if c := p.conversation; !deleted && (c.State != nil || c.Summary != "" || j.conversationStored) {
			c.UpdatedAt = tx.Now
			ex.store.Conversations().Put(tx, c)
		}
		r.LogBytes, r.Process, r.UpdatedAt = p.logBytes, p.process, tx.Now
		r.SessionBefore, r.SessionAfter, r.Acted = p.sessionBefore, p.conversation.DisplayID, r.Acted || p.calledTool
	}
	return ex.queue.SaveUsage(tx, r)
}
