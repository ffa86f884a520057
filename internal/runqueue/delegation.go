package runqueue

import (
	"github.com/paperclip/paperclip/core"
	"github.com/paperclip/paperclip/internal/kernel"
)

// ResolveDepth returns the request depth of work that run creates: at least requested, and one
// more than that of the run's own issue, parent or not, so that no chain of delegation is endless.
func (q *Queue) ResolveDepth(tx *kernel.Tx, run core.RunID, requested int) (int, error) {
	r, _, err := kernel.Find(tx, q.store.Runs(), run)
	if err != nil {
		return requested, err
	}
	from, ok, err := kernel.Find(tx, q.store.Issues(), r.IssueID)
	if !ok {
		return requested, err
	}
	return max(requested, from.RequestDepth+1), nil
}
