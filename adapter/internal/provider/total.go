package provider

import (
	"github.com/paperclip/paperclip/adapter"
	"github.com/paperclip/paperclip/adapter/cli"
	"github.com/paperclip/paperclip/core"
)

// ChargeTotal reports the tokens of all the attempt's calls, which the engine prices at standard rates.
func (c Account) ChargeTotal(a *cli.Attempt, tokens core.Tokens) {
	if tokens.Total() > 0 {
		a.Request.Report.Usage(adapter.Usage{Provider: c.Provider, Model: c.Model, Billing: c.Billing, Tokens: tokens, Span: adapter.RunTotal})
	}
}
