package client

import (
	"context"
	"iter"

	"github.com/paperclip/paperclip/core"
	"github.com/paperclip/paperclip/issue"
)

type holdPreview struct {
	Issues []struct {
		issue.Ref
		Skipped bool `json:"skipped"`
	} `json:"issues"`
	Runs []struct {
		ID core.RunID `json:"id"`
	} `json:"activeRuns"`
}

// PreviewHold returns what a hold on the subtree of root would affect, and changes nothing.
func (s Issues) PreviewHold(ctx context.Context, root core.IssueID, mode issue.HoldMode) (issue.HoldPreview, error) {
	response, err := post[holdPreview](ctx, s.c, formatPath("/issues/%s/tree-control/preview", root), issue.HoldDraft{Mode: mode})
	var preview issue.HoldPreview
	for _, is := range response.Issues {
		if is.Skipped {
			preview.Skipped = append(preview.Skipped, is.Ref)
		} else {
			preview.Affected = append(preview.Affected, is.Ref)
		}
	}
	for _, run := range response.Runs {
		preview.Runs = append(preview.Runs, run.ID)
	}
	return preview, err
}

// PlaceHold pauses, resumes, cancels or restores the subtree of root.
func (s Issues) PlaceHold(ctx context.Context, root core.IssueID, d issue.HoldDraft) (issue.Hold, error) {
	response, err := post[struct {
		Hold issue.Hold `json:"hold"`
	}](ctx, s.c, formatPath("/issues/%s/tree-holds", root), d)
	return response.Hold, err
}

type holdQuery struct {
	core.Page[issue.HoldID]
	Mode   issue.HoldMode `json:"mode"`
	Status string         `json:"status"`
}

// Holds returns the holds that were placed on q.RootID.
func (s Issues) Holds(ctx context.Context, q issue.HoldQuery) iter.Seq2[issue.Hold, error] {
	query := holdQuery{Page: q.Page, Mode: q.Mode}
	if q.Active != nil {
		query.Status = "released"
		if *q.Active {
			query.Status = "active"
		}
	}
	return listByID[issue.Hold](ctx, s.c, formatPath("/issues/%s/tree-holds", q.RootID), query)
}

// Hold returns a hold that was placed on root.
func (s Issues) Hold(ctx context.Context, root core.IssueID, id issue.HoldID) (issue.Hold, error) {
	return get[issue.Hold](ctx, s.c, formatPath("/issues/%s/tree-holds/%s", root, id))
}

// ReleaseHold ends a hold that was placed on root.
func (s Issues) ReleaseHold(ctx context.Context, root core.IssueID, id issue.HoldID, reason string) (issue.Hold, error) {
	return post[issue.Hold](ctx, s.c, formatPath("/issues/%s/tree-holds/%s/release", root, id), object{"reason": reason})
}

// Pause returns the active pause on an issue or on one of its ancestors, or nil.
func (s Issues) Pause(ctx context.Context, id core.IssueID) (*issue.Hold, error) {
	response, err := get[struct {
		Hold *issue.Hold `json:"activePauseHold"`
	}](ctx, s.c, formatPath("/issues/%s/tree-control/state", id))
	return response.Hold, err
}
