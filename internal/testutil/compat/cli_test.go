package compat

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/paperclip/paperclip/adapter"
	"github.com/paperclip/paperclip/internal/testutil/testenv"
)

const cliScript = "paperclipai/dist/index.js"

// leftOut matches the commands that are about upstream's internals, or that launch an agent CLI.
var leftOut = regexp.MustCompile(`feedback|recovery|branding|claude-login`)

func TestCLI(t *testing.T) {
	board := serve(t)
	groups := map[string]func(site){
		"Company": companyCommands, "Agent": agentCommands, "Issue": issueCommands, "Content": contentCommands,
		"Control": controlCommands, "Runs": runCommands, "Approval": approvalCommands, "Packages": packageCommands,
	}
	var all int
	t.Run("Commands", func(t *testing.T) {
		for name, test := range groups {
			t.Run(name, func(t *testing.T) {
				all++
				t.Parallel()
				s := board
				s.t = t
				test(s)
			})
		}
	})
	if all < len(groups) { // -run chose some
		return
	}
	var ran int
	for _, group := range []string{"company", "agent", "issue", "approval", "activity", "dashboard"} {
		help := testenv.Must(board.node(cliScript, group, "--help").Output())(t)
		for _, m := range regexp.MustCompile(`(?m)^  ([a-z:-]+) \[options\]`).FindAllStringSubmatch(string(help), -1) {
			if _, ok := board.ran.Load(group + " " + m[1]); ok {
				ran++
			} else if !leftOut.MatchString(m[1]) {
				t.Errorf("%s %s was not run", group, m[1])
			}
		}
	}
	t.Logf("%d commands ran", ran)
	if ran == 0 {
		t.Error("the CLI's help names no command")
	}
}

// cli runs a command with --json. Its words are followed by args, of which an object is given as --payload-json.
func (s site) cli(command string, args ...any) result {
	s.t.Helper()
	words := strings.Fields(command)
	s.ran.Store(words[0]+" "+words[1], true)
	for _, arg := range args {
		if word, ok := arg.(string); ok {
			words = append(words, word)
		} else {
			words = append(words, "--payload-json", string(adapter.JSON(arg)))
		}
	}
	cmd, stderr := s.node(cliScript, append(words, "--json")...), &strings.Builder{}
	cmd.Stderr = stderr
	out, err := cmd.Output()
	if err != nil {
		s.t.Errorf("%s: %v\n%s", command, err, stderr)
	}
	return result{s.t, command, string(out)}
}

func companyCommands(s site) {
	co := s.cli("company create", object{"name": "Zenith", "budgetMonthlyCents": 500}).has("issuePrefix", "ZEN").id()
	dev, _ := s.hire(co)
	is := s.http("POST /companies/"+co+"/issues", object{"title": "T"}).id()
	s.cli("company update", co, object{"description": "High"}).has("description", "High")
	s.cli("company get", co).has("name", "Zenith", "budgetMonthlyCents", 500, "spentMonthlyCents", 0)
	testenv.AssertContains(s.t, s.cli("company list").text, co)
	dev.cli("company list").has("#", 1, "0.id", co)
	dev.cli("company current").has("id", co)
	s.cli("company stats").has(co, object{"agentCount": 1, "issueCount": 1})
	s.cli("dashboard get -C", co).has("agents.active", 1, "tasks.open", 1, "costs.monthBudgetCents", 500, "runActivity.#", 14)
	s.cli("activity create -C", co, object{"actorId": "board", "action": "deployed", "entityType": "site", "entityId": "www"}).has("action", "note.deployed")
	s.cli("activity list --entity-type site -C", co).has("#", 1, "0.entityId", "www", "0.actorType", "user")
	s.cli("activity issue", is).has("0.action", "issue.created")
	s.cli("company archive", co).has("status", "archived")
	s.cli("company delete ZEN --yes --confirm ZEN").has("deletedCompanyId", co)
	testenv.AssertJSONOmits(s.t, "the companies", s.http("GET /companies", nil).text, co)
}

