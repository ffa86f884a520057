// Package importexport imports and exports company packages. It changes a company only through
// the engine's services, so every rule holds and every change is audited.
package importexport

import (
	"encoding/json"
	"errors"
	"maps"
	"slices"

	"github.com/paperclip/paperclip/adapter"
	"github.com/paperclip/paperclip/agent"
	"github.com/paperclip/paperclip/agent/skill"
	"github.com/paperclip/paperclip/budget"
	"github.com/paperclip/paperclip/company"
	"github.com/paperclip/paperclip/company/approval"
	"github.com/paperclip/paperclip/company/pack"
	"github.com/paperclip/paperclip/company/secret"
	"github.com/paperclip/paperclip/core"
	"github.com/paperclip/paperclip/heartbeat/routine"
	"github.com/paperclip/paperclip/heartbeat/workspace"
	"github.com/paperclip/paperclip/internal/kernel"
	"github.com/paperclip/paperclip/issue"
	"github.com/paperclip/paperclip/store"
)

// Engine is the parts of an engine that packages need.
type Engine struct {
	Kernel     *kernel.Kernel
	Store      store.Store
	Companies  *company.Service
	Goals      *company.Goals
	Projects   *company.Projects
	Approvals  *approval.Service
	Secrets    *secret.Service
	Agents     *agent.Service
	Skills     *skill.Service
	Workspaces *workspace.Service
	Issues     *issue.Service
	Routines   *routine.Service
	Budgets    *budget.Service

	bulk bulkChanges
}

// origin is a package's data about a record for which the record has no field.
type origin struct {
	Slug string `json:",omitzero"`
	// Text is a company's body, or a project's one-line description.
	Text   string                     `json:",omitzero"`
	Extra  map[string]json.RawMessage `json:",omitempty"`
	Inputs map[string]pack.Input      `json:",omitempty"`
	// Interval and Schedules are an agent's timers that the import left off.
	Interval  bool              `json:",omitzero"`
	Schedules *[]agent.Schedule `json:",omitzero"`
}

// provenance is a [company.Provenance], decoded.
type provenance struct {
	origins map[string]origin // by id
	files   pack.Files
}

func (e Engine) loadProvenance(tx *kernel.Tx) (provenance, error) {
	r := provenance{map[string]origin{}, pack.Files{}}
	stored, ok, err := kernel.Find(tx, e.Store.Provenances(), tx.Company)
	if !ok {
		return r, err
	}
	for _, f := range stored.Files {
		r.files[f.Path] = pack.File{Content: string(f.Content), Executable: f.Executable}
	}
	return r, json.Unmarshal(stored.Origins, &r.origins)
}

func (e Engine) saveProvenance(tx *kernel.Tx, r provenance) error {
	var files []adapter.File
	for name, f := range r.files {
		files = append(files, adapter.File{Path: name, Content: []byte(f.Content), Executable: f.Executable})
	}
	e.Store.Provenances().Put(tx, company.Provenance{Record: kernel.RecordWithID(tx, tx.Company), Origins: adapter.JSON(r.origins), Files: files})
	return r.files.Check()
}

// records are a company's rows as they are stored, oldest first.
type records struct {
	agents   []agent.Agent
	goals    []company.Goal
	projects []company.Project
	labels   []issue.Label
	secrets  []secret.Secret
}

func (e Engine) loadRecords(tx *kernel.Tx) (r records, _ error) {
	var errs [5]error
	r.agents, errs[0] = agent.ListActiveAgents(tx, e.Store, tx.Company)
	r.agents = slices.DeleteFunc(r.agents, func(a agent.Agent) bool { return !a.Status.IsActive() })
	r.goals, errs[1] = kernel.ListAll(tx, e.Store.Goals(), func(p core.Page[core.GoalID]) company.GoalQuery { return company.GoalQuery{Page: p} })
	r.projects, errs[2] = kernel.ListAll(tx, e.Store.Projects(), func(p core.Page[core.ProjectID]) company.ProjectQuery {
		return company.ProjectQuery{Page: p, IncludeArchived: true}
	})
	r.labels, errs[3] = kernel.ListAll(tx, e.Store.Labels(), func(p core.Page[issue.LabelID]) issue.LabelQuery { return issue.LabelQuery{Page: p} })
	r.secrets, errs[4] = kernel.ListAll(tx, e.Store.Secrets(), func(p core.Page[core.SecretID]) secret.Query { return secret.Query{Page: p} })
	return r, errors.Join(errs[:]...)
}

func sortedKeys[T any](m map[string]T) []string { return slices.Sorted(maps.Keys(m)) }

// prefixWithFile prefixes the message of a domain error with a file's name.
func prefixWithFile(file string, err error) error {
	if domainErr, ok := errors.AsType[*core.Error](err); ok {
		named := *domainErr
		named.Message = file + ": " + named.Message
		return &named
	}
	return err
}

// visitParentsFirst calls do for each item in the given order, but after its parent. There must be no cycle.
func visitParentsFirst[T any](items map[string]*T, order []string, parent func(*T) string, do func(string, *T) error) error {
	done := map[string]bool{"": true}
	var visit func(string) error
	visit = func(slug string) error {
		if done[slug] {
			return nil
		}
		done[slug] = true
		if err := visit(parent(items[slug])); err != nil {
			return err
		}
		return do(slug, items[slug])
	}
	for _, slug := range order {
		if err := visit(slug); err != nil {
			return err
		}
	}
	return nil
}

func lookupAll[T any](ids map[string]T, slugs []string) (out []T) {
	for _, slug := range slugs {
		out = append(out, ids[slug])
	}
	return out
}

func discardValue[T any](_ T, err error) error { return err }
