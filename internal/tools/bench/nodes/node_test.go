package nodes

import (
	"cmp"
	"encoding/json"
	"log/slog"
	"math/rand/v2"
	"os"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/paperclip/paperclip/internal/testutil/testenv"
	"github.com/paperclip/paperclip/internal/tools/bench"
	"github.com/paperclip/paperclip/issue"
)

// serve is a node. It reads its order, and then numbers of issues to create.
// At zero it stops, and says how many runs it had.
func serve(t *testing.T) {
	hear, tell := json.NewDecoder(os.Stdin), json.NewEncoder(os.Stdout)
	var o order
	testenv.Check(t, hear.Decode(&o))
	var ran atomic.Int64
	c := config(bench.Connect(t, o.URL), func() { ran.Add(1) })
	c.MaxRuns, c.Logger = o.MaxRuns, slog.New(slog.NewTextHandler(os.Stderr, &slog.HandlerOptions{Level: slog.LevelWarn}))
	eng := bench.Start(t, c)
	first := rand.IntN(len(o.Drafts)) // or the nodes would go through the companies in step
	for {
		var issues int
		testenv.Check(t, cmp.Or(tell.Encode("waiting"), hear.Decode(&issues)))
		if issues == 0 {
			break
		}
		var created atomic.Int64
		var calling sync.WaitGroup
		for range o.Callers {
			calling.Go(func() {
				for i := int(created.Add(1)); i <= issues; i = int(created.Add(1)) {
					d := o.Drafts[(first+i)%len(o.Drafts)]
					if _, err := eng.Issues.Create(bench.Operator, issue.Draft{CompanyID: d.Company, Title: "Task", AssigneeID: d.Agent}); err != nil {
						t.Error(err)
					}
				}
			})
		}
		calling.Wait()
	}
	testenv.Check(t, cmp.Or(eng.Stop(bench.Operator), tell.Encode(ran.Load())))
}
