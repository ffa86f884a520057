package heartbeat_test

import (
	"context"
	"encoding/json"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/paperclip/paperclip"
	"github.com/paperclip/paperclip/adapter"
	"github.com/paperclip/paperclip/adapter/cli"
	"github.com/paperclip/paperclip/agent"
	"github.com/paperclip/paperclip/agent/skill"
	"github.com/paperclip/paperclip/core"
	"github.com/paperclip/paperclip/heartbeat"
	"github.com/paperclip/paperclip/internal/testutil/testenv"
	"github.com/paperclip/paperclip/issue"
	pt "github.com/paperclip/paperclip/papercliptest"
)

// conversationFixture is an agent that has finished an issue, and is asked more about it.
type conversationFixture struct {
	spy
	t     *testing.T
	kit   *pt.Kit
	agent agent.Agent
	issue core.IssueID
}

func newConversationFixture(t *testing.T, kit *pt.Kit, limits agent.RotationPatch, script pt.Script) *conversationFixture {
	c := &conversationFixture{t: t, kit: kit}
	d := agent.Draft{Name: "Worker", Runtime: agent.RuntimePatch{Heartbeat: agent.HeartbeatPatch{Rotation: limits}}}
	c.agent = kit.HireDraft(d, c.then(script, saveState(`"id"`), returnSummary(strings.Repeat("Last words. ", 1000)), finishIfHeld))
	c.issue = kit.Create(issue.Draft{Title: "Task", Description: "The brief.", AssigneeID: c.agent.ID}).ID
	c.assertRequestCount(t, kit, 1)
	return c
}

func (c *conversationFixture) wakeAgent(attempts int) []adapter.Request {
	c.t.Helper()
	c.kit.Comment(c.issue, "[x](agent://"+c.agent.ID.String()+")")
	return c.assertRequestCount(c.t, c.kit, attempts)
}

func (c *conversationFixture) assertResumes() {
	c.t.Helper()
	testenv.Equal(c.t, "resume state", string(c.wakeAgent(1)[0].Resume), `"id"`)
}

func (c *conversationFixture) assertRotates(because string) {
	c.t.Helper()
	req := c.wakeAgent(1)[0]
	testenv.Equal(c.t, "resume state", string(req.Resume), "")
	testenv.AssertContains(c.t, req.Prompt, because, "Last words.", "The brief.")
	testenv.Equal(c.t, "the summary's length", len([]rune(req.Wake.Continuation)), 4000)
}

func TestALostConversationGetsOneFreshAttempt(t *testing.T) {
	kit := pt.New(t, nil)
	c := newConversationFixture(t, kit, agent.RotationPatch{}, nil)
	kit.Script(c.agent.ID, c.then(pt.Fail(adapter.LostConversation, "prompt is too long")))
	attempts := c.wakeAgent(2)
	testenv.AssertSliceEqual(t, "resume states", testenv.Map(attempts, func(r adapter.Request) string { return string(r.Resume) }), `"id"`, "")
	testenv.AssertContains(t, attempts[1].Prompt, "The brief.", "Last words.")
	testenv.Equal(t, "the saved state", string(testenv.Must(kit.Runs.Conversations(kit.Ctx, heartbeat.ConversationQuery{AgentID: c.agent.ID}))(t)[0].State), "")
}

func TestAPassingFaultKeepsTheConversation(t *testing.T) {
	kit := pt.New(t, nil)
	c := newConversationFixture(t, kit, agent.RotationPatch{}, nil)
	kit.Script(c.agent.ID, c.then(pt.InOrder(pt.Fail(adapter.Passing, "connection reset"), finishIfHeld)))
	c.assertResumes()
	kit.Advance(time.Minute)
	testenv.Equal(t, "the retry's resume state", string(c.assertRequestCount(t, kit, 1)[0].Resume), `"id"`)
}

