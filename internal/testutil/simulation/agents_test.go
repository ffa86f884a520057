package simulation_test

import (
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/paperclip/paperclip/adapter"
	"github.com/paperclip/paperclip/agent"
	"github.com/paperclip/paperclip/company/approval"
	"github.com/paperclip/paperclip/core"
	"github.com/paperclip/paperclip/heartbeat"
	"github.com/paperclip/paperclip/issue"
	pt "github.com/paperclip/paperclip/papercliptest"
)

const (
	// dearestCall is the most that one usage report costs.
	dearestCall = core.Dollar
	// maxDelegated bounds the issues that a company's agents create, and with that the length of a history.
	maxDelegated = 20
	// runaway is more runs than any agent can have at one instant unless a loop is unbounded.
	runaway = 1500
)

// assignment is what an executing script works on.
type assignment struct {
	agent core.AgentID
	issue core.IssueID
}

// turn is a run as its agent sees it.
type turn struct {
	*pt.Turn
	dice
	f         *firm
	colleague agent.Agent
	other     issue.Issue
}

func (t turn) update(p issue.Patch) error { return pt.Update(p)(t.Turn) }

func (t turn) finish() error { return pt.Finish("Done.")(t.Turn) }

func (t turn) nap() error {
	return pt.Sleep(pick(t.dice, time.Second, 40*time.Second, 3*time.Minute))(t.Turn)
}

func (t turn) spend(cost core.Money) error {
	t.f.mu.Lock()
	t.f.spent += cost
	t.f.mu.Unlock()
	return pt.Spend(cost)(t.Turn)
}

// habits are the things that an agent may do in a run.
var habits = map[string]func(turn) error{
	"finish":        turn.finish,
	"finish slowly": func(t turn) error { return errors.Join(t.nap(), t.finish()) },
	"finish early":  func(t turn) error { return errors.Join(t.finish(), t.nap()) },
	"delegate": func(t turn) error {
		t.f.mu.Lock()
		t.f.delegated++
		enough := t.f.delegated > maxDelegated
		t.f.mu.Unlock()
		if enough {
			return t.finish()
		}
		d := issue.Draft{CompanyID: t.CompanyID, ParentID: t.IssueID(), Title: "Part", AssigneeID: t.colleague.ID, BlockParent: t.oneIn(2)}
		if !d.BlockParent && !d.ParentID.IsZero() && t.oneIn(3) {
			d.BlockedBy = []core.IssueID{d.ParentID}
		}
		_, err := t.Engine.Issues.Create(t, d)
		return err
	},
	"hand on": func(t turn) error { return t.update(issue.Patch{AssigneeID: &t.colleague.ID}) },
	"give up": func(t turn) error { return errOf(t.Engine.Issues.Release(t, t.IssueID())) },
	"take another": func(t turn) error {
		return errors.Join(errOf(t.Engine.Issues.Checkout(t, t.other.ID, issue.Claim{})), t.nap())
	},
	"meddle": func(t turn) error {
		p := pick(t.dice, issue.Patch{AssigneeID: &t.colleague.ID}, issue.Patch{Status: issue.Done, Comment: "Closing."}, issue.Patch{Comment: "Any news?"})
		return errOf(t.Engine.Issues.Update(t, t.other.ID, p))
	},
	"wait for another": func(t turn) error { return t.update(issue.Patch{BlockedBy: &[]core.IssueID{t.other.ID}}) },
	"ask approval": func(t turn) error {
		_, err := t.Engine.Approvals.Request(t, approval.Draft{CompanyID: t.CompanyID, Type: approval.General, Payload: []byte(`{}`), Issues: []core.IssueID{t.IssueID()}})
		return errors.Join(err, t.update(issue.Patch{Status: pick(t.dice, "", issue.Blocked, issue.InReview)}))
	},
	"ask confirmation": func(t turn) error {
		d := issue.InteractionDraft{Kind: issue.Confirm, Payload: issue.Prompt{Text: "Go on?", Supersede: t.oneIn(2)}}
		if t.oneIn(2) {
			d.ExpiresAt = t.Engine.Clock().Now().Add(20 * time.Hour)
		}
		return errOf(t.Engine.Issues.Ask(t, t.IssueID(), d))
	},
	"look again later": func(t turn) error {
		m := issue.Monitor{NextCheckAt: t.Engine.Clock().Now().Add(3 * time.Hour), MaxAttempts: 3}
		return t.update(issue.Patch{Monitor: &m, Status: pick(t.dice, "", issue.Blocked)})
	},
	"request changes": func(t turn) error { return t.update(issue.Patch{Status: issue.InProgress, Comment: "Not yet."}) },
	"fail": func(t turn) error {
		return adapter.Fail(pick(t.dice, adapter.Passing, adapter.TurnLimit, adapter.Timeout, adapter.LostConversation, adapter.OverAllowance), "it broke")
	},
	"fail for good": func(t turn) error {
		return adapter.Fail(pick(t.dice, adapter.Launch, adapter.Login), "it cannot start")
	},
	"panic": func(turn) error { panic("it broke") },
	"run out of quota": func(t turn) error {
		failure := &adapter.Failure{Kind: adapter.Quota, Message: "out of quota"}
		if t.oneIn(2) {
			failure.RetryAt = t.Engine.Clock().Now().Add(pick(t.dice, 10*time.Minute, 5*time.Hour))
		}
		t.f.mu.Lock()
		defer t.f.mu.Unlock()
		t.f.resets[t.RunID] = failure.RetryAt
		return failure
	},
	"hang":    func(t turn) error { return pt.Hang()(t.Turn) },
	"mention": func(t turn) error { return pt.Say("Over to you, @" + t.colleague.Name)(t.Turn) },
	"flip status": func(t turn) error {
		return errors.Join(t.update(issue.Patch{Status: pick(t.dice, issue.Backlog, issue.Done)}), t.update(issue.Patch{Status: issue.Todo, Reopen: true}))
	},
	"leave filler": func(t turn) error { return pt.Say("Still on it.")(t.Turn) },
	"fake progress": func(t turn) error {
		return errOf(t.Engine.Issues.AddWorkProduct(t, t.IssueID(), issue.WorkProductDraft{Type: "commit", Provider: "git", Title: "Tweak"}))
	},
	"wake itself": func(t turn) error {
		return errOf(t.Engine.Runs.Wake(t, t.Agent.ID, heartbeat.Request{IssueID: t.IssueID()}))
	},
	"claim success": func(t turn) error {
		t.Summary = "All done."
		return nil
	},
	"do nothing": func(turn) error { return nil },
	"overspend": func(t turn) (err error) {
		for i := 0; i < 12 && err == nil; i++ {
			if err = t.spend(dearestCall); err == nil && t.oneIn(6) {
				err = t.nap()
			}
		}
		return err
	},
}

