package api_test

import (
	"context"
	"encoding/json"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/paperclip/paperclip"
	"github.com/paperclip/paperclip/adapter"
	"github.com/paperclip/paperclip/api"
	"github.com/paperclip/paperclip/internal/testutil/testenv"
	"github.com/paperclip/paperclip/papercliptest"
	"github.com/paperclip/paperclip/plugin"
	"github.com/paperclip/paperclip/plugin/sdk"
)

func TestAPluginsWebhookTakesAnyBodyWithinLimitsAndAnswersJSON(t *testing.T) {
	p := sdk.New(sdk.Manifest{ID: "echo", Version: "1.0.0"})
	p.AddWebhook(sdk.WebhookSpec{Name: "in"}, func(_ context.Context, _ *sdk.Host, d sdk.Delivery) (sdk.Reply, error) {
		return sdk.Reply{Status: http.StatusAccepted, Body: adapter.JSON(string(d.Body) + d.Headers["cookie"])}, nil
	})
	kit := papercliptest.New(t, &paperclip.Config{Plugins: []plugin.InProcess{p}})
	testenv.Must(kit.Plugins.Enable(kit.Ctx, kit.Company.ID, "echo", nil))(t)
	address := testenv.Must(kit.Plugins.Extensions(kit.Ctx, kit.Company.ID, "echo"))(t).Webhooks[0].PublicID
	handler := api.Handler(kit.Engine, &api.Options{WebhookBurst: 2})
	post := func(address, body string, status int) *httptest.ResponseRecorder {
		t.Helper()
		req, res := httptest.NewRequest(http.MethodPost, "/api/plugin-webhooks/"+address, strings.NewReader(body)), httptest.NewRecorder()
		req.Header.Set("Cookie", "session=1")
		handler.ServeHTTP(res, req)
		testenv.Equal(t, res.Body.String(), res.Code, status)
		return res
	}
	res := post(address, "a=<b>", http.StatusAccepted)
	var echoed string
	testenv.Check(t, json.Unmarshal(res.Body.Bytes(), &echoed))
	testenv.Equal(t, "body", echoed, "a=<b>")
	testenv.AssertContains(t, res.Header().Get("Content-Type"), "application/json")
	post(address, strings.Repeat("a", api.MaxWebhookBody+1), http.StatusRequestEntityTooLarge)
	post(address, "", http.StatusTooManyRequests)
	post(strings.Repeat("0", 32), "", http.StatusNotFound)
}
