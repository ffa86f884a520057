//go:build unix

package main

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/paperclip/paperclip/internal/testutil/testenv"
)

func TestImportAndExport(t *testing.T) {
	t.Parallel()
	sh := newShell(t)
	for name, content := range map[string]string{
		"COMPANY.md":            "---\nschema: agentcompanies/v1\nname: Bakery\nslug: bakery\ndescription: Bread\n---\nWe bake.\n",
		"agents/head/AGENTS.md": "---\nname: Head Baker\n---\nLead.\n",
		"agents/help/AGENTS.md": "---\nname: Helper\nreportsTo: head\n---\nKnead.\n",
	} {
		sh.writeFile(filepath.Join(sh.home, "bakery", name), content, 0o600)
	}
	sh.serve()
	sh.run(3, "import missing", "COMPANY.md")
	sh.run(0, "import bakery --preview", `agent +Head Baker +created +claude_local`, "nothing has changed")
	sh.run(3, "agent list", "no company yet")

	id := decodeOutput[struct{ CompanyID string }](sh, "import bakery --adapter trial --start").CompanyID
	testenv.Equal(t, "company", decodeOutput[record](sh, "company get"), record{ID: id, Status: "active"})
	sh.run(0, "company get", `Budget: +\$50.00`)
	sh.run(0, "issue create Bake --wait", `done.*Head Baker`)

	sh.run(0, "export bakery copy", `Wrote \d+ files`)
	edited := filepath.Join(sh.home, "copy/COMPANY.md")
	sh.writeFile(edited, "mine", 0o600)
	sh.run(5, "export bakery copy", "--force")
	testenv.Equal(t, "edited file", string(testenv.Must(os.ReadFile(edited))(t)), "mine")
	sh.run(0, "export bakery copy --force")

	sh.run(0, "import copy --name Second", "paused.*paperclip company resume SEC")
	sh.run(0, "agent org -C second", `Head Baker.*\n└─ Helper`)
	sh.run(0, "import bakery -C second --collision skip", `Helper +skipped`)
	sh.run(0, "import bakery -C bakery --default-adapter trial --start", "new agents are running")
	sh.run(0, "agent list -C bakery", `Helper 2 +\w+ +idle +trial`)
}
