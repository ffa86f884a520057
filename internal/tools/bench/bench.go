// Package bench has what the tables of docs/performance.md share. The script run prints them.
//
// A table is a directory here with a test in it, which measures and then calls [Print]. It is a test
// for the sake of the project's fixtures, and fails if the work was done wrongly, never for being slow.
// Each table has a process and flags of its own, and its directory as the working directory.
//
// This is a module of its own to keep the peers out of the library's go.mod. It finds the library
// through go.work, which go mod tidy ignores, so change its requirements with go get.
package bench

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/dustin/go-humanize"
)

// Print writes a note and, below it, a Markdown table whose first row is the heading.
func Print(note string, rows [][]string) {
	fmt.Printf("\n%s\n\n", note)
	for i, row := range rows {
		fmt.Println("|", strings.Join(row, " | "), "|")
		if i == 0 {
			fmt.Println(strings.Repeat("|---", len(row)) + "|")
		}
	}
}

// Number formats v to about three digits, or whole if it is that or above 100.
func Number(v float64) string {
	switch {
	case v >= 100 || v == math.Trunc(v):
		return humanize.Comma(int64(math.Round(v)))
	case v >= 10:
		return fmt.Sprintf("%.1f", v)
	}
	return fmt.Sprintf("%.2f", v)
}

// Millis formats d in milliseconds.
func Millis(d time.Duration) string { return Number(d.Seconds()*1000) + " ms" }

// Ratio formats how many times b goes into a.
func Ratio[T ~int64 | ~float64](a, b T) string { return Number(float64(a)/float64(b)) + "x" }

// Median returns the middle sample, or the lower of two. There must be at least one.
func Median[T cmp.Ordered](samples []T) T {
	return slices.Sorted(slices.Values(samples))[(len(samples)-1)/2]
}
