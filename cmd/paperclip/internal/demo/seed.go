package demo

import (
	"cmp"
	"context"
	"encoding/json"
	"time"

	"github.com/paperclip/paperclip"
	"github.com/paperclip/paperclip/adapter"
	"github.com/paperclip/paperclip/agent"
	"github.com/paperclip/paperclip/agent/skill"
	"github.com/paperclip/paperclip/company"
	"github.com/paperclip/paperclip/company/secret"
	"github.com/paperclip/paperclip/core"
	"github.com/paperclip/paperclip/heartbeat/routine"
	"github.com/paperclip/paperclip/issue"
	"github.com/paperclip/paperclip/plugin"
)

// The agents.
const (
	ceo        = "CEO"
	cto        = "CTO"
	cmo        = "CMO"
	pm         = "Product Manager"
	lead       = "Engineering Lead"
	backend    = "Backend Engineer"
	frontend   = "Frontend Engineer"
	devops     = "DevOps Engineer"
	qa         = "QA Engineer"
	designer   = "Designer"
	writer     = "Content Writer"
	researcher = "Researcher"
)

// The projects.
const (
	billing  = "Billing"
	mobile   = "Mobile App"
	platform = "Platform"
	launch   = "Launch"
)

// The people on the board, beside the operator.
const (
	finance core.UserID = "finance"
	auditor core.UserID = "auditor"
)

const skillName = "release-checklist"

// seedAgents lists each agent after its manager.
var seedAgents = []struct {
	name, manager       string
	role                agent.Role
	title, capabilities string
	config              config
}{
	{ceo, "", agent.CEO, "Chief Executive Officer", "Sets the strategy and answers to the board.", config{Model: large, Delegates: true}},
	{cto, ceo, "cto", "Chief Technology Officer", "Owns the architecture, reliability and security.", config{Model: large, Delegates: true, RunSeconds: 20}},
	{cmo, ceo, "cmo", "Chief Marketing Officer", "Owns the launch, the website and the brand.", config{Model: medium, Delegates: true, RunSeconds: 20}},
	{pm, ceo, "pm", "Head of Product", "Turns feedback into the next piece of work.", config{Model: small, RunSeconds: 20}},
	{lead, cto, "engineer", "Lead of the product team", "Splits features up and checks the results.", config{Model: medium, Delegates: true, RunSeconds: 20}},
	{backend, lead, "engineer", "API and data", "Go, Postgres and payment providers.", config{Model: large, RunSeconds: 32, Focus: "correct sums"}},
	{frontend, lead, "engineer", "Web and mobile", "Interfaces for browsers and phones.", config{Model: medium, RunSeconds: 30, Focus: "accessibility"}},
	{devops, cto, "devops", "Infrastructure", "Builds, deploys, backups and alerts.", config{Model: medium, RunSeconds: 30}},
	{qa, cto, "qa", "Quality", "Reviews changes and tries to break them.", config{Model: small, Focus: "edge cases"}},
	{designer, cmo, "designer", "Product and brand design", "Layouts, illustrations and prototypes.", config{Model: medium, RunSeconds: 30}},
	{writer, cmo, agent.General, "Guides and emails", "Writes what customers read.", config{Model: small, RunSeconds: 30, Focus: "plain words"}},
	{researcher, pm, "researcher", "Market research", "Studies customers and competitors.", config{Model: large}},
}

// seeder builds the company. It keeps the first error, and what it has made by name.
type seeder struct {
	*paperclip.Engine
	ctx   context.Context
	board core.UserID
	err   error

	company  core.CompanyID
	token    core.SecretID
	agents   map[string]core.AgentID
	projects map[string]core.ProjectID
	labels   map[string]issue.LabelID
	issues   map[string]core.IssueID
}

func newSeeder(ctx context.Context, eng *paperclip.Engine, board core.UserID) *seeder {
	return &seeder{
		Engine: eng, ctx: ctx, board: board, agents: map[string]core.AgentID{}, projects: map[string]core.ProjectID{},
		labels: map[string]issue.LabelID{}, issues: map[string]core.IssueID{},
	}
}

func (s *seeder) recordError(err error) { s.err = cmp.Or(s.err, err) }

// recordResult is recordError for a call whose result is not needed.
func (s *seeder) recordResult(_ any, err error) { s.recordError(err) }

// as acts as the agent with a name, or for "" as the operator.
func (s *seeder) as(name string) context.Context {
	if name == "" {
		return s.ctx
	}
	return core.WithActor(s.ctx, core.Agent(s.company, s.agents[name], core.RunID{}))
}

// createCompany creates the company, and what its agents and issues refer to.
func (s *seeder) createCompany() {
	co, err := s.Companies.Create(s.ctx, company.Draft{
		Name: "Demo Company", MonthlyBudget: 12_000 * core.Dollar,
		Description: "A made-up maker of invoicing software. Its agents are scripts: no model is called, and no money is spent.",
	})
	s.company = co.ID
	s.recordError(err)
	s.recordResult(s.Companies.SetMember(s.ctx, co.ID, company.Seat{UserID: finance, Role: company.Regular}))
	s.recordResult(s.Companies.SetMember(s.ctx, co.ID, company.Seat{UserID: auditor, Role: company.Viewer}))
	for _, l := range [][2]string{{"bug", "#d1453b"}, {"feature", "#2f7de1"}, {"security", "#8250df"}, {"content", "#1a8f5c"}, {"chore", "#7a828c"}} {
		label, err := s.Issues.CreateLabel(s.ctx, issue.LabelDraft{CompanyID: co.ID, Name: l[0], Color: l[1]})
		s.labels[l[0]] = label.ID
		s.recordError(err)
	}
	token, err := s.Secrets.Create(s.ctx, secret.Draft{CompanyID: co.ID, Name: "deploy-token", Description: "Made up: it opens nothing.", Value: "not-a-real-token"})
	s.token = token.ID
	s.recordError(err)
	s.recordResult(s.Skills.Create(s.ctx, skill.Draft{
		CompanyID: co.ID, Name: skillName, Title: "Release checklist", Description: "Use before anything goes to production.",
		Markdown: "# Release checklist\n\n1. The tests pass on the main branch.\n2. The migration can be undone.\n3. Support knows what changes.\n",
	}))
	s.recordResult(s.Plugins.Enable(s.ctx, co.ID, pluginID, &plugin.Settings{Config: adapter.JSON(standupConfig{Team: co.Name, IncludeBlocked: true})}))
}

