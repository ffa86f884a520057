package httpagent_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"go.uber.org/goleak"

	"github.com/paperclip/paperclip/adapter"
	"github.com/paperclip/paperclip/adapter/httpagent"
	"github.com/paperclip/paperclip/core"
	"github.com/paperclip/paperclip/internal/testutil/adaptertest"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func newAdapter(t *testing.T, allow ...string) *httpagent.Adapter {
	a, err := httpagent.New(httpagent.Options{AllowPrivate: allow})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = a.Close() })
	return a
}

// startEndpoint serves handler, and returns an adapter that may call it.
func startEndpoint(t *testing.T, handler http.HandlerFunc) (*httpagent.Adapter, *httptest.Server) {
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	return newAdapter(t, server.URL), server
}

// runWithReply runs an agent whose endpoint gives one reply.
func runWithReply(t *testing.T, status int, retryAfter, body string) (adapter.Result, *adaptertest.Recorder, error) {
	a, server := startEndpoint(t, func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Retry-After", retryAfter)
		w.WriteHeader(status)
		fmt.Fprint(w, body)
	})
	req, rec := adaptertest.NewConfiguredRequest(t, a, httpagent.Config{URL: server.URL})
	result, err := a.Execute(t.Context(), req)
	return result, rec, err
}

func TestRequest(t *testing.T) {
	var got struct {
		AgentID, RunID, CompanyID, Prompt, Instructions, APIURL, RunToken, Team string

		Resume  json.RawMessage
		Context map[string]json.RawMessage
	}
	a, server := startEndpoint(t, func(_ http.ResponseWriter, r *http.Request) {
		if err := json.NewDecoder(r.Body).Decode(&got); err != nil || r.Method != http.MethodPut || r.Header.Get("X-Key") != "k" {
			t.Errorf("%s with %v: %v", r.Method, r.Header, err)
		}
	})
	req, _ := adaptertest.NewConfiguredRequest(t, a, httpagent.Config{
		URL: server.URL, Method: "PUT", Headers: map[string]string{"X-Key": "k"},
		PayloadTemplate: map[string]json.RawMessage{"team": adapter.JSON("ops"), "runId": adapter.JSON("forged")},
	})
	issue := adapter.Issue{ID: core.NewID[core.IssueID](), ProjectID: core.NewID[core.ProjectID](), Title: "Ship"}
	comments, approval := []core.CommentID{core.NewID[core.CommentID](), core.NewID[core.CommentID]()}, core.NewID[core.ApprovalID]()
	req.APIURL, req.Resume = "http://engine", json.RawMessage(`[1]`)
	req.Wake = adapter.Wake{
		Reason: "issue_commented", Source: "automation", Issue: issue, CheckedOut: true,
		CommentIDs: comments, Causes: []adapter.Cause{{ApprovalID: approval}, {CommentID: comments[1]}},
	}
	if _, err := a.Execute(t.Context(), req); err != nil {
		t.Fatal(err)
	}
	if got.AgentID != req.Agent.ID.String() || got.RunID != req.RunID.String() || got.CompanyID != req.CompanyID.String() ||
		got.Prompt != req.Prompt || got.Instructions != req.Instructions || got.APIURL != req.APIURL ||
		got.RunToken != req.Token || got.Team != "ops" || string(got.Resume) != "[1]" {
		t.Errorf("body = %+v", got)
	}
	for key, want := range map[string]any{
		"issueId": issue.ID, "taskId": issue.ID, "taskKey": issue.ID, "projectId": issue.ProjectID,
		"wakeReason": "issue_commented", "wakeSource": "automation", "approvalId": approval,
		"commentId": comments[1], "wakeCommentId": comments[1], "wakeCommentIds": comments,
		"paperclipHarnessCheckedOut": true, "paperclipTaskMarkdown": req.Prompt, "paperclipIssue": issue, "paperclipWake": req.Wake,
	} {
		if string(got.Context[key]) != string(adapter.JSON(want)) {
			t.Errorf("context.%s = %s", key, got.Context[key])
		}
	}
}

func TestReplyMayReport(t *testing.T) {
	for _, usage := range []string{`{"inputTokens":3,"costUsd":0.5}`, `[{"inputTokens":3},{"model":"b","costUsd":0.5}]`} {
		result, rec, err := runWithReply(t, 200, "", "\ufeff"+`{"ok":true,"summary":"done","resume":{"n":1},"usage":`+usage+"}\r\n")
		tokens, cost := (&adaptertest.Recorder{Usages: result.Usage}).Total()
		if err != nil || result.Summary != "done" || tokens.Input != 3 || cost != 50*core.Cent || string(rec.Saved[0]) != `{"n":1}` {
			t.Errorf("got %+v, %v, %v, %v, %q", result, err, tokens, cost, rec.Saved)
		}
	}
	result, _, err := runWithReply(t, 500, "", `{"usage":{"costUsd":0.5}}`)
	if _, cost := (&adaptertest.Recorder{Usages: result.Usage}).Total(); err == nil || cost != 50*core.Cent {
		t.Errorf("a failed run was charged %v: %v", cost, err)
	}
}

