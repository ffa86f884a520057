package budget

import (
	"cmp"

	"github.com/paperclip/paperclip/budget/internal/catalog"
	"github.com/paperclip/paperclip/core"
	"github.com/paperclip/paperclip/internal/kernel"
)

// pricer turns usage into money at the prices that held in a company when it was made.
// It is immutable and safe for concurrent use. The zero value has the built-in prices.
type pricer struct {
	host, company map[string]Price // by lower-case model name
}

// newPricer returns the pricer of the company whose own account is given.
func (s *Service) newPricer(own Account) pricer { return pricer{host: s.prices, company: own.Prices} }

func (s *Service) loadPricer(tx *kernel.Tx) (pricer, error) {
	own, err := s.loadAccount(tx, CompanyScope, AccountID(tx.Company))
	return s.newPricer(own), err
}

func (p pricer) priceUsage(m Metered) Amounts {
	a := Amounts{Tokens: m.Tokens}
	if m.Billing == core.BillingSubscription {
		return a
	}
	a.Spend = m.Billed
	if m.Unbilled.Total() == 0 {
		return a
	}
	row, found := p.findRow(m.Source)
	if !found {
		a.Unpriced = m.Unbilled.Total()
	}
	standard := m.Unbilled.Sub(m.Surcharged.LongContext).Clamp()
	longContext := m.Unbilled.Sub(standard)
	standardCacheWrite := m.Surcharged.LongCacheWrite - m.Surcharged.LongContextCacheWrite
	a.Estimated = estimateCost(row.Rates, standard, standardCacheWrite) +
		estimateCost(cmp.Or(row.LongContext.Rates, row.Rates), longContext, m.Surcharged.LongContextCacheWrite)
	a.Spend += a.Estimated
	return a
}

// findRow returns the price of a model, or the ceiling and false. A board's or host's price
// has no surcharges, unless it repeats the built-in one.
func (p pricer) findRow(of Source) (catalog.Row, bool) {
	match := catalog.FindModel(of.Provider, of.Model)
	for _, name := range match.Names {
		for _, prices := range []map[string]Price{p.company, p.host} {
			price, found := prices[name]
			if found && price == convertRates(match.Row.Rates) {
				return match.Row, true
			}
			if found {
				return catalog.Row{Rates: price.toRates()}, true
			}
		}
	}
	row := match.Row
	if !match.Found {
		for _, price := range p.host {
			row.Rates, row.LongContext.Rates = row.Max(price.toRates()), row.LongContext.Max(price.toRates())
		}
	}
	return row, match.Found
}

// estimateCost returns what t costs, of whose cache writes longCacheWrite have the longer lifetime.
func estimateCost(r catalog.Rates, t core.Tokens, longCacheWrite int64) core.Money {
	longCacheWrite = min(max(longCacheWrite, 0), t.CacheWrite)
	perMillion := float64(r.Input)*float64(t.Input) + float64(r.CacheRead)*float64(t.CacheRead) + float64(r.Output)*float64(t.Output) +
		float64(r.CacheWrite)*float64(t.CacheWrite-longCacheWrite) + float64(max(r.LongCacheWrite, r.CacheWrite))*float64(longCacheWrite)
	return core.Dollars(perMillion / 1e6 / float64(core.Dollar))
}
