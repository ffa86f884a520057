package sdk

import "encoding/json"

// APIVersion is the version of the protocol.
const APIVersion = 1

// Manifest says what a plugin is, needs and offers. The host allows nothing that it omits.
type Manifest struct {
	// ID is lower-case words joined by dashes or dots. It prefixes the plugin's tools and adapters.
	ID          string `json:"id"`
	APIVersion  int    `json:"apiVersion"`
	Version     string `json:"version"`
	DisplayName string `json:"displayName,omitempty"`
	Description string `json:"description,omitempty"`
	// Capabilities are the host services that it may call.
	Capabilities []Capability `json:"capabilities,omitempty"`
	// ConfigSchema is a JSON Schema for each company's configuration.
	ConfigSchema json.RawMessage `json:"configSchema,omitempty"`
	Tools        []ToolSpec      `json:"tools,omitempty"`
	Jobs         []JobSpec       `json:"jobs,omitempty"`
	Webhooks     []WebhookSpec   `json:"webhooks,omitempty"`
	// Events are the actions of the audit log that it is sent, such as "issue.created",
	// "approval.*" or "*".
	Events   []string      `json:"events,omitempty"`
	Adapters []AdapterSpec `json:"adapters,omitempty"`
	// Agents, Routines and Skills are added to a company that enables the plugin.
	Agents   []AgentSpec   `json:"agents,omitempty"`
	Routines []RoutineSpec `json:"routines,omitempty"`
	Skills   []SkillSpec   `json:"skills,omitempty"`
}

// Capability is the right to some host services, or to one kind of extension.
type Capability string

// The capabilities.
const (
	ReadIssues     Capability = "issues.read"
	CreateIssues   Capability = "issues.create"
	UpdateIssues   Capability = "issues.update"
	ReadComments   Capability = "issue.comments.read"
	CreateComments Capability = "issue.comments.create"
	ReadAgents     Capability = "agents.read"
	InvokeAgents   Capability = "agents.invoke"
	ReadGoals      Capability = "goals.read"
	CreateGoals    Capability = "goals.create"
	UpdateGoals    Capability = "goals.update"
	ReadState      Capability = "plugin.state.read"
	WriteState     Capability = "plugin.state.write"
	ReadSecrets    Capability = "secrets.read-ref"
	CallOut        Capability = "http.outbound"

	// A manifest needs each of these to have the part that it names.
	RegisterTools    Capability = "agent.tools.register"
	ScheduleJobs     Capability = "jobs.schedule"
	ReceiveWebhooks  Capability = "webhooks.receive"
	SubscribeEvents  Capability = "events.subscribe"
	RegisterAdapters Capability = "adapters.register"
	ManageAgents     Capability = "agents.managed"
	ManageRoutines   Capability = "routines.managed"
	ManageSkills     Capability = "skills.managed"
)

// ToolSpec is a tool that agents know as "PLUGIN:NAME".
type ToolSpec struct {
	Name        string `json:"name"`
	Description string `json:"description"`
	// Schema is a JSON Schema of an object. It may refer only to its own parts.
	Schema json.RawMessage `json:"parametersSchema"`
}

// JobSpec is work that is due on a schedule, in each company that enables the plugin.
type JobSpec struct {
	Name string `json:"name"`
	// Cron has five fields. Timezone defaults to UTC.
	Cron     string `json:"cron"`
	Timezone string `json:"timezone,omitempty"`
}

// WebhookSpec is an address at which other services call the plugin.
type WebhookSpec struct {
	Name        string `json:"name"`
	Description string `json:"description,omitempty"`
}

// AdapterSpec is a runtime that agents name as the adapter type "PLUGIN:NAME".
type AdapterSpec struct {
	Name string `json:"name"`
	// Schema is a JSON Schema for an agent's own configuration keys. Nil accepts any object.
	Schema json.RawMessage `json:"configSchema,omitempty"`
}

// AgentSpec is an agent that a plugin creates when it is enabled.
type AgentSpec struct {
	// Key names it within the manifest, over all versions.
	Key          string `json:"key"`
	Name         string `json:"name"`
	Role         string `json:"role,omitempty"`
	Title        string `json:"title,omitempty"`
	Instructions string `json:"instructions,omitempty"`
	// Adapter names one of the plugin's own adapters. Without it, the board names an adapter
	// type when it enables the plugin.
	Adapter       string          `json:"adapter,omitempty"`
	AdapterConfig json.RawMessage `json:"adapterConfig,omitempty"`
	// Skills are names from Manifest.Skills.
	Skills []string `json:"skills,omitempty"`
}

// RoutineSpec is a routine that a plugin creates when it is enabled.
type RoutineSpec struct {
	Key         string `json:"key"`
	Title       string `json:"title"`
	Description string `json:"description,omitempty"`
	// Agent is the Key of its assignee.
	Agent    string `json:"agent"`
	Cron     string `json:"cron,omitempty"`
	Timezone string `json:"timezone,omitempty"`
}

// SkillSpec is a skill that a plugin creates when it is enabled.
type SkillSpec struct {
	Name        string `json:"name"`
	Description string `json:"description"`
	Markdown    string `json:"markdown"`
}
