package webhook_test

import (
	"bytes"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/paperclip/paperclip"
	"github.com/paperclip/paperclip/agent"
	"github.com/paperclip/paperclip/company/activity"
	"github.com/paperclip/paperclip/company/webhook"
	"github.com/paperclip/paperclip/core"
	"github.com/paperclip/paperclip/internal/testutil/testenv"
	"github.com/paperclip/paperclip/papercliptest"
)

func TestMain(m *testing.M) { testenv.Main(m) }

const token = "T0PSECRET"

type request struct {
	header http.Header
	body   []byte
}

// webhookFixture is an engine and an endpoint that it may call.
type webhookFixture struct {
	*papercliptest.Kit
	t      *testing.T
	server *httptest.Server
	logged bytes.Buffer

	mu         sync.Mutex
	requests   []request
	status     int
	retryAfter string
}

func newWebhookFixture(t *testing.T, store string) *webhookFixture {
	t.Parallel()
	r := &webhookFixture{t: t, status: http.StatusNoContent}
	r.server = httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
		body, _ := io.ReadAll(req.Body)
		r.mu.Lock()
		defer r.mu.Unlock()
		r.requests = append(r.requests, request{req.Header, body})
		w.Header().Set("Retry-After", r.retryAfter)
		w.Header().Set("Location", req.URL.Path)
		http.Error(w, req.URL.Path, r.status)
	}))
	t.Cleanup(r.server.Close)
	r.Kit = papercliptest.New(t, &paperclip.Config{
		Store: testenv.Open(t, store), AllowPrivate: []string{r.server.URL}, Logger: slog.New(slog.NewTextHandler(&r.logged, nil)),
	})
	return r
}

func forEachStore(t *testing.T, test func(*testing.T, *webhookFixture)) {
	for _, store := range testenv.Stores() {
		t.Run(store, func(t *testing.T) { test(t, newWebhookFixture(t, store)) })
	}
}

func (r *webhookFixture) setResponse(status int, retryAfter string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.status, r.retryAfter = status, retryAfter
}

func (r *webhookFixture) createWebhook(format webhook.Format, events ...string) webhook.Issued {
	return testenv.Must(r.Webhooks.Create(r.Ctx, webhook.Draft{CompanyID: r.Company.ID, URL: " " + r.server.URL + "/" + token + "\n", Format: format, Events: events}))(r.t)
}

func (r *webhookFixture) addNote(action string) {
	testenv.Must(r.Activity.Add(r.Ctx, activity.Note{CompanyID: r.Company.ID, Action: action, EntityType: "test", EntityID: "1"}))(r.t)
}

// takeRequests returns the requests since the last call.
func (r *webhookFixture) takeRequests() (requests []request) {
	r.Settle()
	r.mu.Lock()
	defer r.mu.Unlock()
	requests, r.requests = r.requests, nil
	return requests
}

func (r *webhookFixture) assertEventTypes(types ...string) {
	r.t.Helper()
	testenv.AssertSliceEqual(r.t, "events", testenv.Map(r.takeRequests(), func(req request) string { return decode[webhook.Payload](r.t, req).Type }), types...)
}

func (r *webhookFixture) listDeliveries(w webhook.Issued) []webhook.Delivery {
	return testenv.Must(r.Webhooks.Deliveries(r.Ctx, webhook.DeliveryQuery{WebhookID: w.ID}))(r.t)
}

func decode[T any](t *testing.T, req request) (v T) {
	testenv.Check(t, json.Unmarshal(req.body, &v))
	return v
}

func decodeSecret(t *testing.T, secret string) []byte {
	return testenv.Must(base64.StdEncoding.DecodeString(strings.TrimPrefix(secret, "whsec_")))(t)
}

func (req request) isSignedBy(t *testing.T, secret string) bool {
	want := webhook.Sign(decodeSecret(t, secret), req.header.Get("webhook-id"), req.header.Get("webhook-timestamp"), req.body)
	return slices.Contains(strings.Fields(req.header.Get("webhook-signature")), want)
}

