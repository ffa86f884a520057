package cli

import (
	"cmp"
	"context"
	"errors"
	"io/fs"
	"os"

	"github.com/spf13/cobra"

	"github.com/paperclip/paperclip/company"
	"github.com/paperclip/paperclip/company/pack"
	"github.com/paperclip/paperclip/core"
)

// importOptions is what the flags of import ask for.
type importOptions struct {
	pack.ImportRequest
	allOn        string
	start, fetch bool
}

func (s *session) importCommand() *cobra.Command {
	var in importOptions
	cmd := s.newCommand("import DIR|ARCHIVE", "Import a company package, as a new company unless --company names one", func(args []string) {
		if in.Preview && (in.start || in.fetch) {
			s.recordError(usageError("--preview changes nothing, so leave out --start and --fetch-skills"))
		}
		files, err := pack.Open(args[0])
		if errors.Is(err, fs.ErrNotExist) {
			err = core.Errorf(core.ErrNotFound, "%v; name a directory with a %s, or an archive of one", err, pack.CompanyFile)
		}
		s.recordError(err)
		if s.companyName != "" {
			in.Target.CompanyID = s.companyID()
		}
		in.Source.Files = files
		if in.allOn != "" {
			in.Adapters = map[string]pack.AdapterOverride{"*": {Type: in.allOn}}
		}
		s.awaitServer()
		result := s.call(s.client().Import, in.ImportRequest)
		if !s.printJSON(result) {
			s.showImport(result.v)
		}
		in.finish(s, result.v)
	})
	f := cmd.Flags()
	f.BoolVar(&in.Preview, "preview", false, "show what would happen, and change nothing")
	f.BoolVar(&in.start, "start", false, "let the imported agents work at once, which may cost money")
	f.BoolVar(&in.fetch, "fetch-skills", false, "download the skills that the package only points at")
	f.BoolVar(&in.KeepTimers, "keep-timers", false, "keep the timers that the package gives its agents")
	f.StringToStringVar(&in.Secrets, "bind", nil, "with --company, fill an input with a secret that it has, as `KEY=SECRET`")
	addStringFlag(s, cmd, &in.Target.Name, "name", "`name` of the new company (default: the package's)", nil)
	addStringFlag(s, cmd, &in.Collision, "collision", "`policy` for a name that the company has: rename (default), skip or replace", completeWords("rename", "skip", "replace"))
	addStringFlag(s, cmd, &in.allOn, "adapter", "put every agent on this `type` of runtime, such as trial", adapterTypes)
	addStringFlag(s, cmd, &in.DefaultAdapter, "default-adapter", "`type` of runtime for agents that name none (default claude_local)", adapterTypes)
	return cmd
}

func (s *session) showImport(result pack.ImportResult) {
	var rows [][]any
	add := func(noun string, outcomes ...pack.Outcome) {
		for _, o := range outcomes {
			rows = append(rows, []any{noun, o.Name, o.Action, cmp.Or(o.Reason, o.AdapterType)})
		}
	}
	add("company", result.Company)
	add("agent", result.Agents...)
	add("skill", result.Skills...)
	add("project", result.Projects...)
	add("issue", result.Issues...)
	add("routine", result.Routines...)
	s.printTable("Kind,Name,Action,Detail", rows)
	for _, n := range result.Notes {
		s.printResult("%s", formatCell(n))
	}
}

// finish does what follows an import, and says what is left to do.
func (in *importOptions) finish(s *session, result pack.ImportResult) {
	if in.Preview {
		s.printResult("\nThis was a preview: nothing has changed.")
		return
	}
	s.selectCompany(result.CompanyID)
	if in.fetch {
		api, id := s.client(), s.companyID()
		fetched := s.send(func(ctx context.Context) ([]pack.Fetched, error) { return api.FetchSkills(ctx, id) })
		for _, f := range fetched.v {
			s.printNote("skill %s: %s", formatCell(f.Skill), formatCell(cmp.Or(f.Error, "fetched")))
		}
	}
	isNew, prefix := in.Target.CompanyID.IsZero(), s.company().v.IssuePrefix
	limit := s.company().v.Budget
	switch {
	case isNew && in.start:
		limit = cmp.Or(limit, defaultBudget) // nobody has had the chance to set one
		s.updateCompany(s.companyID(), company.Patch{Status: new(company.Active), MonthlyBudget: &limit})
		s.printResult("\nThe company is running, on %s a month. To give it work:\n  paperclip issue create -C %s \"TITLE\" --wait", limit, prefix)
	case isNew:
		s.printResult("\nThe company is paused. To start it:\n  paperclip company resume %s", prefix)
	case in.start:
		for _, a := range result.Agents {
			if a.Action == pack.Created {
				id, err := core.ParseID[core.AgentID](a.ID)
				s.recordError(err)
				s.call(s.client().Agents.Resume, id)
			}
		}
		s.printResult("\nThe new agents are running. New routines wait for:\n  paperclip routine resume -C %s ROUTINE", prefix)
	default:
		s.printResult("\nThe new agents and routines are paused. To start one:\n  paperclip agent resume -C %s AGENT", prefix)
	}
	if limit == 0 {
		s.printResult("It has no monthly budget. To set one:\n  paperclip budget set -C %s DOLLARS", prefix)
	}
}

func (s *session) exportCommand() *cobra.Command {
	var force bool
	cmd := s.newCommand("export COMPANY DIR", "Write a company as a package, without its secrets", func(args []string) {
		dir := args[1]
		if entries, err := os.ReadDir(dir); len(entries) > 0 && !force {
			s.recordError(core.Errorf(core.ErrConflict, "%s is not empty; name a new directory, or add --force to replace files of the same names", dir))
		} else if !errors.Is(err, fs.ErrNotExist) {
			s.recordError(err)
		}
		result := s.call2(s.client().Export, companyKind().findID(s, args[0]), pack.Selection{}).v
		if s.err == nil {
			s.recordError(result.Files.WriteDir(dir))
		}
		s.printJSON(struct {
			Dir   string      `json:"dir"`
			Files []string    `json:"files"`
			Notes []pack.Note `json:"notes"`
		}{dir, result.Files.Paths(), result.Notes})
		for _, n := range result.Notes {
			s.printResult("%s", formatCell(n))
		}
		s.printResult("Wrote %d files to %s.", len(result.Files), dir)
	})
	cmd.Flags().BoolVar(&force, "force", false, "write into a directory that is not empty; its other files stay")
	return cmd
}
