package pack

import (
	"encoding/json"

	"github.com/paperclip/paperclip/core"
)

// DefaultAdapter is the default of [ImportRequest.DefaultAdapter].
const DefaultAdapter = "claude_local"

// Collision says what an import does with an agent, project or skill whose name is taken.
type Collision string

// The policies.
const (
	// Rename, the default, adds it under a numbered name.
	Rename Collision = "rename"
	// Skip keeps the company's own, which the rest of the package then refers to.
	Skip Collision = "skip"
	// Replace gives the company's own the package's settings.
	Replace Collision = "replace"
)

// Source holds the package to import.
type Source struct {
	// Type is "inline", the default.
	Type  string `json:"type,omitzero" validate:"omitempty,oneof=inline"`
	Files Files  `json:"files"`
	// Count, if it is given, must be the number of Files.
	Count int `json:"expectedFileCount,omitzero"`
}

// Target is the company to import into. The zero Target is a new one, under the package's name.
type Target struct {
	// Mode may be left out: it follows from CompanyID.
	Mode      string         `json:"mode,omitzero" validate:"omitempty,oneof=new_company existing_company"`
	CompanyID core.CompanyID `json:"companyId,omitzero"`
	// Name is that of a new company.
	Name string `json:"newCompanyName,omitzero" validate:"name"`
}

// Include leaves parts of a package out. A nil field includes its part.
type Include struct {
	// Company stands for its settings, goals and the files that belong to nothing else.
	Company  *bool `json:"company,omitzero"`
	Agents   *bool `json:"agents,omitzero"`
	Projects *bool `json:"projects,omitzero"`
	// Issues stands for routines too.
	Issues *bool `json:"issues,omitzero"`
	Skills *bool `json:"skills,omitzero"`
}

// Slugs selects some entities of a kind, or all if it is empty. In JSON it may be "all".
type Slugs []string

// UnmarshalJSON implements [json.Unmarshaler].
func (s *Slugs) UnmarshalJSON(data []byte) error {
	*s = nil
	if string(data) == `"all"` {
		return nil
	}
	return json.Unmarshal(data, (*[]string)(s))
}

// Selection narrows an import or an export. The zero Selection takes everything.
type Selection struct {
	Include  Include `json:"include,omitzero"`
	Agents   Slugs   `json:"agents,omitzero" validate:"max=20000,dive,name"`
	Skills   Slugs   `json:"skills,omitzero" validate:"max=20000,dive,name"`
	Projects Slugs   `json:"projects,omitzero" validate:"max=20000,dive,name"`
	// Issues and ProjectIssues select tasks by their own slugs, and by their projects'. An
	// export takes ids and issues' identifiers as well as slugs.
	Issues        Slugs `json:"issues,omitzero" validate:"max=20000,dive,name"`
	ProjectIssues Slugs `json:"projectIssues,omitzero" validate:"max=20000,dive,name"`
	// Paths, unless it is empty, selects only what one of these files defines.
	Paths []string `json:"selectedFiles,omitzero" validate:"max=20000,dive,name"`
}

// AdapterOverride puts an agent on another adapter than the package names.
type AdapterOverride struct {
	// Type, if it differs from the package's, keeps only the keys of adapter.Common.
	Type string `json:"adapterType" validate:"filled,name"`
	// Config is merged over the package's.
	Config json.RawMessage `json:"adapterConfig,omitzero" validate:"object"`
}

// ImportRequest asks for an import. Only Source.Files is required.
type ImportRequest struct {
	Source Source `json:"source"`
	Target Target `json:"target,omitzero"`
	Selection
	Collision Collision `json:"collisionStrategy,omitzero" validate:"omitempty,oneof=rename skip replace"`
	// Names gives agents and projects other names, by slug.
	Names map[string]string `json:"nameOverrides,omitzero"`
	// DefaultAdapter is for agents that name none.
	DefaultAdapter string `json:"defaultAdapterType,omitzero" validate:"name"`
	// Adapters is by an agent's slug, or "*" for all others.
	Adapters map[string]AdapterOverride `json:"adapterOverrides,omitzero" validate:"dive"`
	// Values fills the package's inputs, by KEY, agent:SLUG:KEY or project:SLUG:KEY. The
	// value of a secret input becomes a new secret.
	Values map[string]string `json:"secretValues,omitzero"`
	// Secrets, with the same keys, fills inputs with secrets that the company has, by name.
	Secrets map[string]string `json:"bindSecrets,omitzero"`
	// KeepTimers leaves agents' timers as the package has them. They still wait for the resume.
	KeepTimers bool `json:"keepTimers,omitzero"`
	// Preview tries the whole import, and then undoes it.
	Preview bool `json:"-"`
}

