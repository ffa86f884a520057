package heartbeat

import (
	"cmp"
	"context"
	"encoding/json"
	"iter"
	"strings"
	"time"

	"github.com/paperclip/paperclip/adapter"
	"github.com/paperclip/paperclip/core"
	"github.com/paperclip/paperclip/internal/text"
)

// Sizes of a run's log, in bytes.
const (
	// MaxLog is how much is kept from the start. After it come a mark and the
	// end of each stream.
	MaxLog = 8 << 20
	// DefaultLogPage and MaxLogPage bound one read.
	DefaultLogPage = 256_000
	MaxLogPage     = 4 << 20
)

// LogEntry is a piece of a run's output: masked, valid text.
type LogEntry struct {
	At     time.Time      `json:"ts"`
	Stream adapter.Stream `json:"stream"`
	Text   string         `json:"chunk"`
	Seq    int            `json:"seq"`
}

// LogBlock is a stored stretch of a log: whole entries, as lines of JSON.
type LogBlock struct {
	core.Record[core.ID[LogBlock]]
	RunID core.RunID
	// Start and Stop are the block's byte offsets in the log.
	Start, Stop int64
	Content     string
}

// LogQuery selects the blocks of a log that overlap a range of bytes, in order.
type LogQuery struct {
	core.Page[core.ID[LogBlock]]
	RunID    core.RunID
	From, To int64
}

// LogRange is a range of a log's bytes.
type LogRange struct {
	Offset int64 `json:"offset" validate:"min=0,max=1000000000"`
	// Limit defaults to DefaultLogPage, and more than MaxLogPage means that.
	Limit int `json:"limitBytes" validate:"min=0"`
}

// LogPage is a range of a log: [LogEntry] values as lines of JSON, cut between characters.
type LogPage struct {
	Content string
	// Next is the offset to go on from. More says that there is more to read now.
	Next int64
	More bool
}

// ReadLog returns a range of a run's log. A live run's output appears within a second.
func (s *Service) ReadLog(ctx context.Context, id core.RunID, in LogRange) (LogPage, error) {
	r, err := s.authorizeTranscript(ctx, id)
	if err == nil {
		err = core.Validate(in)
	}
	if err != nil {
		return LogPage{}, err
	}
	limit := max(min(cmp.Or(in.Limit, DefaultLogPage), MaxLogPage), 4) // room for any character
	blocks, err := s.store.LogBlocks().List(ctx, LogQuery{RunID: id, From: in.Offset, To: in.Offset + int64(limit)})
	if len(blocks) == 0 {
		return LogPage{Next: in.Offset}, err
	}
	var all strings.Builder
	for _, b := range blocks {
		all.WriteString(b.Content)
	}
	end := blocks[len(blocks)-1].Stop
	rest := text.TailBytes(all.String(), int(end-in.Offset))
	page := LogPage{Content: text.HeadBytes(rest, limit)}
	page.Next = end - int64(len(rest)-len(page.Content))
	page.More = page.Next < r.LogBytes
	return page, nil
}

// Log returns the entries of a run's log so far.
func (s *Service) Log(ctx context.Context, id core.RunID) iter.Seq2[LogEntry, error] {
	return func(yield func(LogEntry, error) bool) {
		LogEntries(new(int64), func(in LogRange) (LogPage, error) { return s.ReadLog(ctx, id, in) })(yield)
	}
}

// LogEntries returns the entries that read has after *offset, which must be the start of
// one. It moves *offset past each, so that ranging again yields what has been added.
func LogEntries(offset *int64, read func(LogRange) (LogPage, error)) iter.Seq2[LogEntry, error] {
	return func(yield func(LogEntry, error) bool) {
		var unread string
		for page := (LogPage{Next: *offset, More: true}); page.More; {
			var err error
			if page, err = read(LogRange{Offset: page.Next}); err != nil {
				yield(LogEntry{}, err)
				return
			}
			unread += page.Content
			whole := strings.LastIndexByte(unread, '\n') + 1
			for line := range strings.Lines(unread[:whole]) {
				var e LogEntry
				*offset += int64(len(line))
				if err := json.Unmarshal([]byte(line), &e); !yield(e, err) {
					return
				}
			}
			unread = unread[whole:]
		}
	}
}
