package eventhandler

import (
	"time"

	"github.com/paperclip/paperclip/budget"
	"github.com/paperclip/paperclip/company"
	"github.com/paperclip/paperclip/core"
	"github.com/paperclip/paperclip/heartbeat"
	"github.com/paperclip/paperclip/internal/cron"
	"github.com/paperclip/paperclip/internal/kernel"
)

const (
	dailyTask = "daily"
	pruneTask = "prune"
	// pruneBatchSize bounds the runs pruned in one transaction.
	pruneBatchSize = 50
)

func isEmptyDigest(d heartbeat.Digest) bool {
	return len(d.Finished)+len(d.Stuck)+len(d.Approvals)+len(d.Interactions)+len(d.Yours) == 0 && d.Spent == budget.Amounts{}
}

// scheduleDailyTask sets a company's daily task for its next digest time.
func scheduleDailyTask(tx *kernel.Tx, c company.Company) error {
	at, err := time.Parse("15:04", c.DigestTime)
	if err != nil {
		return err
	}
	schedule, err := cron.Parse("", at.Format("4 15 * * *"), c.Timezone)
	if err != nil {
		return err
	}
	return kernel.ScheduleTask(tx, dailyTask, c.ID, schedule.Next(tx.Now))
}

// onDaily looks for stalled work, prunes old logs and writes the digest.
func (h *handlers) onDaily(tx *kernel.Tx, id core.CompanyID) error {
	c, err := h.store.Companies().Get(tx, id)
	if err != nil {
		return err
	}
	if err := h.queue.RecoverStalledIssues(tx, core.AgentID{}); err != nil {
		return err
	}
	if err := h.pruneLogs(tx, id); err != nil {
		return err
	}
	if err := scheduleDailyTask(tx, c); err != nil {
		return err
	}
	if c.Status == company.Archived {
		return nil
	}
	from := c.CreatedAt
	if !c.DigestedAt.IsZero() {
		from = c.DigestedAt.Add(time.Millisecond)
	}
	d, err := h.explainer.Digest(tx, id, from)
	if err != nil {
		return err
	}
	if !isEmptyDigest(d) {
		tx.AppendAuditEvent("company.digest", kernel.Entity{Type: "company", ID: id.String()}, d)
	}
	c.DigestedAt = tx.Now
	h.store.Companies().Put(tx, c)
	return nil
}

// pruneLogs deletes the logs and events of some old runs, and has itself called again if there
// are more. The runs, the ledger and the audit log stay whole.
func (h *handlers) pruneLogs(tx *kernel.Tx, id core.CompanyID) error {
	if h.deps.Retention < 0 {
		return nil
	}
	old, err := h.store.Runs().List(tx, heartbeat.Query{PrunableBy: tx.Now.Add(-h.deps.Retention), Limit: pruneBatchSize})
	if err != nil || len(old) == 0 {
		return err
	}
	for _, r := range old {
		if err := h.store.LogBlocks().DeleteAll(tx, heartbeat.LogQuery{RunID: r.ID}); err != nil {
			return err
		}
		if err := h.store.RunEvents().DeleteAll(tx, heartbeat.EventQuery{RunID: r.ID}); err != nil {
			return err
		}
		r.PrunedAt, r.LogBytes, r.EventCount, r.StdoutExcerpt, r.StderrExcerpt = tx.Now, 0, 0, "", ""
		h.store.Runs().Put(tx, r)
	}
	tx.AppendAuditEvent("heartbeat.logs_pruned", kernel.Entity{Type: "company", ID: id.String()}, kernel.Attrs{"runs": len(old)})
	if len(old) < pruneBatchSize {
		return nil
	}
	return kernel.ScheduleTask(tx, pruneTask, id, tx.Now)
}
