package board

import (
	"strconv"

	"github.com/paperclip/paperclip/core"
	"github.com/paperclip/paperclip/issue"
)

func (s *server) interactionRoutes() {
	answer := func(verb string, call func(*requestContext, core.IssueID, issue.InteractionID) (issue.Interaction, error)) {
		s.addAction("issues/{issue}/interactions/{id}/"+verb, func(rc *requestContext) (actionResult, error) {
			on, err := rc.pathIssue()
			if err == nil {
				_, err = call(rc, on.ID, pathID[issue.InteractionID](rc, "id"))
			}
			return actionResult{Notice: "Answer sent"}, err
		})
	}
	answer("accept", acceptInteraction)
	answer("reject", func(rc *requestContext, on core.IssueID, id issue.InteractionID) (issue.Interaction, error) {
		return rc.Issues.Reject(rc, on, id, rc.formText("reason"))
	})
	answer("respond", submitAnswers)
	answer("judge", submitVerdicts)
}

// listInteractions returns a page of the company's interactions.
func (rc *requestContext) listInteractions(param string, q issue.InteractionQuery) (list[issue.Interaction], error) {
	return readPage(rc, param, cardPageSize, func(p core.Page[issue.InteractionID]) ([]issue.Interaction, error) {
		q.Page, q.CompanyID = p, rc.company.ID
		return rc.Issues.Interactions(rc, q)
	})
}

func acceptInteraction(rc *requestContext, on core.IssueID, id issue.InteractionID) (issue.Interaction, error) {
	var r issue.Reply
	if err := rc.bindForm(&r); err != nil {
		return issue.Interaction{}, err
	}
	if r.Tasks != nil && len(r.Tasks) == 0 {
		return issue.Interaction{}, core.Errorf(core.ErrInvalid, "choose a task to create, or decline them all")
	}
	return rc.Issues.Accept(rc, on, id, r)
}

// submitAnswers reads the questions' ids from the form, and for the nth the fields option-n and text-n.
func submitAnswers(rc *requestContext, on core.IssueID, id issue.InteractionID) (issue.Interaction, error) {
	var answers []issue.Answer
	for i, question := range rc.formValues()["question"] {
		n := strconv.Itoa(i)
		if a := (issue.Answer{QuestionID: question, Options: nonEmptyValues(rc.formValues()["option-"+n]), Text: rc.formText("text-" + n)}); a.Text != "" || len(a.Options) > 0 {
			answers = append(answers, a)
		}
	}
	return rc.Issues.Respond(rc, on, id, answers)
}

// submitVerdicts reads the items' ids from the form, and for the nth the fields verdict-n and reason-n.
func submitVerdicts(rc *requestContext, on core.IssueID, id issue.InteractionID) (issue.Interaction, error) {
	var verdicts []issue.Verdict
	for i, item := range rc.formValues()["item"] {
		if n := strconv.Itoa(i); rc.formText("verdict-"+n) != "" {
			verdicts = append(verdicts, issue.Verdict{ItemID: item, Verdict: rc.formText("verdict-" + n), Reason: rc.formText("reason-" + n)})
		}
	}
	return rc.Issues.Judge(rc, on, id, verdicts)
}

// findVerdict returns the verdict that an item of an interaction has got, if any.
func findVerdict(in issue.Interaction, item string) *issue.VerdictRecord {
	if in.Result != nil {
		for _, r := range in.Result.Rulings {
			if r.ItemID == item {
				return &r
			}
		}
	}
	return nil
}
