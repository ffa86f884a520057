package issue

import (
	"cmp"
	"context"
	"encoding/json"

	"github.com/paperclip/paperclip/core"
	"github.com/paperclip/paperclip/internal/kernel"
)

// WorkProductID names a [WorkProduct].
type WorkProductID = core.ID[workProductKind]

type workProductKind struct{}

// WorkProduct points to something that was made for an issue, such as a pull request.
type WorkProduct struct {
	core.Record[WorkProductID]
	IssueID   core.IssueID   `json:"issueId"`
	ProjectID core.ProjectID `json:"projectId"`
	RunID     core.RunID     `json:"createdByRunId"`
	WorkProductDraft
}

// WorkProductDraft is a new work product.
type WorkProductDraft struct {
	Type     string `json:"type" validate:"required,oneof=preview_url runtime_service pull_request branch commit artifact document"`
	Provider string `json:"provider" validate:"filled,name"`
	Title    string `json:"title" validate:"filled,title"`
	// URL must be http or https.
	URL        string `json:"url" validate:"omitempty,max=4000,text,http_url"`
	ExternalID string `json:"externalId" validate:"title"`
	// Status defaults to "active", and ReviewState to "none".
	Status      string `json:"status" validate:"omitempty,oneof=active ready_for_review approved changes_requested merged closed failed archived draft"`
	ReviewState string `json:"reviewState" validate:"omitempty,oneof=none needs_board_review approved changes_requested"`
	// IsPrimary is true for at most one of an issue's products of each type.
	IsPrimary    bool            `json:"isPrimary"`
	HealthStatus string          `json:"healthStatus" validate:"name"`
	Summary      string          `json:"summary" validate:"max=20000,text"`
	Metadata     json.RawMessage `json:"metadata" validate:"object"`
}

// WorkProductPatch edits a work product. Nil fields stay as they are. The result
// must be a valid draft.
type WorkProductPatch struct {
	Title        *string         `json:"title,omitzero"`
	URL          *string         `json:"url,omitzero"`
	ExternalID   *string         `json:"externalId,omitzero"`
	Status       *string         `json:"status,omitzero"`
	ReviewState  *string         `json:"reviewState,omitzero"`
	IsPrimary    *bool           `json:"isPrimary,omitzero"`
	HealthStatus *string         `json:"healthStatus,omitzero"`
	Summary      *string         `json:"summary,omitzero"`
	Metadata     json.RawMessage `json:"metadata,omitzero" validate:"object"`
}

// WorkProductQuery selects the work products of an issue, oldest first.
type WorkProductQuery struct {
	core.Page[WorkProductID]
	IssueID core.IssueID `json:"-"`
	// Primary selects the primary ones.
	Primary bool `json:"isPrimary"`
}

// AddWorkProduct attaches a work product to an issue.
func (s *Service) AddWorkProduct(ctx context.Context, id core.IssueID, d WorkProductDraft) (WorkProduct, error) {
	return editIssue(ctx, s, id, &d, func(tx *kernel.Tx, is Issue) (WorkProduct, error) {
		w := WorkProduct{kernel.NewRecord[WorkProductID](tx), id, is.ProjectID, tx.Actor.Run, d}
		tx.AppendAuditEvent("issue.work_product_created", is.Entity(), kernel.Attrs{"workProductId": w.ID, "type": w.Type, "title": w.Title})
		w, err := s.saveWorkProduct(tx, w)
		if err != nil {
			return w, err
		}
		return w, s.markProduced(tx, is)
	})
}

// WorkProducts returns an issue's work products.
func (s *Service) WorkProducts(ctx context.Context, q WorkProductQuery) ([]WorkProduct, error) {
	return listForIssue(ctx, s, q.IssueID, s.store.WorkProducts(), q)
}

// UpdateWorkProduct edits a work product.
func (s *Service) UpdateWorkProduct(ctx context.Context, id WorkProductID, p WorkProductPatch) (WorkProduct, error) {
	return s.editWorkProduct(ctx, id, &p, func(tx *kernel.Tx, is Issue, w WorkProduct) (WorkProduct, error) {
		changes := core.Changes{}
		kernel.Set(changes, "title", &w.Title, p.Title)
		kernel.Set(changes, "url", &w.URL, p.URL)
		kernel.Set(changes, "externalId", &w.ExternalID, p.ExternalID)
		kernel.Set(changes, "status", &w.Status, p.Status)
		kernel.Set(changes, "reviewState", &w.ReviewState, p.ReviewState)
		kernel.Set(changes, "isPrimary", &w.IsPrimary, p.IsPrimary)
		kernel.Set(changes, "healthStatus", &w.HealthStatus, p.HealthStatus)
		kernel.Set(changes, "summary", &w.Summary, p.Summary)
		kernel.SetJSON(changes, "metadata", &w.Metadata, p.Metadata)
		if err := core.Validate(w.WorkProductDraft); err != nil || len(changes) == 0 {
			return w, err
		}
		tx.AppendAuditEvent("issue.work_product_updated", is.Entity(), kernel.Attrs{"workProductId": w.ID, "changes": changes})
		return s.saveWorkProduct(tx, w)
	})
}

// DeleteWorkProduct removes a work product.
func (s *Service) DeleteWorkProduct(ctx context.Context, id WorkProductID) (WorkProduct, error) {
	return s.editWorkProduct(ctx, id, nil, func(tx *kernel.Tx, is Issue, w WorkProduct) (WorkProduct, error) {
		s.store.WorkProducts().Delete(tx, id)
		tx.AppendAuditEvent("issue.work_product_deleted", is.Entity(), kernel.Attrs{"workProductId": w.ID, "title": w.Title})
		return w, nil
	})
}

func (s *Service) editWorkProduct(ctx context.Context, id WorkProductID, input any, fn func(*kernel.Tx, Issue, WorkProduct) (WorkProduct, error)) (WorkProduct, error) {
	return kernel.Edit(ctx, s.k, s.store.WorkProducts(), id, kernel.AccessWrite, input, func(tx *kernel.Tx, w WorkProduct) (WorkProduct, error) {
		return editIssue(tx, s, w.IssueID, nil, func(tx *kernel.Tx, is Issue) (WorkProduct, error) { return fn(tx, is, w) })
	})
}

func (s *Service) saveWorkProduct(tx *kernel.Tx, w WorkProduct) (WorkProduct, error) {
	w.Status, w.ReviewState, w.UpdatedAt = cmp.Or(w.Status, "active"), cmp.Or(w.ReviewState, "none"), tx.Now
	if w.IsPrimary {
		primaries, err := s.store.WorkProducts().List(tx, WorkProductQuery{IssueID: w.IssueID, Primary: true})
		if err != nil {
			return w, err
		}
		for _, other := range primaries {
			if other.Type == w.Type {
				other.IsPrimary = false
				s.store.WorkProducts().Put(tx, other)
			}
		}
	}
	s.store.WorkProducts().Put(tx, w)
	return w, nil
}
