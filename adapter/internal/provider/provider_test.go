//go:build unix

package provider_test

import (
	"os"
	"testing"

	"github.com/paperclip/paperclip/adapter"
	"github.com/paperclip/paperclip/adapter/opencode"
	"github.com/paperclip/paperclip/core"
	"github.com/paperclip/paperclip/internal/testutil/adaptertest"
	"github.com/paperclip/paperclip/internal/testutil/clitest"
)

// The cases share a home, so that each meets the login that the one before was lent.
func TestAnAgentGetsOnlyTheLoginThatItNeeds(t *testing.T) {
	clitest.Isolate(t)
	const login = `{"github-copilot":{"type":"oauth"},"xai":{"type":"api"}}`
	adaptertest.WriteFile(t, os.Getenv("HOME")+"/.local/share/opencode/auth.json", login)
	t.Setenv("OPENAI_API_KEY", "host-openai")
	t.Setenv("GROQ_API_KEY", "host-groq")
	t.Setenv("ACME_API_KEY", "host-acme")
	program := adaptertest.NewReplayProgram(t, `{"type":"step_finish","part":{"reason":"stop","cost":1,"tokens":{"input":5}}}`+"\n",
		`printf %s "$OPENAI_API_KEY$GROQ_API_KEY$ACME_API_KEY$(cat ~/.local/share/opencode/auth.json 2>/dev/null)" >&2`)
	home := t.TempDir()
	for _, tt := range []struct {
		model, baseURL, ownKey, want string
		billing                      core.Billing
	}{
		{"github-copilot/m", "", "", login, core.BillingSubscription},
		{"openai/m", "", "", "host-openai", core.BillingMetered},
		{"xai/m", "", "", login, core.BillingUnknown},
		{"m", "http://127.0.0.1:1/v1", "", "", core.BillingUnknown},
		{"openai/m", "", "OPENAI_API_KEY", "own", core.BillingMetered},
		{"acme/m", "", "", login, core.BillingUnknown},
		{"acme/m", "", "ACME_API_KEY", "own", core.BillingMetered},
	} {
		req, rec := adaptertest.NewConfiguredRequest(t, opencode.New(), map[string]string{"command": program, "model": tt.model, "baseUrl": tt.baseURL})
		req.Dirs.Home = home
		if tt.ownKey != "" {
			req.Env[tt.ownKey] = "own"
		}
		if _, err := opencode.New().Execute(t.Context(), req); err != nil {
			t.Fatal(err)
		}
		got, u := rec.Text(adapter.Stderr), rec.Usages[0]
		if got != tt.want || u.Billing != tt.billing || u.Model != "m" || (*u.Cost == 0) != (tt.billing == core.BillingSubscription) {
			t.Errorf("%+v: saw %q and reported %+v", tt, got, u)
		}
	}
}

func TestCheckAsksForAModel(t *testing.T) {
	for _, model := range []string{"", "m", "acme/"} {
		err := opencode.New().(adapter.Checker).Check(t.Context(), adapter.JSON(map[string]string{"command": "sh", "model": model}))
		adaptertest.AssertFailure(t, err, adapter.Launch, "adapterConfig.model")
	}
}
