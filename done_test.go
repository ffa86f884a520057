//go:build unix

package paperclip_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"testing"

	"github.com/paperclip/paperclip"
	"github.com/paperclip/paperclip/adapter"
	"github.com/paperclip/paperclip/adapter/httpagent"
	"github.com/paperclip/paperclip/adapter/process"
	"github.com/paperclip/paperclip/agent"
	"github.com/paperclip/paperclip/internal/testutil/testenv"
	"github.com/paperclip/paperclip/issue"
	"github.com/paperclip/paperclip/papercliptest"
)

func TestAProgramOrAnEndpointFinishesItsIssueWithoutCallingIn(t *testing.T) {
	endpoint := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		fmt.Fprint(w, `{"summary":"Shipped.","done":true}`)
	}))
	defer endpoint.Close()
	overHTTP := testenv.Must(httpagent.New(httpagent.Options{AllowPrivate: []string{endpoint.URL}}))(t)
	kit := papercliptest.New(t, &paperclip.Config{Adapters: []paperclip.Adapter{process.New(), overHTTP}})
	for _, d := range []agent.Draft{
		{Name: "Endpoint", AdapterType: httpagent.Type, AdapterConfig: adapter.JSON(httpagent.Config{URL: endpoint.URL})},
		{Name: "Program", AdapterType: process.Type, AdapterConfig: adapter.JSON(process.Config{
			Command: "echo", Args: []string{`{"type":"summary","text":"Shipped.","done":true}`},
		})},
	} {
		a := kit.HireDraft(d, nil)
		task := kit.Assign(a, "Ship it")
		kit.Settle()
		kit.WantStatus(task.ID, issue.Done)
		testenv.Equal(t, "runs", len(kit.RunsOf(a)), 1)
		testenv.Equal(t, "comments", len(kit.Thread(task.ID)), 1)
		testenv.Equal(t, "comment", kit.Thread(task.ID)[0].Body, "Shipped.")
	}
}
