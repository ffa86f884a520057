package api_test

import (
	"path/filepath"
	"strings"
	"testing"

	"github.com/paperclip/paperclip"
	"github.com/paperclip/paperclip/adapter/process"
	"github.com/paperclip/paperclip/papercliptest"
)

func TestAdaptersAreListedAndChecked(t *testing.T) {
	t.Parallel()
	board := startServer(t, papercliptest.New(t, &paperclip.Config{Adapters: []paperclip.Adapter{process.New()}}), nil)
	board.get("/adapters").assertFields("*.type", list(process.Type, papercliptest.AdapterType), "0.schema.required", list("command"))

	const try = "POST ~/adapters/process/test-environment"
	board.expectStatus(200, "POST ~/adapters/"+papercliptest.AdapterType+"/test-environment", nil).assertFields("status", "pass", "checks", list())
	r := board.expectStatus(200, try, object{"adapterConfig": object{"command": filepath.Join(t.TempDir(), "missing")}})
	r.assertFields("status", "fail", "checks.0.level", "error")
	if !strings.Contains(r.stringAt("checks.0.message"), "missing") {
		r.fail("want the program's name")
	}
	board.expectInvalid("adapterConfig", try, nil)
	board.expectStatus(422, "POST ~/adapters/unknown/test-environment", nil)
}
