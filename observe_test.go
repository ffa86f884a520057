package paperclip_test

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/codes"
	sdkmetric "go.opentelemetry.io/otel/sdk/metric"
	"go.opentelemetry.io/otel/sdk/metric/metricdata"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/sdk/trace/tracetest"
	"go.opentelemetry.io/otel/trace"

	"github.com/paperclip/paperclip"
	"github.com/paperclip/paperclip/adapter"
	"github.com/paperclip/paperclip/adapter/process"
	"github.com/paperclip/paperclip/adapter/sandbox"
	"github.com/paperclip/paperclip/agent"
	"github.com/paperclip/paperclip/budget"
	"github.com/paperclip/paperclip/company"
	"github.com/paperclip/paperclip/core"
	"github.com/paperclip/paperclip/heartbeat/workspace"
	"github.com/paperclip/paperclip/internal/testutil/testenv"
	"github.com/paperclip/paperclip/issue"
	pt "github.com/paperclip/paperclip/papercliptest"
)

func TestRootPackageImportsOnlyOpenTelemetrysAPI(t *testing.T) {
	deps := string(testenv.Must(exec.Command("go", "list", "-deps", ".").Output())(t))
	testenv.AssertContains(t, deps, "opentelemetry.io/otel/metric\n", "opentelemetry.io/otel/trace\n")
	testenv.AssertJSONOmits(t, "imports", deps, "opentelemetry.io/otel\n", "otel/internal/global", "otel/sdk", "otel/exporters", "prometheus")
}

// collect returns each series by its name and attribute values. Of a histogram it has the count and the sum.
func collect(t *testing.T, reader sdkmetric.Reader) map[string]float64 {
	var all metricdata.ResourceMetrics
	testenv.Check(t, reader.Collect(t.Context(), &all))
	series := map[string]float64{}
	for _, scope := range all.ScopeMetrics {
		for _, m := range scope.Metrics {
			put := func(suffix string, of attribute.Set, v float64) {
				values := testenv.Map(of.ToSlice(), func(kv attribute.KeyValue) string { return " " + kv.Value.AsString() })
				series[strings.TrimPrefix(m.Name, "paperclip.")+suffix+strings.Join(values, "")] = v
			}
			switch data := m.Data.(type) {
			case metricdata.Gauge[int64]:
				for _, p := range data.DataPoints {
					put("", p.Attributes, float64(p.Value))
				}
			case metricdata.Sum[int64]:
				for _, p := range data.DataPoints {
					put("", p.Attributes, float64(p.Value))
				}
			case metricdata.Sum[float64]:
				for _, p := range data.DataPoints {
					put("", p.Attributes, p.Value)
				}
			case metricdata.Histogram[float64]:
				for _, p := range data.DataPoints {
					put(".count", p.Attributes, float64(p.Count))
					put(".sum", p.Attributes, p.Sum)
				}
			}
		}
	}
	return series
}

func eachMeasured(t *testing.T, test func(t *testing.T, kit *pt.Kit, want func(map[string]float64))) {
	for _, name := range testenv.Stores() {
		t.Run(name, func(t *testing.T) {
			reader := sdkmetric.NewManualReader()
			kit := pt.New(t, &paperclip.Config{Store: testenv.Open(t, name), MaxRuns: 1, MeterProvider: sdkmetric.NewMeterProvider(sdkmetric.WithReader(reader))})
			test(t, kit, func(want map[string]float64) {
				t.Helper()
				kit.Settle()
				got := collect(t, reader)
				for series, v := range want {
					if have, ok := got[series]; !ok || have != v {
						t.Errorf("want %s = %v in %v", series, v, got)
					}
				}
			})
		})
	}
}

func TestMetricsFollowTheQueueAndTheRuns(t *testing.T) {
	eachMeasured(t, func(_ *testing.T, kit *pt.Kit, want func(map[string]float64)) {
		const typ = " " + pt.AdapterType
		kit.Assign(kit.Hire("Slow", pt.Steps(pt.Sleep(time.Minute), pt.Finish(""))), "First")
		kit.Settle()
		second := kit.Assign(kit.Hire("Odd", pt.Fail("a kind of its own", "no")), "Second")
		want(map[string]float64{"queue.depth queued": 1, "queue.depth scheduled_retry": 0, "runs.running": 1})
		kit.Advance(20 * time.Second)
		kit.Comment(second.ID, "This does not restart the wait.")
		kit.Advance(40 * time.Second)
		after := map[string]float64{
			"queue.depth queued": 0, "queue.depth scheduled_retry": 1, "runs.running": 0,
			"wake.latency.count" + typ: 2, "wake.latency.sum" + typ: 60, "run.duration.sum" + typ + " succeeded": 60,
			"runs.ended" + typ + " succeeded": 1, "runs.ended _OTHER" + typ + " failed": 1,
		}
		want(after)
		kit.Restart()
		want(after)
	})
}

