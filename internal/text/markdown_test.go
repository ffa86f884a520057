package text_test

import (
	"bytes"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/yuin/goldmark"
	"github.com/yuin/goldmark/parser"
	"github.com/yuin/goldmark/util"

	"github.com/paperclip/paperclip/internal/text"
)

func TestCodeSpanParserAgreesWithGoldmark(t *testing.T) {
	render := func(spans parser.InlineParser, markdown string) string {
		var html bytes.Buffer
		p := parser.NewParser(parser.WithBlockParsers(text.BlockParsers()...), parser.WithInlineParsers(util.Prioritized(spans, 100)))
		if err := goldmark.New(goldmark.WithParser(p)).Convert([]byte(markdown), &html); err != nil {
			t.Fatal(err)
		}
		return html.String()
	}
	tokens, random := []string{"`", "`", "``", `\`, "a", " ", "\t", "\n", "> ", "- ", "# "}, rand.New(rand.NewPCG(1, 2))
	for range 3000 {
		var markdown strings.Builder
		for range 16 {
			markdown.WriteString(tokens[random.IntN(len(tokens))])
		}
		if got, expected := render(text.NewCodeSpanParser(), markdown.String()), render(parser.NewCodeSpanParser(), markdown.String()); got != expected {
			t.Fatalf("%q renders as %q, expected %q", markdown.String(), got, expected)
		}
	}
}

func TestOutsideCodeAllocatesLinearly(t *testing.T) {
	for _, unit := range []string{"\\``\n", "> \\``\n", "[a](\n", "*a _b\n", "> - ", "[a]: b\n", "<a\n"} {
		countAllocations := func(n int) float64 {
			markdown := strings.Repeat(unit, n)
			return testing.AllocsPerRun(1, func() { text.OutsideCode(markdown) })
		}
		if small, large := countAllocations(200), countAllocations(2000); large > 11*small {
			t.Errorf("%q: %v allocations for 2,000 repeats and %v for 200", unit, large, small)
		}
	}
}

func TestFreeNameProbesFewOfManyDuplicates(t *testing.T) {
	isTaken, probeCount := map[string]bool{}, 0
	var name string
	for range 1000 {
		probeCount = 0
		unique, slug, err := text.UniqueName("Dev", "agent", 200, func(slug string) (bool, error) {
			probeCount++
			return isTaken[slug], nil
		})
		if err != nil || isTaken[slug] {
			t.Fatalf("FreeName = %q, %v, expected a free name", unique, err)
		}
		name, isTaken[slug] = unique, true
	}
	if name != "Dev 1000" || probeCount > 50 {
		t.Errorf("got %q after %d probes, expected \"Dev 1000\" after at most 50", name, probeCount)
	}
}
