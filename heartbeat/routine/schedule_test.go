package routine_test

import (
	"context"
	"sync/atomic"
	"testing"
	"time"

	"github.com/paperclip/paperclip"
	"github.com/paperclip/paperclip/company"
	"github.com/paperclip/paperclip/core"
	"github.com/paperclip/paperclip/heartbeat/routine"
	"github.com/paperclip/paperclip/internal/testutil/testenv"
	"github.com/paperclip/paperclip/issue"
	pt "github.com/paperclip/paperclip/papercliptest"
)

const day = 24 * time.Hour

// createScheduledRoutine adds a routine whose issues are titled with the time that they are for.
func createScheduledRoutine(t *testing.T, kit *pt.Kit, expression, zone string, policy routine.CatchUp) routine.Routine {
	t.Helper()
	r := createRoutine(t, kit, routine.Template{Title: "{{timestamp}}", Concurrency: routine.AlwaysEnqueue, CatchUp: policy, CatchUpLimit: 2})
	testenv.Must(kit.Routines.AddTrigger(kit.Ctx, r.ID, newCronTrigger(expression, zone)))(t)
	return r
}

func assertTitles(t *testing.T, kit *pt.Kit, r routine.Routine, expected ...string) {
	t.Helper()
	testenv.AssertSliceEqual(t, "issues", testenv.Map(listIssues(t, kit, r), func(is issue.Summary) string { return is.Title }), expected...)
}

func TestSchedulesCatchUpAfterDowntime(t *testing.T) {
	testenv.Each(t, func(t *testing.T, kit *pt.Kit) {
		skips, catchesUp := createScheduledRoutine(t, kit, "0 * * * *", "UTC", ""), createScheduledRoutine(t, kit, "0 * * * *", "UTC", routine.EnqueueMissed)
		kit.Interrupt()
		kit.Clock.Advance(10*time.Hour + 30*time.Minute)
		testenv.Must(kit.Routines.UpdateTrigger(kit.Ctx, testenv.Must(kit.Routines.Triggers(kit.Ctx, routine.TriggerQuery{CompanyID: kit.Company.ID, RoutineID: catchesUp.ID}))(t)[0].ID,
			routine.TriggerPatch{Label: new("A new label loses nothing")}))(t)
		kit.Restart()
		kit.Advance(30 * time.Minute)
		assertTitles(t, kit, skips, "2030-01-07T20:00:00Z")
		assertTitles(t, kit, catchesUp, "2030-01-07T18:00:00Z", "2030-01-07T19:00:00Z", "2030-01-07T20:00:00Z")
	})
}

func TestUnpausingFiresNothingStale(t *testing.T) {
	testenv.Each(t, func(t *testing.T, kit *pt.Kit) {
		r := createScheduledRoutine(t, kit, "0 * * * *", "UTC", routine.EnqueueMissed)
		testenv.Must(kit.Routines.Update(kit.Ctx, r.ID, routine.Patch{Status: new(routine.Paused)}))(t)
		kit.Advance(150 * time.Minute)
		testenv.Must(kit.Routines.Update(kit.Ctx, r.ID, routine.Patch{Status: new(routine.Active)}))(t)
		testenv.Must(kit.Agents.Pause(kit.Ctx, r.AssigneeID))(t)
		kit.Advance(time.Hour)
		testenv.Must(kit.Agents.Resume(kit.Ctx, r.AssigneeID))(t)
		testenv.Must(kit.Companies.Update(kit.Ctx, r.CompanyID, company.Patch{Status: new(company.Paused)}))(t)
		kit.Advance(time.Hour)
		testenv.Must(kit.Companies.Update(kit.Ctx, r.CompanyID, company.Patch{Status: new(company.Active)}))(t)
		kit.Advance(time.Hour)
		assertTitles(t, kit, r, "2030-01-07T14:00:00Z")
		assertFiringStatuses(t, kit, r, routine.Skipped, routine.Skipped, routine.Completed)
	})
}

func TestSchedulesFollowClockChanges(t *testing.T) {
	for start, expected := range map[string]map[string][]string{
		"2030-03-09T05:00:00Z": {
			"30 1 * * *": {"2030-03-09T01:30:00-05:00", "2030-03-10T01:30:00-05:00", "2030-03-11T01:30:00-04:00"},
			"30 2 * * *": {"2030-03-09T02:30:00-05:00", "2030-03-10T03:30:00-04:00", "2030-03-11T02:30:00-04:00"},
			"0 9 * * *":  {"2030-03-09T09:00:00-05:00", "2030-03-10T09:00:00-04:00", "2030-03-11T09:00:00-04:00"},
		},
		"2030-11-02T04:00:00Z": {
			"30 1 * * *": {"2030-11-02T01:30:00-04:00", "2030-11-03T01:30:00-04:00", "2030-11-04T01:30:00-05:00"},
			"30 2 * * *": {"2030-11-02T02:30:00-04:00", "2030-11-03T02:30:00-05:00", "2030-11-04T02:30:00-05:00"},
			"0 9 * * *":  {"2030-11-02T09:00:00-04:00", "2030-11-03T09:00:00-05:00", "2030-11-04T09:00:00-05:00"},
		},
	} {
		t.Run(start[:10], func(t *testing.T) {
			testenv.Each(t, func(t *testing.T, kit *pt.Kit) {
				kit.Clock.Advance(testenv.Must(time.Parse(time.RFC3339, start))(t).Sub(kit.Clock.Now()))
				routines := map[string]routine.Routine{}
				for expression := range expected {
					routines[expression] = createScheduledRoutine(t, kit, expression, "America/New_York", "")
				}
				kit.Advance(3 * day)
				for expression, r := range routines {
					assertTitles(t, kit, r, expected[expression]...)
				}
			})
		})
	}
}

// crashingStore is a store that, once armed, fails the next write that fires a routine: before
// its commit or after it.
type crashingStore struct {
	paperclip.Store
	afterCommit bool
	armed       atomic.Pointer[routine.ID]
}

func (s *crashingStore) Update(ctx context.Context, id core.CompanyID, fn func(context.Context) error) error {
	r := s.armed.Load()
	if r == nil || s.InTx(ctx) {
		return s.Store.Update(ctx, id, fn)
	}
	var crash error
	err := s.Store.Update(ctx, id, func(ctx context.Context) error {
		if err := fn(ctx); err != nil {
			return err
		}
		fired, err := s.Firings().List(ctx, routine.FiringQuery{RoutineID: *r})
		if len(fired) > 0 && s.armed.CompareAndSwap(r, nil) {
			crash = core.ErrUnavailable
			if !s.afterCommit {
				return crash
			}
		}
		return err
	})
	if err != nil {
		return err
	}
	return crash
}

func TestWeeklyRoutineThroughRestartsAndACrash(t *testing.T) {
	for _, name := range testenv.Stores() {
		for when, afterCommit := range map[string]bool{"before the commit": false, "after the commit": true} {
			t.Run(name+" "+when, func(t *testing.T) {
				t.Parallel()
				db := &crashingStore{Store: testenv.Open(t, name), afterCommit: afterCommit}
				kit := pt.New(t, &paperclip.Config{Store: db})
				r := createScheduledRoutine(t, kit, "0 9 * * thu", "UTC", "")
				db.armed.Store(&r.ID)
				for range 7 {
					kit.Advance(day)
					kit.Restart()
				}
				testenv.Equal(t, "it crashed", db.armed.Load(), nil)
				assertTitles(t, kit, r, "2030-01-10T09:00:00Z")
				assertFiringStatuses(t, kit, r, routine.Completed)
			})
		}
	}
}
