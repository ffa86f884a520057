package explain

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/paperclip/paperclip/budget"
	"github.com/paperclip/paperclip/company/approval"
	"github.com/paperclip/paperclip/core"
	"github.com/paperclip/paperclip/heartbeat"
	"github.com/paperclip/paperclip/internal/kernel"
	"github.com/paperclip/paperclip/internal/sliceutil"
	"github.com/paperclip/paperclip/issue"
)

// maxDigestItems bounds each list of a digest.
const maxDigestItems = 50

// Digest implements [heartbeat.Service.Digest].
func (ex *Explainer) Digest(ctx context.Context, id core.CompanyID, from time.Time) (d heartbeat.Digest, err error) {
	if err := ex.k.AuthorizeQuery(ctx, id, kernel.AccessRead, nil); err != nil {
		return d, err
	}
	if d.From, err = core.InputTime("from", from); err != nil {
		return d, err
	}
	d.To = ex.k.Now()
	d.From = cmp.Or(d.From, d.To.Add(-24*time.Hour))
	open := issue.ActiveStatuses()
	for _, part := range []struct {
		list *[]issue.Ref
		q    issue.Query
	}{
		{&d.Finished, issue.Query{Statuses: []issue.Status{issue.Done}, CompletedSince: d.From, Sort: issue.ByUpdate}},
		{&d.Stuck, issue.Query{Statuses: open, Escalated: true}},
		{&d.Stuck, issue.Query{Statuses: []issue.Status{issue.Blocked}}},
	} {
		part.q.CompanyID, part.q.Limit, part.q.Brief = id, maxDigestItems, true
		issues, err := ex.store.Issues().List(ctx, part.q)
		if err != nil {
			return d, err
		}
		all := sliceutil.Distinct(append(*part.list, issue.Refs(issues)...))
		*part.list = all[:min(len(all), maxDigestItems)]
	}
	if err := ex.addDigestRequests(ctx, id, &d); err != nil {
		return d, err
	}
	if err := ex.addDigestActions(ctx, id, &d); err != nil {
		return d, err
	}
	totals, err := ex.store.SumCosts(ctx, budget.Query{CompanyID: id, From: d.From, To: d.To}, budget.Overall)
	if len(totals) > 0 {
		d.Spent = totals[0].Amounts
	}
	return d, err
}

func (ex *Explainer) addDigestActions(ctx context.Context, id core.CompanyID, d *heartbeat.Digest) error {
	groups := []heartbeat.ActionGroup{heartbeat.EscalatedGroup, heartbeat.ReviewGroup, heartbeat.ActiveGroup, heartbeat.LinkedBacklogGroup, heartbeat.BacklogGroup}
	pages, err := ex.ActionItemPages(ctx, id, sliceutil.Map(groups, func(g heartbeat.ActionGroup) heartbeat.ActionQuery {
		return heartbeat.ActionQuery{Group: g, Limit: maxDigestItems + 1}
	})...)
	items := slices.Concat(pages...)
	d.Actions, d.MoreActions = items[:min(len(items), maxDigestItems)], len(items) > maxDigestItems
	d.Yours = sliceutil.Map(d.Actions, func(item heartbeat.ActionItem) issue.Ref { return item.Issue })
	return err
}

func (ex *Explainer) addDigestRequests(ctx context.Context, id core.CompanyID, d *heartbeat.Digest) error {
	approvals, err := ex.store.Approvals().List(ctx, approval.Query{
		CompanyID: id, Statuses: []approval.Status{approval.Pending}, Limit: maxDigestItems,
	})
	if err != nil {
		return err
	}
	for _, a := range approvals {
		d.Approvals = append(d.Approvals, heartbeat.PendingRequest{ID: a.ID.String(), Kind: string(a.Type), IssueID: cmp.Or(a.Issues...), Since: a.CreatedAt})
	}
	interactions, err := ex.store.Interactions().List(ctx, issue.InteractionQuery{
		CompanyID: id, Status: issue.Pending, Limit: maxDigestItems,
	})
	for _, in := range interactions {
		d.Interactions = append(d.Interactions, heartbeat.PendingRequest{ID: in.ID.String(), Kind: string(in.Kind), IssueID: in.IssueID, Since: in.CreatedAt})
	}
	return err
}
