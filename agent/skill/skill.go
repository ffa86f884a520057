// Package skill stores a company's skills, and selects those that an agent has in a run.
//
// A skill is a directory with a SKILL.md, which tells an agent how to do one kind of task. An
// agent has those that it names ([agent.Agent.Skills]) and those whose [Audience] it is in.
package skill

import (
	"encoding/json"

	"github.com/paperclip/paperclip/adapter"
	"github.com/paperclip/paperclip/agent"
	"github.com/paperclip/paperclip/core"
	"github.com/paperclip/paperclip/internal/kernel"
)

// EntryFile is the file that every skill has.
const EntryFile = "SKILL.md"

// Limits. Sizes are in bytes.
const (
	// MaxFiles and MaxSize bound one skill.
	MaxFiles = 1000
	MaxSize  = 8 << 20
	// MaxSkills and MaxCompanySize bound a company's skills together.
	MaxSkills      = 1000
	MaxCompanySize = 256 << 20
)

// Store is what this package needs of a store.
type Store interface {
	agent.Store
	Skills() core.Table[ID, Skill, Query]
	SkillFolders() core.Table[ID, FileSet, core.Page[ID]]
	SkillIndexes() core.Table[core.CompanyID, Index, core.Page[core.CompanyID]]
}

// ID names a [Skill].
type ID = core.ID[skillKind]

type skillKind struct{}

// Skill is a skill without its files' contents.
type Skill struct {
	core.Record[ID]
	// Name is its directory's name, and never changes. Title is for people.
	Name  string `json:"slug"`
	Title string `json:"name"`
	// Description tells an agent when to use it.
	Description string          `json:"description"`
	License     string          `json:"license"`
	Metadata    json.RawMessage `json:"metadata"`
	Sources     []Source        `json:"sources"`
	// Pointer says that the real files are at a pinned source. No run gets the skill until they are here.
	Pointer  bool     `json:"pointer"`
	Audience Audience `json:"audience"`
	// Inventory lists the files, [EntryFile] first, and Digest changes whenever they do.
	Inventory []Entry `json:"-"`
	Digest    string  `json:"digest"`
	// BuiltIn says that the files are those that come with the engine.
	BuiltIn bool `json:"builtIn"`
	// AuthorID is the agent that wrote it, if one did. It may edit the skill until that is
	// Locked: edited by a person, given to an agent, or proposed for one.
	AuthorID core.AgentID `json:"createdByAgentId"`
	Locked   bool         `json:"locked"`
}

func (sk Skill) entity() kernel.Entity { return kernel.Entity{Type: "skill", ID: sk.ID.String()} }

// Audience is who has a skill without naming it. The zero Audience is nobody.
type Audience struct {
	Everyone bool         `json:"everyone"`
	Roles    []agent.Role `json:"roles" validate:"max=20,dive,oneof=general ceo cto cmo cfo security engineer designer pm qa devops researcher"`
	// Labels are names, in any letter case. A run on an issue with one of them has the skill.
	Labels []string `json:"labels" validate:"max=50,dive,filled,name"`
}

func (a Audience) isEmpty() bool { return !a.Everyone && len(a.Roles)+len(a.Labels) == 0 }

// Source is where a skill comes from, as company packages write it.
type Source struct {
	Kind        string `json:"kind" yaml:"kind,omitempty" validate:"filled,name"`
	Repo        string `json:"repo,omitzero" yaml:"repo,omitempty" validate:"title"`
	Path        string `json:"path,omitzero" yaml:"path,omitempty" validate:"title"`
	Commit      string `json:"commit,omitzero" yaml:"commit,omitempty" validate:"name"`
	Blob        string `json:"blob,omitzero" yaml:"blob,omitempty" validate:"name"`
	SHA256      string `json:"sha256,omitzero" yaml:"sha256,omitempty" validate:"name"`
	URL         string `json:"url,omitzero" yaml:"url,omitempty" validate:"max=2048,text,line"`
	RawURL      string `json:"rawUrl,omitzero" yaml:"rawUrl,omitempty" validate:"max=2048,text,line"`
	Attribution string `json:"attribution,omitzero" yaml:"attribution,omitempty" validate:"max=2048,text"`
	License     string `json:"license,omitzero" yaml:"license,omitempty" validate:"title"`
	Usage       string `json:"usage,omitzero" yaml:"usage,omitempty" validate:"name"`
}

// File is a file of a skill.
type File struct {
	// Path is relative to the skill's directory, with forward slashes.
	Path string `json:"path"`
	// Content may be any bytes.
	Content    string `json:"content"`
	Executable bool   `json:"executable"`
}

// Entry describes a [File].
type Entry struct {
	Path       string `json:"path"`
	Size       int    `json:"size"`
	Executable bool   `json:"executable"`
}

// Draft is a new skill. One with the name of a built-in skill takes its place.
type Draft struct {
	CompanyID core.CompanyID `json:"-"`
	// Name is made into a slug. It defaults to Title, and then to the name in Markdown.
	Name  string `json:"slug" validate:"name"`
	Title string `json:"name" validate:"name"`
	// Description and License default to those in Markdown.
	Description string `json:"description" validate:"max=4096,text"`
	License     string `json:"license" validate:"max=4096,text"`
	// Markdown is SKILL.md. Its front matter is given the name and the description.
	Markdown string `json:"markdown" validate:"prose"`
	// Files are the others. SKILL.md may be among them instead.
	Files    []File          `json:"-"`
	Metadata json.RawMessage `json:"metadata" validate:"object"`
	Sources  []Source        `json:"sources" validate:"max=50,dive"`
	// Pointer needs a source with a full commit id or a SHA-256.
	Pointer bool `json:"pointer"`
	// Audience defaults to nobody, or to that of the built-in skill.
	Audience *Audience `json:"audience"`
}

// Patch edits a skill. Nil fields stay as they are.
type Patch struct {
	Title       *string `json:"name" validate:"omitnil,name"`
	Description *string `json:"description" validate:"omitnil,max=4096,text"`
	License     *string `json:"license" validate:"omitnil,max=4096,text"`
	// Remove deletes files, or directories with all in them. Put then adds or replaces files.
	Remove   []string        `json:"-" validate:"max=1000"`
	Put      []File          `json:"-" validate:"max=1000"`
	Metadata json.RawMessage `json:"metadata" validate:"object"`
	Sources  *[]Source       `json:"sources" validate:"omitnil,max=50,dive"`
	Pointer  *bool           `json:"pointer"`
	Audience *Audience       `json:"audience"`
}

// Query selects the skills that a company has stored.
type Query struct {
	core.Page[ID]
	CompanyID core.CompanyID
}

// FileSet holds the files of the skill with the same id.
type FileSet struct {
	core.Record[ID]
	Digest string
	Files  []adapter.File
}

// Index is the one row of a company that every run reads.
type Index struct {
	core.Record[core.CompanyID]
	// Grants are the stored skills that have an audience or a built-in skill's name.
	Grants []Grant
	// Count and Size sum up the company's own skills.
	Count, Size int
}

// Grant is a skill's audience.
type Grant struct {
	Name     string
	Audience Audience
}
