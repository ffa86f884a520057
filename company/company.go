// Package company holds tenants and what they are organised by: board members,
// goals and projects. Nothing of one company is visible from another.
package company

import (
	"context"
	"strings"
	"time"

	"github.com/paperclip/paperclip/company/approval"
	"github.com/paperclip/paperclip/company/secret"
	"github.com/paperclip/paperclip/core"
	"github.com/paperclip/paperclip/internal/cron"
	"github.com/paperclip/paperclip/internal/kernel"
)

// Status says whether a company's agents may run.
type Status string

// The statuses of a company. Only an active one starts runs.
const (
	Active   Status = "active"
	Paused   Status = "paused"
	Archived Status = "archived"
)

// Company is a tenant. Its CompanyID is its own ID.
type Company struct {
	core.Record[core.CompanyID]
	Name        string `json:"name"`
	Description string `json:"description"`
	Status      Status `json:"status"`
	// IssuePrefix starts its issues' identifiers. No other company has it.
	IssuePrefix  string `json:"issuePrefix"`
	IssueCounter int    `json:"issueCounter"`
	// DefaultGoalID is the goal of issues that trace to no other.
	DefaultGoalID core.GoalID `json:"defaultGoalId"`
	Supervision
	// MaxRuns caps the company's concurrent runs, over all nodes. Zero means no cap.
	MaxRuns int `json:"maxConcurrentRuns"`
	// DigestTime is when in Timezone the daily digest is written: 08:00 UTC by default.
	DigestTime string    `json:"digestTime"`
	Timezone   string    `json:"timezone"`
	DigestedAt time.Time `json:"lastDigestAt"`
}

// Supervision says which actions wait for the board, beyond those that always do: an
// agent's hire, and an agent's edit of an agent.
type Supervision struct {
	// SuperviseHires makes the board's own hires wait for an approval too.
	SuperviseHires bool `json:"requireBoardApprovalForNewAgents"`
	// SuperviseDelegation keeps work that one agent gives another in the backlog until
	// the board approves it.
	SuperviseDelegation bool `json:"requireBoardApprovalForDelegation"`
	// SuperviseCompletion gives each issue that an agent finishes a last review by the board.
	SuperviseCompletion bool `json:"requireBoardApprovalForCompletion"`
}

// Draft is a new company.
type Draft struct {
	Name        string `json:"name" validate:"filled,name"`
	Description string `json:"description" validate:"prose"`
	// MonthlyBudget is a hard limit for each calendar month. Zero means none.
	MonthlyBudget core.Money `json:"budgetMonthlyCents" validate:"money"`
	Supervision
}

// Patch edits a company. Nil fields stay as they are.
type Patch struct {
	Name          *string     `json:"name,omitzero" validate:"omitnil,filled,name"`
	Description   *string     `json:"description,omitzero" validate:"omitnil,prose"`
	Status        *Status     `json:"status,omitzero" validate:"omitnil,oneof=active paused archived"`
	MonthlyBudget *core.Money `json:"budgetMonthlyCents,omitzero" validate:"omitnil,money"`
	MaxRuns       *int        `json:"maxConcurrentRuns,omitzero" validate:"omitnil,min=0,max=10000"`
	DigestTime    *string     `json:"digestTime,omitzero" validate:"omitnil,datetime=15:04"`
	Timezone      *string     `json:"timezone,omitzero" validate:"omitnil,filled,name"`
	// Only an owner may change the supervision.
	SuperviseHires      *bool `json:"requireBoardApprovalForNewAgents,omitzero"`
	SuperviseDelegation *bool `json:"requireBoardApprovalForDelegation,omitzero"`
	SuperviseCompletion *bool `json:"requireBoardApprovalForCompletion,omitzero"`
}

// Query selects companies, oldest first.
type Query struct {
	core.Page[core.CompanyID]
	// Member selects the companies of whose board this person is a member.
	Member      core.UserID    `json:"-"`
	CompanyID   core.CompanyID `json:"-"`
	IssuePrefix string         `json:"-"`
	// Complete leaves out the companies that have a batch of [ImportKind] or [PurgeKind].
	Complete bool `json:"-"`
}

