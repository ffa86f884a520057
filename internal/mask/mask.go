// Package mask hides secret values in text, whole or as it streams.
package mask

import (
	"bytes"
	"cmp"
	"encoding/json"
	"net/url"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/paperclip/paperclip/internal/text"
)

// Hidden replaces a secret.
const Hidden = "***REDACTED***"

// MinSecret is the length of the shortest secret that is hidden. Hiding a shorter one would
// corrupt the text and still reveal the secret.
const MinSecret = 4

// Masker replaces a fixed set of strings. The zero Masker replaces nothing.
type Masker struct {
	rules []rule // longest first
}

type rule struct{ from, to string }

// Secret returns m extended to hide value, also where it is escaped for JSON or a
// URL, or printed without the white space around it.
func (m Masker) Secret(value string) Masker {
	value = strings.TrimSpace(value)
	if len(value) < MinSecret {
		return m
	}
	var quoted bytes.Buffer
	enc := json.NewEncoder(&quoted)
	enc.SetEscapeHTML(false)
	_ = enc.Encode(value)              // a string always encodes
	htmlSafe, _ := json.Marshal(value) // likewise
	for _, form := range []string{
		value, url.QueryEscape(value), url.PathEscape(value), strings.ReplaceAll(value, "\n", "\r\n"),
		string(htmlSafe[1 : len(htmlSafe)-1]), quoted.String()[1 : quoted.Len()-2],
	} {
		m = m.Replace(form, Hidden)
	}
	return m
}

// Replace returns m extended to write to in place of from.
func (m Masker) Replace(from, to string) Masker {
	if from == "" || slices.ContainsFunc(m.rules, func(r rule) bool { return r.from == from }) {
		return m
	}
	m.rules = append(slices.Clone(m.rules), rule{from, to})
	slices.SortStableFunc(m.rules, func(a, b rule) int { return cmp.Compare(len(b.from), len(a.from)) })
	return m
}

// With returns m extended to all that other replaces.
func (m Masker) With(other Masker) Masker {
	if len(m.rules) == 0 {
		return other
	}
	for _, r := range other.rules {
		m = m.Replace(r.from, r.to)
	}
	return m
}

// String returns s masked, as valid text.
func (m Masker) String(s string) string {
	masked, _ := m.maskPrefix(s, len(s))
	return masked
}

// maskPrefix masks the matches that start before limit. It returns the text up to
// limit or to the end of the last match, and the rest.
func (m Masker) maskPrefix(s string, limit int) (masked, rest string) {
	var out strings.Builder
	next := make([]int, len(m.rules)) // where each rule matches next, or len(s)
	for i := range next {
		next[i] = -1
	}
	for done := 0; ; {
		first := -1
		for i, r := range m.rules {
			if next[i] < done {
				next[i] = len(s)
				if at := strings.Index(s[done:], r.from); at >= 0 {
					next[i] = done + at
				}
			}
			if next[i] < limit && (first < 0 || next[i] < next[first]) {
				first = i
			}
		}
		if first < 0 {
			end := max(done, limit)
			if done == 0 {
				return text.SanitizeUTF8(s[:end]), s[end:]
			}
			out.WriteString(s[done:end])
			return text.SanitizeUTF8(out.String()), s[end:]
		}
		out.WriteString(s[done:next[first]])
		out.WriteString(m.rules[first].to)
		done = next[first] + len(m.rules[first].from)
	}
}

// Stream masks text that arrives in pieces. It buffers a suffix that may be the start of a
// secret or of a character.
type Stream struct {
	Masker
	pending string
}

// Write returns what can safely be shown now that p has arrived.
func (s *Stream) Write(p []byte) string {
	all := s.pending + string(p)
	masked, rest := s.maskPrefix(all, s.safePrefixLength(all))
	s.pending = strings.Clone(rest)
	return masked
}

// Flush returns the buffered suffix, masked.
func (s *Stream) Flush() string {
	masked := s.String(s.pending)
	s.pending = ""
	return masked
}

// safePrefixLength returns the length of the prefix of all in which no unfinished secret or
// character begins.
func (s *Stream) safePrefixLength(all string) int {
	limit := len(all)
	for i := len(all) - 1; i >= 0 && i > len(all)-utf8.UTFMax; i-- {
		if utf8.RuneStart(all[i]) {
			if !utf8.FullRuneInString(all[i:]) {
				limit = i
			}
			break
		}
	}
	for _, r := range s.rules {
		for i := max(len(all)-len(r.from)+1, 0); i < limit; i++ {
			if all[i] == r.from[0] && strings.HasPrefix(r.from, all[i:]) {
				limit = i
			}
		}
	}
	return limit
}
