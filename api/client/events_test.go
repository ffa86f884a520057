package client_test

import (
	"context"
	"fmt"
	"iter"
	"net/http/httptest"
	"testing"
	"time"

	"github.com/paperclip/paperclip"
	"github.com/paperclip/paperclip/adapter"
	"github.com/paperclip/paperclip/agent"
	"github.com/paperclip/paperclip/api"
	"github.com/paperclip/paperclip/api/client"
	"github.com/paperclip/paperclip/api/live"
	"github.com/paperclip/paperclip/core"
	"github.com/paperclip/paperclip/heartbeat"
	"github.com/paperclip/paperclip/internal/testutil/pgtest"
	"github.com/paperclip/paperclip/internal/testutil/testenv"
	"github.com/paperclip/paperclip/issue"
	"github.com/paperclip/paperclip/papercliptest"
	"github.com/paperclip/paperclip/store/postgres"
)

func TestMain(m *testing.M) { testenv.Main(m) }

type eventReader struct {
	t    *testing.T
	next func() (live.Event, error, bool)
	got  []live.Event
}

func newEventReader(t *testing.T, c *client.Client, q client.EventQuery) *eventReader {
	ctx, cancel := context.WithTimeout(t.Context(), 2*time.Minute)
	next, stop := iter.Pull2(must(c.Events(ctx, q)))
	t.Cleanup(func() { cancel(); stop() })
	return &eventReader{t: t, next: next}
}

func summarizeEvent(e live.Event) string {
	switch p := e.Payload.(type) {
	case *core.Event:
		return p.Action
	case *live.Run:
		return "run " + string(p.Status)
	case *live.Agent:
		return "agent " + string(p.Outcome)
	case *live.Log:
		return "log " + p.Text
	case *heartbeat.Event:
		return "event " + p.Message
	}
	return fmt.Sprint(e)
}

// readUntil returns summaries of the next events, up to the one given.
func (l *eventReader) readUntil(last string) (got []string) {
	l.t.Helper()
	for len(got) == 0 || got[len(got)-1] != last {
		e, err, ok := l.next()
		if err != nil || !ok {
			l.t.Fatalf("after %q, no %q: %v", got, last, err)
		}
		got, l.got = append(got, summarizeEvent(e)), append(l.got, e)
	}
	return got
}

// printAroundBarrier prints a line, waits at a barrier, and prints another.
func printAroundBarrier(gate *papercliptest.Gate) papercliptest.Script {
	return func(turn *papercliptest.Turn) error {
		turn.Report.Log(adapter.Stdout, []byte("one\n"))
		turn.Report.ToolCall(adapter.ToolCall{Name: "grep"})
		err := gate.Wait(turn)
		turn.Report.Log(adapter.Stdout, []byte("two\n"))
		return err
	}
}

var runTypes = []live.Type{live.RunQueued, live.RunStatus, live.RunLog, live.RunEvent}

func TestEventsSurviveALostConnection(t *testing.T) {
	c, ctx := newFixture(t)
	gate := papercliptest.NewGate()
	a := c.kit.Hire("A", printAroundBarrier(gate))
	l := newEventReader(t, c.Client, client.EventQuery{Types: runTypes})
	must(c.Runs.Wake(ctx, a.ID, heartbeat.Request{}))
	c.kit.Advance(time.Second)
	assertEqual(t, l.readUntil("log one\n"), []string{"run queued", "run running", "event run started", "event grep", "log one\n"})
	late := newEventReader(t, c.Client, client.EventQuery{Types: []live.Type{live.RunLog}})
	c.server.CloseClientConnections()
	gate.Open()
	c.kit.Settle()
	assertEqual(t, l.readUntil("run succeeded"), []string{"log two\n", "event run succeeded", "run succeeded"})
	assertEqual(t, late.readUntil("log two\n"), []string{"log one\n", "log two\n"}) // it has resumed
}

