package text

import (
	"strings"

	"github.com/yuin/goldmark/ast"
	"github.com/yuin/goldmark/parser"
	source "github.com/yuin/goldmark/text"
	"github.com/yuin/goldmark/util"
)

// maxNesting bounds the blocks inside each other that are parsed. Every line costs
// time for each block that is open.
const maxNesting = 24

// depthLimitedParser is a parser that opens no block beyond maxNesting.
type depthLimitedParser struct{ parser.BlockParser }

func (s depthLimitedParser) Open(parent ast.Node, r source.Reader, pc parser.Context) (ast.Node, parser.State) {
	depth := 0
	for n := parent; n != nil; n = n.Parent() {
		depth++
	}
	if depth > maxNesting && parent.Kind() != ast.KindList && s.Trigger() != nil { // a list needs its item, and text its paragraph
		return nil, parser.NoChildren
	}
	return s.BlockParser.Open(parent, r, pc)
}

// BlockParsers returns goldmark's, with a bound on nesting, and without the one that would
// take markup for HTML: it is text.
func BlockParsers() (blocks []util.PrioritizedValue) {
	for _, b := range parser.DefaultBlockParsers() {
		if b.Value != parser.NewHTMLBlockParser() {
			blocks = append(blocks, util.Prioritized(depthLimitedParser{b.Value.(parser.BlockParser)}, b.Priority))
		}
	}
	return blocks
}

// OutsideCode returns Markdown with its code blocks and code spans blanked out.
func OutsideCode(markdown string) string {
	src := []byte(markdown)
	// Links and emphasis do not matter here, and cost the most on hostile input.
	doc := parser.NewParser(
		parser.WithBlockParsers(BlockParsers()...),
		parser.WithInlineParsers(util.Prioritized(NewCodeSpanParser(), 100)),
	).Parse(source.NewReader(src))
	blank := func(s source.Segment) {
		for i := s.Start; i < s.Stop; i++ {
			src[i] = ' '
		}
	}
	_ = ast.Walk(doc, func(n ast.Node, entering bool) (ast.WalkStatus, error) { // the walker returns no error
		switch n := n.(type) {
		case *ast.CodeBlock, *ast.FencedCodeBlock:
			for i := range n.Lines().Len() {
				blank(n.Lines().At(i))
			}
		case *ast.Text:
			if entering && n.Parent().Kind() == ast.KindCodeSpan {
				blank(n.Segment)
			}
		}
		return ast.WalkContinue, nil
	})
	return string(src)
}

// Fence wraps s in a code fence that nothing in s can close.
func Fence(s string) string {
	longest, run := 2, 0
	for i := range len(s) {
		run++
		if s[i] != '`' {
			run = 0
		}
		longest = max(longest, run)
	}
	mark := strings.Repeat("`", longest+1)
	return mark + "text\n" + strings.TrimSpace(s) + "\n" + mark + "\n\n"
}