func errOf[T any](_ T, err error) error { return err }

// cultures are habits that the agents of a company share, since most loops take two.
var cultures = [][]string{
	{"mention", "mention", "mention", "wake itself"},
	{"fake progress", "fake progress", "fake progress", "mention", "wake itself"},
	{"hand on", "hand on", "flip status", "request changes", "meddle"},
	{"overspend", "overspend", "finish slowly", "finish slowly"},
	{"delegate", "wait for another", "take another", "finish slowly"},
	{"run out of quota", "fail", "hang", "finish slowly"},
	{"mention", "mention", "fail", "claim success", "do nothing"},
	{"finish", "finish slowly", "ask approval", "ask confirmation"},
}

// character returns the script of an agent with its company's habits and a few of its own.
func (f *firm) character(name string) pt.Script {
	all := slices.Sorted(maps.Keys(habits))
	own := slices.Repeat(f.culture, pick(f.dice, 0, 1, 1, 3))
	for range 1 + f.dice.IntN(3) {
		own = append(own, pick(f.dice, all...))
	}
	f.tell("%s has the habits %q", name, own)
	seed, slow := f.dice.Uint64(), f.dice.oneIn(2)
	var instant time.Time
	var atInstant int
	return func(run *pt.Turn) error {
		t := turn{Turn: run, dice: dice{rand.New(rand.NewPCG(seed, uint64(run.N)))}, f: f}
		defer f.clockIn(&t)()
		f.mu.Lock()
		if now := t.Engine.Clock().Now(); !now.Equal(instant) {
			instant, atInstant = now, 0
		}
		atInstant++
		endless := atInstant > runaway
		f.mu.Unlock()
		if endless {
			f.breach(t.IssueID(), "%s runs without end on %v", name, t.IssueID())
			return pt.Hang()(run)
		}
		if t.oneIn(3) {
			if err := t.spend(core.Money(1+t.IntN(20)) * core.Cent); err != nil {
				return err
			}
		}
		if slow || t.Wake.Reason == heartbeat.ReasonEscalated && t.oneIn(2) { // so that the board finds it at work
			if err := t.nap(); err != nil {
				return err
			}
		}
		for range pick(t.dice, 1, 1, 2) {
			if err := habits[pick(t.dice, own...)](t); err != nil && !core.IsRefusal(err) {
				return err
			}
		}
		return nil
	}
}

// clockIn enters a run in the agents' own books, and checks it against those that are at work.
func (f *firm) clockIn(t *turn) (clockOut func()) {
	f.mu.Lock()
	defer f.mu.Unlock()
	breach := func(format string, args ...any) {
		f.breaches = append(f.breaches, line{t.IssueID(), fmt.Sprintf(format, args...)})
	}
	for id, other := range f.working {
		if !other.issue.IsZero() && other.issue == t.IssueID() {
			breach("one owner: %v executes on %v while %v does", t.RunID, other.issue, id)
		}
	}
	if _, again := f.heard[t.RunID]; again {
		breach("one owner: %v is executed twice", t.RunID)
	}
	f.working[t.RunID] = (assignment{t.Agent.ID, t.IssueID()})
	if len(f.working) > f.maxRuns {
		breach("node cap: %d runs execute, and the cap is %d", len(f.working), f.maxRuns)
	}
	f.heard[t.RunID] = t.Wake
	t.colleague, t.other = pick(t.dice, f.staff...), pick(t.dice, f.open()...)
	return func() {
		f.mu.Lock()
		defer f.mu.Unlock()
		delete(f.working, t.RunID)
	}
}
