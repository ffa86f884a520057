package api_test

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/paperclip/paperclip"
	"github.com/paperclip/paperclip/api"
	"github.com/paperclip/paperclip/company"
	"github.com/paperclip/paperclip/core"
	"github.com/paperclip/paperclip/internal/paging"
	"github.com/paperclip/paperclip/internal/testutil/testenv"
	"github.com/paperclip/paperclip/issue"
	"github.com/paperclip/paperclip/papercliptest"
)

// callAsBoard serves one request in process.
func callAsBoard(kit *papercliptest.Kit, method, path, body string) *httptest.ResponseRecorder {
	asBoard := func(*http.Request) (core.Actor, error) { return core.Operator(papercliptest.Board), nil }
	recorder := httptest.NewRecorder()
	api.Handler(kit.Engine, &api.Options{Authenticate: asBoard}).ServeHTTP(recorder, httptest.NewRequest(method, "/api"+path, strings.NewReader(body)))
	return recorder
}

// It is not parallel, because it counts the allocations of the whole process.
func TestABodyWithTooManyValuesIsRejectedBeforeItIsDecoded(t *testing.T) {
	kit := papercliptest.New(t, nil)
	task := kit.Create(issue.Draft{Title: "Task"})
	for _, item := range []string{"{}", "null", "[]", "0"} {
		items := strings.Repeat(item+",", 9_000_000/(len(item)+1))
		body := `{"kind":"ask_user_questions","payload":{"questions":[` + items + item + `]}}`
		var before, after runtime.MemStats
		runtime.ReadMemStats(&before)
		reply := callAsBoard(kit, http.MethodPost, "/issues/"+task.ID.String()+"/interactions", body)
		runtime.ReadMemStats(&after)
		testenv.Equal(t, "status", reply.Code, http.StatusBadRequest)
		testenv.AssertContains(t, reply.Body, "payload", "200000 JSON values")
		if allocated := after.TotalAlloc - before.TotalAlloc; allocated > 8*uint64(len(body)) {
			t.Errorf("rejecting %d bytes of %s allocated %d bytes", len(body), item, allocated)
		}
	}
}

func TestTheLargestFreeFormJSONIsWithinTheLimitOnValues(t *testing.T) {
	kit := papercliptest.New(t, nil)
	metadata := `{"n":[` + strings.Repeat("0,", core.MaxJSON/2-10) + `0]}`
	body := fmt.Sprintf(`{"name":"Worker","adapterType":%q,"instructions":%q,"metadata":%s}`, papercliptest.AdapterType, strings.Repeat("a", core.MaxText), metadata)
	testenv.Equal(t, "status", callAsBoard(kit, http.MethodPost, "/companies/"+kit.Company.ID.String()+"/agents", body).Code, http.StatusCreated)
}

// commentReadRecorder is a store that records the largest list of comments that it has returned.
type commentReadRecorder struct {
	paperclip.Store
	largestRead int
}

type recordedComments struct {
	core.Table[core.CommentID, issue.Comment, issue.CommentQuery]
	recorder *commentReadRecorder
}

func (s *commentReadRecorder) Comments() core.Table[core.CommentID, issue.Comment, issue.CommentQuery] {
	return recordedComments{s.Store.Comments(), s}
}

func (c recordedComments) List(ctx context.Context, q issue.CommentQuery) ([]issue.Comment, error) {
	rows, err := c.Table.List(ctx, q)
	size := 0
	for _, row := range rows {
		size += len(row.Body)
	}
	c.recorder.largestRead = max(c.recorder.largestRead, size)
	return rows, err
}

// largeText is the largest text that is allowed: 1 MiB.
var largeText = strings.Repeat("😀", core.MaxText)

func TestALargePageIsReadInChunksAndSentWhole(t *testing.T) {
	for _, store := range testenv.Stores() {
		t.Run(store, func(t *testing.T) {
			db := &commentReadRecorder{Store: testenv.Open(t, store)}
			kit := papercliptest.New(t, &paperclip.Config{Store: db})
			task := kit.Create(issue.Draft{Title: "Task"})
			var posted []issue.Comment
			for i := range 40 { // small, large and small again, so that the chunk size must shrink and grow
				body := "Short."
				if i >= 10 && i < 28 {
					body = largeText
				}
				posted = append(posted, kit.Comment(task.ID, body))
			}
			newestFirst := slices.Clone(posted)
			slices.Reverse(newestFirst)
			for query, expected := range map[string][]issue.Comment{
				"": newestFirst, "?order=asc&limit=25": posted[:25], "?order=asc&after=" + posted[11].ID.String(): posted[12:],
			} {
				var got []issue.Comment
				testenv.Check(t, json.Unmarshal(callAsBoard(kit, http.MethodGet, "/issues/"+task.ID.String()+"/comments"+query, "").Body.Bytes(), &got))
				if !slices.EqualFunc(got, expected, func(a, b issue.Comment) bool { return a.ID == b.ID && a.Body == b.Body }) {
					t.Errorf("query %q returned %d comments, which are not the %d expected", query, len(got), len(expected))
				}
			}
			if db.largestRead > paging.MaxBytes {
				t.Errorf("one read returned %d bytes, expected at most %d", db.largestRead, paging.MaxBytes)
			}
		})
	}
}

func TestAnIssuesDetailHasABoundedPrefixOfItsWorkProducts(t *testing.T) {
	kit := papercliptest.New(t, nil)
	task := kit.Create(issue.Draft{Title: "Task"})
	const productCount, metadataSize = 40, 250 << 10
	metadata := json.RawMessage(`{"text":"` + strings.Repeat("a", metadataSize) + `"}`)
	for range productCount {
		testenv.Must(kit.Issues.AddWorkProduct(kit.Ctx, task.ID, issue.WorkProductDraft{Type: "artifact", Provider: "ci", Title: "Build", Metadata: metadata}))(t)
	}
	detail := testenv.Must(kit.Issues.Detail(kit.Ctx, task.ID))(t)
	testenv.Equal(t, "work products in the detail", len(detail.WorkProducts), paging.MaxBytes/metadataSize)
	var listed []struct{ ID string }
	testenv.Check(t, json.Unmarshal(callAsBoard(kit, http.MethodGet, "/issues/"+task.ID.String()+"/work-products", "").Body.Bytes(), &listed))
	testenv.Equal(t, "work products in the list", len(listed), productCount)
}

func TestOtherListsOfLargeRowsAreSentWhole(t *testing.T) {
	kit := papercliptest.New(t, nil)
	const rowCount = 10
	for i := range rowCount {
		testenv.Must(kit.Goals.Create(kit.Ctx, company.GoalDraft{CompanyID: kit.Company.ID, Title: "Goal", Description: largeText}))(t)
		testenv.Must(kit.Projects.Create(kit.Ctx, company.ProjectDraft{CompanyID: kit.Company.ID, Name: fmt.Sprint("Project ", i), Description: largeText}))(t)
	}
	for _, list := range []string{"goals", "projects"} {
		reply := callAsBoard(kit, http.MethodGet, "/companies/"+kit.Company.ID.String()+"/"+list, "")
		var rows []struct{ ID string }
		testenv.Check(t, json.Unmarshal(reply.Body.Bytes(), &rows))
		testenv.Equal(t, "distinct "+list, len(slices.Compact(rows)), rowCount)
		testenv.Equal(t, "Content-Length of a stream", reply.Header().Get("Content-Length"), "")
	}
}
