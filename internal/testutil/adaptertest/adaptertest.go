// Package adaptertest substitutes for the engine in the tests of adapters.
package adaptertest

import (
	"encoding/json"
	"errors"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/paperclip/paperclip/adapter"
	"github.com/paperclip/paperclip/core"
)

// Recorder is an [adapter.Reporter] that keeps everything. Read its fields after
// the attempt.
type Recorder struct {
	// OnLog, if set, receives each chunk of output.
	OnLog func(adapter.Stream, []byte)

	Invocation adapter.Invocation
	Process    adapter.Process
	Messages   []string
	Tools      []adapter.ToolCall
	Usages     []adapter.Usage
	Saved      []json.RawMessage

	mu   sync.Mutex
	logs map[adapter.Stream][]byte
}

func (r *Recorder) withLock(change func()) {
	r.mu.Lock()
	defer r.mu.Unlock()
	change()
}

// Log implements [adapter.Reporter].
func (r *Recorder) Log(stream adapter.Stream, p []byte) {
	r.withLock(func() {
		if r.logs == nil {
			r.logs = map[adapter.Stream][]byte{}
		}
		r.logs[stream] = append(r.logs[stream], p...)
	})
	if r.OnLog != nil {
		r.OnLog(stream, p)
	}
}

// Invoke implements [adapter.Reporter].
func (r *Recorder) Invoke(i adapter.Invocation) { r.withLock(func() { r.Invocation = i }) }

// Spawn implements [adapter.Reporter].
func (r *Recorder) Spawn(p adapter.Process) { r.withLock(func() { r.Process = p }) }

// Say implements [adapter.Reporter].
func (r *Recorder) Say(message string) {
	r.withLock(func() { r.Messages = append(r.Messages, message) })
}

// ToolCall implements [adapter.Reporter].
func (r *Recorder) ToolCall(c adapter.ToolCall) { r.withLock(func() { r.Tools = append(r.Tools, c) }) }

// Usage implements [adapter.Reporter].
func (r *Recorder) Usage(u adapter.Usage) { r.withLock(func() { r.Usages = append(r.Usages, u) }) }

// Save implements [adapter.Reporter].
func (r *Recorder) Save(state json.RawMessage) {
	r.withLock(func() { r.Saved = append(r.Saved, slices.Clone(state)) })
}

// Text returns what has been logged to a stream.
func (r *Recorder) Text(stream adapter.Stream) (text string) {
	r.withLock(func() { text = string(r.logs[stream]) })
	return text
}

// Total adds up the usage reports as their spans say. The cost is what was reported.
func (r *Recorder) Total() (tokens core.Tokens, cost core.Money) {
	byModel := map[string][]adapter.Usage{}
	for _, u := range r.Usages {
		if u.Span != adapter.Call {
			byModel[u.Model] = nil
		}
		byModel[u.Model] = append(byModel[u.Model], u)
	}
	for _, reports := range byModel {
		for _, u := range reports {
			tokens = tokens.Add(u.Tokens)
			if u.Cost != nil {
				cost += *u.Cost
			}
		}
	}
	return tokens, cost
}

// Request returns a request with directories of its own, and its reporter.
func Request(t testing.TB) (*adapter.Request, *Recorder) {
	dir := t.TempDir()
	rec := &Recorder{}
	return &adapter.Request{
		RunID:        core.NewID[core.RunID](),
		CompanyID:    core.NewID[core.CompanyID](),
		Agent:        adapter.Agent{ID: core.NewID[core.AgentID](), Name: "Builder"},
		Instructions: "Be brief.",
		Prompt:       "Do the task.",
		Token:        "run-token",
		Env:          map[string]string{"PAPERCLIP_API_KEY": "run-token"},
		Dirs:         adapter.Dirs{Home: filepath.Join(dir, "home"), Workspace: filepath.Join(dir, "work"), Scratch: filepath.Join(dir, "tmp")},
		Grace:        10 * time.Second,
		Report:       rec,
	}, rec
}

// NewConfiguredRequest is [Request] for an agent whose whole configuration, which must be
// valid for a, is config.
func NewConfiguredRequest(t testing.TB, a adapter.Adapter, config any) (*adapter.Request, *Recorder) {
	t.Helper()
	if err := Validate(a, adapter.JSON(config)); err != nil {
		t.Fatal(err)
	}
	common, own, err := adapter.Split(adapter.JSON(config))
	if err != nil {
		t.Fatal(err)
	}
	req, rec := Request(t)
	req.Config = own
	for name, v := range common.Env {
		req.Env[name] = v.Value
	}
	return req, rec
}

// Validate checks a whole configuration as the engine does.
func Validate(a adapter.Adapter, config json.RawMessage) error {
	set, err := adapter.NewSet([]adapter.Adapter{a})
	if err != nil {
		return err
	}
	return set.Validate(a.Info().Type, config)
}

// AssertFailure returns err, which must be a failure of the given kind whose message
// contains text.
func AssertFailure(t testing.TB, err error, kind adapter.FailureKind, text string) adapter.Failure {
	t.Helper()
	failure, ok := errors.AsType[*adapter.Failure](err)
	if !ok {
		t.Fatalf("got %v, want a failure of kind %s", err, kind)
	}
	if failure.Kind != kind || !strings.Contains(failure.Message, text) {
		t.Fatalf("got %s: %s\nwant %s with %q", failure.Kind, failure.Message, kind, text)
	}
	return *failure
}
