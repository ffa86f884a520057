package httpagent

import (
	"encoding/json"
	"maps"

	"github.com/paperclip/paperclip/adapter"
	"github.com/paperclip/paperclip/core"
)

// requestBody is the engine's part of a request's body.
type requestBody struct {
	AgentID      core.AgentID    `json:"agentId"`
	RunID        core.RunID      `json:"runId"`
	CompanyID    core.CompanyID  `json:"companyId"`
	Context      wakeContext     `json:"context"`
	Prompt       string          `json:"prompt"`
	Instructions string          `json:"instructions"`
	APIURL       string          `json:"apiUrl"`
	RunToken     string          `json:"runToken"`
	Resume       json.RawMessage `json:"resume"`
}

// wakeContext is a wake under the names that upstream's endpoints read.
type wakeContext struct {
	IssueID        core.IssueID     `json:"issueId,omitzero"`
	TaskID         core.IssueID     `json:"taskId,omitzero"`
	TaskKey        core.IssueID     `json:"taskKey,omitzero"`
	ProjectID      core.ProjectID   `json:"projectId,omitzero"`
	WakeReason     string           `json:"wakeReason"`
	WakeSource     string           `json:"wakeSource"`
	CommentID      core.CommentID   `json:"commentId,omitzero"`
	WakeCommentID  core.CommentID   `json:"wakeCommentId,omitzero"`
	WakeCommentIDs []core.CommentID `json:"wakeCommentIds,omitempty"`
	ApprovalID     core.ApprovalID  `json:"approvalId,omitzero"`
	CheckedOut     bool             `json:"paperclipHarnessCheckedOut"`
	TaskMarkdown   string           `json:"paperclipTaskMarkdown"`
	Issue          adapter.Issue    `json:"paperclipIssue,omitzero"`
	Wake           adapter.Wake     `json:"paperclipWake"`
}

func newWakeContext(req *adapter.Request) wakeContext {
	wake, issue := req.Wake, req.Wake.Issue
	c := wakeContext{
		IssueID: issue.ID, TaskID: issue.ID, TaskKey: issue.ID, ProjectID: issue.ProjectID,
		WakeReason: wake.Reason, WakeSource: wake.Source, WakeCommentIDs: wake.CommentIDs,
		CheckedOut: wake.CheckedOut, TaskMarkdown: req.Prompt, Issue: issue, Wake: wake,
	}
	if n := len(wake.CommentIDs); n > 0 {
		c.CommentID, c.WakeCommentID = wake.CommentIDs[n-1], wake.CommentIDs[n-1]
	}
	for _, cause := range wake.Causes {
		if !cause.ApprovalID.IsZero() {
			c.ApprovalID = cause.ApprovalID
		}
	}
	return c
}

// buildPayload returns the template's keys, overlaid with the engine's.
func buildPayload(template map[string]json.RawMessage, req *adapter.Request) ([]byte, error) {
	data, err := json.Marshal(requestBody{
		AgentID: req.Agent.ID, RunID: req.RunID, CompanyID: req.CompanyID, Context: newWakeContext(req),
		Prompt: req.Prompt, Instructions: req.Instructions, APIURL: req.APIURL, RunToken: req.Token, Resume: req.Resume,
	})
	if err != nil || len(template) == 0 {
		return data, err
	}
	merged := maps.Clone(template)
	if err := json.Unmarshal(data, &merged); err != nil {
		return nil, err
	}
	return json.Marshal(merged)
}
