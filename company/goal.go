package company

import (
	"cmp"
	"context"
	"slices"

	"github.com/paperclip/paperclip/core"
	"github.com/paperclip/paperclip/internal/kernel"
)

// Limits on a company's goals.
const (
	MaxGoals     = 10_000
	MaxGoalDepth = 16
)

// GoalLevel says how wide a goal is. An initiative is a goal with goals under it.
type GoalLevel string

// The levels.
const (
	CompanyLevel GoalLevel = "company"
	TeamLevel    GoalLevel = "team"
	AgentLevel   GoalLevel = "agent"
	TaskLevel    GoalLevel = "task"
)

// GoalStatus is how far a goal has come.
type GoalStatus string

// The statuses of a goal.
const (
	GoalPlanned   GoalStatus = "planned"
	GoalActive    GoalStatus = "active"
	GoalAchieved  GoalStatus = "achieved"
	GoalCancelled GoalStatus = "cancelled"
)

// Goal is a node in a company's tree of purposes.
type Goal struct {
	core.Record[core.GoalID]
	Title       string       `json:"title"`
	Description string       `json:"description"`
	Level       GoalLevel    `json:"level"`
	Status      GoalStatus   `json:"status"`
	ParentID    core.GoalID  `json:"parentId"`
	OwnerID     core.AgentID `json:"ownerAgentId"`
}

// GoalDraft is a new goal.
type GoalDraft struct {
	CompanyID   core.CompanyID `json:"-"`
	Title       string         `json:"title" validate:"filled,title"`
	Description string         `json:"description" validate:"prose"`
	// Level defaults to TaskLevel, and Status to GoalPlanned.
	Level    GoalLevel    `json:"level" validate:"omitempty,oneof=company team agent task"`
	Status   GoalStatus   `json:"status" validate:"omitempty,oneof=planned active achieved cancelled"`
	ParentID core.GoalID  `json:"parentId"`
	OwnerID  core.AgentID `json:"ownerAgentId"`
}

// GoalPatch edits a goal. Nil fields stay as they are; a zero id clears.
type GoalPatch struct {
	Title       *string       `json:"title,omitzero" validate:"omitnil,filled,title"`
	Description *string       `json:"description,omitzero" validate:"omitnil,prose"`
	Level       *GoalLevel    `json:"level,omitzero" validate:"omitnil,oneof=company team agent task"`
	Status      *GoalStatus   `json:"status,omitzero" validate:"omitnil,oneof=planned active achieved cancelled"`
	ParentID    *core.GoalID  `json:"parentId,omitzero"`
	OwnerID     *core.AgentID `json:"ownerAgentId,omitzero"`
}

// GoalQuery selects the goals of a company, oldest first.
type GoalQuery struct {
	core.Page[core.GoalID]
	CompanyID core.CompanyID `json:"-"`
	// Parents selects the goals directly under these, and Roots those under none.
	Parents []core.GoalID `json:"-"`
	Roots   bool          `json:"-"`
	// Offset skips goals.
	Offset int `json:"-" validate:"min=0"`
}

// GoalReplaced is emitted when what traced to Old must now trace to New. Old is zero when a
// company gets its first goal, and New when it loses its last.
type GoalReplaced struct{ Old, New core.GoalID }

// Goals manages goals.
type Goals struct {
	k      *kernel.Kernel
	store  Store
	agents agentChecker
}

// NewGoals returns the Goals of an engine.
func NewGoals(k *kernel.Kernel, store Store, agents agentChecker) *Goals {
	return &Goals{k, store, agents}
}

func (g Goal) entity() kernel.Entity { return kernel.Entity{Type: "goal", ID: g.ID.String()} }

// Create adds a goal.
func (s *Goals) Create(ctx context.Context, d GoalDraft) (Goal, error) {
	return kernel.Write(ctx, s.k, d.CompanyID, kernel.AccessWrite, &d, func(tx *kernel.Tx) (Goal, error) {
		g := Goal{
			Record: kernel.NewRecord[core.GoalID](tx), Title: d.Title, Description: d.Description,
			Level: cmp.Or(d.Level, TaskLevel), Status: cmp.Or(d.Status, GoalPlanned), ParentID: d.ParentID, OwnerID: d.OwnerID,
		}
		tx.AppendAuditEvent("goal.created", g.entity(), kernel.Attrs{"title": g.Title})
		return g, s.save(tx, Goal{}, g)
	})
}

// Get returns a goal.
func (s *Goals) Get(ctx context.Context, id core.GoalID) (Goal, error) {
	return kernel.GetAuthorized(ctx, s.k, s.store.Goals(), id, kernel.AccessRead)
}

// List returns a company's goals.
func (s *Goals) List(ctx context.Context, q GoalQuery) ([]Goal, error) {
	return kernel.ListAuthorized(ctx, s.k, s.store.Goals(), q.CompanyID, kernel.AccessRead, q)
}

