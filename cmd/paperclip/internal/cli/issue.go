package cli

import (
	"cmp"
	"errors"
	"strings"

	"github.com/spf13/cobra"

	"github.com/paperclip/paperclip/core"
	"github.com/paperclip/paperclip/heartbeat"
	"github.com/paperclip/paperclip/internal/text"
	"github.com/paperclip/paperclip/issue"
)

// shownComments is how many of its latest comments are shown with an issue.
const shownComments = 20

func issueKind() resourceKind[issue.Issue, core.IssueID] {
	return resourceKind[issue.Issue, core.IssueID]{
		noun: "issue",
		list: func(s *session, page core.Page[core.IssueID]) []record[issue.Issue] {
			return s.listIssues(issue.Query{Page: page})
		},
		get:    func(s *session, id core.IssueID) record[issue.Issue] { return s.call(s.client().Issues.Get, id) },
		names:  func(is issue.Issue) []string { return []string{is.Identifier} },
		lookup: (*session).lookupIssue,
		header: "Issue,Status,Priority,Assignee,Title",
		row: func(s *session, is issue.Issue) []any {
			s.selectCompany(is.CompanyID)
			return []any{is.Identifier, is.Status, is.Priority, s.actorName(is.AssigneeID, is.AssigneeUserID), is.Title}
		},
		more: func(s *session, r issue.Issue) {
			s.printQuoted("Description", r.Description)
			latest := s.collect(s.client().Issues.Comments, issue.CommentQuery{Limit: shownComments, IssueID: r.ID})
			if len(latest) == shownComments {
				s.printResult("\nThe last %d of %d comments:", shownComments, r.CommentCount)
			}
			for i := range latest {
				c := latest[len(latest)-1-i].v
				s.printQuoted(cmp.Or(s.actorName(c.AuthorAgentID, c.AuthorUserID), c.AuthorPlugin, "Paperclip")+", "+formatCell(c.CreatedAt), c.Body)
			}
		},
	}
}

// listIssues returns the issues of the current company that query selects.
func (s *session) listIssues(query issue.Query) []record[issue.Issue] {
	query.CompanyID = s.companyID()
	issues := []record[issue.Issue]{}
	for _, r := range s.collect(s.client().Issues.List, query) {
		issues = append(issues, r.withValue(r.v.Issue))
	}
	return issues
}

// lookupIssue reads an issue by its identifier. It reports false if name cannot be one.
func (s *session) lookupIssue(name string) (record[issue.Issue], bool) {
	if text.Slug(name, "?") != strings.ToLower(name) {
		return record[issue.Issue]{}, false
	}
	r := s.call(s.client().Issues.GetByIdentifier, name)
	if errors.Is(s.err, core.ErrNotFound) {
		s.err = issueKind().notFoundError(name)
	}
	return r, true
}

func (s *session) actorName(a core.AgentID, user core.UserID) string {
	return cmp.Or(s.agentName(a), string(user))
}

// issueID returns the id for an identifier, or zero for "". The issue's company becomes the default.
func (s *session) issueID(name string) core.IssueID {
	if name == "" {
		return core.IssueID{}
	}
	is := issueKind().find(s, name).v
	if s.companyName == "" {
		s.selectCompany(is.CompanyID)
	}
	return is.ID
}

// issueName returns an issue's identifier, or "" for the zero id.
func (s *session) issueName(id core.IssueID) string {
	return nameOf(s, id, func() string { return issueKind().get(s, id).v.Identifier })
}

// nameOf returns the name of a record, which it reads at most once, or "" for the zero id.
func nameOf[T any](s *session, id core.ID[T], read func() string) string {
	if _, known := s.names[id.String()]; !known && !id.IsZero() && s.err == nil {
		s.names[id.String()] = cmp.Or(read(), "(deleted)")
		if errors.Is(s.err, core.ErrNotFound) {
			s.err = nil
		}
	}
	return s.names[id.String()]
}

