package api_test

import (
	"encoding/base64"
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/paperclip/paperclip/agent"
	"github.com/paperclip/paperclip/internal/testutil/testenv"
	"github.com/paperclip/paperclip/papercliptest"
)

func TestSkills(t *testing.T) {
	board := newBoard(t)
	logo := base64.StdEncoding.EncodeToString([]byte("\x89PNG\x00\xff"))
	id := board.create("~/skills", object{
		"name": "Résumé Review", "description": "Reads: CVs", "markdown": "# Steps\n", "slug": nil,
		"files": list(object{"path": "scripts/run", "content": "#!/bin/sh\n"}, object{"path": "assets/logo.png", "contentBase64": logo}),
	}).assertFields(
		"key", "resume-review", "name", "Résumé Review", "trustLevel", "scripts_executables", "fileInventory.*.kind", list("skill", "asset", "script"),
		"markdown", "---\nname: resume-review\ndescription: 'Reads: CVs'\n---\n# Steps\n",
	).id()
	files := "~/skills/" + id + "/files"
	board.get(files+"?path=assets/logo.png").assertFields("contentBase64", logo, "content", "", "size", 6)
	board.expectStatus(200, "PATCH "+files, object{"path": "scripts/run", "content": "echo\n"}).assertFields("executable", true, "content", "echo\n")
	board.expectInvalid("content", "PATCH "+files, object{"path": "scripts/run"})
	board.expectInvalid("files", "PATCH "+files, object{"path": "../run", "content": ""})
	board.expectStatus(422, "DELETE "+files+"?path=SKILL.md", nil)
	board.expectStatus(404, "DELETE "+files, nil)
	board.expectStatus(200, "DELETE "+files+"?path=assets", nil).assertFields("fileInventory.#", 2)
	board.expectStatus(409, "POST ~/skills", object{"name": "resume review"})

	board.expectStatus(422, "POST ~/agents", object{"name": "Ann", "desiredSkills": list("unknown")})
	ann := "/agents/" + board.create("~/agents", object{"name": "Ann", "desiredSkills": list(id)}).assertFields("desiredSkills", list("resume-review")).id()
	board.get("~/skills/resume-review").assertFields("usedByAgents.*.name", list("Ann"), "attachedAgentCount", 1)
	board.expectStatus(422, "DELETE ~/skills/"+id, nil)
	sync := func(mode string, refs ...any) testResponse {
		return board.expectStatus(200, "POST "+ann+"/skills/sync", object{"mode": mode, "desiredSkills": list(refs...)})
	}
	sync("add", object{"key": "paperclipai/paperclip/paperclip-create-agent"}).assertFields("desiredSkills", list("paperclip-create-agent", "resume-review"), "entries.#", 6)
	sync("remove", id).assertFields("desiredSkills", list("paperclip-create-agent"))
	sync("replace").assertFields("desiredSkills", list(), "entries.#", 4)
	board.as(board.create(ann+"/keys", nil).stringAt("token")).get("/agents/me/skills/resume-review/files").assertFields("path", "SKILL.md")
	board.expectStatus(200, "DELETE ~/skills/"+id, nil)
	board.get("~/skills").assertFields("*.builtIn", list(true, true, true, true, true))
}

