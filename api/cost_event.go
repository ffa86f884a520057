package api

import (
	"cmp"
	"errors"
	"strings"

	"github.com/paperclip/paperclip/api/internal/wire"
	"github.com/paperclip/paperclip/budget"
	"github.com/paperclip/paperclip/core"
	"github.com/paperclip/paperclip/internal/report"
	"github.com/paperclip/paperclip/internal/sliceutil"
	"github.com/paperclip/paperclip/internal/text"
)

// costEvent is the body of a cost report. The money is already spent, so a malformed member
// that only describes it is ignored rather than rejected.
type costEvent struct {
	budget.Draft
	ignored []error
	// parseErr is why the body cannot be recorded.
	parseErr error
}

// bookedCost is a ledger line, with what was ignored of the request.
type bookedCost struct {
	budget.Cost
	Ignored []string `json:"ignored,omitempty"`
}

// UnmarshalJSON keeps its error for the handler, where it still names the member.
func (e *costEvent) UnmarshalJSON(body []byte) error {
	e.parseErr = e.parse(body)
	return nil
}

func (e *costEvent) parse(body []byte) error {
	type shadowed struct{ budget.Draft } // one level deeper than the members that replace its own
	var in struct {
		shadowed
		report.UsageFields
		Cents       report.Value `json:"costCents"`
		Time        report.Value `json:"occurredAt"`
		BillerName  report.Value `json:"biller"`
		BillingName report.Value `json:"billingCode"`
	}
	if err := wire.Unmarshal(body, &in); err != nil {
		return err
	}
	cents, err := in.Cents.ParseNumber("costCents")
	if err != nil || cents > float64(core.MaxMoney/core.Cent) {
		return core.Invalid("costCents", "must be a number from 0 to %d", core.MaxMoney/core.Cent)
	}
	usage, ignored := in.Parse()
	if cents == 0 && usage.Tokens.Total() == 0 && len(ignored) > 0 {
		return core.Errorf(core.ErrInvalid, "%v", ignored[0])
	}
	cleanName := func(s string) string { return strings.TrimSpace(text.Truncate(s, core.MaxName)) }
	e.Draft = in.Draft
	e.Source = budget.Source{Provider: cleanName(usage.Provider), Model: cleanName(usage.Model), Billing: usage.Billing}
	if cents > 0 {
		e.Provider, e.Model = cmp.Or(e.Provider, "unknown"), cmp.Or(e.Model, "unknown")
	}
	e.Biller, e.BillingCode = cleanName(in.BillerName.Text()), cleanName(in.BillingName.Text())
	e.Tokens, e.LongCacheWrite, e.Cost = usage.Tokens, usage.LongCacheWrite, core.Dollars(cents/100)
	if in.Time != "" && e.OccurredAt.UnmarshalText([]byte(in.Time.Text())) != nil {
		ignored = append(ignored, errors.New("occurredAt must be a time such as 2030-01-07T09:00:00Z, so it counts as now"))
	}
	e.ignored = ignored
	return nil
}

func (s *server) reportCost(c *call, e costEvent) (bookedCost, error) {
	if e.parseErr != nil {
		return bookedCost{}, e.parseErr
	}
	e.CompanyID = c.company
	cost, err := s.Budgets.Report(c, e.Draft)
	return bookedCost{cost, sliceutil.Map(e.ignored, error.Error)}, err
}
