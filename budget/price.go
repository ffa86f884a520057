package budget

import (
	"context"
	"maps"
	"slices"
	"strings"

	"github.com/paperclip/paperclip/budget/internal/catalog"
	"github.com/paperclip/paperclip/core"
	"github.com/paperclip/paperclip/internal/kernel"
)

// Price is what a million tokens of each kind cost.
type Price struct {
	Input      core.Money `json:"inputCentsPerMillion" validate:"money"`
	CacheRead  core.Money `json:"cachedInputCentsPerMillion" validate:"money"`
	CacheWrite core.Money `json:"cacheWriteCentsPerMillion" validate:"money"`
	Output     core.Money `json:"outputCentsPerMillion" validate:"money"`
}

// Of returns what some tokens cost.
func (p Price) Of(t core.Tokens) core.Money { return estimateCost(p.toRates(), t, 0) }

func (p Price) toRates() catalog.Rates {
	return catalog.Rates{Input: p.Input, CacheRead: p.CacheRead, CacheWrite: p.CacheWrite, Output: p.Output}
}

// DefaultPrices returns the built-in standard rates of the models that are on sale, by model name.
func DefaultPrices() map[string]Price {
	prices := map[string]Price{}
	for _, row := range catalog.ListRows() {
		if row.IsStandard() {
			prices[row.Model] = convertRates(row.Rates)
		}
	}
	return prices
}

func convertRates(r catalog.Rates) Price {
	return Price{Input: r.Input, CacheRead: r.CacheRead, CacheWrite: r.CacheWrite, Output: r.Output}
}

// recordUnpricedModel writes an audit entry the first time that a model without a price is used.
func recordUnpricedModel(tx *kernel.Tx, own Account, model string) Account {
	if !slices.Contains(own.UnpricedModels, model) && len(own.UnpricedModels) < MaxPrices {
		own.UnpricedModels = append(own.UnpricedModels, model)
		tx.AppendAuditEvent("budget.unpriced_model", own.entity(), kernel.Attrs{"model": model})
	}
	return own
}

// MaxPrices is the most models that a board may price.
const MaxPrices = 500

// ModelPrice is a model with its price.
type ModelPrice struct {
	Model string `json:"model" validate:"filled,name"`
	Price
}

// SetPrice has a company's usage of a model estimated at a price from now on. A local
// model may be priced at zero.
func (s *Service) SetPrice(ctx context.Context, company core.CompanyID, p ModelPrice) (ModelPrice, error) {
	return kernel.Write(ctx, s.k, company, kernel.AccessAdmin, p, func(tx *kernel.Tx) (ModelPrice, error) {
		own, err := s.loadAccount(tx, CompanyScope, AccountID(company))
		if err != nil {
			return p, err
		}
		prices := map[string]Price{}
		maps.Copy(prices, own.Prices)
		p.Model = strings.ToLower(p.Model)
		prices[p.Model] = p.Price
		if len(prices) > MaxPrices {
			return p, core.Errorf(core.ErrRule, "a company may price at most %d models", MaxPrices)
		}
		own.Prices = prices
		own.UnpricedModels = slices.DeleteFunc(own.UnpricedModels, func(m string) bool { return slices.Contains(catalog.FindModel("", m).Names, p.Model) })
		s.store.Accounts().Put(tx, own)
		s.tracker.publish(tx, RunCharges{}, own)
		tx.AppendAuditEvent("budget.price_set", kernel.Entity{Type: "company", ID: company.String()}, p)
		return p, nil
	})
}

// Prices returns the prices that hold in a company, by model name.
func (s *Service) Prices(ctx context.Context, company core.CompanyID) (list []ModelPrice, err error) {
	accounts, err := s.Accounts(ctx, company, AccountID(company))
	if err != nil {
		return nil, err
	}
	prices := DefaultPrices()
	maps.Copy(prices, s.prices)
	maps.Copy(prices, accounts[AccountID(company)].Prices)
	for _, model := range slices.Sorted(maps.Keys(prices)) {
		list = append(list, ModelPrice{model, prices[model]})
	}
	return list, nil
}
