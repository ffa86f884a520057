// Package demo is the company of "paperclip serve --demo". Its agents are scripts in this
// process: they use the engine as real agents do, but their output and their costs are made up.
package demo

import (
	"context"
	"errors"
	"fmt"
	"os/exec"
	"sync/atomic"
	"time"

	"github.com/paperclip/paperclip"
	"github.com/paperclip/paperclip/adapter"
	"github.com/paperclip/paperclip/company"
	"github.com/paperclip/paperclip/core"
)

// retention is the age at which the engine's daily pruning takes a run's log.
const retention = time.Hour

// Demo is the adapter and the plugin of one engine.
type Demo struct {
	eng *paperclip.Engine
	// lockedOut is the issue whose first run fails, so that the board has a failure to look into.
	lockedOut core.IssueID
	failed    atomic.Bool
	// planned counts the stories that have been considered.
	planned atomic.Int64
}

// Configure makes the demo's adapter the only one of c, adds its plugin, lets the
// engine start no process, and keeps the logs of runs only briefly.
func Configure(c *paperclip.Config) *Demo {
	d := &Demo{}
	c.Adapters = []paperclip.Adapter{scriptedAdapter{d}}
	c.Plugins = append(c.Plugins, standup())
	c.CheckCommands, c.Workspaces, c.Sandbox, c.Retention = false, false, noProcesses{}, retention
	return d
}

// noProcesses is a sandbox that rejects every program, such as a plugin that an operator installs.
type noProcesses struct{}

func (noProcesses) Check() error { return nil }

func (noProcesses) Start(*exec.Cmd, adapter.Access) error {
	return adapter.Fail(adapter.Launch, "a demo starts no programs")
}

// Seed creates the company in an engine that was made of the configuration, and has not been
// started. The context's actor must be an operator, for whom some of the work then waits.
func (d *Demo) Seed(ctx context.Context, eng *paperclip.Engine) (company.Company, error) {
	d.eng = eng
	board, err := core.ActorFrom(ctx)
	if err != nil {
		return company.Company{}, err
	}
	// A plugin can be enabled only once a start has installed it.
	if err := errors.Join(eng.Start(ctx), eng.Stop(ctx)); err != nil {
		return company.Company{}, err
	}
	s := newSeeder(ctx, eng, board.User)
	for _, step := range []func(){s.createCompany, s.hireAgents, s.createGoals, s.createRoutines, s.createIssues, s.addIssueContent, s.askBoard, s.createInteractions, s.recordCosts} {
		step()
		if s.err != nil {
			return company.Company{}, fmt.Errorf("seeding the demo: %w", s.err)
		}
	}
	d.lockedOut = s.issues["audit"]
	return eng.Companies.Get(ctx, s.company)
}
