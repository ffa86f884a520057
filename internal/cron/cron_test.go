package cron_test

import (
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/paperclip/paperclip/core"
	"github.com/paperclip/paperclip/internal/cron"
)

func TestNext(t *testing.T) {
	const layout, newYork, lordHowe = "2006-01-02 15:04-0700", "America/New_York", "Australia/Lord_Howe"
	for name, c := range map[string]struct {
		expression, zone string
		// times are a start, and the firings that follow it.
		times string
	}{
		"UTC by default":      {"0 9 * * *", "", "2030-01-07 09:00+0000,2030-01-08 09:00+0000"},
		"half-hour offset":    {"0 */12 * * *", "Asia/Kolkata", "2030-01-07 09:00+0530,2030-01-07 12:00+0530,2030-01-08 00:00+0530"},
		"day or weekday":      {"0 0 13 * 5", "", "2030-01-07 00:00+0000,2030-01-11 00:00+0000,2030-01-13 00:00+0000,2030-01-18 00:00+0000"},
		"Sunday as 7":         {"0 0 * * 7", "", "2030-01-07 00:00+0000,2030-01-13 00:00+0000"},
		"names":               {"0 0 * feb mon-tue", "", "2030-01-07 00:00+0000,2030-02-04 00:00+0000,2030-02-05 00:00+0000"},
		"leap day":            {"0 0 29 2 *", "", "2030-01-07 00:00+0000,2032-02-29 00:00+0000,2036-02-29 00:00+0000"},
		"stays local":         {"0 9 * * *", newYork, "2030-03-09 09:00-0500,2030-03-10 09:00-0400"},
		"skipped":             {"30 2 * * *", newYork, "2030-03-09 02:30-0500,2030-03-10 03:30-0400,2030-03-11 02:30-0400"},
		"asked after a skip":  {"30 2 * * *", newYork, "2030-03-10 03:10-0400,2030-03-10 03:30-0400"},
		"two skipped":         {"0,30 2 * * *", newYork, "2030-03-10 00:00-0500,2030-03-10 03:00-0400,2030-03-10 03:30-0400,2030-03-11 02:00-0400"},
		"skipped onto one":    {"30 2,3 * * *", newYork, "2030-03-10 00:00-0500,2030-03-10 03:30-0400,2030-03-11 02:30-0400"},
		"repeated":            {"30 1 * * *", newYork, "2030-11-03 00:00-0400,2030-11-03 01:30-0400,2030-11-04 01:30-0500"},
		"asked in the repeat": {"30 1 * * *", newYork, "2030-11-03 01:10-0500,2030-11-04 01:30-0500"},
		"hourly, forward":     {"30 * * * *", newYork, "2030-03-10 01:30-0500,2030-03-10 03:30-0400,2030-03-10 04:30-0400"},
		"hourly, back":        {"30 * * * *", newYork, "2030-11-03 01:30-0400,2030-11-03 01:30-0500,2030-11-03 02:30-0500"},
		"midnight skipped":    {"0 0 * * *", "America/Havana", "2030-03-09 00:00-0500,2030-03-10 01:00-0400,2030-03-11 00:00-0400"},
		"half hour skipped":   {"15 2 * * *", lordHowe, "2030-10-05 02:15+1030,2030-10-06 02:45+1100,2030-10-07 02:15+1100"},
		"skipped past one":    {"15,40 2 * * *", lordHowe, "2030-10-06 00:00+1030,2030-10-06 02:40+1100,2030-10-06 02:45+1100"},
		"after a half hour":   {"0 9 * * *", lordHowe, "2030-10-05 09:00+1030,2030-10-06 09:00+1100"},
		"steps, half hour":    {"0 */6 * * *", lordHowe, "2030-10-06 00:00+1030,2030-10-06 06:00+1100"},
		"half hour repeated":  {"45 1 * * *", lordHowe, "2030-04-07 00:00+1100,2030-04-07 01:45+1100,2030-04-08 01:45+1030"},
	} {
		t.Run(name, func(t *testing.T) {
			s, err := cron.Parse("", c.expression, c.zone)
			if err != nil {
				t.Fatal(err)
			}
			times := strings.Split(c.times, ",")
			at, err := time.Parse(layout, times[0])
			if err != nil {
				t.Fatal(err)
			}
			for _, want := range times[1:] {
				at = s.Next(at)
				if got := at.In(s.Zone()).Format(layout); got != want {
					t.Fatalf("fires at %s, want %s", got, want)
				}
			}
		})
	}
}

func TestParseRejects(t *testing.T) {
	for _, c := range [][3]string{
		{"", "", "five fields"}, {"@daily", "", "five fields"}, {"0 0 0 * * *", "", "five fields"}, {"TZ=UTC 0 * * *", "", "five fields"},
		{"60 * * * *", "", "not valid"}, {"*/0 * * * *", "", "not valid"}, {"0 0 30 2 *", "", "never fires"},
		{"* * * * *", "Local", "x.timezone"}, {"* * * * *", "Mars/Olympus", "x.timezone"},
	} {
		if _, err := cron.Parse("x.", c[0], c[1]); !errors.Is(err, core.ErrRule) || !strings.Contains(err.Error(), c[2]) {
			t.Errorf("%q in %q: got %v, want a refusal that says %q", c[0], c[1], err, c[2])
		}
	}
}
