package bench

import (
	"context"
	"errors"
	"testing"

	"github.com/paperclip/paperclip"
	"github.com/paperclip/paperclip/adapter"
	"github.com/paperclip/paperclip/core"
	"github.com/paperclip/paperclip/internal/testutil/pgtest"
	"github.com/paperclip/paperclip/internal/testutil/testenv"
	"github.com/paperclip/paperclip/store/postgres"
)

// Operator acts as an operator.
var Operator = paperclip.WithActor(context.Background(), core.Operator("board"))

// Finished is the result of an agent that closes its issue with a comment, for a cent.
func Finished() adapter.Result {
	return adapter.Result{Summary: "Done.", Done: true, Usage: []adapter.Usage{{
		Provider: "test", Model: "test", Billing: core.BillingMetered, Tokens: core.Tokens{Input: 1000, Output: 100}, Cost: new(core.Cent),
	}}}
}

// Open returns an empty "postgres" or "sqlite" store with default durability, and the former's server.
func Open(t testing.TB, store string) (paperclip.Store, *pgtest.Server) {
	if store != "postgres" {
		return testenv.Open(t, store), nil
	}
	server := pgtest.Start(t)
	return Connect(t, server.URL(t)), server
}

// Connect opens a Postgres store, which the test's end closes.
func Connect(t testing.TB, url string) paperclip.Store {
	db := testenv.Must(postgres.Open(t.Context(), url))(t)
	t.Cleanup(func() { testenv.Check(t, db.Close()) })
	return db
}

// Start starts an engine, which the test's end stops without waiting for its runs.
func Start(t testing.TB, c paperclip.Config) *paperclip.Engine {
	eng := testenv.Must(paperclip.New(c))(t)
	testenv.Check(t, eng.Start(Operator))
	t.Cleanup(func() {
		if err := eng.Stop(t.Context()); !errors.Is(err, context.Canceled) {
			testenv.Check(t, err)
		}
	})
	return eng
}