func TestMetricsCountWhatTheLedgerCommits(t *testing.T) {
	eachMeasured(t, func(t *testing.T, kit *pt.Kit, want func(map[string]float64)) {
		total := func(cost core.Money) pt.Script {
			return pt.Use(adapter.Usage{Model: "m", Span: adapter.RunTotal, Tokens: core.Tokens{Input: 7, Output: 3}, Cost: &cost})
		}
		a := kit.Hire("Spender", pt.Steps(total(2*core.Dollar), total(2*core.Dollar), total(150*core.Cent), pt.Finish("")))
		kit.Assign(a, "Spend")
		booked := map[string]float64{"spend": 2, "spend.reversed": .5, "tokens input": 7, "tokens output": 3, "tokens.reversed input": 0}
		want(booked)
		board, undone := paperclip.WithActor(t.Context(), core.Operator("board")), errors.New("undone")
		report := budget.Draft{CompanyID: kit.Company.ID, AgentID: a.ID, Provider: "p", Model: "m", Cost: core.Dollar, IdempotencyKey: "once"}
		testenv.Equal(t, "error", errors.Is(kit.InTx(board, kit.Company.ID, func(ctx context.Context) error {
			testenv.Must(kit.Budgets.Report(ctx, report))(t)
			return undone
		}), undone), true)
		want(booked)
		testenv.Must(kit.Budgets.Report(board, report))(t)
		testenv.Must(kit.Budgets.Report(board, report))(t)
		want(map[string]float64{"spend": 3})
	})
}

func recordSpans() (*tracetest.SpanRecorder, trace.TracerProvider) {
	spans := tracetest.NewSpanRecorder()
	return spans, sdktrace.NewTracerProvider(sdktrace.WithSpanProcessor(spans))
}

func spanNamed(t *testing.T, spans *tracetest.SpanRecorder, name string) sdktrace.ReadOnlySpan {
	t.Helper()
	found := slices.DeleteFunc(spans.Ended(), func(s sdktrace.ReadOnlySpan) bool { return s.Name() != name })
	if len(found) != 1 {
		t.Fatalf("%d spans are named %s", len(found), name)
	}
	return found[0]
}

func TestATraceGoesFromTheWakeToTheEndOnAnotherNode(t *testing.T) {
	for _, name := range testenv.Stores() {
		t.Run(name, func(t *testing.T) {
			spans, provider := recordSpans()
			db := testenv.Open(t, name)
			kit := pt.New(t, &paperclip.Config{Store: db, TracerProvider: provider, Sandbox: sandbox.None()})
			caller := testenv.Must(paperclip.New(paperclip.Config{Store: db, Clock: kit.Clock}))(t) // never started, and without a provider
			a := kit.Hire("Traced", pt.Steps(pt.Sleep(time.Minute), func(turn *pt.Turn) error {
				_, own := provider.Tracer("agent").Start(turn, "thinking")
				own.End()
				turn.Report.ToolCall(adapter.ToolCall{Name: "Bash", Input: "private words", Failed: true, Duration: time.Second})
				return nil
			}, pt.Finish("private words")))
			ctx, request := provider.Tracer("host").Start(paperclip.WithActor(t.Context(), core.Operator("board")), "request")
			project := testenv.Must(kit.Projects.Create(ctx, company.ProjectDraft{CompanyID: kit.Company.ID, Name: "Site"}))(t)
			testenv.Must(kit.Workspaces.Create(ctx, project.ID, workspace.Settings{Dir: t.TempDir()}))(t)
			testenv.Must(caller.Issues.Create(ctx, issue.Draft{CompanyID: kit.Company.ID, Title: "Trace", AssigneeID: a.ID, ProjectID: project.ID}))(t)
			request.End()
			kit.Advance(time.Minute)
			for child, parent := range map[string]string{
				"paperclip.run": "request", "paperclip.wait": "paperclip.run", "paperclip.agent": "paperclip.run",
				"paperclip.workspace.open": "paperclip.run", "paperclip.workspace.close": "paperclip.run",
				"paperclip.tool": "paperclip.agent", "thinking": "paperclip.agent",
			} {
				s := spanNamed(t, spans, child)
				testenv.Equal(t, "parent of "+child, s.Parent().SpanID(), spanNamed(t, spans, parent).SpanContext().SpanID())
				testenv.Equal(t, "trace of "+child, s.SpanContext().TraceID(), request.SpanContext().TraceID())
				testenv.AssertJSONOmits(t, child, fmt.Sprint(s.Attributes(), s.Status(), s.Events()), "private words")
			}
			run, tool := spanNamed(t, spans, "paperclip.run"), spanNamed(t, spans, "paperclip.tool")
			testenv.Equal(t, "the run's time", run.EndTime().Sub(run.StartTime()), time.Minute)
			testenv.Equal(t, "the run's outcome is on it", slices.Contains(run.Attributes(), attribute.String("paperclip.run.status", "succeeded")), true)
			testenv.Equal(t, "the tool's time", tool.EndTime().Sub(tool.StartTime()), time.Second)
			testenv.Equal(t, "the tool's status", tool.Status().Code, codes.Error)
		})
	}
}

