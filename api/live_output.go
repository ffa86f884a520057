package api

import (
	"github.com/paperclip/paperclip/api/live"
	"github.com/paperclip/paperclip/core"
	"github.com/paperclip/paperclip/heartbeat"
)

// outputCursor is the position up to which a reader has received a run's output.
type outputCursor struct {
	logBytes int64
	eventSeq int
}

// showsOutput reports whether the reader has requested a run's output and may read it.
func (f *eventFeed) showsOutput(r heartbeat.Run) bool {
	return f.includesType(live.RunLog, live.RunEvent) && (!f.c.actor.IsAgent() || f.c.actor.Agent == r.AgentID)
}

func (f *eventFeed) listRunningRuns() (map[core.RunID]heartbeat.Run, error) {
	if !f.includesType(live.RunLog, live.RunEvent) {
		return nil, nil
	}
	return byID(func(page core.Page[core.RunID]) ([]heartbeat.Run, error) {
		return f.Runs.List(f.c, heartbeat.Query{Page: page, CompanyID: f.c.company, AgentID: f.c.actor.Agent, Statuses: []heartbeat.Status{heartbeat.Running}, Brief: true})
	})
}

// sendNewOutput sends what running runs have stored since the last time.
func (f *eventFeed) sendNewOutput() error {
	if len(f.running) == 0 || f.id < f.latestSeq*idsPerEntry {
		return nil
	}
	runs, err := f.listRunningRuns()
	for id, r := range runs {
		if had := f.running[id]; had != nil && err == nil {
			err = f.sendRunOutput(r, had)
		}
	}
	return err
}

// sendRunOutput sends a run's log and events from where the reader is. The log comes before the
// event of the run's end.
func (f *eventFeed) sendRunOutput(r heartbeat.Run, had *outputCursor) error {
	if err := f.sendRunEvents(r, had, r.EventCount+1); err != nil {
		return err
	}
	if f.includesType(live.RunLog) && r.LogBytes > had.logBytes {
		read := func(in heartbeat.LogRange) (heartbeat.LogPage, error) { return f.Runs.ReadLog(f.c, r.ID, in) }
		for e, err := range heartbeat.LogEntries(&had.logBytes, read) {
			if err == nil {
				err = f.send(live.RunLog, e.At, live.Log{Origin: originOf(r), LogEntry: e})
			}
			if err != nil {
				return err
			}
		}
	}
	if r.Status.Ended() {
		return f.sendRunEvents(r, had, r.EventCount+2)
	}
	return nil
}

// sendRunEvents sends a run's events up to a Seq.
func (f *eventFeed) sendRunEvents(r heartbeat.Run, had *outputCursor, upTo int) error {
	for f.includesType(live.RunEvent) && had.eventSeq < upTo {
		events, err := f.Runs.Events(f.c, heartbeat.EventQuery{RunID: r.ID, AfterSeq: had.eventSeq})
		if len(events) == 0 {
			return err
		}
		for _, e := range events {
			if e.Seq > upTo {
				return nil
			}
			had.eventSeq = e.Seq
			if err := f.send(live.RunEvent, e.CreatedAt, e); err != nil {
				return err
			}
		}
	}
	return nil
}
