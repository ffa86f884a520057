//go:build unix

package main

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/paperclip/paperclip/internal/testutil/shplugin"
	"github.com/paperclip/paperclip/internal/testutil/testenv"
)

func TestPluginCommands(t *testing.T) {
	t.Parallel()
	sh := newShell(t)
	script := func(name, manifest string) {
		from := shplugin.New(t, manifest, `case $line in *crash*) echo out of luck >&2; exit 1;; *decline*) answer '{"error":"not today"}';; *) answer "{\"data\":$setting}";; esac`)
		sh.writeFile(filepath.Join(sh.home, name), string(testenv.Must(os.ReadFile(from.Args[0]))(t)), 0o600)
	}
	script("one.sh", shplugin.Manifest("p", "1", ""))
	script("two.sh", strings.Replace(shplugin.Manifest("p", "2", ""), `["agent`, `["goals.read","agent`, 1))
	sh.serve()
	sh.run(0, "company create Acme")
	sh.withStdin("value-of-the-key").run(0, "secret set KEY")
	sh.run(2, "plugin install /bin/sh missing.sh", "did not describe itself")
	sh.run(0, "plugin install -- /bin/sh -u one.sh", `p 1 is installed.*agent.tools.register`)
	sh.run(0, `plugin enable p --config '{"team":"red"}'`, "p is enabled")
	sh.run(0, "plugin configure p --secret token=key --json", `"team":"red"`, `"token":`)
	sh.run(0, "plugin tools", `p:do +Does it`)
	sh.run(0, "plugin call p:do", `"team":"red"`)
	sh.run(2, "plugin call p:do {", "not JSON")
	sh.withStdin(`{"how":"decline"}`).run(7, "plugin call p:do -", "not today")
	sh.run(7, `plugin call p:do '{"how":"crash"}'`, "out of luck")
	sh.run(0, "plugin status p", "failed", "Log:.*out of luck")
	sh.run(0, "plugin upgrade p /bin/sh two.sh", `also wants \[goals.read\]`, "plugin approve p 2")
	sh.run(0, "plugin list", `p +1 +2`)
	sh.run(0, "plugin approve p 2", "p 2 is installed")
	sh.run(0, "plugin disable p")
	sh.run(0, "plugin status", "disabled")
	sh.run(3, "plugin call p:do", "not enabled")
	sh.run(2, "plugin remove p", "--yes")
	sh.run(0, "plugin remove p --yes", "Removed p")
}
