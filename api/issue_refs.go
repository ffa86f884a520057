package api

import (
	"slices"

	"github.com/paperclip/paperclip/core"
	"github.com/paperclip/paperclip/internal/sliceutil"
	"github.com/paperclip/paperclip/issue"
)

// issueRefMap holds issue references by id.
type issueRefMap map[core.IssueID]issue.Ref

// lookupAll returns those of some issues that r holds, in order. It is never nil.
func (r issueRefMap) lookupAll(ids []core.IssueID) []issue.Ref {
	found := make([]issue.Ref, 0, len(ids))
	for _, id := range ids {
		if ref, ok := r[id]; ok {
			found = append(found, ref)
		}
	}
	return found
}

// lookup returns an issue, or nil if r lacks it.
func (r issueRefMap) lookup(id core.IssueID) *issue.Ref {
	if ref, ok := r[id]; ok {
		return &ref
	}
	return nil
}

func refOf(is issue.Issue) issue.Ref { return issue.Refs([]issue.Issue{is})[0] }

// loadIssueRefs reads some of a company's issues, a page at a time. Zero ids are left out.
func (s *server) loadIssueRefs(c *call, company core.CompanyID, ids []core.IssueID) (issueRefMap, error) {
	found := issueRefMap{}
	for batch := range slices.Chunk(slices.DeleteFunc(sliceutil.Distinct(ids), core.IssueID.IsZero), core.MaxPage) {
		list, err := s.Issues.List(c, issue.Query{Limit: len(batch), CompanyID: company, IDs: batch, IncludeHidden: true})
		if err != nil {
			return nil, err
		}
		for _, is := range list {
			found[is.ID] = refOf(is.Issue)
		}
	}
	return found, nil
}

// loadBlockers reads all that some of a company's issues wait for.
func (s *server) loadBlockers(c *call, company core.CompanyID, list []issue.Summary) (issueRefMap, error) {
	var ids []core.IssueID
	for _, is := range list {
		ids = append(ids, is.BlockedBy...)
	}
	return s.loadIssueRefs(c, company, ids)
}
