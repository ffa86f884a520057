// Package provider holds the logins, charges and failures of programs that can call many
// model providers.
package provider

import (
	"cmp"
	"context"
	"encoding/json"
	"maps"
	"os"
	"slices"
	"strings"

	"github.com/paperclip/paperclip/adapter"
	"github.com/paperclip/paperclip/adapter/cli"
	"github.com/paperclip/paperclip/adapter/internal/login"
	"github.com/paperclip/paperclip/core"
)

// Local names the provider behind a configured baseUrl, and LocalKey the variable of its key.
const (
	Local    = "local"
	LocalKey = "OPENAI_API_KEY"
)

// Properties are the schemas of the model and baseUrl keys. Programs expand what is in braces.
const Properties = `"model": {"type": "string", "maxLength": 200, "pattern": "^([^-\\s{}][^\\s{}]*)?$",
	"description": "A model as provider/model, or with baseUrl the server's name for one."},
"baseUrl": {"type": "string", "maxLength": 2000, "pattern": "^(https?://[^\\s{}@]+)?$",
	"description": "An OpenAI-compatible server, such as http://localhost:11434/v1. Its key is OPENAI_API_KEY in env."}`

// keyVariables are the providers' variables. General tokens, such as GITHUB_TOKEN, are omitted.
var keyVariables = map[string]string{
	"anthropic": "ANTHROPIC_API_KEY", "openai": "OPENAI_API_KEY", "openrouter": "OPENROUTER_API_KEY",
	"google": "GEMINI_API_KEY GOOGLE_GENERATIVE_AI_API_KEY", "opencode": "OPENCODE_API_KEY",
	"xai": "XAI_API_KEY", "groq": "GROQ_API_KEY", "mistral": "MISTRAL_API_KEY", "deepseek": "DEEPSEEK_API_KEY",
	"cerebras": "CEREBRAS_API_KEY", "fireworks": "FIREWORKS_API_KEY", "minimax": "MINIMAX_API_KEY",
	"moonshotai": "MOONSHOT_API_KEY", "kimi": "KIMI_API_KEY", "zai": "ZAI_API_KEY ZHIPU_API_KEY GLM_API_KEY",
}

// aliases are other names by which programs know a provider.
var aliases = map[string]string{
	"gemini": "google", "openai-api": "openai", "opencode-go": "opencode", "fireworks-ai": "fireworks",
	"kimi-coding": "kimi", "kimi-for-coding": "kimi",
}

// listKeyVariables returns the variables that log in to a provider, or to any if name is empty.
func listKeyVariables(name string) []string {
	if name == "" {
		return strings.Fields(strings.Join(slices.Sorted(maps.Values(keyVariables)), " "))
	}
	return strings.Fields(keyVariables[name] + " " + keyVariables[aliases[name]])
}

// Account is where an attempt's usage is charged.
type Account struct {
	Provider, Model string
	Billing         core.Billing
}

// Parse returns the account of a configured model and baseUrl.
func Parse(model, baseURL string) (Account, error) {
	c := Account{Provider: Local, Model: model}
	if baseURL == "" {
		c.Provider, c.Model, _ = strings.Cut(model, "/")
	}
	if c.Provider == "" || c.Model == "" {
		return c, adapter.Fail(adapter.Launch, "set adapterConfig.model to provider/model, such as anthropic/claude-sonnet-4-6, or to a model of adapterConfig.baseUrl")
	}
	return c, nil
}

// LogIn gives an agent that has no key for the account's provider the host's key for that one
// alone, or else the host's login, and sets Billing. hostKeys are variables that the host keeps for
// the program outside its environment. An agent that names its own endpoint gets none of these.
func (c *Account) LogIn(ctx context.Context, a *cli.Attempt, file login.File, hostKeys map[string]string) error {
	variables := append(listKeyVariables(c.Provider), variablePrefix(c.Provider)+"_API_KEY")
	hasKey := func() bool { return slices.ContainsFunc(variables, func(key string) bool { return a.Env[key] != "" }) }
	if !hasKey() && a.Endpoint == "" {
		for _, key := range listKeyVariables(c.Provider) {
			if value := cmp.Or(os.Getenv(key), hostKeys[key]); value != "" {
				a.Env[key] = value
			}
		}
	}
	if hasKey() {
		c.Billing = core.BillingMetered
		return nil
	}
	c.Billing = core.BillingUnknown
	if c.Provider == Local || a.Env["HOME"] != a.Home {
		return nil
	}
	file.Provider = c.Provider
	lent, err := a.Lend(ctx, file)
	if lent && isSubscription(file) {
		c.Billing = core.BillingSubscription
	}
	return err
}

func variablePrefix(provider string) string {
	return strings.ToUpper(strings.ReplaceAll(provider, "-", "_"))
}

// AddPrefix returns rules with the variables of a provider, which may be given as provider/model.
func AddPrefix(rules cli.EndpointRules, provider string) cli.EndpointRules {
	provider, _, _ = strings.Cut(provider, "/")
	rules.Prefixes = append(slices.Clone(rules.Prefixes), variablePrefix(provider))
	return rules
}

// isSubscription reports whether the host's login is a flat rate. Anthropic bills other vendors'
// programs by the token whatever the login.
func isSubscription(file login.File) bool {
	var logins map[string]struct{ Type string }
	data, _ := os.ReadFile(file.Source)
	return json.Unmarshal(data, &logins) == nil && logins[file.Provider].Type == "oauth" &&
		slices.Contains([]string{"openai", "openai-codex", "github-copilot"}, file.Provider)
}

// Charge reports new usage. A program that lacks a model's price reports zero cost, so zero
// dollars leaves the price to the engine.
func (c Account) Charge(a *cli.Attempt, tokens core.Tokens, dollars float64) {
	u := adapter.Usage{Provider: c.Provider, Model: c.Model, Billing: c.Billing, Tokens: tokens.Clamp()}
	switch {
	case u.Tokens.Total() == 0 && dollars <= 0:
		return
	case c.Billing == core.BillingSubscription:
		u.Cost = new(core.Money)
	case dollars > 0:
		u.Cost = new(core.Dollars(dollars))
	}
	a.Request.Report.Usage(u)
}