func packageCommands(s site) {
	co, dir := s.company("Packed"), filepath.Join(s.t.TempDir(), "packed")
	s.hire(co)
	s.http("POST /companies/"+co+"/issues", object{"title": "Ship"})
	s.cli("company export --include company,agents,issues", co, "--out", dir).has("ok", true)
	testenv.AssertContains(s.t, string(testenv.Must(os.ReadFile(filepath.Join(dir, "COMPANY.md")))(s.t)), "Packed")
	s.cli("company import --dry-run", dir).has("manifest.agents.0.slug", "dev", "errors", list())
	twin := s.cli("company import --yes --new-company-name Twin", dir).has("company.name", "Twin").str("company.id")
	s.http("GET /companies/"+twin+"/agents", nil).has("#", 1, "0.name", "Dev")
	s.http("GET /companies/"+twin+"/issues", nil).has("#", 1, "0.title", "Ship")

	testenv.AssertContains(s.t, s.cli("company export:preview", co, object{}).str("files"), "agents/dev/AGENTS.md")
	exported := s.cli("company export:api", co, object{}).has("paperclipExtensionPath", ".paperclip.yaml")
	into := s.company("Empty")
	request := object{"source": object{"type": "inline", "files": exported.at("files")}, "target": object{"mode": "existing_company", "companyId": into}}
	s.cli("company import:preview", into, request).has("plan.agentPlans.0.action", "create")
	s.http("GET /companies/"+into+"/agents", nil).has("#", 0)
	s.cli("company import:apply", into, request).has("agents.0.action", "created")
	s.http("GET /companies/"+into+"/agents", nil).has("#", 1, "0.name", "Dev")
}

func agentCommands(s site) {
	co, draft := s.company("Agents"), poller("Dev")
	draft["adapterType"], draft["adapterConfig"] = "claude_local", object{}
	id := s.cli("agent create -C", co, draft).has("name", "Dev", "status", "idle", "runtimeConfig.heartbeat.wakeOnDemand", false).id()
	s.cli("agent list -C", co).has("#", 1, "0.id", id, "0.spentMonthlyCents", 0)
	s.cli("agent update", id, object{"title": "One"}).has("title", "One", "adapterType", "claude_local")
	s.http("PATCH /agents/"+id, object{"title": "Two"})
	s.cli("agent get", id).has("title", "Two", "chainOfCommand", list())
	s.cli("agent configuration", id).has("adapterType", "claude_local")
	revision := s.cli("agent config-revisions", id).has("0.afterConfig.title", "Two").str("1.id")
	s.cli("agent config-revision:get", id, revision).has("afterConfig.title", "One")
	s.cli("agent config-revision:rollback", id, revision).has("title", "One")
	s.cli("agent permissions:update", id, object{"canCreateAgents": false, "canAssignTasks": true}).has("permissions.canCreateAgents", false, "access.canAssignTasks", true)

	s.http("POST /companies/"+co+"/skills", object{"name": "Method", "slug": "method", "markdown": "Do it well."})
	s.cli("agent skills:sync --desired-skills method --mode add", id).has("desiredSkills", list("method"))
	s.cli("agent skills", id).has("desiredSkills", list("method"))
	s.cli("agent instructions-file:put --path NOTES.md --content Brief", id).has("content", "Brief")
	s.cli("agent instructions-file:get --path NOTES.md", id).has("content", "Brief")
	testenv.AssertContains(s.t, s.cli("agent instructions-bundle", id).has("entryFile", "AGENTS.md").text, "NOTES.md")
	s.cli("agent instructions-bundle:update", id, object{"mode": "managed"}).has("mode", "managed")
	testenv.AssertJSONOmits(s.t, "the bundle", s.cli("agent instructions-file:delete --path NOTES.md", id).has("agentId", id).text, "NOTES.md")
	path := filepath.Join(s.home, "AGENTS.md")
	s.cli("agent instructions-path:update", id, object{"path": path}).has("path", path)

	dev := s
	dev.key = s.cli("agent local-cli dev --no-install-skills -C", co).has("agent.id", id).str("key.token")
	is := s.http("POST /companies/"+co+"/issues", object{"title": "T", "assigneeAgentId": id})
	dev.cli("agent me").has("id", id)
	dev.cli("agent inbox").has("#", 1, "0.id", is.id())
	dev.cli("agent inbox-mine --user-id", is.str("createdByUserId")).has("#", 1, "0.id", is.id())
	s.cli("agent pause", id).has("status", "paused")
	s.cli("agent resume", id).has("status", "idle")
	s.cli("agent terminate", id).has("status", "terminated")
	s.cli("agent delete --yes", id).has("ok", true)

	s.http("PATCH /companies/"+co, object{"requireBoardApprovalForNewAgents": true})
	hired := s.cli("agent hire -C", co, poller("Junior")).has("agent.status", "pending_approval", "approval.type", "hire_agent").str("agent.id")
	s.cli("agent approve", hired).has("status", "idle")
}

