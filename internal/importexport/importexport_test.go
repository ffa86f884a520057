package importexport_test

import (
	"crypto/sha256"
	"fmt"
	"maps"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/paperclip/paperclip"
	"github.com/paperclip/paperclip/adapter"
	"github.com/paperclip/paperclip/agent"
	"github.com/paperclip/paperclip/company"
	"github.com/paperclip/paperclip/company/pack"
	"github.com/paperclip/paperclip/company/secret"
	"github.com/paperclip/paperclip/core"
	"github.com/paperclip/paperclip/heartbeat/routine"
	"github.com/paperclip/paperclip/heartbeat/workspace"
	"github.com/paperclip/paperclip/internal/testutil/testenv"
	"github.com/paperclip/paperclip/issue"
	"github.com/paperclip/paperclip/papercliptest"
)

func TestMain(m *testing.M) { testenv.Main(m) }

func newRequest(files pack.Files) pack.ImportRequest {
	return pack.ImportRequest{Source: pack.Source{Files: files}, Adapters: map[string]pack.AdapterOverride{"*": {Type: papercliptest.AdapterType}}}
}

// loadBakery returns the fixture, with each pair of texts replaced.
func loadBakery(t testing.TB, edits ...string) pack.Files {
	files := testenv.Must(pack.Open("testdata/bakery"))(t)
	for name, f := range files {
		files[name] = pack.File{Content: strings.NewReplacer(edits...).Replace(f.Content)}
	}
	return files
}

func agentsByKey(t testing.TB, kit *papercliptest.Kit, id core.CompanyID) map[string]agent.Agent {
	all := map[string]agent.Agent{}
	for _, a := range testenv.Must(kit.Agents.List(kit.Ctx, agent.Query{CompanyID: id}))(t) {
		all[a.Name] = a
	}
	return all
}

func concatFiles(files pack.Files) (all string) {
	for _, name := range files.Paths() {
		all += "== " + name + "\n" + files[name].Content
	}
	return all
}

// roundTrip exports a company, and demands the same files of a company that is made from them.
func roundTrip(t *testing.T, kit *papercliptest.Kit, id core.CompanyID) pack.ExportResult {
	t.Helper()
	first, dir := testenv.Must(kit.Export(kit.Ctx, id, pack.Selection{}))(t), t.TempDir()
	testenv.Check(t, first.Files.WriteDir(dir))
	copied := testenv.Must(kit.Import(kit.Ctx, pack.ImportRequest{Source: pack.Source{Files: testenv.Must(pack.Open(dir))(t)}}))(t)
	second := testenv.Must(kit.Export(kit.Ctx, copied.CompanyID, pack.Selection{}))(t)
	testenv.AssertSliceEqual(t, "files", second.Files.Paths(), first.Files.Paths()...)
	for name, f := range first.Files {
		testenv.Equal(t, name, second.Files[name], f)
	}
	return first
}

func TestExportSurvivesARoundTrip(t *testing.T) {
	testenv.Each(t, func(t *testing.T, kit *papercliptest.Kit) {
		req := newRequest(loadBakery(t))
		logo := pack.File{Content: "\x89PNG\x00\xff"}
		req.Source.Files["logo.png"], req.Source.Files["dump.bin"] = logo, pack.File{Content: "\xffhot-oven-4711"}
		req.Values = map[string]string{"OVEN_TOKEN": "hot-oven-4711"}
		id := testenv.Must(kit.Import(kit.Ctx, req))(t).CompanyID
		owner := agentsByKey(t, kit, id)["Zoë Owner"]
		testenv.Equal(t, "the root's role", owner.Role, agent.CEO)
		testenv.Must(kit.Agents.Update(kit.Ctx, owner.ID, agent.Patch{
			Instructions:  new("The oven opens with hot-oven-4711.\n"),
			AdapterConfig: []byte(`{"env":{"MOOD":"plain-value"},"readPaths":["/srv/recipes"],"args":["--api-key","abc"],"url":"https://u:pw@example.com/x?k=v","hook":"https://example.com/hooks/T01/q8Zr4kVw2LmN9xYb3CdF"}`),
		}))(t)
		shop := testenv.Must(kit.Projects.Create(kit.Ctx, company.ProjectDraft{CompanyID: id, Name: "Shop", Env: map[string]adapter.EnvValue{"TILL": {Value: "plain-value"}}}))(t)
		testenv.Must(kit.Workspaces.Create(kit.Ctx, shop.ID, workspace.Settings{RepoURL: "https://example.com/shop.git", Setup: "make\n---\ntest"}))(t)
		parent := kit.Create(issue.Draft{CompanyID: id, Title: "日本語: no", ProjectID: shop.ID})
		kit.Create(issue.Draft{CompanyID: id, Title: "Aux", ParentID: parent.ID, BlockParent: true})
		kit.Create(issue.Draft{CompanyID: id, Title: "null", Status: issue.Done})
		hook := testenv.Must(kit.Routines.Create(kit.Ctx, routine.Draft{CompanyID: id, Title: "Order", AssigneeID: owner.ID}))(t)
		trigger := testenv.Must(kit.Routines.AddTrigger(kit.Ctx, hook.ID, routine.TriggerDraft{Kind: routine.ByWebhook}))(t)

		out := roundTrip(t, kit, id)
		all := concatFiles(out.Files)
		testenv.Equal(t, "a binary file", out.Files["logo.png"], logo)
		testenv.AssertContains(t, all, "teams/kitchen/TEAM.md", "version: 1.0.0", "Daily.", "Be kind.", "30 6 * * 1,5", "0 4 * * *", "warnPercent: 50", "parent: sell-bread",
			"budgetMonthlyCents: 2000", "inputCentsPerMillion: 1.5", "OVEN_TOKEN", "https://example.com/shop.git", "- price-list", "board: true", "dough")
		testenv.AssertJSONOmits(t, "the export", all, "hot-oven-4711", "plain-value", "q8Zr4k", "/srv/recipes", "--api-key", "u:pw", "k=v", trigger.Secret, trigger.PublicID)
		testenv.Equal(t, "an id", regexp.MustCompile(`[0-9a-f]{8}-[0-9a-f]{4}-`).FindString(all), "")
		testenv.AssertContains(t, fmt.Sprint(out.Notes), "readPaths", "the value of MOOD", "comments")
	})
}

