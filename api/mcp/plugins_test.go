package mcp_test

import (
	"strings"
	"testing"

	"github.com/paperclip/paperclip/agent"
	"github.com/paperclip/paperclip/internal/testutil/shplugin"
	"github.com/paperclip/paperclip/internal/testutil/testenv"
)

func TestACompanyHasItsPluginsTools(t *testing.T) {
	s := newTestServer(t)
	const tool = `case $line in *decline*) answer '{"error":"not today"}';; *crash*) exit 1;; *) answer '{"content":"did it","data":[1]}';; esac`
	for _, id := range []string{"p", "com.example." + strings.Repeat("long", 10)} {
		testenv.Must(s.Plugins.Install(s.Ctx, shplugin.New(t, shplugin.Manifest(id, "1", ""), tool)))(t)
		testenv.Must(s.Plugins.Enable(s.Ctx, s.Company.ID, id, nil))(t)
	}
	_, _, token := s.startRun()
	const list = `{"jsonrpc":"2.0","id":1,"method":"tools/list"}`
	testenv.AssertContains(t, s.post(token, list).Body.String(), `"whoami"`, `"name":"p__do"`, `"name":"com-example-lo__do_`)
	use := func(token, arguments string) string {
		return s.post(token, `{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":"p__do"`+arguments+`}}`).Body.String()
	}
	testenv.AssertContains(t, use(token, ""), `"did it\n[1]"`)
	testenv.AssertContains(t, use(token, `,"arguments":{"how":"well","wait_for_previous":true}`), "did it")
	testenv.AssertContains(t, use(token, `,"arguments":{"how":1}`), "parameters.how", `"isError":true`)
	testenv.AssertContains(t, use(token, `,"arguments":{"how":"decline"}`), "not today", `"isError":true`)
	testenv.AssertContains(t, use(token, `,"arguments":{"how":"crash"}`), "may or may not", `"isError":true`)

	stranger := s.keyOf(s.HireDraft(agent.Draft{CompanyID: testenv.Company(t, s.Kit, "Other").ID, Name: "Bo"}, nil))
	testenv.AssertJSONOmits(t, "another company's tools", s.post(stranger, list).Body.String(), "p__do")
	testenv.AssertContains(t, use(stranger, ""), "unknown tool")
}
