//go:build unix

package main

import (
	"encoding/json"
	"net/http"
	"strings"
	"testing"

	"github.com/paperclip/paperclip/internal/testutil/testenv"
)

func TestPrometheusScrapesTheServer(t *testing.T) {
	forEachStore(t, func(t *testing.T, s *installation) {
		g, r := newBarrier(t), s.serve("--metrics-listen", "127.0.0.1:0", "--log-format", "json")
		url := r.Stdout.Await(`Metrics at (\S+)\n`)
		scrape := func(want ...string) {
			t.Helper()
			_, page := sendRequest("GET", url, "", nil)
			testenv.AssertContains(t, string(page), want...)
		}
		r.assignToProcess(g.url)
		<-g.arrived
		scrape("paperclip_runs_running 1\n", `paperclip_queue_depth{paperclip_run_status="queued"} 0`, "go_goroutines",
			`paperclip_wake_latency_seconds_count{paperclip_adapter_type="process"} 1`)
		close(g.open)
		r.Stderr.Await("run ended")
		scrape("paperclip_runs_running 0\n", `paperclip_runs_ended_total{paperclip_adapter_type="process",paperclip_run_status="succeeded"} 1`, "paperclip_run_duration_seconds_bucket")
		company := "/companies/" + callAPI[[]record](r, "GET", "/companies", nil)[0].ID
		agent := callAPI[[]record](r, "GET", company+"/agents", nil)[0].ID
		callAPI[record](r, "POST", company+"/cost-events", object{"agentId": agent, "provider": "p", "model": "m", "costCents": 250, "outputTokens": 9})
		scrape("paperclip_spend_total 2.5\n", "paperclip_spend_reversed_total 0\n", `paperclip_tokens_total{paperclip_token_type="output"} 9`)
		status, _ := sendRequest("GET", strings.TrimSuffix(url, "/metrics")+"/api/health", "", nil)
		testenv.Equal(t, "status of the API on the metrics' port", status, http.StatusNotFound)
		r.stop()
		for line := range strings.Lines(r.Stderr.String()) {
			testenv.Equal(t, line+" is JSON", json.Valid([]byte(line)), true)
		}
	})
}

func TestMetricsAreOffByDefaultAndTheLogHasALevel(t *testing.T) {
	r := newInstallation(t).serve("--log-level", "warn", "--no-sandbox")
	r.stop()
	r.Stderr.Await("level=WARN")
	r.WantNo("Metrics at", "level=INFO")
}

func TestBadObservabilityFlagsAreNamed(t *testing.T) {
	for _, flag := range []string{"--log-level", "--log-format", "--metrics-listen"} {
		p := newInstallation(t).program(flag, "loud").Start()
		p.WantExit(1)
		testenv.AssertContains(t, p.Stderr.String(), flag)
	}
}
