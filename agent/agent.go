// Package agent manages a company's agents: their identity, reporting lines and adapter
// configuration, and the credentials with which agents and board members authenticate.
package agent

import (
	"encoding/json"
	"time"

	"github.com/paperclip/paperclip/core"
	"github.com/paperclip/paperclip/internal/kernel"
)

// Status is an agent's state.
type Status string

// The statuses of an agent.
const (
	Idle    Status = "idle"
	Running Status = "running"
	// Errored is idle after a failed run. The agent can still be woken.
	Errored Status = "error"
	Paused  Status = "paused"
	// PendingApproval is a hire that waits for the board.
	PendingApproval Status = "pending_approval"
	// Terminated is final.
	Terminated Status = "terminated"
)

// Available reports whether an agent with this status may run.
func (s Status) Available() bool { return s == Idle || s == Running || s == Errored }

// IsActive reports whether an agent with this status may be given work and authenticate.
func (s Status) IsActive() bool { return s.Available() || s == Paused }

// Role is an agent's function: general, ceo, cto, cmo, cfo, security, engineer,
// designer, pm, qa, devops or researcher.
type Role string

// The roles that the engine treats specially.
const (
	// General is the default.
	General Role = "general"
	// CEO may change any issue that no run holds, as if it managed everyone.
	CEO Role = "ceo"
)

// PauseReason says who paused an agent.
type PauseReason string

// The reasons for a pause.
const (
	PausedManually PauseReason = "manual"
	PausedByBudget PauseReason = "budget"
)

// Agent is an employee of a company.
type Agent struct {
	core.Record[core.AgentID]
	Name string `json:"name"`
	// URLKey is Name as a slug. Only a terminated agent of the company may share it.
	URLKey       string       `json:"urlKey"`
	Role         Role         `json:"role"`
	Title        string       `json:"title"`
	Icon         string       `json:"icon"`
	Status       Status       `json:"status"`
	ReportsTo    core.AgentID `json:"reportsTo"`
	Capabilities string       `json:"capabilities"`
	// Instructions is the agent's AGENTS.md, and Files are its other instruction files. Every run
	// receives all of them: see [Agent.Bundle].
	Instructions string `json:"instructions"`
	Files        []File `json:"instructionFiles"`
	// Skills names the skills granted to the agent in addition to those of its role and its issue.
	Skills      []string `json:"desiredSkills"`
	AdapterType string   `json:"adapterType"`
	// AdapterConfig is redacted in whatever the Service returns.
	AdapterConfig   json.RawMessage `json:"adapterConfig"`
	Runtime         Runtime         `json:"runtimeConfig"`
	Fallback        *Fallback       `json:"fallback"`
	Permissions     Permissions     `json:"permissions"`
	Metadata        json.RawMessage `json:"metadata"`
	PauseReason     PauseReason     `json:"pauseReason"`
	PausedAt        time.Time       `json:"pausedAt"`
	ErrorReason     string          `json:"errorReason"`
	LastHeartbeatAt time.Time       `json:"lastHeartbeatAt"`
}

// Entity names a in the audit log.
func (a Agent) Entity() kernel.Entity {
	return kernel.Entity{Type: "agent", ID: a.ID.String(), Agent: a.ID}
}

// Permissions are what an agent may do beyond its own work. All start true.
type Permissions struct {
	// CanCreateAgents lets it propose hires, which still wait for a person.
	CanCreateAgents bool `json:"canCreateAgents"`
	CanCreateSkills bool `json:"canCreateSkills"`
	// CanAssignTasks lets it assign issues to others.
	CanAssignTasks bool `json:"canAssignTasks"`
}

// PermissionsPatch edits [Permissions]. Nil fields stay as they are.
type PermissionsPatch struct {
	CanCreateAgents *bool `json:"canCreateAgents,omitzero"`
	CanCreateSkills *bool `json:"canCreateSkills,omitzero"`
	CanAssignTasks  *bool `json:"canAssignTasks,omitzero"`
}

func (p PermissionsPatch) apply(c core.Changes, to *Permissions) {
	kernel.Set(c, "permissions.canCreateAgents", &to.CanCreateAgents, p.CanCreateAgents)
	kernel.Set(c, "permissions.canCreateSkills", &to.CanCreateSkills, p.CanCreateSkills)
	kernel.Set(c, "permissions.canAssignTasks", &to.CanAssignTasks, p.CanAssignTasks)
}

