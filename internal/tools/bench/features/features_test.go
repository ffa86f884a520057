//go:build unix

package features

import (
	"bufio"
	"context"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/paperclip/paperclip/adapter"
	"github.com/paperclip/paperclip/agent"
	"github.com/paperclip/paperclip/agent/skill"
	"github.com/paperclip/paperclip/company"
	"github.com/paperclip/paperclip/company/pack"
	"github.com/paperclip/paperclip/company/secret"
	"github.com/paperclip/paperclip/company/webhook"
	"github.com/paperclip/paperclip/core"
	"github.com/paperclip/paperclip/heartbeat/routine"
	"github.com/paperclip/paperclip/internal/testutil/testenv"
	"github.com/paperclip/paperclip/issue"
	"github.com/paperclip/paperclip/papercliptest"
	"github.com/paperclip/paperclip/plugin/sdk"
)

var features = []feature{
	{"Create an issue of %s KiB", [2]int{1, 256}, func(w *world, n int) ways {
		text := prose(n)
		return ways{
			engine: func() { w.Create(issue.Draft{Title: "Plan", Description: text}) },
			rest:   func() { w.rest("POST", "~/issues", object{"title": "Plan", "description": text}) },
			mcp:    func() { w.mcp("create_issue", object{"title": "Plan", "description": text}) },
			plugin: inTool(w, (*sdk.Host).CreateIssue, sdk.IssueDraft{Title: "Plan", Description: text}),
			cli:    func() { w.cli(text, "issue", "create", "Plan", "--description", "-") },
		}
	}},
	{"Comment on an issue of %s KiB", [2]int{1, 256}, func(w *world, n int) ways {
		return w.commenting(w.Create(issue.Draft{Title: "Plan", Description: prose(n)}).ID, "Noted.")
	}},
	{"Comment with %s KiB", [2]int{1, 256}, func(w *world, n int) ways { return w.commenting(w.tree(1)[0], prose(n)) }},
	{"Comment after %s others", [2]int{50, 5000}, func(w *world, n int) ways { return w.commenting(w.thread(n), "Noted.") }},
	{"Mention one of %s agents", [2]int{10, 1000}, func(w *world, n int) ways {
		w.ok(w.Agents.Pause(w.Ctx, w.staff(n)[7]))
		return w.commenting(w.tree(1)[0], "Over to @Worker 7, please.")
	}},
	{"Read an issue with %s comments", [2]int{50, 5000}, func(w *world, n int) ways { return w.reading(w.thread(n)) }},
	{"Read an issue with %s blockers", [2]int{5, 500}, func(w *world, n int) ways {
		return w.reading(w.Create(issue.Draft{Title: "Last", BlockedBy: w.tree(n)}).ID)
	}},
	{"Close one of %s blockers of 10 issues", [2]int{50, 500}, func(w *world, n int) ways {
		open := w.tree(n)
		for range 10 {
			w.Create(issue.Draft{Title: "Last", BlockedBy: open})
		}
		next := func() core.IssueID { defer func() { open = open[:len(open)-1] }(); return open[len(open)-1] }
		return ways{
			engine: func() { w.ok(w.Issues.Update(w.Ctx, next(), issue.Patch{Status: issue.Done})) },
			rest:   func() { w.rest("PATCH", "/issues/"+next().String(), object{"status": "done"}) },
			mcp:    func() { w.mcp("update_issue", object{"issue": next(), "status": "done"}) },
		}
	}},
	{"Revise a document of %s KiB", [2]int{2, 512}, func(w *world, n int) ways {
		id, text, base, revisions := w.tree(1)[0], prose(n)[4:], issue.RevisionID{}, 0
		body := func() string { revisions++; return fmt.Sprint(revisions, text) }
		put := func() {
			w.ok(w.Issues.PutDocument(w.Ctx, id, issue.DocumentDraft{Name: "plan", Body: body(), Base: base}))
		}
		put()
		return ways{
			before: func() {
				base = testenv.Must(w.Issues.Revisions(w.Ctx, issue.RevisionQuery{IssueID: id, Name: "plan", Brief: true}))(w.t)[0].ID
			},
			engine: put,
			rest: func() {
				w.rest("PUT", "/issues/"+id.String()+"/documents/plan", object{"body": body(), "baseRevisionId": base})
			},
			mcp: func() {
				w.mcp("write_document", object{"issue": id, "key": "plan", "body": body(), "baseRevisionId": base})
			},
		}
	}},
	{"Attach and read a file of %s KiB", [2]int{10, 10240}, func(w *world, n int) ways {
		id, text := core.IssueID{}, prose(n)
		form := "--b\r\nContent-Disposition: form-data; name=file; filename=a.txt\r\n\r\n" + text + "\r\n--b--\r\n"
		first := func() issue.AttachmentID {
			return testenv.Must(w.Issues.Attachments(w.Ctx, issue.AttachmentQuery{IssueID: id}))(w.t)[0].ID
		}
		return ways{
			before: func() { id = w.tree(1)[0] },
			engine: func() {
				w.ok(w.Issues.Attach(w.Ctx, id, issue.AttachmentDraft{Name: "a.txt"}, []byte(text)))
				_, data, err := w.Issues.ReadAttachment(w.Ctx, first())
				w.ok(data, err)
			},
			rest: func() {
				w.drain(w.send("POST", "~/issues/"+id.String()+"/attachments", "multipart/form-data; boundary=b", form))
				w.get("/attachments/" + first().String() + "/content")
			},
		}
	}},
	{"Pause and resume a tree of %s", [2]int{100, 10_000}, func(w *world, n int) ways {
		root := w.tree(n)[0]
		both := func(place func(issue.HoldDraft)) func() {
			return func() { place(issue.HoldDraft{Mode: "pause"}); place(issue.HoldDraft{Mode: "resume"}) }
		}
		return ways{
			engine: both(func(d issue.HoldDraft) { w.ok(w.Issues.PlaceHold(w.Ctx, root, d)) }),
			rest:   both(func(d issue.HoldDraft) { w.rest("POST", "/issues/"+root.String()+"/tree-holds", d) }),
		}
	}},
	{"Cancel and restore a tree of %s", [2]int{20, 2000}, func(w *world, n int) ways {
		root := w.tree(n)[0]
		return ways{engine: func() {
			w.ok(w.Issues.PlaceHold(w.Ctx, root, issue.HoldDraft{Mode: "cancel"}))
			w.ok(w.Issues.PlaceHold(w.Ctx, root, issue.HoldDraft{Mode: "restore"}))
		}}
	}},
	{"Delete an issue with %s comments", [2]int{50, 5000}, func(w *world, n int) ways {
		var id core.IssueID
		return ways{before: func() { id = w.thread(n) }, engine: func() { w.ok(w.Issues.Delete(w.Ctx, id)) }}
	}},
	{"Org chart of %s agents", [2]int{10, 1000}, func(w *world, n int) ways {
		w.staff(n)
		return ways{
			engine: func() { w.ok(w.Agents.Org(w.Ctx, w.Company.ID)) },
			rest:   func() { w.get("~/org") },
			cli:    func() { w.cli("", "agent", "org") },
		}
	}},
	{"List %s agents (MCP: 20, plugin: 100)", [2]int{10, 1000}, func(w *world, n int) ways {
		w.staff(n)
		return ways{
			engine: func() { w.ok(w.Agents.List(w.Ctx, agent.Query{CompanyID: w.Company.ID})) },
			rest:   func() { w.get("~/agents") },
			mcp:    func() { w.mcp("list_agents", object{}) },
			plugin: inTool(w, (*sdk.Host).Agents, sdk.Page[core.AgentID]{}),
			cli:    func() { w.cli("", "agent", "list") },
		}
	}},
	{"Hire beside %s agents", [2]int{10, 1000}, func(w *world, n int) ways {
		chief := w.staff(n)[0]
		return ways{
			engine: func() { w.HireDraft(agent.Draft{Name: "Clerk", ReportsTo: chief}, nil) },
			rest:   func() { w.rest("POST", "~/agents", object{"name": "Clerk", "reportsTo": chief}) },
			cli: func() {
				w.cli("", "agent", "create", "Clerk", "--reports-to", "worker-0", "--adapter", papercliptest.AdapterType)
			},
		}
	}},
	{"Move the manager of %s agents", [2]int{10, 1000}, func(w *world, n int) ways {
		chief, owners := w.staff(n)[0], []core.AgentID{w.Hire("Owner", nil).ID, w.Hire("Owner", nil).ID}
		return ways{
			before: func() { owners[0], owners[1] = owners[1], owners[0] },
			engine: func() { w.ok(w.Agents.Update(w.Ctx, chief, agent.Patch{ReportsTo: &owners[0]})) },
			rest:   func() { w.rest("PATCH", "/agents/"+chief.String(), object{"reportsTo": owners[0]}) },
		}
	}},
	{"Add and delete a secret beside %s agents", [2]int{10, 1000}, func(w *world, n int) ways {
		w.staff(n)
		return ways{
			engine: func() {
				made := testenv.Must(w.Secrets.Create(w.Ctx, secret.Draft{CompanyID: w.Company.ID, Name: "DEPLOY", Value: "not a real one"}))(w.t)
				testenv.Check(w.t, w.Secrets.Delete(w.Ctx, made.ID))
			},
			cli: func() {
				w.cli("not a real one", "secret", "set", "DEPLOY")
				w.cli("", "secret", "delete", "DEPLOY", "--yes")
			},
		}
	}},
	{"Add a skill beside %s", [2]int{9, 900}, func(w *world, n int) ways {
		text := prose(8)
		draft := func() skill.Draft {
			n++
			return skill.Draft{CompanyID: w.Company.ID, Name: fmt.Sprint("skill-", n), Description: "For a task.", Markdown: text}
		}
		w.many(n, func(ctx context.Context, _ int) { w.ok(w.Skills.Create(ctx, draft())) })
		return ways{
			engine: func() { w.ok(w.Skills.Create(w.Ctx, draft())) },
			rest: func() {
				w.rest("POST", "~/skills", object{"slug": draft().Name, "description": "For a task.", "markdown": text})
			},
		}
	}},
	{"Fire a routine after %s firings", [2]int{20, 2000}, func(w *world, n int) ways {
		clerk := w.staff(1)[0]
		w.ok(w.Agents.Pause(w.Ctx, clerk))
		id := testenv.Must(w.Routines.Create(w.Ctx, routine.Draft{CompanyID: w.Company.ID, Title: "Triage", AssigneeID: clerk}))(w.t).ID
		w.many(n, func(ctx context.Context, _ int) { w.ok(w.Routines.Fire(ctx, id, routine.Request{})) })
		return ways{
			engine: func() { w.ok(w.Routines.Fire(w.Ctx, id, routine.Request{})) },
			rest:   func() { w.rest("POST", "/routines/"+id.String()+"/run", object{}) },
			cli:    func() { w.cli("", "routine", "run", "triage") },
		}
	}},
	{"Write a log of %s KiB", [2]int{60, 6000}, func(w *world, n int) ways {
		talker := w.talker(n)
		return ways{engine: func() { w.talk(talker) }}
	}},
	{"Read a log of %s KiB", [2]int{60, 6000}, func(w *world, n int) ways {
		talker := w.talker(n)
		w.talk(talker)
		run := w.RunsOf(talker)[0]
		return ways{
			engine: func() {
				for entry, err := range w.Runs.Log(w.Ctx, run.ID) {
					w.ok(entry, err)
				}
			},
			rest: func() {
				for at := int64(0); at < run.LogBytes; at += 256 << 10 {
					w.get(fmt.Sprintf("/heartbeat-runs/%s/log?offset=%d&limitBytes=%d", run.ID, at, 256<<10))
				}
			},
			cli: func() { w.cli("", "run", "logs", run.ID.String()) },
		}
	}},
	{"Import %s agents and as many skills", [2]int{5, 500}, func(w *world, n int) ways {
		req, dir := pack.ImportRequest{Source: pack.Source{Files: bundle(n)}, DefaultAdapter: papercliptest.AdapterType}, filepath.Join(w.t.TempDir(), "in")
		testenv.Check(w.t, req.Source.Files.WriteDir(dir))
		w.key = testenv.Must(w.Keys.EnsureOperatorKey(w.Ctx, papercliptest.Board))(w.t)
		return ways{
			engine: func() { w.ok(w.Import(w.Ctx, req)) },
			rest:   func() { w.rest("POST", "/companies/import", req) },
			cli:    func() { w.cli("", "import", dir, "--adapter", papercliptest.AdapterType) },
		}
	}},
	{"Export %s agents and as many skills", [2]int{5, 500}, func(w *world, n int) ways {
		w.ok(w.Import(w.Ctx, pack.ImportRequest{Source: pack.Source{Files: bundle(n)}, Target: pack.Target{CompanyID: w.Company.ID}, DefaultAdapter: papercliptest.AdapterType}))
		return ways{
			engine: func() { w.ok(w.Export(w.Ctx, w.Company.ID, pack.Selection{})) },
			rest:   func() { w.rest("POST", "~/export", object{}) },
			cli:    func() { w.cli("", "export", "acme", w.t.TempDir()) },
		}
	}},
	{"Delete a company of %s issues", [2]int{50, 5000}, func(w *world, n int) ways {
		return ways{
			before: func() {
				w.Company = testenv.Must(w.Companies.Create(w.Ctx, company.Draft{Name: "Other"}))(w.t)
				w.tree(n)
			},
			engine: func() { testenv.Check(w.t, w.Companies.Delete(w.Ctx, w.Company.ID)) },
		}
	}},
	{"Call a plugin's tool with %s KiB", [2]int{1, 200}, func(w *world, n int) ways {
		text := prose(n)
		return ways{
			engine: func() { w.echo(text) },
			rest: func() {
				w.rest("POST", "/plugins/tools/execute", object{"tool": "bench:echo", "parameters": object{"text": text}, "runContext": object{"companyId": w.Company.ID}})
			},
			mcp: func() { w.mcp("bench__echo", object{"text": text}) },
		}
	}},
	{"Create an issue and send it to webhooks: %s", [2]int{1, 20}, func(w *world, n int) ways {
		for range n {
			w.ok(w.Webhooks.Create(w.Ctx, webhook.Draft{CompanyID: w.Company.ID, URL: w.receiver, Events: []string{"issue.created"}}))
		}
		return ways{engine: func() { w.Create(issue.Draft{Title: "News"}); w.ok(w.Webhooks.WaitIdle(w.Ctx)) }}
	}},
	{"Stream a heartbeat to readers: %s", [2]int{1, 100}, func(w *world, n int) ways {
		talker := w.talker(1)
		var readers []*bufio.Reader
		for range n {
			w.key = testenv.Must(w.Keys.CreateForMember(w.Ctx, w.Company.ID, papercliptest.Board, "reader"))(w.t).Token
			readers = append(readers, bufio.NewReader(w.send("GET", "~/events", "", ""))) // until the test's context ends
		}
		return ways{rest: func() {
			w.talk(talker)
			for _, r := range readers {
				for !strings.Contains(testenv.Must(r.ReadString('\n'))(w.t), `"outcome":"succeeded"`) { //nolint:revive // it only waits
				}
			}
		}}
	}},
}

