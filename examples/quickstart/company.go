package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/paperclip/paperclip"
	"github.com/paperclip/paperclip/adapter"
	"github.com/paperclip/paperclip/adapter/claude"
	"github.com/paperclip/paperclip/adapter/process"
	"github.com/paperclip/paperclip/agent"
	"github.com/paperclip/paperclip/budget"
	"github.com/paperclip/paperclip/company"
	"github.com/paperclip/paperclip/core"
	"github.com/paperclip/paperclip/issue"
)

const (
	leadOrders = `You lead the workers who report to you. Split your issue into independent parts, give each to a worker as a
child issue, and exit. When you are woken because they have finished, read each child's document "findings", merge them
into the document "report" on your own issue, and mark it done.`
	workerOrders = `Do your issue yourself. Put the result in its document "findings", and mark it done.
Change files only if the issue asks for that.`
)

// job is a task, and what the agents who do it run on.
type job struct {
	intro string
	task  issue.Draft
	staff agent.Draft
	// budget is the company's, or zero for none.
	budget core.Money
}

func jobFromFlags() (j job, err error) {
	folder, err := filepath.Abs(*dir)
	if err != nil {
		return j, err
	}
	if actual, err := filepath.EvalSymlinks(folder); err == nil { // the sandbox distrusts links
		folder = actual
	}
	switch info, err := os.Stat(folder); {
	case flag.NArg() > 0:
		return j, fmt.Errorf("unexpected argument %q; name a folder with -dir, and put a -task in quotes", flag.Arg(0))
	case err != nil || !info.IsDir():
		return j, fmt.Errorf("-dir: %q is not a folder that can be opened", folder)
	case *agentKind == "survey" && *taskText == "":
		return surveyJob(folder)
	case *agentKind != "claude" || strings.TrimSpace(*taskText) == "":
		return j, errors.New(`either give no -agent and no -task, or give both: -agent claude -task "what to do"`)
	case core.Dollars(*maxUSD) < core.Cent:
		return j, errors.New("-max-usd must be at least 0.01")
	}
	return claudeJob(folder)
}

// surveyJob's agents are this very program, started again in the folder.
func surveyJob(folder string) (job, error) {
	self, err := os.Executable()
	config := process.Config{Command: self, Args: []string{agentArg}, Cwd: folder}
	return job{
		intro: fmt.Sprintf("Surveying %q. The agents only read it, and call no model.", folder),
		task:  issue.Draft{Title: "Survey the folder"},
		staff: agent.Draft{AdapterType: process.Type, AdapterConfig: adapter.JSON(config)},
	}, err
}

func claudeJob(folder string) (j job, err error) {
	config := claude.Config{Command: *claudePath, Cwd: folder}
	if filepath.Base(config.Command) != config.Command { // or it would be relative to the folder
		config.Command, err = filepath.Abs(config.Command)
	}
	return job{
		intro:  fmt.Sprintf("Claude Code works in %q, with a shell. Ctrl-C stops it, and so does spending %s.", folder, core.Dollars(*maxUSD)),
		task:   issue.Draft{Title: fmt.Sprintf("%.80s", strings.Join(strings.Fields(*taskText), " ")), Description: *taskText},
		staff:  agent.Draft{AdapterType: claude.Type, AdapterConfig: adapter.JSON(config)},
		budget: core.Dollars(*maxUSD),
	}, err
}

// firm is a company with one task.
type firm struct {
	*paperclip.Engine
	id core.CompanyID
	// agents has the lead first.
	agents []agent.Agent
	task   core.IssueID
}

// found creates the company with its budget, hires a lead and three workers, and gives the lead the task.
func found(ctx context.Context, eng *paperclip.Engine, j job) (*firm, error) {
	acme, err := eng.Companies.Create(ctx, company.Draft{Name: "Acme"})
	if err != nil {
		return nil, err
	}
	limit := budget.PolicyDraft{CompanyID: acme.ID, Scope: budget.CompanyScope, Window: budget.Lifetime, Amount: j.budget.Cents()}
	if _, err := eng.Budgets.SetPolicy(ctx, limit); err != nil {
		return nil, err
	}
	f := &firm{Engine: eng, id: acme.ID}
	for _, name := range []string{"Lead", "Worker 1", "Worker 2", "Worker 3"} {
		hire := j.staff
		hire.CompanyID, hire.Name, hire.Instructions = acme.ID, name, leadOrders
		if len(f.agents) > 0 {
			hire.ReportsTo, hire.Instructions = f.agents[0].ID, workerOrders
		}
		a, err := eng.Agents.Create(ctx, hire)
		if err != nil {
			return nil, err
		}
		f.agents = append(f.agents, a)
	}
	if err := eng.Agents.Check(ctx, f.agents[0].ID); err != nil {
		if j.staff.AdapterType == claude.Type {
			err = fmt.Errorf("%w\nInstall Claude Code with \"npm install -g @anthropic-ai/claude-code\", or give its path with -claude", err)
		}
		return nil, err
	}
	j.task.CompanyID, j.task.AssigneeID = acme.ID, f.agents[0].ID
	task, err := eng.Issues.Create(ctx, j.task)
	if err != nil {
		return nil, err
	}
	f.task = task.ID
	fmt.Printf("%s\n\n", j.intro)
	return f, nil
}

func (f *firm) name(id core.AgentID) string {
	for _, a := range f.agents {
		if a.ID == id {
			return a.Name
		}
	}
	return "nobody"
}
