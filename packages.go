package paperclip

import (
	"context"

	"github.com/paperclip/paperclip/company/pack"
	"github.com/paperclip/paperclip/core"
	"github.com/paperclip/paperclip/internal/importexport"
)

func (e *Engine) newPorter() importexport.Engine {
	return importexport.New(importexport.Engine{
		Kernel: e.kernel, Store: e.config.Store, Companies: e.Companies, Goals: e.Goals, Projects: e.Projects, Approvals: e.Approvals,
		Secrets: e.Secrets, Agents: e.Agents, Skills: e.Skills, Workspaces: e.Workspaces, Issues: e.Issues, Routines: e.Routines, Budgets: e.Budgets,
	})
}

// Import applies a company package, all or nothing. What it adds is paused, and the result
// says how to resume it. Only an operator may import a new company, and only the board into
// an existing one. Read a preview's notes first: a package can name commands to run.
func (e *Engine) Import(ctx context.Context, req pack.ImportRequest) (pack.ImportResult, error) {
	return e.porter.Import(ctx, req)
}

// Export returns a company as a package, without secrets, variables' values, ids or paths of
// this machine. Only the board may.
func (e *Engine) Export(ctx context.Context, id core.CompanyID, s pack.Selection) (pack.ExportResult, error) {
	return e.porter.Export(ctx, id, s)
}

// FetchSkills downloads the text of skills that are pointers, from their pinned sources.
// A skill that fails stays a pointer, and its result says why. Only the board may.
func (e *Engine) FetchSkills(ctx context.Context, id core.CompanyID, req pack.FetchRequest) ([]pack.Fetched, error) {
	return e.porter.Fetch(ctx, id, req)
}
