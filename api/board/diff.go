package board

import (
	"slices"
	"strings"

	"github.com/aymanbagabas/go-udiff/lcs"
)

const (
	// diffContext is the number of unchanged lines shown on each side of a change.
	diffContext = 3
	// maxDiffRows bounds the lines that are shown.
	maxDiffRows = 2000
	// maxCompared bounds the lines that are searched for a common subsequence. Any more count as replaced.
	maxCompared = 40_000
)

// lineDiff is the line-based difference between two texts.
type lineDiff struct {
	Rows           []diffRow
	Added, Removed int
	// Cut is true if Rows is truncated.
	Cut bool
}

// diffRow is a line with its numbers in the two texts. One that a text lacks has 0 there.
type diffRow struct {
	Old, New int
	Text     string
	// Gap is true if unchanged lines before it are left out.
	Gap bool
}

func diffLines(before, after string) (d lineDiff) {
	a, b := splitLines(before), splitLines(after)
	changes := changedLines(a, b)
	var i, j int // the lines of a and b that have been consumed
	gap := false
	add := func(row diffRow) {
		d.Cut = len(d.Rows) == maxDiffRows
		if !d.Cut {
			row.Gap, gap = gap, false
			d.Rows = append(d.Rows, row)
		}
	}
	same := func(until int) {
		for ; i < until; i, j = i+1, j+1 {
			add(diffRow{Old: i + 1, New: j + 1, Text: a[i]})
		}
	}
	for n, c := range changes {
		if skipped := c.Start - diffContext - i; skipped > 0 {
			i, j, gap = i+skipped, j+skipped, true
		}
		for same(c.Start); i < c.End; i, d.Removed = i+1, d.Removed+1 {
			add(diffRow{Old: i + 1, Text: a[i]})
		}
		for ; j < c.ReplEnd; j, d.Added = j+1, d.Added+1 {
			add(diffRow{New: j + 1, Text: b[j]})
		}
		next := len(a)
		if n+1 < len(changes) {
			next = changes[n+1].Start
		}
		same(min(i+diffContext, next))
	}
	return d
}

func splitLines(s string) (lines []string) {
	for line := range strings.Lines(s) {
		lines = append(lines, strings.TrimRight(line, "\r\n"))
	}
	return lines
}

// changedLines returns the ranges in which two texts differ, in order.
func changedLines(a, b []string) []lcs.Diff {
	if slices.Equal(a, b) {
		return nil
	}
	if len(a)+len(b) <= maxCompared {
		return lcs.DiffLines(a, b)
	}
	c := lcs.Diff{End: len(a), ReplEnd: len(b)}
	for c.Start < min(c.End, c.ReplEnd) && a[c.Start] == b[c.Start] {
		c.Start++
	}
	for c.Start < min(c.End, c.ReplEnd) && a[c.End-1] == b[c.ReplEnd-1] {
		c.End, c.ReplEnd = c.End-1, c.ReplEnd-1
	}
	c.ReplStart = c.Start
	return []lcs.Diff{c}
}
