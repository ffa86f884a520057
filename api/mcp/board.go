package mcp

import (
	"cmp"
	"encoding/json"
	"strconv"

	"github.com/paperclip/paperclip/company/approval"
	"github.com/paperclip/paperclip/core"
	"github.com/paperclip/paperclip/internal/text"
	"github.com/paperclip/paperclip/issue"
)

type askArgs struct {
	target
	Kind     string   `json:"kind" validate:"required,oneof=confirmation question approval" help:"confirmation: a yes or no that holds up the issue. question: an open answer or a choice. approval: a formal decision, such as on spending."`
	Prompt   string   `json:"prompt" validate:"filled,max=1000,text" help:"What you ask, in a sentence or two."`
	Details  string   `json:"details" validate:"max=4000,text" help:"Background, in Markdown."`
	Options  []string `json:"options" validate:"max=10,dive,filled,title" help:"For a question: the choices."`
	Document string   `json:"document" validate:"name" help:"For a confirmation: the key of the document to confirm."`
}

func askBoard(c *call, in askArgs) (savedResult, error) {
	switch {
	case len(in.Options) > 0 && in.Kind != "question":
		return savedResult{}, core.Invalid("options", "are only for a question")
	case in.Document != "" && in.Kind != "confirmation":
		return savedResult{}, core.Invalid("document", "is only for a confirmation")
	case in.Kind == "approval":
		return savedResult{true}, requestApproval(c, in)
	}
	id, err := c.resolveTarget(in.target)
	if err == nil {
		_, err = c.eng.Issues.Ask(c, id, in.toInteraction())
	}
	return savedResult{true}, err
}

func (in askArgs) toInteraction() issue.InteractionDraft {
	if in.Kind == "question" {
		q := issue.Question{ID: "answer", Text: in.Prompt, Required: true}
		for i, label := range in.Options {
			q.Options = append(q.Options, issue.Option{ID: strconv.Itoa(i + 1), Label: label})
		}
		return issue.InteractionDraft{Kind: issue.AskQuestions, Summary: in.Details, Payload: issue.Prompt{Questions: []issue.Question{q}}}
	}
	p := issue.Prompt{Text: in.Prompt, Details: in.Details}
	if in.Document != "" {
		p.Target = issue.Target{Type: "issue_document", Name: in.Document}
	}
	return issue.InteractionDraft{Kind: issue.Confirm, Payload: p}
}

// proposal is the payload of an approval.
type proposal struct {
	Title   string `json:"title"`
	Summary string `json:"summary,omitempty"`
}

// requestApproval needs no issue, unlike an interaction.
func requestApproval(c *call, in askArgs) (err error) {
	d := approval.Draft{Type: approval.General}
	d.Payload, _ = json.Marshal(proposal{in.Prompt, in.Details}) // strings always encode
	id, err := c.issueOrOwn(in.Issue)
	if err != nil {
		return err
	}
	if d.CompanyID, err = c.resolveCompany(); err != nil {
		return err
	}
	if !id.IsZero() {
		d.Issues = []core.IssueID{id}
	}
	_, err = c.eng.Approvals.Request(c, d)
	return err
}

// boardRequest is something that the board was asked.
type boardRequest struct {
	Kind   string `json:"kind"`
	Prompt string `json:"prompt"`
	Status string `json:"status"`
	Answer string `json:"answer"`
}

// listBoardRequests returns an issue's latest interactions and approvals.
func (c *call) listBoardRequests(id core.IssueID) ([]boardRequest, error) {
	const most = 5
	interactions, err := c.eng.Issues.Interactions(c, issue.InteractionQuery{IssueID: id})
	if err != nil {
		return nil, err
	}
	approvals, err := c.eng.Issues.Approvals(c, id)
	return append(mapRows(lastRows(interactions, most), interactionRequest), mapRows(approvals[:min(len(approvals), most)], approvalRequest)...), err
}

func interactionRequest(in issue.Interaction) boardRequest {
	prompt := cmp.Or(in.Payload.Text, in.Title)
	if prompt == "" && len(in.Payload.Questions) > 0 {
		prompt = in.Payload.Questions[0].Text
	}
	result := cmp.Or(in.Result, &issue.Resolution{})
	return boardRequest{string(in.Kind), text.Truncate(prompt, maxBrief), string(in.Status), text.Truncate(cmp.Or(result.Summary, result.Reason), maxAnswer)}
}

func approvalRequest(a approval.Approval) boardRequest {
	var p proposal
	_ = json.Unmarshal(a.Payload, &p) // a payload need not have a title
	return boardRequest{string(a.Type), text.Truncate(p.Title, maxBrief), string(a.Status), text.Truncate(a.DecisionNote, maxAnswer)}
}
