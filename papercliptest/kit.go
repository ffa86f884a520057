// Package papercliptest runs a real engine inside a unit test: in memory, on a fake
// clock, with scripted agents and no sleeps.
//
//	kit := papercliptest.New(t, nil)
//	cto := kit.Hire("CTO", papercliptest.Finish("Shipped."))
//	task := kit.Assign(cto, "Ship it")
//	kit.Settle()
//	kit.WantStatus(task.ID, issue.Done)
package papercliptest

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"github.com/paperclip/paperclip"
	"github.com/paperclip/paperclip/adapter"
	"github.com/paperclip/paperclip/agent"
	"github.com/paperclip/paperclip/company"
	"github.com/paperclip/paperclip/core"
	"github.com/paperclip/paperclip/heartbeat"
	"github.com/paperclip/paperclip/issue"
	"github.com/paperclip/paperclip/store/memory"
)

// Board is the operator whom [Kit.Ctx] acts as.
const Board core.UserID = "board"

// settleTimeout is how long, in real time, an engine may take to become idle.
const settleTimeout = 2 * time.Minute

// TB is the part of testing.TB that a Kit uses.
type TB interface {
	Helper()
	Cleanup(func())
	TempDir() string
	Fatalf(format string, args ...any)
}

// Kit is a started engine with one company. Its methods fail the test on an error.
type Kit struct {
	*paperclip.Engine
	Clock   *Clock
	Company company.Company
	// Ctx acts as [Board].
	Ctx context.Context

	t      TB
	config paperclip.Config

	mu            sync.Mutex
	scripts       map[core.AgentID]Script
	runCounts     map[core.AgentID]int
	blocked       map[*Turn]<-chan struct{}
	blockedSignal chan struct{} // has a value after a script has begun to block
}

// New starts an engine, which the test's end stops. c may be nil. Its Store defaults
// to one in memory, its DataDir to a temporary one, and its Clock, which must be a
// [*Clock], to one at 09:00 UTC on Monday 7 January 2030. The adapter of scripted
// agents is added to its Adapters, and Workspaces is set.
func New(t TB, c *paperclip.Config) *Kit {
	t.Helper()
	k := &Kit{
		t: t, Ctx: paperclip.WithActor(context.Background(), core.Operator(Board)),
		scripts: map[core.AgentID]Script{}, runCounts: map[core.AgentID]int{}, blocked: map[*Turn]<-chan struct{}{}, blockedSignal: make(chan struct{}, 1),
	}
	if c != nil {
		k.config = *c
	}
	if k.config.Clock == nil {
		k.config.Clock = NewClock(time.Date(2030, time.January, 7, 9, 0, 0, 0, time.UTC))
	}
	var fake bool
	k.Clock, fake = k.config.Clock.(*Clock)
	if !fake {
		t.Fatalf("papercliptest: Config.Clock must be a *papercliptest.Clock, not %T", k.config.Clock)
	}
	if k.config.Store == nil {
		db := memory.New()
		t.Cleanup(func() { k.requireNoError(db.Close()) })
		k.config.Store = db
	}
	if k.config.DataDir == "" {
		k.config.DataDir = t.TempDir()
	}
	if k.config.MasterKey == nil {
		k.config.MasterKey = make([]byte, paperclip.MasterKeySize)
	}
	k.config.Workspaces = true
	k.config.Poll = cmp.Or(k.config.Poll, 24*time.Hour) // nobody else writes
	k.config.Adapters = append(slices.Clone(k.config.Adapters), adapter.Func(AdapterType, k.runScript))
	k.start()
	t.Cleanup(k.Interrupt)
	var err error
	k.Company, err = k.Companies.Create(k.Ctx, company.Draft{Name: "Acme"})
	k.requireNoError(err)
	return k
}

func (k *Kit) requireNoError(err error) {
	if err != nil {
		k.t.Helper()
		k.t.Fatalf("papercliptest: %v", err)
	}
}

func (k *Kit) start() {
	k.t.Helper()
	var err error
	k.Engine, err = paperclip.New(k.config)
	k.requireNoError(err)
	k.requireNoError(k.Start(k.Ctx))
}

// Interrupt stops the engine without waiting for its runs.
func (k *Kit) Interrupt() {
	k.t.Helper()
	ended, cancel := context.WithCancel(k.Ctx)
	cancel()
	if err := k.Stop(ended); !errors.Is(err, context.Canceled) {
		k.requireNoError(err)
	}
}

// Restart interrupts the engine and starts a new one on the same store.
func (k *Kit) Restart() {
	k.t.Helper()
	k.Interrupt()
	k.start()
}

