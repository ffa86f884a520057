package heartbeat_test

import (
	"context"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/paperclip/paperclip"
	"github.com/paperclip/paperclip/agent"
	"github.com/paperclip/paperclip/core"
	"github.com/paperclip/paperclip/heartbeat"
	"github.com/paperclip/paperclip/internal/testutil/testenv"
	pt "github.com/paperclip/paperclip/papercliptest"
)

// startHolderAndObserver returns a cluster whose node a has a live run of the returned agent.
func startHolderAndObserver(t *testing.T, storeName string, holder, observer paperclip.Config) (cluster, agent.Agent) {
	db := testenv.Open(t, storeName)
	a := startNode(t, db, holder)
	cto := a.Hire("CTO", pt.Hang())
	a.Assign(cto, "Work")
	a.Settle()
	observer.Clock = a.Clock
	c := cluster{t, a, startNode(t, db, observer)}
	c.b.Script(cto.ID, pt.Finish("By b."))
	return c, cto
}

// assertTakeoverAfter disconnects node a, and requires that b takes over after lease and not before.
func (c cluster) assertTakeoverAfter(lease time.Duration, holder agent.Agent) {
	c.t.Helper()
	c.a.link.down.Store(true)
	c.advance(lease - time.Second)
	testenv.AssertSliceEqual(c.t, "runs within the lease", c.b.listOutcomes(holder), "running")
	c.advance(2 * time.Second)
	testenv.AssertSliceEqual(c.t, "runs after the lease", c.b.listOutcomes(holder), "failed process_lost", "succeeded")
}

func TestALeaseLastsForItsHoldersDuration(t *testing.T) {
	for _, storeName := range testenv.Stores() {
		t.Run(storeName, func(t *testing.T) {
			t.Parallel()
			c, cto := startHolderAndObserver(t, storeName, paperclip.Config{}, paperclip.Config{Lease: 2 * time.Second})
			c.advance(heartbeat.DefaultLease + time.Second)
			testenv.AssertSliceEqual(t, "runs of a healthy default node", c.b.listOutcomes(cto), "running")

			c, cto = startHolderAndObserver(t, storeName, paperclip.Config{Lease: 4 * time.Second}, paperclip.Config{Lease: time.Hour, Poll: time.Hour})
			c.assertTakeoverAfter(4*time.Second, cto)
		})
	}
}

func TestALeaseHasItsDurationBeforeItsFirstRenewal(t *testing.T) {
	t.Parallel()
	const lease = 2 * heartbeat.DefaultLease
	db := testenv.Open(t, "memory")
	a := startNode(t, db, paperclip.Config{Lease: lease})
	started := make(chan struct{})
	cto := a.Hire("CTO", func(turn *pt.Turn) error {
		close(started)
		return pt.Hang()(turn)
	})
	a.Assign(cto, "Work") // no scan follows, since the clock stands still
	<-started
	a.link.down.Store(true)
	c := cluster{t, a, startNode(t, db, paperclip.Config{Lease: 2 * time.Second, Clock: a.Clock})}
	c.b.Script(cto.ID, pt.Finish("By b."))
	c.assertTakeoverAfter(lease, cto)
}

func TestALeaseWithoutADurationLastsAtLeastTheDefault(t *testing.T) {
	t.Parallel()
	for observerLease, expected := range map[time.Duration]time.Duration{2 * time.Second: heartbeat.DefaultLease, 30 * time.Second: 30 * time.Second} {
		c, cto := startHolderAndObserver(t, "memory", paperclip.Config{Lease: 4 * time.Second}, paperclip.Config{Lease: observerLease})
		leases, holder := c.b.link.Leases(), c.a.RunsOf(cto)[0].NodeID
		testenv.Check(t, c.b.link.Update(t.Context(), core.CompanyID{}, func(ctx context.Context) error {
			lease, err := leases.Get(ctx, holder)
			lease.Duration, lease.Beats = 0, lease.Beats+1
			leases.Put(ctx, lease)
			return err
		}))
		c.assertTakeoverAfter(expected, cto)
	}
}

func TestATakeoverKeepsTheScratchDirectoryOfALiveNode(t *testing.T) {
	t.Parallel()
	config := paperclip.Config{DataDir: t.TempDir(), Lease: 4 * time.Second}
	c, cto := startHolderAndObserver(t, "memory", config, config)
	scratch := filepath.Join(config.DataDir, "companies", cto.CompanyID.String(), "agents", cto.ID.String(), "runs", c.a.RunsOf(cto)[0].ID.String())
	testenv.Check(t, os.MkdirAll(scratch, 0o700))
	c.assertTakeoverAfter(config.Lease, cto)
	testenv.Must(os.Stat(scratch))(t)
}
