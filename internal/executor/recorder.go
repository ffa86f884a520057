package executor

import (
	"context"
	"encoding/json"
	"slices"
	"strings"
	"sync"

	"github.com/paperclip/paperclip/adapter"
	"github.com/paperclip/paperclip/budget"
	"github.com/paperclip/paperclip/core"
	"github.com/paperclip/paperclip/heartbeat"
	"github.com/paperclip/paperclip/internal/executor/metering"
	"github.com/paperclip/paperclip/internal/executor/runlog"
	"github.com/paperclip/paperclip/internal/mask"
	"github.com/paperclip/paperclip/internal/text"
)

// recorder is a job's adapter.Reporter. It gathers what the adapter reports and
// stores it in batches.
type recorder struct {
	ctx context.Context
	job *Job
	// flushing is held while progress is being stored.
	flushing sync.Mutex
	flushes  sync.WaitGroup
	// filesChanged says, once the recorder is closed, that the workspace's files have changed.
	filesChanged bool

	mu                 sync.Mutex
	workspace          string
	initialFingerprint uint64 // the workspace's fingerprint
	calledTool         bool
	closed             bool
	stopTimer          func() bool // nil unless a flush is coming
	flushQueued        bool        // a background flush has yet to begin
	log                runlog.Builder
	events             []heartbeat.Event // not stored yet
	eventCount         int
	meter              metering.Meter
	totals             []budget.Metered // the meter's
	storedTotals       []budget.Metered // what of the meter is stored
	process            adapter.Process
	conversation       heartbeat.Conversation
	resumed            string // the id of the conversation that the run began in
}

func newRecorder(ctx context.Context, j *Job) *recorder {
	j.executor.recording.Add(1)
	return &recorder{ctx: ctx, job: j, conversation: j.conversation, log: runlog.Builder{Run: &j.Run, Masker: withHome(j.secretMasker())}}
}

// Masker hides the run's secrets, for an adapter that keeps a log of its own.
func (r *recorder) Masker() mask.Masker { return r.job.secretMasker() }

// beginAttempt notes the conversation in which an attempt begins.
func (r *recorder) beginAttempt(c heartbeat.Conversation) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.conversation, r.resumed = c, c.DisplayID
	r.meter.Restart(c.Counted)
}

func (r *recorder) Log(stream adapter.Stream, p []byte) {
	for piece := range slices.Chunk(p, runlog.BlockSize) {
		r.applyReport(func() bool { return r.log.Write(r.job.executor.k.Now(), stream, piece) })
	}
}

func (r *recorder) Invoke(in adapter.Invocation) {
	// The environment may hold a login that the adapter took from the host.
	r.job.masker.Store(new(withCredentials(r.job.secretMasker(), in.Env)))
	r.mu.Lock()
	r.log.SetMasker(withHome(r.job.secretMasker()))
	if in.Dir != "" && r.workspace == "" {
		r.workspace, r.initialFingerprint = in.Dir, fingerprintDir(in.Dir)
	}
	r.mu.Unlock()
	hide := withHome(r.job.secretMasker()).String
	shown := adapter.Invocation{Dir: hide(in.Dir), Prompt: text.Truncate(hide(in.Prompt), maxPromptShown), Env: map[string]string{}}
	for _, arg := range in.Command {
		shown.Command = append(shown.Command, text.Truncate(hide(arg), maxToolText))
	}
	for name, value := range in.Env {
		shown.Env[hide(name)] = mask.Hidden
		if strings.HasPrefix(name, "PAPERCLIP_") {
			shown.Env[hide(name)] = text.Truncate(hide(value), maxToolText)
		}
	}
	r.addEvent(heartbeat.Invoked, "adapter "+r.job.info.Type+" invoked", adapter.JSON(shown))
}

func (r *recorder) Say(message string) {
	message = strings.TrimSpace(r.job.redact(message))
	if message != "" {
		r.addEvent(heartbeat.Said, text.Truncate(message, maxMessageLength), nil)
	}
}

func (r *recorder) ToolCall(c adapter.ToolCall) {
	brief := func(s string, n int) string { return text.Truncate(r.job.redact(s), n) }
	call := heartbeat.ToolCall{
		Name: brief(c.Name, core.MaxName), Input: brief(c.Input, maxToolText), Output: brief(c.Output, maxToolText),
		Failed: c.Failed, DurationMS: c.Duration.Milliseconds(), Cost: c.Cost,
	}
	r.mu.Lock()
	r.calledTool = true
	r.mu.Unlock()
	r.job.agentSpan.RecordToolCall(call)
	r.addEvent(heartbeat.ToolCalled, call.Name, adapter.JSON(call))
}

func (r *recorder) addEvent(typ heartbeat.EventType, message string, payload json.RawMessage) {
	r.applyReport(func() bool {
		r.eventCount++
		if r.eventCount > heartbeat.MaxEvents {
			r.eventCount = heartbeat.MaxEvents
			return false
		}
		if r.eventCount == heartbeat.MaxEvents {
			typ, message, payload = heartbeat.Lifecycle, "the run has too many events; no more are kept", nil
		}
		e := newEvent(r.job.Run, r.eventCount+1, r.job.executor.k.Now(), typ, message)
		e.Payload = payload
		r.events = append(r.events, e)
		return len(r.events)%64 == 0
	})
}

func (r *recorder) Spawn(p adapter.Process) {
	r.applyReport(func() bool {
		r.process = p
		return true // after a crash, this is how the process is found
	})
}

func (r *recorder) Usage(u adapter.Usage) {
	r.applyReport(func() bool {
		r.addUsage(u)
		return true
	})
}

// addFinalUsage notes usage that comes with an attempt's result, and so need not hold the agent up.
func (r *recorder) addFinalUsage(all []adapter.Usage) {
	for _, u := range all {
		r.applyReport(func() bool {
			r.addUsage(u)
			return false
		})
	}
}

// addUsage needs mu.
func (r *recorder) addUsage(u adapter.Usage) {
	u.Provider, u.Model = r.job.redact(u.Provider), r.job.redact(u.Model)
	r.meter.Add(u)
	totals := r.meter.Totals()
	if !slices.Equal(totals, r.totals) {
		r.totals = totals
		r.job.enforceBudget(totals)
	}
}

// logSystemLine adds a line of the engine's to the log, even after the recorder has been closed.
func (r *recorder) logSystemLine(line string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.log.Add(r.job.executor.k.Now(), adapter.System, r.job.redact(line))
}

func (r *recorder) Save(state json.RawMessage) {
	state = json.RawMessage(r.job.secretMasker().String(string(state)))
	if len(state) > maxResumeState || len(state) > 0 && !json.Valid(state) {
		r.Log(adapter.System, []byte("The resume state was dropped: it must be JSON of at most 64 KiB.\n"))
		state = nil
	}
	var id string
	state = core.OrNil(state)
	if resumer, ok := r.job.adapter.(adapter.Resumer); ok && state != nil {
		id, _ = r.job.decodeConversation(resumer, state)
	}
	r.applyReport(func() bool {
		r.conversation.State, r.conversation.DisplayID = slices.Clone(state), text.Truncate(id, core.MaxName)
		return false
	})
}

// close ends the recording. What is left is stored with the run's end.
func (r *recorder) close() {
	r.job.executor.recording.Add(-1)
	r.mu.Lock()
	r.closed = true
	if r.stopTimer != nil {
		r.stopTimer()
	}
	r.log.Close(r.job.executor.k.Now())
	r.filesChanged = r.workspace != "" && fingerprintDir(r.workspace) != r.initialFingerprint
	r.mu.Unlock()
	r.flushes.Wait()
}
