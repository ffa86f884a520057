// Package cron computes when a five-field cron expression next fires in a time zone.
package cron

import (
	"cmp"
	"strings"
	"time"

	gocron "github.com/netresearch/go-cron"

	"github.com/paperclip/paperclip/core"
)

// day is longer than any offset from UTC, and shorter than the time between two changes of one.
const day = 24 * time.Hour

// Schedule is a parsed expression.
type Schedule struct {
	spec gocron.Schedule
	zone *time.Location
	// fixedHour means that the expression names hours of the day, rather than every hour. spec
	// then yields the zone's wall times, written as UTC.
	fixedHour bool
}

// Zone loads an IANA time zone, given in the named field. The default is UTC.
func Zone(field, name string) (*time.Location, error) {
	zone, err := time.LoadLocation(cmp.Or(strings.TrimSpace(name), "UTC"))
	if err != nil || zone == time.Local { // nodes may differ on what is local
		return nil, core.Errorf(core.ErrRule, "%s: %q is not a time zone such as Europe/Paris", field, name)
	}
	return zone, nil
}

// Parse reads an expression and a zone. field prefixes the field names in errors.
func Parse(field, expression, timezone string) (s Schedule, err error) {
	if s.zone, err = Zone(field+"timezone", timezone); err != nil {
		return s, err
	}
	reject := func(reason string) error {
		return core.Errorf(core.ErrRule, "%scronExpression: %q %s", field, expression, reason)
	}
	parts := strings.Fields(expression)
	if len(parts) != 5 || strings.Contains(expression, "=") {
		return s, reject("must have five fields: minute, hour, day of month, month and day of week")
	}
	parser := gocron.MustNewParser(gocron.Minute | gocron.Hour | gocron.Dom | gocron.Month | gocron.Dow | gocron.DowOrDom)
	specZone := s.zone
	s.fixedHour = parts[1] != "*" && parts[1] != "*/1"
	if s.fixedHour {
		specZone = time.UTC
	}
	if s.spec, err = parser.Parse("CRON_TZ=" + specZone.String() + " " + strings.Join(parts, " ")); err != nil {
		return s, reject("is not valid: " + err.Error())
	}
	if s.Next(time.Date(2024, time.January, 1, 0, 0, 0, 0, time.UTC)).IsZero() {
		return s, reject("never fires")
	}
	return s, nil
}

// Next returns the first firing after t, in UTC. A fixed time that a daylight saving transition
// skips is delayed by the length of the gap, and one that it repeats fires once.
func (s Schedule) Next(t time.Time) (next time.Time) {
	if !s.fixedHour {
		return s.spec.Next(t.In(s.zone)).UTC()
	}
	wallTime := t.UTC().Add(min(s.offset(t), s.offset(t.Add(-day))))
	for wallTime = s.spec.Next(wallTime); !wallTime.IsZero(); wallTime = s.spec.Next(wallTime) {
		at, skipped := s.resolveWallTime(wallTime)
		if at.After(t) && (next.IsZero() || at.Before(next)) {
			next = at
		}
		if at.After(t) && !skipped { // a skipped time may fire after later ones
			break
		}
	}
	return next
}

// resolveWallTime returns the first instant with the given wall time. If a transition skips it,
// the offset from before the transition applies.
func (s Schedule) resolveWallTime(wallTime time.Time) (at time.Time, skipped bool) {
	before, after := s.offset(wallTime.Add(-day)), s.offset(wallTime.Add(day))
	for _, offset := range []time.Duration{before, after} {
		if at := wallTime.Add(-offset); s.offset(at) == offset {
			return at.UTC(), false
		}
	}
	return wallTime.Add(-before).UTC(), true
}

func (s Schedule) offset(t time.Time) time.Duration {
	_, seconds := t.In(s.zone).Zone()
	return time.Duration(seconds) * time.Second
}

// Zone returns the schedule's time zone.
func (s Schedule) Zone() *time.Location { return s.zone }
