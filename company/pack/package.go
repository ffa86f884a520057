package pack

import (
	"encoding/json"

	"github.com/paperclip/paperclip/agent"
	"github.com/paperclip/paperclip/agent/skill"
	"github.com/paperclip/paperclip/budget"
	"github.com/paperclip/paperclip/company"
	"github.com/paperclip/paperclip/core"
	"github.com/paperclip/paperclip/heartbeat/routine"
	"github.com/paperclip/paperclip/issue"
)

// Package is a parsed package. Its entities refer to each other by slug.
//
// A field's JSON name is its key in the files. It is written to [SettingsFile], unless its
// pack tag is "head": then to the front matter. One tagged "both" is read from either.
type Package struct {
	Company  Company
	Agents   map[string]*Agent
	Skills   map[string]*Skill
	Projects map[string]*Project
	Tasks    map[string]*Task
	Goals    map[string]*Goal
	Labels   []Label
	// Other are the files that the engine has no record for: teams, a README, a LICENSE.
	Other Files
	// Notes are what reading the package, or making it, has found.
	Notes Notes
}

// Document is what the entities that are a Markdown file have in common.
type Document struct {
	Path string `json:"-"`
	Body string `json:"-"`
	// Extra is the front matter that has no field, such as authors, tags and sources.
	Extra map[string]json.RawMessage `json:"-"`
}

// Company is COMPANY.md.
type Company struct {
	Document
	Schema      string `json:"schema,omitzero" pack:"head"`
	Name        string `json:"name,omitzero" pack:"head"`
	Slug        string `json:"slug,omitzero" pack:"head"`
	Description string `json:"description,omitzero" pack:"head"`
	// Goals are titles. [Package.Goals] has these goals too.
	Goals []string `json:"goals,omitempty" pack:"head"`

	SuperviseHires      bool                `json:"requireBoardApprovalForNewAgents"`
	SuperviseDelegation bool                `json:"requireBoardApprovalForDelegation,omitzero"`
	SuperviseCompletion bool                `json:"requireBoardApprovalForCompletion,omitzero"`
	MaxRuns             int                 `json:"maxConcurrentRuns,omitzero"`
	DigestTime          string              `json:"digestTime,omitzero"`
	Timezone            string              `json:"timezone,omitzero"`
	Prices              []budget.ModelPrice `json:"prices,omitempty"`
	Budgets
	Inputs Inputs `json:"inputs,omitzero"`
}

// Budgets are the limits of a company, an agent or a project.
type Budgets struct {
	Monthly core.Money `json:"budgetMonthlyCents,omitzero"`
	// Policies are any others.
	Policies []Policy `json:"budgets,omitempty"`
}

// Policy is a [budget.Policy].
type Policy struct {
	Metric      budget.Metric `json:"metric,omitzero"`
	Window      budget.Window `json:"windowKind,omitzero"`
	Amount      int64         `json:"amount"`
	WarnPercent *int          `json:"warnPercent,omitzero"`
	Hard        *bool         `json:"hardStopEnabled,omitzero"`
	Notify      *bool         `json:"notifyEnabled,omitzero"`
	Active      *bool         `json:"isActive,omitzero"`
}

// Inputs are what must be supplied where the package is imported.
type Inputs struct {
	Env map[string]Input `json:"env,omitempty"`
}

// IsZero reports whether there are none.
func (in Inputs) IsZero() bool { return len(in.Env) == 0 }

// Input is a variable.
type Input struct {
	// Kind is "secret", the default, or "plain". Requirement is "optional", the default, or "required".
	Kind        string `json:"kind,omitzero"`
	Requirement string `json:"requirement,omitzero"`
	Description string `json:"description,omitzero"`
	Default     string `json:"default,omitzero"`
	Portability string `json:"portability,omitzero"`
}

// Goal is a [company.Goal].
type Goal struct {
	Title       string `json:"title"`
	Description string `json:"description,omitzero"`
	// Level defaults to the company's, and Status to active.
	Level  company.GoalLevel  `json:"level,omitzero"`
	Status company.GoalStatus `json:"status,omitzero"`
	Parent string             `json:"parent,omitzero"`
	Owner  string             `json:"owner,omitzero"`
}

// Label is an [issue.Label].
type Label struct {
	Name  string `json:"name"`
	Color string `json:"color"`
}

