package codex

import (
	"cmp"
	"context"
	"encoding/json"
	"io"
	"os"

	"github.com/paperclip/paperclip/adapter/cli"
	"github.com/paperclip/paperclip/adapter/internal/clihome"
	"github.com/paperclip/paperclip/adapter/internal/login"
	"github.com/paperclip/paperclip/core"
)

const (
	codexKey     = "CODEX_API_KEY"
	openAIKey    = "OPENAI_API_KEY"
	urlVariable  = "OPENAI_BASE_URL"
	homeVariable = "CODEX_HOME"

	loginFile = "auth.json"
)

// logIn puts the key where the CLI reads it, or else lends the host's login. It returns how the
// run is billed. url is the model's server, which is empty for OpenAI.
func logIn(ctx context.Context, a *cli.Attempt, home *clihome.Home, url string) (core.Billing, error) {
	key := cmp.Or(a.Env[codexKey], a.Env[openAIKey])
	delete(a.Env, codexKey)
	if a.Request.Env[openAIKey] == "" {
		delete(a.Env, openAIKey)
	}
	if key != "" {
		a.Env[codexKey] = key
		return core.BillingMetered, nil
	}
	if url != "" {
		return core.BillingUnknown, nil
	}
	file := login.Codex(a.Env[homeVariable])
	lent, err := home.Lend(ctx, file, loginFile)
	switch {
	case !lent:
		return core.BillingUnknown, err
	case isSubscription(file.Source):
		return core.BillingSubscription, nil
	}
	return core.BillingMetered, nil
}

// isSubscription reports whether a login file is for a ChatGPT account, rather than an API key.
func isSubscription(file string) bool {
	var stored struct {
		Mode   string    `json:"auth_mode"`
		Key    string    `json:"OPENAI_API_KEY"`
		Tokens *struct{} `json:"tokens"`
	}
	f, err := os.Open(file)
	if err != nil {
		return false
	}
	defer func() { _ = f.Close() }()
	err = json.NewDecoder(io.LimitReader(f, 1<<20)).Decode(&stored)
	return err == nil && stored.Tokens != nil && (stored.Mode == "chatgpt" || stored.Mode == "" && stored.Key == "")
}