func TestTheStandardWebhooksExample(t *testing.T) {
	got := webhook.Sign(decodeSecret(t, "MfKQ9r8GKYqrTwjUPD8ILPZIo2LaLaSw"), "msg_p5jXN8AQM9LWM0D4loKWxJek", "1614265330", []byte(`{"test": 2432232314}`))
	testenv.Equal(t, "signature", got, "v1,g0hM9SsE+OTPJTGt/tmIKtSyZlE3uFJELVlNIOLJ1OE=")
}

func TestRequestsAreSignedAcrossARestartAndARotation(t *testing.T) {
	forEachStore(t, func(t *testing.T, r *webhookFixture) {
		w := r.createWebhook("", "note.*")
		r.Interrupt()
		r.addNote("down")
		r.Restart()
		req := r.takeRequests()[0]
		p := decode[webhook.Payload](t, req)
		testenv.AssertSliceEqual(t, "type, id and time", []string{p.Type, req.header.Get("webhook-id"), req.header.Get("webhook-timestamp")},
			"note.down", p.Data.ID.String(), fmt.Sprint(r.Clock.Now().Unix()))
		rotated := testenv.Must(r.Webhooks.Rotate(r.Ctx, w.ID))(t)
		signers := func(req request) []bool {
			return []bool{req.isSignedBy(t, w.Secret), req.isSignedBy(t, rotated.Secret)}
		}
		testenv.AssertSliceEqual(t, "signers at first", signers(req), true, false)
		r.addNote("both")
		testenv.AssertSliceEqual(t, "signers after the rotation", signers(r.takeRequests()[0]), true, true)
		r.Advance(24 * time.Hour)
		r.addNote("new")
		testenv.AssertSliceEqual(t, "signers a day later", signers(r.takeRequests()[0]), false, true)
		testenv.Check(t, r.Webhooks.Delete(r.Ctx, w.ID))
		r.addNote("gone")
		r.assertEventTypes()
	})
}

func TestRetriesKeepOrderAndHonourRetryAfter(t *testing.T) {
	forEachStore(t, func(t *testing.T, r *webhookFixture) {
		w := r.createWebhook("", "note.*")
		r.setResponse(429, "600")
		r.addNote("a")
		r.addNote("b")
		r.assertEventTypes("note.a")
		r.setResponse(503, r.Clock.Now().Add(time.Hour).Format(http.TimeFormat))
		r.Advance(599 * time.Second)
		r.assertEventTypes()
		r.Advance(time.Second)
		r.assertEventTypes("note.a")
		r.setResponse(200, "")
		r.Advance(50*time.Minute - time.Second)
		r.assertEventTypes()
		r.Advance(time.Second)
		r.assertEventTypes("note.a", "note.b")
		testenv.AssertSliceEqual(t, "log", testenv.Map(r.listDeliveries(w), func(d webhook.Delivery) string { return fmt.Sprint(d.Attempt, d.Outcome, d.Status) }),
			"1delivered200", "3delivered200", "2failed503", "1failed429")
	})
}

func TestARejectedEventIsGivenUpSoon(t *testing.T) {
	r := newWebhookFixture(t, "memory")
	w := r.createWebhook("", "note.*")
	r.setResponse(400, "")
	r.addNote("a")
	r.addNote("b")
	r.Advance(65 * time.Second)
	r.assertEventTypes("note.a", "note.a", "note.a", "note.b")
	testenv.Equal(t, "outcome", r.listDeliveries(w)[1].Outcome, webhook.GivenUp)
}

