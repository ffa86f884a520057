//go:build unix

package codex_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/paperclip/paperclip/adapter"
	"github.com/paperclip/paperclip/adapter/codex"
	"github.com/paperclip/paperclip/internal/testutil/adaptertest"
	"github.com/paperclip/paperclip/internal/testutil/mockmodel"
)

func startMockModel(t *testing.T, model http.Handler) codex.Config {
	server := httptest.NewServer(model)
	t.Cleanup(server.Close)
	return newPinnedConfig(t, server.URL)
}

func TestAPlanLimitHasItsResetTime(t *testing.T) {
	for _, wait := range []time.Duration{10 * time.Minute, 50 * time.Hour} {
		reset := time.Now().Add(wait).Truncate(time.Second)
		req, _ := adaptertest.NewConfiguredRequest(t, codex.New(), startMockModel(t, http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
			w.WriteHeader(http.StatusTooManyRequests)
			_, _ = fmt.Fprintf(w, `{"error":{"type":"usage_limit_reached","plan_type":"plus","resets_at":%d}}`, reset.Unix())
		})))
		req.Env["TZ"] = "Asia/Tokyo"
		_, err := codex.New().Execute(t.Context(), req)
		if f := adaptertest.AssertFailure(t, err, adapter.Quota, "usage limit"); !f.RetryAt.Equal(reset.Truncate(time.Minute).Add(time.Minute)) {
			t.Errorf("%q gave %v, want just after %v", f.Message, f.RetryAt, reset)
		}
	}
}

// serveParentFirst delays a subagent's calls until the parent has made parentCallCount, so that
// the subagent cannot take a step of the script that is meant for the parent.
func serveParentFirst(model http.Handler, parentCallCount int64) http.Handler {
	var served atomic.Int64
	parentServed := make(chan struct{})
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		isSubagent := r.Header.Get("X-Openai-Subagent") != ""
		if isSubagent {
			select {
			case <-parentServed:
			case <-r.Context().Done():
			}
		}
		model.ServeHTTP(w, r)
		if !isSubagent && strings.HasSuffix(r.URL.Path, "/responses") && served.Add(1) == parentCallCount {
			close(parentServed)
		}
	})
}

func TestOptionsReachTheModelAndSubagentsAreCharged(t *testing.T) {
	model := mockmodel.NewServer(mockmodel.Script{Steps: []mockmodel.Step{
		{Tool: "spawn_agent", Args: map[string]any{"task_name": "helper", "message": "Help."}},
		{Tool: "wait_agent", Args: map[string]any{"timeout_ms": 10_000}},
		{Text: "Done."},
	}})
	cfg := startMockModel(t, serveParentFirst(model, 2))
	cfg.ModelReasoningEffort, cfg.Search, cfg.FastMode = "high", true, true
	cfg.ExtraArgs = append(cfg.ExtraArgs, "--strict-config", "--enable", "multi_agent_v2")
	cfg.Model = "gpt-5.5" // whose tools the mock can call by name
	req, rec := adaptertest.NewConfiguredRequest(t, codex.New(), cfg)
	delete(req.Env, "OPENAI_API_KEY") // a local server needs none
	if _, err := codex.New().Execute(t.Context(), req); err != nil {
		t.Fatal(err)
	}
	var bodies []string
	for _, r := range model.Requests() {
		if r.Kind == "model" {
			bodies = append(bodies, string(r.Body))
		}
	}
	if tokens, _ := rec.Total(); len(bodies) < 4 || tokens != expectedTokens(int64(len(bodies))) {
		t.Errorf("charged %+v for %d calls\n%s", tokens, len(bodies), rec.Text(adapter.Stdout))
	}
	for _, want := range []string{`"effort":"high"`, `"service_tier":"priority"`} {
		if !strings.Contains(bodies[0], want) {
			t.Errorf("the request lacks %s", want)
		}
	}
}