func (s *session) issueCommands() *cobra.Command {
	k := issueKind()
	statuses := []string{"backlog", "todo", "in_progress", "in_review", "blocked", "done", "cancelled"}
	priority := func(cmd *cobra.Command, to *issue.Priority) {
		cmd.Flags().Func("priority", "critical, high, medium or low `priority`", func(name string) error { return to.UnmarshalText([]byte(name)) })
		s.completeFlag(cmd, "priority", completeWords("critical", "high", "medium", "low"))
	}
	var assignee, parent string

	query := issue.Query{Sort: issue.ByUpdate}
	list := k.listCommand(s, "List issues, the latest change first", func(page core.Page[core.IssueID]) []record[issue.Issue] {
		query.Page, query.AssigneeID, query.NoAgent = page, s.agentID(assignee), assignee == "none"
		return s.listIssues(query)
	})
	s.statusFlag(list, &query.Statuses, "only these `statuses`, separated by commas", statuses...)
	addStringFlag(s, list, &assignee, "assignee", "only those of this `agent`, or of none", agentKind().complete)
	addStringFlag(s, list, &query.Search, "search", "only those with these `words`", nil)

	var draft issue.Draft
	var blockers []string
	var wait bool
	create := s.newCommand("create TITLE", "Create an issue", func(args []string) {
		draft.Title, draft.Description, draft.ParentID = args[0], s.readText(draft.Description), s.issueID(parent)
		for _, name := range blockers {
			draft.BlockedBy = append(draft.BlockedBy, s.issueID(name))
		}
		draft.AssigneeID = s.agentID(assignee)
		if wait && assignee == "" {
			draft.AssigneeID = s.rootAgent()
		}
		draft.CompanyID = s.companyID()
		created := s.call(s.client().Issues.Create, draft)
		r := created.withValue(created.v.Issue)
		if wait {
			s.awaitIssue(r)
			return
		}
		k.show(s, r)
		if draft.AssigneeID.IsZero() {
			s.printNote(`Nobody has it yet: "paperclip issue update %s --assignee AGENT" starts the work.`, r.v.Identifier)
		}
	})
	create.Flags().BoolVar(&wait, "wait", false, "wait until it is closed or needs a person; the default assignee is then the top of the org chart")
	create.Flags().StringSliceVar(&blockers, "blocked-by", nil, "`issues` that must be done first")
	addStringFlag(s, create, &draft.Description, "description", "`text` of the task; - is standard input", nil)
	addStringFlag(s, create, &assignee, "assignee", "the `agent` to do it", agentKind().complete)
	priority(create, &draft.Priority)
	addStringFlag(s, create, &parent, "parent", "the `issue` that it is part of", k.complete)

	var patch issue.Patch
	update := s.newCommand("update ISSUE", "Change, assign or close an issue", func(args []string) {
		id := s.issueID(args[0])
		patch.Comment = s.readText(patch.Comment)
		if assignee != "" {
			patch.AssigneeID = new(s.agentID(assignee))
		}
		if patch.Description != nil {
			*patch.Description = s.readText(*patch.Description)
		}
		if patch.Status == "" && patch.AssigneeID != nil && !patch.AssigneeID.IsZero() && k.find(s, args[0]).v.Status == issue.Backlog {
			patch.Status = issue.Todo // in the backlog it would not be worked on
		}
		updated := s.call2(s.client().Issues.Update, id, patch)
		k.show(s, updated.withValue(updated.v.Issue))
	})
	addOptionalFlag(update, &patch.Title, "title", "a new `title`")
	addOptionalFlag(update, &patch.Description, "description", "a new `text`; - is standard input")
	addStringFlag(s, update, &patch.Status, "status", "a new `status`, such as done or cancelled", completeWords(statuses...))
	priority(update, &patch.Priority)
	addStringFlag(s, update, &assignee, "assignee", "the `agent` to do it, or none", agentKind().complete)
	addStringFlag(s, update, &patch.Comment, "comment", "`text` to add as a comment", nil)

	return newGroup("issue", "Create, follow and explain issues",
		list, k.getCommand(s, "Show an issue and its latest comments"), create, update,
		s.newCommand("comment ISSUE TEXT", "Comment on an issue; - is standard input", func(args []string) {
			is := k.find(s, args[0])
			s.printJSON(s.call2(s.client().Issues.Comment, is.v.ID, issue.CommentDraft{Body: s.readText(args[1])}))
			s.printResult("Commented on %s.", is.v.Identifier)
		}),
		s.newCommand("why ISSUE", "Say who moves an issue next, and what it waits for", func(args []string) {
			s.printExplanation(s.explainIssue(k.findID(s, args[0])))
		}),
		s.newCommand("wait ISSUE", "Wait until an issue is closed or needs a person", func(args []string) { s.awaitIssue(k.find(s, args[0])) }),
	)
}

// rootAgent returns the one agent that has no manager.
func (s *session) rootAgent() core.AgentID {
	tops := s.getOrgChart().v
	if len(tops) != 1 {
		s.recordError(usageError(`no single agent leads this company, so give --assignee; see "paperclip agent org"`))
		return core.AgentID{}
	}
	return tops[0].ID
}

func (s *session) explainIssue(id core.IssueID) record[heartbeat.Explanation] {
	return s.call(s.client().Runs.ExplainIssue, id)
}

func (s *session) printExplanation(r record[heartbeat.Explanation]) {
	if s.printJSON(r) {
		return
	}
	rows := [][]any{{"Why:", r.v.Why}, {"Moves next:", r.v.Mover}, {"What to do:", r.v.Advice}}
	if !r.v.Until.IsZero() {
		rows = append(rows, []any{"Until:", r.v.Until})
	}
	if !r.v.RunID.IsZero() {
		rows = append(rows, []any{"Run:", shortID(r.v.RunID.String())})
	}
	for _, other := range r.v.Issues {
		rows = append(rows, []any{"Waits for:", other.Identifier + " (" + string(other.Status) + ") " + other.Title})
	}
	s.printTable("", rows)
}

// awaitIssue shows an issue once it is closed or only a person can move it, and fails unless it is done.
func (s *session) awaitIssue(r record[issue.Issue]) {
	id := r.v.ID
	var e heartbeat.Explanation
	for lastReason := ""; s.waitForNextPoll(); lastReason = e.Why {
		e = s.explainIssue(id).v
		r = issueKind().get(s, id)
		if r.v.Status.Closed() || s.needsUser(e, map[core.IssueID]bool{r.v.ID: true}) {
			break
		}
		if e.Why != lastReason {
			s.printNote("%s: %s", r.v.Identifier, formatCell(e.Why))
		}
	}
	issueKind().printDetail(s, r)
	if r.v.Status == issue.Cancelled {
		s.recordError(core.Errorf(errUnfinished, "%s was cancelled", r.v.Identifier))
	} else if r.v.Status != issue.Done {
		s.recordError(core.Errorf(errUnfinished, "%s needs a person: %s. %s", r.v.Identifier, e.Why, e.Advice))
	}
}

// needsUser reports whether nothing will move an issue, or any that it waits for, by itself.
func (s *session) needsUser(e heartbeat.Explanation, seen map[core.IssueID]bool) bool {
	if e.Action != heartbeat.FinishOthers {
		return e.NeedsPerson()
	}
	for _, other := range e.Issues {
		if !seen[other.ID] {
			seen[other.ID] = true
			next := s.explainIssue(other.ID).v
			if !s.needsUser(next, seen) {
				return false
			}
		}
	}
	return len(e.Issues) > 0
}
