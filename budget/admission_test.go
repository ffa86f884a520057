package budget

import (
	"testing"

	"github.com/paperclip/paperclip/core"
)

func TestEvaluateAdmission(t *testing.T) {
	const cent = core.Cent
	me, rival := core.AgentID{1}, core.AgentID{2}
	older, run, younger := core.RunID{1}, core.RunID{2}, core.RunID{3}
	hard := func(m Metric, amount int64) []Policy {
		return []Policy{{Metric: m, Window: Month, Amount: amount, WarnPercent: 80, Hard: true, Active: true}}
	}
	// dollar is a company with a limit of 100 cents.
	dollar := func(spent core.Money, live int, reserved core.Money, line ...Waiter) Account {
		return Account{Policies: hard(Cents, 100), Monthly: Amounts{Spend: spent * cent}, Live: live, Reserved: Reservation{Money: reserved * cent}, Line: line}
	}
	known := Account{Recent: []RunUsage{{Reservation: Reservation{30 * cent, 10}}, {Reservation: Reservation{5 * cent, 400}}}}
	admitted := func(reserve core.Money, tokens int64, allowance core.Money) Admission {
		return Admission{Reserve: Reservation{reserve * cent, tokens}, Allowance: allowance * cent, Limited: true}
	}
	crowded := Admission{Verdict: FullyReserved, Scope: CompanyScope}

	for name, tt := range map[string]struct {
		ask          AdmissionRequest
		company, own Account
		want         Admission
	}{
		"no limit":                            {company: Account{Live: 9}, want: Admission{Reserve: Reservation{DefaultRunCost, DefaultRunTokens}}},
		"a soft limit is none":                {company: Account{Policies: []Policy{{Amount: 1, Active: true}}, Live: 1}, own: known, want: Admission{Reserve: Reservation{30 * cent, 400}}},
		"used up":                             {company: dollar(100, 0, 0), want: Admission{Verdict: LimitReached, Scope: CompanyScope}},
		"used up comes before crowded":        {company: dollar(0, 1, 100), own: dollar(100, 0, 0), want: Admission{Verdict: LimitReached, Scope: AgentScope}},
		"unknown cost waits to be alone":      {company: dollar(0, 1, 0), want: crowded},
		"alone it gets what remains":          {company: dollar(99, 0, 0), want: admitted(1, DefaultRunTokens, 1)},
		"an estimate replaces the default":    {ask: AdmissionRequest{Estimate: 20 * cent}, company: dollar(0, 1, 0), want: admitted(20, DefaultRunTokens, 100)},
		"history beats a lower estimate":      {ask: AdmissionRequest{Estimate: 20 * cent}, company: dollar(0, 0, 0), own: known, want: admitted(30, 400, 100)},
		"a higher estimate beats history":     {ask: AdmissionRequest{Estimate: 40 * cent}, company: dollar(0, 0, 0), own: known, want: admitted(40, 400, 100)},
		"a run limit beats both":              {ask: AdmissionRequest{RunLimit: 10 * cent, Estimate: 40 * cent}, company: dollar(0, 0, 0), own: known, want: admitted(10, 400, 10)},
		"fits exactly":                        {company: dollar(20, 1, 50), own: known, want: admitted(30, 400, 80)},
		"a cent short":                        {company: dollar(21, 1, 50), own: known, want: crowded},
		"the tightest scope is the allowance": {ask: AdmissionRequest{Estimate: cent}, company: dollar(10, 0, 0), own: dollar(60, 0, 0), want: admitted(1, DefaultRunTokens, 40)},
		"tokens crowd too":                    {company: Account{Policies: hard(Tokens, 1000), Live: 1, Reserved: Reservation{Tokens: 601}}, own: known, want: crowded},
		"tokens give no allowance":            {company: Account{Policies: hard(Tokens, 300)}, own: known, want: admitted(30, 300, 0)},
		"an older run is not overtaken":       {company: dollar(0, 0, 0, Waiter{older, rival}), own: known, want: crowded},
		"a younger run is":                    {company: dollar(0, 0, 0, Waiter{younger, rival}), own: known, want: admitted(30, 400, 100)},
		"an agent does not wait for itself":   {company: dollar(0, 0, 0, Waiter{older, me}), own: known, want: admitted(30, 400, 100)},
	} {
		tt.ask.AgentID, tt.ask.RunID, tt.company.Scope, tt.own.Scope = me, run, CompanyScope, AgentScope
		if got := evaluateAdmission(tt.ask, []Account{tt.company, tt.own}); got != tt.want {
			t.Errorf("%s: got %+v, want %+v", name, got, tt.want)
		}
	}
}