// Agent is an AGENTS.md, whose body is the instructions, with the files beside it.
type Agent struct {
	Document
	Files     []agent.File `json:"-"`
	Name      string       `json:"name,omitzero" pack:"head"`
	Title     string       `json:"title,omitzero" pack:"head"`
	ReportsTo string       `json:"reportsTo,omitzero" pack:"head"`
	Skills    []string     `json:"skills,omitempty" pack:"head"`

	Role         agent.Role             `json:"role,omitzero" pack:"both"`
	Icon         string                 `json:"icon,omitzero"`
	Capabilities string                 `json:"capabilities,omitzero"`
	Adapter      Adapter                `json:"adapter,omitzero"`
	Fallback     *Adapter               `json:"fallback,omitzero"`
	Runtime      agent.RuntimePatch     `json:"runtime,omitzero"`
	Permissions  agent.PermissionsPatch `json:"permissions,omitzero"`
	Metadata     json.RawMessage        `json:"metadata,omitzero"`
	Budgets
	Inputs Inputs `json:"inputs,omitzero"`
}

// Adapter is what an agent runs on.
type Adapter struct {
	Type   string                     `json:"type,omitzero"`
	Config map[string]json.RawMessage `json:"config,omitempty"`
	// Provider is that of a fallback.
	Provider string `json:"providerAccount,omitzero"`
}

// Skill is a directory with a SKILL.md.
type Skill struct {
	Path string `json:"-"`
	// Files has SKILL.md first.
	Files []skill.File `json:"-"`
	// Title, License, Sources and Pointer default to what SKILL.md says.
	Title    string          `json:"name,omitzero"`
	License  string          `json:"license,omitzero"`
	Sources  []skill.Source  `json:"sources,omitzero"`
	Pointer  *bool           `json:"pointer,omitzero"`
	Audience *skill.Audience `json:"audience,omitzero"`
	Metadata json.RawMessage `json:"metadata,omitzero"`
}

// Project is a PROJECT.md.
type Project struct {
	Document
	Name        string `json:"name,omitzero" pack:"head"`
	Description string `json:"description,omitzero" pack:"head"`
	Owner       string `json:"owner,omitzero" pack:"head"`

	// Lead takes the place of Owner.
	Lead       string                     `json:"leadAgentSlug,omitzero"`
	Status     company.ProjectStatus      `json:"status,omitzero"`
	Archived   bool                       `json:"archived,omitzero"`
	TargetDate string                     `json:"targetDate,omitzero"`
	Color      string                     `json:"color,omitzero"`
	Goals      []string                   `json:"goals,omitempty"`
	Env        map[string]json.RawMessage `json:"env,omitempty"`
	Workspaces map[string]Workspace       `json:"workspaces,omitempty"`
	Budgets
	Inputs Inputs `json:"inputs,omitzero"`
}

// Workspace is a repository. A package cannot name a directory of the machine.
type Workspace struct {
	Name       string `json:"name,omitzero"`
	RepoURL    string `json:"repoUrl,omitzero"`
	RepoRef    string `json:"repoRef,omitzero"`
	Mode       string `json:"mode,omitzero"`
	Setup      string `json:"setupCommand,omitzero"`
	Teardown   string `json:"cleanupCommand,omitzero"`
	TimeoutSec int    `json:"timeoutSec,omitzero"`
	Primary    bool   `json:"isPrimary,omitzero"`
}

// Task is a TASK.md: an issue or, if it recurs, a routine. Its body is the description.
type Task struct {
	Document
	Name      string `json:"name,omitzero" pack:"head"`
	Assignee  string `json:"assignee,omitzero" pack:"head"`
	Project   string `json:"project,omitzero" pack:"head"`
	Recurring bool   `json:"recurring,omitzero" pack:"head"`

	Status   string         `json:"status,omitzero"`
	Priority issue.Priority `json:"priority,omitzero" pack:"both"`
	Goal     string         `json:"goal,omitzero"`
	Parent   string         `json:"parent,omitzero"`

	Labels      []string       `json:"labels,omitempty" pack:"both"`
	BlockedBy   []string       `json:"blockedBy,omitempty"`
	BillingCode string         `json:"billingCode,omitzero"`
	WorkMode    issue.WorkMode `json:"workMode,omitzero"`
	Stages      []Stage        `json:"stages,omitempty"`
	Check       issue.Check    `json:"completionCheck,omitzero"`

	Concurrency  routine.Concurrency    `json:"concurrencyPolicy,omitzero"`
	CatchUp      routine.CatchUp        `json:"catchUpPolicy,omitzero"`
	CatchUpLimit int                    `json:"catchUpLimit,omitzero"`
	Variables    []routine.Variable     `json:"variables,omitempty"`
	Triggers     []routine.TriggerDraft `json:"triggers,omitempty"`
}

// Stage is an [issue.Stage].
type Stage struct {
	Type   string   `json:"type"`
	Agents []string `json:"agents,omitempty"`
	// Board stands for the person who imports the package.
	Board bool `json:"board,omitzero"`
}
