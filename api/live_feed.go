package api

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strconv"
	"sync"
	"time"

	"github.com/paperclip/paperclip/api/internal/wire"
	"github.com/paperclip/paperclip/api/live"
	"github.com/paperclip/paperclip/core"
	"github.com/paperclip/paperclip/heartbeat"
)

// These are in real time, whatever the engine's clock.
const (
	// outputInterval is as often as runs store their output.
	outputInterval           = 250 * time.Millisecond
	reauthenticationInterval = 5 * time.Second
	pingInterval             = 30 * time.Second
)

// An audit entry produces up to three events. Each one's id is the entry's Seq times idsPerEntry,
// plus its index.
const (
	activityIndex = 0
	runIndex      = 1
	agentIndex    = 2
	idsPerEntry   = 10
)

// eventFeed makes one reader's events. It reads everything from the store, as the reader, so
// it shows what REST would, works on any node, and costs the engine's writes nothing.
type eventFeed struct {
	*server
	c     *call
	types []live.Type
	sink  eventSink
	// rechecks ticks when the credential is due to be checked again.
	rechecks <-chan time.Time
	// id is the stream's current position.
	id int64
	// latestSeq is the Seq of the latest entry when the stream began. Output waits for it, so
	// that none comes before its run's start.
	latestSeq int64
	// running are the runs whose output is being sent.
	running map[core.RunID]*outputCursor
}

func lastID(seq int64) int64 { return seq*idsPerEntry + idsPerEntry - 1 }

func (s *server) newEventFeed(c *call, q streamQuery) (_ *eventFeed, err error) {
	f := &eventFeed{server: s, c: c, types: q.Types, running: map[core.RunID]*outputCursor{}}
	if err := f.loadLatestSequence(); err != nil {
		return nil, err
	}
	if i := slices.IndexFunc(q.Types, func(t live.Type) bool { return !t.Known() }); i >= 0 {
		return nil, core.Invalid("types", "has the unknown type %.40q", q.Types[i])
	}
	f.id = lastID(f.latestSeq)
	after := cmp.Or(c.request.Header.Get(lastEventHeader), q.After) // a browser reconnects to its first URL
	if after != "" {
		if f.id, err = strconv.ParseInt(after, 10, 64); err != nil || f.id < 0 || f.id > lastID(f.latestSeq) {
			return nil, core.Invalid("lastEventId", "must be the id of one of this company's events, or 0, not %.40q", after)
		}
	}
	runs, err := f.listRunningRuns()
	if err != nil {
		return nil, err
	}
	for id, r := range runs {
		f.running[id] = &outputCursor{}
		if after == "" {
			f.running[id] = &outputCursor{r.LogBytes, r.EventCount + 1}
		}
	}
	return f, f.loadLatestSequence()
}

func (f *eventFeed) loadLatestSequence() error {
	latest, err := f.Activity.List(f.c, core.EventQuery{CompanyID: f.c.company, Limit: 1})
	for _, e := range latest {
		f.latestSeq = e.Seq
	}
	return err
}

func (f *eventFeed) includesType(types ...live.Type) bool {
	return len(f.types) == 0 || slices.ContainsFunc(types, func(t live.Type) bool { return slices.Contains(f.types, t) })
}

// streamEvents sends events until ctx ends or something fails.
func (f *eventFeed) streamEvents(ctx context.Context, out eventSink) error {
	var reading sync.WaitGroup
	defer reading.Wait()
	ctx, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	f.sink, f.rechecks = out, time.Tick(reauthenticationInterval)
	log, err := f.Activity.Resume(ctx, f.c.company, max(f.id/idsPerEntry-1, 0))
	if err != nil {
		return err
	}
	entries := make(chan core.Event)
	reading.Go(func() {
		for e, err := range log {
			if err != nil {
				stop(err)
				return
			}
			select {
			case entries <- e:
			case <-ctx.Done():
				return
			}
		}
	})
	output, ping := time.Tick(outputInterval), time.Tick(pingInterval)
	for err == nil {
		select {
		case e := <-entries:
			err = f.sendAuditEntry(e)
		case <-output:
			err = f.sendNewOutput()
		case <-f.rechecks:
			err = f.reauthenticate()
		case <-ping:
			err = out.ping(f.id)
		case <-ctx.Done():
			err = context.Cause(ctx)
		}
	}
	return err
}

