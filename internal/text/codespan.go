package text

import (
	"bytes"

	"github.com/yuin/goldmark/ast"
	"github.com/yuin/goldmark/parser"
	source "github.com/yuin/goldmark/text"
)

// NewCodeSpanParser returns a parser of code spans that takes linear time. goldmark's reads to the
// end of the paragraph for each opening run of backticks that has no closing one.
func NewCodeSpanParser() parser.InlineParser { return codeSpanParser{parser.NewCodeSpanParser()} }

// codeSpanParser calls goldmark's parser only for a span that closes, all of which it then consumes.
type codeSpanParser struct{ parser.InlineParser }

// backtickIndex has the offset of the last run of backticks of each length in block.
type backtickIndex struct {
	block      ast.Node
	lastOffset map[int]int
}

var backtickIndexKey = parser.NewContextKey()

func (p codeSpanParser) Parse(block ast.Node, r source.Reader, pc parser.Context) ast.Node {
	index, _ := pc.Get(backtickIndexKey).(*backtickIndex)
	if index == nil || index.block != block {
		index = indexBackticks(block, r.Source())
		pc.Set(backtickIndexKey, index)
	}
	line, segment := r.PeekLine()
	length := countLeadingBackticks(line)
	if index.lastOffset[length] >= segment.Start+length {
		return p.InlineParser.Parse(block, r, pc)
	}
	r.Advance(length)
	return ast.NewTextSegment(segment.WithStop(segment.Start + length))
}

func indexBackticks(block ast.Node, src []byte) *backtickIndex {
	index := &backtickIndex{block, map[int]int{}}
	for i := range block.Lines().Len() {
		line := block.Lines().At(i)
		for offset := line.Start; offset < line.Stop; {
			length := countLeadingBackticks(src[offset:line.Stop])
			if length > 0 {
				index.lastOffset[length] = offset
			}
			offset += max(length, 1)
		}
	}
	return index
}

func countLeadingBackticks(b []byte) int { return len(b) - len(bytes.TrimLeft(b, "`")) }
