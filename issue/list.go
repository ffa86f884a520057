package issue

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"time"

	"github.com/paperclip/paperclip/company"
	"github.com/paperclip/paperclip/core"
	"github.com/paperclip/paperclip/internal/kernel"
	"github.com/paperclip/paperclip/internal/paging"
	"github.com/paperclip/paperclip/internal/text"
)

// The sizes of a list.
const (
	// DefaultLimit is the default size of a page of issues.
	DefaultLimit = 500
	// BriefDescription is how many characters of a description a list shows.
	BriefDescription = 1200
)

// Sort is an order of issues.
type Sort string

// The orders. [Query.Reverse] turns each around.
const (
	// ByPriority puts the most urgent first, and among equals the latest activity.
	ByPriority Sort = ""
	// ByUpdate puts the latest activity first.
	ByUpdate Sort = "updated"
	// ByID puts the oldest first. Only this order is unchanged by edits, so use it
	// to read every issue.
	ByID Sort = "id"
)

// Query selects the issues of a company. Zero fields select everything.
type Query struct {
	core.Page[core.IssueID]
	CompanyID core.CompanyID `json:"-"`
	Statuses  []Status       `json:"status" validate:"max=20,dive,name"`
	// Search selects issues with each of its words in their identifier, title,
	// description or a comment, whatever the letter case and accents. A word also
	// finds those that start with it; a number finds only itself.
	Search string `json:"q" validate:"title"`
	// IDs selects the issues with these ids.
	IDs            []core.IssueID `json:"-" validate:"max=1000"`
	Identifier     string         `json:"-" validate:"name"`
	AssigneeID     core.AgentID   `json:"assigneeAgentId"`
	NoAgent        bool           `json:"-"`
	AssigneeUserID core.UserID    `json:"assigneeUserId" validate:"name"`
	// ParticipantID selects what an agent is assigned, created or commented on.
	ParticipantID  core.AgentID   `json:"participantAgentId"`
	ProjectID      core.ProjectID `json:"projectId"`
	GoalID         core.GoalID    `json:"goalId"`
	NoGoal         bool           `json:"-"`
	ParentID       core.IssueID   `json:"parentId"`
	DescendantOf   core.IssueID   `json:"descendantOf"`
	LabelID        LabelID        `json:"labelId"`
	OriginKind     string         `json:"originKind" validate:"name"`
	OriginID       string         `json:"originId" validate:"name"`
	UpdatedSince   time.Time      `json:"updatedSince"`
	CompletedSince time.Time      `json:"-"`
	// TouchedBy selects what a person created, is assigned or commented on.
	TouchedBy core.UserID `json:"touchedByUserId" validate:"name"`
	// UnreadFor is TouchedBy for issues whose latest comment is another's, and is not marked as read.
	UnreadFor core.UserID `json:"unreadForUserId" validate:"name"`
	// NotArchivedBy leaves out what a person has taken out of their inbox.
	NotArchivedBy core.UserID `json:"inboxArchivedByUserId" validate:"name"`
	// Escalated selects the issues that wait for a manager or the board because of an escalation.
	Escalated bool `json:"escalated"`
	// AnyUser selects the issues that are assigned to a person.
	AnyUser bool `json:"-"`
	// Unattended selects agents' issues that are not escalated and have no run that is live or queued.
	Unattended bool `json:"-"`
	// Linked selects the issues that have, or if false that lack, a parent or dependents.
	Linked *bool `json:"-"`
	// Obstructed selects the issues without a live run that are not simply an agent's to run:
	// those that have no agent, are neither todo nor in progress, are escalated or paused, have a
	// pending interaction, or are named by the Obstacles.
	Obstructed    *Obstacles `json:"-"`
	IncludeHidden bool       `json:"includeHidden"`
	Sort          Sort       `json:"sortField" validate:"omitempty,oneof=updated id"`
	Reverse       bool       `json:"-"`
	// Offset skips issues. Page.After is cheaper.
	Offset int `json:"offset" validate:"min=0,max=1000000"`
	// Brief lets the store cut descriptions to one character more than BriefDescription.
	Brief bool `json:"-"`
}

// Obstacles name issues by their assignee, their project or their own id.
type Obstacles struct {
	Agents   []core.AgentID
	Projects []core.ProjectID
	Issues   []core.IssueID
}

// Summary is an issue in a list.
type Summary struct {
	Issue
	// Truncated says that Description was cut to BriefDescription characters.
	Truncated bool    `json:"descriptionTruncated"`
	Tags      []Label `json:"labels"`
}

// List returns a company's issues, [DefaultLimit] at a time by default.
func (s *Service) List(ctx context.Context, q Query) (_ []Summary, err error) {
	q.Limit, q.Brief = cmp.Or(q.Limit, DefaultLimit), true
	if q.UpdatedSince, err = core.InputTime("updatedSince", q.UpdatedSince); err != nil {
		return nil, err
	}
	issues, err := kernel.ListAuthorized(ctx, s.k, s.store.Issues(), q.CompanyID, kernel.AccessRead, q)
	if err != nil {
		return nil, err
	}
	used := map[LabelID]Label{}
	var labelIDs []LabelID
	for _, is := range issues {
		labelIDs = append(labelIDs, is.Labels...)
	}
	labels, err := s.store.Labels().GetMany(ctx, labelIDs)
	for _, l := range labels {
		used[l.ID] = l
	}
	list := make([]Summary, len(issues))
	for i, is := range issues {
		list[i].Issue = is
		list[i].Description, list[i].Truncated = text.Head(is.Description, BriefDescription)
		for _, id := range is.Labels {
			list[i].Tags = append(list[i].Tags, used[id])
		}
	}
	return list, err
}