func TestAnotherAdapterDirectoryOrSkillStartsAfresh(t *testing.T) {
	sessions := make(chan string, 1)
	program := cli.New(cli.Runtime[cli.Settings]{Type: "program", Run: func(_ context.Context, a *cli.Attempt, _ cli.Settings) (adapter.Result, error) {
		sessions <- string(a.Request.Resume)
		a.Remember("s1")
		return adapter.Result{Summary: "An answer."}, nil
	}})
	kit := pt.New(t, &paperclip.Config{Adapters: []adapter.Adapter{program}})
	c := newConversationFixture(t, kit, agent.RotationPatch{}, nil)
	testenv.Must(kit.Skills.Create(kit.Ctx, skill.Draft{CompanyID: kit.Company.ID, Name: "method"}))(t)
	c.assertResumes()
	testenv.Must(kit.Agents.Update(kit.Ctx, c.agent.ID, agent.Patch{Skills: &[]string{"method"}}))(t)
	c.assertRotates("your skills have changed")
	c.assertResumes()
	testenv.Must(kit.Skills.Update(kit.Ctx, kit.Company.ID, "method", skill.Patch{Put: []skill.File{{Path: "more.md"}}}))(t)
	c.assertRotates("your skills have changed")

	for _, p := range []agent.Patch{{AdapterType: new("program")}, {AdapterConfig: adapter.JSON(cli.Settings{Cwd: t.TempDir()})}} {
		testenv.Must(kit.Agents.Update(kit.Ctx, c.agent.ID, p))(t)
		c.wakeAgent(0)
		testenv.Equal(t, "the conversation after a change", <-sessions, "")
		c.wakeAgent(0)
		testenv.AssertContains(t, <-sessions, "s1")
	}
}

func TestAConversationIsRotatedAtItsLimits(t *testing.T) {
	reads := func(tokens int64) pt.Script {
		return pt.Use(adapter.Usage{Model: "m", Tokens: core.Tokens{Input: 1, CacheRead: tokens - 1, Output: 50}})
	}
	testenv.Each(t, func(t *testing.T, kit *pt.Kit) {
		c := newConversationFixture(t, kit, agent.RotationPatch{MaxRuns: new(2)}, nil)
		for range 2 {
			c.assertResumes()
			c.assertResumes()
			c.assertRotates("more than 2 runs")
		}

		c = newConversationFixture(t, kit, agent.RotationPatch{}, reads(2_000_000))
		kit.Advance(72 * time.Hour)
		c.assertResumes()
		kit.Advance(time.Second)
		c.assertRotates("more than 72 hours old")
		c.assertResumes()

		newConversationFixture(t, kit, agent.RotationPatch{}, reads(2_000_001)).assertRotates("more than 2000000 tokens")
		newConversationFixture(t, kit, agent.RotationPatch{MaxTokens: new(int64(0))}, reads(2_000_001)).assertResumes()
		newConversationFixture(t, kit, agent.RotationPatch{Enabled: new(false)}, reads(2_000_001)).assertResumes()
	})
}

type compactingAdapter struct{ adapter.Adapter }

func (compactingAdapter) Info() adapter.Info { return adapter.Info{Type: "compacting", Compacts: true} }

func TestAnAdapterThatCompactsIsRotatedForTokensOnlyOnRequest(t *testing.T) {
	states := make(chan string, 1)
	kit := pt.New(t, &paperclip.Config{Adapters: []adapter.Adapter{compactingAdapter{adapter.Func("", func(_ context.Context, req *adapter.Request) (adapter.Result, error) {
		states <- string(req.Resume)
		req.Report.Usage(adapter.Usage{Model: "m", Tokens: core.Tokens{CacheRead: 9_000_000}})
		req.Report.Save(json.RawMessage("1"))
		return adapter.Result{Summary: "An answer."}, nil
	})}}})
	c := newConversationFixture(t, kit, agent.RotationPatch{}, nil)
	for i, want := range []string{"", "1", ""} {
		p := agent.Patch{AdapterType: new("compacting")}
		if i == 2 {
			p.Runtime.Heartbeat.Rotation.MaxTokens = new(int64(2_000_000))
		}
		testenv.Must(kit.Agents.Update(kit.Ctx, c.agent.ID, p))(t)
		c.wakeAgent(0)
		testenv.Equal(t, fmt.Sprint("resume state of run ", i), <-states, want)
	}
}
