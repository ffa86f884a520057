package client_test

import (
	"testing"

	"github.com/paperclip/paperclip/issue"
)

func TestHoldIsPreviewedPlacedAndReleased(t *testing.T) {
	c, ctx := newFixture(t)
	root := must(c.Issues.Create(ctx, issue.Draft{Title: "Root"}))
	child := must(c.Issues.Create(ctx, issue.Draft{Title: "Open", ParentID: root.ID}))
	closed := must(c.Issues.Create(ctx, issue.Draft{Title: "Closed", ParentID: root.ID}))
	must(c.Issues.Update(ctx, closed.ID, issue.Patch{Status: issue.Cancelled}))

	preview, expected := must(c.Issues.PreviewHold(ctx, root.ID, "pause")), must(c.kit.Issues.PreviewHold(c.kit.Ctx, root.ID, "pause"))
	assertEqual(t, [][]issue.Ref{preview.Affected, preview.Skipped}, [][]issue.Ref{expected.Affected, expected.Skipped})
	assertEqual(t, []int{len(preview.Affected), len(preview.Skipped)}, []int{2, 1})

	hold := must(c.Issues.PlaceHold(ctx, root.ID, issue.HoldDraft{Mode: "pause", Reason: "Audit"}))
	assertEqual(t, must(c.Issues.Hold(ctx, root.ID, hold.ID)).Reason, "Audit")
	assertEqual(t, must(c.Issues.Pause(ctx, child.ID)).ID, hold.ID)
	countHolds := func(active bool) int {
		return len(collectAll(c.Issues.Holds(ctx, issue.HoldQuery{RootID: root.ID, Mode: "pause", Active: &active})))
	}
	assertEqual(t, []int{countHolds(true), countHolds(false)}, []int{1, 0})

	assertEqual(t, must(c.Issues.ReleaseHold(ctx, root.ID, hold.ID, "Finished")).ReleaseReason, "Finished")
	assertEqual(t, []int{countHolds(true), countHolds(false)}, []int{0, 1})
	assertEqual(t, must(c.Issues.Pause(ctx, child.ID)), nil)
}