// Settle runs the company until nothing more can happen without time passing or the test acting:
// every run has ended, or blocks in [Sleep], [Hang] or a [Gate], and every delivery to a webhook
// or a plugin that is due has been tried.
func (k *Kit) Settle() {
	k.t.Helper()
	ctx, cancel := context.WithTimeout(k.Ctx, settleTimeout)
	defer cancel()
	for {
		attempts := k.waitForDeliveries(ctx)
		idle, err := k.Runs.WaitQuiescent(ctx)
		if err != nil {
			k.t.Fatalf("papercliptest: the engine did not become idle (timeout %v): %v", settleTimeout, err)
		}
		if k.countBlocked() == idle.Executing && !isClosed(idle.Over) {
			if k.waitForDeliveries(ctx) == attempts {
				return
			}
			continue // a subscriber may have woken an agent
		}
		select {
		case <-idle.Over:
		case <-k.blockedSignal:
		case <-ctx.Done():
			k.t.Fatalf("papercliptest: a run neither ended nor blocked in Sleep, Hang or a Gate within %v", settleTimeout)
		}
	}
}

// waitForDeliveries waits for the deliveries that are due, and counts the attempts so far.
func (k *Kit) waitForDeliveries(ctx context.Context) int64 {
	k.t.Helper()
	attempts, err := k.Webhooks.WaitIdle(ctx)
	if err != nil {
		k.t.Fatalf("papercliptest: deliveries did not become idle (timeout %v): %v", settleTimeout, err)
	}
	return attempts
}

// Advance lets d pass, settling at every moment at which something is due.
func (k *Kit) Advance(d time.Duration) {
	k.t.Helper()
	for k.Settle(); d > 0; k.Settle() {
		step := k.Clock.untilNext(d)
		k.Clock.Advance(step)
		d -= step
	}
}

// Hire adds an agent that follows a script.
func (k *Kit) Hire(name string, script Script) agent.Agent {
	k.t.Helper()
	return k.HireDraft(agent.Draft{Name: name}, script)
}

// HireDraft is Hire for a full draft. CompanyID defaults to the kit's company, and AdapterType to
// that of scripted agents.
func (k *Kit) HireDraft(d agent.Draft, script Script) agent.Agent {
	k.t.Helper()
	d.CompanyID, d.AdapterType = cmp.Or(d.CompanyID, k.Company.ID), cmp.Or(d.AdapterType, AdapterType)
	a, err := k.Agents.Create(k.Ctx, d)
	k.requireNoError(err)
	k.Script(a.ID, script)
	return a
}

// Assign creates an issue for an agent, which starts on it at once.
func (k *Kit) Assign(to agent.Agent, title string) issue.Issue {
	k.t.Helper()
	return k.Create(issue.Draft{CompanyID: to.CompanyID, Title: title, AssigneeID: to.ID})
}

// Create creates an issue. CompanyID defaults to the kit's company.
func (k *Kit) Create(d issue.Draft) issue.Issue {
	k.t.Helper()
	d.CompanyID = cmp.Or(d.CompanyID, k.Company.ID)
	created, err := k.Issues.Create(k.Ctx, d)
	k.requireNoError(err)
	return created.Issue
}

// Comment comments on an issue as the board.
func (k *Kit) Comment(on core.IssueID, body string) issue.Comment {
	k.t.Helper()
	c, err := k.Issues.Comment(k.Ctx, on, issue.CommentDraft{Body: body})
	k.requireNoError(err)
	return c
}

// Issue returns an issue in its current state.
func (k *Kit) Issue(id core.IssueID) issue.Issue {
	k.t.Helper()
	is, err := k.Issues.Get(k.Ctx, id)
	k.requireNoError(err)
	return is
}

// WantStatus fails the test unless an issue has a status.
func (k *Kit) WantStatus(id core.IssueID, expected issue.Status) {
	k.t.Helper()
	if is := k.Issue(id); is.Status != expected {
		k.t.Fatalf("%s is %s, want %s", is.Identifier, is.Status, expected)
	}
}

// Thread returns an issue's first 500 comments, oldest first.
func (k *Kit) Thread(id core.IssueID) []issue.Comment {
	k.t.Helper()
	comments, err := k.Issues.Comments(k.Ctx, issue.CommentQuery{IssueID: id, Oldest: true})
	k.requireNoError(err)
	return comments
}

// RunsOf returns the latest 1,000 runs of an agent, or for the zero Agent of the kit's
// company, in the order in which they were queued.
func (k *Kit) RunsOf(a agent.Agent) []heartbeat.Run {
	k.t.Helper()
	runs, err := k.Runs.List(k.Ctx, heartbeat.Query{CompanyID: cmp.Or(a.CompanyID, k.Company.ID), AgentID: a.ID})
	k.requireNoError(err)
	slices.Reverse(runs)
	return runs
}
