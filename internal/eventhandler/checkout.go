package eventhandler

import (
	"github.com/paperclip/paperclip/core"
	"github.com/paperclip/paperclip/heartbeat"
	"github.com/paperclip/paperclip/internal/kernel"
	"github.com/paperclip/paperclip/issue"
)

const checkoutTask = "checkout"

// renewCheckout renews the checkout of an agent that holds one without a run.
func (h *handlers) renewCheckout(tx *kernel.Tx, id core.IssueID, by core.Actor) error {
	if !by.IsAgent() || !by.Run.IsZero() {
		return nil
	}
	is, err := h.store.Issues().Get(tx, id)
	if err != nil || !is.CheckedOut() || !is.CheckoutRunID.IsZero() || is.AssigneeID != by.Agent {
		return err
	}
	issue.RenewCheckout(tx, h.store, is)
	return kernel.ScheduleTask(tx, checkoutTask, id, tx.Now.Add(heartbeat.CheckoutIdleLimit))
}

func (h *handlers) onCheckoutIdle(tx *kernel.Tx, id core.IssueID) error {
	is, _, err := kernel.Find(tx, h.store.Issues(), id)
	if !is.CheckedOut() || !is.CheckoutRunID.IsZero() {
		return err
	}
	tx.AppendAuditEvent("issue.checkout_expired", is.Entity(), kernel.Attrs{"agentId": is.AssigneeID, "lastActiveAt": is.Effort.ActiveAt})
	_, err = h.deps.Issues.Update(tx, id, issue.Patch{Status: issue.Todo})
	return err
}
