package openclaw_test

import (
	"cmp"
	"context"
	"crypto/ed25519"
	"crypto/x509"
	"encoding/base64"
	"encoding/json"
	"encoding/pem"
	"errors"
	"net/http"
	"net/http/httptest"
	"regexp"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/coder/websocket"

	"github.com/paperclip/paperclip/adapter"
	"github.com/paperclip/paperclip/adapter/openclaw"
	"github.com/paperclip/paperclip/core"
	"github.com/paperclip/paperclip/internal/testutil/adaptertest"
)

func newAdapter(t *testing.T, allowed ...string) *openclaw.Adapter {
	t.Helper()
	a, err := openclaw.New(openclaw.Options{AllowPrivate: allowed})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = a.Close() })
	return a
}

// params holds what the tests read of any request.
type params struct {
	Auth                                                  struct{ Token string }
	Device                                                struct{ PublicKey string }
	Scopes                                                []string
	Message, ExtraSystemPrompt, SessionKey, Thinking      string
	IdempotencyKey, RunID, ExpectedExistingSessionID, Key string
}

// replayGateway is a gateway that plays a recording, under the ids of its client.
type replayGateway struct {
	*openclaw.Adapter
	config openclaw.Config
	// session is what sessions.describe returns, and started is called for each run.
	session string
	started func()

	mu       sync.Mutex
	received map[string]params // by method
}

var recordedRun = regexp.MustCompile(`"runId":"([^"]+)"`)

func newReplayGateway(t *testing.T, recording string) *replayGateway {
	r := &replayGateway{received: map[string]params{}, started: func() {}}
	lines := strings.SplitN(recording, "\n", 3) // the challenge, the answer to connect and the run
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
		socket, err := websocket.Accept(w, req, nil)
		if err != nil {
			return
		}
		defer func() { _ = socket.CloseNow() }()
		writeFrame := func(frames string) {
			for line := range strings.Lines(frames) {
				_ = socket.Write(req.Context(), websocket.MessageText, []byte(line))
			}
		}
		var run string
		for writeFrame(lines[0]); ; {
			var call struct {
				ID, Method string
				Params     params
			}
			if _, data, err := socket.Read(req.Context()); err != nil || json.Unmarshal(data, &call) != nil {
				return
			}
			r.mu.Lock()
			r.received[call.Method] = call.Params
			r.mu.Unlock()
			switch call.Method {
			case "connect":
				writeFrame(lines[1])
			case "agent":
				run = call.ID
				frames := strings.ReplaceAll(lines[2], `"id":"2"`, `"id":"`+run+`"`)
				if m := recordedRun.FindStringSubmatch(frames); m != nil {
					frames = strings.ReplaceAll(frames, m[1], call.Params.IdempotencyKey)
				}
				writeFrame(frames)
				r.started()
			case "sessions.abort":
				writeFrame(`{"type":"res","id":"` + run + `","ok":true,"payload":{"status":"timeout","summary":"aborted"}}`)
				fallthrough
			default:
				writeFrame(`{"type":"res","id":"` + call.ID + `","ok":true,"payload":{"session":` + cmp.Or(r.session, "null") + `}}`)
			}
		}
	}))
	t.Cleanup(server.Close)
	r.Adapter, r.config.URL = newAdapter(t, server.URL), strings.Replace(server.URL, "http", "ws", 1)
	return r
}

func (r *replayGateway) receivedParams(method string) params {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.received[method]
}

func (r *replayGateway) run(t *testing.T, resume json.RawMessage) (adapter.Result, *adaptertest.Recorder, error) {
	req, rec := adaptertest.NewConfiguredRequest(t, r, r.config)
	req.Resume = resume
	result, err := r.Execute(t.Context(), req)
	return result, rec, err
}

func TestARunIsReported(t *testing.T) {
	r := newReplayGateway(t, adaptertest.ReadRecording(t, "tool-call"))
	r.config.PayloadTemplate = map[string]json.RawMessage{"thinking": adapter.JSON("low")}
	r.config.Env = map[string]adapter.EnvValue{"OPENCLAW_GATEWAY_TOKEN": {Value: "from-env"}, "OTHER": {Value: "stays-here"}}
	result, rec, err := r.run(t, nil)
	if err != nil || result.Summary != "All done." {
		t.Fatalf("got %+v, %v", result, err)
	}
	if tokens, cost := rec.Total(); tokens != (core.Tokens{Input: 2060, CacheRead: 800, Output: 114}) || cost != core.Dollars(0.00813) {
		t.Errorf("charged %+v and %v", tokens, cost)
	}
	if n := len(rec.Messages); n == 0 || rec.Messages[n-1] != "All done." {
		t.Errorf("said %q", rec.Messages)
	}
	if len(rec.Tools) != 1 || rec.Tools[0].Name != "exec" || !strings.Contains(rec.Tools[0].Input, "curl") || rec.Tools[0].Output != "pong" || rec.Tools[0].Failed {
		t.Errorf("tools: %+v", rec.Tools)
	}
	sent := r.receivedParams("agent")
	if system := sent.ExtraSystemPrompt; !strings.Contains(system, "Be brief.") || !strings.Contains(system, "PAPERCLIP_API_KEY=run-token") || strings.Contains(system, "stays-here") {
		t.Errorf("the system prompt is %q", system)
	}
	if strings.Contains(sent.Message+string(adapter.JSON(rec.Invocation))+string(rec.Saved[0]), "run-token") {
		t.Error("the run token is in the message or a record")
	}
	if sent.Thinking != "low" || r.receivedParams("connect").Auth.Token != "from-env" || r.receivedParams("sessions.abort").RunID != "" {
		t.Errorf("sent %+v", r.received)
	}
}

