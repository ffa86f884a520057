// Host is a shop with its own router, login and Postgres database, and an engine inside.
// An order and the issue to ship it are committed in one transaction.
//
//	DATABASE_URL=postgres://... SHOP_PASSWORD=... go run ./examples/host
//	curl -u "clerk:$SHOP_PASSWORD" -X PUT http://127.0.0.1:8080/orders/1001
//	curl -u "clerk:$SHOP_PASSWORD" http://127.0.0.1:8080/agents/api/issues/SHO-1
package main

import (
	"context"
	"crypto/subtle"
	"database/sql"
	"errors"
	"fmt"
	"log"
	"net/http"
	"os"
	"time"

	"github.com/uptrace/bun"
	"github.com/uptrace/bun/dialect/pgdialect"
	"github.com/uptrace/bun/driver/pgdriver"

	"github.com/paperclip/paperclip"
	"github.com/paperclip/paperclip/adapter"
	"github.com/paperclip/paperclip/agent"
	"github.com/paperclip/paperclip/api"
	"github.com/paperclip/paperclip/company"
	"github.com/paperclip/paperclip/core"
	"github.com/paperclip/paperclip/issue"
	"github.com/paperclip/paperclip/store/postgres"
)

const clerk = "clerk"

type shop struct {
	password string
	db       *bun.DB
	store    *postgres.Store
	engine   *paperclip.Engine
	packer   agent.Agent
}

func main() {
	url, password := os.Getenv("DATABASE_URL"), os.Getenv("SHOP_PASSWORD")
	if url == "" || password == "" {
		log.Fatal("set DATABASE_URL and SHOP_PASSWORD")
	}
	s, err := open(context.Background(), url, password)
	if err != nil {
		log.Fatal(err)
	}
	server := &http.Server{Addr: "127.0.0.1:8080", Handler: s.routes(), ReadHeaderTimeout: 10 * time.Second}
	log.Fatal(errors.Join(server.ListenAndServe(), s.close()))
}

func open(ctx context.Context, url, password string) (_ *shop, err error) {
	s := &shop{password: password, db: bun.NewDB(sql.OpenDB(pgdriver.NewConnector(pgdriver.WithDSN(url))), pgdialect.New())}
	if _, err = s.db.ExecContext(ctx, "CREATE TABLE IF NOT EXISTS orders (number text PRIMARY KEY)"); err != nil {
		return nil, err
	}
	if s.store, err = postgres.New(ctx, s.db); err != nil { // its tables sit beside the shop's
		return nil, err
	}
	pack := adapter.Func("packer", func(context.Context, *adapter.Request) (adapter.Result, error) {
		return adapter.Result{Summary: "Packed and sent.", Done: true}, nil
	})
	if s.engine, err = paperclip.New(paperclip.Config{Store: s.store, Adapters: []paperclip.Adapter{pack}}); err != nil {
		return nil, err
	}
	if s.packer, err = s.staff(paperclip.WithActor(ctx, core.Operator(clerk))); err != nil {
		return nil, err
	}
	return s, s.engine.Start(ctx)
}

func (s *shop) close() error {
	return errors.Join(s.engine.Stop(context.Background()), s.store.Close(), s.db.Close())
}

// staff returns the packer. The first start founds the company, which the clerk then owns.
func (s *shop) staff(ctx context.Context) (agent.Agent, error) {
	companies, err := s.engine.Companies.List(ctx, core.Page[core.CompanyID]{Limit: 1})
	if err == nil && len(companies) == 0 {
		companies = make([]company.Company, 1)
		companies[0], err = s.engine.Companies.Create(ctx, company.Draft{Name: "Shop"})
	}
	if err != nil {
		return agent.Agent{}, err
	}
	hired, err := s.engine.Agents.Hire(ctx, agent.Hire{CompanyID: companies[0].ID, Name: "Packer", IdempotencyKey: "packer"})
	return hired.Agent, err
}

// login is the shop's own. The engine only learns who the person is.
func (s *shop) login(r *http.Request) (core.Actor, error) {
	user, password, _ := r.BasicAuth()
	if user != clerk || subtle.ConstantTimeCompare([]byte(password), []byte(s.password)) == 0 {
		return core.Actor{}, errors.New("wrong user or password")
	}
	return core.User(clerk), nil
}

func (s *shop) routes() http.Handler {
	mux := http.NewServeMux()
	mux.HandleFunc("PUT /orders/{number}", s.order)
	mux.Handle("/agents/api/", api.Handler(s.engine, &api.Options{Authenticate: s.login}))
	return mux
}

func (s *shop) order(w http.ResponseWriter, r *http.Request) {
	user, err := s.login(r)
	if err != nil {
		http.Error(w, err.Error(), http.StatusUnauthorized)
		return
	}
	var task issue.Created
	number := r.PathValue("number")
	err = s.db.RunInTx(paperclip.WithActor(r.Context(), user), nil, func(ctx context.Context, tx bun.Tx) (err error) {
		if _, err := tx.ExecContext(ctx, "INSERT INTO orders VALUES (?) ON CONFLICT DO NOTHING", number); err != nil {
			return err
		}
		// The packer is woken after the commit, and never after a rollback.
		task, err = s.engine.Issues.Create(s.store.Join(ctx, tx), issue.Draft{
			CompanyID: s.packer.CompanyID, Title: "Ship order " + number, AssigneeID: s.packer.ID, IdempotencyKey: number,
		})
		return err
	})
	switch {
	case core.IsRefusal(err):
		http.Error(w, err.Error(), http.StatusUnprocessableEntity)
	case err != nil:
		log.Print(err)
		http.Error(w, "try again later", http.StatusServiceUnavailable)
	default:
		_, _ = fmt.Fprintln(w, task.Identifier)
	}
}
