package api

import (
	"slices"
	"time"

	"github.com/paperclip/paperclip/core"
	"github.com/paperclip/paperclip/heartbeat"
	"github.com/paperclip/paperclip/internal/sliceutil"
	"github.com/paperclip/paperclip/issue"
)

// maxDiagnosed bounds the runs or the issues in a diagnosis.
const maxDiagnosed = 100

// diagnosis is an explanation under upstream's names.
type diagnosis struct {
	Issue       issue.Ref             `json:"issue"`
	Text        string                `json:"diagnosis"`
	Likely      string                `json:"likelyReason"`
	Explanation heartbeat.Explanation `json:"explanation"`
}

type blockerDiagnosis struct {
	diagnosis
	Readiness readiness `json:"readiness"`
	Blockers  []blocker `json:"blockers"`
}

type readiness struct {
	AllDone    bool `json:"allBlockersDone"`
	Ready      bool `json:"isDependencyReady"`
	Unresolved int  `json:"unresolvedBlockerCount"`
}

type blocker struct {
	issue.Ref
	Unresolved bool `json:"isUnresolved"`
}

type wakeDiagnosis struct {
	diagnosis
	// Events are the issue's latest runs, newest first.
	Events    []wakeRequest `json:"events"`
	Truncated bool          `json:"truncated"`
}

type wakeRequest struct {
	Kind        string           `json:"kind"`
	AgentID     core.AgentID     `json:"agentId"`
	RunID       core.RunID       `json:"runId"`
	Source      heartbeat.Source `json:"source"`
	Reason      string           `json:"reason"`
	Status      heartbeat.Status `json:"status"`
	RequestedAt time.Time        `json:"requestedAt"`
}

type subtreeDiagnosis struct {
	diagnosis
	// Nodes are the issue and those below it, a level at a time.
	Nodes     []diagnosedNode `json:"nodes"`
	Truncated bool            `json:"truncated"`
}

type diagnosedNode struct {
	diagnosis
	ParentID core.IssueID `json:"parentId"`
	Depth    int          `json:"depth"`
}

func (s *server) diagnosticRoutes() {
	addRoute(s, "GET /issues/{issueId}/diagnostics/blockers", "Diagnose an issue's blockers", s.diagnoseBlockers)
	addRoute(s, "GET /issues/{issueId}/diagnostics/wakes", "Diagnose an issue's wakes", s.diagnoseWakes)
	addRoute(s, "GET /issues/{issueId}/diagnostics/subtree", "Diagnose an issue's tree", s.diagnoseSubtree)
}

func (s *server) diagnoseIssue(c *call, is issue.Issue, err error) (diagnosis, error) {
	if err != nil {
		return diagnosis{}, err
	}
	e, err := s.Runs.ExplainIssue(c, is.ID)
	text := is.Identifier + ": " + e.Why + ". " + e.Advice
	return diagnosis{refOf(is), text, text, e}, err
}

func (s *server) diagnoseBlockers(c *call, _ none) (out blockerDiagnosis, err error) {
	is, err := s.showIssue(c)(s.Issues.Get(c, c.issue))
	out.diagnosis, err = s.diagnoseIssue(c, is.Issue, err)
	for _, b := range is.Blockers {
		out.Blockers = append(out.Blockers, blocker{b, !b.Status.Closed()})
		if !b.Status.Closed() {
			out.Readiness.Unresolved++
		}
	}
	out.Readiness.Ready = out.Readiness.Unresolved == 0
	out.Readiness.AllDone = !slices.ContainsFunc(is.Blockers, func(b issue.Ref) bool { return b.Status != issue.Done })
	return out, err
}

func (s *server) diagnoseWakes(c *call, _ none) (wakeDiagnosis, error) {
	is, runs, err := s.issueRuns(c, heartbeat.Query{Limit: maxDiagnosed + 1})
	d, err := s.diagnoseIssue(c, is, err)
	return wakeDiagnosis{d, sliceutil.Map(runs[:min(len(runs), maxDiagnosed)], func(r heartbeat.Run) wakeRequest {
		return wakeRequest{"wake_request", r.AgentID, r.ID, r.Source, r.WakeReason, r.Status, r.CreatedAt}
	}), len(runs) > maxDiagnosed}, err
}

func (s *server) diagnoseSubtree(c *call, _ none) (out subtreeDiagnosis, err error) {
	root, err := s.Issues.Get(c, c.issue)
	if out.diagnosis, err = s.diagnoseIssue(c, root, err); err != nil {
		return out, err
	}
	out.Nodes = []diagnosedNode{{out.diagnosis, root.ParentID, 0}}
	for i := 0; i < len(out.Nodes); i++ {
		parent := out.Nodes[i]
		children, err := s.Issues.List(c, issue.Query{
			Limit: maxDiagnosed, CompanyID: root.CompanyID, ParentID: parent.Issue.ID, Sort: issue.ByID, IncludeHidden: true,
		})
		if err != nil {
			return out, err
		}
		for _, child := range children {
			out.Truncated = len(out.Nodes) == maxDiagnosed
			if out.Truncated {
				return out, nil
			}
			d, err := s.diagnoseIssue(c, child.Issue, nil)
			if err != nil {
				return out, err
			}
			out.Nodes = append(out.Nodes, diagnosedNode{d, parent.Issue.ID, parent.Depth + 1})
		}
	}
	return out, nil
}
