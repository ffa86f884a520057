package api

import (
	"cmp"
	"net/http"
	"slices"

	"github.com/paperclip/paperclip/core"
	"github.com/paperclip/paperclip/heartbeat"
	"github.com/paperclip/paperclip/internal/sliceutil"
	"github.com/paperclip/paperclip/issue"
)

// The only release strategy, and the statuses of a hold.
const (
	manualRelease = "manual"
	holdActive    = "active"
	holdReleased  = "released"
)

type releasePolicy struct {
	Strategy string `json:"strategy"`
}

type holdDraft struct {
	issue.HoldDraft
	Release releasePolicy `json:"releasePolicy"`
}

func (in holdDraft) validate() error {
	if cmp.Or(in.Release.Strategy, manualRelease) != manualRelease {
		return core.Invalid("releasePolicy.strategy", "must be manual: a hold lasts until the board releases it")
	}
	return core.Validate(in.HoldDraft)
}

type holdQuery struct {
	core.Page[issue.HoldID]
	Mode   issue.HoldMode `json:"mode"`
	Status string         `json:"status" validate:"omitempty,oneof=active released"`
}

type holdView struct {
	issue.Hold
	Status  string        `json:"status"`
	Release releasePolicy `json:"releasePolicy"`
}

func holdOf(h issue.Hold) holdView {
	v := holdView{h, holdReleased, releasePolicy{manualRelease}}
	if h.Active {
		v.Status = holdActive
	}
	return v
}

type holdPreview struct {
	RootID   core.IssueID         `json:"rootIssueId"`
	Mode     issue.HoldMode       `json:"mode"`
	Totals   holdTotals           `json:"totals"`
	ByStatus map[issue.Status]int `json:"countsByStatus"`
	// Issues are the whole subtree, the affected ones first.
	Issues  []previewedIssue `json:"issues"`
	Skipped []previewedIssue `json:"skippedIssues"`
	Runs    []activeRun      `json:"activeRuns"`
	Agents  []affectedAgent  `json:"affectedAgents"`
}

type holdTotals struct {
	Issues   int `json:"totalIssues"`
	Affected int `json:"affectedIssues"`
	Skipped  int `json:"skippedIssues"`
	Runs     int `json:"activeRuns"`
	Agents   int `json:"affectedAgents"`
}

type previewedIssue struct {
	issue.Ref
	Skipped bool `json:"skipped"`
}

type affectedAgent struct {
	ID     core.AgentID `json:"agentId"`
	Issues int          `json:"issueCount"`
}

func previewOf(root core.IssueID, mode issue.HoldMode, p issue.HoldPreview) holdPreview {
	v := holdPreview{
		RootID: root, Mode: mode, ByStatus: map[issue.Status]int{},
		Skipped: sliceutil.Map(p.Skipped, func(is issue.Ref) previewedIssue { return previewedIssue{is, true} }),
		Runs:    sliceutil.Map(p.Runs, func(id core.RunID) activeRun { return activeRun{id, heartbeat.Running} }),
	}
	for _, is := range p.Affected {
		v.Issues = append(v.Issues, previewedIssue{Ref: is})
		if i := slices.IndexFunc(v.Agents, func(a affectedAgent) bool { return a.ID == is.AssigneeID }); i >= 0 {
			v.Agents[i].Issues++
		} else if !is.AssigneeID.IsZero() {
			v.Agents = append(v.Agents, affectedAgent{is.AssigneeID, 1})
		}
	}
	v.Issues = append(v.Issues, v.Skipped...)
	for _, is := range v.Issues {
		v.ByStatus[is.Status]++
	}
	v.Totals = holdTotals{len(v.Issues), len(p.Affected), len(v.Skipped), len(v.Runs), len(v.Agents)}
	return v
}

type placedHold struct {
	Hold    holdView    `json:"hold"`
	Preview holdPreview `json:"preview"`
}

type treeState struct {
	Pause *activePause `json:"activePauseHold"`
}

type activePause struct {
	holdView
	HoldID  issue.HoldID `json:"holdId"`
	IssueID core.IssueID `json:"issueId"`
	IsRoot  bool         `json:"isRoot"`
}

func (s *server) holdRoutes() {
	const holds = "/issues/{issueId}/tree-holds"
	addRoute(s, "POST /issues/{issueId}/tree-control/preview", "Preview a hold", func(c *call, in holdDraft) (holdPreview, error) {
		if err := in.validate(); err != nil {
			return holdPreview{}, err
		}
		p, err := s.Issues.PreviewHold(c, c.issue, in.Mode)
		return previewOf(c.issue, in.Mode, p), err
	})
	addRoute(s, "GET /issues/{issueId}/tree-control/state", "Get the pause on an issue", func(c *call, _ none) (treeState, error) {
		h, err := s.Issues.Pause(c, c.issue)
		if h == nil {
			return treeState{}, err
		}
		return treeState{&activePause{holdOf(*h), h.ID, c.issue, h.RootID == c.issue}}, err
	})
	addRoute(s, "POST "+holds, "Place a hold", s.placeHold).withStatuses(http.StatusCreated)
	addRoute(s, "GET "+holds, "List holds", s.listHolds)
	addRoute(s, "GET "+holds+"/{holdId}", "Get a hold", func(c *call, _ none) (holdView, error) {
		h, err := s.Issues.Hold(c, c.issue, c.id)
		return holdOf(h), err
	})
	addRoute(s, "POST "+holds+"/{holdId}/release", "Release a hold", func(c *call, in explanation) (holdView, error) {
		h, err := s.Issues.ReleaseHold(c, c.issue, c.id, in.Reason)
		return holdOf(h), err
	})
}

func (s *server) listHolds(c *call, in holdQuery) ([]holdView, error) {
	if err := core.Validate(in); err != nil {
		return nil, err
	}
	q := issue.HoldQuery{Page: in.Page, RootID: c.issue, Mode: in.Mode}
	if in.Status != "" {
		q.Active = new(in.Status == holdActive)
	}
	holds, err := s.Issues.Holds(c, q)
	return sliceutil.Map(holds, holdOf), err
}

// placeHold reads the preview just before the hold, whose members are what was done.
func (s *server) placeHold(c *call, in holdDraft) (out placedHold, err error) {
	root, err := s.Issues.Get(c, c.issue)
	if err != nil {
		return out, err
	}
	if err := in.validate(); err != nil {
		return out, err
	}
	p, err := s.Issues.PreviewHold(c, root.ID, in.Mode)
	if err != nil {
		return out, err
	}
	h, err := s.Issues.PlaceHold(c, root.ID, in.HoldDraft)
	return placedHold{holdOf(h), previewOf(root.ID, in.Mode, p)}, err
}
