package importexport

import (
	"context"

	"github.com/paperclip/paperclip/company"
	"github.com/paperclip/paperclip/company/pack"
	"github.com/paperclip/paperclip/core"
	"github.com/paperclip/paperclip/internal/kernel"
	"github.com/paperclip/paperclip/issue"
)

// maxImmediateBytes bounds the text of the tasks that an import creates in its first transaction.
const maxImmediateBytes = 1 << 20

// bulkChanges are the parts of a large import that follow its first transaction. That one has
// checked every task, and no other write to the company comes between them.
type bulkChanges struct {
	createIssue kernel.Bulk[struct{}, plannedIssue]
	setBlockers kernel.Bulk[struct{}, plannedBlockers]
	// finishNew keeps a new company out of lists until it has been applied.
	finishNew, finishExisting kernel.Bulk[struct{}, completion]
}

const importIntoKind = "company.import_into"

type plannedIssue struct {
	ID    core.IssueID
	Draft issue.Draft
}

type plannedBlockers struct {
	ID        core.IssueID
	BlockedBy []core.IssueID
}

// completion is the last step of an import.
type completion struct {
	// Supervision is that of a new company, or nil.
	Supervision *company.Supervision
	Summary     importSummary
}

// importSummary is the details of the audit entry "company.imported".
type importSummary struct {
	Agents   int    `json:"agents"`
	Package  string `json:"package"`
	Projects int    `json:"projects"`
	Skills   int    `json:"skills"`
	Tasks    int    `json:"tasks"`
}

// New returns e ready for use. Call it once, while the engine is assembled.
func New(e Engine) Engine {
	e.bulk = bulkChanges{
		createIssue:    kernel.NewBulk(e.Kernel, "import.create_issue", nil, e.createIssue),
		setBlockers:    kernel.NewBulk(e.Kernel, "import.set_blockers", e.preloadBlocked, e.setBlockers),
		finishNew:      kernel.NewBulk(e.Kernel, company.ImportKind, nil, e.completeImport),
		finishExisting: kernel.NewBulk(e.Kernel, importIntoKind, nil, e.completeImport),
	}
	return e
}

// FinishImports completes the imports into existing companies that a crash has interrupted.
func (e Engine) FinishImports(ctx context.Context) error {
	batches, err := kernel.ListAll(ctx, e.Store.Batches(), func(p core.Page[core.ID[core.Batch]]) core.BatchQuery {
		return core.BatchQuery{Page: p, Kind: importIntoKind}
	})
	for _, batch := range batches {
		if err := e.Kernel.FinishBatches(ctx, batch.CompanyID); err != nil {
			return err
		}
	}
	return err
}

// selectDeferredTasks returns the tasks to create after the first transaction: none of a small
// package, and of a large one all but the ancestors of routines, which must exist before those.
func selectDeferredTasks(tasks map[string]*pack.Task) map[string]bool {
	deferred, size := map[string]bool{}, 0
	for slug, t := range tasks {
		deferred[slug] = true
		size += len(t.Body)
	}
	if len(tasks) <= kernel.BatchSize && size <= maxImmediateBytes {
		return nil
	}
	for _, t := range tasks {
		for parent := t.Parent; t.Recurring && deferred[parent]; parent = tasks[parent].Parent {
			delete(deferred, parent)
		}
	}
	return deferred
}

func (e Engine) createIssue(tx *kernel.Tx, _ struct{}, p plannedIssue) error {
	return discardValue(issue.CreateWithID(tx, e.Issues, p.ID, p.Draft))
}

func (e Engine) preloadBlocked(ctx context.Context, planned []plannedBlockers) error {
	var ids []core.IssueID
	for _, p := range planned {
		ids = append(ids, p.ID)
	}
	return e.Store.Issues().Preload(ctx, ids)
}

func (e Engine) setBlockers(tx *kernel.Tx, _ struct{}, p plannedBlockers) error {
	return discardValue(e.Issues.Update(tx, p.ID, issue.Patch{BlockedBy: &p.BlockedBy}))
}

func (e Engine) completeImport(tx *kernel.Tx, _ struct{}, c completion) error {
	if s := c.Supervision; s != nil { // last, since it would hold up the hires
		patch := company.Patch{SuperviseHires: &s.SuperviseHires, SuperviseDelegation: &s.SuperviseDelegation, SuperviseCompletion: &s.SuperviseCompletion}
		if _, err := e.Companies.Update(tx, tx.Company, patch); err != nil {
			return err
		}
	}
	tx.AppendAuditEvent("company.imported", kernel.Entity{Type: "company", ID: tx.Company.String()}, c.Summary)
	return nil
}
