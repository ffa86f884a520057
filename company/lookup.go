package company

import (
	"cmp"
	"context"
	"errors"
	"strings"

	"github.com/paperclip/paperclip/core"
	"github.com/paperclip/paperclip/internal/kernel"
	"github.com/paperclip/paperclip/internal/text"
)

// Named returns the id of the company's project that has a name or a URLKey, in any letter case.
func (s *Projects) Named(ctx context.Context, company core.CompanyID, name string) (core.ProjectID, error) {
	found, err := s.List(ctx, ProjectQuery{CompanyID: company, URLKey: text.Slug(name, "-"), IncludeArchived: true})
	if len(found) == 0 {
		return core.ProjectID{}, cmp.Or[error](err, core.Errorf(core.ErrNotFound, "project %.40q not found", name))
	}
	return found[0].ID, nil
}

// Named returns the company that has an issue prefix, in any letter case. One that the
// actor may not read is not found.
func (s *Service) Named(ctx context.Context, prefix string) (Company, error) {
	if _, err := core.ActorFrom(ctx); err != nil {
		return Company{}, err
	}
	missing := core.Errorf(core.ErrNotFound, "company %.40q not found", prefix)
	prefix = strings.ToUpper(prefix)
	if prefix == "" || takeLetters(prefix, core.MaxName) != prefix {
		return Company{}, missing
	}
	found, err := s.store.Companies().List(ctx, Query{IssuePrefix: prefix})
	if len(found) == 0 {
		return Company{}, cmp.Or[error](err, missing)
	}
	if _, err = s.k.Authorize(ctx, found[0].ID, kernel.AccessRead); errors.Is(err, core.ErrForbidden) {
		err = missing
	}
	if err != nil {
		return Company{}, err
	}
	return found[0], nil
}
