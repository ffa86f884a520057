package budget

import (
	"context"
	"time"

	"github.com/paperclip/paperclip/core"
)

// Grouping is what a report has a row for.
type Grouping string

// The groupings. Each sets the like-named fields of a [Total].
const (
	// Overall gives one row.
	Overall       Grouping = "overall"
	ByAgent       Grouping = "agent"
	ByProject     Grouping = "project"
	ByGoal        Grouping = "goal"
	ByIssue       Grouping = "issue"
	ByBillingCode Grouping = "billingCode"
	// ByModel sets Source and Biller.
	ByModel      Grouping = "model"
	ByAgentModel Grouping = "agentModel"
	// ByDay has a row for each UTC day with a ledger line, oldest first.
	ByDay Grouping = "day"
)

// Total is one row of a report.
type Total struct {
	Subject
	Source
	Biller string `json:"biller"`
	// Day is the first instant of a UTC day.
	Day time.Time `json:"day,omitzero"`
	Amounts
}

// Totals sums the ledger lines that q selects, most expensive group first unless by is [ByDay]. It
// returns at most [core.MaxPage] rows: the most expensive, or the latest days.
func (s *Service) Totals(ctx context.Context, q Query, by Grouping) ([]Total, error) {
	if err := s.authorizeQuery(ctx, &q); err != nil {
		return nil, err
	}
	err := core.Validate(struct {
		By Grouping `json:"by" validate:"oneof=overall agent project goal issue billingCode model agentModel day"`
	}{by})
	if err != nil {
		return nil, err
	}
	return s.store.SumCosts(ctx, q, by)
}

// Spent sums the ledger lines that q selects.
func (s *Service) Spent(ctx context.Context, q Query) (Amounts, error) {
	totals, err := s.Totals(ctx, q, Overall)
	if len(totals) == 0 {
		return Amounts{}, err
	}
	return totals[0].Amounts, nil
}
