package board

import (
	"bytes"

	"github.com/yuin/goldmark/ast"
	extensionast "github.com/yuin/goldmark/extension/ast"
	"github.com/yuin/goldmark/parser"
	source "github.com/yuin/goldmark/text"
)

// pipeUnescaper turns `\|` into `|` in the code spans of tables. goldmark's transformer
// compares each such span with every other in the document.
type pipeUnescaper struct{}

func (pipeUnescaper) Transform(doc *ast.Document, r source.Reader, _ parser.Context) {
	inTable := false
	_ = ast.Walk(doc, func(n ast.Node, entering bool) (ast.WalkStatus, error) { // the walker returns no error
		if n.Kind() == extensionast.KindTable {
			inTable = entering
		}
		if code, ok := n.(*ast.Text); ok && entering && inTable && n.Parent().Kind() == ast.KindCodeSpan {
			unescapePipes(code, r.Source())
		}
		return ast.WalkContinue, nil
	})
}

// unescapePipes moves what precedes each escaped pipe of code into a sibling, without the backslash.
func unescapePipes(code *ast.Text, src []byte) {
	for rest := &code.Segment; ; {
		i := bytes.Index(src[rest.Start:rest.Stop], []byte(`\|`))
		if i < 0 {
			return
		}
		code.Parent().InsertBefore(code.Parent(), code, ast.NewRawTextSegment(rest.WithStop(rest.Start+i)))
		rest.Start += i + 1
	}
}
