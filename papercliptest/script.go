package papercliptest

import (
	"context"
	"sync"
	"time"

	"github.com/paperclip/paperclip"
	"github.com/paperclip/paperclip/adapter"
	"github.com/paperclip/paperclip/core"
	"github.com/paperclip/paperclip/issue"
)

// AdapterType is the adapter type of scripted agents.
const AdapterType = "scripted"

// Script is what an agent does in a run. An error fails the run. A nil Script does nothing.
type Script func(*Turn) error

// Turn is one run of a scripted agent. As a context it acts as that agent, and ends
// when the run is stopped.
type Turn struct {
	context.Context
	*adapter.Request
	Engine *paperclip.Engine
	// N counts the agent's runs since it was given its script, from 1.
	N int
	// Summary becomes the run's.
	Summary string

	kit *Kit
}

// IssueID returns the id of the issue that the run was woken for.
func (t *Turn) IssueID() core.IssueID { return t.Wake.Issue.ID }

// Script gives an agent of [AdapterType] a script for its next runs.
func (k *Kit) Script(id core.AgentID, script Script) {
	k.mu.Lock()
	defer k.mu.Unlock()
	k.scripts[id], k.runCounts[id] = script, 0
}

func (k *Kit) runScript(ctx context.Context, req *adapter.Request) (adapter.Result, error) {
	k.mu.Lock()
	k.runCounts[req.Agent.ID]++
	t := &Turn{Context: ctx, Request: req, Engine: k.Engine, N: k.runCounts[req.Agent.ID], kit: k}
	script := k.scripts[req.Agent.ID]
	k.mu.Unlock()
	err := Steps(script)(t)
	return adapter.Result{Summary: t.Summary}, err
}

// block waits until the channel is closed or the run is stopped. [Kit.Settle] counts the run as
// idle meanwhile.
func (t *Turn) block(until <-chan struct{}) error {
	k := t.kit
	k.mu.Lock()
	k.blocked[t] = until
	k.mu.Unlock()
	select {
	case k.blockedSignal <- struct{}{}:
	default:
	}
	select {
	case <-until:
	case <-t.Done():
	}
	k.mu.Lock()
	defer k.mu.Unlock()
	delete(k.blocked, t)
	return t.Err()
}

func (k *Kit) countBlocked() (n int) {
	k.mu.Lock()
	defer k.mu.Unlock()
	for t, until := range k.blocked {
		if !isClosed(until) && t.Err() == nil {
			n++
		}
	}
	return n
}

func isClosed(c <-chan struct{}) bool {
	select {
	case <-c:
		return true
	default:
		return false
	}
}

// Steps does each script in turn within one run, until one fails.
func Steps(scripts ...Script) Script {
	return func(t *Turn) error {
		for _, script := range scripts {
			if script == nil {
				continue
			}
			if err := script(t); err != nil {
				return err
			}
		}
		return nil
	}
}

// InOrder does the first script in the agent's first run, the second in its second, and
// the last in all that follow.
func InOrder(scripts ...Script) Script {
	return func(t *Turn) error { return Steps(scripts[min(t.N, len(scripts))-1])(t) }
}

// Update edits the run's issue.
func Update(p issue.Patch) Script {
	return func(t *Turn) error {
		_, err := t.Engine.Issues.Update(t, t.IssueID(), p)
		return err
	}
}

// Finish marks the run's issue done, with a comment unless that is empty.
func Finish(comment string) Script { return Update(issue.Patch{Status: issue.Done, Comment: comment}) }

// Say comments on the run's issue.
func Say(body string) Script {
	return func(t *Turn) error {
		_, err := t.Engine.Issues.Comment(t, t.IssueID(), issue.CommentDraft{Body: body})
		return err
	}
}

// Delegate creates a child of the run's issue for another agent.
func Delegate(to core.AgentID, title string) Script {
	return func(t *Turn) error {
		_, err := t.Engine.Issues.Create(t, issue.Draft{ParentID: t.IssueID(), Title: title, AssigneeID: to})
		return err
	}
}

// Use reports usage, and fails if that has stopped the run.
func Use(u adapter.Usage) Script {
	return func(t *Turn) error {
		t.Report.Usage(u)
		return t.Err()
	}
}

// Spend reports a model call that cost an amount.
func Spend(cost core.Money) Script {
	return Use(adapter.Usage{Provider: "test", Model: "scripted", Billing: core.BillingMetered, Cost: &cost})
}

// Fail fails the run.
func Fail(kind adapter.FailureKind, message string) Script {
	return func(*Turn) error { return adapter.Fail(kind, "%s", message) }
}

// Sleep blocks until d has passed on the kit's clock.
func Sleep(d time.Duration) Script {
	return func(t *Turn) error {
		if d <= 0 {
			return t.Err()
		}
		elapsed := make(chan struct{})
		defer t.kit.Clock.AfterFunc(d, func() { close(elapsed) })()
		return t.block(elapsed)
	}
}

// Hang blocks until the run is stopped.
func Hang() Script { return func(t *Turn) error { return t.block(nil) } }

// Gate blocks runs until the test opens it. Use its Wait method as a Script.
type Gate struct {
	open chan struct{}
	once sync.Once
}

// NewGate returns a closed Gate.
func NewGate() *Gate { return &Gate{open: make(chan struct{})} }

// Wait blocks until g is open.
func (g *Gate) Wait(t *Turn) error { return t.block(g.open) }

// Open lets runs pass from now on.
func (g *Gate) Open() { g.once.Do(func() { close(g.open) }) }
