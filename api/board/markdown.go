package board

import (
	"bytes"
	"html/template"
	"net/url"
	"slices"
	"strings"
	"sync"

	"github.com/yuin/goldmark"
	"github.com/yuin/goldmark/ast"
	"github.com/yuin/goldmark/extension"
	"github.com/yuin/goldmark/parser"
	gold "github.com/yuin/goldmark/renderer"
	"github.com/yuin/goldmark/renderer/html"
	source "github.com/yuin/goldmark/text"
	"github.com/yuin/goldmark/util"

	"github.com/paperclip/paperclip/internal/text"
)

// Beyond these limits, a paragraph's markup characters stay text. Each may cost a pass over the
// others, or over its line.
const (
	maxMarks      = 500
	maxMarkedLine = 16 << 10
)

// converter parses no HTML, so tags stay text, and no link references, which could repeat a long
// URL without bound.
var converter = sync.OnceValue(func() goldmark.Markdown {
	inline := []util.PrioritizedValue{
		util.Prioritized(extension.NewTaskCheckBoxParser(), 0),
		util.Prioritized(text.NewCodeSpanParser(), 100),
		util.Prioritized(boundedParser{parser.NewLinkParser()}, 200),
		util.Prioritized(boundedParser{parser.NewAutoLinkParser()}, 300),
		util.Prioritized(boundedParser{parser.NewEmphasisParser()}, 500),
		util.Prioritized(boundedParser{extension.NewStrikethroughParser()}, 500),
		util.Prioritized(bareLinkParser{boundedParser{extension.NewLinkifyParser()}}, 999),
	}
	return goldmark.New(
		goldmark.WithParser(parser.NewParser(
			parser.WithBlockParsers(text.BlockParsers()...), parser.WithInlineParsers(inline...),
			parser.WithParagraphTransformers(util.Prioritized(denseTableTransformer{extension.NewTableParagraphTransformer()}, 200)),
			parser.WithASTTransformers(util.Prioritized(pipeUnescaper{}, 0)),
		)),
		goldmark.WithRendererOptions(html.WithHardWraps(), gold.WithNodeRenderers(
			util.Prioritized(extension.NewTableHTMLRenderer(extension.WithTableCellAlignMethod(extension.TableCellAlignAttribute)), 500),
			util.Prioritized(extension.NewStrikethroughHTMLRenderer(), 500),
			util.Prioritized(extension.NewTaskCheckBoxHTMLRenderer(), 500),
		)),
	)
})

// markCounter counts the markup characters of the block that is being parsed.
type markCounter struct {
	block ast.Node
	n     int
}

var markCounterKey = parser.NewContextKey()

// boundedParser is a parser that enforces maxMarks and maxMarkedLine.
type boundedParser struct{ parser.InlineParser }

func (b boundedParser) Parse(block ast.Node, r source.Reader, pc parser.Context) ast.Node {
	seen := pc.ComputeIfAbsent(markCounterKey, func() any { return &markCounter{} }).(*markCounter)
	if seen.block != block {
		*seen = markCounter{block: block}
	}
	if line, _ := r.PeekLine(); seen.n >= maxMarks || len(line) > maxMarkedLine {
		return nil
	}
	seen.n++
	return b.InlineParser.Parse(block, r, pc)
}

func (b boundedParser) CloseBlock(block ast.Node, r source.Reader, pc parser.Context) {
	if closer, ok := b.InlineParser.(parser.CloseBlocker); ok {
		closer.CloseBlock(block, r, pc)
	}
}

// bareLinkParser is called at every word, and delegates those that start a URL.
type bareLinkParser struct{ parser.InlineParser }

func (b bareLinkParser) Parse(block ast.Node, r source.Reader, pc parser.Context) ast.Node {
	if line, _ := r.PeekLine(); bytes.Contains(line[:min(len(line), len(" http"))], []byte("http")) {
		return b.InlineParser.Parse(block, r, pc)
	}
	return nil
}