func TestStreamedUsageCountsOnceAndOnlyForThisRun(t *testing.T) {
	gatewayOutput := func(run, id string) string {
		return `{"type":"event","event":"session.message","payload":{"message":{"role":"assistant","provider":"mock","model":"m1",` +
			`"usage":{"input":1030,"output":57,"cacheRead":400,"cost":{"total":0.004065}},"__openclaw":{"runId":"` + run + `","id":"` + id + `"}}}}` + "\n"
	}
	recording := adaptertest.ReadRecording(t, "tool-call")
	run, last := recordedRun.FindStringSubmatch(recording)[1], strings.LastIndex(recording, `{"type":"res"`)
	_, rec, err := newReplayGateway(t, recording[:last]+gatewayOutput(run, "a")+gatewayOutput(run, "a")+gatewayOutput("another", "b")+recording[last:]).run(t, nil)
	if tokens, cost := rec.Total(); err != nil || len(rec.Usages) != 2 || tokens.Total() != 2974 || cost != core.Dollars(0.00813) {
		t.Errorf("got %+v, %v", rec.Usages, err)
	}
}

func TestTranscriptsGiveTheirResultAndUsage(t *testing.T) {
	recorded := func(name string, edits ...string) string {
		return strings.NewReplacer(edits...).Replace(adaptertest.ReadRecording(t, name))
	}
	for name, test := range map[string]struct {
		recording string
		kind      adapter.FailureKind
		text      string
	}{
		"prose about errors":  {recorded("tool-call", "All done.", "401 Unauthorized, rate_limit, context overflow"), "", ""},
		"an error under ok":   {recorded("tool-call", `"status":"ok"`, `"status":"error"`), adapter.Passing, "run failed"},
		"a full context":      {recorded("auth-failure", `"auth"`, `"context_overflow"`), adapter.Passing, "run failed"}, // as it was fresh
		"a model's 401":       {recorded("auth-failure"), adapter.Login, "HTTP 401"},
		"aborted by another":  {recorded("cancel"), adapter.Passing, "aborted"},
		"a wrong token":       {recorded("gateway-bad-token"), adapter.Login, "token mismatch"},
		"an unpaired device":  {recorded("gateway-bad-token", `"AUTH_TOKEN_MISMATCH"`, `"PAIRING_REQUIRED","requestId":"r1"`), adapter.Login, "openclaw devices approve r1"},
		"another protocol":    {recorded("protocol-mismatch"), adapter.Launch, "version 4"},
		"an unknown argument": {recorded("unknown-param"), adapter.Launch, "refused the run"},
	} {
		t.Run(name, func(t *testing.T) {
			if _, _, err := newReplayGateway(t, test.recording).run(t, nil); test.kind != "" {
				adaptertest.AssertFailure(t, err, test.kind, test.text)
			} else if err != nil {
				t.Error(err)
			}
		})
	}
}

func TestARateLimitEndsTheRunBeforeTheGatewayRetries(t *testing.T) {
	r := newReplayGateway(t, adaptertest.ReadRecording(t, "rate-limit"))
	_, _, err := r.run(t, nil)
	if f := adaptertest.AssertFailure(t, err, adapter.Quota, "Too Many Requests"); f.RetryAfter != time.Second {
		t.Errorf("RetryAfter is %v", f.RetryAfter)
	}
	if r.receivedParams("sessions.abort").RunID != r.receivedParams("agent").IdempotencyKey {
		t.Error("the run was not aborted")
	}
}

func TestCancellingAborts(t *testing.T) {
	untilAborted, _, _ := strings.Cut(adaptertest.ReadRecording(t, "cancel"), `{"type":"event","event":"chat"`)
	r := newReplayGateway(t, untilAborted)
	ctx, cancel := context.WithCancel(t.Context())
	r.started = cancel
	req, _ := adaptertest.NewConfiguredRequest(t, r, r.config)
	if _, err := r.Execute(ctx, req); !errors.Is(err, context.Canceled) || r.receivedParams("sessions.abort").RunID != r.receivedParams("agent").IdempotencyKey {
		t.Errorf("got %v after %+v", err, r.received)
	}
}

