package board

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"html/template"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"

	"github.com/dustin/go-humanize"

	"github.com/paperclip/paperclip/budget"
	"github.com/paperclip/paperclip/core"
	"github.com/paperclip/paperclip/internal/text"
)

// textFuncs are the template functions that format values as text.
func textFuncs() template.FuncMap {
	return template.FuncMap{
		"words":    func(v any) string { return humanizeName(fmt.Sprint(v)) },
		"sentence": formatSentence,
		"brief":    func(n int, s string) string { return text.Truncate(s, n) },
		"money":    formatMoney,
		"amount":   formatAmount,
		"count":    humanize.Comma,
		"compact":  formatCompactCount,
		"bytes":    func(n int64) string { return humanize.IBytes(uint64(n)) },
		"plural":   pluralize,
		"date":     func(t time.Time) string { return t.UTC().Format("2 Jan 2006") },
		"pretty":   indentJSON,
		"facts":    jsonMembers,
		"ruling":   findVerdict,
		"strings":  func(items ...string) []string { return items },
		"int64":    func(n int) int64 { return int64(n) },
		"add":      func(a, b int) int { return a + b },
		"by":       func(agent core.AgentID, user core.UserID) actorView { return actorView{agent, user} },
	}
}

// actorView is an agent or a person. The template "party" shows it.
type actorView struct {
	AgentID core.AgentID
	UserID  core.UserID
}

func capitalize(s string) string {
	first, n := utf8.DecodeRuneInString(s)
	if n == 0 {
		return ""
	}
	return string(unicode.ToUpper(first)) + s[n:]
}

// humanizeName turns a name such as "in_progress" or "adapterType" into "In progress" or "Adapter type".
func humanizeName(name string) string {
	var out []rune
	var last rune
	for _, r := range name {
		switch {
		case r == '_':
			out = append(out, ' ')
		case unicode.IsUpper(r) && unicode.IsLower(last):
			out = append(out, ' ', unicode.ToLower(r))
		default:
			out = append(out, r)
		}
		last = r
	}
	return capitalize(string(out))
}

// formatSentence formats one of the engine's messages as a sentence.
func formatSentence(s string) string {
	if s == "" || strings.ContainsAny(s[len(s)-1:], ".!?") {
		return capitalize(s)
	}
	return capitalize(s) + "."
}

func formatMoney(m core.Money) string {
	if m > 0 && m.Cents() == 0 {
		return "<$0.01"
	}
	sign, cents := "", m.Cents()
	if cents < 0 {
		sign, cents = "−", -cents
	}
	return fmt.Sprintf("%s$%s.%02d", sign, humanize.Comma(cents/100), cents%100)
}

// formatAmount formats an amount in the unit of a budget's metric.
func formatAmount(metric budget.Metric, n int64) string {
	if metric == budget.Tokens {
		return formatCompactCount(n) + " tokens"
	}
	return formatMoney(core.Money(n) * core.Cent)
}

// formatCompactCount returns a count such as 1.2M.
func formatCompactCount(n int64) string {
	return strings.ReplaceAll(strings.Replace(humanize.SIWithDigits(float64(n), 1, ""), "G", "B", 1), " ", "")
}

func pluralize(n int, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return humanize.Comma(int64(n)) + " " + noun
}

// formatDuration returns a duration in its two largest units.
func formatDuration(d time.Duration) string {
	switch s := int(d.Seconds()); {
	case d < time.Second:
		return fmt.Sprintf("%d ms", d.Milliseconds())
	case d < time.Minute:
		return fmt.Sprintf("%d s", s)
	case d < time.Hour:
		return fmt.Sprintf("%d min %d s", s/60, s%60)
	default:
		return fmt.Sprintf("%d h %d min", s/3600, s/60%60)
	}
}

// formatElapsed returns how long something took, or has taken so far if it has no end.
func formatElapsed(from, to, now time.Time) string {
	if from.IsZero() {
		return ""
	}
	return formatDuration(max(cmp.Or(to, now).Sub(from), 0))
}

// formatRelativeTime returns a time element that says how far t is from now, or nothing for the zero time.
func formatRelativeTime(t, now time.Time) template.HTML {
	if t.IsZero() {
		return ""
	}
	form := "%d%s ago"
	if t.After(now) {
		form = "in %d%s"
	}
	var label string
	switch d := now.Sub(t).Abs(); {
	case d < time.Minute:
		label = "now"
	case d < time.Hour:
		label = fmt.Sprintf(form, d/time.Minute, "m")
	case d < 48*time.Hour:
		label = fmt.Sprintf(form, d/time.Hour, "h")
	case d < 30*24*time.Hour:
		label = fmt.Sprintf(form, d/(24*time.Hour), "d")
	default:
		label = t.UTC().Format("2 Jan 2006")
	}
	return template.HTML(fmt.Sprintf(`<time datetime="%s" title="%s">%s</time>`, // it contains no user input
		t.UTC().Format(time.RFC3339), t.UTC().Format("2 Jan 2006, 15:04:05 UTC"), label))
}

// indentJSON returns indented JSON, or "" for empty input.
func indentJSON(raw json.RawMessage) string {
	var out bytes.Buffer
	if json.Indent(&out, core.OrNil(raw), "", "  ") != nil {
		return string(core.OrNil(raw))
	}
	return out.String()
}
