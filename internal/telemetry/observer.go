// Package telemetry reports runs to the host's logger and OpenTelemetry providers.
package telemetry

import (
	"cmp"
	"context"
	"log/slog"
	"time"

	"go.opentelemetry.io/otel/metric"
	"go.opentelemetry.io/otel/trace"

	"github.com/paperclip/paperclip/adapter"
	"github.com/paperclip/paperclip/core"
	"github.com/paperclip/paperclip/heartbeat"
	"github.com/paperclip/paperclip/internal/kernel"
	"github.com/paperclip/paperclip/internal/policy"
)

// Observer emits the logs, metrics and traces of runs.
type Observer struct {
	k     *kernel.Kernel
	store heartbeat.Store
	// metrics is nil until Measure is called, and tracer until Trace is.
	metrics *metrics
	tracer  trace.Tracer
}

// New returns an Observer that only logs.
func New(k *kernel.Kernel, store heartbeat.Store) *Observer { return &Observer{k: k, store: store} }

// ObserveStart reports a run whose claim has committed, and returns its span. latency is how long it had
// been due.
func (obs *Observer) ObserveStart(ctx context.Context, r heartbeat.Run, latency time.Duration) Span {
	sp := obs.traceRun(r, r.StartedAt)
	ctx = sp.AttachTo(ctx)
	if obs.metrics != nil {
		obs.metrics.latency.Record(ctx, latency.Seconds(), metric.WithAttributes(keyAdapter.String(r.AdapterType)))
	}
	if obs.k.Log.Enabled(ctx, slog.LevelInfo) {
		obs.k.Log.InfoContext(ctx, "run started", logAttributes(r, "adapter", r.AdapterType, "source", r.Source, "waited", latency)...)
	}
	return sp
}

// ObserveEnd reports a run that tx makes final, if tx commits.
func (obs *Observer) ObserveEnd(tx *kernel.Tx, final *heartbeat.Run, live SpanFinder) {
	level := slog.LevelInfo
	if policy.IsFailure(final.Status) {
		level = slog.LevelWarn
	} else if final.StartedAt.IsZero() {
		level = slog.LevelDebug
	}
	if obs.metrics == nil && obs.tracer == nil && !obs.k.Log.Enabled(tx, level) {
		return
	}
	r := *final
	tx.AfterCommit(func() {
		sp, ok := live.FindRunSpan(r.ID)
		if !ok { // it never started, or its node has died
			sp = obs.traceRun(r, cmp.Or(r.StartedAt, r.FinishedAt))
		}
		ctx := sp.AttachTo(tx)
		if obs.metrics != nil {
			obs.metrics.recordRunEnd(ctx, r)
		}
		took := r.FinishedAt.Sub(cmp.Or(r.StartedAt, r.FinishedAt))
		obs.k.Log.Log(ctx, level, "run ended", logAttributes(r, "status", r.Status, "code", CodeLabel(r.ErrorCode), "took", took, "usd", toDollars(r.Usage.Spend), "tokens", r.Usage.Total())...)
		sp.EndRun(r)
	})
}

// logAttributes returns the attributes of a log line about r.
func logAttributes(r heartbeat.Run, more ...any) []any {
	ids := []any{"company", r.CompanyID, "agent", r.AgentID, "run", r.ID}
	if !r.IssueID.IsZero() {
		ids = append(ids, "issue", r.IssueID)
	}
	return append(ids, more...)
}

// CodeLabel returns c if the engine defines it, since an adapter may fail with any text as its kind.
func CodeLabel(c heartbeat.Code) string {
	switch adapter.FailureKind(c) {
	case "", adapter.Passing, adapter.Quota, adapter.TurnLimit, adapter.OverAllowance, adapter.LostConversation:
	default:
		if policy.Message(c) == string(c) {
			return "_OTHER" // OpenTelemetry's name for the rest
		}
	}
	return string(c)
}

func toDollars(m core.Money) float64 { return float64(m) / float64(core.Dollar) }

// SpanFinder returns the span of a run that is live on this node.
type SpanFinder interface {
	FindRunSpan(core.RunID) (Span, bool)
}