// Action is what an import did with one entity.
type Action string

// The actions.
const (
	Created   Action = "created"
	Updated   Action = "updated"
	Skipped   Action = "skipped"
	Unchanged Action = "unchanged"
)

// Outcome is what became of one entity of a package.
type Outcome struct {
	Slug string `json:"slug"`
	// Path is the file that defines it.
	Path string `json:"path"`
	// ID is empty for what a preview would create.
	ID string `json:"id,omitzero"`
	// Name is the one that it has in the company.
	Name   string `json:"name"`
	Action Action `json:"action"`
	// Reason explains a collision.
	Reason string `json:"reason"`
	// AdapterType is an agent's, and Project the slug of a task's.
	AdapterType string `json:"adapterType,omitzero"`
	Project     string `json:"projectSlug,omitzero"`
}

// Need is a variable that a package asks for.
type Need struct {
	Key string `json:"key"`
	// Agent or Project is the slug of what gets it. With neither, the package names no user.
	Agent   string `json:"agentSlug"`
	Project string `json:"projectSlug"`
	// Kind is "secret" or "plain", and Requirement "required" or "optional".
	Kind        string `json:"kind"`
	Requirement string `json:"requirement"`
	Description string `json:"description"`
	// Missing says that it got no value.
	Missing bool `json:"missing"`
}

// NoteKind sorts notes.
type NoteKind string

// The kinds of note.
const (
	// NoteExecutable is a command or a script that would run.
	NoteExecutable NoteKind = "executable"
	// NoteGrant is access that the package gives: paths, variables, addresses and switches.
	NoteGrant NoteKind = "grant"
	// NoteMissing is an input without a value.
	NoteMissing   NoteKind = "missing"
	NoteCollision NoteKind = "collision"
	// NoteOmission is something that was left out.
	NoteOmission NoteKind = "omission"
	// NotePointer is a skill whose text is elsewhere.
	NotePointer NoteKind = "pointer"
	NoteLicense NoteKind = "license"
	// NoteDefault is a value that the package did not give.
	NoteDefault NoteKind = "default"
)

// Note is something that the board should know of an import or an export.
type Note struct {
	Kind NoteKind `json:"kind"`
	// Paths are the files that it is about.
	Paths []string `json:"paths"`
	// Message is one line without control characters.
	Message string `json:"message"`
}

// ImportResult is what an import did, or a preview would do.
type ImportResult struct {
	// CompanyID is zero in the preview of a new company.
	CompanyID core.CompanyID `json:"companyId"`
	Company   Outcome        `json:"company"`
	Agents    []Outcome      `json:"agents"`
	Skills    []Outcome      `json:"skills"`
	Projects  []Outcome      `json:"projects"`
	Issues    []Outcome      `json:"issues"`
	Routines  []Outcome      `json:"routines"`
	Needs     []Need         `json:"envInputs"`
	Notes     []Note         `json:"notes"`
	// Next describes how to start the company.
	Next string `json:"next"`
}

// ExportResult is a company as a package.
type ExportResult struct {
	// Slug is a name for its directory.
	Slug  string `json:"rootPath"`
	Files Files  `json:"files"`
	Notes []Note `json:"notes"`
}

// FetchRequest asks for the text of skills that are pointers.
type FetchRequest struct {
	// Skills are names. Empty means every pointer of the company.
	Skills []string `json:"skills,omitzero" validate:"max=1000,dive,name"`
	// BaseURL serves GitHub's files at /OWNER/REPO/COMMIT/PATH. It may be private, so only
	// the host can set it. The default is https://raw.githubusercontent.com.
	BaseURL string `json:"-"`
}

// Fetched is the result for one skill.
type Fetched struct {
	Skill string `json:"slug"`
	// Verified says that every file matched a SHA-256 or a git blob id. Otherwise only the commit pins it.
	Verified bool `json:"verified"`
	// Error says why the skill is still a pointer, if it is.
	Error string `json:"error,omitzero"`
}
