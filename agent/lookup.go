package agent

import (
	"cmp"
	"context"

	"github.com/paperclip/paperclip/core"
	"github.com/paperclip/paperclip/internal/text"
)

// NamelessKey is the URLKey of an agent whose name has no letter or digit.
const NamelessKey = "agent"

// Named returns the id of the company's agent that has a name or a URLKey, in any letter case.
func (s *Service) Named(ctx context.Context, company core.CompanyID, name string) (core.AgentID, error) {
	found, err := s.List(ctx, Query{CompanyID: company, URLKey: text.Slug(name, "-")})
	if len(found) == 0 {
		return core.AgentID{}, cmp.Or[error](err, core.Errorf(core.ErrNotFound, "agent %.40q not found", name))
	}
	return found[0].ID, nil
}
