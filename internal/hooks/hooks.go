// Package hooks declares the types in which each public package passes its unexported event
// listeners and call handlers to the root package, which wires them.
package hooks

import (
	"context"
	"encoding/json"

	"github.com/paperclip/paperclip/company/approval"
	"github.com/paperclip/paperclip/core"
	"github.com/paperclip/paperclip/internal/kernel"
)

// Company holds the listeners of goals and projects.
type Company struct {
	ClearGoalOwner, ClearProjectLead, ReplaceProjectGoal, OnSecretDeleting kernel.Listener
}

// Secret holds the calls that package secret answers.
type Secret struct {
	PreparePurge func(*kernel.Tx) (destroy func(context.Context), err error)
}

// Agent holds the listeners of package agent and the calls that it answers.
type Agent struct {
	RevokeMemberKeys, OnApprovalDecided, OnSecretDeleting kernel.Listener

	CheckRequest      func(tx *kernel.Tx, typ approval.Type, by core.Actor) error
	ApplyResubmission func(tx *kernel.Tx, a approval.Approval, by core.Actor) (json.RawMessage, error)
}

// Skill holds the calls that package skill answers.
type Skill struct {
	LockSkills func(tx *kernel.Tx, refs []string) (names []string, err error)
}

// Issue holds the listeners of package issue.
type Issue struct {
	ReplaceGoal, OnProjectDeleted, OnMemberRemoved     kernel.Listener
	OnAgentChanged, OnAgentDeleting, OnApprovalDecided kernel.Listener
}

// Workspace holds the listeners of package workspace.
type Workspace struct {
	OnIssueChanged, OnIssueDeleted, OnProjectDeleted kernel.Listener
}

// Budget holds the listeners of package budget and the calls that it answers.
type Budget struct {
	OnApprovalDecided, OnAgentChanged, OnIssueChanged, OnProjectDeleted kernel.Listener

	SetMonthlyBudget func(tx *kernel.Tx, id core.AgentID, monthly core.Money, by core.Actor) error
	ResolveProject   func(tx *kernel.Tx, run core.RunID, requested core.ProjectID) (core.ProjectID, error)
}

// Routine holds the listeners of package routine.
type Routine struct {
	OnIssueChanged, OnIssueDeleted, OnAgentChanged kernel.Listener
}

// Plugin holds the listeners of package plugin and the calls that it answers.
type Plugin struct {
	OnSecretDeleting                                                      kernel.Listener
	DeleteState, SyncSubscription, PlanJobs, SyncWebhooks, SyncCompanions kernel.Listener

	CheckAdapterConfig func(tx *kernel.Tx, adapterType string, config json.RawMessage) error
}
