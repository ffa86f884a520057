package storetest

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/paperclip/paperclip/core"
	"github.com/paperclip/paperclip/issue"
	"github.com/paperclip/paperclip/store"
)

func testSearch(t *testing.T, s store.Store) {
	c := newCompany()
	var longest strings.Builder // more different words than a tsvector of Postgres holds
	for i := range 80_000 {
		longest.WriteRune(0x4e00 + rune((i+i*(i/509))%509))
	}
	rows := []issue.Issue{
		{Identifier: "ACM-12", Title: "Café Größe ΟΔΟΣ İstanbul", Description: "See internal/store/load_user.go, ＡＰＩ"},
		{Identifier: "ACM-120", Title: "Cafe\u0301 opens at 12 🚀", Description: "東京都のデータ"},
		{Identifier: "ACM-3", Title: `"quoted" OR it's NEAR(a b) :* \ %_`, Description: "follows acm-12 in 京都, on 2030-01-07"},
		{Identifier: "ACM-4", Description: longest.String() + " zebra"},
		{Identifier: "ACM-5", Title: strings.Repeat("y", 3000), Description: "ภาษาไทย 데이터베이스를"},
	}
	// These come first in the list, so that the others are found through the index rather than on the way.
	for i := range 300 {
		rows = append(rows, issue.Issue{Identifier: fmt.Sprint("FILL", i), Priority: issue.High})
	}
	seedRows(t, s, s.Issues(), newCompany(), []issue.Issue{{Identifier: "OTH-1", Title: "Café zebra"}})
	seedRows(t, s, s.Issues(), c, rows)
	for search, want := range map[string][]int{
		"cafe": {0, 1}, "CAFÉ": {0, 1}, "caf": {0, 1}, "afe": nil, "grosse": {0}, "οδός": {0}, "istanbul": {0}, "api": {0},
		"load_user": {0}, "user": {0}, "store/load_user.go": {0}, "acm-12": {0, 2}, "ACM-120": {1}, "acm-1": nil, "12": {0, 1, 2}, "2030-01": {2},
		"東京": {1}, "京都": {1, 2}, "都": {1, 2}, "東都": nil, "データ": {1}, "テータ": nil, "ไทย": {4}, "데이터베이스": {4}, "🚀": {1}, "🚀\ufe0f": {1},
		`"quoted"`: {2}, "cafe OR quoted": nil, "near(": {2}, "it's": {2}, "%": nil, "_": nil, "'": nil, "caf:* | zebra": nil, "-cafe": {0, 1},
		"zebra": {3}, "zebras": nil, strings.Repeat("y", 400): {4}, "cafe zebra": nil, "opens café": {1},
	} {
		for _, sort := range []issue.Sort{issue.ByID, issue.ByPriority} {
			found, err := s.Issues().List(t.Context(), issue.Query{CompanyID: c, Search: search, Sort: sort, Brief: true, Limit: 5})
			requireNoError(t, err)
			assertEqual(t, fmt.Sprintf("%.30q by %q", search, sort), slices.Sorted(slices.Values(findIndexes(rows, found))), want)
		}
	}
}

// findIndexes returns where in all each of some issues is.
func findIndexes(all, some []issue.Issue) (at []int) {
	for _, is := range some {
		at = append(at, slices.IndexFunc(all, func(other issue.Issue) bool { return other.ID == is.ID }))
	}
	return at
}

func testSearchFollowsChanges(t *testing.T, s store.Store) {
	c, label := newCompany(), core.NewID[issue.LabelID]()
	rows := make([]issue.Issue, 200)
	for i := range rows {
		rows[i].Identifier = fmt.Sprint("A-", i)
	}
	seedRows(t, s, s.Issues(), c, rows)
	is := rows[len(rows)-1]
	comment := issue.Comment{Record: newRecord[core.CommentID](c), IssueID: is.ID, Body: "pear"}
	finds := func(ctx context.Context, q issue.Query, want int) {
		t.Helper()
		for _, q.Reverse = range []bool{false, true} {
			q.CompanyID, q.Sort, q.Limit = c, issue.ByID, 1
			found, err := s.Issues().List(ctx, q)
			requireNoError(t, err)
			assertEqual(t, fmt.Sprint("issues with ", q.Search, q.LabelID), len(found), want)
		}
	}
	after := func(change func(context.Context), want ...string) {
		t.Helper()
		look := func(ctx context.Context) {
			for _, word := range []string{"apple", "pear", "plum"} {
				finds(ctx, issue.Query{Search: word}, strings.Count(strings.Join(want, " "), word))
			}
			finds(ctx, issue.Query{LabelID: label}, strings.Count(strings.Join(want, " "), "label"))
		}
		mustCommit(t, s, c, func(ctx context.Context) { change(ctx); look(ctx) })
		look(t.Context())
	}
	put := func(ctx context.Context) { s.Issues().Put(ctx, is) }

	is.Title = "apple"
	after(func(ctx context.Context) { put(ctx); put(ctx); s.Comments().Put(ctx, comment) }, "apple", "pear")
	is.Status, is.Labels = issue.Done, []issue.LabelID{label}
	after(put, "apple", "pear", "label")
	after(func(ctx context.Context) {
		assertErrorIs(t, "the undone change", s.Update(ctx, c, func(ctx context.Context) error {
			renamed := is
			renamed.Title = "plum"
			s.Issues().Put(ctx, renamed)
			finds(ctx, issue.Query{Search: "plum"}, 1)
			return errRejected
		}), errRejected)
	}, "apple", "pear", "label")
	is.Title, is.Labels, comment.Body = "plum", nil, ""
	after(func(ctx context.Context) { put(ctx); s.Comments().Put(ctx, comment) }, "plum")
	comment.Body = "pear"
	after(func(ctx context.Context) {
		s.Comments().Put(ctx, comment)
		requireNoError(t, s.Comments().DeleteAll(ctx, issue.CommentQuery{IssueID: is.ID}))
	}, "plum")
	after(func(ctx context.Context) { s.Issues().Delete(ctx, is.ID) })
	is.Title = "apple"
	after(put, "apple")
}