func TestConversationsAreResumedOrReplaced(t *testing.T) {
	const id = "b5aabd88-a237-4766-85fb-c5e8d0d4c1af"
	r := newReplayGateway(t, adaptertest.ReadRecording(t, "tool-call"))
	_, rec, _ := r.run(t, nil)
	state, first := rec.Saved[0], r.receivedParams("agent").SessionKey
	if _, _, err := r.run(t, nil); err != nil || r.receivedParams("agent").SessionKey == first {
		t.Errorf("a fresh conversation has the key %s again (%v)", first, err)
	}

	_, rec, err := r.run(t, state)
	adaptertest.AssertFailure(t, err, adapter.LostConversation, first)
	if len(rec.Saved) != 1 || rec.Saved[0] != nil {
		t.Errorf("saved %q", rec.Saved)
	}

	r.session = `{"sessionId":"` + id + `","status":"running"}`
	_, _, err = r.run(t, state)
	if sent := r.receivedParams("agent"); err != nil || sent.SessionKey != first || sent.ExpectedExistingSessionID != id || r.receivedParams("sessions.abort").Key != first {
		t.Errorf("got %v after %+v", err, r.received)
	}

	for _, cfg := range []openclaw.Config{{URL: "ws://127.0.0.1:1"}, {URL: r.config.URL, AgentID: "other"}, {URL: r.config.URL, SessionKeyStrategy: "run"}} {
		if _, ok := r.Conversation(&adapter.Request{Config: adapter.JSON(cfg)}, state); ok {
			t.Errorf("resumed under %+v", cfg)
		}
	}
	r.config.SessionKeyStrategy, r.config.AgentID = "fixed", "ops"
	if _, rec, err = r.run(t, nil); err != nil || r.receivedParams("agent").SessionKey != "agent:ops:paperclip" || len(rec.Saved) > 0 {
		t.Errorf("got %v after %+v", err, r.receivedParams("agent"))
	}
}

func TestTheDeviceKey(t *testing.T) {
	r := newReplayGateway(t, adaptertest.ReadRecording(t, "tool-call"))
	req, _ := adaptertest.NewConfiguredRequest(t, r, r.config)
	device := func() string {
		t.Helper()
		if _, err := r.Execute(t.Context(), req); err != nil {
			t.Fatal(err)
		}
		return r.receivedParams("connect").Device.PublicKey
	}
	if first := device(); first == "" || device() != first {
		t.Error("the key does not last")
	}
	public, key, _ := ed25519.GenerateKey(nil)
	der, _ := x509.MarshalPKCS8PrivateKey(key)
	text := string(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: der}))
	for _, typed := range []string{text, "\ufeff" + strings.ReplaceAll(text, "\n", "\r\n"), strings.ReplaceAll(text, "\n", `\n`), " " + strings.TrimSpace(text)} {
		req.Env["OPENCLAW_DEVICE_KEY"] = typed
		if device() != base64.RawURLEncoding.EncodeToString(public) {
			t.Errorf("%q is not used", typed)
		}
	}
	req.Env["OPENCLAW_DEVICE_KEY"] = "no key"
	_, err := r.Execute(t.Context(), req)
	adaptertest.AssertFailure(t, err, adapter.Launch, "devicePrivateKeyPem")
}

func TestOnlyListedPrivateOriginsAreDialled(t *testing.T) {
	r := newReplayGateway(t, adaptertest.ReadRecording(t, "tool-call"))
	for _, url := range []string{r.config.URL, strings.Replace(r.config.URL, "ws", "wss", 1)} {
		adaptertest.AssertFailure(t, newAdapter(t).Check(t.Context(), adapter.JSON(openclaw.Config{URL: url})), adapter.Launch, "AllowPrivate")
	}
	if err := newAdapter(t, r.config.URL).Check(t.Context(), adapter.JSON(r.config)); err != nil {
		t.Error(err)
	}
}

func TestConfiguration(t *testing.T) {
	a := newAdapter(t)
	for keys, field := range map[string]string{
		`"scopes":"operator.read, operator.write","role":"operator","autoPairOnFirstConnect":false,"waitTimeoutMs":5`: "",
		`"autoPairOnFirstConnect":true`:     "autoPairOnFirstConnect",
		`"claimedApiKeyPath":"key.json"`:    "claimedApiKeyPath",
		`"payloadTemplate":{"message":"x"}`: "payloadTemplate.message",
	} {
		config := json.RawMessage(`{"url":"wss://gateway.example",` + keys + `}`)
		if err := adaptertest.Validate(a, config); (err == nil) != (field == "") || err != nil && !strings.Contains(err.Error(), field) {
			t.Errorf("%s: %v", keys, err)
		}
	}
	if cfg, err := adapter.Decode[openclaw.Config](json.RawMessage(`{"scopes":"a, b"}`)); err != nil || strings.Join(cfg.Scopes, "|") != "a|b" {
		t.Errorf("got %q, %v", cfg.Scopes, err)
	}
	set, _ := adapter.NewSet([]adapter.Adapter{a})
	secrets := openclaw.Config{AuthToken: "hush", Password: "hush", DevicePrivateKeyPEM: "hush", Headers: map[string]string{"A": "hush"}}
	if shown := set.Redact(openclaw.Type, adapter.JSON(secrets)); strings.Contains(string(shown), "hush") {
		t.Errorf("shown as %s", shown)
	}
}
