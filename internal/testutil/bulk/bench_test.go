package bulk_test

import (
	"flag"
	"testing"
	"time"

	"github.com/paperclip/paperclip"
	"github.com/paperclip/paperclip/internal/testutil/bulk"
	"github.com/paperclip/paperclip/internal/testutil/testenv"
	pt "github.com/paperclip/paperclip/papercliptest"
)

var (
	companies = flag.Int("companies", 1, "companies for BenchmarkReads")
	agents    = flag.Int("agents", 20, "agents in all")
	issues    = flag.Int("issues", 1000, "issues in all, and as many runs")
)

// BenchmarkReads times each of a user's reads, in a history of the size that the flags give.
func BenchmarkReads(b *testing.B) {
	for _, name := range testenv.Stores() {
		b.Run(name, func(b *testing.B) {
			db, began := testenv.Open(b, name), time.Now()
			kit := pt.New(b, &paperclip.Config{Store: db})
			at := testenv.Must(bulk.Fill(kit.Ctx, kit.Engine, db, bulk.Size{Companies: *companies, Agents: *agents, Issues: *issues, Runs: *issues}))(b)
			b.Log("filled in", time.Since(began))
			for _, read := range bulk.Reads(kit.Ctx, kit.Engine, at) {
				b.Run(read.Name, func(b *testing.B) {
					testenv.Check(b, read.Call())
					for b.Loop() {
						testenv.Check(b, read.Call())
					}
				})
			}
		})
	}
}
