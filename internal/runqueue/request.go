package runqueue

import (
	"cmp"
	"context"
	"slices"

	"github.com/paperclip/paperclip/adapter"
	"github.com/paperclip/paperclip/agent"
	"github.com/paperclip/paperclip/core"
	"github.com/paperclip/paperclip/heartbeat"
	"github.com/paperclip/paperclip/internal/kernel"
	"github.com/paperclip/paperclip/internal/policy"
)

// Wake implements [heartbeat.Service.Wake].
func (q *Queue) Wake(ctx context.Context, id core.AgentID, req heartbeat.Request) (heartbeat.Run, error) {
	return kernel.Edit(ctx, q.k, q.store.Agents(), id, kernel.AccessWrite, &req, func(tx *kernel.Tx, a agent.Agent) (heartbeat.Run, error) {
		switch {
		case tx.Actor.IsAgent() && tx.Actor.Agent != id:
			return heartbeat.Run{}, core.Errorf(core.ErrForbidden, "an agent may wake only itself; mention or assign a colleague instead")
		case !a.Status.IsActive():
			return heartbeat.Run{}, core.Errorf(core.ErrConflict, "%s is %s", a.Name, a.Status)
		}
		r, _, err := kernel.CreateIdempotent(tx, q.store.Runs(), "wake "+id.String(), req.IdempotencyKey, func() (heartbeat.Run, error) { return q.enqueueRequest(tx, id, req) })
		return r, err
	})
}

func (q *Queue) enqueueRequest(tx *kernel.Tx, id core.AgentID, req heartbeat.Request) (heartbeat.Run, error) {
	is, err := kernel.GetReferenced(tx, q.store.Issues(), "issueId", req.IssueID)
	if err != nil {
		return heartbeat.Run{}, err
	}
	c := heartbeat.Cause{
		Reason: cmp.Or(req.Reason, heartbeat.ReasonRequested),
		Source: cmp.Or(req.Source, heartbeat.FromRequest), Trigger: cmp.Or(req.Trigger, "manual"), Claim: heartbeat.PolicyAct, Fresh: req.Fresh,
	}
	if core.OrNil(req.Payload) != nil {
		c.Payload = adapter.JSON(req.Payload) // compacted
	}
	if err := q.countRequest(tx, id, is.ID); err != nil {
		return heartbeat.Run{}, err
	}
	r, err := q.findPendingRun(tx, id, is.ID)
	if err == nil {
		err = policy.CheckCauseCapacity(r.Causes, c)
	}
	if err == nil {
		r, err = q.AddCause(tx.As(core.System()), r, is, c)
	}
	if err != nil {
		return heartbeat.Run{}, err
	}
	if r.ID.IsZero() {
		return r, core.Detailed(core.ErrConflict, heartbeat.ErrSkipped).WithCode("wake_skipped")
	}
	tx.AppendAuditEvent("heartbeat.invoked", runEntity(r), kernel.Attrs{"agentId": id, "issueId": is.ID, "reason": c.Reason})
	return r, q.EnsureNextActor(tx.As(core.System()), is.ID) // the request may have ended an escalation
}

// countRequest applies the loop limits to a request. A person's is their input. An agent's
// own, where no issue's limits would count it, may come only so many times in a row.
func (q *Queue) countRequest(tx *kernel.Tx, id core.AgentID, on core.IssueID) (rejection error) {
	if !on.IsZero() {
		if !tx.Actor.IsPerson() {
			return nil
		}
		return q.RecordProgress(tx.As(core.System()), on, tx.Actor)
	}
	if tx.Actor.IsPlugin() { // it must not start the count again
		return nil
	}
	caller, _, err := kernel.Find(tx, q.store.Runs(), tx.Actor.Run)
	if err != nil {
		return err
	}
	chained := caller.IssueID.IsZero() && slices.ContainsFunc(caller.Causes, func(c heartbeat.Cause) bool { return c.Claim == heartbeat.PolicyAct })
	err = q.editState(tx, id, func(st *heartbeat.State) {
		st.SelfWakes++
		if !chained {
			st.SelfWakes = 0
		}
		if st.SelfWakes >= heartbeat.MaxRunsWithoutProgress {
			rejection = core.Errorf(core.ErrTooMany, "the agent has woken itself %d times in a row; put the work in an issue", heartbeat.MaxRunsWithoutProgress)
		}
	})
	return cmp.Or(err, rejection)
}
