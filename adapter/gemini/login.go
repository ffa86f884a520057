package gemini

import (
	"cmp"
	"context"

	"github.com/paperclip/paperclip/adapter/cli"
	"github.com/paperclip/paperclip/adapter/internal/clihome"
	"github.com/paperclip/paperclip/adapter/internal/endpoint"
	"github.com/paperclip/paperclip/adapter/internal/login"
	"github.com/paperclip/paperclip/core"
)

// logIn lends the host's Google account to an agent that has no other login. It returns the
// CLI's name for the method, which is empty if there is none, and how the run is billed.
func logIn(ctx context.Context, a *cli.Attempt, home *clihome.Home, baseURL string) (string, core.Billing, error) {
	if baseURL != "" {
		a.Env[urlVariable] = baseURL
	}
	switch key := cmp.Or(a.Env[geminiKey], a.Env[googleKey]); {
	case a.Env[vertexVariable] == "true":
		return "vertex-ai", core.BillingMetered, nil
	case key != "":
		a.Env[geminiKey] = key
		return "gemini-api-key", core.BillingMetered, nil
	case a.Env[urlVariable] != "":
		a.Env[geminiKey] = endpoint.PlaceholderKey
		return "gemini-api-key", core.BillingUnknown, nil
	}
	lent, err := home.Lend(ctx, login.Gemini(a.Env[homeVariable]), loginFile)
	if !lent {
		return "", core.BillingUnknown, err
	}
	return "oauth-personal", core.BillingSubscription, nil
}
