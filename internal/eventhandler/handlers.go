// Package eventhandler turns domain events and scheduled tasks into operations on the run queue.
package eventhandler

import (
	"time"

	"github.com/paperclip/paperclip/core"
	"github.com/paperclip/paperclip/heartbeat"
	"github.com/paperclip/paperclip/internal/agenttimer"
	"github.com/paperclip/paperclip/internal/explain"
	"github.com/paperclip/paperclip/internal/kernel"
	"github.com/paperclip/paperclip/internal/runqueue"
	"github.com/paperclip/paperclip/issue"
)

// Deps are the dependencies of the handlers.
type Deps struct {
	Kernel    *kernel.Kernel
	Store     heartbeat.Store
	Issues    *issue.Service
	Queue     *runqueue.Queue
	Timers    *agenttimer.Service
	Explainer *explain.Explainer
	// Retention is that of the engine's Config, with its default applied.
	Retention time.Duration
}

type handlers struct {
	deps         Deps
	k            *kernel.Kernel
	store        heartbeat.Store
	queue        *runqueue.Queue
	timers       *agenttimer.Service
	explainer    *explain.Explainer
	commentWakes kernel.Bulk[core.IssueID, commentWake]
}

// Listeners are the event listeners that queue, reschedule and stop runs.
type Listeners struct {
	OnIssueChanged        kernel.Listener
	OnCommented           kernel.Listener
	OnUnblocked           kernel.Listener
	ReopenUnblocked       kernel.Listener
	OnRoutineDataAdded    kernel.Listener
	OnChildrenClosed      kernel.Listener
	OnIssueInterrupted    kernel.Listener
	OnArtifactAdded       kernel.Listener
	OnHierarchyChanged    kernel.Listener
	OnMonitorDue          kernel.Listener
	OnIssueDeleted        kernel.Listener
	OnAgentChanged        kernel.Listener
	OnAgentDeleting       kernel.Listener
	OnCompanyChanged      kernel.Listener
	OnCompanyDeleting     kernel.Listener
	OnApprovalDecided     kernel.Listener
	OnApprovalUnlinked    kernel.Listener
	OnInteractionResolved kernel.Listener
	OnTreePaused          kernel.Listener
	OnTreeResumed         kernel.Listener
	OnBudgetExhausted     kernel.Listener
	OnLimitRaised         kernel.Listener
	OnRunCharged          kernel.Listener
	OnReservationReleased kernel.Listener
}

// Register registers the handlers of scheduled tasks, and returns the listeners for the caller to subscribe.
func Register(d Deps) Listeners {
	h := &handlers{deps: d, k: d.Kernel, store: d.Store, queue: d.Queue, timers: d.Timers, explainer: d.Explainer}
	h.commentWakes = kernel.NewBulk(h.k, "heartbeat.wake_on_comment", nil, h.wakeOnComment)
	kernel.RegisterTaskHandler(h.k, runqueue.EscalationTask, h.queue.OnEscalationTimeout)
	kernel.RegisterTaskHandler(h.k, checkoutTask, h.onCheckoutIdle)
	kernel.RegisterTaskHandler(h.k, agenttimer.Task, h.timers.OnTimer)
	kernel.RegisterTaskHandler(h.k, dailyTask, h.onDaily)
	kernel.RegisterTaskHandler(h.k, pruneTask, h.pruneLogs)
	return Listeners{
		OnIssueChanged:        kernel.NewListener(h.onIssueChanged),
		OnCommented:           kernel.NewListener(h.onCommented),
		OnUnblocked:           kernel.NewListener(h.onUnblocked),
		ReopenUnblocked:       kernel.NewListener(h.reopenUnblocked),
		OnRoutineDataAdded:    kernel.NewListener(h.onRoutineDataAdded),
		OnChildrenClosed:      kernel.NewListener(h.onChildrenClosed),
		OnIssueInterrupted:    kernel.NewListener(h.onIssueInterrupted),
		OnArtifactAdded:       kernel.NewListener(h.onArtifactAdded),
		OnHierarchyChanged:    kernel.NewListener(h.onHierarchyChanged),
		OnMonitorDue:          kernel.NewListener(h.onMonitorDue),
		OnIssueDeleted:        kernel.NewListener(h.onIssueDeleted),
		OnAgentChanged:        kernel.NewListener(h.onAgentChanged),
		OnAgentDeleting:       kernel.NewListener(h.onAgentDeleting),
		OnCompanyChanged:      kernel.NewListener(h.onCompanyChanged),
		OnCompanyDeleting:     kernel.NewListener(h.onCompanyDeleting),
		OnApprovalDecided:     kernel.NewListener(h.onApprovalDecided),
		OnApprovalUnlinked:    kernel.NewListener(h.onApprovalUnlinked),
		OnInteractionResolved: kernel.NewListener(h.onInteractionResolved),
		OnTreePaused:          kernel.NewListener(h.onTreePaused),
		OnTreeResumed:         kernel.NewListener(h.onTreeResumed),
		OnBudgetExhausted:     kernel.NewListener(h.onBudgetExhausted),
		OnLimitRaised:         kernel.NewListener(h.onLimitRaised),
		OnRunCharged:          kernel.NewListener(h.onRunCharged),
		OnReservationReleased: kernel.NewListener(h.onReservationReleased),
	}
}
