//go:build unix

package main

import (
	"io"
	"net/http"
	"net/http/httptest"
	"testing"

	"github.com/paperclip/paperclip/internal/testutil/testenv"
)

func TestWebhookCommands(t *testing.T) {
	t.Parallel()
	heard := make(chan string, 10)
	chat := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path != "/token" {
			http.NotFound(w, r)
			return
		}
		body, _ := io.ReadAll(r.Body)
		heard <- string(body)
	}))
	defer chat.Close()
	sh := newShell(t, envAllowList+"="+chat.URL)
	sh.serve()
	sh.run(0, "company create Acme")
	sh.run(2, "webhook create team", "url is required")
	sh.withStdin(chat.URL+"/token\n").run(0, "webhook create team --url - --format slack --events 'issue.created, approval.*'", `issue.created approval.\*`, "whsec_")
	sh.run(0, "webhook ping team", "delivered")
	testenv.AssertContains(t, <-heard, "This is a test")
	sh.run(0, "webhook disable team", "disabled")
	sh.run(0, "issue create 'Ship it'")
	sh.run(0, "webhook enable team", "enabled")
	testenv.AssertContains(t, <-heard, "`Acme`: `issue created` `ACM-1 Ship it`")
	sh.run(0, "webhook rotate team", "whsec_")
	sh.run(0, "webhook update team --url "+chat.URL+"/wrong")
	sh.run(7, "webhook ping team", "404")
	sh.run(0, "webhook log team", "failed.*404.*webhook.ping +1 +delivered")
	testenv.AssertJSONOmits(t, "the list", sh.run(0, "webhook list --json", "team"), "wrong", "whsec_")
	sh.run(0, "webhook delete team --yes", "Deleted team")
}