func TestAWebhookThatIsGoneOrKeepsFailingIsDisabled(t *testing.T) {
	for status, c := range map[int]struct {
		requests int
		kept     []string
	}{410: {1, []string{"note.a", "note.b", "note.c", "note.d", "note.e"}}, 307: {40, []string{"note.d", "note.e"}}} {
		t.Run(fmt.Sprint(status), func(t *testing.T) {
			r := newWebhookFixture(t, "memory")
			w := r.createWebhook("", "note.*")
			r.setResponse(status, "")
			for _, name := range []string{"a", "b", "c", "d", "e"} {
				r.addNote(name)
			}
			r.Advance(10 * 24 * time.Hour)
			testenv.Equal(t, "requests", len(r.takeRequests()), c.requests)
			last := testenv.Must(r.Activity.List(r.Ctx, core.EventQuery{CompanyID: r.Company.ID, EntityID: w.ID.String()}))(t)[0]
			testenv.AssertContains(t, last.Action+string(last.Details), "webhook.disabled", fmt.Sprint(status))
			r.setResponse(200, "")
			testenv.Must(r.Webhooks.Update(r.Ctx, w.ID, webhook.Patch{Enabled: new(true)}))(t)
			r.assertEventTypes(c.kept...)
		})
	}
}

func TestTheLogIsBounded(t *testing.T) {
	r := newWebhookFixture(t, "memory")
	w := r.createWebhook("", "note.*")
	for range webhook.LogSize + 5 {
		r.addNote("a")
	}
	testenv.Equal(t, "requests", len(r.takeRequests()), webhook.LogSize+5)
	log := r.listDeliveries(w)
	testenv.AssertSliceEqual(t, "size, newest and oldest", []int64{int64(len(log)), log[0].Number, log[len(log)-1].Number}, webhook.LogSize, webhook.LogSize+5, 6)
}

func TestAPingIsSentOnceAndTheURLStaysSecret(t *testing.T) {
	r := newWebhookFixture(t, "memory")
	w := r.createWebhook("", "*")
	r.assertEventTypes("webhook.created")
	testenv.Equal(t, "ping", testenv.Must(r.Webhooks.Ping(r.Ctx, w.ID))(t).Outcome, webhook.Delivered)
	r.assertEventTypes("webhook.ping")
	r.setResponse(404, "")
	testenv.AssertContains(t, testenv.Must(r.Webhooks.Ping(r.Ctx, w.ID))(t).Error, "404 Not Found")
	unlisted := strings.Replace(r.server.URL, "http", "https", 1) + "/?" + token
	changed := testenv.Must(r.Webhooks.Update(r.Ctx, w.ID, webhook.Patch{URL: &unlisted}))(t)
	r.assertEventTypes("webhook.ping")
	testenv.AssertContains(t, r.listDeliveries(w)[0].Error, "private")
	testenv.AssertContains(t, r.logged.String(), "not delivered")
	audit := testenv.Must(r.Activity.List(r.Ctx, core.EventQuery{CompanyID: r.Company.ID}))(t)
	testenv.AssertJSONOmits(t, "what is shown", []any{changed, fmt.Sprint(changed), r.listDeliveries(w), audit, r.logged.String()}, token, w.Secret)
}

func TestInvalidWebhooksAreRejected(t *testing.T) {
	r := newWebhookFixture(t, "memory")
	good := r.server.URL + "/" + token
	for says, d := range map[string]webhook.Draft{
		"url must be like":  {URL: strings.TrimPrefix(good, "http://")},
		"url must be https": {URL: strings.Replace(good, "127.0.0.1", "localhost", 1)},
		"events.1":          {URL: good, Events: []string{"*", "approval"}},
		"events.0":          {URL: good, Events: []string{"*.created"}},
		"format":            {URL: good, Format: "irc"},
	} {
		d.CompanyID = r.Company.ID
		err := testenv.AssertErrorIs(r.Webhooks.Create(r.Ctx, d))(t, core.ErrInvalid)
		testenv.AssertContains(t, err, says)
		testenv.AssertJSONOmits(t, "the error", err.Error(), token)
	}
	_, asAgent := testenv.Poller(r.Kit, agent.Draft{Name: "CEO"})
	d := webhook.Draft{CompanyID: r.Company.ID, URL: good}
	testenv.AssertContains(t, testenv.AssertErrorIs(r.Webhooks.Create(asAgent, d))(t, core.ErrForbidden), "board")
	for range webhook.MaxWebhooks {
		r.createWebhook("")
	}
	testenv.AssertContains(t, testenv.AssertErrorIs(r.Webhooks.Create(r.Ctx, d))(t, core.ErrRule), "at most 50")
}