// Update edits a goal.
func (s *Goals) Update(ctx context.Context, id core.GoalID, p GoalPatch) (Goal, error) {
	return kernel.Edit(ctx, s.k, s.store.Goals(), id, kernel.AccessWrite, &p, func(tx *kernel.Tx, before Goal) (Goal, error) {
		g, changes := before, core.Changes{}
		kernel.Set(changes, "title", &g.Title, p.Title)
		kernel.Set(changes, "description", &g.Description, p.Description)
		kernel.Set(changes, "level", &g.Level, p.Level)
		kernel.Set(changes, "status", &g.Status, p.Status)
		kernel.Set(changes, "parentId", &g.ParentID, p.ParentID)
		kernel.Set(changes, "ownerAgentId", &g.OwnerID, p.OwnerID)
		if len(changes) == 0 {
			return g, nil
		}
		g.UpdatedAt = tx.Now
		tx.AppendAuditEvent("goal.updated", g.entity(), changes)
		return g, s.save(tx, before, g)
	})
}

// Delete removes a goal that has none under it. Its issues and projects pass to
// its parent, or else to the company's default goal.
func (s *Goals) Delete(ctx context.Context, id core.GoalID) (Goal, error) {
	return kernel.Edit(ctx, s.k, s.store.Goals(), id, kernel.AccessAdmin, nil, func(tx *kernel.Tx, g Goal) (Goal, error) {
		s.store.Goals().Delete(tx, id)
		rest, err := s.listAll(tx)
		if err != nil {
			return g, err
		}
		if slices.ContainsFunc(rest, func(child Goal) bool { return child.ParentID == id }) {
			return g, core.Errorf(core.ErrConflict, "goal %v has goals under it; move or delete them first", id)
		}
		tx.AppendAuditEvent("goal.deleted", g.entity(), kernel.Attrs{"title": g.Title})
		if err := s.updateDefaultGoal(tx, rest); err != nil {
			return g, err
		}
		return g, tx.Emit(GoalReplaced{Old: id, New: cmp.Or(g.ParentID, selectDefaultGoal(rest))})
	})
}

func (s *Goals) listAll(tx *kernel.Tx) ([]Goal, error) {
	return kernel.ListAll(tx, s.store.Goals(), func(p core.Page[core.GoalID]) GoalQuery { return GoalQuery{Page: p} })
}

func (s *Goals) save(tx *kernel.Tx, before, g Goal) error {
	if g.OwnerID != before.OwnerID {
		if err := s.agents.CheckAgent(tx, "ownerAgentId", g.OwnerID); err != nil {
			return err
		}
	}
	if _, err := kernel.GetReferenced(tx, s.store.Goals(), "parentId", g.ParentID); err != nil {
		return err
	}
	s.store.Goals().Put(tx, g)
	if before.ID.IsZero() {
		if err := s.checkGoalCount(tx); err != nil {
			return err
		}
	}
	if g.ParentID != before.ParentID {
		if err := s.checkGoalDepth(tx, g); err != nil {
			return err
		}
	}
	goals, err := s.listDefaultCandidates(tx, g)
	if err != nil {
		return err
	}
	return s.updateDefaultGoal(tx, goals)
}

// selectDefaultGoal prefers a goal that is still pursued, then the company level, then
// a root, then an active one, then the oldest.
func selectDefaultGoal(goals []Goal) core.GoalID {
	var best core.GoalID
	bestScore := -1
	for _, g := range goals {
		score := 0
		for _, criterion := range []bool{
			g.Status == GoalPlanned || g.Status == GoalActive, g.Level == CompanyLevel, g.ParentID.IsZero(), g.Status == GoalActive,
		} {
			score <<= 1
			if criterion {
				score++
			}
		}
		if score > bestScore {
			best, bestScore = g.ID, score
		}
	}
	return best
}

func (s *Goals) updateDefaultGoal(tx *kernel.Tx, goals []Goal) error {
	c, err := s.store.Companies().Get(tx, tx.Company)
	was, now := c.DefaultGoalID, selectDefaultGoal(goals)
	if err != nil || was == now {
		return err
	}
	c.DefaultGoalID = now
	s.store.Companies().Put(tx, c)
	if was.IsZero() {
		return tx.Emit(GoalReplaced{New: now})
	}
	return nil
}

func (s *Goals) clearDeletedOwner(tx *kernel.Tx, f AgentDeleted) error {
	goals, err := s.listAll(tx)
	for i := 0; i < len(goals) && err == nil; i++ {
		if goals[i].OwnerID == f.ID {
			_, err = s.Update(tx, goals[i].ID, GoalPatch{OwnerID: &core.AgentID{}})
		}
	}
	return err
}
