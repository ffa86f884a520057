package board_test

import (
	"fmt"
	"math/rand/v2"
	"net/http"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/paperclip/paperclip/internal/testutil/testenv"
	"github.com/paperclip/paperclip/issue"
	pt "github.com/paperclip/paperclip/papercliptest"
)

func TestDocumentsKeepEveryRevision(t *testing.T) {
	kit := pt.New(t, nil)
	b, is := openSignedIn(t, kit), kit.Create(issue.Draft{Title: "Task"})
	all := "issues/" + is.Identifier + "/documents"
	at := all + "/launch-plan"
	latest := func() issue.Document { return testenv.Must(kit.Issues.Document(kit.Ctx, is.ID, "launch-plan"))(t) }
	const text = "a\nb\nc\nd\ne\nf\ng\nh\ni\nj\nk"
	testenv.AssertContains(t, b.post(all, "key", "Launch plan", "title", markup, "body", text), markup, "Revision 1")
	testenv.AssertContains(t, b.expectStatus(http.StatusConflict, http.MethodPost, all, "key", "launch-plan", "body", "Other"), "already has a document")

	first := b.hiddenFieldValue(b.get(at+"?edit=1"), "baseRevisionId")
	b.post(all, "key", "launch-plan", "baseRevisionId", first, "changeSummary", markup, "body", strings.NewReplacer("a", markup, "\nk", "", "\n", "\r\n").Replace(text))
	testenv.AssertContains(t, b.expectStatus(http.StatusConflict, http.MethodPost, all, "key", "launch-plan", "baseRevisionId", first, "body", "Late"), "has saved a revision")
	testenv.AssertContains(t, b.get(at+"?revision="+latest().RevisionID.String()), "1 line added, 2 removed 1 a 1 "+markup+" 2 2 b 3 3 c 4 4 d ⋯ 8 8 h 9 9 i 10 10 j 11 k ")
	testenv.AssertContains(t, b.get(at+"?revision="+first), "11 lines added, 0 removed")
	testenv.AssertContains(t, b.get(at+"?show=text&revision="+first), "a b c")

	b.post(at+"/lock", "locked", "true")
	b.expectStatus(http.StatusConflict, http.MethodPost, at+"/revisions/"+first+"/restore")
	b.post(at + "/lock")
	b.post(at + "/revisions/" + first + "/restore")
	testenv.AssertSliceEqual(t, "restored", []any{latest().Body, latest().RevisionNumber}, []any{text, 3}...)

	b.post(all, "key", "notes")
	b.expectStatus(http.StatusNotFound, http.MethodGet, all+"/notes?revision="+first)
	b.post(at + "/delete")
	b.expectStatus(http.StatusNotFound, http.MethodGet, at)
}

func TestDiffsOfHugeDocumentsAreBounded(t *testing.T) {
	kit := pt.New(t, nil)
	b, is := openSignedIn(t, kit), kit.Create(issue.Draft{Title: "Task"})
	var base issue.RevisionID
	for n, unit := range []string{"\n", "a\n", "\na\n", strings.Repeat(strings.Repeat("x", 26)+"\n", 400) + "y\n", strings.Repeat(strings.Repeat("x", 26)+"\n", 300) + "z\n"} {
		body := strings.Repeat(unit, issue.MaxDocument/len(unit))
		base = testenv.Must(kit.Issues.PutDocument(kit.Ctx, is.ID, issue.DocumentDraft{Name: "plan", Body: body, Base: base}))(t).RevisionID
		start := time.Now()
		r := b.get(fmt.Sprintf("issues/%s/documents/plan?revision=%s", is.Identifier, base))
		t.Logf("revision %d: %v", n+1, time.Since(start))
		testenv.Equal(t, "the page is bounded", len(r.HTML) < issue.MaxDocument, true)
	}
}

func TestADiffTurnsOneRevisionIntoTheNext(t *testing.T) {
	kit := pt.New(t, nil)
	b, is, random := openSignedIn(t, kit), kit.Create(issue.Draft{Title: "Task"}), rand.New(rand.NewPCG(1, 2))
	changes := regexp.MustCompile(`<td>(\d+)</td>(?:<td></td>)?<td><(ins|del)>(\w*)`)
	var before []string
	var base issue.RevisionID
	for range 20 {
		after := make([]string, random.IntN(1<<random.IntN(10)))
		for i := range after {
			after[i] = strconv.Itoa(random.IntN(6))
		}
		base = testenv.Must(kit.Issues.PutDocument(kit.Ctx, is.ID, issue.DocumentDraft{Name: "plan", Body: strings.Join(after, "\n"), Base: base}))(t).RevisionID
		rows := changes.FindAllStringSubmatch(b.get(fmt.Sprintf("issues/%s/documents/plan?revision=%s", is.Identifier, base)).HTML, -1)
		for _, row := range slices.Backward(rows) {
			if n := testenv.Must(strconv.Atoi(row[1]))(t); row[2] == "del" {
				before = slices.Delete(before, n-1, n)
			}
		}
		for _, row := range rows {
			if row[2] == "ins" {
				before = slices.Insert(before, testenv.Must(strconv.Atoi(row[1]))(t)-1, row[3])
			}
		}
		testenv.AssertSliceEqual(t, "the lines", before, after...)
	}
}
