package cli

import (
	"cmp"
	"slices"

	"github.com/spf13/cobra"

	"github.com/paperclip/paperclip/api/client"
	"github.com/paperclip/paperclip/cmd/paperclip/internal/local"
	"github.com/paperclip/paperclip/company"
	"github.com/paperclip/paperclip/core"
)

// envCompany names the company where no flag does. A run has it.
const envCompany = "PAPERCLIP_COMPANY_ID"

// defaultBudget is the monthly budget of a company that the command line makes.
const defaultBudget = 50 * core.Dollar

func companyKind() resourceKind[client.Company, core.CompanyID] {
	return resourceKind[client.Company, core.CompanyID]{
		noun: "company",
		list: func(s *session, page core.Page[core.CompanyID]) []record[client.Company] {
			return s.collect(s.client().Companies.List, page)
		},
		get: func(s *session, id core.CompanyID) record[client.Company] {
			return s.call(s.client().Companies.Get, id)
		},
		names:  func(c client.Company) []string { return []string{c.Name, c.IssuePrefix} },
		header: "Name,Prefix,Status,Spent this month,Budget",
		row: func(_ *session, r client.Company) []any {
			return []any{r.Name, r.IssuePrefix, r.Status, r.Spent, limitText(r.Budget)}
		},
		more: func(s *session, r client.Company) { s.printQuoted("Description", r.Description) },
	}
}

// company returns the one that was named, or else the only one that is not archived.
func (s *session) company() record[client.Company] {
	if s.current != nil {
		return *s.current
	}
	if name := cmp.Or(s.companyName, local.Getenv(envCompany)); name != "" {
		s.current = new(companyKind().find(s, name))
		return *s.current
	}
	all := companyKind().fetch(s, 0)
	if open := slices.DeleteFunc(slices.Clone(all), func(r record[client.Company]) bool { return r.v.Status == company.Archived }); len(open) > 0 {
		all = open
	}
	switch len(all) {
	case 1:
		s.current = &all[0]
		return all[0]
	case 0:
		s.recordError(core.Errorf(core.ErrNotFound, `there is no company yet; make one with "paperclip init" or "paperclip import"`))
	default:
		s.recordError(usageError("there are several companies; name one with --company or %s:%s", envCompany, companyKind().candidates(all)))
	}
	return record[client.Company]{}
}

func (s *session) companyID() core.CompanyID { return s.company().v.ID }

func (s *session) updateCompany(id core.CompanyID, patch company.Patch) record[client.Company] {
	return s.call2(s.client().Companies.Update, id, patch)
}

// selectCompany makes id the company whose agents and issues are meant.
func (s *session) selectCompany(id core.CompanyID) {
	if s.current == nil || s.current.v.ID != id {
		s.current, s.companyName = nil, id.String()
	}
}

func (s *session) companyCommands() *cobra.Command {
	k := companyKind()
	named := func(args []string) record[client.Company] {
		s.companyName = cmp.Or(args[0], s.companyName)
		return s.company()
	}
	setStatus := func(verb, short string, status company.Status) *cobra.Command {
		return s.newCommand(verb+" [COMPANY]", short, func(args []string) {
			k.show(s, s.updateCompany(named(args).v.ID, company.Patch{Status: &status}))
		})
	}

	draft := company.Draft{MonthlyBudget: defaultBudget}
	create := s.newCommand("create NAME", "Create a company", func(args []string) {
		draft.Name = args[0]
		k.show(s, s.call(s.client().Companies.Create, draft))
	})
	create.Flags().StringVar(&draft.Description, "description", "", "what the company is for")
	budgetFlag(create, &draft.MonthlyBudget)

	var patch company.Patch
	update := s.newCommand("update [COMPANY]", "Change a company", func(args []string) { k.show(s, s.updateCompany(named(args).v.ID, patch)) })
	addOptionalFlag(update, &patch.Name, "name", "a new `name`")
	addOptionalFlag(update, &patch.Description, "description", "a new `text`")

	return newGroup("company", "List, create and pause companies",
		k.listCommand(s, "List companies", nil), create, update,
		s.newCommand("get [COMPANY]", "Show a company", func(args []string) { k.printDetail(s, named(args)) }),
		setStatus("pause", "Start no more runs in a company", company.Paused),
		setStatus("resume", "Let a company work again", company.Active),
		k.actionCommand(s, "archive", "Put a company away, and keep its records", func(id core.CompanyID) record[client.Company] {
			return s.updateCompany(id, company.Patch{Status: new(company.Archived)})
		}),
		k.deleteCommand(s, "Delete a company and all its records", func(id core.CompanyID) record[struct{}] {
			return s.exec(s.client().Companies.Delete, id)
		}),
	)
}
