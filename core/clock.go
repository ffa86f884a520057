package core

import "time"

// Clock is the engine's only source of time. It must be safe for concurrent use.
type Clock interface {
	Now() time.Time
	// AfterFunc calls f once d has passed. f never blocks. The returned function
	// prevents the call and reports whether it did.
	AfterFunc(d time.Duration, f func()) (stop func() bool)
}

// SystemClock is the real time.
type SystemClock struct{}

// Now returns [time.Now].
func (SystemClock) Now() time.Time { return time.Now() }

// AfterFunc calls [time.AfterFunc].
func (SystemClock) AfterFunc(d time.Duration, f func()) func() bool {
	return time.AfterFunc(d, f).Stop
}

// InputTime returns a time from the named input field as it is stored: UTC, to
// the millisecond. It must be zero, or lie in the years 1970 to 8999.
func InputTime(field string, t time.Time) (time.Time, error) {
	t = t.UTC().Truncate(time.Millisecond)
	if !t.IsZero() && (t.Year() < 1970 || t.Year() > 8999) {
		return time.Time{}, Invalid(field, "must lie in the years 1970 to 8999, not in %d", t.Year())
	}
	return t, nil
}
