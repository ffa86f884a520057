package issue

import "github.com/paperclip/paperclip/core"

// The domain events that this package emits inside its transactions, for the packages above it. A
// host observes the audit log instead.
type (
	// MonitorDue is emitted when an issue's monitor has fired.
	MonitorDue struct{ Issue Issue }

	// Changed is emitted when an issue was created (Before is zero) or edited.
	Changed struct {
		Before, After Issue
		By            core.Actor
	}

	// Commented is emitted when a comment was added.
	Commented struct {
		Issue   Issue
		Comment Comment
		By      core.Actor
		// Mentioned are the agents that the comment names.
		Mentioned []core.AgentID
		// Reopened is true if the comment came with the issue's return to Todo.
		Reopened bool
	}

	// Interrupted is emitted when a person has asked to stop the issue's live run.
	Interrupted struct{ Issue Issue }

	// Unblocked is emitted when the last open blocker of an issue closed or was removed.
	Unblocked struct {
		Issue Issue
		// Cancelled are the blockers that were cancelled rather than done.
		Cancelled []Ref
	}

	// ChildrenClosed is emitted when the last open child of an issue closed or left it.
	ChildrenClosed struct{ Issue Issue }

	// HierarchyChanged is emitted when some issues may no longer have a child to wait for, although
	// they may have open ones: see [WaitsForChildren].
	HierarchyChanged struct{ Issues []core.IssueID }

	// ArtifactAdded is emitted when a document revision or a work product was added.
	ArtifactAdded struct {
		Issue Issue
		By    core.Actor
	}

	// Resolved is emitted when an interaction has ended. Wakes is true if the assignee should be woken.
	Resolved struct {
		Issue       Issue
		Interaction Interaction
		By          core.Actor
		Wakes       bool
	}

	// TreePaused is emitted when the board has paused some issues.
	TreePaused struct{ Issues []core.IssueID }

	// TreeResumed is emitted when some issues may have left a pause.
	TreeResumed struct{ Issues []core.IssueID }

	// Deleted is emitted when an issue is gone.
	Deleted struct{ Issue Issue }
)
