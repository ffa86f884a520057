// Package text truncates and sanitizes strings on character boundaries.
package text

import (
	"cmp"
	"math"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"
)

// SanitizeUTF8 replaces NUL and invalid UTF-8 by U+FFFD.
func SanitizeUTF8(s string) string {
	if utf8.ValidString(s) && strings.IndexByte(s, 0) < 0 {
		return s
	}
	return strings.ReplaceAll(strings.ToValidUTF8(s, "\uFFFD"), "\x00", "\uFFFD")
}

// Head returns the first n characters of s, and whether any were omitted.
func Head(s string, n int) (string, bool) {
	if len(s) <= n {
		return s, false
	}
	for i := range s {
		if n <= 0 {
			return s[:i], true
		}
		n--
	}
	return s, false
}

// Truncate returns s, sanitized, in at most n characters. The last is "…" if s was cut.
func Truncate(s string, n int) string {
	if _, cut := Head(s, n); cut {
		s, _ = Head(s, n-1)
		s += "…"
	}
	return SanitizeUTF8(s)
}

// HeadBytes returns the longest prefix of s that fits n bytes and splits no character.
func HeadBytes(s string, n int) string {
	if len(s) <= n {
		return s
	}
	for n > 0 && !utf8.RuneStart(s[n]) {
		n--
	}
	return s[:n]
}

// TailBytes returns the longest suffix of s that fits n bytes and splits no character.
func TailBytes(s string, n int) string {
	i := max(len(s)-n, 0)
	for i < len(s) && !utf8.RuneStart(s[i]) {
		i++
	}
	return s[i:]
}

// Slug returns the words of s in lower case, joined by dashes, or fallback if it has none.
func Slug(s, fallback string) string {
	words := strings.FieldsFunc(strings.ToLower(s), func(r rune) bool { return !IsWord(r) })
	return cmp.Or(strings.Join(words, "-"), fallback)
}

// IsWord reports whether r can be part of a word.
func IsWord(r rune) bool { return unicode.In(r, unicode.Letter, unicode.Number, unicode.Mark) }

// UniqueName returns name, with a number after it if needed, and its slug, such that isTaken
// reports false for the slug. name is shortened if it would exceed maxLength characters with
// the number.
func UniqueName(name, fallback string, maxLength int, isTaken func(slug string) (bool, error)) (unique, slug string, err error) {
	name = strings.TrimSpace(name)
	// low is a number that is taken, or 0. high is one that is free, once that has been found.
	for low, high := 0, math.MaxInt; low+1 < high; {
		n := low + 1
		if high < math.MaxInt {
			n = (low + high) / 2
		} else if low >= maxSequentialProbes {
			n = 2 * low
		}
		candidate := numberName(name, n, maxLength)
		used, err := isTaken(Slug(candidate, fallback))
		if err != nil {
			return "", "", err
		}
		if used {
			low = n
		} else {
			high, unique = n, candidate
		}
	}
	return unique, Slug(unique, fallback), nil
}

// maxSequentialProbes is how many numbers UniqueName tries in order before it bisects.
const maxSequentialProbes = 32

func numberName(name string, n, maxLength int) string {
	if n == 1 {
		return name
	}
	number := " " + strconv.Itoa(n)
	head, _ := Head(name, maxLength-len(number))
	return head + number
}

// OneLine returns s with each run of white space and control characters as one space.
func OneLine(s string) string {
	return strings.Join(strings.FieldsFunc(s, func(r rune) bool { return unicode.IsSpace(r) || unicode.IsControl(r) }), " ")
}