func runCommands(s site) {
	co := s.company("Runs")
	hire := func(name string, config object) string {
		return s.http("POST /companies/"+co+"/agents", object{"name": name, "adapterType": "process", "adapterConfig": config}).id()
	}
	await := func(path, want string) result {
		deadline := time.Now().Add(time.Minute)
		for tick := time.Tick(20 * time.Millisecond); ; <-tick {
			if r := s.http("GET "+path, nil); r.str("status") == want || time.Now().After(deadline) {
				return r.has("status", want)
			}
		}
	}
	quick := hire("Quick", object{"command": "true"})
	woken := s.cli("agent wake quick --reason Hello -C", co).has("agentId", quick).id()
	await("/heartbeat-runs/"+woken, "succeeded")
	invoked := s.cli("agent heartbeat:invoke", quick).has("agentId", quick).id()
	await("/heartbeat-runs/"+invoked, "succeeded")
	s.cli("agent runtime-state", quick).has("lastRunId", invoked, "lastRunStatus", "succeeded")
	s.cli("agent task-sessions", quick).has("#", 0) // a process keeps no conversation
	s.cli("agent runtime-state:reset-session", quick).has("agentId", quick, "sessionId", nil)
	self := s
	self.key = s.http("POST /agents/"+quick+"/keys", nil).str("token")
	self.cli("agent prompt Tidy up").has("issue.title", "Tidy up", "issue.assigneeAgentId", quick, "wakeup.agentId", quick)

	slow := hire("Slow", object{"command": "sleep", "args": list("600")})
	is := s.http("POST /companies/"+co+"/issues", object{"title": "T", "assigneeAgentId": slow}).id()
	run := await("/issues/"+is, "in_progress").str("checkoutRunId")
	s.cli("issue runs", is).has("#", 1, "0.runId", run)
	s.cli("issue live-runs", is).has("#", 1, "0.agentName", "Slow")
	s.cli("issue active-run", is).has("id", run, "status", "running")
	s.http("POST /issues/"+is+"/admin/force-release?clearAssignee=true", nil)
	await("/heartbeat-runs/"+run, "cancelled")
}

func issueCommands(s site) {
	co := s.company("Issues")
	dev, agent := s.hire(co)
	is := s.cli("issue create --title Ship --priority high --status todo -C", co).has("identifier", "ISS-1", "priority", "high").id()
	s.cli("issue update ISS-1 --description Soon --comment Edited").has("description", "Soon", "comment.body", "Edited", "priority", "high")
	child := s.cli("issue child:create", is, object{"title": "Part", "acceptanceCriteria": list("Works")}).has("parentId", is, "requestDepth", 1).id()
	s.cli("issue list --status todo --match soon -C", co).has("#", 1, "0.id", is)
	s.cli("issue get ISS-2").has("ancestors.0.id", is)
	s.cli("issue delete --yes", child).has("id", child)
	dev.cli("issue checkout", is, "--agent-id", agent).has("status", "in_progress", "assigneeAgentId", agent)
	dev.cli("issue heartbeat-context", is).has("issue.id", is, "commentCursor.totalComments", 1, "attachments", list())
	s.cli("issue force-release", is).has("issue.executionLockedAt", nil, "issue.assigneeAgentId", agent)
	dev.cli("issue release", is).has("status", "todo", "assigneeAgentId", nil)

	comment := dev.cli("issue comment --body News", is).has("authorAgentId", agent).id()
	s.cli("issue comments --order asc", is).has("#", 2, "1.id", comment)
	s.cli("issue comment:get", is, comment).has("body", "News")
	for _, step := range []struct {
		command, filter string
		listed          int
	}{{"read", "unreadFor", 0}, {"unread", "unreadFor", 1}, {"archive", "inboxArchivedBy", 0}, {"unarchive", "inboxArchivedBy", 1}} {
		s.cli("issue "+step.command, is).has("issueId", is)
		s.http("GET /companies/"+co+"/issues?"+step.filter+"UserId=me", nil).has("#", step.listed)
	}
	s.cli("issue comment:delete", is, comment).has("body", "")

	label := s.cli("issue label:create --name bug --color #ff0000 -C", co).has("name", "bug").id()
	s.cli("issue label:list -C", co).has("0.id", label)
	s.cli("issue label:delete", label).has("id", label)
}

