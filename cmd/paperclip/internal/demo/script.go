package demo

import "github.com/paperclip/paperclip/issue"

// roleScript is how one kind of agent works on an issue, and what it leaves there.
type roleScript struct {
	steps          []scriptStep
	document, body string
	// product is the type of its work product, if it has one.
	product   string
	summaries []string
}

var engineerScript = roleScript{
	steps: []scriptStep{
		{"I'll find where this is handled before I change anything.", "Grep", `"func.*Invoice" internal/`, "internal/billing/invoice.go:48\ninternal/api/invoices.go:112"},
		{"Both callers go through one function, so the change belongs there.", "Read", "internal/billing/invoice.go", "214 lines"},
		{"First a test that fails for the right reason.", "Bash", "go test ./internal/billing", "--- FAIL: TestInvoice/empty_account (0.01s)\nFAIL"},
		{"It does. Now the change itself.", "Edit", "internal/billing/invoice.go", "+31 -9"},
		{"Running the whole suite, in case something else relied on the old behaviour.", "Bash", "go test ./...", "ok  internal/api      0.84s\nok  internal/billing  0.31s"},
	},
	document: "notes", product: "pull_request",
	body: "## What changed\n\nOne function, which both callers share.\n\n## How it was checked\n\n```sh\ngo test ./...\n```\n",
	summaries: []string{
		"Merged. The new test fails without the change, and `go test ./...` passes with it.",
		"Done, in one small pull request:\n\n- the change, behind the existing flag\n- a test for an empty account\n\nNo migration is needed.",
		"Shipped. I also removed a helper that **nothing called any more**.",
	},
}

var writerScript = roleScript{
	steps: []scriptStep{
		{"I'll start with what customers have told us.", "Search", "support conversations, last 30 days", "41 matches, in 3 themes"},
		{"One theme is in more than half of them. That is where to begin.", "Read", "notes/voice-and-tone.md", "62 lines"},
		{"Drafting it.", "Write", "drafts/current.md", "480 words"},
		{"The opening takes too long to reach the point. Cutting it.", "Edit", "drafts/current.md", "+4 -17"},
	},
	document: "draft",
	body:     "## What customers ask for\n\n| Theme | Conversations |\n|---|---:|\n| Getting paid sooner | 23 |\n| Fewer steps | 12 |\n| Their own branding | 6 |\n\n## Recommendation\n\nLead with getting paid sooner.\n",
	summaries: []string{
		"The draft is in this issue's documents. It leads with **getting paid sooner**, which most customers ask about.",
		"Finished, and checked against last month's support conversations. See the `draft` document.",
	},
}

var managerScript = roleScript{
	steps: []scriptStep{
		{"Reading the issue and its thread.", "Read", "the issue", "description, comments and sub-issues"},
		{"Checking what the team has on.", "List", "open issues of my reports", "nobody has more than three"},
		{say: "That is enough to decide the next step."},
	},
	document: "outcome", body: "Every part is finished and checked. Nothing is left over for another issue.\n",
	summaries: []string{"All parts are in, and they work together. Closing this.", "I have gone through the results. This does what was asked."},
}

var (
	reviewing = []scriptStep{
		{"Reading the change.", "Bash", "git diff main --stat", "2 files changed, 58 insertions(+), 9 deletions(-)"},
		{"Trying the cases that tend to break: an empty account, and a very large one.", "Bash", "go test -run Invoice ./...", "ok  internal/billing  0.29s"},
		{say: "Nothing broke."},
	}
	verdicts = []string{"Approved. I tried an empty account and one with 10,000 invoices.", "Approved: the test covers the case that was reported."}

	reading = []scriptStep{
		{"Catching up.", "Read", "recent comments", "nothing that conflicts with my own work"},
		{say: "I have what I need."},
	}
	answers = []string{
		"I have read the thread, and see nothing on my side that stands in the way.",
		"Noted. I'll take this into account in my next piece of work here.",
	}

	planning = []scriptStep{
		{"Going through new feedback for what should come after that.", "Search", "feedback, unread", "7 messages"},
		{say: "The order of the roadmap still holds."},
	}
)

// story is work that the product manager gives a lead, who splits it into parts. Stories repeat in a cycle.
type story struct {
	lead, project string
	priority      issue.Priority
	title, why    string
	parts         []part
}

type part struct{ agent, title string }

var stories = []story{
	{lead, billing, issue.High, "Remind customers of overdue invoices", "A third of invoices are paid late, and owners chase them by hand.",
		[]part{{backend, "Send reminders on a schedule"}, {frontend, "Add reminder settings to the invoice page"}}},
	{cmo, launch, issue.Medium, "Publish a guide to getting paid sooner", "It is the question that support hears most.",
		[]part{{writer, "Write the guide"}, {designer, "Illustrate the guide"}}},
	{cto, platform, issue.High, "Halve the time of a deploy", "A deploy takes 14 minutes, so fixes wait.",
		[]part{{devops, "Cache dependencies between builds"}, {qa, "Run the browser tests in parallel"}}},
	{lead, mobile, issue.Medium, "Scan a receipt with the camera", "People type in expenses that they have on paper.",
		[]part{{backend, "Store receipt images with their expense"}, {frontend, "Build the capture screen"}}},
	{cmo, launch, issue.Low, "Refresh the welcome emails", "They still describe the old editor.",
		[]part{{writer, "Rewrite the three welcome emails"}, {designer, "Make the email layout work in dark mode"}}},
	{cto, platform, issue.Medium, "Rehearse a restore from backup", "A backup counts only once it has been restored.",
		[]part{{devops, "Restore last night's backup to staging"}, {qa, "Compare totals after the restore"}}},
	{lead, billing, issue.Critical, "Stop duplicate invoices on a double click", "Two customers were billed twice this week.",
		[]part{{backend, "Make invoice creation idempotent"}, {frontend, "Disable Send while a request is under way"}}},
	{cmo, launch, issue.High, "Explain the plans on the pricing page", "Visitors cannot tell which plan is for them.",
		[]part{{writer, "Write the comparison of plans"}, {designer, "Lay the pricing table out for phones"}}},
	{cto, platform, issue.Low, "Quieten the alerts that nobody acts on", "Four in five alerts close by themselves.",
		[]part{{devops, "Alert on error rates, not single errors"}, {qa, "Check that a real outage still pages"}}},
	{lead, billing, issue.Medium, "Export invoices for the accountant", "Accountants ask for one file each quarter.",
		[]part{{backend, "Stream invoices as CSV"}, {frontend, "Add a date range to the export dialog"}}},
	{cmo, launch, issue.Medium, "Announce this month's changes", "Most customers have not found the new features.",
		[]part{{writer, "Write the product update"}, {designer, "Take screenshots for the update"}}},
	{cto, platform, issue.High, "Speed up the invoice list", "It takes two seconds for the largest accounts.",
		[]part{{devops, "Add an index on account and date"}, {qa, "Load-test the list with 10,000 invoices"}}},
}