func TestBundles(t *testing.T) {
	board := newBoard(t)
	ceo := board.kit.HireDraft(agent.Draft{Name: "Chief", Role: agent.CEO}, nil)
	self := "/agents/" + ceo.ID.String()
	bundle := self + "/instructions-bundle"
	board.get(bundle).assertFields("files.*.path", list("AGENTS.md", "HEARTBEAT.md", "SOUL.md", "TOOLS.md"), "files.0.virtual", true)
	board.expectStatus(200, "PUT "+bundle+"/file", object{"path": "SOUL.md", "content": "Calm."})
	board.expectStatus(200, "DELETE "+bundle+"/file?path=TOOLS.md", nil).assertFields("files.*.path", list("AGENTS.md", "HEARTBEAT.md", "SOUL.md"), "files.0.virtual", false)
	board.expectStatus(422, "DELETE "+bundle+"/file?path=AGENTS.md", nil)
	board.expectStatus(400, "PUT "+bundle+"/file", object{"path": "soul.md", "content": ""})

	asked := board.keyOf(ceo).expectStatus(202, "PUT "+bundle+"/file", object{"path": "SOUL.md", "content": "Bold."}).stringAt("approval.id")
	board.get(bundle+"/file?path=SOUL.md").assertFields("content", "Calm.")
	board.expectStatus(200, "PUT "+bundle+"/file", object{"path": "notes/a.md", "content": "Meanwhile."})
	board.expectStatus(200, "POST /approvals/"+asked+"/approve", nil)
	board.get(self).assertFields("instructionFiles.1.content", "Bold.", "instructionFiles.2.content", "Meanwhile.")

	board.expectStatus(200, "PATCH "+self, object{"contextMode": "fat", "instructionsBundle": object{"entryFile": "MAIN.md", "files": object{"MAIN.md": "A", "TOOLS.md": "B"}}}).
		assertFields("instructions", "A", "instructionFiles.*.path", list("TOOLS.md"), "runtimeConfig.contextMode", "fat")
	board.expectStatus(200, "PATCH "+self, object{"adapterConfig": object{"promptTemplate": "Old."}})
	board.expectStatus(200, "PATCH "+bundle, object{"mode": "managed", "clearLegacyPromptTemplate": true})
	board.expectStatus(200, "PATCH "+self+"/instructions-path", object{"path": "docs/AGENTS.md"}).assertFields("adapterConfigKey", "instructionsFilePath")
	board.get(self).assertFields("adapterConfig", object{"instructionsFilePath": "docs/AGENTS.md"})
	board.expectStatus(200, "PATCH "+self+"/instructions-path", object{"path": nil})
	board.get(self).assertFields("adapterConfig", object{})
}

func TestTheCallsInBuiltInSkillsWork(t *testing.T) {
	t.Parallel()
	calls := regexp.MustCompile(`(?m)^(?:GET|POST|PUT|PATCH|DELETE) .*`)
	board := startServer(t, papercliptest.New(t, nil), nil)
	for _, sk := range testenv.Must(board.kit.Skills.List(board.kit.Ctx, board.kit.Company.ID))(t) {
		self, colleague := board.kit.Hire(sk.Name, nil), board.kit.Hire("Colleague", papercliptest.Hang())
		me, task, _ := board.inRun(self, "Task")
		vars := map[string]string{
			"PAPERCLIP_TASK_ID": task, "PAPERCLIP_AGENT_ID": self.ID.String(), "PAPERCLIP_COMPANY_ID": self.CompanyID.String(),
			"COLLEAGUE_ID": colleague.ID.String(), "ADAPTER_TYPE": self.AdapterType, "LATER": "2030-02-01T00:00:00Z",
			"OTHER_ISSUE_ID": board.create("~/issues", object{"title": "Other", "status": "todo", "assigneeAgentId": self.ID}).id(),
		}
		shown := calls.FindAllString(board.get("~/skills/"+sk.Name).stringAt("markdown"), -1)
		testenv.Equal(t, sk.Name+" shows calls", len(shown) > 0, sk.Name != "para-memory-files")
		for _, call := range shown {
			request, body, _ := strings.Cut(os.Expand(call, func(name string) string { return vars[name] }), " {")
			if body != "" {
				body = "{" + body
			}
			r := me.send(request, body)
			if r.status >= 300 {
				r.fail("%s shows a call that fails", sk.Name)
			}
			if r.valueAt("kind") == "request_confirmation" {
				board.expectStatus(200, "POST /issues/"+task+"/interactions/"+r.id()+"/accept", nil)
			}
			if r.valueAt("approval.type") == "hire_agent" {
				vars["PAPERCLIP_APPROVAL_ID"] = r.stringAt("approval.id")
				board.expectStatus(200, "POST /approvals/"+r.stringAt("approval.id")+"/request-revision", nil)
			}
		}
	}
}
