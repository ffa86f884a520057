package claude

import (
	"cmp"
	"context"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/paperclip/paperclip/adapter/cli"
	"github.com/paperclip/paperclip/adapter/internal/endpoint"
	"github.com/paperclip/paperclip/adapter/internal/login"
	"github.com/paperclip/paperclip/core"
)

const (
	keyVariables   = "ANTHROPIC_API_KEY ANTHROPIC_AUTH_TOKEN"
	tokenVariable  = "CLAUDE_CODE_OAUTH_TOKEN"
	cloudVariables = "CLAUDE_CODE_USE_BEDROCK CLAUDE_CODE_USE_VERTEX CLAUDE_CODE_USE_FOUNDRY"
	// settingVariables are listed individually, so that ANTHROPIC_ADMIN_KEY is not inherited.
	settingVariables = `ANTHROPIC_BASE_URL ANTHROPIC_MODEL ANTHROPIC_SMALL_FAST_MODEL
		ANTHROPIC_DEFAULT_OPUS_MODEL ANTHROPIC_DEFAULT_SONNET_MODEL ANTHROPIC_DEFAULT_HAIKU_MODEL`

	loginFile = ".credentials.json"
)

func anySet(env map[string]string, names string) bool {
	return slices.ContainsFunc(strings.Fields(names), func(name string) bool { return env[name] != "" })
}

// configDir is where the CLI keeps its login, given its environment.
func configDir(override, home string) string { return cmp.Or(override, filepath.Join(home, ".claude")) }

// logIn lends the host's subscription to an agent that has no other login, and
// returns how the run is likely to be billed.
func logIn(ctx context.Context, a *cli.Attempt) (core.Billing, error) {
	dir := configDir(a.Env["CLAUDE_CONFIG_DIR"], a.Env["HOME"])
	isDefaultDir := dir == configDir("", a.Home)
	if !isDefaultDir {
		a.Grant(dir, true)
	}
	switch {
	case anySet(a.Env, keyVariables+" "+cloudVariables):
		return core.BillingMetered, nil
	case a.Env[tokenVariable] != "":
		return core.BillingSubscription, nil
	case isDefaultDir && a.Request.Env["ANTHROPIC_BASE_URL"] != "":
		a.Env["ANTHROPIC_API_KEY"] = endpoint.PlaceholderKey
		return core.BillingUnknown, nil
	case isDefaultDir:
		if _, err := a.Lend(ctx, login.Claude()); err != nil {
			return core.BillingUnknown, err
		}
	}
	if _, err := os.Stat(filepath.Join(dir, loginFile)); err == nil {
		return core.BillingSubscription, nil
	}
	return core.BillingUnknown, nil
}

// selectCostLimit returns the limit to give the CLI, which prices usage even where a
// subscription makes it free.
func selectCostLimit(allowance core.Money, billing core.Billing) core.Money {
	if billing == core.BillingSubscription {
		return 0
	}
	return allowance
}
