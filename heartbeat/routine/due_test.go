package routine

import (
	"slices"
	"testing"
	"time"

	"github.com/paperclip/paperclip/internal/cron"
)

func TestDueTimes(t *testing.T) {
	hourly, err := cron.Parse("", "0 * * * *", "")
	if err != nil {
		t.Fatal(err)
	}
	first := time.Date(2030, time.January, 7, 9, 0, 0, 0, time.UTC)
	skip, three := Template{CatchUp: SkipMissed}, Template{CatchUp: EnqueueMissed, CatchUpLimit: 3}
	for name, c := range map[string]struct {
		Template
		late time.Duration
		// hours after first: those that are due, and then the next
		hours []int
	}{
		"early":                 {skip, -time.Second, []int{0}},
		"on time":               {skip, 0, []int{0, 1}},
		"just in time":          {skip, lateTolerance, []int{0, 1}},
		"missed":                {skip, lateTolerance + time.Second, []int{1}},
		"in time for a later":   {skip, 10*time.Hour + time.Minute, []int{10, 11}},
		"fewer than the cap":    {three, 90 * time.Minute, []int{0, 1, 2}},
		"more than the cap":     {three, 10*time.Hour + 30*time.Minute, []int{8, 9, 10, 11}},
		"after years of outage": {three, 50_000 * time.Hour, []int{49_998, 49_999, 50_000, 50_001}},
	} {
		due, next := dueTimes(hourly, c.Template, first, first.Add(c.late))
		var got []int
		for _, at := range append(due, next) {
			got = append(got, int(at.Sub(first).Hours()))
		}
		if !slices.Equal(got, c.hours) {
			t.Errorf("%s: got hours %v, want %v", name, got, c.hours)
		}
	}
}
