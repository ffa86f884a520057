package demo

import (
	"github.com/paperclip/paperclip/core"
	"github.com/paperclip/paperclip/heartbeat"
	"github.com/paperclip/paperclip/issue"
)

// The assignees of tickets that are people.
const (
	toBoard   = "board"
	toFinance = string(finance)
)

// seedIssues are the first issues, each after its parent and its blocker. Only those with a key are referred to.
var seedIssues = []struct {
	key, parent, blocker     string
	status                   issue.Status
	priority                 issue.Priority
	assignee, project, label string
	title, description       string
}{
	{"", "", "", issue.Done, issue.High, backend, billing, "feature", "Number invoices without gaps", "Tax offices require an unbroken sequence for each account."},
	{"", "", "", issue.Done, issue.Medium, frontend, billing, "feature", "Preview an invoice while typing it", "People send test invoices to themselves to see the layout."},
	{"rounding", "", "", issue.Done, issue.Critical, backend, billing, "bug", "Totals are a cent off with three tax rates", "Each line is rounded before the sum. Round once, at the end."},
	{"", "", "", issue.Done, issue.High, devops, platform, "chore", "Deploy without downtime", "Start the new version before the old one stops."},
	{"", "", "", issue.Done, issue.Low, designer, launch, "content", "Choose the brand's colours", "They must pass contrast checks in light and dark."},
	{"", "", "", issue.Done, issue.Medium, researcher, launch, "", "Interview ten trial users who left", "Find the step at which they gave up."},
	{"", "", "", issue.Cancelled, issue.Low, frontend, mobile, "feature", "Build an app for watches", "Nobody whom we asked wants it."},
	{"", "", "", issue.Cancelled, issue.Medium, devops, platform, "chore", "Move to a second cloud provider", "It would cost more than the outages that it prevents."},

	{"cards", "", "", issue.InProgress, issue.Critical, lead, billing, "feature", "Let customers pay by card", "An invoice with a **Pay now** button is paid about a week sooner.\n\n## Done when\n\n- [x] the design is agreed\n- [ ] a card payment marks its invoice as paid\n- [ ] a refund can be made from the invoice\n\nCard numbers must never reach our servers."},
	{"", "cards", "", issue.Done, issue.High, designer, billing, "feature", "Design the payment page", "One screen, with the amount above the fold."},
	{"contract", "cards", "", issue.InProgress, issue.High, toFinance, billing, "", "Sign the contract with the payment provider", "It needs a person's signature."},
	{"hooks", "cards", "", issue.InProgress, issue.High, backend, billing, "feature", "Record payments from the provider's webhooks", "Deliveries may repeat, and may come out of order."},
	{"live", "cards", "contract", issue.Blocked, issue.Critical, devops, billing, "chore", "Switch payments to live mode", "The live keys come with the contract."},
	{"", "cards", "live", issue.Blocked, issue.Medium, writer, billing, "content", "Tell customers about card payments", "One email, and a banner in the app."},
	{"refunds", "cards", "", issue.Todo, issue.Medium, backend, billing, "feature", "Refund a payment from its invoice", "In whole or in part."},

	{"offline", "", "", issue.Todo, issue.Medium, lead, mobile, "feature", "Work offline on a phone", "Tradespeople write invoices where there is no signal."},
	{"", "offline", "", issue.Todo, issue.Medium, frontend, mobile, "feature", "Keep drafts on the device", "They must survive a restart."},
	{"", "offline", "", issue.Todo, issue.Low, backend, mobile, "feature", "Merge edits that were made offline", "The later edit wins, and the other is kept in the history."},

	{"pricing", "", "", issue.Todo, issue.High, writer, launch, "content", "Write the pricing page", "Three plans, with no asterisks. The board reads it before it goes live."},
	{"audit", "", "", issue.Todo, issue.High, devops, platform, "security", "Scan the dependencies for known flaws", "Fix what is rated high, and list the rest."},
	{"legacy", "", "", issue.Todo, issue.Medium, frontend, billing, "chore", "Remove the old invoice editor", "About 3% of accounts still open it."},
	{"rivals", "", "", issue.Todo, issue.Medium, researcher, launch, "", "Compare the prices of five competitors", "Include what they charge for card payments."},
	{"purge", "", "", issue.Todo, issue.High, devops, platform, "chore", "Delete the data of closed accounts", "We promise to do so after 90 days."},
	{"currencies", "", "", issue.Todo, issue.Medium, backend, billing, "feature", "Invoice in other currencies", "One account in six has customers abroad."},
	{"announce", "", "", issue.Todo, issue.High, cmo, launch, "content", "Plan the announcement", "Decide whom it is for, and where it appears."},
	{"onboarding", "", "", issue.Todo, issue.Medium, cto, mobile, "feature", "Shorten the first five minutes", "Half of all trials end before the first invoice."},
	{"taglines", "", "", issue.Todo, issue.Low, designer, launch, "content", "Choose headlines for the home page", "The two best go into a test."},
	{"pentest", "", "", issue.Todo, issue.Medium, qa, platform, "security", "Commission an outside security test", "Larger customers ask for the report."},

	{"", "", "", issue.Todo, issue.Critical, frontend, mobile, "bug", "The keyboard hides Send on small phones", "Seen on screens under 380 pixels wide."},
	{"", "", "", issue.Todo, issue.Medium, toBoard, launch, "", "Choose the launch date", "Marketing needs three weeks' notice."},
	{"", "", "", issue.Todo, issue.Low, toFinance, billing, "chore", "Check last quarter's tax report", "Compare it with the ledger."},

	{"accountants", "", "", issue.Backlog, issue.High, cmo, launch, "", "Start a partner programme for accountants", "One accountant brings about twenty businesses."},
	{"recurring", "", "", issue.Backlog, issue.High, lead, billing, "feature", "Send recurring invoices", "The most requested feature."},
	{"", "", "", issue.Backlog, issue.Medium, "", billing, "feature", "Turn a quote into an invoice", "Without typing it again."},
	{"", "", "", issue.Backlog, issue.High, "", platform, "security", "Sign in with a passkey", "Keep passwords for those who want them."},
	{"", "", "", issue.Backlog, issue.Low, "", mobile, "bug", "Dates ignore the phone's locale", "They are always shown month first."},
	{"", "", "", issue.Backlog, issue.Low, writer, launch, "content", "Translate the help pages", "Begin with the ten that are read most."},
	{"", "", "", issue.Backlog, issue.Medium, "", "", "", "Decide how to support customers at weekends", "A fifth of all questions come then."},
}