// denseTableTransformer makes no table with more cells than its text has bytes, as padding short rows would.
type denseTableTransformer struct{ parser.ParagraphTransformer }

func (d denseTableTransformer) Transform(p *ast.Paragraph, r source.Reader, pc parser.Context) {
	var widest, size int
	for i := range p.Lines().Len() {
		line := p.Lines().At(i)
		widest, size = max(widest, bytes.Count(line.Value(r.Source()), []byte("|"))), size+line.Len()
	}
	if widest > 0 && widest*p.Lines().Len() <= 2*size {
		d.ParagraphTransformer.Transform(p, r, pc)
	}
}

// renderMarkdown renders untrusted text. Links lead only to the web, to mail or into the company,
// and an image becomes a link, so that showing a page contacts no other host. The company's
// identifiers become links, and so do the given references.
func (rc *requestContext) renderMarkdown(markdown string, references ...reference) (template.HTML, error) {
	src := []byte(markdown)
	doc := converter().Parser().Parse(source.NewReader(src))
	var links []ast.Node
	_ = ast.Walk(doc, func(n ast.Node, entering bool) (ast.WalkStatus, error) { // the walker returns no error
		if entering && slices.Contains([]ast.NodeKind{ast.KindLink, ast.KindImage, ast.KindAutoLink}, n.Kind()) {
			links = append(links, n)
		}
		return ast.WalkContinue, nil
	})
	for _, n := range links {
		rc.sanitizeLink(n, src)
	}
	linkReferences(doc, slices.Concat(references, identifiersIn(markdown, rc.company.IssuePrefix)))
	var out strings.Builder
	err := converter().Renderer().Render(&out, src, doc)
	return template.HTML(out.String()), err // the renderer has escaped all text
}

// sanitizeLink replaces a link or an image by a link that is safe, or else by its label.
func (rc *requestContext) sanitizeLink(n ast.Node, src []byte) {
	var address []byte
	switch n := n.(type) {
	case *ast.Link:
		address = n.Destination
	case *ast.Image:
		address = n.Destination
	case *ast.AutoLink:
		address = n.URL(src)
	}
	if !n.HasChildren() {
		label := ast.NewString(address)
		label.SetRaw(true)
		n.AppendChild(n, label)
	}
	parent, link := n.Parent(), ast.NewLink()
	to := rc.safeDestination(string(address))
	link.Destination = []byte(to)
	if strings.Contains(to, ":") {
		link.SetAttributeString("rel", "noreferrer nofollow")
	}
	for label := n.FirstChild(); label != nil; label = n.FirstChild() {
		if to == "" {
			parent.InsertBefore(parent, n, label)
		} else {
			link.AppendChild(link, label)
		}
	}
	if to != "" {
		parent.InsertBefore(parent, n, link)
	}
	parent.RemoveChild(parent, n)
}

// safeDestination returns the permitted target of a link in untrusted text, or "". Upstream's
// paths, such as /ACM/issues/ACM-12, become the board's.
func (rc *requestContext) safeDestination(address string) string {
	u, err := url.Parse(address)
	switch {
	case err != nil:
	case u.Scheme == "mailto", u.Host != "" && (u.Scheme == "http" || u.Scheme == "https"):
		return address
	case u.Scheme == "agent", u.Scheme == "project":
		return u.Scheme + "s/" + url.PathEscape(u.Hostname())
	case u.Scheme == "" && u.Host == "":
		kind, name, _ := strings.Cut(strings.TrimPrefix(strings.TrimPrefix(u.Path, "/"+rc.company.IssuePrefix), "/"), "/")
		if slices.Contains([]string{"issues", "agents", "approvals", "projects"}, kind) && name != "" {
			return kind + "/" + strings.ReplaceAll(url.PathEscape(name), ":", "%3A")
		}
	}
	return ""
}
