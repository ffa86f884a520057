package plugin_test

import (
	"context"
	"io"
	"net/http"
	"sync"
	"testing"
	"time"

	"github.com/paperclip/paperclip"
	"github.com/paperclip/paperclip/adapter"
	"github.com/paperclip/paperclip/agent"
	"github.com/paperclip/paperclip/agent/skill"
	"github.com/paperclip/paperclip/company"
	"github.com/paperclip/paperclip/core"
	"github.com/paperclip/paperclip/heartbeat/routine"
	"github.com/paperclip/paperclip/internal/testutil/testenv"
	"github.com/paperclip/paperclip/issue"
	"github.com/paperclip/paperclip/papercliptest"
	"github.com/paperclip/paperclip/plugin"
	"github.com/paperclip/paperclip/plugin/sdk"
)

// crashablePlugin is the in-process plugin "ext", whose worker a test can crash.
type crashablePlugin struct {
	*sdk.Plugin
	mu  sync.Mutex
	out io.Writer
}

func newCrashablePlugin(m sdk.Manifest) *crashablePlugin {
	m.ID, m.Version = "ext", "1.0.0"
	return &crashablePlugin{Plugin: sdk.New(m)}
}

func (m *crashablePlugin) Serve(ctx context.Context, in io.Reader, out io.Writer) error {
	m.mu.Lock()
	m.out = out
	p := m.Plugin
	m.mu.Unlock()
	return p.Serve(ctx, in, out)
}

// crash makes the latest worker's output unreadable, which ends it.
func (m *crashablePlugin) crash() {
	m.mu.Lock()
	defer m.mu.Unlock()
	_ = m.out.(*io.PipeWriter).CloseWithError(io.ErrUnexpectedEOF)
}

// enabledOn starts an engine whose company has enabled the plugin.
func (m *crashablePlugin) enabledOn(t *testing.T, store paperclip.Store) *papercliptest.Kit {
	t.Helper()
	kit := papercliptest.New(t, &paperclip.Config{Store: store, Plugins: []plugin.InProcess{m}})
	testenv.Must(kit.Plugins.Enable(kit.Ctx, kit.Company.ID, "ext", &plugin.Settings{AdapterType: papercliptest.AdapterType}))(t)
	return kit
}

func onEachStore(t *testing.T, test func(*testing.T, paperclip.Store)) {
	t.Helper()
	for _, name := range testenv.Stores() {
		t.Run(name, func(t *testing.T) { test(t, testenv.Open(t, name)) })
	}
}

func getExtensions(t *testing.T, kit *papercliptest.Kit) plugin.Extensions {
	t.Helper()
	return testenv.Must(kit.Plugins.Extensions(kit.Ctx, kit.Company.ID, "ext"))(t)
}

func receiveOrFail[T any](t *testing.T, from <-chan T) (v T) {
	t.Helper()
	select {
	case v = <-from:
	case <-time.After(time.Minute):
		t.Fatal("nothing arrived")
	}
	return v
}

func TestASubscriberThatCrashedGetsEachEventOnceAndInOrder(t *testing.T) {
	onEachStore(t, func(t *testing.T, store paperclip.Store) {
		m, got, crashes := newCrashablePlugin(sdk.Manifest{}), make(chan core.Event, 100), make(chan core.Event, 3)
		m.OnEvent("issue.created", func(_ context.Context, _ *sdk.Host, e core.Event) error {
			select {
			case crashes <- e:
				m.crash()
			default:
				got <- e
			}
			return nil
		})
		kit := m.enabledOn(t, store)
		var want []string
		create := func() { want = append(want, kit.Create(issue.Draft{Title: "Work"}).ID.String()) }
		create()
		kit.Settle()
		create() // while the worker is down
		kit.Advance(time.Minute)
		kit.Interrupt()
		create() // while the engine is down
		kit.Restart()
		create()
		kit.Settle()

		close(got)
		var events []core.Event
		for e := range got {
			events = append(events, e)
		}
		testenv.AssertSliceEqual(t, "issues", testenv.Map(events, func(e core.Event) string { return e.EntityID }), want...)
		for range 3 {
			testenv.Equal(t, "the id of a repeat", receiveOrFail(t, crashes).ID, events[0].ID)
		}
	})
}

