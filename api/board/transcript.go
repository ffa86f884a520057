package board

import (
	"cmp"
	"encoding/json"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/paperclip/paperclip/adapter"
	"github.com/paperclip/paperclip/core"
	"github.com/paperclip/paperclip/heartbeat"
	"github.com/paperclip/paperclip/internal/text"
)

// How much of a run one page shows: events, and bytes of its log.
const (
	eventWindowSize = 100
	logWindowBytes  = 128 << 10
)

// window is a range of a growing sequence. The template "window-before" and its siblings link to
// the adjacent ones.
type window struct{ From, Size, Total int64 }

// newWindow starts at a parameter's value. Without one it is the last, and so follows the end.
func newWindow(from string, size, total int64) window {
	at, err := strconv.ParseInt(from, 10, 64)
	if err != nil || at >= total {
		at = total - size
	}
	return window{max(at, 0), size, total}
}

// Earlier and Later are the parameters of the windows beside w, or empty if there is none.
func (w window) Earlier() string {
	if w.From == 0 {
		return ""
	}
	return strconv.FormatInt(max(w.From-w.Size, 0), 10)
}

func (w window) Later() string {
	if w.From+w.Size >= w.Total {
		return ""
	}
	return strconv.FormatInt(w.From+w.Size, 10)
}

// readLogWindow returns the entries of a run's log that start within a window.
func (rc *requestContext) readLogWindow(id core.RunID, w window) (entries []heartbeat.LogEntry, err error) {
	read := func(in heartbeat.LogRange) (heartbeat.LogPage, error) {
		in.Limit = int(w.Size)
		return rc.Runs.ReadLog(rc, id, in)
	}
	offset := w.From
	if offset > 0 {
		part, err := read(heartbeat.LogRange{Offset: offset - 1})
		_, whole, found := strings.Cut(part.Content, "\n")
		if !found {
			return nil, err
		}
		offset = part.Next - int64(len(whole))
	}
	for e, err := range heartbeat.LogEntries(&offset, read) {
		entries = append(entries, e)
		if err != nil || offset >= w.From+w.Size {
			return entries, err
		}
	}
	return entries, nil
}

// transcriptStep is one item of a transcript: a message, a tool call, printed text or a lifecycle event.
type transcriptStep struct {
	ID     string
	At     time.Time
	Said   string
	Tool   *toolCall
	Stream adapter.Stream
	Text   string
}

type toolCall struct{ heartbeat.ToolCall }

// Arguments are those of an input that is a JSON object.
func (c toolCall) Arguments() []jsonMember {
	if !json.Valid([]byte(c.Input)) {
		return nil
	}
	return jsonMembers(json.RawMessage(c.Input))
}

// Gist is a one-line summary of the input.
func (c toolCall) Gist() string {
	var values []string
	for _, f := range c.Arguments() {
		values = append(values, f.Text)
	}
	return text.Truncate(cmp.Or(strings.Join(values, " · "), c.Input), 160)
}

// Took is its duration, if that is known.
func (c toolCall) Took() string {
	if c.DurationMS == 0 {
		return ""
	}
	return formatDuration(time.Duration(c.DurationMS) * time.Millisecond)
}

