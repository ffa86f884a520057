package cli

import (
	"bufio"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/paperclip/paperclip/adapter"
	"github.com/paperclip/paperclip/agent"
	"github.com/paperclip/paperclip/cmd/paperclip/internal/trial"
	"github.com/paperclip/paperclip/company"
	"github.com/paperclip/paperclip/core"
)

// anyModel is a configuration that every coding CLI accepts. Some reject an empty one.
const anyModel = `{"model":"provider/model"}`

// checkInstalled returns nil if a runtime's program is on PATH. It runs nothing.
func (s *session) checkInstalled(a adapter.Adapter) error { return s.checkAdapterConfig(a, anyModel) }

func (s *session) checkAdapterConfig(a adapter.Adapter, config string) error {
	return a.(adapter.Checker).Check(s.ctx, json.RawMessage(config))
}

// initOptions describes the company and the agent that init creates.
type initOptions struct {
	company company.Draft
	agent   agentFlags
	name    string
	// found are the runtimes that are installed.
	found []adapter.Adapter
}

func (s *session) initCommand() *cobra.Command {
	f := initOptions{company: company.Draft{MonthlyBudget: defaultBudget}}
	cmd := s.newCommand("init", "Make a first company and agent", func([]string) {
		s.awaitServer()
		if all := companyKind().fetch(s, 1); len(all) > 0 {
			s.recordError(core.Errorf(core.ErrConflict, `the company %q exists already; add to it with "paperclip agent create", or make another with "paperclip company create"`, all[0].v.Name))
		}
		f.found = slices.DeleteFunc(slices.Clone(s.clis), func(a adapter.Adapter) bool { return s.checkInstalled(a) != nil })
		if s.onTerminal() && !s.json && f.agent.adapter == "" {
			f.promptForMissing(s)
		}
		f.create(s)
	})
	cmd.Flags().StringVar(&f.company.Name, "name", "My Company", "`name` of the company")
	cmd.Flags().StringVar(&f.name, "agent", "CEO", "`name` of its first agent")
	addStringFlag(s, cmd, &f.agent.adapter, "adapter", "`type` of the agent's runtime (default: ask on a terminal, else trial, which is free)", adapterTypes)
	addStringFlag(s, cmd, &f.agent.model, "model", "`name` of the agent's model", nil)
	budgetFlag(cmd, &f.company.MonthlyBudget)
	return cmd
}

// awaitServer waits for a server that is still starting.
func (s *session) awaitServer() {
	for end := time.Now().Add(serverTimeout); time.Now().Before(end); s.waitForNextPoll() {
		if _, err := s.resolveServer(); !errors.Is(err, errNoServer) {
			return
		}
	}
}

func (f *initOptions) promptForMissing(s *session) {
	lines := bufio.NewScanner(s.in)
	ask := func(question, defaultValue string) string {
		s.write(s.errOut, "%s [%s]: ", question, defaultValue)
		if s.err == nil && !lines.Scan() {
			s.recordError(usageError("standard input has no answer to %q, so nothing was made", question))
		}
		return cmp.Or(strings.TrimSpace(lines.Text()), defaultValue)
	}
	f.company.Name = ask("Name of the company", f.company.Name)
	s.printNote("What should its first agent run on?\n  1. %s: built in and free; closes issues without doing their work", trial.Type)
	for i, a := range f.found {
		s.printNote("  %d. %s: found on PATH; uses your login or key, and costs money", i+2, a.Info().Type)
	}
	var choice int
	for s.err == nil && (choice < 1 || choice > len(f.found)+1) {
		choice, _ = strconv.Atoi(ask("Number", "1")) // anything else is asked again
	}
	if choice > 1 && s.err == nil {
		a := f.found[choice-2]
		f.agent.adapter = a.Info().Type
		if f.agent.model == "" && s.checkAdapterConfig(a, "{}") != nil {
			f.agent.model = ask("Model, as provider/model", "")
		}
	}
	for s.err == nil {
		limit, err := parseLimit(ask("Monthly budget in dollars", strings.Replace(limitText(f.company.MonthlyBudget), "no limit", "none", 1)))
		if err == nil {
			f.company.MonthlyBudget = limit
			return
		}
		s.printNote("%v", err)
	}
}

func (f *initOptions) create(s *session) {
	draft := agent.Draft{Name: f.name, Role: agent.CEO, AdapterType: cmp.Or(f.agent.adapter, trial.Type), AdapterConfig: f.agent.adapterConfig(s)}
	co := s.call(s.client().Companies.Create, f.company)
	s.current = &co
	if s.err != nil {
		return
	}
	draft.CompanyID = co.v.ID
	first := s.call(s.client().Agents.Create, draft)
	s.exec(s.client().Agents.Check, first.v.ID)
	if s.err != nil { // so that init can be repeated
		s.err = errors.Join(fmt.Errorf("nothing was made: %w", s.err), s.client().Companies.Delete(s.ctx, co.v.ID))
	}
	s.printJSON(struct {
		CompanyID core.CompanyID `json:"companyId"`
		AgentID   core.AgentID   `json:"agentId"`
	}{co.v.ID, first.v.ID})
	s.printResult("Made the company %s (monthly budget: %s) and its agent %s, on %s.", co.v.Name, limitText(f.company.MonthlyBudget), first.v.Name, draft.AdapterType)
	s.printResult("\nGive it an issue:\n  paperclip issue create \"Say hello\" --wait")
	if draft.AdapterType != trial.Type {
		return
	}
	s.printResult("\nThe trial agent is free, and closes issues without doing their work. For real work:")
	for _, a := range f.found {
		model := ""
		if s.checkAdapterConfig(a, "{}") != nil {
			model = " --model PROVIDER/MODEL"
		}
		s.printResult("  paperclip agent update %s --adapter %s%s", first.v.URLKey, a.Info().Type, model)
	}
	if len(f.found) == 0 {
		s.printResult("  paperclip doctor    (no agent CLI is on PATH; this says how to install one)")
	}
}