// Store is what this package needs of a store.
type Store interface {
	approval.Store
	secret.Store
	Companies() core.Table[core.CompanyID, Company, Query]
	Members() core.Table[core.ID[Member], Member, MemberQuery]
	Goals() core.Table[core.GoalID, Goal, GoalQuery]
	Projects() core.Table[core.ProjectID, Project, ProjectQuery]
	Provenances() core.Table[core.CompanyID, Provenance, core.Page[core.CompanyID]]
	// Purge deletes a bounded number of the rows of the transaction's company, from cursor on. The
	// company itself, its members, scheduled tasks and batches go with the call that reports done. The
	// audit log stays.
	Purge(ctx context.Context, cursor PurgeCursor) (next PurgeCursor, done bool, err error)
}

// PurgeCursor is where a purge continues. The zero PurgeCursor is its start.
type PurgeCursor struct {
	Table string
	After core.ID[PurgeCursor]
}

// The kinds of [kernel.Bulk] change that create and delete a company. Lists leave it out meanwhile.
const (
	ImportKind = "company.import"
	PurgeKind  = "company.purge"
)

// Changed is emitted when a company was created (Before is zero) or edited.
type Changed struct{ Before, After Company }

// Deleting is emitted when the transaction's company is about to be deleted.
type Deleting struct{}

// AgentDeleted is emitted when an agent is gone.
type AgentDeleted struct{ ID core.AgentID }

// Service manages companies.
type Service struct {
	k       *kernel.Kernel
	store   Store
	budgets BudgetSetter
	secrets secretPurger
	purge   kernel.Bulk[struct{}, PurgeCursor]
}

// NewService returns the Service of an engine, and adds the authorization check for board members.
func NewService(k *kernel.Kernel, store Store, budgets BudgetSetter, secrets secretPurger) *Service {
	s := &Service{k: k, store: store, budgets: budgets, secrets: secrets}
	s.purge = kernel.NewBulk(k, PurgeKind, nil, s.purgeFrom)
	k.AddAuthorizationCheck(s.authorizeMember)
	return s
}

func (c Company) entity() kernel.Entity { return kernel.Entity{Type: "company", ID: c.ID.String()} }

// Create makes a company whose owner is the calling operator.
func (s *Service) Create(ctx context.Context, d Draft) (c Company, err error) {
	// The instance's lock keeps prefixes unique.
	err = s.k.Update(ctx, core.CompanyID{}, kernel.AccessOwner, func(instance *kernel.Tx) error {
		by := instance.Actor
		c, err = kernel.Write(instance.As(core.System()), s.k, core.NewID[core.CompanyID](), kernel.AccessOwner, d, func(tx *kernel.Tx) (Company, error) {
			return s.create(tx.As(by), instance, d)
		})
		return err
	})
	if err != nil {
		return Company{}, err
	}
	return c, nil
}

func (s *Service) create(tx, instance *kernel.Tx, d Draft) (Company, error) {
	prefix, err := s.findFreePrefix(instance, d.Name)
	if err != nil {
		return Company{}, err
	}
	c := Company{
		Record: kernel.RecordWithID(tx, tx.Company),
		Name:   strings.TrimSpace(d.Name), Description: d.Description, Status: Active, IssuePrefix: prefix, Supervision: d.Supervision,
		DigestTime: "08:00", Timezone: "UTC",
	}
	s.store.Companies().Put(tx, c)
	if tx.Actor.IsPerson() {
		s.store.Members().Put(tx, newMember(tx, tx.Actor.User, Owner))
	}
	tx.AppendAuditEvent("company.created", c.entity(), kernel.Attrs{"name": c.Name})
	if err := tx.Emit(Changed{After: c}); err != nil {
		return c, err
	}
	return c, s.budgets.SetMonthlyBudget(tx, core.AgentID{}, d.MonthlyBudget)
}

