// Package wakecontext builds what an agent is given at the start of a run: why it was woken
// and, in the fat context mode, the state of its company.
package wakecontext

import (
	"cmp"
	"slices"
	"unicode/utf8"

	"github.com/paperclip/paperclip/adapter"
	"github.com/paperclip/paperclip/heartbeat"
	"github.com/paperclip/paperclip/internal/kernel"
	"github.com/paperclip/paperclip/internal/text"
	"github.com/paperclip/paperclip/issue"
)

// Size limits of the wake context, in items or characters.
const (
	maxInlineComments = 8
	maxInlineText     = 4000 // of those comments together
	maxDescription    = 20_000
	maxChildren       = 20
	maxChildSummary   = 500
	maxBlockersShown  = 50
)

// Builder reads a run's context from the store.
type Builder struct{ store heartbeat.Store }

// New returns a Builder that reads from store.
func New(store heartbeat.Store) *Builder { return &Builder{store} }

// BuildWakeContext returns the causes of r with the issue, comments and children that they refer to.
func (wb *Builder) BuildWakeContext(tx *kernel.Tx, r heartbeat.Run, blockers []issue.Issue) (w adapter.Wake, err error) {
	w = adapter.Wake{Reason: r.WakeReason, Source: string(r.Source), Truncated: len(r.Causes) >= heartbeat.MaxCauses}
	for _, c := range r.Causes {
		w.Causes = append(w.Causes, c.Cause)
		if !c.CommentID.IsZero() && !slices.Contains(w.CommentIDs, c.CommentID) {
			w.CommentIDs = append(w.CommentIDs, c.CommentID)
		}
	}
	is, ok, err := kernel.Find(tx, wb.store.Issues(), r.IssueID)
	if !ok {
		return w, err
	}
	goal, _, err := kernel.Find(tx, wb.store.Goals(), is.GoalID)
	if err != nil {
		return w, err
	}
	description, cut := text.Head(is.Description, maxDescription)
	w.CheckedOut, w.Truncated = is.CheckoutRunID == r.ID, w.Truncated || cut
	w.Issue = adapter.Issue{
		ID: is.ID, Identifier: is.Identifier, Title: is.Title, Description: description, Status: string(is.Status),
		Priority: is.Priority.String(), WorkMode: string(is.WorkMode), ProjectID: is.ProjectID, ParentID: is.ParentID, Goal: goal.Title,
	}
	w.Triage = r.AnswerOnly && slices.ContainsFunc(r.Causes, func(c heartbeat.Cause) bool {
		return c.Claim == heartbeat.PolicyEscalation || c.Claim == heartbeat.PolicyTriage
	})
	w.Reviewing = is.UnderReview() && is.AssigneeID == r.AgentID
	for _, b := range blockers[:min(len(blockers), maxBlockersShown)] {
		w.OpenBlockers = append(w.OpenBlockers, b.ID)
	}
	if err := wb.addComments(tx, &w); err != nil {
		return w, err
	}
	if slices.ContainsFunc(r.Causes, func(c heartbeat.Cause) bool { return c.Reason == heartbeat.ReasonChildrenDone }) {
		err = wb.addChildren(tx, &w)
	}
	return w, err
}

// addComments quotes the latest of the comments that woke the agent. Short ones
// are quoted whole, and long ones share the remaining length.
func (wb *Builder) addComments(tx *kernel.Tx, w *adapter.Wake) error {
	latest := w.CommentIDs[max(len(w.CommentIDs)-maxInlineComments, 0):]
	w.Truncated = w.Truncated || len(latest) < len(w.CommentIDs)
	comments, err := wb.store.Comments().GetMany(tx, latest)
	if err != nil {
		return err
	}
	comments = slices.DeleteFunc(comments, func(c issue.Comment) bool { return !c.DeletedAt.IsZero() })
	slices.SortStableFunc(comments, func(a, b issue.Comment) int { return cmp.Compare(len(a.Body), len(b.Body)) })
	remaining := maxInlineText
	for i := range comments {
		body, cut := text.Head(comments[i].Body, remaining/(len(comments)-i))
		comments[i].Body, remaining, w.Truncated = body, remaining-utf8.RuneCountInString(body), w.Truncated || cut
	}
	slices.SortFunc(comments, func(a, b issue.Comment) int { return cmp.Compare(a.Number, b.Number) })
	for _, c := range comments {
		author, _, err := kernel.Find(tx, wb.store.Agents(), c.AuthorAgentID)
		if err != nil {
			return err
		}
		name := cmp.Or(author.Name, string(c.AuthorUserID), c.AuthorPlugin, string(c.AuthorType))
		w.Comments = append(w.Comments, adapter.Comment{ID: c.ID, Author: name, AuthorType: c.AuthorType, Body: c.Body})
	}
	return nil
}

func (wb *Builder) addChildren(tx *kernel.Tx, w *adapter.Wake) error {
	children, err := wb.store.Issues().List(tx, issue.Query{
		ParentID: w.Issue.ID, Sort: issue.ByID, Brief: true, Limit: maxChildren + 1,
	})
	w.Truncated = w.Truncated || len(children) > maxChildren
	for _, c := range children[:min(len(children), maxChildren)] {
		last, err := wb.store.Comments().List(tx, issue.CommentQuery{IssueID: c.ID, Limit: 1})
		if err != nil {
			return err
		}
		child := adapter.Child{ID: c.ID, Identifier: c.Identifier, Title: c.Title, Status: string(c.Status)}
		if len(last) > 0 {
			child.Summary = text.Truncate(last[0].Body, maxChildSummary)
		}
		w.Children = append(w.Children, child)
	}
	return err
}