func (p *runPage) readTranscript(rc *requestContext) error {
	p.Window = newWindow(rc.formText("from"), eventWindowSize, int64(p.EventCount))
	events, err := rc.Runs.Events(rc, heartbeat.EventQuery{
		Limit: eventWindowSize, RunID: p.ID, AfterSeq: int(p.Window.From) + 1, // the first is the run's start
	})
	if err != nil {
		return err
	}
	hasMessages := false
	for _, e := range withoutEchoes(events) {
		s := transcriptStep{ID: "event-" + strconv.Itoa(e.Seq), At: e.CreatedAt}
		switch {
		case e.Type == heartbeat.Said:
			s.Said, hasMessages = e.Message, true
		case e.Type == heartbeat.ToolCalled || e.Type == heartbeat.PluginCalled:
			s.Tool = &toolCall{}
			if err := json.Unmarshal(e.Payload, s.Tool); err != nil {
				return err
			}
		case e.Type == heartbeat.Lifecycle && e.Seq <= p.EventCount+1:
			s.Stream, s.Text = adapter.System, formatSentence(e.Message)
		default:
			continue
		}
		p.Steps = append(p.Steps, s)
	}
	slices.SortStableFunc(p.Steps, func(a, b transcriptStep) int { return a.At.Compare(b.At) }) // a plugin's call is stored sooner than the rest
	if hasMessages || p.Window.Later() != "" {
		return nil
	}
	tail := newWindow("", logWindowBytes/2, p.LogBytes)
	entries, err := rc.readLogWindow(p.ID, tail)
	p.Clipped = tail.From > 0
	p.Steps = mergeTranscript(p.Steps, entries, p.Clipped)
	return err
}

// withoutEchoes leaves out a runtime's report of a plugin's call that the engine has recorded too.
// The runtime's name for "PLUGIN:TOOL" ends in "PLUGIN__TOOL".
func withoutEchoes(events []heartbeat.Event) []heartbeat.Event {
	var served []string
	for _, e := range events {
		if e.Type == heartbeat.PluginCalled {
			served = append(served, strings.Replace(e.Message, ":", "__", 1))
		}
	}
	return slices.DeleteFunc(events, func(e heartbeat.Event) bool {
		i := slices.IndexFunc(served, func(name string) bool { return e.Type == heartbeat.ToolCalled && strings.HasSuffix(e.Message, name) })
		if i >= 0 {
			served = slices.Delete(served, i, i+1)
		}
		return i >= 0
	})
}

// mergeTranscript puts what a runtime printed among the steps, by time. It leaves out lines of JSON,
// which are for the adapter, and the first line of a log that is clipped.
func mergeTranscript(steps []transcriptStep, entries []heartbeat.LogEntry, clipped bool) (all []transcriptStep) {
	midLine, skipping := map[adapter.Stream]bool{}, map[adapter.Stream]bool{}
	midLine[adapter.Stdout], skipping[adapter.Stdout] = clipped, clipped
	var printed strings.Builder
	for _, e := range entries {
		for ; len(steps) > 0 && steps[0].At.Before(e.At); steps = steps[1:] {
			all = append(all, steps[0])
		}
		for line := range strings.Lines(e.Text) {
			if !midLine[e.Stream] {
				skipping[e.Stream] = e.Stream == adapter.Stdout && strings.HasPrefix(line, `{"`)
			}
			midLine[e.Stream] = !strings.HasSuffix(line, "\n")
			if skipping[e.Stream] {
				continue
			}
			if len(all) == 0 || all[len(all)-1].Stream != e.Stream {
				all = append(all, transcriptStep{ID: "printed-" + strconv.Itoa(e.Seq), Stream: e.Stream})
				printed.Reset()
			}
			printed.WriteString(line)
			all[len(all)-1].Text = printed.String()
		}
	}
	return slices.Concat(all, steps)
}

// processStart is how the agent was started.
type processStart struct{ adapter.Invocation }

// CommandLine is the command with its arguments.
func (s processStart) CommandLine() string { return strings.Join(s.Command, " ") }

// readStarts finds a run's invocations, which are among its first events. There are two if the
// session could not be resumed and a new one was started.
func (p *runPage) readStarts(rc *requestContext) error {
	events, err := rc.Runs.Events(rc, heartbeat.EventQuery{Limit: eventWindowSize, RunID: p.ID})
	if err != nil {
		return err
	}
	for _, e := range events {
		if e.Type == heartbeat.Invoked {
			var s processStart
			if err := json.Unmarshal(e.Payload, &s); err != nil {
				return err
			}
			p.Starts = append(p.Starts, s)
		}
	}
	return nil
}
