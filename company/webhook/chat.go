package webhook

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"regexp"
	"strings"
	"unicode"

	"github.com/paperclip/paperclip/budget"
	"github.com/paperclip/paperclip/company/approval"
	"github.com/paperclip/paperclip/core"
	"github.com/paperclip/paperclip/heartbeat"
	"github.com/paperclip/paperclip/internal/kernel"
	"github.com/paperclip/paperclip/internal/text"
	"github.com/paperclip/paperclip/issue"
)

// maxQuote is in characters. It keeps every line well under Discord's 2,000.
const maxQuote = 160

var (
	lookAlikes = strings.NewReplacer("`", "'", "<", "‹", ">", "›", "@", "＠", ":/", "꞉/")
	innerDot   = regexp.MustCompile(`[.。．｡](\S)`)
)

// quote returns text that somebody wrote as a code span, in which no chat service finds
// markup. Slack finds mentions and addresses even there, so what makes them, and what would
// end the span, becomes a character that only looks like it.
func quote(s string) string {
	s = strings.Map(func(r rune) rune {
		if unicode.Is(unicode.Cf, r) { // unseen, or changes the direction of the line
			return -1
		}
		return r
	}, s)
	s = lookAlikes.Replace(text.Truncate(text.OneLine(s), maxQuote))
	for innerDot.MatchString(s) {
		s = innerDot.ReplaceAllString(s, "․$1")
	}
	return "`" + cmp.Or(s, "?") + "`"
}

// decode reads as much of an entry's details as fits a T.
func decode[T any](raw json.RawMessage) (v T) {
	_ = json.Unmarshal(raw, &v) // a line with less in it is better than none
	return v
}

// formatChatLine returns an entry as a sentence for a chat channel.
func (s *Service) formatChatLine(ctx context.Context, e core.Event) (string, error) {
	c, _, err := kernel.Find(ctx, s.store.Companies(), e.CompanyID)
	if err != nil {
		return "", err
	}
	details := decode[struct{ Name, Title, Identifier, Reason, EscalatedTo string }](e.Details)
	about := strings.TrimSpace(details.Identifier + " " + cmp.Or(details.Title, details.Name))
	id, _ := core.ParseID[[16]byte](e.EntityID) // a note's may be any text, and then names no row
	if e.EntityType == "issue" {
		is, found, err := kernel.Find(ctx, s.store.Issues(), core.IssueID(id))
		if err != nil {
			return "", err
		}
		if found && is.CompanyID == e.CompanyID {
			about = is.Identifier + " " + is.Title
		}
	}
	var line string
	switch e.Action {
	case "approval.created", "approval.resubmitted":
		line, err = s.formatApprovalLine(ctx, id)
	case "budget.soft_threshold_crossed", "budget.hard_threshold_crossed":
		line = formatBudgetLine(decode[budget.Incident](e.Details))
	case "issue.escalated":
		to := "a manager"
		if details.EscalatedTo == string(issue.ToBoard) {
			to = "the board"
		}
		line = fmt.Sprintf("%s was escalated to %s: %s.", quote(about), to, strings.ReplaceAll(details.Reason, "_", " "))
	case "company.digest":
		line = formatDigestLine(decode[heartbeat.Digest](e.Details))
	case "webhook.disabled":
		line = fmt.Sprintf("The webhook %s was disabled: %s.", quote(about), quote(details.Reason))
	case pingAction:
		line = "This is a test of a Paperclip webhook."
	default:
		line = quote(strings.NewReplacer(".", " ", "_", " ").Replace(e.Action))
		if about != "" {
			line += " " + quote(about)
		}
	}
	return quote(c.Name) + ": " + line, err
}

var approvalDescriptions = map[approval.Type]string{
	approval.Strategy: "a plan", approval.Hire: "a hire", approval.BudgetOverride: "a higher budget", approval.ConfigChange: "a change to an agent",
}

func (s *Service) formatApprovalLine(ctx context.Context, id core.ApprovalID) (string, error) {
	a, _, err := kernel.Find(ctx, s.store.Approvals(), id)
	if err != nil {
		return "", err
	}
	line := "Approval needed for " + cmp.Or(approvalDescriptions[a.Type], "a request")
	requester, found, err := kernel.Find(ctx, s.store.Agents(), a.RequestedByAgentID)
	if found {
		line += " from " + quote(requester.Name)
	}
	p := decode[struct{ Title, Name, AgentName, ScopeName, Summary string }](a.Payload)
	if about := cmp.Or(p.Title, p.Name, p.AgentName, p.ScopeName, p.Summary); about != "" {
		line += ": " + quote(about)
	}
	if !a.ID.IsZero() && !a.Status.Open() { // the event comes late
		return fmt.Sprintf("%s. It has since been %s.", line, a.Status), err
	}
	return fmt.Sprintf("%s. See `paperclip approval get %s`.", line, id), err
}

func formatBudgetLine(in budget.Incident) string {
	used := fmt.Sprintf("%d of %d tokens", in.Observed, in.Limit)
	if in.Metric == budget.Cents {
		used = fmt.Sprintf("%v of %v", core.Money(in.Observed)*core.Cent, core.Money(in.Limit)*core.Cent)
	}
	kind := "Budget warning"
	if in.Threshold == budget.HardThreshold {
		kind = "Budget used up, work stopped"
	}
	return fmt.Sprintf("%s: the %s %s has used %s.", kind, in.Scope, quote(in.ScopeName), used)
}

func formatDigestLine(d heartbeat.Digest) string {
	count := func(n int) string {
		if n >= 50 { // where a digest's lists end
			return "50 or more"
		}
		return fmt.Sprint(n)
	}
	lines := []string{fmt.Sprintf("Daily digest: %s finished, %s stuck, %s to approve, %s to answer, %s waiting on you, %v spent.",
		count(len(d.Finished)), count(len(d.Stuck)), count(len(d.Approvals)), count(len(d.Interactions)), count(len(d.Yours)), d.Spent.Spend)}
	for _, is := range d.Stuck[:min(len(d.Stuck), 3)] {
		lines = append(lines, "Stuck: "+quote(is.Identifier+" "+is.Title))
	}
	return strings.Join(lines, "\n")
}