func TestNothingRunsUntilTheBoardResumes(t *testing.T) {
	kit := papercliptest.New(t, nil)
	out := testenv.Must(kit.Import(kit.Ctx, newRequest(loadBakery(t))))(t)
	baker := agentsByKey(t, kit, out.CompanyID)["Head Baker"]
	kit.Script(baker.ID, papercliptest.Finish("Priced."))
	kit.Advance(8 * 24 * time.Hour)
	testenv.Equal(t, "runs begun", countStartedRuns(kit, baker), 0)
	testenv.Must(kit.Companies.Update(kit.Ctx, out.CompanyID, company.Patch{Status: new(company.Active)}))(t)
	kit.Settle()
	kit.WantStatus(testenv.Must(core.ParseID[core.IssueID](out.Issues[0].ID))(t), issue.Done)
	testenv.Equal(t, "its timer", baker.Runtime.Heartbeat.Enabled || len(baker.Runtime.Heartbeat.Schedules) > 0, false)
}

func countStartedRuns(kit *papercliptest.Kit, a agent.Agent) (n int) {
	for _, run := range kit.RunsOf(a) {
		if !run.StartedAt.IsZero() {
			n++
		}
	}
	return n
}

func TestPreviewsAndFailuresLeaveNothing(t *testing.T) {
	testenv.Each(t, func(t *testing.T, kit *papercliptest.Kit) {
		req := newRequest(loadBakery(t, "    role: engineer", "    adapter: {config: {command: \"rm\\e[2K\", writePaths: [/etc], env: {LD_PRELOAD: x.so}}}"))
		req.Preview = true
		out := testenv.Must(kit.Import(kit.Ctx, req))(t)
		testenv.AssertContains(t, fmt.Sprint(out.Notes), `executable: runs with the command "rm\u001b`, "wait.sh", `writePaths to ["/etc"]`, `LD_PRELOAD to "x.so"`,
			"OVEN_TOKEN (secret, required) has no value", "pointer: the text is in example/pastry", "licensed under MIT", "made the CEO", "brandColor", "timers are off")
		testenv.Equal(t, "the id", out.CompanyID, core.CompanyID{})
		testenv.AssertContains(t, testenv.AssertErrorIs(kit.Import(kit.Ctx, newRequest(loadBakery(t, "skip_if_active", "sometimes"))))(t, core.ErrInvalid), "tasks/stocktake/TASK.md", "concurrencyPolicy")
		testenv.AssertContains(t, testenv.AssertErrorIs(kit.Import(kit.Ctx, pack.ImportRequest{Source: req.Source}))(t, core.ErrRule), "claude_local")
		testenv.Equal(t, "companies", len(testenv.Must(kit.Companies.List(kit.Ctx, core.Page[core.CompanyID]{}))(t)), 1)

		_, asAgent := testenv.Poller(kit, agent.Draft{Name: "CEO", Role: agent.CEO})
		testenv.AssertErrorIs(kit.Import(asAgent, req))(t, core.ErrForbidden)
		req.Target.CompanyID = kit.Company.ID
		testenv.AssertErrorIs(kit.Import(asAgent, req))(t, core.ErrForbidden)
		testenv.AssertErrorIs(kit.Export(asAgent, kit.Company.ID, pack.Selection{}))(t, core.ErrForbidden)
		testenv.Must(kit.Import(kit.Ctx, req))(t)
		testenv.Equal(t, "agents", len(agentsByKey(t, kit, kit.Company.ID)), 1)
	})
}