func (s *seeder) hireAgents() {
	for _, r := range seedAgents {
		d := agent.Draft{
			CompanyID: s.company, Name: r.name, Role: r.role, Title: r.title, ReportsTo: s.agents[r.manager], Capabilities: r.capabilities,
			AdapterType: adapterType, AdapterConfig: adapter.JSON(r.config),
			Permissions: agent.PermissionsPatch{CanAssignTasks: new(r.config.Delegates || r.name == pm), CanCreateAgents: new(r.name == ceo || r.name == cto)},
		}
		switch r.name {
		case ceo:
			d.Runtime.Heartbeat.Schedules = &[]agent.Schedule{
				{Name: "check-in", Cron: "*/30 * * * *", Payload: json.RawMessage(`{"task":"Look for work that is stuck."}`)},
				{Name: "weekly-review", Cron: "0 9 * * 1", Payload: json.RawMessage(`{"task":"Compare last week with the goals."}`)},
			}
		case pm:
			d.Runtime.Heartbeat = agent.HeartbeatPatch{Enabled: new(true), IntervalSec: new(60), Payload: json.RawMessage(`{"task":"File the next story."}`)}
		case devops:
			d.Skills = []string{skillName}
			d.AdapterConfig = adapter.JSON(struct {
				config
				adapter.Common
			}{r.config, adapter.Common{Env: map[string]adapter.EnvValue{"DEPLOY_TOKEN": {Secret: s.token}}}})
		}
		a, err := s.Agents.Create(s.ctx, d)
		s.agents[r.name] = a.ID
		s.recordError(err)
	}
}

// createGoals sets the goals, and the projects that serve them.
func (s *seeder) createGoals() {
	goal := func(parent core.GoalID, level company.GoalLevel, status company.GoalStatus, owner, title string) core.GoalID {
		g, err := s.Goals.Create(s.ctx, company.GoalDraft{CompanyID: s.company, ParentID: parent, Level: level, Status: status, OwnerID: s.agents[owner], Title: title})
		s.recordError(err)
		return g.ID
	}
	top := goal(core.GoalID{}, company.CompanyLevel, company.GoalActive, ceo, "Help 1,000 small businesses get paid on time")
	product := goal(top, company.TeamLevel, company.GoalActive, lead, "Send an invoice in under a minute")
	uptime := goal(top, company.TeamLevel, company.GoalActive, cto, "Stay up 99.9% of the time")
	growth := goal(top, company.TeamLevel, company.GoalActive, cmo, "Win 200 trials a month")
	phone := goal(product, company.AgentLevel, company.GoalActive, frontend, "Do everything from a phone")
	goal(uptime, company.AgentLevel, company.GoalAchieved, devops, "Deploy without downtime")
	goal(growth, company.AgentLevel, company.GoalPlanned, writer, "Publish a guide every week")

	project := func(name, leader, color string, serves core.GoalID, days time.Duration, description string) {
		p, err := s.Projects.Create(s.ctx, company.ProjectDraft{
			CompanyID: s.company, Name: name, Description: description, Status: company.ProjectInProgress, Goals: []core.GoalID{serves},
			LeadID: s.agents[leader], Color: color, TargetDate: s.Clock().Now().Add(days * day).Format(time.DateOnly),
		})
		s.projects[name] = p.ID
		s.recordError(err)
	}
	project(billing, lead, "#2f7de1", product, 30, "Invoices, payments and taxes.")
	project(mobile, lead, "#8250df", phone, 75, "The app for phones.")
	project(platform, cto, "#1a8f5c", uptime, 120, "Builds, deploys, backups and security.")
	project(launch, cmo, "#d9822b", growth, 21, "The website, the guides and the announcement.")
}

// createRoutines adds the routines.
func (s *seeder) createRoutines() {
	add := func(assignee, project, cron string, t routine.Template) routine.ID {
		t.AssigneeID, t.ProjectID = s.agents[assignee], s.projects[project]
		r, err := s.Routines.Create(s.ctx, routine.Draft{CompanyID: s.company, Template: t})
		s.recordError(err)
		s.recordResult(s.Routines.AddTrigger(s.ctx, r.ID, routine.TriggerDraft{Kind: routine.BySchedule, Cron: &cron}))
		return r.ID
	}
	triage := add(qa, platform, "*/20 * * * *", routine.Template{Title: "Triage new error reports", Description: "Group the new errors, and fix the most frequent."})
	s.recordResult(s.Routines.AddTrigger(s.ctx, triage, routine.TriggerDraft{Kind: routine.ByWebhook, Label: new("Error tracker")}))
	s.recordResult(s.Routines.Fire(s.ctx, triage, routine.Request{}))
	add(writer, launch, "0 8 * * *", routine.Template{Title: "Sum up customer feedback for {{date}}", Description: "Three themes at most, each with a count."})
	add(devops, platform, "0 6 * * 1", routine.Template{Title: "Update dependencies", Priority: issue.Low, Status: routine.Paused})
}
