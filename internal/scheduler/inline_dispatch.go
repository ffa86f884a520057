package scheduler

import (
	"context"

	"github.com/paperclip/paperclip/core"
	"github.com/paperclip/paperclip/heartbeat"
)

// dispatchHint says that a company's open transaction has made an agent due.
type dispatchHint struct {
	agent core.AgentID
	// run is the latest that it has queued for that agent. several says that it has made others due too.
	run     core.RunID
	several bool
	// consumed says that a batch has handled it.
	consumed bool
}

// recordQueuedRun notifies n, which may be nil, of a new run.
func (n *node) recordQueuedRun(r heartbeat.Run) {
	if n == nil {
		return
	}
	n.mu.Lock()
	defer n.mu.Unlock()
	if hint := n.hints[r.CompanyID]; hint != nil && hint.agent == r.AgentID {
		hint.run = r.ID
	}
}

// dispatchInline is the kernel's [kernel.PreCommitHook]. If the node has nothing else to start, a transaction
// that makes a run due also claims it, which spares the agent the wait for a second commit.
func (s *Scheduler) dispatchInline(company core.CompanyID) (work func(context.Context) error, end func(error)) {
	n := s.node.Load()
	if n == nil {
		return nil, nil
	}
	n.mu.Lock()
	defer n.mu.Unlock()
	hint := n.hints[company]
	delete(n.hints, company)
	if hint == nil || n.companies[company] != nil || len(n.ready) > 0 || n.claiming >= n.freeSlots || n.draining {
		return nil, nil
	}
	b := &schedulingBatch{company: company, hasSlotGrant: true}
	hint.consumed = true
	if !hint.several {
		b.soleRun = hint.run
	}
	return n.beginBatch(b)
}
