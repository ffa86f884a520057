package scale

import (
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"testing"

	"github.com/paperclip/paperclip"
	"github.com/paperclip/paperclip/internal/testutil/bulk"
	"github.com/paperclip/paperclip/internal/testutil/pgtest"
	"github.com/paperclip/paperclip/internal/testutil/testenv"
	pt "github.com/paperclip/paperclip/papercliptest"
	"github.com/paperclip/paperclip/store/postgres"
	"github.com/paperclip/paperclip/store/sqlite"
)

var (
	dir       = flag.String("dir", "", "an absolute path at which the filled databases are kept for the next run")
	companies = flag.Int("companies", 1000, "companies in the large store, each with 10 agents, 1,000 issues and 1,000 runs")
	issues    = flag.Int("issues", 100_000, "issues, and as many runs, in the one large company")
	only      = flag.String("store", "", "postgres or sqlite, to leave out the other")
	fillOnly  = flag.Bool("fill", false, "fill the databases in -dir and measure nothing")
	rounds    = flag.Int("rounds", 7, "times that each call is made, of which the median counts")
	named     = flag.String("named", "", "time only the calls whose names hold this, and list each")
)

// shelf holds the databases of one kind of store.
type shelf struct {
	dir    string
	server *pgtest.Server // nil for SQLite
}

func openShelf(t *testing.T, store string) shelf {
	s := shelf{dir: t.TempDir()}
	var kept string
	if *dir != "" {
		testenv.Check(t, os.MkdirAll(*dir, 0o755)) // Postgres may run as another user
		kept = filepath.Join(*dir, store)
		s.dir = kept
	}
	if store == "postgres" {
		s.server = pgtest.StartIn(t, kept)
	}
	return s
}

// history is a started engine on a filled store.
type history struct {
	*pt.Kit
	at bulk.Landmarks
}

// history opens the database of a size, and fills it unless an earlier run has. The file of
// its landmarks is written last, so a fill that was cut short is refused.
func (s shelf) history(t *testing.T, size bulk.Size) (h history) {
	name := fmt.Sprintf("c%d_i%d", size.Companies, size.Issues)
	var db interface {
		paperclip.Store
		Close() error
	}
	if s.server != nil {
		db = testenv.Must(postgres.Open(t.Context(), s.server.Schema(t, name)))(t)
	} else {
		db = testenv.Must(sqlite.Open(t.Context(), filepath.Join(s.dir, name+".db")))(t)
	}
	t.Cleanup(func() { testenv.Check(t, db.Close()) })
	h.Kit = pt.New(t, &paperclip.Config{Store: db})
	file := filepath.Join(s.dir, name+".json")
	landmarks, err := os.ReadFile(file)
	if errors.Is(err, fs.ErrNotExist) {
		if len(testenv.Must(db.Heads(h.Ctx))(t)) > 2 { // the kit's company, and the instance's own log
			t.Fatalf("%s was left half full: remove %s", name, s.dir)
		}
		landmarks = testenv.Must(json.Marshal(testenv.Must(bulk.Fill(h.Ctx, h.Engine, db, size))(t)))(t)
		err = os.WriteFile(file, landmarks, 0o600)
	}
	testenv.Check(t, err)
	testenv.Check(t, json.Unmarshal(landmarks, &h.at))
	h.Company = testenv.Must(h.Companies.Get(h.Ctx, h.at.Company))(t)
	h.Settle()
	return h
}

// spread is the size of a store with so many ordinary companies.
func spread(companies int) bulk.Size {
	return bulk.Size{Companies: companies, Agents: 10 * companies, Issues: 1000 * companies, Runs: 1000 * companies}
}

// fewCompanies is how many the small store has.
func fewCompanies() int { return max(*companies/100, 1) }
