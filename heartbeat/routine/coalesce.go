package routine

import (
	"encoding/json"
	"fmt"
	"maps"
	"strings"
	"unicode/utf8"

	"github.com/paperclip/paperclip/core"
	"github.com/paperclip/paperclip/internal/kernel"
	"github.com/paperclip/paperclip/issue"
)

const (
	// MaxPendingFirings is how many coalesced firings of one routine may wait to reach its
	// agent. A further one is rejected with core.ErrTooMany.
	MaxPendingFirings = 1000
	// maxDescriptionLength is how many characters of a description an agent's prompt shows.
	maxDescriptionLength = 20_000
	// queuedPageSize bounds how many payloads are read at once.
	queuedPageSize = 20
)

// DataStatus is the delivery state of a coalesced firing's payload and variables. It is empty for any other
// firing, and for one that has neither.
type DataStatus string

// The statuses.
const (
	// DataQueued waits for room in the open issue, or for the routine's next issue.
	DataQueued DataStatus = "queued"
	// DataAttached is in the description of the firing's issue, which no agent has checked out since.
	DataAttached DataStatus = "attached"
	// DataDelivered was in the description when an agent checked the issue out, or got an issue of its own.
	DataDelivered DataStatus = "delivered"
)

// DeferredIssue is what a coalesced firing needs in order to create an issue later.
type DeferredIssue struct {
	// Values are the resolved variables, and Requested those of them that the request gave.
	Values, Requested map[string]string
	// ByAgent says that the assignee fired the routine. The issue is then created with the
	// assignee's rights, at the depth and in the project that the firing run allowed.
	ByAgent      bool
	RequestDepth int
	ProjectID    core.ProjectID
}

// DataAdded is the event that coalesced firings' data was added to an issue's description.
type DataAdded struct{ Issue issue.Issue }

func (req Request) hasData() bool { return hasFields(req.Payload) || len(req.Variables) > 0 }

// queueFiring marks a coalesced firing as one whose data must reach the agent.
func (s *Service) queueFiring(tx *kernel.Tx, r *Routine, f *Firing, req Request, values map[string]string) error {
	if r.PendingFirings >= MaxPendingFirings {
		return core.Errorf(core.ErrTooMany, "%d firings of this routine wait for its open issue; try again once that is closed", r.PendingFirings)
	}
	project, depth, err := s.delegation.ResolveDelegation(tx, tx.Actor.Run, r.ProjectID, r.RequestDepth)
	if err != nil {
		return err
	}
	requested := maps.Clone(values)
	maps.DeleteFunc(requested, func(name, _ string) bool { return req.Variables[name] == nil })
	r.PendingFirings++
	f.DataStatus = DataQueued
	f.Deferred = &DeferredIssue{values, requested, tx.Actor.IsAgent(), depth, project}
	return nil
}

// dispatchQueued delivers a routine's queued firings, oldest first. If its last issue is closed and the
// routine is active, the oldest gets a new issue. Those that fit are then added to the open issue.
func (s *Service) dispatchQueued(tx *kernel.Tx, id ID) error {
	tx = tx.As(core.System())
	for {
		r, err := s.store.Routines().Get(tx, id)
		if err != nil || r.PendingFirings == 0 {
			return err
		}
		last, exists, err := kernel.Find(tx, s.store.Issues(), r.LastIssueID)
		if err != nil {
			return err
		}
		if exists && !last.Status.Closed() {
			return s.attachQueued(tx, id, last)
		}
		oldest, err := s.store.Firings().List(tx, FiringQuery{RoutineID: id, DataStatus: DataQueued, Limit: 1})
		if err != nil || len(oldest) == 0 || r.Status != Active {
			return err
		}
		if err := s.createDeferredIssue(tx, r, oldest[0]); err != nil {
			return err
		}
	}
}

