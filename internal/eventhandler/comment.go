package eventhandler

import (
	"github.com/paperclip/paperclip/core"
	"github.com/paperclip/paperclip/heartbeat"
	"github.com/paperclip/paperclip/internal/kernel"
	"github.com/paperclip/paperclip/internal/policy"
	"github.com/paperclip/paperclip/internal/runqueue"
	"github.com/paperclip/paperclip/issue"
)

func (h *handlers) onCommented(tx *kernel.Tx, f issue.Commented) error {
	err := h.queue.WithRun(tx, f.By.Run, func(r heartbeat.Run) {
		if r.IssueID == f.Issue.ID && !r.Commented {
			r.Commented = true
			h.store.Runs().Put(tx, r)
		}
	})
	if err != nil {
		return err
	}
	id := f.Issue.ID
	switch {
	case f.By.IsPerson():
		if err := h.queue.RecordProgress(tx, id, f.By); err != nil {
			return err
		}
	case f.By.IsAgent():
		if err := h.queue.RecordManagerAction(tx, id, f.By, false); err != nil {
			return err
		}
		if err := h.renewCheckout(tx, id, f.By); err != nil {
			return err
		}
	}
	if err := h.wakeCommentRecipients(tx, f); err != nil {
		return err
	}
	if f.Issue.Escalation == "" {
		return nil
	}
	return h.queue.EnsureNextActor(tx, id) // the comment may have ended the escalation
}

// commentWake is a comment's cause for one agent. Run is that agent's pending run on the issue, or zero.
type commentWake struct {
	Agent core.AgentID
	Run   core.RunID
	Cause heartbeat.Cause
}

// wakeCommentRecipients wakes the agents that a comment is for. It reads the issue's pending runs once for all of them.
func (h *handlers) wakeCommentRecipients(tx *kernel.Tx, f issue.Commented) error {
	agents, causes := policy.CausesForComment(f)
	switch len(agents) {
	case 0:
		return nil
	case 1:
		return h.queue.WakeAgent(tx, agents[0], f.Issue, causes[0])
	}
	ids, err := h.store.PendingRuns(tx, []core.IssueID{f.Issue.ID})
	if err != nil {
		return err
	}
	runs, err := h.store.Runs().GetMany(tx, ids)
	if err != nil {
		return err
	}
	runByAgent := make(map[core.AgentID]core.RunID, len(runs))
	for _, r := range runs {
		runByAgent[r.AgentID] = r.ID
	}
	wakes := make([]commentWake, len(agents))
	for i, id := range agents {
		wakes[i] = commentWake{id, runByAgent[id], causes[i]}
	}
	return h.commentWakes.Apply(tx, f.Issue.ID, wakes)
}

func (h *handlers) wakeOnComment(tx *kernel.Tx, id core.IssueID, w commentWake) error {
	is, err := h.store.Issues().Get(tx, id)
	if err != nil {
		return err
	}
	r, _, err := kernel.Find(tx, h.store.Runs(), w.Run)
	if err != nil {
		return err
	}
	if !r.Status.Pending() {
		if is.Escalation != "" { // an earlier wake may have queued a run for the manager
			return h.queue.WakeAgent(tx, w.Agent, is, w.Cause)
		}
		r = runqueue.NewRun(tx, w.Agent, id)
	}
	_, err = h.queue.AddCause(tx, r, is, w.Cause)
	return err
}
