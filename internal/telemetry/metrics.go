package telemetry

import (
	"context"
	"errors"
	"time"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/metric"

	"github.com/paperclip/paperclip/budget"
	"github.com/paperclip/paperclip/heartbeat"
	"github.com/paperclip/paperclip/internal/kernel"
	"github.com/paperclip/paperclip/internal/policy"
)

// instrumentationScope is the engine's name as an instrumented library.
const instrumentationScope = "github.com/paperclip/paperclip"

// The attributes of metrics. Each has few values.
const (
	keyStatus    = attribute.Key("paperclip.run.status")
	keyError     = attribute.Key("error.type")
	keyAdapter   = attribute.Key("paperclip.adapter.type")
	keyTokenType = attribute.Key("paperclip.token.type")
)

// countTimeout is how long a collection waits for the store.
const countTimeout = 5 * time.Second

// metrics are an engine's instruments.
type metrics struct {
	meter                  metric.Meter
	queued, running        metric.Int64ObservableGauge
	latency, duration      metric.Float64Histogram
	ended                  metric.Int64Counter
	spend, spendReversed   metric.Float64Counter
	tokens, tokensReversed metric.Int64Counter
}

// Measure reports metrics to p. It is called while the engine is assembled.
func (obs *Observer) Measure(p metric.MeterProvider) error {
	meter := p.Meter(instrumentationScope)
	m := &metrics{meter: meter}
	about, unit := metric.WithDescription, metric.WithUnit
	var errs [9]error
	m.queued, errs[0] = meter.Int64ObservableGauge("paperclip.queue.depth", unit("{run}"), about("Runs that have yet to start, in the whole store."))
	m.running, errs[1] = meter.Int64ObservableGauge("paperclip.runs.running", unit("{run}"), about("Runs that are running, on any node."))
	m.latency, errs[2] = meter.Float64Histogram("paperclip.wake.latency", unit("s"), about("Time from when a run was due until it started."),
		metric.WithExplicitBucketBoundaries(.001, .005, .025, .1, .5, 1, 5, 15, 60, 300, 900, 3600))
	m.duration, errs[3] = meter.Float64Histogram("paperclip.run.duration", unit("s"), about("Time from a run's start to its end."),
		metric.WithExplicitBucketBoundaries(.1, 1, 5, 15, 30, 60, 120, 300, 600, 1200, 1800, 3600))
	m.ended, errs[4] = meter.Int64Counter("paperclip.runs.ended", unit("{run}"), about("Runs that have ended, also without starting."))
	m.spend, errs[5] = meter.Float64Counter("paperclip.spend", unit("{USD}"), about("US dollars booked in the ledger, billed or estimated."))
	m.spendReversed, errs[6] = meter.Float64Counter("paperclip.spend.reversed", unit("{USD}"), about("US dollars that corrections took back."))
	m.tokens, errs[7] = meter.Int64Counter("paperclip.tokens", unit("{token}"), about("Tokens booked in the ledger."))
	m.tokensReversed, errs[8] = meter.Int64Counter("paperclip.tokens.reversed", unit("{token}"), about("Tokens that corrections took back."))
	obs.metrics = m
	return errors.Join(errs[:]...)
}

// OnBooked counts a change to the ledger once it has committed. It requires [Observer.Measure].
func (obs *Observer) OnBooked(tx *kernel.Tx, f budget.Booked) error {
	tx.AfterCommit(func() { obs.metrics.recordCharge(tx, f.Amounts) })
	return nil
}

// recordCharge counts a change to the ledger. A counter cannot fall, so what is taken back has its own.
func (m *metrics) recordCharge(ctx context.Context, a budget.Amounts) {
	usd := toDollars(a.Spend)
	m.spend.Add(ctx, max(usd, 0))
	m.spendReversed.Add(ctx, max(-usd, 0))
	for typ, n := range map[string]int64{"input": a.Input, "cache_read": a.CacheRead, "cache_write": a.CacheWrite, "output": a.Output} {
		of := metric.WithAttributes(keyTokenType.String(typ))
		m.tokens.Add(ctx, max(n, 0), of)
		m.tokensReversed.Add(ctx, max(-n, 0), of)
	}
}

func (m *metrics) recordRunEnd(ctx context.Context, r heartbeat.Run) {
	of := []attribute.KeyValue{keyStatus.String(string(r.Status))}
	if !r.StartedAt.IsZero() {
		of = append(of, keyAdapter.String(r.AdapterType))
		m.duration.Record(ctx, max(r.FinishedAt.Sub(r.StartedAt), 0).Seconds(), metric.WithAttributes(of...))
	}
	if r.ErrorCode != "" {
		of = append(of, keyError.String(CodeLabel(r.ErrorCode)))
	}
	m.ended.Add(ctx, 1, metric.WithAttributes(of...))
}

// ObserveQueue has each collection count the store's live runs, until stop is called.
func (obs *Observer) ObserveQueue() (stop func() error, err error) {
	m := obs.metrics
	if m == nil {
		return func() error { return nil }, nil
	}
	registration, err := m.meter.RegisterCallback(func(ctx context.Context, o metric.Observer) error {
		ctx, cancel := context.WithTimeout(ctx, countTimeout)
		defer cancel()
		counts, err := obs.store.CountLiveRuns(ctx)
		if err != nil { // not returned, since that would cost the host its other metrics
			obs.k.Log.Warn("cannot count the live runs", "err", err)
			return nil
		}
		for _, status := range policy.PendingStatuses() {
			o.ObserveInt64(m.queued, counts[status], metric.WithAttributes(keyStatus.String(string(status))))
		}
		o.ObserveInt64(m.running, counts[heartbeat.Running])
		return nil
	}, m.queued, m.running)
	if err != nil {
		return nil, err
	}
	return registration.Unregister, nil
}
