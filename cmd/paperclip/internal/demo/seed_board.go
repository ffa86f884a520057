package demo

import (
	"encoding/json"

	"github.com/paperclip/paperclip/adapter"
	"github.com/paperclip/paperclip/agent"
	"github.com/paperclip/paperclip/company/approval"
	"github.com/paperclip/paperclip/core"
	"github.com/paperclip/paperclip/heartbeat"
	"github.com/paperclip/paperclip/issue"
)

// askBoard leaves approvals, a review, a hold and an escalation for the board.
func (s *seeder) askBoard() {
	s.recordResult(s.Agents.Hire(s.as(cto), agent.Hire{
		CompanyID: s.company, Name: "Security Engineer", Role: "security", Title: "Application security", ReportsTo: s.agents[cto],
		Capabilities: "Reviews whatever touches payments or personal data.", MonthlyBudget: 500 * core.Dollar,
		AdapterType: adapterType, AdapterConfig: adapter.JSON(config{Model: large, Focus: "payments"})}))
	s.recordResult(s.Agents.Update(s.as(frontend), s.agents[frontend], agent.Patch{AdapterConfig: adapter.JSON(config{Model: large})}))
	s.recordResult(s.Approvals.Request(s.as(ceo), approval.Draft{
		CompanyID: s.company, Type: approval.Strategy, Issues: []core.IssueID{s.issues["accountants"], s.issues["recurring"]},
		Payload: json.RawMessage(`{"title":"Grow through accountants next quarter",
			"summary":"Customers who come through an accountant stay **twice as long**. I propose that we:\n\n1. start a partner programme\n2. build recurring invoices, which accountants ask for first"}`),
	}))
	general, err := s.Approvals.Request(s.as(qa), approval.Draft{
		CompanyID: s.company, Type: approval.General, Issues: []core.IssueID{s.issues["pentest"]},
		Payload: json.RawMessage(`{"title":"Spend $4,000 on an outside security test",
			"summary":"Three prospects have asked for a report. The test takes a week, and should be over before card payments go live."}`),
	})
	s.recordError(err)
	s.recordResult(s.Approvals.Comment(s.as(cto), general.ID, "I support this. It is the cheapest of three quotes."))

	s.recordResult(s.Issues.Update(s.as(writer), s.issues["pricing"], issue.Patch{
		Status: issue.Done, Comment: "The text is in the `copy` document. Please check the **prices** above all.",
	}))
	s.recordResult(s.Issues.PlaceHold(s.ctx, s.issues["offline"], issue.HoldDraft{Mode: issue.PauseTree, Reason: "Card payments come first."}))

	// An issue whose run a person has cancelled is escalated to the board.
	queued, err := s.Runs.List(s.ctx, heartbeat.Query{CompanyID: s.company, Issues: []core.IssueID{s.issues["legacy"]}})
	s.recordError(err)
	for _, r := range queued {
		s.recordResult(s.Runs.Cancel(s.ctx, r.ID))
	}
}

// createInteractions has agents put one interaction of each kind to the board.
func (s *seeder) createInteractions() {
	ask := func(key, author string, kind issue.Kind, title string, p issue.Prompt) {
		s.recordResult(s.Issues.Ask(s.as(author), s.issues[key], issue.InteractionDraft{Kind: kind, Title: title, Payload: p}))
	}
	ask("purge", devops, issue.Confirm, "Delete 212 closed accounts", issue.Prompt{
		Text: "May I delete the data of the 212 accounts that closed over 90 days ago?", AcceptLabel: "Delete them", RejectLabel: "Not yet",
		Details: "This **cannot be undone** once the backups have expired, in 30 days.", RejectRequiresReason: true,
	})
	ask("currencies", backend, issue.ConfirmOptions, "Currencies to begin with", issue.Prompt{
		Text: "Which currencies should the first version have?", MinSelected: 1,
		Options: []issue.Option{
			{ID: "eur", Label: "Euro", Description: "61% of the requests"},
			{ID: "gbp", Label: "Pound sterling", Description: "24% of the requests"},
			{ID: "jpy", Label: "Yen", Description: "It has no cents, which is a day's more work"},
		},
	})
	ask("announce", cmo, issue.AskQuestions, "Two questions about the announcement", issue.Prompt{Questions: []issue.Question{
		{ID: "audience", Text: "Whom is it for?", Required: true, Options: []issue.Option{{ID: "owners", Label: "Business owners"}, {ID: "accountants", Label: "Accountants"}}},
		{ID: "channels", Text: "Where should it appear?", Mode: "multi", Options: []issue.Option{
			{ID: "blog", Label: "Our blog"}, {ID: "email", Label: "The newsletter"}, {ID: "press", Label: "The trade press"},
		}},
	}})
	ask("onboarding", cto, issue.SuggestTasks, "Three ways to shorten the start", issue.Prompt{Tasks: []issue.Task{
		{Key: "form", Title: "Ask for the tax number only when it is needed", Priority: issue.High, AssigneeID: s.agents[frontend]},
		{Key: "sample", Title: "Open with a sample invoice", Description: "People can edit it rather than start from nothing.", AssigneeID: s.agents[designer]},
		{Key: "text", ParentKey: "sample", Title: "Write the sample's text", Priority: issue.Low, AssigneeID: s.agents[writer]},
	}})
	ask("taglines", designer, issue.JudgeItems, "Headlines for the home page", issue.Prompt{
		Text: "Which of these may go into the test?", Verdicts: []string{"approve", "reject", "defer"},
		Items: []issue.Item{
			{ID: "sooner", Label: "Get paid a week sooner", Description: "The benefit, with a figure"},
			{ID: "minute", Label: "An invoice in a minute", Description: "The speed"},
			{ID: "chase", Label: "Never chase a payment again", Preview: "**Never chase a payment again.** We send the reminders for you."},
		},
	})
}