func TestOtherRepliesAreIgnored(t *testing.T) {
	for body, remark := range map[string]string{
		"": "", "<html>": "", "[1]": "", `{"summary":null,"usage":null}`: "",
		`{"summary":7}`: "must be a string", `{"usage":{"prompt_tokens":9}}`: "prompt_tokens",
		`{"summary":"` + strings.Repeat("x", 2<<20) + `"}`: "1 MiB",
	} {
		result, rec, err := runWithReply(t, 202, "", body)
		remarks := rec.Text(adapter.System)
		if err != nil || result.Summary != "" || len(result.Usage) > 0 || !strings.Contains(remarks, remark) || remark == "" && remarks != "" {
			t.Errorf("%.30q: got %v with remarks %q", body, err, remarks)
		}
	}
}

func TestStatuses(t *testing.T) {
	date := time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC)
	for _, tt := range []struct {
		status int
		retry  string
		want   adapter.Failure
	}{
		{401, "", adapter.Failure{Kind: adapter.Login}},
		{403, "", adapter.Failure{Kind: adapter.Login}},
		{429, "120", adapter.Failure{Kind: adapter.Quota, RetryAfter: 2 * time.Minute}},
		{429, date.Format(http.TimeFormat), adapter.Failure{Kind: adapter.Quota, RetryAt: date}},
		{429, "soon", adapter.Failure{Kind: adapter.Quota}},
		{503, "", adapter.Failure{Kind: adapter.Passing}},
		{308, "", adapter.Failure{Kind: adapter.Launch}},
	} {
		_, _, err := runWithReply(t, tt.status, tt.retry, "")
		if f := adaptertest.AssertFailure(t, err, tt.want.Kind, fmt.Sprint(tt.status)); f.RetryAfter != tt.want.RetryAfter || !f.RetryAt.Equal(tt.want.RetryAt) {
			t.Errorf("%d with %q: got %+v", tt.status, tt.retry, f)
		}
	}
}

func TestFailuresKeepSecrets(t *testing.T) {
	allowed, server := startEndpoint(t, func(w http.ResponseWriter, r *http.Request) {
		http.Error(w, r.URL.String()+r.Header.Get("X-Key"), http.StatusBadRequest)
	})
	fails := func(a *httpagent.Adapter, path string, kind adapter.FailureKind, text string) {
		t.Helper()
		url := strings.Replace(server.URL, "//", "//hunter2:hunter2@", 1) + path + "?key=hunter2"
		req, rec := adaptertest.NewConfiguredRequest(t, a, httpagent.Config{URL: url, Headers: map[string]string{"X-Key": "hunter2"}})
		_, err := a.Execute(t.Context(), req)
		adaptertest.AssertFailure(t, err, kind, text)
		if seen := fmt.Sprint(err, rec.Invocation, rec.Text(adapter.System)); strings.Contains(seen, "hunter2") {
			t.Errorf("a secret shows in %s", seen)
		}
	}
	fails(allowed, "/hook", adapter.Passing, "/hook answered 400")
	fails(allowed, "/%zz", adapter.Launch, "not a valid URL")
	fails(newAdapter(t), "/", adapter.Launch, "PAPERCLIP_HTTP_ADAPTER_PRIVATE_ENDPOINT_ALLOWLIST")
	allowed, server = startEndpoint(t, func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) })
	fails(allowed, "/", adapter.Passing, "calling "+server.URL)
}

func TestTimeoutAndCancel(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	a, server := startEndpoint(t, func(_ http.ResponseWriter, r *http.Request) {
		_, _ = io.Copy(io.Discard, r.Body)
		if r.URL.Path == "/cancel" {
			cancel()
		}
		<-r.Context().Done()
	})
	req, _ := adaptertest.NewConfiguredRequest(t, a, httpagent.Config{URL: server.URL, TimeoutMs: 10})
	_, err := a.Execute(ctx, req)
	adaptertest.AssertFailure(t, err, adapter.Timeout, "10 ms")
	req, _ = adaptertest.NewConfiguredRequest(t, a, httpagent.Config{URL: server.URL + "/cancel"})
	if _, err := a.Execute(ctx, req); !errors.Is(err, context.Canceled) {
		t.Errorf("got %v", err)
	}
}

func TestConfiguration(t *testing.T) {
	if _, err := httpagent.New(httpagent.Options{AllowPrivate: []string{"localhost:80"}}); err == nil {
		t.Error("a malformed origin was accepted")
	}
	for _, bad := range []string{
		`{}`, `{"url":"file:///x"}`, `{"url":"http://a","method":"GET"}`, `{"url":"http://a","timeoutMs":-1}`,
		`{"url":"http://a","headers":{"A":"b\r\nC: d"}}`, `{"url":"http://a","headers":{"A B":"c"}}`,
	} {
		if adaptertest.Validate(newAdapter(t), json.RawMessage(bad)) == nil {
			t.Errorf("%s was accepted", bad)
		}
	}
}