// Get returns a company.
func (s *Service) Get(ctx context.Context, id core.CompanyID) (Company, error) {
	if err := s.k.AuthorizeQuery(ctx, id, kernel.AccessRead, nil); err != nil {
		return Company{}, err
	}
	return s.store.Companies().Get(ctx, id)
}

// List returns the companies that the calling person can see.
func (s *Service) List(ctx context.Context, page core.Page[core.CompanyID]) ([]Company, error) {
	a, err := core.ActorFrom(ctx)
	if err != nil {
		return nil, err
	}
	if a.IsAgentOrPlugin() {
		return nil, core.Errorf(core.ErrForbidden, "only the board may list companies")
	}
	q := Query{Page: page, CompanyID: a.Company, Complete: true}
	if !a.Operator {
		q.Member = a.User
	}
	if err := core.Validate(q); err != nil {
		return nil, err
	}
	return s.store.Companies().List(ctx, q)
}

// Update edits a company. Leaving the active status stops its live runs; their
// work resumes when it is active again.
func (s *Service) Update(ctx context.Context, id core.CompanyID, p Patch) (Company, error) {
	return kernel.Write(ctx, s.k, id, kernel.AccessAdmin, p, func(tx *kernel.Tx) (Company, error) {
		before, err := s.store.Companies().Get(tx, id)
		if err != nil {
			return before, err
		}
		c, changes := before, core.Changes{}
		kernel.Set(changes, "name", &c.Name, p.Name)
		kernel.Set(changes, "description", &c.Description, p.Description)
		kernel.Set(changes, "status", &c.Status, p.Status)
		kernel.Set(changes, "requireBoardApprovalForNewAgents", &c.SuperviseHires, p.SuperviseHires)
		kernel.Set(changes, "requireBoardApprovalForDelegation", &c.SuperviseDelegation, p.SuperviseDelegation)
		kernel.Set(changes, "requireBoardApprovalForCompletion", &c.SuperviseCompletion, p.SuperviseCompletion)
		kernel.Set(changes, "maxConcurrentRuns", &c.MaxRuns, p.MaxRuns)
		kernel.Set(changes, "digestTime", &c.DigestTime, p.DigestTime)
		kernel.Set(changes, "timezone", &c.Timezone, p.Timezone)
		if _, err = cron.Zone("timezone", c.Timezone); err == nil && c.Supervision != before.Supervision {
			_, err = s.k.Authorize(tx, id, kernel.AccessOwner)
		}
		if err == nil && p.MonthlyBudget != nil {
			err = s.budgets.SetMonthlyBudget(tx, core.AgentID{}, *p.MonthlyBudget)
		}
		if err != nil || len(changes) == 0 {
			return c, err
		}
		c.UpdatedAt = tx.Now
		s.store.Companies().Put(tx, c)
		tx.AppendAuditEvent("company.updated", c.entity(), changes)
		return c, tx.Emit(Changed{before, c})
	})
}

// Delete removes a company and everything in it but its audit log. It is rejected while a run is live.
func (s *Service) Delete(ctx context.Context, id core.CompanyID) error {
	var destroySecrets func(context.Context)
	_, err := kernel.Write(ctx, s.k, id, kernel.AccessOwner, nil, func(tx *kernel.Tx) (Company, error) {
		c, err := s.store.Companies().Get(tx, id)
		if err != nil {
			return c, err
		}
		if err := tx.Emit(Deleting{}); err != nil {
			return c, err
		}
		if destroySecrets, err = s.secrets.PrepareSecretPurge(tx); err != nil {
			return c, err
		}
		tx.AppendAuditEvent("company.deleted", c.entity(), kernel.Attrs{"name": c.Name})
		return c, s.purgeFrom(tx, struct{}{}, PurgeCursor{})
	})
	if err == nil {
		destroySecrets(ctx)
	}
	return err
}

func (s *Service) purgeFrom(tx *kernel.Tx, _ struct{}, cursor PurgeCursor) error {
	next, done, err := s.store.Purge(tx, cursor)
	if err != nil || done {
		return err
	}
	return s.purge.Defer(tx, struct{}{}, []PurgeCursor{next})
}
