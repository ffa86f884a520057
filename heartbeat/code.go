package heartbeat

// Code names why a run waits, was stopped or failed. A failure that the adapter
// classified has the text of its [adapter.FailureKind].
type Code string

// Why a run waits.
const (
	CompanyPaused   Code = "company_paused"
	AgentPaused     Code = "agent_paused"
	AgentBusy       Code = "agent_busy"
	IssueBusy       Code = "issue_busy"
	IssueBlocked    Code = "issue_blocked"
	IssueWaiting    Code = "issue_waiting"
	IssueHeld       Code = "issue_held"
	Unconfirmed     Code = "awaiting_confirmation"
	BudgetExhausted Code = "budget_exhausted"
	BudgetReserved  Code = "budget_reserved"
	QuotaHold       Code = "provider_quota_hold"
	ProviderBusy    Code = "provider_busy"
	CompanyBusy     Code = "company_busy"
	WorkspaceBusy   Code = "workspace_busy"
	IssueEscalated  Code = "issue_escalated"
	NotYetDue       Code = "not_yet_due"
)

// Why a run was stopped, or never started. A pause, a hold or a budget stops runs too.
const (
	CancelledByPerson Code = "cancelled"
	// Superseded is a person's interruption, to have a new comment read.
	Superseded      Code = "interrupted_by_comment"
	IssueReassigned Code = "issue_reassigned"
	IssueClosed     Code = "issue_closed"
	IssueDeleted    Code = "issue_deleted"
	AgentTerminated Code = "agent_terminated"
	Timeout         Code = "timeout"
	IdleTimeout     Code = "idle_timeout"
	RunOverLimit    Code = "run_cost_limit"
	// UsageNotStored is a run under a limit whose usage the store could not take.
	UsageNotStored Code = "usage_not_stored"
	// ProcessLost is a run whose node died.
	ProcessLost Code = "process_lost"
	Shutdown    Code = "shutdown"
)

// Why an issue is escalated. A failure that would only repeat, and a person's cancelling
// of its run, are reasons too.
const (
	TooManyReruns     Code = "too_many_reruns"
	NoProgress        Code = "no_progress"
	TooLongUnattended Code = "too_long_unattended"
	RetriesExhausted  Code = "retries_used_up"
	NoEvidence        Code = "needs_followup"
)

// Why there is no run to wait for.
const (
	AwaitsAnswer    Code = "awaiting_board"
	PersonAssigned  Code = "assigned_to_person"
	AwaitsReview    Code = "awaiting_review"
	Unassigned      Code = "unassigned"
	IssueParked     Code = "issue_in_backlog"
	ChildrenOpen    Code = "children_open"
	NotOnDemand     Code = "not_woken_on_demand"
	Stranded        Code = "stranded"
	AgentUnapproved Code = "agent_pending_approval"
	NoWork          Code = "no_work"
)