func contentCommands(s site) {
	co := s.company("Content")
	is := s.http("POST /companies/"+co+"/issues", object{"title": "T"}).id()
	first := s.cli("issue document:put --body One", is, "plan").has("latestRevisionNumber", 1).str("latestRevisionId")
	s.cli("issue document:put --body Two --base-revision-id", first, is, "plan").has("latestRevisionNumber", 2)
	s.cli("issue document:revisions", is, "plan").has("#", 2, "1.id", first)
	s.cli("issue document:restore", is, "plan", first).has("body", "One")
	s.cli("issue document:get", is, "plan").has("body", "One", "latestRevisionNumber", 3)
	testenv.Must(time.Parse(time.RFC3339, s.cli("issue document:lock", is, "plan").str("lockedAt")))(s.t)
	s.cli("issue document:unlock", is, "plan").has("lockedAt", nil)
	s.cli("issue documents", is).has("#", 1, "0.key", "plan")
	s.cli("issue document:delete", is, "plan").has("ok", true)

	product := s.cli("issue work-product:create", is, object{"type": "branch", "provider": "git", "title": "main"}).has("status", "active").id()
	s.cli("issue work-product:update", product, object{"status": "merged"}).has("status", "merged", "title", "main")
	s.cli("issue work-products", is).has("#", 1, "0.id", product)
	s.cli("issue work-product:delete", product).has("id", product)

	const picture = "\x89PNG\x00\xff"
	sent, got := filepath.Join(s.home, "café.png"), filepath.Join(s.home, "got.png")
	testenv.Check(s.t, os.WriteFile(sent, []byte(picture), 0o600))
	file := s.cli("issue attachment:upload -C", co, is, "--file", sent).has("originalFilename", "café.png", "contentType", "image/png").id()
	comment := s.cli("issue comment", is, "--attachment-id", file, "--body", "See").id()
	s.cli("issue attachments", is).has("#", 1, "0.issueCommentId", comment)
	s.cli("issue attachment:download", file, "--out", got).has("bytes", len(picture))
	testenv.Equal(s.t, "the download", string(testenv.Must(os.ReadFile(got))(s.t)), picture)
	s.cli("issue attachment:delete", file).has("ok", true)
}

// The payloads of interactions.
var (
	options      = list(object{"id": "a", "label": "A"}, object{"id": "b", "label": "B"})
	confirmation = object{"version": 1, "prompt": "Go?"}
	checkboxes   = object{"version": 1, "prompt": "Which?", "options": options}
	questions    = object{"version": 1, "questions": list(object{"id": "q", "prompt": "Which?", "selectionMode": "single", "options": options})}
	tasks        = object{"version": 1, "tasks": list(object{"clientKey": "a", "title": "Next"})}
)

func controlCommands(s site) {
	is := s.http("POST /companies/"+s.company("Holds")+"/issues", object{"title": "T", "status": "todo"}).id()
	ask := func(kind string, payload object) string {
		return s.http("POST /issues/"+is+"/interactions", object{"kind": kind, "payload": payload}).id()
	}
	items := s.cli("issue interaction:create", is, object{"kind": "request_item_verdicts", "payload": object{"version": 1, "prompt": "Good?", "items": options}})
	s.cli("issue interactions", is).has("#", 1, "0.payload.items.1.id", "b")
	s.cli("issue interaction:cancel", is, items.has("status", "pending").id()).has("status", "cancelled")
	s.cli("issue interaction:accept --selected-option-ids b", is, ask("request_checkbox_confirmation", checkboxes)).has("result.selectedOptionIds", list("b"))
	s.cli("issue interaction:reject --reason No", is, ask("request_confirmation", confirmation)).has("status", "rejected", "result.reason", "No")
	s.cli(`issue interaction:respond --answers-json [{"questionId":"q","optionIds":["a"]}]`, is, ask("ask_user_questions", questions)).has("status", "answered")

	s.cli("issue tree-preview", is, object{"mode": "pause"}).has("issues.0.id", is)
	hold := s.cli("issue tree-hold:create", is, object{"mode": "pause", "reason": "Wait"}).has("hold.status", "active").str("hold.id")
	s.cli("issue tree-state", is).has("activePauseHold.holdId", hold)
	s.cli("issue tree-holds --status active --include-members", is).has("#", 1, "0.id", hold)
	s.cli("issue tree-hold:get", is, hold).has("reason", "Wait")
	s.cli("issue tree-hold:release", is, hold).has("status", "released")
}

func approvalCommands(s site) {
	co := s.company("Board")
	dev, agent := s.hire(co)
	is := s.http("POST /companies/"+co+"/issues", object{"title": "T"}).id()
	id := dev.cli(`approval create --type request_board_approval --payload {"title":"One"} -C`, co).has("requestedByAgentId", agent).id()
	s.cli("issue approval:link", is, id).has("0.id", id)
	s.cli("issue approvals", is).has("#", 1, "0.id", id)
	s.cli("issue approval:unlink", is, id).has("ok", true)
	s.cli("approval comment --body Why", id).has("body", "Why", "approvalId", id)
	s.cli("approval request-revision --decision-note More", id).has("status", "revision_requested", "decisionNote", "More")
	dev.cli(`approval resubmit --payload {"title":"Two"}`, id).has("status", "pending")
	s.cli("approval get", id).has("payload.title", "Two")
	s.cli("approval approve", id).has("status", "approved")
	other := dev.http("POST /companies/"+co+"/approvals", object{"type": "request_board_approval", "payload": object{"title": "Three"}}).id()
	s.cli("approval reject", other).has("status", "rejected")
	s.cli("approval list --status approved -C", co).has("#", 1, "0.id", id)
}
