package issue

import (
	"context"

	"github.com/paperclip/paperclip/agent"
	"github.com/paperclip/paperclip/core"
	"github.com/paperclip/paperclip/internal/kernel"
	"github.com/paperclip/paperclip/internal/mention"
	"github.com/paperclip/paperclip/internal/sliceutil"
)

// mentions are the agents that a comment names, in order and once each.
type mentions struct{ agents []core.AgentID }

// findMentions parses a comment for the issue id. Callers use it before they take the company's
// lock. A body that is over the size limit, which validation then rejects, is not parsed.
func (s *Service) findMentions(ctx context.Context, id core.IssueID, body string) (*mentions, error) {
	if _, err := core.ActorFrom(ctx); err != nil || !mention.Possible(body) || len(body) > maxCommentBytes {
		return &mentions{}, err
	}
	company, err := s.store.Issues().CompanyOf(ctx, id)
	if err != nil {
		return nil, err
	}
	parsed := mention.Parse(body)
	keys := parsed.Keys()
	agents, err := kernel.ListAll(ctx, s.store.Agents(), func(p core.Page[core.AgentID]) agent.Query {
		return agent.Query{Page: p, CompanyID: company, URLKeys: keys, Brief: true}
	})
	found := sliceutil.Map(mention.Of(agents).Find(parsed), func(m mention.Mention) core.AgentID { return m.Agent })
	return &mentions{sliceutil.Distinct(found)}, err
}
