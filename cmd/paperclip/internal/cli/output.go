package cli

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"regexp"
	"strconv"
	"strings"
	"text/tabwriter"
	"time"
	"unicode"

	"github.com/mattn/go-isatty"
	"github.com/spf13/cobra"

	"github.com/paperclip/paperclip/core"
	"github.com/paperclip/paperclip/internal/text"
)

// maxCellLength is the maximum number of characters in a cell of a list.
const maxCellLength = 70

// controlCharacters are the characters beyond C0 that a terminal interprets: DEL, C1 and those
// that reorder text.
const controlCharacters = `\x7f-\x{9f}\x{202a}-\x{202e}\x{2066}-\x{2069}`

var (
	controls   = regexp.MustCompile(`\x1b\[[0-?]*[ -/]*[@-~]|\x1b[\]PX^_][^\x07\x1b\n]*(?:\x07|\x1b\\)|[\x00-\x08\x0b-\x1f` + controlCharacters + `]`)
	rawInJSON  = regexp.MustCompile(`[` + controlCharacters + `]`)
	dollarText = regexp.MustCompile(`^\$?(\d{1,8}|\d{0,8}\.\d\d?)$`)
)

// stripControls removes the characters that a terminal would interpret, except line feeds and tabs.
func stripControls(s string) string {
	s = strings.ToValidUTF8(s, "\uFFFD")
	if !strings.ContainsFunc(s, func(r rune) bool { return r != '\n' && r != '\t' && !unicode.IsGraphic(r) }) {
		return s // the pattern is slow
	}
	return controls.ReplaceAllString(s, "")
}

func (s *session) write(w io.Writer, format string, args ...any) {
	if s.err == nil {
		_, s.err = io.WriteString(w, stripControls(fmt.Sprintf(format, args...)))
	}
}

// printResult prints a line of the result, unless that is to be JSON.
func (s *session) printResult(format string, args ...any) {
	if !s.json {
		s.write(s.out, format+"\n", args...)
	}
}

// printNote prints a line that is not part of the result.
func (s *session) printNote(format string, args ...any) { s.write(s.errOut, format+"\n", args...) }

// printJSON prints v as one line, if the result is to be JSON, and reports whether it is.
func (s *session) printJSON(v any) bool {
	if s.json {
		data, err := json.Marshal(v)
		s.recordError(err)
		s.write(s.out, "%s\n", rawInJSON.ReplaceAllStringFunc(string(data), func(c string) string { return fmt.Sprintf(`\u%04x`, []rune(c)[0]) }))
	}
	return s.json
}

// formatCell returns a value as one line.
func formatCell(v any) string {
	if t, ok := v.(time.Time); ok {
		v = t.Local().Format("2006-01-02 15:04")
		if t.IsZero() {
			v = ""
		}
	}
	return cmp.Or(strings.Join(strings.Fields(stripControls(fmt.Sprint(v))), " "), "-")
}

// printTable prints rows under a header of comma-separated names, which may be empty.
func (s *session) printTable(head string, rows [][]any) {
	var lines strings.Builder
	w := tabwriter.NewWriter(&lines, 0, 0, 2, ' ', 0)
	if head != "" {
		fmt.Fprintln(w, strings.ReplaceAll(strings.ToUpper(head), ",", "\t"))
	}
	for _, row := range rows {
		cells := make([]string, len(row))
		for i, v := range row {
			cells[i] = formatCell(v)
			if head != "" {
				cells[i] = text.Truncate(cells[i], maxCellLength)
			}
		}
		fmt.Fprintln(w, strings.Join(cells, "\t"))
	}
	s.recordError(w.Flush())
	s.printResult("%s", strings.TrimSuffix(lines.String(), "\n"))
}

// printQuoted prints untrusted text under a heading, indented so that it cannot imitate the
// command's own output.
func (s *session) printQuoted(heading, body string) {
	body = strings.TrimSpace(stripControls(body))
	if body != "" {
		s.printResult("\n%s:\n    %s", formatCell(heading), strings.ReplaceAll(body, "\n", "\n    "))
	}
}

// parseLimit reads a budget in dollars. The API takes zero for no limit, which nobody who types 0 means.
func parseLimit(typed string) (core.Money, error) {
	typed = strings.TrimSpace(typed)
	if strings.EqualFold(typed, "none") {
		return 0, nil
	}
	dollars, _ := strconv.ParseFloat(strings.TrimPrefix(typed, "$"), 64) // the pattern is stricter
	switch {
	case !dollarText.MatchString(typed):
		return 0, usageError(`%q is not an amount; give dollars, such as 1500 or 12.50, or "none" for no limit`, typed)
	case dollars == 0:
		return 0, usageError(`a budget cannot be 0; to stop all spending use "pause", and for no limit give "none"`)
	}
	return core.Dollars(dollars), nil
}

func limitText(m core.Money) string {
	if m == 0 {
		return "no limit"
	}
	return m.String()
}

// budgetFlag adds --budget, whose default is what *to holds.
func budgetFlag(cmd *cobra.Command, to *core.Money) {
	cmd.Flags().Func("budget", "monthly budget in `dollars`, or none (default "+limitText(*to)+")", func(typed string) (err error) {
		*to, err = parseLimit(typed)
		return err
	})
}

func (s *session) onTerminal() bool {
	f, ok := s.in.(*os.File)
	return ok && isatty.IsTerminal(f.Fd())
}

// maxInput bounds a text that is read from a file or standard input.
const maxInput = 1 << 20

// readInput returns the text of a file, or for "-" of standard input, without a byte order mark.
func (s *session) readInput(path string) string {
	from := s.in
	if path != "-" {
		f, err := os.Open(path)
		if err != nil {
			s.recordError(usageError("%v", err))
			return ""
		}
		defer func() { s.recordError(f.Close()) }()
		from = f
	}
	data, err := io.ReadAll(io.LimitReader(from, maxInput+1))
	if len(data) > maxInput {
		err = errors.Join(err, usageError("the input %q is larger than 1 MiB", path))
	} else if text.SanitizeUTF8(string(data)) != string(data) {
		err = errors.Join(err, usageError("the input %q is not UTF-8 text; save it as UTF-8", path))
	}
	s.recordError(err)
	return strings.TrimPrefix(string(data), "\uFEFF")
}

// readText returns a text as it was typed, or for "-" standard input.
func (s *session) readText(typed string) string {
	if typed == "-" {
		return s.readInput("-")
	}
	return typed
}