func TestAProcessGetsItsTraceparentOnlyIfRunsAreTraced(t *testing.T) {
	testenv.NeedShell(t)
	spans, provider := recordSpans()
	echoed := func(p trace.TracerProvider) string {
		kit := pt.New(t, &paperclip.Config{TracerProvider: p, Sandbox: sandbox.None(), Adapters: []paperclip.Adapter{process.New()}})
		config := adapter.JSON(process.Config{Command: "sh", Args: []string{"-c", `echo "<$TRACEPARENT>"; exit 1`}})
		a := kit.HireDraft(agent.Draft{Name: "Shell", AdapterType: process.Type, AdapterConfig: config}, nil)
		kit.Assign(a, "Echo")
		testenv.Check(t, kit.Runs.WaitIdle(t.Context()))
		run := testenv.Must(kit.Runs.Get(paperclip.WithActor(t.Context(), core.System()), kit.RunsOf(a)[0].ID))(t)
		testenv.Equal(t, "the wake's traceparent", run.Causes[0].Trace, "")
		return strings.TrimSpace(run.StdoutExcerpt)
	}
	testenv.Equal(t, "untraced", echoed(nil), "<>")
	got := echoed(provider)
	own := spanNamed(t, spans, "paperclip.agent").SpanContext()
	testenv.Equal(t, "traced", got, fmt.Sprintf("<00-%s-%s-%s>", own.TraceID(), own.SpanID(), own.TraceFlags()))
	testenv.Equal(t, "the run's status", spanNamed(t, spans, "paperclip.run").Status().Code, codes.Error)
}

func TestTheLogTellsOfANightWithoutAgentsWords(t *testing.T) {
	file := testenv.Must(os.Create(filepath.Join(t.TempDir(), "log")))(t)
	t.Cleanup(func() { testenv.Check(t, file.Close()) })
	kit := pt.New(t, &paperclip.Config{Logger: slog.New(slog.NewTextHandler(file, nil))})
	stuck := kit.Assign(kit.Hire("Locked out", pt.Fail(adapter.Login, "private words")), "private words")
	kit.Assign(kit.HireDraft(agent.Draft{Name: "Spender", MonthlyBudget: core.Dollar}, pt.Steps(pt.Say("private words"), pt.Spend(2*core.Dollar))), "Spend")
	kit.Settle()
	kit.Interrupt()
	log := string(testenv.Must(os.ReadFile(file.Name()))(t))
	testenv.AssertContains(t, log, `INFO msg="engine started"`, `INFO msg="run started"`, `WARN msg="run ended"`, "issue="+stuck.ID.String()+" status=failed code=login_required",
		`WARN msg="issue escalated"`, `WARN msg="budget stop"`, "usd=2", `INFO msg="engine stopped"`)
	testenv.AssertJSONOmits(t, "the log", log, "private words")
}

func TestARunThatNeverStartsIsTracedWithAllItsCallers(t *testing.T) {
	spans, provider := recordSpans()
	kit := pt.New(t, &paperclip.Config{TracerProvider: provider})
	a := kit.Hire("Idle", nil)
	kit.Interrupt()
	board := paperclip.WithActor(t.Context(), core.Operator("board"))
	first, assigning := provider.Tracer("host").Start(board, "assign")
	second, commenting := provider.Tracer("host").Start(board, "comment")
	is := testenv.Must(kit.Issues.Create(first, issue.Draft{CompanyID: kit.Company.ID, Title: "Never", AssigneeID: a.ID}))(t)
	testenv.Must(kit.Issues.Comment(second, is.ID, issue.CommentDraft{Body: "And this"}))(t)
	testenv.Must(kit.Runs.Cancel(board, kit.RunsOf(a)[0].ID))(t)
	run := spanNamed(t, spans, "paperclip.run")
	testenv.Equal(t, "parent", run.Parent().SpanID(), assigning.SpanContext().SpanID())
	testenv.AssertSliceEqual(t, "links", testenv.Map(run.Links(), func(l sdktrace.Link) trace.SpanID { return l.SpanContext.SpanID() }), commenting.SpanContext().SpanID())
	testenv.Equal(t, "the outcome is on it", slices.Contains(run.Attributes(), attribute.String("paperclip.run.status", "cancelled")), true)
}
