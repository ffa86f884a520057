package api

import (
	"cmp"
	"net/http"

	"github.com/paperclip/paperclip/core"
	"github.com/paperclip/paperclip/internal/sliceutil"
	"github.com/paperclip/paperclip/issue"
)

type interactionDraft struct {
	issue.InteractionDraft
	resolvers
}

// resolvers says who may answer an interaction, which here is always the board.
type resolvers struct {
	Policy string `json:"resolverPolicy" validate:"omitempty,oneof=human_only board_only"`
}

type interactionView struct {
	issue.Interaction
	resolvers
}

func interactionOf(in issue.Interaction) interactionView {
	return interactionView{in, resolvers{"human_only"}}
}

func showInteraction(in issue.Interaction, err error) (interactionView, error) {
	return interactionOf(in), err
}

type interactionQuery struct {
	core.Page[issue.InteractionID]
	Status issue.InteractionStatus `json:"status"`
}

type acceptance struct {
	Options []string `json:"selectedOptionIds"`
	Tasks   []string `json:"selectedClientKeys"`
}

type explanation struct {
	Reason string `json:"reason"`
}

type response struct {
	Answers []issue.Answer `json:"answers"`
}

type judgement struct {
	Verdicts []issue.Verdict `json:"verdicts"`
}

func (s *server) interactionRoutes() {
	const one = "/issues/{issueId}/interactions/{interactionId}"
	addRoute(s, "GET ~/interactions", "List a company's interactions", func(c *call, q interactionQuery) ([]interactionView, error) {
		list, err := s.Issues.Interactions(c, issue.InteractionQuery{Page: q.Page, CompanyID: c.company, Status: cmp.Or(q.Status, issue.Pending)})
		return sliceutil.Map(list, interactionOf), err
	})
	addRoute(s, "GET /issues/{issueId}/interactions", "List an issue's interactions", func(c *call, q interactionQuery) ([]interactionView, error) {
		list, err := s.Issues.Interactions(c, issue.InteractionQuery{Page: q.Page, IssueID: c.issue, Status: q.Status})
		return sliceutil.Map(list, interactionOf), err
	})
	addRoute(s, "POST /issues/{issueId}/interactions", "Create an interaction", func(c *call, in interactionDraft) (interactionView, error) {
		if err := core.Validate(in.resolvers); err != nil {
			return interactionView{}, err
		}
		return showInteraction(s.Issues.Ask(c, c.issue, in.InteractionDraft))
	}).withStatuses(http.StatusCreated)
	addRoute(s, "POST "+one+"/accept", "Accept an interaction", func(c *call, in acceptance) (interactionView, error) {
		return showInteraction(s.Issues.Accept(c, c.issue, c.id, issue.Reply{Options: in.Options, Tasks: in.Tasks}))
	})
	addRoute(s, "POST "+one+"/reject", "Reject an interaction", func(c *call, in explanation) (interactionView, error) {
		return showInteraction(s.Issues.Reject(c, c.issue, c.id, in.Reason))
	})
	addRoute(s, "POST "+one+"/respond", "Answer questions", func(c *call, in response) (interactionView, error) {
		return showInteraction(s.Issues.Respond(c, c.issue, c.id, in.Answers))
	})
	addRoute(s, "POST "+one+"/verdicts", "Judge items", func(c *call, in judgement) (interactionView, error) {
		return showInteraction(s.Issues.Judge(c, c.issue, c.id, in.Verdicts))
	})
	withdraw := func(c *call, _ none) (interactionView, error) {
		return showInteraction(s.Issues.Withdraw(c, c.issue, c.id))
	}
	addRoute(s, "POST "+one+"/withdraw", "Withdraw an interaction", withdraw)
	addRoute(s, "POST "+one+"/cancel", "Cancel an interaction", withdraw)
}