func (w *world) commenting(id core.IssueID, body string) ways {
	return ways{
		engine: func() { w.Comment(id, body) },
		rest:   func() { w.rest("POST", "/issues/"+id.String()+"/comments", object{"body": body}) },
		mcp:    func() { w.mcp("add_comment", object{"issue": id, "body": body}) },
		plugin: inTool(w, (*sdk.Host).CreateComment, sdk.CommentDraft{Issue: id.String(), Body: body}),
		cli:    func() { w.cli(body, "issue", "comment", id.String(), "-") },
	}
}

func (w *world) reading(id core.IssueID) ways {
	return ways{
		engine: func() { w.ok(w.Issues.Detail(w.Ctx, id)) },
		rest:   func() { w.get("/issues/" + id.String()) },
		mcp:    func() { w.mcp("get_issue", object{"issue": id}) },
		plugin: inTool(w, (*sdk.Host).Issue, id.String()),
		cli:    func() { w.cli("", "issue", "get", id.String()) },
	}
}

// talker hires an agent that prints some KiB, 512 bytes at a time, and closes its issue.
func (w *world) talker(kib int) agent.Agent {
	text := []byte(prose(kib))
	return w.Hire("Talker", papercliptest.Steps(func(t *papercliptest.Turn) error {
		for piece := range slices.Chunk(text, 512) {
			t.Report.Log(adapter.Stdout, piece)
		}
		return nil
	}, papercliptest.Finish("Said.")))
}

func (w *world) talk(talker agent.Agent) {
	is := w.Assign(talker, "Talk")
	w.Settle()
	w.WantStatus(is.ID, issue.Done)
}

// bundle returns a package of n agents and n skills, of 8 KiB each.
func bundle(n int) pack.Files {
	text := prose(8)
	files := pack.Files{"COMPANY.md": {Content: "---\nname: Studio\n---\n"}}
	for i := range n {
		manager := fmt.Sprint("worker-", (i-1)/10)
		if i == 0 {
			manager = "null"
		}
		files[fmt.Sprintf("agents/worker-%d/AGENTS.md", i)] = pack.File{Content: fmt.Sprintf("---\nname: Worker %d\nreportsTo: %s\nskills: [skill-%[1]d]\n---\n%[3]s", i, manager, text)}
		files[fmt.Sprintf("skills/skill-%d/SKILL.md", i)] = pack.File{Content: fmt.Sprintf("---\nname: skill-%d\ndescription: For a task.\n---\n%s", i, text)}
	}
	return files
}