// Draft is a new agent.
type Draft struct {
	CompanyID core.CompanyID `json:"-"`
	// Name gets a number after it if it is taken.
	Name         string       `json:"name" validate:"filled,name"`
	Role         Role         `json:"role" validate:"omitempty,oneof=general ceo cto cmo cfo security engineer designer pm qa devops researcher"`
	Title        string       `json:"title" validate:"name"`
	Icon         string       `json:"icon" validate:"name"`
	ReportsTo    core.AgentID `json:"reportsTo"`
	Capabilities string       `json:"capabilities" validate:"prose"`
	Instructions string       `json:"instructions" validate:"prose"`
	Files        []File       `json:"instructionFiles" validate:"max=50,dive"`
	// Skills are the names or ids of skills of the company.
	Skills []string `json:"desiredSkills" validate:"max=200,dive,name"`
	// AdapterType defaults to the engine's only adapter, or else to "process".
	AdapterType string `json:"adapterType" validate:"name"`
	// AdapterConfig is checked against the adapter's schema. See adapter.JSON.
	AdapterConfig json.RawMessage  `json:"adapterConfig" validate:"object"`
	Runtime       RuntimePatch     `json:"runtimeConfig"`
	Fallback      *Fallback        `json:"fallback"`
	Permissions   PermissionsPatch `json:"permissions"`
	Metadata      json.RawMessage  `json:"metadata" validate:"object"`
	// MonthlyBudget is a hard limit for each calendar month. Zero means none.
	MonthlyBudget core.Money `json:"budgetMonthlyCents" validate:"money"`
}

// Patch edits an agent. Nil fields stay as they are; a zero value clears.
type Patch struct {
	Name         *string       `json:"name,omitzero" validate:"omitnil,filled,name"`
	Role         *Role         `json:"role,omitzero" validate:"omitnil,oneof=general ceo cto cmo cfo security engineer designer pm qa devops researcher"`
	Title        *string       `json:"title,omitzero" validate:"omitnil,name"`
	Icon         *string       `json:"icon,omitzero" validate:"omitnil,name"`
	ReportsTo    *core.AgentID `json:"reportsTo,omitzero"`
	Capabilities *string       `json:"capabilities,omitzero" validate:"omitnil,prose"`
	Instructions *string       `json:"instructions,omitzero" validate:"omitnil,prose"`
	// Files replaces all files beside AGENTS.md. PutFiles and RemoveFiles edit single files of the bundle.
	Files       *[]File   `json:"instructionFiles,omitzero" validate:"omitnil,max=50,dive"`
	PutFiles    []File    `json:"putInstructionFiles,omitzero" validate:"max=51,dive"`
	RemoveFiles []string  `json:"removeInstructionFiles,omitzero" validate:"max=50,dive,name"`
	Skills      *[]string `json:"desiredSkills,omitzero" validate:"omitnil,max=200,dive,name"`
	// AdapterType, if it changes, keeps only the keys of adapter.Common.
	AdapterType *string `json:"adapterType,omitzero" validate:"omitnil,filled,name"`
	// AdapterConfig is merged into the stored one, as adapter.Merge describes.
	AdapterConfig        json.RawMessage `json:"adapterConfig,omitzero" validate:"object"`
	ReplaceAdapterConfig bool            `json:"replaceAdapterConfig,omitzero"`
	Runtime              RuntimePatch    `json:"runtimeConfig,omitzero"`
	// Fallback replaces the whole fallback. A zero one removes it.
	Fallback      *Fallback        `json:"fallback,omitzero"`
	Permissions   PermissionsPatch `json:"permissions,omitzero"`
	Metadata      json.RawMessage  `json:"metadata,omitzero" validate:"object"`
	MonthlyBudget *core.Money      `json:"budgetMonthlyCents,omitzero" validate:"omitnil,money"`
}

// Query selects the agents of a company, oldest first.
type Query struct {
	core.Page[core.AgentID]
	CompanyID         core.CompanyID `json:"-"`
	URLKey            string         `json:"urlKey" validate:"text"`
	ReportsTo         core.AgentID   `json:"reportsTo"`
	IncludeTerminated bool           `json:"includeTerminated"`
	// URLKeys, unless it is empty, selects the agents that have one of them.
	URLKeys []string `json:"-" validate:"max=1000,dive,text"`
	// Brief lets the store omit every field except the agents' identity, status, adapter type and
	// position in the org chart.
	Brief bool `json:"-"`
}

// Changed is emitted when an agent was created (Before is zero) or edited.
type Changed struct{ Before, After Agent }

// Deleting is emitted when a terminated agent is about to be deleted.
type Deleting struct{ Agent Agent }
