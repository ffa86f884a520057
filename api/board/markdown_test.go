package board_test

import (
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/paperclip/paperclip/core"
	"github.com/paperclip/paperclip/heartbeat"
	"github.com/paperclip/paperclip/internal/testutil/testenv"
	"github.com/paperclip/paperclip/issue"
	pt "github.com/paperclip/paperclip/papercliptest"
)

// renderComment returns the HTML that a comment becomes, and the new issue that has it.
func (b *browserTab) renderComment(markdown string) (string, core.IssueID) {
	b.t.Helper()
	is := b.kit.Create(issue.Draft{Title: "Talk"})
	b.kit.Comment(is.ID, markdown)
	_, html, _ := strings.Cut(b.get("issues/"+is.Identifier).HTML, `<div class="prose">`)
	html, _, _ = strings.Cut(html, "</div>")
	return strings.ReplaceAll(html, "\n", ""), is.ID
}

func TestMarkdownIsSafe(t *testing.T) {
	kit := pt.New(t, nil)
	b, prefix := openSignedIn(t, kit), strings.NewReplacer("ACM", kit.Company.IssuePrefix)
	for markdown, want := range map[string]string{
		markup:                                    "<p>&lt;img src=x onerror=alert(1)&gt;</p>",
		"<script>\nalert(1)</script>":             "<p>&lt;script&gt;<br>alert(1)&lt;/script&gt;</p>",
		"[a](javascript:alert(1))":                "<p>a</p>",
		"[a](JaVa&#83;cript&colon;alert(1))":      "<p>a</p>",
		"<javascript:alert(1)>":                   "<p>javascript:alert(1)</p>",
		"[a](data:text/html,x) [b](//other.test)": "<p>a b</p>",
		"![a](data:image/png;base64,AAAA)":        "<p>a</p>",
		"![a](https://example.com/a.png)":         `<p><a href="https://example.com/a.png" rel="noreferrer nofollow">a</a></p>`,
		"[a](/ACM/issues/ACM-1)":                  `<p><a href="issues/ACM-1">a</a></p>`,
		"> a\n> > **b**":                          "<blockquote><p>a</p><blockquote><p><strong>b</strong></p></blockquote></blockquote>",
		"(ACM-12), *ACM-3*\nACM-4\nend":           `<p>(<a href="issues/ACM-12">ACM-12</a>), <em><a href="issues/ACM-3">ACM-3</a></em><br><a href="issues/ACM-4">ACM-4</a><br>end</p>`,
		"| `a\\|b\\|` |\n|-|\n\n`c\\|d`":          "<table><thead><tr><th><code>a|b|</code></th></tr></thead></table><p><code>c\\|d</code></p>",
		"`ACM-1` XACM-1 ACM-1x UTF-8":             "<p><code>ACM-1</code> XACM-1 ACM-1x UTF-8</p>",
		"[ACM-1](https://example.com)":            `<p><a href="https://example.com" rel="noreferrer nofollow">ACM-1</a></p>`,
	} {
		got, _ := b.renderComment(prefix.Replace(markdown))
		testenv.Equal(t, markdown, got, prefix.Replace(want))
	}
}

func TestMentionsAreLinkedWhereTheyWake(t *testing.T) {
	kit := pt.New(t, nil)
	kit.Interrupt()
	b, links := openSignedIn(t, kit), regexp.MustCompile(`<a href="agents/([^"]*)">([^<]*)`)
	qa := kit.Hire("QA", nil)
	kit.Hire("QA Lead", nil)
	kit.Hire("Éditeur", nil)
	testenv.Must(kit.Agents.Terminate(kit.Ctx, kit.Hire("Former", nil).ID))(t)
	for markdown, want := range map[string]string{
		"İİ  @qa   LEAD, and **@QA**.":               "@qa   LEAD|@QA",
		"> - @ÉDITEUR\n\n| a |\n|-|\n| @qa-lead |":   "@ÉDITEUR|@qa-lead",
		"`@QA` a@QA \\@QA @QAs @Former\n\n    @QA":   "",
		"[@QA Lead](agent://" + qa.ID.String() + ")": "@QA Lead",
	} {
		html, id := b.renderComment(markdown)
		found := links.FindAllStringSubmatch(html, -1)
		testenv.Equal(t, markdown, strings.Join(testenv.Map(found, func(m []string) string { return m[2] }), "|"), want)
		runs := testenv.Must(kit.Runs.List(kit.Ctx, heartbeat.Query{CompanyID: kit.Company.ID, Issues: []core.IssueID{id}}))(t)
		slices.Reverse(runs)
		testenv.AssertSliceEqual(t, markdown, testenv.Map(found, func(m []string) string { return m[1] }), testenv.Map(runs, func(r heartbeat.Run) string { return r.AgentID.String() })...)
	}
	is := kit.Create(issue.Draft{Title: "A description wakes nobody", Description: "@QA"})
	testenv.AssertContains(t, b.get("issues/"+is.Identifier).HTML, "<p>@QA</p>")
}

func TestHostileMarkdownStaysSmall(t *testing.T) {
	kit := pt.New(t, nil)
	kit.Interrupt()
	b := openSignedIn(t, kit)
	kit.Hire("A", nil)
	var ticks strings.Builder
	for n := 1; n < 700; n++ {
		ticks.WriteString(strings.Repeat("`", n) + " ")
	}
	for _, unit := range []string{"[", "[a](", "![[a](b)\n", "*a _b ", "*a\n", "> ", "- ", "- a\n", "<", "`a\n", "\\``\n", ticks.String(), "|a", "|a|\n|-|\n", "http://a.b ", "a\n\n", "@A ", "@", kit.Company.IssuePrefix + "-1 ", strings.Repeat("[a](", 400) + "\n\n"} {
		is := kit.Create(issue.Draft{Title: "Talk"})
		kit.Comment(is.ID, "@A\n\n"+strings.Repeat(unit, (256<<10-4)/len(unit)))
		start := time.Now()
		r := b.get("issues/" + is.Identifier)
		t.Logf("%.12q: %v, %d KiB", unit, time.Since(start), len(r.HTML)>>10)
		testenv.Equal(t, "the page is bounded", len(r.HTML) < 32*256<<10, true)
	}
}
