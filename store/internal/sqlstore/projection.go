package sqlstore

import (
	"context"

	"github.com/paperclip/paperclip/core"
	"github.com/paperclip/paperclip/issue"
)

// selectColumns reads some columns of all the rows that q selects, in the order of their ids.
func selectColumns[R any, K core.Key, T core.Row, Q paged[K]](ctx context.Context, t *table[K, T, Q], q Q, columns string) ([]R, error) {
	sc := t.s.scope(ctx)
	f, reads := t.buildFilter(sc, q)
	if err := sc.flush(reads...); err != nil {
		return nil, err
	}
	lookup := "TRUE"
	if len(f.indexedPredicates) > 0 && !f.hasIndexPredicate { // every match is read, so any indexed predicate beats the company's index
		lookup, f.hasIndexPredicate = f.takeLookup(0), true
	}
	f.setOrder(false, "id")
	f.unordered = true
	return query[R](ctx, t.s, "SELECT "+columns+" FROM "+t.name+" t WHERE "+lookup+" AND "+f.where()+" ORDER BY "+f.orderBy())
}

func (t *table[K, T, Q]) ListIDs(ctx context.Context, q Q) ([]K, error) {
	return selectColumns[K](ctx, t, q, "id")
}

// ListIssueNodes implements [issue.Store].
func (s *Store) ListIssueNodes(ctx context.Context, q issue.Query) ([]issue.Node, error) {
	issues := s.issues.(*table[core.IssueID, issue.Issue, issue.Query])
	return selectColumns[issue.Node](ctx, issues, q, "id, parent_id, identifier, status, pause_id, live_run_id")
}
