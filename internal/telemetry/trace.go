package telemetry

import (
	"context"
	"time"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/codes"
	"go.opentelemetry.io/otel/propagation"
	"go.opentelemetry.io/otel/trace"

	"github.com/paperclip/paperclip/heartbeat"
	"github.com/paperclip/paperclip/internal/policy"
)

// traceHeader is the W3C name of a span's reference.
const traceHeader = "traceparent"

// Trace reports traces to p. It is called while the engine is assembled.
func (obs *Observer) Trace(p trace.TracerProvider) { obs.tracer = p.Tracer(instrumentationScope) }

// Traceparent returns the reference to ctx's span, or "" if it has none.
func Traceparent(ctx context.Context) string {
	if !trace.SpanContextFromContext(ctx).IsValid() {
		return ""
	}
	carrier := propagation.MapCarrier{}
	propagation.TraceContext{}.Inject(ctx, carrier)
	return carrier[traceHeader]
}

// Span is a part of a run's trace, timed by the engine's clock. The zero span does nothing.
type Span struct {
	observer *Observer
	otel     trace.Span
}

// traceRun begins the span of a run that has left the queue, and adds its wait. It continues
// the trace of the run's first cause that has one, and links to those of the others.
func (obs *Observer) traceRun(r heartbeat.Run, left time.Time) Span {
	if obs.tracer == nil {
		return Span{}
	}
	var parent trace.SpanContext
	var links []trace.Link
	for _, c := range r.Causes {
		caller := trace.SpanContextFromContext(propagation.TraceContext{}.Extract(context.Background(), propagation.MapCarrier{traceHeader: c.Trace}))
		if !parent.IsValid() {
			parent = caller
		} else if caller.IsValid() && !caller.Equal(parent) {
			links = append(links, trace.Link{SpanContext: caller})
		}
	}
	of := []attribute.KeyValue{
		attribute.Stringer("paperclip.company.id", r.CompanyID), attribute.Stringer("paperclip.agent.id", r.AgentID),
		attribute.Stringer("paperclip.run.id", r.ID), attribute.String("paperclip.wake.source", string(r.Source)),
	}
	if !r.IssueID.IsZero() {
		of = append(of, attribute.Stringer("paperclip.issue.id", r.IssueID))
	}
	if !r.StartedAt.IsZero() {
		of = append(of, attribute.Stringer("paperclip.node.id", r.NodeID), keyAdapter.String(r.AdapterType))
	}
	_, started := obs.tracer.Start(trace.ContextWithSpanContext(context.Background(), parent), "paperclip.run",
		trace.WithSpanKind(trace.SpanKindConsumer), trace.WithTimestamp(r.CreatedAt), trace.WithLinks(links...), trace.WithAttributes(of...))
	run := Span{obs, started}
	run.startChildAt("paperclip.wait", r.CreatedAt).otel.End(trace.WithTimestamp(left))
	return run
}

// AttachTo returns ctx with the span as its current one.
func (p Span) AttachTo(ctx context.Context) context.Context {
	if p.otel == nil {
		return ctx
	}
	return trace.ContextWithSpan(ctx, p.otel)
}

// StartChild begins a span under p.
func (p Span) StartChild(name string) Span {
	if p.otel == nil {
		return p
	}
	return p.startChildAt(name, p.observer.k.Now())
}

func (p Span) startChildAt(name string, start time.Time, of ...attribute.KeyValue) Span {
	_, p.otel = p.observer.tracer.Start(p.AttachTo(context.Background()), name, trace.WithTimestamp(start), trace.WithAttributes(of...))
	return p
}

// End ends the span now. It gets no error's text, which may be an agent's.
func (p Span) End(failed bool) {
	if p.otel == nil {
		return
	}
	if failed {
		p.otel.SetStatus(codes.Error, "")
	}
	p.otel.End(trace.WithTimestamp(p.observer.k.Now()))
}

// RecordToolCall adds a tool call that has just ended.
func (p Span) RecordToolCall(c heartbeat.ToolCall) {
	if p.otel != nil {
		start := p.observer.k.Now().Add(-time.Duration(max(c.DurationMS, 0)) * time.Millisecond)
		p.startChildAt("paperclip.tool", start, attribute.String("gen_ai.tool.name", c.Name)).End(c.Failed)
	}
}

// EndRun ends the span of a run with its outcome.
func (p Span) EndRun(r heartbeat.Run) {
	if p.otel == nil {
		return
	}
	p.otel.SetAttributes(keyStatus.String(string(r.Status)), attribute.Float64("paperclip.spend", toDollars(r.Usage.Spend)), attribute.Int64("paperclip.tokens", r.Usage.Total()))
	if r.ErrorCode != "" {
		p.otel.SetAttributes(keyError.String(CodeLabel(r.ErrorCode)))
	}
	p.End(policy.IsFailure(r.Status))
}
