package api_test

import (
	"testing"

	"github.com/paperclip/paperclip/papercliptest"
)

func TestPackagesUseUpstreamsWireFormat(t *testing.T) {
	t.Parallel()
	board := startServer(t, papercliptest.New(t, nil), hostUsers())
	image := object{"encoding": "base64", "data": "/wAB"}
	in := object{
		"source": object{"type": "inline", "rootPath": "shop", "files": object{
			"COMPANY.md": "---\nname: Shop\n---\n", "agents/boss/AGENTS.md": "Lead.", "images/logo.png": image,
		}},
		"target": object{"mode": "new_company", "newCompanyName": nil}, "agents": "all", "collisionStrategy": "rename",
		"defaultAdapterType": papercliptest.AdapterType,
	}
	preview := board.expectStatus(200, "POST /companies/import/preview", in)
	preview.assertFields("plan.companyAction", "create")
	preview.assertFields("plan.agentPlans.0.plannedName", "boss")
	preview.assertFields("manifest.agents.0.adapterType", papercliptest.AdapterType)
	id := board.expectStatus(200, "POST /companies/import", in).stringAt("company.id")
	board.get("/companies/"+id).assertFields("status", "paused")

	out := board.expectStatus(200, "POST /companies/"+id+"/export", object{"include": object{"skills": false}, "issues": list()})
	out.assertFields("rootPath", "shop")
	in["source"], in["target"] = object{"files": out.valueAt("files")}, object{"mode": "existing_company", "companyId": id}
	board.expectStatus(200, "POST /companies/"+id+"/imports/apply", in).assertFields("agents.0.name", "boss 2")
	board.expectStatus(403, "POST ~/imports/apply", in)
	if got := out.valueAt("files").(object)["images/logo.png"].(object)["data"]; got != image["data"] {
		t.Errorf("the image came back as %v", got)
	}
	board.expectStatus(400, "POST /companies/import", object{"source": object{"type": "github", "url": "https://example.com"}})
}