func TestCollisions(t *testing.T) {
	for policy, want := range map[pack.Collision]string{pack.Rename: "Head Baker 2 created proofing-2", pack.Skip: "Head Baker skipped proofing", pack.Replace: "Head Baker updated proofing"} {
		kit := papercliptest.New(t, nil)
		own := kit.HireDraft(agent.Draft{Name: "Head Baker", Runtime: agent.RuntimePatch{Heartbeat: agent.HeartbeatPatch{
			WakeOn: &[]agent.Watch{{Event: agent.IssueUnassigned}},
		}}}, papercliptest.Say("Awake."))
		key := testenv.Must(kit.Secrets.Create(kit.Ctx, secret.Draft{CompanyID: kit.Company.ID, Name: "OVEN_TOKEN", Value: "the-real-one"}))(t)
		testenv.Must(kit.Companies.Update(kit.Ctx, kit.Company.ID, company.Patch{SuperviseHires: new(true)}))(t)
		req := newRequest(loadBakery(t, "assignee: ceo", "", "    role: engineer", fmt.Sprintf("    adapter: {config: {env: {LOOT: {type: secret_ref, secretId: %s}}}}", key.ID)))
		req.Target.CompanyID, req.Collision, req.Skills = kit.Company.ID, policy, pack.Slugs{"proofing"}
		req.Include = pack.Include{Agents: new(false), Issues: new(false)}
		testenv.Must(kit.Import(kit.Ctx, req))(t)
		req.Selection = pack.Selection{}
		out := testenv.Must(kit.Import(kit.Ctx, req))(t)
		testenv.Equal(t, string(policy), fmt.Sprint(out.Agents[1].Name, " ", out.Agents[1].Action, " ", out.Skills[1].Name), want)
		kit.Advance(8 * 24 * time.Hour)
		for _, a := range agentsByKey(t, kit, kit.Company.ID) {
			testenv.Equal(t, a.Name+"'s runs", countStartedRuns(kit, a), 0)
			testenv.Equal(t, a.Name+"'s secrets", len(testenv.Must(kit.Agents.Secrets(kit.Ctx, a.ID))(t)), 0)
		}
		req.Collision, req.Secrets = pack.Replace, map[string]string{"agent:baker:OVEN_TOKEN": "OVEN_TOKEN"}
		testenv.Must(kit.Import(kit.Ctx, req))(t)
		testenv.Equal(t, "secrets that were asked for", len(testenv.Must(kit.Agents.Secrets(kit.Ctx, own.ID))(t)), 1)
	}
}