// createDeferredIssue gives a queued firing an issue of its own.
func (s *Service) createDeferredIssue(tx *kernel.Tx, r Routine, f Firing) error {
	template := r
	if f.Deferred.ByAgent {
		template.AuthorID, template.RequestDepth, template.ProjectID = r.AssigneeID, f.Deferred.RequestDepth, f.Deferred.ProjectID
	}
	f.IssueID = core.IssueID{}
	if err := s.startFiring(tx, template, &f, f.Deferred.Values); err != nil {
		return err
	}
	f.DataStatus, f.Deferred, f.UpdatedAt = "", nil, tx.Now
	r.PendingFirings--
	if f.Created {
		f.DataStatus, r.LastIssueID, r.LastEnqueuedAt = DataDelivered, f.IssueID, tx.Now
	}
	s.store.Routines().Put(tx, r)
	s.store.Firings().Put(tx, f)
	tx.AppendAuditEvent("routine.run_dispatched", r.entity(), kernel.Attrs{"routineRunId": f.ID, "status": f.Status, "issueId": f.IssueID})
	return nil
}

// attachQueued appends queued firings to the description of is while they fit in the
// agent's prompt. Work that is under review gets none.
func (s *Service) attachQueued(tx *kernel.Tx, id ID, is issue.Issue) error {
	description := is.Description
	for full := is.UnderReview(); !full; {
		queued, err := s.store.Firings().List(tx, FiringQuery{RoutineID: id, DataStatus: DataQueued, Limit: queuedPageSize})
		if err != nil {
			return err
		}
		full = len(queued) < queuedPageSize
		for _, f := range queued {
			extended := description + formatCoalesced(f)
			if utf8.RuneCountInString(extended) > maxDescriptionLength {
				full = true
				break
			}
			description = extended
			f.DataStatus, f.IssueID, f.UpdatedAt = DataAttached, is.ID, tx.Now
			s.store.Firings().Put(tx, f)
		}
	}
	if description == is.Description {
		return nil
	}
	updated, err := s.issues.Update(tx, is.ID, issue.Patch{Description: &description})
	if err != nil {
		return err
	}
	return tx.Emit(DataAdded{updated.Issue})
}

// formatCoalesced returns what a coalesced firing adds to a description.
func formatCoalesced(f Firing) string {
	section := fmt.Sprintf("\n\nThe routine fired again at %s.", f.Deferred.Values["timestamp"])
	if len(f.Deferred.Requested) > 0 {
		variables, _ := json.Marshal(f.Deferred.Requested) // a map of strings always marshals
		section += formatData("Its variables were:", variables)
	}
	if hasFields(f.Payload) {
		section += formatData(payloadHeading, f.Payload)
	}
	return section
}

// reconcileAttached handles the checkout of a routine's issue or, if ended is set, its closing or deletion. A
// checkout delivers the attached firings. They are queued again if the issue ended first, or if an edit
// removed them from its description.
func (s *Service) reconcileAttached(tx *kernel.Tx, is issue.Issue, ended bool) error {
	id, _ := core.ParseID[ID](is.OriginID) // a malformed one names no routine
	r, _, err := kernel.Find(tx, s.store.Routines(), id)
	if err != nil || r.PendingFirings == 0 {
		return err
	}
	attached, err := kernel.ListAll(tx, s.store.Firings(), func(p core.Page[FiringID]) FiringQuery {
		return FiringQuery{Page: p, RoutineID: id, DataStatus: DataAttached}
	})
	if err != nil {
		return err
	}
	for _, f := range attached {
		if f.IssueID != is.ID {
			continue
		}
		f.DataStatus, f.UpdatedAt = DataQueued, tx.Now
		if !ended && strings.Contains(is.Description, formatCoalesced(f)) {
			f.DataStatus, f.Deferred = DataDelivered, nil
			r.PendingFirings--
		}
		s.store.Firings().Put(tx, f)
	}
	s.store.Routines().Put(tx, r)
	if !ended {
		return nil
	}
	return s.dispatchQueued(tx, id)
}
