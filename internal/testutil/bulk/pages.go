package bulk

import "strings"

// Page is one of the board's, with a path below its company.
type Page struct{ Name, Path string }

// Pages returns the board's pages for a history.
func Pages(at Landmarks) (pages []Page) {
	landmarks := strings.NewReplacer(
		"AGENT", at.Agent.String(), "PROJECT", at.Project.String(), "GOAL", at.Goal.String(), "LABEL", at.RareLabel.String(),
		"DEEP", at.Identifier, "ISSUE", at.Issue.String(), "ROOT", at.Root.String(), "RUN", at.Run.String(), "RARE", at.RareWord, "COMMON", at.CommonWord,
		"MIDDLING", at.MiddlingWord,
	)
	for _, name := range []string{
		"", "issues", "issues?view=columns", "issues?view=columns&q=COMMON", "issues?view=columns&projectId=PROJECT", "issues?status=all&after=ISSUE",
		"issues?status=done&order=oldest", "issues?q=RARE", "issues?q=COMMON", "issues?q=DEEP", "issues?assignee=AGENT", "issues?labelId=LABEL&status=all",
		"issues?q=MIDDLING", "issues?view=columns&q=MIDDLING", "issues?view=columns&q=RARE",
		"issues?goalId=GOAL", "issues/new", "issues/DEEP", "issues/ROOT", "agents", "agents/new", "agents/AGENT", "agents/AGENT/configuration",
		"agents/AGENT/instructions", "agents/AGENT/skills", "agents/AGENT/schedules", "agents/AGENT/budget", "agents/AGENT/keys", "agents/AGENT/runs",
		"runs", "runs?status=failed", "runs/RUN", "approvals", "approvals?show=decided", "costs", "costs?period=year", "budgets", "goals", "goals/GOAL",
		"projects", "projects/PROJECT", "routines", "secrets", "plugins", "members", "audit", "audit?agentId=AGENT", "settings",
	} {
		pages = append(pages, Page{name, landmarks.Replace(name)})
	}
	return pages
}
