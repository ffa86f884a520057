package client

import (
	"context"
	"iter"
	"net/http"
	"time"

	"github.com/paperclip/paperclip/core"
	"github.com/paperclip/paperclip/heartbeat"
)

// logPollInterval is how often a live run's log is read, which is as often as it is stored.
const logPollInterval = 250 * time.Millisecond

// Runs starts, reads and stops runs.
type Runs struct{ c *Client }

// List returns a company's runs, newest first. q.Issues may name one issue.
func (s Runs) List(ctx context.Context, q heartbeat.Query) iter.Seq2[heartbeat.Run, error] {
	path := s.c.companyPath(q.CompanyID, "/heartbeat-runs")
	if len(q.Issues) == 1 {
		path, q.Issues = formatPath("/issues/%s/runs", q.Issues[0]), nil
	}
	return listByID[heartbeat.Run](ctx, s.c, path, q)
}

// Wake queues a run. If the agent does not wake on demand, the error has [heartbeat.ErrSkipped].
func (s Runs) Wake(ctx context.Context, id core.AgentID, req heartbeat.Request) (heartbeat.Run, error) {
	r, err := post[heartbeat.Run](ctx, s.c, formatPath("/agents/%s/wakeup", id), req)
	if r.Status == "skipped" {
		return heartbeat.Run{}, core.Detailed(core.ErrConflict, heartbeat.ErrSkipped).WithCode("wake_skipped")
	}
	return r, err
}

// Get returns a run.
func (s Runs) Get(ctx context.Context, id core.RunID) (heartbeat.Run, error) {
	return get[heartbeat.Run](ctx, s.c, formatPath("/heartbeat-runs/%s", id))
}

// Cancel stops a run.
func (s Runs) Cancel(ctx context.Context, id core.RunID) (heartbeat.Run, error) {
	return post[heartbeat.Run](ctx, s.c, formatPath("/heartbeat-runs/%s/cancel", id), nil)
}

// runEvent has a number for its id, as upstream's has.
type runEvent struct {
	heartbeat.Event
	Number int `json:"id"`
}

// Events returns a run's events so far. Their ID is zero: Seq tells them apart.
func (s Runs) Events(ctx context.Context, q heartbeat.EventQuery) iter.Seq2[heartbeat.Event, error] {
	query := object{"afterSeq": q.AfterSeq, "limit": q.Limit}
	return func(yield func(heartbeat.Event, error) bool) {
		events := listByCursor(ctx, s.c, formatPath("/heartbeat-runs/%s/events", q.RunID), query, "afterSeq", func(e runEvent) any { return e.Seq })
		events(func(e runEvent, err error) bool { return yield(e.Event, err) })
	}
}

// Log returns the entries of a run's log so far.
func (s Runs) Log(ctx context.Context, id core.RunID) iter.Seq2[heartbeat.LogEntry, error] {
	return func(yield func(heartbeat.LogEntry, error) bool) { s.LogFrom(ctx, id, new(int64))(yield) }
}

// Follow returns a run's log from its start, as it is written, until the run has ended.
func (s Runs) Follow(ctx context.Context, id core.RunID) iter.Seq2[heartbeat.LogEntry, error] {
	return func(yield func(heartbeat.LogEntry, error) bool) {
		var offset int64
		for {
			r, err := s.Get(ctx, id)
			if err != nil {
				yield(heartbeat.LogEntry{}, err)
				return
			}
			if r.LogBytes > offset {
				for e, err := range s.LogFrom(ctx, id, &offset) {
					if !yield(e, err) || err != nil {
						return
					}
				}
			}
			if r.Status.Ended() {
				return
			}
			_ = sleepContext(ctx, logPollInterval) // Get reports the end of ctx
		}
	}
}

// LogFrom returns the entries of a run's log from the byte *offset on, and advances *offset past each.
func (s Runs) LogFrom(ctx context.Context, id core.RunID, offset *int64) iter.Seq2[heartbeat.LogEntry, error] {
	return heartbeat.LogEntries(offset, func(in heartbeat.LogRange) (heartbeat.LogPage, error) {
		page, err := doRequest[struct {
			Content string `json:"content"`
			Next    int64  `json:"nextOffset"`
		}](ctx, s.c, http.MethodGet, formatPath("/heartbeat-runs/%s/log", id), in)
		return heartbeat.LogPage{Content: page.Content, Next: page.Next, More: page.Next > 0}, err
	})
}

// ExplainIssue returns an issue's next actor, and the reason.
func (s Runs) ExplainIssue(ctx context.Context, id core.IssueID) (heartbeat.Explanation, error) {
	return get[heartbeat.Explanation](ctx, s.c, formatPath("/issues/%s/explain", id))
}

// ExplainAgent returns the reason why an agent is or is not running.
func (s Runs) ExplainAgent(ctx context.Context, id core.AgentID) (heartbeat.Explanation, error) {
	return get[heartbeat.Explanation](ctx, s.c, formatPath("/agents/%s/explain", id))
}

// ActionItems returns a company's issues that wait for a person, most urgent first.
func (s Runs) ActionItems(ctx context.Context, q heartbeat.ActionQuery) iter.Seq2[heartbeat.ActionItem, error] {
	return listByCursor(ctx, s.c, s.c.companyPath(q.CompanyID, "/action-items"), q, "afterId", func(item heartbeat.ActionItem) any { return item.Issue.ID })
}

// Digest returns what has happened since a time, or for the zero time in the last day.
func (s Runs) Digest(ctx context.Context, id core.CompanyID, from time.Time) (heartbeat.Digest, error) {
	return doRequest[heartbeat.Digest](ctx, s.c, http.MethodGet, s.c.companyPath(id, "/digest"), object{"from": from})
}
