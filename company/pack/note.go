package pack

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"unicode"
)

// String returns n on one line, with up to three of its files.
func (n Note) String() string {
	about := strings.Join(n.Paths[:min(len(n.Paths), 3)], ", ")
	if more := len(n.Paths) - 3; more > 0 {
		about += fmt.Sprintf(" and %d more", more)
	}
	return fmt.Sprintf("%s: %s (%s)", n.Kind, n.Message, about)
}

// Notes collects notes. The zero Notes is empty.
type Notes struct{ paths map[[2]string][]string }

// Add notes something of a file. The same message for several files makes one note.
func (n *Notes) Add(kind NoteKind, path, format string, args ...any) {
	var message strings.Builder
	for _, r := range fmt.Sprintf(format, args...) {
		if unicode.IsPrint(r) {
			message.WriteRune(r)
		} else { // a package must not be able to rewrite the reader's terminal
			message.WriteString(strings.Trim(strconv.QuoteRune(r), "'"))
		}
	}
	if n.paths == nil {
		n.paths = map[[2]string][]string{}
	}
	key := [2]string{string(kind), message.String()}
	n.paths[key] = append(n.paths[key], path)
}

// List returns the notes, the most severe kinds first.
func (n *Notes) List() (list []Note) {
	order := []NoteKind{NoteExecutable, NoteGrant, NoteMissing, NoteCollision, NoteOmission, NotePointer, NoteLicense, NoteDefault}
	for key, paths := range n.paths {
		list = append(list, Note{NoteKind(key[0]), slices.Compact(slices.Sorted(slices.Values(paths))), key[1]})
	}
	slices.SortFunc(list, func(a, b Note) int {
		return cmp.Or(slices.Index(order, a.Kind)-slices.Index(order, b.Kind), cmp.Compare(a.Message, b.Message))
	})
	return list
}
