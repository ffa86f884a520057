package main

import (
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/paperclip/paperclip"
	"github.com/paperclip/paperclip/core"
	"github.com/paperclip/paperclip/internal/testutil/pgtest"
	"github.com/paperclip/paperclip/internal/testutil/testenv"
)

func TestMain(m *testing.M) { testenv.Main(m) }

func TestAnOrderAndItsIssueAreOneTransaction(t *testing.T) {
	url, ctx := pgtest.URL(t), paperclip.WithActor(t.Context(), core.User(clerk))
	first := testenv.Must(open(t.Context(), url, "secret"))(t)
	testenv.Check(t, first.close())
	s := testenv.Must(open(t.Context(), url, "secret"))(t)
	defer func() { testenv.Check(t, s.close()) }()
	testenv.Equal(t, "the packer after a restart", s.packer.ID, first.packer.ID)
	want := func(status int, password, method, path string) string {
		t.Helper()
		req, res := httptest.NewRequest(method, path, nil), httptest.NewRecorder()
		req.SetBasicAuth(clerk, password)
		s.routes().ServeHTTP(res, req)
		testenv.Equal(t, res.Body.String(), res.Code, status)
		return res.Body.String()
	}

	want(401, "wrong", "PUT", "/orders/1001")
	want(422, "secret", "PUT", "/orders/"+strings.Repeat("9", 600)) // too long for a title
	for range 2 {
		testenv.Equal(t, "issue", want(200, "secret", "PUT", "/orders/1001"), "SHO-1\n")
	}
	var orders []string
	testenv.Check(t, s.db.NewRaw("SELECT number FROM orders").Scan(ctx, &orders))
	testenv.AssertSliceEqual(t, "orders", orders, "1001")

	testenv.Must(s.engine.Issues.Wait(ctx, testenv.Must(s.engine.Issues.Resolve(ctx, "SHO-1"))(t)))(t)
	want(401, "wrong", "GET", "/agents/api/issues/SHO-1")
	testenv.AssertContains(t, want(200, "secret", "GET", "/agents/api/issues/SHO-1"), `"status":"done"`, `"createdByUserId":"clerk"`)
}