func TestEventsResumeFromAnyID(t *testing.T) {
	c, ctx := newFixture(t)
	a := c.kit.Hire("A", papercliptest.Finish("Done"))
	c.kit.Assign(a, "Work")
	c.kit.Settle()
	must(c.Agents.Pause(ctx, a.ID))
	c.kit.Comment(c.kit.Create(issue.Draft{Title: "Last"}).ID, "End")
	must(c.Agents.Terminate(ctx, a.ID))
	types := []live.Type{live.ActivityLogged, live.AgentStatus, live.RunQueued, live.RunStatus}
	whole := newEventReader(t, c.Client, client.EventQuery{After: new(int64(0)), Types: types})
	briefs := whole.readUntil("agent.terminated")
	testenv.AssertContains(t, briefs, "company.created", "heartbeat.finished run succeeded agent succeeded", "agent.paused agent ")
	for i, e := range whole.got[:len(briefs)-1] {
		rest := newEventReader(t, c.Client, client.EventQuery{After: &e.ID, Types: types})
		rest.readUntil("agent.terminated")
		assertEqual(t, rest.got, whole.got[i+1:])
	}
	assertErrorKind(t, errOf(c.Events(ctx, client.EventQuery{After: new(int64(1e9))})), core.ErrInvalid)
	assertErrorKind(t, errOf(c.Events(ctx, client.EventQuery{Types: []live.Type{"run.log"}})), core.ErrInvalid)
}

func TestAnAgentsStreamHasOnlyItsOwnOutput(t *testing.T) {
	c, ctx := newFixture(t)
	gate := papercliptest.NewGate()
	spy, other := c.kit.Hire("Spy", printAroundBarrier(gate)), c.kit.Hire("Other", printAroundBarrier(gate))
	key := must(c.Keys.CreateForAgent(ctx, spy.ID, ""))
	l := newEventReader(t, must(client.New(c.server.URL, key.Token, nil)), client.EventQuery{CompanyID: c.CompanyID, Types: runTypes})
	must(c.Runs.Wake(ctx, other.ID, heartbeat.Request{}))
	c.kit.Advance(time.Second)
	gate.Open()
	c.kit.Settle()
	assertEqual(t, l.readUntil("run succeeded"), []string{"run queued", "run running", "run succeeded"})
	must(c.Runs.Wake(ctx, spy.ID, heartbeat.Request{}))
	testenv.AssertContains(t, l.readUntil("run succeeded"), "one", "two", "grep")

	testenv.Check(t, c.Keys.RevokeForAgent(ctx, spy.ID, key.ID))
	must(c.Runs.Wake(ctx, spy.ID, heartbeat.Request{}))
	_, err, _ := l.next()
	assertErrorKind(t, err, core.ErrUnauthenticated)
}

func TestEventsComeFromAnotherNode(t *testing.T) {
	url := pgtest.URL(t)
	open := func() paperclip.Store {
		db := must(postgres.Open(t.Context(), url))
		t.Cleanup(func() { testenv.Check(t, db.Close()) })
		return db
	}
	kit := papercliptest.New(t, &paperclip.Config{Store: open()})
	server := httptest.NewServer(api.Handler(must(paperclip.New(paperclip.Config{Store: open(), Poll: 50 * time.Millisecond})), nil))
	t.Cleanup(server.Close)
	token, gate := agent.NewToken(), papercliptest.NewGate()
	testenv.Check(t, kit.Keys.SetOperatorKey(kit.Ctx, papercliptest.Board, token))
	c := must(client.New(server.URL, token, nil))
	c.CompanyID = kit.Company.ID
	l := newEventReader(t, c, client.EventQuery{Types: runTypes})
	must(kit.Runs.Wake(kit.Ctx, kit.Hire("A", printAroundBarrier(gate)).ID, heartbeat.Request{}))
	kit.Advance(time.Second)
	assertEqual(t, l.readUntil("log one\n"), []string{"run queued", "run running", "event run started", "event grep", "log one\n"})
	late := newEventReader(t, c, client.EventQuery{Types: []live.Type{live.RunLog}})
	gate.Open()
	assertEqual(t, l.readUntil("run succeeded"), []string{"log two\n", "event run succeeded", "run succeeded"})
	assertEqual(t, late.readUntil("log two\n"), []string{"log two\n"})
}
