package cli

import (
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/paperclip/paperclip/core"
	"github.com/paperclip/paperclip/internal/text"
)

const (
	// defaultRows is the length of a list that keeps growing, unless --limit says otherwise.
	defaultRows = 50
	// maxSearch is how many records are searched for a name.
	maxSearch = 10_000
)

// resourceKind describes a kind of record to the code that lists, finds and shows all of them.
type resourceKind[T core.Row, K core.Key] struct {
	view[T]
	// noun is also the name of its group of commands.
	noun string
	list func(*session, core.Page[K]) []record[T]
	get  func(*session, K) record[T]
	// names are what it can be called, first the one that is offered. Nil means its short id.
	names func(T) []string
	// lookup, if not nil, has the server resolve a name. If it reports false, the list is searched.
	lookup func(s *session, name string) (record[T], bool)
}

// shortID returns the end of an id, since the start is a timestamp that consecutive ids share.
func shortID(id string) string { return id[max(0, len(id)-8):] }

// fetch returns up to limit records, or all for zero.
func (k resourceKind[T, K]) fetch(s *session, limit int) []record[T] {
	return k.list(s, core.Page[K]{Limit: limit})
}

func (k resourceKind[T, K]) idOf(r record[T]) core.ID[T] {
	id, _ := r.v.Key()
	return id
}

func (k resourceKind[T, K]) name(r record[T]) string {
	if k.names == nil {
		return shortID(k.idOf(r).String())
	}
	return k.names(r.v)[0]
}

// find returns the record that has a name, an id or a short id. An exact match of the name takes
// precedence over one that differs in case or punctuation.
func (k resourceKind[T, K]) find(s *session, name string) record[T] {
	if id, err := core.ParseID[K](name); err == nil && id != (K{}) {
		return k.get(s, id)
	}
	if s.err == nil && k.lookup != nil {
		if r, found := k.lookup(s, name); found {
			return r
		}
	}
	var exact, loose []record[T]
	all := k.fetch(s, maxSearch)
	for _, r := range all {
		names := []string{shortID(k.idOf(r).String())}
		if k.names != nil {
			names = append(names, k.names(r.v)...)
		}
		if slices.Contains(names, name) {
			exact = append(exact, r)
		} else if slices.ContainsFunc(names, func(n string) bool { return text.Slug(n, n) == text.Slug(name, name) }) {
			loose = append(loose, r)
		}
	}
	if len(exact) == 0 {
		exact = loose
	}
	switch len(exact) {
	case 1:
		return exact[0]
	case 0:
		s.recordError(k.notFoundError(name))
	default:
		s.recordError(usageError("%q could be more than one %s; name one of these:%s", name, k.noun, k.candidates(exact)))
	}
	return record[T]{}
}

func (k resourceKind[T, K]) notFoundError(name string) error {
	return core.Errorf(core.ErrNotFound, `no %s is called %q; see "paperclip %[1]s list"`, k.noun, name)
}

func (k resourceKind[T, K]) candidates(records []record[T]) (lines string) {
	for _, r := range records {
		lines += "\n  " + shortID(k.idOf(r).String())
		if k.names != nil {
			lines += "  " + formatCell(strings.Join(k.names(r.v), ", "))
		}
	}
	return lines
}

// findID returns the id of the record with a name.
func (k resourceKind[T, K]) findID(s *session, name string) K { return K(k.idOf(k.find(s, name))) }

func (k resourceKind[T, K]) complete(s *session) (names []string) {
	for _, r := range k.fetch(s, 200) {
		names = append(names, text.Slug(k.name(r), shortID(k.idOf(r).String()))) // which no shell needs quoted
		if name := k.name(r); !strings.ContainsFunc(name, func(c rune) bool { return !text.IsWord(c) && c != '-' && c != '_' }) {
			names[len(names)-1] = name
		}
	}
	return names
}

// listCommand returns "list". filter, if not nil, replaces k.list and adds --limit.
func (k resourceKind[T, K]) listCommand(s *session, short string, filter func(core.Page[K]) []record[T]) *cobra.Command {
	var limit int
	cmd := s.newCommand("list", short, func([]string) {
		switch {
		case limit < 0:
			s.recordError(usageError("--limit must not be negative, but is %d", limit))
		case filter == nil:
			k.printList(s, k.fetch(s, 0), 0)
		default:
			k.printList(s, filter(core.Page[K]{Limit: limit}), limit)
		}
	})
	cmd.Aliases = []string{"ls"}
	if filter != nil {
		cmd.Flags().IntVar(&limit, "limit", defaultRows, "most rows; 0 lists all")
	}
	return cmd
}

func (k resourceKind[T, K]) usageLine(verb string) string {
	return fmt.Sprint(verb, " ", strings.ToUpper(k.noun))
}

func (k resourceKind[T, K]) getCommand(s *session, short string) *cobra.Command {
	return s.newCommand(k.usageLine("get"), short, func(args []string) { k.printDetail(s, k.get(s, k.findID(s, args[0]))) })
}

// actionCommand returns a command that applies action to a record and shows the result.
func (k resourceKind[T, K]) actionCommand(s *session, verb, short string, action func(K) record[T]) *cobra.Command {
	return s.newCommand(k.usageLine(verb), short, func(args []string) { k.show(s, action(k.findID(s, args[0]))) })
}

func (k resourceKind[T, K]) deleteCommand(s *session, short string, remove func(K) record[struct{}]) *cobra.Command {
	return requireConfirmation(s.newCommand(k.usageLine("delete"), short, func(args []string) {
		r := k.find(s, args[0])
		s.printJSON(remove(K(k.idOf(r))))
		if s.err == nil {
			s.printResult("Deleted %s.", formatCell(k.name(r)))
		}
	}))
}

// requireConfirmation makes a command that cannot be undone ask for --yes.
func requireConfirmation(cmd *cobra.Command) *cobra.Command {
	yes := cmd.Flags().Bool("yes", false, "do it, although it cannot be undone")
	cmd.PreRunE = func(*cobra.Command, []string) error {
		if !*yes {
			return usageError("%q cannot be undone; add --yes to confirm it", cmd.CommandPath())
		}
		return nil
	}
	return cmd
}
