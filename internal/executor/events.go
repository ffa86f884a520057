package executor

import (
	"cmp"
	"context"
	"errors"
	"strconv"
	"time"

	"github.com/paperclip/paperclip/adapter"
	"github.com/paperclip/paperclip/core"
	"github.com/paperclip/paperclip/heartbeat"
	"github.com/paperclip/paperclip/internal/kernel"
	"github.com/paperclip/paperclip/internal/text"
)

// Length limits of event texts, in characters.
const (
	maxMessageLength = 16_000
	maxToolText      = 4000
	maxPromptShown   = 100_000
)

func newEvent(r heartbeat.Run, seq int, at time.Time, typ heartbeat.EventType, message string) heartbeat.Event {
	id := core.DeriveID[core.ID[heartbeat.Event]](r.ID, "event", strconv.Itoa(seq))
	return heartbeat.Event{
		Record: core.Record[core.ID[heartbeat.Event]]{ID: id, CompanyID: r.CompanyID, CreatedAt: at, UpdatedAt: at},
		RunID:  r.ID, AgentID: r.AgentID, IssueID: r.IssueID, Seq: seq, Type: typ, Message: message,
	}
}

// ListEvents returns the stored events of a started run that q selects, between the
// lifecycle events of its start and its end. The caller authorizes the read.
func (ex *Executor) ListEvents(ctx context.Context, r heartbeat.Run, q heartbeat.EventQuery) (events []heartbeat.Event, err error) {
	q.Limit, q.ToolCalls = cmp.Or(q.Limit, 200), heartbeat.ToolCallQuery{}
	q.MaxBytes = 0 // events are small, and are paged by AfterSeq
	if events, err = ex.store.RunEvents().List(ctx, q); err != nil {
		return nil, err
	}
	if q.AfterSeq == 0 {
		events = append([]heartbeat.Event{newEvent(r, 1, r.StartedAt, heartbeat.Lifecycle, "run started")}, events...)
	}
	if last := r.EventCount + 2; r.Status.Ended() && q.AfterSeq < last {
		events = append(events, newEvent(r, last, r.FinishedAt, heartbeat.Lifecycle, "run "+string(r.Status)))
	}
	return events[:min(len(events), q.Size())], nil
}

// NotePluginCall implements [heartbeat.Service.NotePluginCall].
func (ex *Executor) NotePluginCall(ctx context.Context, call heartbeat.ToolCall) error {
	a, err := core.ActorFrom(ctx)
	if err != nil || a.Run.IsZero() {
		return err
	}
	note := func(ctx context.Context) error {
		_, err := kernel.Edit(ctx, ex.k, ex.store.Runs(), a.Run, kernel.AccessWrite, &call, func(tx *kernel.Tx, r heartbeat.Run) (heartbeat.Run, error) {
			if r.EventCount >= heartbeat.MaxEvents {
				return r, nil
			}
			call.Input, call.Output = text.Truncate(call.Input, maxToolText), text.Truncate(call.Output, maxToolText)
			r.EventCount++
			e := newEvent(r, r.EventCount+1, tx.Now, heartbeat.PluginCalled, call.Name)
			e.ID, e.Payload = core.NewID[core.ID[heartbeat.Event]](), adapter.JSON(call)
			ex.store.RunEvents().Put(tx, e)
			ex.store.Runs().Put(tx, r)
			return r, nil
		})
		return err
	}
	if err := note(ctx); !errors.Is(err, core.ErrUnauthenticated) && !errors.Is(err, core.ErrForbidden) {
		return err
	}
	call.Input, call.Output = "", "" // the run has ended meanwhile, so its secrets cannot be hidden
	return note(core.WithActor(ctx, core.System()))
}

// putEvents stores a recorder's new events, numbered after those that the run has.
func (ex *Executor) putEvents(tx *kernel.Tx, r *heartbeat.Run, p progress) error {
	allNew := r.EventCount == p.eventCount-len(p.events)
	for _, e := range p.events {
		if !allNew {
			if _, stored, err := kernel.Find(tx, ex.store.RunEvents(), e.ID); err != nil {
				return err
			} else if stored {
				continue
			}
		}
		r.EventCount++
		e.Seq = r.EventCount + 1
		ex.store.RunEvents().Put(tx, e)
	}
	return nil
}
