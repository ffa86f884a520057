// Package bulk fills a store with a year of company history, for benchmarks of reads.
package bulk

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"

	"github.com/paperclip/paperclip"
	"github.com/paperclip/paperclip/agent"
	"github.com/paperclip/paperclip/company"
	"github.com/paperclip/paperclip/core"
	"github.com/paperclip/paperclip/issue"
)

// Size is how much to make in all. The companies get equal shares. Each run comes with a
// comment, a ledger line and audit entries.
type Size struct{ Companies, Agents, Issues, Runs int }

// Landmarks name things of the first company.
type Landmarks struct {
	Company core.CompanyID
	// Agent has the most work, and QuietAgent the least.
	Agent, QuietAgent core.AgentID
	// User created a third of the issues. QuietUser is a member who has commented on few.
	User, QuietUser core.UserID
	// Project, Goal and Label have the most issues, and RareLabel the fewest.
	Project          core.ProjectID
	Goal             core.GoalID
	Label, RareLabel issue.LabelID
	// Issue has the most ancestors, and Identifier is its own. Root has the most descendants.
	Issue, Root core.IssueID
	Identifier  string
	// Run is the latest. No run has a log.
	Run core.RunID
	// RareWord is in about three issues, MiddlingWord in one of fifty and CommonWord in most.
	RareWord, MiddlingWord, CommonWord string
}

// Fill adds companies to db, the store of eng, with a history that ends at the engine's
// present time. ctx must act as an operator, who becomes [Landmarks.User]. Agents get the
// engine's default adapter. All open work waits for a person, so an engine starts no run for it.
// A size always gives the same history, apart from ids.
func Fill(ctx context.Context, eng *paperclip.Engine, db paperclip.Store, size Size) (first Landmarks, err error) {
	if size.Companies < 1 || min(size.Agents, size.Issues) < size.Companies || size.Runs < 0 {
		return first, errors.New("bulk: there must be a company, and an agent and an issue for each")
	}
	actor, err := core.ActorFrom(ctx)
	if err != nil {
		return first, err
	}
	err = loading(ctx, db, func() error {
		for i := range size.Companies {
			share := func(total int) int { return (total + size.Companies - 1 - i) / size.Companies }
			f := &firm{db: db, rand: rand.New(rand.NewPCG(1, uint64(i))), now: eng.Clock().Now().UTC(), issues: share(size.Issues), runs: share(size.Runs)}
			f.User, f.QuietUser = actor.User, "auditor"
			if err := f.found(ctx, eng, share(size.Agents)); err != nil {
				return err
			}
			if err := f.live(ctx); err != nil {
				return err
			}
			if i == 0 {
				first = f.Landmarks
			}
		}
		return nil
	})
	return first, err
}

// found creates the company with its people, agents, goals, projects and labels.
func (f *firm) found(ctx context.Context, eng *paperclip.Engine, agents int) error {
	c, err := eng.Companies.Create(ctx, company.Draft{Name: f.title(2), MonthlyBudget: 100_000_000 * core.Cent})
	if err != nil {
		return err
	}
	f.Company, f.prefix = c.ID, c.IssuePrefix
	return eng.InTx(ctx, c.ID, func(ctx context.Context) error {
		_, err := eng.Companies.SetMember(ctx, c.ID, company.Seat{UserID: f.QuietUser, Role: "member"})
		errs := []error{err}
		for i := range agents {
			d := agent.Draft{CompanyID: c.ID, Name: "Chief", Role: agent.CEO, Capabilities: f.prose(12), MonthlyBudget: 10_000_000 * core.Cent}
			if i > 0 {
				d.Name, d.Role, d.ReportsTo = fmt.Sprint("Engineer ", i), "engineer", f.agents[(i-1)/6].ID
			}
			a, err := eng.Agents.Create(ctx, d)
			f.agents, errs = append(f.agents, a), append(errs, err)
		}
		for range 4 {
			g, err := eng.Goals.Create(ctx, company.GoalDraft{CompanyID: c.ID, Title: f.title(5), Level: "team", Status: "active"})
			f.goals, errs = append(f.goals, g.ID), append(errs, err)
		}
		for i := range 12 {
			p, err := eng.Projects.Create(ctx, company.ProjectDraft{CompanyID: c.ID, Name: f.title(2), Status: "in_progress", Goals: []core.GoalID{f.goals[i%len(f.goals)]}})
			f.projects, errs = append(f.projects, p), append(errs, err)
		}
		for _, name := range []string{"bug", "feature", "chore", "docs", "support", "design", "security", "legal"} {
			l, err := eng.Issues.CreateLabel(ctx, issue.LabelDraft{CompanyID: c.ID, Name: name, Color: fmt.Sprintf("#%06x", f.rand.IntN(1<<24))})
			f.labels, errs = append(f.labels, l.ID), append(errs, err)
		}
		f.Agent, f.QuietAgent, f.Project, f.Goal = f.agents[0].ID, f.agents[agents-1].ID, f.projects[0].ID, f.goals[0]
		f.Label, f.RareLabel = f.labels[0], f.labels[len(f.labels)-1]
		f.RareWord, f.MiddlingWord, f.CommonWord = "zeppelin", "turbine", word(0)
		return errors.Join(errs...)
	})
}