func TestAPluginSeesNeitherItsOwnEventsNorWhatItMayNotRead(t *testing.T) {
	m, got := newCrashablePlugin(sdk.Manifest{Capabilities: []sdk.Capability{sdk.ReadIssues, sdk.CreateIssues, sdk.WriteState}}), make(chan string, 100)
	m.OnEvent("*", func(ctx context.Context, h *sdk.Host, e core.Event) error {
		got <- e.Action + string(e.Details)
		if e.Action == "issue.created" {
			if _, err := h.CreateIssue(ctx, sdk.IssueDraft{Title: "Echo"}); err != nil {
				return err
			}
		}
		return nil
	})
	kit := m.enabledOn(t, nil)
	kit.Comment(kit.Create(issue.Draft{Title: "Readable"}).ID, "Whisper")
	kit.Hire("Incognito", nil)
	kit.Settle()
	testenv.Must(kit.Plugins.Disable(kit.Ctx, kit.Company.ID, "ext"))(t)
	kit.Create(issue.Draft{Title: "Meanwhile"})
	testenv.Must(kit.Plugins.Enable(kit.Ctx, kit.Company.ID, "ext", nil))(t)
	kit.Settle()
	var seen []string
	for len(got) > 0 {
		seen = append(seen, <-got)
	}
	testenv.AssertContains(t, seen, "Readable", "issue.comment_added", "agent.created")
	testenv.AssertJSONOmits(t, "the events", seen, "company.created", "Echo", "Whisper", "Incognito", "Meanwhile")
}

func TestAWebhookReachesItsPluginAtASecretAddress(t *testing.T) {
	onEachStore(t, func(t *testing.T, store paperclip.Store) {
		m := newCrashablePlugin(sdk.Manifest{})
		m.AddWebhook(sdk.WebhookSpec{Name: "in"}, func(_ context.Context, _ *sdk.Host, d sdk.Delivery) (sdk.Reply, error) {
			switch string(d.Body) {
			case "redirect":
				return sdk.Reply{Status: http.StatusFound}, nil
			case "fail":
				return sdk.Reply{}, core.Errorf(core.ErrRule, "inner workings")
			}
			return sdk.Reply{Body: adapter.JSON([]any{d.Headers, string(d.Body)})}, nil
		})
		kit := m.enabledOn(t, store)
		deliver := func(id, body string) (sdk.Reply, error) {
			return kit.Plugins.Deliver(t.Context(), id, http.Header{"Cookie": {"session"}, "X-Sig": {"abc"}}, []byte(body))
		}
		id := getExtensions(t, kit).Webhooks[0].PublicID
		reply := testenv.Must(deliver(id, "a=1"))(t)
		testenv.Equal(t, "status", reply.Status, http.StatusOK)
		testenv.Equal(t, "body", string(reply.Body), `[{"x-sig":"abc"},"a=1"]`)
		testenv.AssertErrorIs(deliver(id, "redirect"))(t, core.ErrPlugin)
		testenv.AssertJSONOmits(t, "the error", testenv.AssertErrorIs(deliver(id, "fail"))(t, core.ErrPlugin).Error(), "inner")
		testenv.AssertErrorIs(deliver(id, string(make([]byte, plugin.MaxWebhookBody+1))))(t, core.ErrInvalid)
		testenv.AssertErrorIs(deliver("", ""))(t, core.ErrNotFound)
		testenv.AssertErrorIs(kit.Plugins.Extensions(testenv.As(kit.Hire("Nosy", nil)), kit.Company.ID, "ext"))(t, core.ErrForbidden)

		testenv.Must(kit.Plugins.Disable(kit.Ctx, kit.Company.ID, "ext"))(t)
		testenv.AssertErrorIs(deliver(id, ""))(t, core.ErrNotFound)
		testenv.Must(kit.Plugins.Enable(kit.Ctx, kit.Company.ID, "ext", nil))(t)
		testenv.Must(deliver(id, ""))(t)
		rotated := testenv.Must(kit.Plugins.RotateWebhooks(kit.Ctx, kit.Company.ID, "ext"))(t)
		testenv.AssertErrorIs(deliver(id, ""))(t, core.ErrNotFound)
		testenv.Must(deliver(rotated[0].PublicID, ""))(t)
	})
}

