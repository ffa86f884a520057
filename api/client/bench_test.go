package client_test

import (
	"testing"

	"github.com/paperclip/paperclip/api/client"
	"github.com/paperclip/paperclip/issue"
)

func BenchmarkRead(b *testing.B) {
	c, ctx := newFixture(b)
	var last issue.Issue
	for range 5000 {
		last = c.kit.Create(issue.Draft{Title: "Work"})
	}
	b.Run("one issue", func(b *testing.B) {
		for b.Loop() {
			must(c.Issues.Get(ctx, last.ID))
		}
	})
	b.Run("5000 issues", func(b *testing.B) {
		for b.Loop() {
			collectAll(c.Issues.List(ctx, issue.Query{Sort: issue.ByID}))
		}
	})
	b.Run("5000 events", func(b *testing.B) {
		for b.Loop() {
			left := 5000
			for e, err := range must(c.Events(ctx, client.EventQuery{After: new(int64(0))})) {
				left--
				if must(e, err).ID > 0 && left == 0 {
					break
				}
			}
		}
	})
}
