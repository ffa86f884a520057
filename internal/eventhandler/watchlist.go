package eventhandler

import (
	"slices"

	"github.com/paperclip/paperclip/agent"
	"github.com/paperclip/paperclip/core"
	"github.com/paperclip/paperclip/heartbeat"
	"github.com/paperclip/paperclip/internal/kernel"
	"github.com/paperclip/paperclip/internal/policy"
	"github.com/paperclip/paperclip/issue"
)

func (h *handlers) syncWatchlist(tx *kernel.Tx, f agent.Changed) error {
	watches := func(a agent.Agent) bool { return a.Status.IsActive() && len(a.Runtime.Heartbeat.WakeOn) > 0 }
	if watches(f.Before) == watches(f.After) {
		return nil
	}
	list, _, err := kernel.Find(tx, h.store.Watchlists(), tx.Company)
	list.Agents = slices.DeleteFunc(list.Agents, func(id core.AgentID) bool { return id == f.After.ID })
	if watches(f.After) {
		list.Agents = append(list.Agents, f.After.ID)
	}
	h.store.Watchlists().Put(tx, heartbeat.Watchlist{Record: kernel.RecordWithID(tx, tx.Company), Agents: list.Agents})
	return err
}

// wakeWatchers wakes the agents that watch for the state which an issue has entered.
func (h *handlers) wakeWatchers(tx *kernel.Tx, f issue.Changed) error {
	list, _, err := kernel.Find(tx, h.store.Watchlists(), tx.Company)
	if err != nil {
		return err
	}
	watchers, err := h.store.Agents().GetMany(tx, list.Agents)
	for _, a := range watchers {
		i := slices.IndexFunc(a.Runtime.Heartbeat.WakeOn, func(w agent.Watch) bool { return policy.MatchesWatch(w, f.After) && !policy.MatchesWatch(w, f.Before) })
		if i < 0 || a.ID == f.By.Agent {
			continue
		}
		c := policy.NewCause(string(a.Runtime.Heartbeat.WakeOn[i].Event), heartbeat.PolicyTriage)
		if err := h.queue.WakeAgent(tx, a.ID, f.After, c); err != nil {
			return err
		}
	}
	return err
}
