package sdk

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"time"

	"github.com/paperclip/paperclip/adapter"
	"github.com/paperclip/paperclip/core"
)

// maxLogPart is how much of a run's output goes in one report, in bytes.
const maxLogPart = 64 << 10

// Attempt is a live [Run], with the means to report on it. It is safe for concurrent use.
type Attempt struct {
	Run
	host *Host
}

// Usage is what one model consumed.
type Usage struct {
	Provider string       `json:"provider,omitempty"`
	Model    string       `json:"model,omitempty"`
	Billing  core.Billing `json:"billingType,omitempty"`
	core.Tokens
	// LongCacheWrite is the part of CacheWrite with the provider's longer cache lifetime.
	LongCacheWrite int64 `json:"longCacheWriteTokens,omitempty"`
	// CostUSD is estimated from the tokens if it is nil.
	CostUSD *float64 `json:"costUsd,omitempty"`
	// Span is "call", the default, for new usage; "run" for the model's total in this run; or
	// "conversation" for a total that includes earlier runs.
	Span string `json:"span,omitempty"`
}

// ToolUse is a finished call of a tool by the agent.
type ToolUse struct {
	Name       string `json:"name"`
	Input      string `json:"input,omitempty"`
	Output     string `json:"output,omitempty"`
	Failed     bool   `json:"failed,omitempty"`
	DurationMs int64  `json:"durationMs,omitempty"`
}

// Logf adds text to the run's log. It adds no newline.
func (a *Attempt) Logf(format string, args ...any) {
	for rest := fmt.Sprintf(format, args...); rest != ""; {
		part := fmt.Sprintf("%.*s", maxLogPart, rest)
		_ = a.host.notify(MethodReport, Report{RunRef: a.RunRef, Log: part}) // it fails only if the host is gone
		rest = rest[len(part):]
	}
}

// Usage charges usage. Report it as soon as it is known, so that a budget can stop the run.
func (a *Attempt) Usage(u Usage) error {
	return a.report(struct {
		Type string `json:"type"`
		Usage
	}{"usage", u})
}

// Tool records a call of a tool.
func (a *Attempt) Tool(t ToolUse) error {
	return a.report(struct {
		Type string `json:"type"`
		ToolUse
	}{"tool", t})
}

// Save sets what the next run on this task gets as [Run.Resume]: at most 64 KiB as JSON. Nil clears it.
func (a *Attempt) Save(state any) error {
	return a.report(struct {
		Type  string `json:"type"`
		State any    `json:"state"`
	}{"resume", state})
}

func (a *Attempt) report(line any) error {
	raw, err := json.Marshal(line)
	if err != nil {
		return err
	}
	return a.host.notify(MethodReport, Report{RunRef: a.RunRef, Line: raw})
}

// beginRun makes a run cancellable before the next message is read.
func (w *worker) beginRun(ctx context.Context, h *Host, r Run) deferredCall {
	run, ok := w.p.adapters[r.Adapter]
	if !ok {
		return requireHandler(w.p.adapters, r.Adapter, nil)
	}
	ctx, cancel := context.WithCancel(ctx)
	w.runs.Store(r.RunID, cancel)
	return func() (any, error) {
		defer cancel()
		defer w.runs.Delete(r.RunID)
		out, err := run(ctx, h, &Attempt{r, h})
		if err != nil {
			out.Failure, out.Message = adapter.Passing, err.Error()
		}
		if f, ok := errors.AsType[*adapter.Failure](err); ok {
			out.Failure, out.RetryAfterSec = cmp.Or(f.Kind, adapter.Passing), max(f.RetryAfter, time.Until(f.RetryAt), 0).Seconds()
		}
		return out, nil
	}
}