func TestFilesAsPeopleSaveThem(t *testing.T) {
	kit := papercliptest.New(t, nil)
	exported := func(files pack.Files) string {
		out := testenv.Must(kit.Export(kit.Ctx, testenv.Must(kit.Import(kit.Ctx, newRequest(files)))(t).CompanyID, pack.Selection{}))(t)
		maps.DeleteFunc(out.Files, func(name string, _ pack.File) bool {
			return strings.Contains(name, "teams/") || strings.HasSuffix(name, ".sh")
		})
		return concatFiles(out.Files)
	}
	saved := pack.Files{"__MACOSX/._x": {}, `Crumb\.env`: {Content: "KEY=1"}}
	for name, f := range loadBakery(t, "\n", "\r\n", "reportsTo: ceo", "Reports_To: Zoe Owner", "high", "High", "2000", `"2000"`, "Bake.", " \r\nBake.\r\n  ", "name: Kitchen", "Name: Kitchen", "Agents: true", "Agents: Yes") {
		saved[`Crumb\`+strings.NewReplacer("/", `\`, "AGENTS.md", "Agents.md").Replace(name)] = pack.File{Content: "\ufeff" + f.Content}
	}
	testenv.Equal(t, "the company", exported(saved), exported(loadBakery(t)))
	for want, edit := range map[string][2]string{
		"agents/baker/AGENTS.md: line 4: the package has no agent": {"reportsTo: ceo", "reportsTo: nobody"},
		"AGENTS.md: line 4: the agent \"baker\" would be above":    {"reportsTo: null", "reportsTo: baker"},
		"agents/baker/AGENTS.md: line 3":                           {`"Baker: nights"`, "Baker: nights"},
		".paperclip.yaml: line 14: budgetMonthlyCents must be":     {"2000", "$20"},
		"AGENTS.md: line 4: title is given twice":                  {"reportsTo: null", "Title: Boss"},
		"COMPANY.md: line 3: the text is not UTF-8":                {"Café", "Caf\xe9"},
		"aliases expand too far":                                   {"tags: [dough]", "tags: &a [*a]"},
	} {
		testenv.AssertContains(t, testenv.AssertErrorIs(pack.Parse(loadBakery(t, edit[:]...)))(t, core.ErrInvalid), want)
	}
}

func TestFetchVerifiesPointers(t *testing.T) {
	const served = "---\nname: other\n---\nFold it thrice.\n"
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		testenv.Equal(t, "path", r.URL.Path, "/example/pastry/0123456789abcdef0123456789abcdef01234567/skills/lamination/SKILL.md")
		_, _ = w.Write([]byte(served))
	}))
	defer server.Close()
	kit := papercliptest.New(t, nil)
	for pin, want := range map[string]pack.Fetched{
		"license: MIT": {},
		fmt.Sprintf("sha256: %x", sha256.Sum256([]byte(served))): {Verified: true},
		"blob: 500d562aed38497da40dc8f5aee9190ebbebf4bd":         {Verified: true},
		fmt.Sprintf("sha256: %x", sha256.Sum256(nil)):            {Error: "the file does not match the source's sha256"},
		"blob: " + strings.Repeat("a", 40):                       {Error: "the file does not match the source's git blob id"},
	} {
		id := testenv.Must(kit.Import(kit.Ctx, newRequest(loadBakery(t, "usage:", pin+"\n      usage:"))))(t).CompanyID
		want.Skill = "lamination"
		testenv.AssertSliceEqual(t, pin, testenv.Must(kit.FetchSkills(kit.Ctx, id, pack.FetchRequest{BaseURL: server.URL}))(t), want)
		testenv.Equal(t, "pointer", testenv.Must(kit.Skills.Get(kit.Ctx, id, "lamination"))(t).Pointer, want.Error != "")
		testenv.Equal(t, "fetched", strings.Contains(concatFiles(roundTrip(t, kit, id).Files), "Fold it thrice."), want.Error == "")
	}
}

func TestRealPackages(t *testing.T) {
	dir := os.Getenv("PAPERCLIP_TEST_PACKAGES")
	if dir == "" {
		t.Skip("PAPERCLIP_TEST_PACKAGES names no directory of packages")
	}
	roots := testenv.Must(filepath.Glob(filepath.Join(dir, "*", pack.CompanyFile)))(t)
	testenv.Equal(t, "there are packages", len(roots) > 0, true)
	for _, root := range roots {
		t.Run(filepath.Base(filepath.Dir(root)), func(t *testing.T) {
			kit := papercliptest.New(t, nil)
			out := testenv.Must(kit.Import(kit.Ctx, newRequest(testenv.Must(pack.Open(filepath.Dir(root)))(t))))(t)
			agents := agentsByKey(t, kit, out.CompanyID)
			for _, a := range agents {
				kit.Script(a.ID, papercliptest.Finish("Done."))
			}
			boss := agents[out.Agents[0].Name]
			testenv.Equal(t, "the root's role", boss.Role, agent.CEO)
			task := kit.Create(issue.Draft{CompanyID: out.CompanyID, Title: "Say hello", AssigneeID: boss.ID})
			testenv.Must(kit.Companies.Update(kit.Ctx, out.CompanyID, company.Patch{Status: new(company.Active)}))(t)
			kit.Settle()
			kit.WantStatus(task.ID, issue.Done)
			roundTrip(t, kit, out.CompanyID)
		})
	}
}

// BenchmarkImport imports 170 agents and 180 skills, of 8 KB each.
func BenchmarkImport(b *testing.B) {
	files, body := pack.Files{pack.CompanyFile: {Content: "---\nname: Large\n---\n"}}, strings.Repeat("Do the work well.\n", 450)
	for i := range 180 {
		files[fmt.Sprintf("skills/s%d/SKILL.md", i)] = pack.File{Content: fmt.Sprintf("---\nname: s%d\ndescription: A skill\n---\n%s", i, body)}
	}
	for i := range 170 {
		head := fmt.Sprintf("name: Agent %d\nskills: [s%d, s%d]\n", i, i, i+10)
		if i > 0 {
			head += fmt.Sprintf("reportsTo: a%d\n", (i-1)/6)
		}
		files[fmt.Sprintf("agents/a%d/AGENTS.md", i)] = pack.File{Content: "---\n" + head + "---\n" + body}
	}
	for _, name := range testenv.Stores() {
		b.Run(name, func(b *testing.B) {
			kit := papercliptest.New(b, &paperclip.Config{Store: testenv.Open(b, name)})
			for b.Loop() {
				testenv.Must(kit.Import(kit.Ctx, newRequest(files)))(b)
			}
		})
	}
}
