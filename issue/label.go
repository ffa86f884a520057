package issue

import (
	"context"
	"strings"

	"github.com/paperclip/paperclip/core"
	"github.com/paperclip/paperclip/internal/kernel"
)

// LabelID names a [Label].
type LabelID = core.ID[labelKind]

type labelKind struct{}

// Label is a tag for a company's issues.
type Label struct {
	core.Record[LabelID]
	Name  string `json:"name"`
	Color string `json:"color"`
}

// LabelDraft is a new label.
type LabelDraft struct {
	CompanyID core.CompanyID `json:"-"`
	// Name must differ from the company's other labels by more than letter case.
	Name string `json:"name" validate:"filled,name"`
	// Color is #rrggbb.
	Color string `json:"color" validate:"required,hexcolor,len=7"`
}

// LabelQuery selects the labels of a company, by name.
type LabelQuery struct {
	core.Page[LabelID]
	CompanyID core.CompanyID `json:"-"`
}

func (l Label) entity() kernel.Entity { return kernel.Entity{Type: "label", ID: l.ID.String()} }

// CreateLabel adds a label.
func (s *Service) CreateLabel(ctx context.Context, d LabelDraft) (Label, error) {
	return kernel.Write(ctx, s.k, d.CompanyID, kernel.AccessWrite, &d, func(tx *kernel.Tx) (Label, error) {
		name := strings.TrimSpace(d.Name)
		l := Label{kernel.RecordWithID(tx, core.DeriveID[LabelID](tx.Company, strings.ToLower(name))), name, d.Color}
		_, taken, err := kernel.Find(tx, s.store.Labels(), l.ID)
		if taken {
			return l, core.Errorf(core.ErrConflict, "name: the label %q exists already", name)
		}
		s.store.Labels().Put(tx, l)
		tx.AppendAuditEvent("label.created", l.entity(), kernel.Attrs{"name": l.Name})
		return l, err
	})
}

// Labels returns a company's labels.
func (s *Service) Labels(ctx context.Context, q LabelQuery) ([]Label, error) {
	return kernel.ListAuthorized(ctx, s.k, s.store.Labels(), q.CompanyID, kernel.AccessRead, q)
}

// DeleteLabel removes a label from the company and from its issues.
func (s *Service) DeleteLabel(ctx context.Context, id LabelID) (Label, error) {
	return kernel.Edit(ctx, s.k, s.store.Labels(), id, kernel.AccessAdmin, nil, func(tx *kernel.Tx, l Label) (Label, error) {
		s.store.Labels().Delete(tx, id)
		tx.AppendAuditEvent("label.deleted", l.entity(), kernel.Attrs{"name": l.Name})
		return l, applyToMatching(tx, s, Query{LabelID: id}, s.bulk.removeLabel, id)
	})
}

func (s *Service) removeLabel(tx *kernel.Tx, label LabelID, id core.IssueID) error {
	return s.applySystemUpdate(tx, id, func(is *Issue, c core.Changes) {
		kernel.SetList(c, "labelIds", &is.Labels, new(without(is.Labels, label)))
	})
}
