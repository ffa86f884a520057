package heartbeat

import (
	"context"
	"time"

	"github.com/paperclip/paperclip/budget"
	"github.com/paperclip/paperclip/core"
	"github.com/paperclip/paperclip/issue"
)

// Digest is what the board should know of a period. Each list has at most 50 items.
type Digest struct {
	From time.Time `json:"from"`
	To   time.Time `json:"to"`
	// Finished were done in the period.
	Finished []issue.Ref `json:"finished"`
	// Stuck are escalated or blocked now.
	Stuck []issue.Ref `json:"stuck"`
	// Approvals and Interactions are pending.
	Approvals    []PendingRequest `json:"approvals"`
	Interactions []PendingRequest `json:"interactions"`
	// Yours are the issues that only a person can move, in the order of their [ActionGroup], and
	// Actions says what to do about each. MoreActions says that [Service.ActionItems] has more.
	Yours       []issue.Ref    `json:"waitingOnYou"`
	Actions     []ActionItem   `json:"actions"`
	MoreActions bool           `json:"moreActions"`
	Spent       budget.Amounts `json:"spent"`
}

// PendingRequest is an approval or an interaction in brief.
type PendingRequest struct {
	ID      string       `json:"id"`
	Kind    string       `json:"kind"`
	IssueID core.IssueID `json:"issueId"`
	Since   time.Time    `json:"since"`
}

// Digest returns a company's digest from a time until now. The zero time means a day ago.
// Each day, at the company's DigestTime, one that is not empty also goes into the audit log
// as "company.digest", where subscribers receive it.
func (s *Service) Digest(ctx context.Context, id core.CompanyID, from time.Time) (Digest, error) {
	return s.explainer.Digest(ctx, id, from)
}

// Day counts the runs of a company that ended on one UTC day.
type Day struct {
	core.Record[core.ID[Day]] `json:"-"`
	Date                      string `json:"date"`
	Succeeded                 int    `json:"succeeded"`
	// Failed includes timeouts.
	Failed int `json:"failed"`
	// Recovered are the successes that followed a failure.
	Recovered    int          `json:"recovered"`
	Other        int          `json:"other"`
	Total        int          `json:"total"`
	FailedByCode map[Code]int `json:"failedByErrorCode"`
}

// RecentDays returns the last 14 days of a company's runs, oldest first.
func (s *Service) RecentDays(ctx context.Context, company core.CompanyID) ([]Day, error) {
	return s.queue.RecentDays(ctx, company)
}