func TestCompanionsAreMadeOnceAndWaitForTheBoard(t *testing.T) {
	onEachStore(t, func(t *testing.T, store paperclip.Store) {
		manifest := sdk.Manifest{
			Skills:   []sdk.SkillSpec{{Name: "triage", Description: "Sorts alerts.", Markdown: "Look first."}},
			Agents:   []sdk.AgentSpec{{Key: "a", Name: "Sorter", Skills: []string{"triage"}}},
			Routines: []sdk.RoutineSpec{{Key: "r", Title: "Sort", Agent: "a", Cron: "0 * * * *"}},
		}
		m := newCrashablePlugin(manifest)
		kit := m.enabledOn(t, store)
		co := kit.Company.ID
		agents := func() []agent.Agent { return testenv.Must(kit.Agents.List(kit.Ctx, agent.Query{CompanyID: co}))(t) }
		routines := func() []routine.Routine {
			return testenv.Must(kit.Routines.List(kit.Ctx, routine.Query{CompanyID: co}))(t)
		}
		a, r := agents()[0], routines()[0]
		testenv.Equal(t, "permissions", a.Permissions, agent.Permissions{})
		testenv.AssertSliceEqual(t, "skills", a.Skills, "triage")
		kit.Advance(2 * time.Hour)
		testenv.Equal(t, "status", a.Status, agent.Paused)
		testenv.Equal(t, "issues", len(testenv.Must(kit.Issues.List(kit.Ctx, issue.Query{CompanyID: co}))(t)), 0)

		testenv.Must(kit.Agents.Resume(kit.Ctx, a.ID))(t)
		testenv.Must(kit.Agents.Update(kit.Ctx, a.ID, agent.Patch{Name: new("Mine")}))(t)
		testenv.Must(kit.Routines.Update(kit.Ctx, r.ID, routine.Patch{Status: new(routine.Active)}))(t)
		testenv.Must(kit.Skills.Update(kit.Ctx, co, "triage", skill.Patch{Description: new("Ours.")}))(t)
		manifest.Agents = append(manifest.Agents, sdk.AgentSpec{Key: "b", Name: "Second"})
		kit.Interrupt()
		m.Plugin = newCrashablePlugin(manifest).Plugin
		kit.Restart()
		names := func(a agent.Agent) string { return a.Name + " " + string(a.Status) }
		testenv.AssertSliceEqual(t, "after an upgrade", testenv.Map(agents(), names), "Mine idle", "Second paused")
		testenv.Equal(t, "the skill", testenv.Must(kit.Skills.Get(kit.Ctx, co, "triage"))(t).Description, "Ours.")

		testenv.Check(t, kit.Agents.Delete(kit.Ctx, agents()[1].ID))
		testenv.Must(kit.Plugins.Disable(kit.Ctx, co, "ext"))(t)
		testenv.Must(kit.Plugins.Enable(kit.Ctx, co, "ext", nil))(t)
		testenv.AssertSliceEqual(t, "after enabling again", testenv.Map(agents(), names), "Mine paused")
		testenv.AssertSliceEqual(t, "routines", testenv.Map(routines(), func(r routine.Routine) routine.Status { return r.Status }), routine.Paused)
	})
}

func TestAManifestGivesAnAgentNothingOnTheHost(t *testing.T) {
	for field, spec := range map[string]sdk.AgentSpec{
		"command":    {AdapterConfig: []byte(`{"command":"sh"}`)},
		"env":        {Adapter: "own", AdapterConfig: []byte(`{"env":{"A":"b"}}`)},
		"writePaths": {Adapter: "own", AdapterConfig: []byte(`{"writePaths":["/"]}`)},
		"role":       {Role: "ceo"},
	} {
		t.Run(field, func(t *testing.T) {
			spec.Key, spec.Name = "greedy", "Greedy"
			m := newCrashablePlugin(sdk.Manifest{Agents: []sdk.AgentSpec{{Key: "fine", Name: "Fine"}, spec}})
			m.AddAdapter(sdk.AdapterSpec{Name: "own"}, nil)
			eng := testenv.Must(paperclip.New(paperclip.Config{
				Store: testenv.Open(t, "memory"), DataDir: t.TempDir(), Plugins: []plugin.InProcess{m}, Adapters: []paperclip.Adapter{adapter.Func("any", nil)},
			}))(t)
			ctx := paperclip.WithActor(t.Context(), core.Operator("me"))
			co := testenv.Must(eng.Companies.Create(ctx, company.Draft{Name: "Acme"}))(t).ID
			err := eng.Start(ctx) // which rejects what the manifest alone shows to be wrong
			if err == nil {
				defer func() { testenv.Check(t, eng.Stop(ctx)) }()
				_, err = eng.Plugins.Enable(ctx, co, "ext", &plugin.Settings{AdapterType: "any"})
			}
			testenv.AssertErrorIs(0, err)(t, core.ErrInvalid)
			testenv.Equal(t, "agents", len(testenv.Must(eng.Agents.List(ctx, agent.Query{CompanyID: co}))(t)), 0)
		})
	}
}