func (s *seeder) createIssues() {
	for _, t := range seedIssues {
		d := issue.Draft{
			CompanyID: s.company, Title: t.title, Description: t.description, Status: t.status, Priority: t.priority,
			ParentID: s.issues[t.parent], ProjectID: s.projects[t.project], AssigneeID: s.agents[t.assignee],
			AssigneeUserID: map[string]core.UserID{toBoard: s.board, toFinance: finance}[t.assignee],
		}
		if t.label != "" {
			d.Labels = []issue.LabelID{s.labels[t.label]}
		}
		if t.blocker != "" {
			d.BlockedBy = []core.IssueID{s.issues[t.blocker]}
		}
		author := pm
		switch {
		case t.key == "pricing":
			author, d.Policy = "", reviewBy(issue.Party{UserID: s.board})
		case t.key == "cards":
			author = ""
		case t.parent != "":
			author = lead
		}
		is, err := s.Issues.Create(s.as(author), d)
		s.recordError(err)
		if t.key != "" {
			s.issues[t.key] = is.ID
		}
	}
	s.recordResult(s.Runs.Wake(s.ctx, s.agents[pm], heartbeat.Request{}))
}

// addIssueContent adds threads, documents, work products and a file.
func (s *seeder) addIssueContent() {
	say := func(key, author, body string) {
		s.recordResult(s.Issues.Comment(s.as(author), s.issues[key], issue.CommentDraft{Body: body}))
	}
	say("cards", "", "This is the one thing that must be ready for the launch. @Engineering Lead, what could make it late?")
	say("cards", lead, "Two things:\n\n1. **The contract.** We get no live keys without it.\n2. **Repeated webhooks.** A payment must be counted once.\n\nThe `plan` document has the order of work.")
	say("cards", backend, "The second is a unique index:\n\n```sql\nCREATE UNIQUE INDEX ON payments (provider, event_id);\n```\n\n@QA Engineer, can you replay a day of events against it?")
	say("cards", cto, "> Card numbers must never reach our servers.\n\nAgreed. We use the provider's hosted fields, and store only the last four digits.")
	s.recordResult(s.Issues.Comment(core.WithActor(s.ctx, core.User(finance)), s.issues["contract"], issue.CommentDraft{
		Body: "Their offer:\n\n| Volume a month | Fee |\n|---|---:|\n| Up to $50,000 | 2.4% |\n| Above that | 1.9% |\n\nI have asked for the lower rate from the start.",
	}))
	say("rounding", backend, "Fixed: amounts stay exact until the total. The attached file lists the invoices that were affected.")
	say("rounding", qa, "Checked against all three. The totals now match the tax office's own calculator.")
	s.recordResult(s.Issues.Attach(s.as(backend), s.issues["rounding"], issue.AttachmentDraft{Name: "affected-invoices.csv", ContentType: "text/csv"},
		[]byte("invoice,billed,correct\n1041,118.31,118.30\n1187,64.09,64.10\n1203,902.46,902.45\n")))

	var plan issue.Document
	for _, r := range [][2]string{
		{"First outline", "# Card payments\n\n## Order of work\n\n1. Design the payment page.\n2. Record payments from webhooks.\n3. Switch to live mode.\n"},
		{"Add refunds", "\n## Refunds\n\nA refund is a payment with a negative amount, so the history is never edited.\n"},
		{"List the risks", "\n## Risks\n\n| Risk | Answer |\n|---|---|\n| The contract is late | Launch in test mode |\n| A webhook repeats | A unique index on its id |\n"},
	} {
		var err error
		plan, err = s.Issues.PutDocument(s.as(lead), s.issues["cards"], issue.DocumentDraft{
			Name: "plan", Title: "Plan for card payments", ChangeSummary: r[0], Body: plan.Body + r[1], Base: plan.RevisionID,
		})
		s.recordError(err)
	}
	s.recordResult(s.Issues.PutDocument(s.as(writer), s.issues["pricing"], issue.DocumentDraft{
		Name: "copy", Title: "Pricing page",
		Body: "# Pay for what you send\n\n| Plan | Invoices a month | Price |\n|---|---|---:|\n| Starter | 5 | Free |\n| Business | 100 | $12 |\n| Firm | No limit | $39 |\n",
	}))
	produce := func(key, author string, d issue.WorkProductDraft) {
		d.Provider, d.IsPrimary = provider, true
		s.recordResult(s.Issues.AddWorkProduct(s.as(author), s.issues[key], d))
	}
	produce("rounding", backend, issue.WorkProductDraft{Type: "pull_request", Title: "Round once, at the total", URL: "https://example.com/pulls/87", Status: "merged"})
	produce("cards", lead, issue.WorkProductDraft{Type: "branch", Title: "card-payments", URL: "https://example.com/branches/card-payments"})
	produce("pricing", writer, issue.WorkProductDraft{
		Type: "preview_url", Title: "Preview of the pricing page", URL: "https://example.com/pricing", Status: "ready_for_review", ReviewState: "needs_board_review",
	})
}
