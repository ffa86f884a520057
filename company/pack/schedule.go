package pack

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/paperclip/paperclip/heartbeat/routine"
)

// readSchedule turns the format's older form of recurrence into a cron trigger.
func (t *Task) readSchedule() error {
	raw := t.takeExtra("schedule")
	var s struct {
		Timezone, StartsAt string
		Recurrence         *struct {
			Frequency         string
			Interval          int
			Weekdays          []string
			MonthDays, Months []int
			Time              struct{ Hour, Minute *int }
			Until, Count      json.RawMessage
		}
	}
	fail := func(why string) error {
		return errInvalidPackage("%s: the schedule %s; give the task a cronExpression under routines in %s instead", t.Path, why, SettingsFile)
	}
	if raw != nil && json.Unmarshal(raw, &s) != nil {
		return fail("is not a timezone, a startsAt and a recurrence")
	}
	r := s.Recurrence
	if r == nil {
		if raw != nil {
			t.Extra["schedule"] = raw
		}
		return nil
	}
	start, unknown := time.Parse(time.RFC3339, s.StartsAt)
	if zone, err := time.LoadLocation(s.Timezone); err == nil && unknown == nil {
		start = start.In(zone)
	}
	join := func(list []int, otherwise int) string {
		if len(list) == 0 {
			list = []int{otherwise}
		}
		return strings.ReplaceAll(strings.Trim(fmt.Sprint(list), "[]"), " ", ",")
	}
	var days []int
	for _, name := range r.Weekdays {
		day := slices.IndexFunc([]string{"sun", "mon", "tue", "wed", "thu", "fri", "sat"}, func(d string) bool { return strings.HasPrefix(strings.ToLower(name), d) })
		days = append(days, day)
		if day < 0 {
			return fail(fmt.Sprintf("has the weekday %.40q", name))
		}
	}
	minute, hour := *cmp.Or(r.Time.Minute, new(start.Minute())), *cmp.Or(r.Time.Hour, new(start.Hour()))
	var cron string
	switch every, frequency := max(r.Interval, 1), strings.ToLower(r.Frequency); {
	case r.Until != nil || r.Count != nil:
		return fail("has an end")
	case frequency == "hourly" && 24%every == 0:
		cron = fmt.Sprintf("%d */%d * * *", minute, every)
	case every > 1:
		return fail("has an interval that cron cannot keep")
	case unknown != nil && r.Time.Hour == nil:
		return fail("has no time of day")
	case frequency == "daily" && len(days) == 0:
		cron = fmt.Sprintf("%d %d * * *", minute, hour)
	case (frequency == "weekly" || frequency == "daily") && (unknown == nil || len(days) > 0):
		cron = fmt.Sprintf("%d %d * * %s", minute, hour, join(days, int(start.Weekday())))
	case len(days) > 0 || unknown != nil && len(r.MonthDays) == 0:
		return fail("does not name its days in a way that cron can")
	case frequency == "monthly":
		cron = fmt.Sprintf("%d %d %s * *", minute, hour, join(r.MonthDays, start.Day()))
	case frequency == "yearly" && (unknown == nil || len(r.Months) > 0):
		cron = fmt.Sprintf("%d %d %s %s *", minute, hour, join(r.MonthDays, start.Day()), join(r.Months, int(start.Month())))
	default:
		return fail("has no frequency that cron can keep")
	}
	t.Recurring = true
	t.Triggers = []routine.TriggerDraft{{Kind: routine.BySchedule, Cron: &cron, Timezone: new(cmp.Or(s.Timezone, "UTC"))}}
	return nil
}
