package postgres_test

import (
	"context"
	"sync"
	"testing"
	"time"

	"github.com/paperclip/paperclip/core"
	"github.com/paperclip/paperclip/internal/testutil/pgtest"
	"github.com/paperclip/paperclip/internal/testutil/testenv"
)

func TestEveryCompanyInABurstIsNotifiedAfterItsCommit(t *testing.T) {
	url := pgtest.URL(t)
	db, busy := openStore(t, url), openStore(t, url)
	ctx, cancel := context.WithCancel(t.Context())
	var running sync.WaitGroup
	defer running.Wait()
	defer cancel()
	unheard := map[core.CompanyID]bool{}
	for range 300 {
		unheard[core.NewID[core.CompanyID]()] = true
	}
	notifications := make(chan core.CompanyID)
	var once sync.Once
	watching := make(chan struct{})
	running.Go(func() {
		busy.Watch(ctx, func(core.CompanyID) { once.Do(func() { close(watching) }) }) // only a store that watches paces itself
	})
	<-watching
	running.Go(func() {
		db.Watch(ctx, func(company core.CompanyID) {
			select {
			case notifications <- company:
			case <-ctx.Done():
			}
		})
	})
	for !(<-notifications).IsZero() { // other tests share the channel
		continue
	}
	for company := range unheard {
		running.Go(func() {
			err := busy.Update(ctx, company, func(ctx context.Context) error {
				busy.Append(ctx, core.Event{ID: core.NewID[core.ID[core.Event]](), Action: "tested", CreatedAt: time.Now()})
				return nil
			})
			if err != nil {
				t.Error(err)
			}
		})
	}
	for len(unheard) > 0 {
		if company := <-notifications; unheard[company] {
			testenv.Equal(t, "entries to read", len(testenv.Must(db.Events(ctx, core.EventQuery{CompanyID: company, Limit: 1}))(t)), 1)
			delete(unheard, company)
		}
	}
}