// reauthenticate fails once the reader's credential is no longer valid.
func (f *eventFeed) reauthenticate() error {
	a, err := f.identifyActor(f.c.request)
	if err == nil && a != f.c.actor {
		return core.Errorf(core.ErrUnauthenticated, "the stream's credential now identifies a different actor")
	}
	return err
}

func (f *eventFeed) send(t live.Type, at time.Time, payload any) error {
	if !f.includesType(t) {
		return nil
	}
	select { // a long log keeps streamEvents from handling these
	case <-f.c.Done():
		return f.c.Err()
	case <-f.rechecks:
		if err := f.reauthenticate(); err != nil {
			return err
		}
	default:
	}
	event, err := wire.Marshal(wire.WithMoneyFormat(f.c.request, live.Event{ID: f.id, CompanyID: f.c.company, Type: t, CreatedAt: at, Payload: payload}))
	if err != nil {
		return err
	}
	return f.sink.send(f.id, event)
}

// sendAuditEntry sends those of an audit entry's events that the reader has not received.
func (f *eventFeed) sendAuditEntry(e core.Event) (err error) {
	first := e.Seq * idsPerEntry
	send := func(place int64, t live.Type, payload any) {
		if err == nil && first+place > f.id {
			f.id = first + place
			err = f.send(t, e.CreatedAt, payload)
		}
	}
	var r heartbeat.Run
	var state *live.Run
	var who core.AgentID
	switch e.Action {
	case "key.revoked":
		err = f.reauthenticate()
	case "agent.paused", "agent.resumed", "agent.terminated", "agent.hire_approved":
		who, err = core.ParseID[core.AgentID](e.EntityID)
	case "heartbeat.queued", "heartbeat.started", "heartbeat.finished", "heartbeat.cancelled":
		r, err = f.runOf(e)
		if !r.ID.IsZero() {
			state = stateAt(e, r)
		}
	}
	switch {
	case state == nil:
	case e.Action == "heartbeat.started":
		who = r.AgentID
		if first > f.id && f.showsOutput(r) {
			f.running[r.ID] = &outputCursor{}
		}
	case e.Action == "heartbeat.finished":
		who = r.AgentID
		if first > f.id && f.showsOutput(r) {
			err = f.sendRunOutput(r, cmp.Or(f.running[r.ID], &outputCursor{}))
		}
		delete(f.running, r.ID)
	}
	send(activityIndex, live.ActivityLogged, e)
	if state != nil && state.Status == heartbeat.Queued {
		send(runIndex, live.RunQueued, state)
	} else if state != nil {
		send(runIndex, live.RunStatus, state)
	}
	if err == nil && !who.IsZero() && f.includesType(live.AgentStatus) {
		a, failed := getIfExists(f.c, who, f.Agents.Get)
		err = failed
		if a != nil {
			status := live.Agent{AgentID: who, Status: a.Status}
			if state != nil && state.Status.Ended() {
				status.Outcome = state.Status
			}
			send(agentIndex, live.AgentStatus, status)
		}
	}
	f.id = max(f.id, lastID(e.Seq))
	return err
}

// runOf returns the run that an entry is about, unless it is gone or of no use to the reader.
func (f *eventFeed) runOf(e core.Event) (heartbeat.Run, error) {
	id, err := core.ParseID[core.RunID](e.EntityID)
	if err != nil || !f.includesType(live.RunQueued, live.RunStatus, live.RunLog, live.RunEvent, live.AgentStatus) {
		return heartbeat.Run{}, err
	}
	r, err := f.Runs.Get(f.c, id)
	if errors.Is(err, core.ErrNotFound) {
		return heartbeat.Run{}, nil
	}
	return r, err
}

func originOf(r heartbeat.Run) live.Origin {
	return live.Origin{RunID: r.ID, AgentID: r.AgentID, IssueID: r.IssueID}
}

// stateAt returns a run as it was at an entry, which may be long ago.
func stateAt(e core.Event, r heartbeat.Run) *live.Run {
	state := &live.Run{Origin: originOf(r), Status: heartbeat.Queued, Source: r.Source, Trigger: r.Trigger}
	switch e.Action {
	case "heartbeat.queued":
	case "heartbeat.started":
		state.Status, state.StartedAt = heartbeat.Running, r.StartedAt
	default:
		state.Status, state.StartedAt, state.FinishedAt, state.Error, state.ErrorCode = r.Status, r.StartedAt, r.FinishedAt, r.Error, r.ErrorCode
	}
	return state
}
