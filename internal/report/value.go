package report

import (
	"fmt"
	"math"
	"strconv"
	"strings"

	"github.com/paperclip/paperclip/adapter"
	"github.com/paperclip/paperclip/core"
)

// Value is the JSON text of a member of any type, so that a malformed member does not fail
// the object around it. It is empty for an absent member and for null.
type Value string

// UnmarshalJSON implements [encoding/json.Unmarshaler].
func (v *Value) UnmarshalJSON(data []byte) error {
	*v = Value(core.OrNil(data))
	return nil
}

// Text returns the content of a string, and any other value as it is written.
func (v Value) Text() string { return Text([]byte(v)) }

// ParseNumber reads a finite, non-negative number in any notation, also inside a string.
// An empty Value is zero. name is the member's name in the error.
func (v Value) ParseNumber(name string) (float64, error) {
	if v == "" {
		return 0, nil
	}
	n, err := strconv.ParseFloat(strings.TrimSpace(v.Text()), 64)
	if err != nil || math.IsNaN(n) || math.IsInf(n, 0) || n < 0 {
		return 0, fmt.Errorf("%s must be a number of at least 0, not %.40s", name, v)
	}
	return n, nil
}

// parseCount reads a token count. It rounds a fraction, and limits the count to [core.MaxTokens].
func (v Value) parseCount(name string) (int64, error) {
	n, err := v.ParseNumber(name)
	return int64(math.Round(min(n, core.MaxTokens))), err
}

// ReadCount returns v as a token count. A malformed one is zero, and is explained in the log.
func (v Value) ReadCount(log adapter.Reporter) int64 {
	count, err := v.parseCount("a token count")
	logIgnored(log, err)
	return count
}

// ReadDollars returns v as a cost. A malformed one is zero, and is explained in the log.
func (v Value) ReadDollars(log adapter.Reporter) float64 {
	dollars, err := v.ParseNumber("a cost")
	logIgnored(log, err)
	return dollars
}

// Counts are the four token counts of an event. A struct with other JSON names converts to it.
type Counts struct{ Input, CacheRead, CacheWrite, Output Value }

// Read returns the counts as [Value.ReadCount] does.
func (c Counts) Read(log adapter.Reporter) core.Tokens {
	return core.Tokens{
		Input: c.Input.ReadCount(log), CacheRead: c.CacheRead.ReadCount(log),
		CacheWrite: c.CacheWrite.ReadCount(log), Output: c.Output.ReadCount(log),
	}
}

func logIgnored(log adapter.Reporter, err error) {
	if err != nil {
		log.Log(adapter.System, fmt.Appendf(nil, "Ignored part of a report: %.200v\n", err))
	}
}
