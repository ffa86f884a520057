// Package mention finds the agents that a comment names. The engine wakes them, and the board links them.
package mention

import (
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/paperclip/paperclip/agent"
	"github.com/paperclip/paperclip/core"
	"github.com/paperclip/paperclip/internal/sliceutil"
	"github.com/paperclip/paperclip/internal/text"
)

const (
	agentScheme = "agent://"
	agentLink   = "](" + agentScheme
	idLength    = len("00000000-0000-0000-0000-000000000000")
)

// Mention is a text range that names an agent. Start and End are offsets in bytes: of "@" and
// the name, or of the id in a link.
type Mention struct {
	Agent      core.AgentID
	Start, End int
}

// Possible reports whether Markdown may have a mention, which saves reading the agents if not.
func Possible(markdown string) bool {
	return strings.Contains(markdown, "@") || strings.Contains(markdown, agentScheme)
}

// Text is Markdown that has been parsed for mentions.
type Text struct {
	markdown string
	// prose is the normalized text outside code, and origin the offset in markdown of each of
	// its bytes.
	prose  string
	origin []int32
}

// Parse takes time and memory in proportion to the length of markdown.
func Parse(markdown string) Text {
	if !Possible(markdown) {
		return Text{}
	}
	prose, origin := normalizeText(text.OutsideCode(markdown))
	return Text{markdown, prose, origin}
}

// Keys returns a list that has the URL key of each agent that t mentions, or nil
// if there is no short one. It saves reading the others.
func (t Text) Keys() []string {
	const most = 500
	prose := t.prose
	if strings.Contains(prose, agentScheme) {
		return nil
	}
	keys := []string{agent.NamelessKey} // so that it is not empty
	for at := range len(prose) {
		if prose[at] != '@' || !startsMention(prose[:at]) {
			continue
		}
		line, _ := text.Head(prose[at+1:], core.MaxName)
		line, _, _ = strings.Cut(line, "\n")
		for end, next := range line + " " {
			if continuesWord(next) {
				continue
			}
			keys = append(keys, text.Slug(line[:end], agent.NamelessKey))
			if len(keys) > most {
				return nil
			}
		}
	}
	return sliceutil.Distinct(keys)
}

// Names are the ways to name some agents.
type Names struct {
	byName, byID map[string]core.AgentID
	// lengths are those of byName's keys, longest first.
	lengths []int
}

// Of returns the names of the agents that are not terminated.
func Of(agents []agent.Agent) Names {
	n := Names{byName: map[string]core.AgentID{}, byID: map[string]core.AgentID{}}
	for _, a := range agents {
		if a.Status != agent.Terminated {
			name, _ := normalizeText(a.Name)
			n.byName[name], n.byName[a.URLKey], n.byID[a.ID.String()] = a.ID, a.ID, a.ID
			n.lengths = append(n.lengths, len(name), len(a.URLKey))
		}
	}
	slices.Sort(n.lengths)
	n.lengths = slices.Compact(n.lengths)
	slices.Reverse(n.lengths)
	return n
}

// Find returns the mentions in t outside code, in order: links to agent://ID, and "@"
// with the longest name that fits, in any letter case.
func (n Names) Find(t Text) (found []Mention) {
	markdown, prose, origin := t.markdown, t.prose, t.origin
	add := func(id core.AgentID, start, end int) {
		if !id.IsZero() {
			last := int(origin[end-1])
			_, size := utf8.DecodeRuneInString(markdown[last:])
			found = append(found, Mention{id, int(origin[start]), last + size})
		}
	}
	for i := range len(prose) {
		switch rest := prose[i:]; {
		case strings.HasPrefix(rest, agentLink):
			start := i + len(agentLink)
			end := min(len(prose), start+idLength)
			add(n.byID[prose[start:end]], start, end)
		case rest[0] == '@' && startsMention(prose[:i]) && !labelsAgentLink(prose, i):
			id, length := n.matchLongest(rest[1:])
			add(id, i, i+1+length)
		}
	}
	return found
}

// normalizeText returns s in lower case, with single spaces between the words of each line, and for
// each of those bytes the offset in s of the character that it came from.
func normalizeText(s string) (string, []int32) {
	out, origin := make([]byte, 0, len(s)), make([]int32, 0, len(s))
	gap := false
	for at, r := range s {
		if r != '\n' && unicode.IsSpace(r) {
			gap = len(out) > 0 && out[len(out)-1] != '\n'
			continue
		}
		if gap && r != '\n' {
			out = append(out, ' ')
		}
		out, gap = utf8.AppendRune(out, unicode.ToLower(r)), false
		for len(origin) < len(out) {
			origin = append(origin, int32(at))
		}
	}
	return string(out), origin
}

// continuesWord reports whether r is part of the same word as an adjacent character. The
// letters of scripts in which a name needs no space after it do not.
func continuesWord(r rune) bool {
	return text.IsWord(r) && !unicode.In(r, unicode.Han, unicode.Hiragana, unicode.Katakana, unicode.Hangul, unicode.Thai)
}

// startsMention reports whether an "@" after before can start a mention, which
// that of a mail address, a path or an escape cannot.
func startsMention(before string) bool {
	r, _ := utf8.DecodeLastRuneInString(before)
	return !continuesWord(r) && r != '/' && r != '\\'
}

// labelsAgentLink reports whether the "@" at i starts the label of an agent link,
// where the link alone says who is meant.
func labelsAgentLink(prose string, i int) bool {
	_, after, _ := strings.Cut(prose[i:min(len(prose), i+4*core.MaxName)], "]")
	return i > 0 && prose[i-1] == '[' && strings.HasPrefix(after, "("+agentScheme)
}

// matchLongest returns the agent whose name starts s and ends at a word's end, and that name's length.
func (n Names) matchLongest(s string) (core.AgentID, int) {
	for _, length := range n.lengths {
		if length > len(s) {
			continue
		}
		next, _ := utf8.DecodeRuneInString(strings.TrimLeft(s[length:min(len(s), length+8)], "-_"))
		if id, ok := n.byName[s[:length]]; ok && !continuesWord(next) {
			return id, length
		}
	}
	return core.AgentID{}, 0
}
