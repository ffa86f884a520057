package plugin_test

import (
	"context"
	"errors"
	"testing"
	"time"

	"github.com/paperclip/paperclip"
	"github.com/paperclip/paperclip/company"
	"github.com/paperclip/paperclip/core"
	"github.com/paperclip/paperclip/internal/testutil/pgtest"
	"github.com/paperclip/paperclip/internal/testutil/testenv"
	"github.com/paperclip/paperclip/papercliptest"
	"github.com/paperclip/paperclip/plugin"
	"github.com/paperclip/paperclip/plugin/sdk"
	"github.com/paperclip/paperclip/store/postgres"
)

// jobPlugin is a plugin with a job for each minute, which lasts until the test answers it.
type jobPlugin struct {
	*crashablePlugin
	fired   chan sdk.Firing
	answers chan error
}

func newJobPlugin() jobPlugin {
	k := jobPlugin{newCrashablePlugin(sdk.Manifest{}), make(chan sdk.Firing, 100), make(chan error)}
	k.AddJob(sdk.JobSpec{Name: "tick", Cron: "* * * * *"}, func(ctx context.Context, _ *sdk.Host, f sdk.Firing) error {
		k.fired <- f
		select {
		case err := <-k.answers:
			return err
		case <-ctx.Done():
			return ctx.Err()
		}
	})
	return k
}

// waitForJob returns the job once the attempt that end ends has been recorded.
func waitForJob(t *testing.T, kit *papercliptest.Kit, end func()) plugin.Job {
	t.Helper()
	ctx, cancel := context.WithTimeout(kit.Ctx, time.Minute)
	defer cancel()
	events := testenv.Must(kit.Activity.Subscribe(ctx, kit.Company.ID))(t)
	end()
	for e, err := range events {
		testenv.Check(t, err)
		if e.EntityType == "plugin" {
			break
		}
	}
	return getExtensions(t, kit).Jobs[0]
}

func TestAJobNeitherOverlapsNorBurstsNorHoldsTheCompany(t *testing.T) {
	onEachStore(t, func(t *testing.T, store paperclip.Store) {
		k := newJobPlugin()
		kit := k.enabledOn(t, store)
		start := kit.Clock.Now()
		kit.Advance(5 * time.Minute)
		first := receiveOrFail(t, k.fired)
		testenv.Equal(t, "due", first.ScheduledAt.Sub(start), time.Minute)
		is := kit.Assign(kit.Hire("Busy", papercliptest.Finish("Done.")), "Work")
		kit.Settle()
		testenv.Equal(t, "an issue meanwhile", string(kit.Issue(is.ID).Status), "done")
		j := waitForJob(t, kit, func() { k.answers <- errors.New("no luck") })
		testenv.Equal(t, "status", j.Status, plugin.JobFailed)
		testenv.AssertContains(t, j.Error, "no luck")
		testenv.Equal(t, "next", j.NextAt.Sub(start), 6*time.Minute)

		kit.Interrupt()
		kit.Clock.Advance(3 * time.Hour)
		kit.Restart()
		kit.Settle()
		testenv.Equal(t, "a new id", receiveOrFail(t, k.fired).ID != first.ID, true)
		j = waitForJob(t, kit, func() { k.answers <- nil })
		testenv.Equal(t, "status", j.Status, plugin.JobSucceeded)
		testenv.Equal(t, "next after downtime", j.NextAt.Sub(kit.Clock.Now()), time.Minute)

		testenv.Must(kit.Companies.Update(kit.Ctx, kit.Company.ID, company.Patch{Status: new(company.Paused)}))(t)
		kit.Advance(10 * time.Minute)
		testenv.Equal(t, "while paused", getExtensions(t, kit).Jobs[0].ScheduledAt.Sub(j.ScheduledAt), 0)
		testenv.Equal(t, "other firings", len(k.fired), 0)
	})
}

func TestAFiringSurvivesACrashAStopAndAHang(t *testing.T) {
	k := newJobPlugin()
	kit := k.enabledOn(t, nil)
	kit.Advance(time.Minute)
	first := receiveOrFail(t, k.fired)
	again := func(j plugin.Job, why string) {
		t.Helper()
		testenv.Equal(t, "status", j.Status, plugin.JobRetrying)
		testenv.AssertContains(t, j.Error, why)
		kit.Advance(j.NextAt.Sub(kit.Clock.Now()))
		testenv.Equal(t, "the firing", receiveOrFail(t, k.fired), first)
	}
	again(waitForJob(t, kit, k.crash), "failed")
	kit.Restart()
	again(getExtensions(t, kit).Jobs[0], "stopped")
	again(waitForJob(t, kit, func() { kit.Advance(10 * time.Minute) }), "took over")
	testenv.Equal(t, "status", waitForJob(t, kit, func() { k.answers <- nil }).Status, plugin.JobSucceeded)
}

func TestAJobFiresOnceAcrossNodesAndSurvivesANodeFailure(t *testing.T) {
	url, k := pgtest.URL(t), newJobPlugin()
	open := func() *postgres.Store {
		db := testenv.Must(postgres.Open(t.Context(), url))(t)
		t.Cleanup(func() { _ = db.Close() }) // the test may have closed it
		return db
	}
	kit := k.enabledOn(t, open())
	node := func(db paperclip.Store) *paperclip.Engine {
		eng := testenv.Must(paperclip.New(paperclip.Config{Store: db, Clock: kit.Clock, DataDir: t.TempDir(), MasterKey: make([]byte, paperclip.MasterKeySize), Plugins: []plugin.InProcess{k}}))(t)
		testenv.Check(t, eng.Start(kit.Ctx))
		return eng
	}
	db := open()
	other := node(db)
	for range 5 {
		kit.Advance(time.Minute)
		testenv.Check(t, other.Runs.WaitIdle(kit.Ctx))
		testenv.Equal(t, "due", receiveOrFail(t, k.fired).ScheduledAt.Sub(kit.Clock.Now()), 0)
		testenv.Equal(t, "attempts", waitForJob(t, kit, func() { k.answers <- nil }).Attempts, 1)
	}
	testenv.Equal(t, "other firings", len(k.fired), 0)

	kit.Interrupt()
	kit.Clock.Advance(time.Minute)
	lost := receiveOrFail(t, k.fired)
	testenv.Check(t, db.Close()) // so that it stores no outcome
	if err := other.Stop(kit.Ctx); err != nil && !errors.Is(err, core.ErrUnavailable) {
		t.Fatal(err)
	}
	kit.Restart()
	testenv.Equal(t, "status", getExtensions(t, kit).Jobs[0].Status, plugin.JobRunning)
	kit.Advance(12 * time.Minute)
	testenv.Equal(t, "the firing", receiveOrFail(t, k.fired), lost)
}
