package paperclip

import (
	"github.com/paperclip/paperclip/agent"
	"github.com/paperclip/paperclip/budget"
	"github.com/paperclip/paperclip/company"
	"github.com/paperclip/paperclip/company/approval"
	"github.com/paperclip/paperclip/company/secret"
	"github.com/paperclip/paperclip/heartbeat/routine"
	"github.com/paperclip/paperclip/internal/kernel"
	"github.com/paperclip/paperclip/internal/telemetry"
	"github.com/paperclip/paperclip/issue"
	"github.com/paperclip/paperclip/plugin"
)

// subscribe is the table of all event subscriptions. The listeners of an event run in the order
// in which they are listed, inside the emitting transaction, until one returns an error.
func (e *Engine) subscribe(w *wiring, observer *telemetry.Observer) {
	k := e.kernel

	kernel.Listen[company.Changed](k, w.runs.OnCompanyChanged)
	kernel.Listen[company.Deleting](k, w.runs.OnCompanyDeleting)
	kernel.Listen[company.MemberRemoved](k,
		w.agents.RevokeMemberKeys,
		w.issues.OnMemberRemoved,
	)
	kernel.Listen[company.GoalReplaced](k,
		w.companies.ReplaceProjectGoal,
		w.issues.ReplaceGoal,
	)
	kernel.Listen[company.ProjectDeleted](k,
		w.issues.OnProjectDeleted,
		w.workspaces.OnProjectDeleted,
		w.budgets.OnProjectDeleted,
	)
	kernel.Listen[company.AgentDeleted](k,
		w.companies.ClearGoalOwner,
		w.companies.ClearProjectLead,
	)

	kernel.Listen[secret.Deleting](k,
		w.companies.OnSecretDeleting,
		w.agents.OnSecretDeleting,
		w.plugins.OnSecretDeleting,
	)

	kernel.Listen[approval.Decided](k,
		w.agents.OnApprovalDecided,
		w.issues.OnApprovalDecided,
		w.budgets.OnApprovalDecided,
		w.runs.OnApprovalDecided,
	)
	kernel.Listen[approval.Unlinked](k, w.runs.OnApprovalUnlinked)

	kernel.Listen[agent.Changed](k,
		w.issues.OnAgentChanged,
		w.budgets.OnAgentChanged,
		w.runs.OnAgentChanged,
		w.routines.OnAgentChanged,
	)
	kernel.Listen[agent.Deleting](k,
		w.issues.OnAgentDeleting,
		w.runs.OnAgentDeleting,
	)

	kernel.Listen[issue.Changed](k,
		w.workspaces.OnIssueChanged,
		w.budgets.OnIssueChanged,
		w.runs.OnIssueChanged,
		w.routines.OnIssueChanged,
	)
	kernel.Listen[issue.Deleted](k,
		w.workspaces.OnIssueDeleted,
		w.runs.OnIssueDeleted,
		w.routines.OnIssueDeleted,
	)
	kernel.Listen[issue.Commented](k, w.runs.OnCommented)
	kernel.Listen[issue.Unblocked](k,
		w.runs.OnUnblocked,
		w.runs.ReopenUnblocked,
	)
	kernel.Listen[issue.ChildrenClosed](k, w.runs.OnChildrenClosed)
	kernel.Listen[issue.Interrupted](k, w.runs.OnIssueInterrupted)
	kernel.Listen[issue.ArtifactAdded](k, w.runs.OnArtifactAdded)
	kernel.Listen[issue.HierarchyChanged](k, w.runs.OnHierarchyChanged)
	kernel.Listen[issue.MonitorDue](k, w.runs.OnMonitorDue)
	kernel.Listen[issue.Resolved](k, w.runs.OnInteractionResolved)
	kernel.Listen[issue.TreePaused](k, w.runs.OnTreePaused)
	kernel.Listen[issue.TreeResumed](k, w.runs.OnTreeResumed)

	kernel.Listen[budget.Exhausted](k, w.runs.OnBudgetExhausted)
	kernel.Listen[budget.LimitRaised](k, w.runs.OnLimitRaised)
	kernel.Listen[budget.Charged](k, w.runs.OnRunCharged)
	kernel.Listen[budget.ReservationReleased](k, w.runs.OnReservationReleased)
	if e.config.MeterProvider != nil {
		kernel.Listen[budget.Booked](k, kernel.NewListener(observer.OnBooked))
	}

	kernel.Listen[routine.DataAdded](k, w.runs.OnRoutineDataAdded)

	kernel.Listen[plugin.EnablementChanged](k,
		w.plugins.DeleteState,
		w.plugins.SyncSubscription,
		w.plugins.PlanJobs,
		w.plugins.SyncWebhooks,
		w.plugins.SyncCompanions,
	)

	kernel.Listen[kernel.TaskScheduled](k, e.scheduler.TaskListener())
}