// Resolve returns the id for a UUID, or for an identifier such as "acm-12". An
// identifier that the actor may not read is not found.
func (s *Service) Resolve(ctx context.Context, ref string) (core.IssueID, error) {
	if id, err := core.ParseID[core.IssueID](ref); err == nil {
		return id, nil
	}
	if _, err := core.ActorFrom(ctx); err != nil {
		return core.IssueID{}, err
	}
	notFound := core.Errorf(core.ErrNotFound, "issue %.40q not found", ref)
	q := Query{Identifier: strings.ToUpper(ref), IncludeHidden: true, Brief: true}
	if ref == "" || core.Validate(q) != nil {
		return core.IssueID{}, notFound
	}
	found, err := s.store.Issues().List(ctx, q)
	if len(found) == 0 {
		return core.IssueID{}, cmp.Or[error](err, notFound)
	}
	if _, err := s.k.Authorize(ctx, found[0].CompanyID, kernel.AccessRead); core.IsRefusal(err) {
		return core.IssueID{}, notFound
	} else if err != nil {
		return core.IssueID{}, err
	}
	return found[0].ID, nil
}

// Relations are the records that an issue refers to by id.
type Relations struct {
	Tags       []Label `json:"labels"`
	Blockers   []Ref   `json:"blockedBy"`
	Dependents []Ref   `json:"blocks"`
}

// Relations returns an issue's labels, blockers and dependents.
func (s *Service) Relations(ctx context.Context, is Issue) (Relations, error) {
	if len(is.Labels)+len(is.BlockedBy)+len(is.Blocks) == 0 {
		return Relations{}, nil
	}
	is, err := s.Get(ctx, is.ID)
	if err != nil {
		return Relations{}, err
	}
	return s.loadRelations(ctx, is)
}

func (s *Service) loadRelations(ctx context.Context, is Issue) (r Relations, err error) {
	if r.Tags, err = s.store.Labels().GetMany(ctx, is.Labels); err != nil {
		return r, err
	}
	related, err := s.store.Issues().GetMany(ctx, slices.Concat(is.BlockedBy, is.Blocks))
	for _, ref := range Refs(related) {
		if slices.Contains(is.BlockedBy, ref.ID) {
			r.Blockers = append(r.Blockers, ref)
		} else {
			r.Dependents = append(r.Dependents, ref)
		}
	}
	return r, err
}

// Detail is an issue with its related records.
type Detail struct {
	Issue
	Relations
	// Ancestors go from the parent up.
	Ancestors []Ref            `json:"ancestors"`
	Project   *company.Project `json:"project"`
	Goal      *company.Goal    `json:"goal"`
	// Documents have no bodies.
	Documents []Document `json:"documentSummaries"`
	// Plan is the document named "plan", whole.
	Plan *Document `json:"planDocument"`
	// WorkProducts are the oldest, up to 1,000 and 8 MiB. [Service.WorkProducts] lists them all.
	WorkProducts []WorkProduct `json:"workProducts"`
}

// Detail returns an issue with its related records.
func (s *Service) Detail(ctx context.Context, id core.IssueID) (d Detail, err error) {
	if d.Issue, err = s.Get(ctx, id); err != nil {
		return d, err
	}
	if d.Relations, err = s.loadRelations(ctx, d.Issue); err != nil {
		return d, err
	}
	ancestors, err := listAncestors(ctx, s.store, d.Issue)
	if err != nil {
		return d, err
	}
	d.Ancestors = Refs(ancestors)
	if d.Project, err = pointerIfFound(kernel.Find(ctx, s.store.Projects(), d.ProjectID)); err != nil {
		return d, err
	}
	if d.Project != nil {
		*d.Project = d.Project.Redacted()
	}
	if d.Goal, err = pointerIfFound(kernel.Find(ctx, s.store.Goals(), d.GoalID)); err != nil || !d.Produced {
		return d, err
	}
	if d.Documents, err = s.store.Documents().List(ctx, DocumentQuery{IssueID: id, Brief: true}); err != nil {
		return d, err
	}
	if slices.ContainsFunc(d.Documents, func(doc Document) bool { return doc.Name == "plan" }) {
		if d.Plan, err = pointerIfFound(kernel.Find(ctx, s.store.Documents(), documentID(id, "plan"))); err != nil {
			return d, err
		}
	}
	d.WorkProducts, _, err = paging.ReadPrefix(core.Page[WorkProductID]{}, func(page core.Page[WorkProductID]) ([]WorkProduct, error) {
		return s.store.WorkProducts().List(ctx, WorkProductQuery{Page: page, IssueID: id})
	})
	return d, err
}

func pointerIfFound[T any](row T, ok bool, err error) (*T, error) {
	if !ok {
		return nil, err
	}
	return &row, nil
}
