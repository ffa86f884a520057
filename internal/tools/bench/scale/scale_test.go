package scale

import (
	"cmp"
	"fmt"
	"io"
	"net/http"
	"net/http/cookiejar"
	"net/http/httptest"
	"net/url"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/paperclip/paperclip/agent"
	"github.com/paperclip/paperclip/api/board"
	"github.com/paperclip/paperclip/internal/testutil/bulk"
	"github.com/paperclip/paperclip/internal/testutil/testenv"
	"github.com/paperclip/paperclip/internal/tools/bench"
	pt "github.com/paperclip/paperclip/papercliptest"
)

// timing is a call's median time in the small store, the large one, and the one large company.
type timing struct {
	name                string
	small, large, alone time.Duration
}

func (t timing) ratio() float64 { return float64(t.large) / float64(t.small) }

func TestScale(t *testing.T) {
	for _, store := range []string{"postgres", "sqlite"} {
		t.Run(store, func(t *testing.T) {
			if cmp.Or(*only, store) != store {
				return
			}
			s := openShelf(t, store)
			histories := []history{
				s.history(t, spread(fewCompanies())), s.history(t, spread(*companies)),
				s.history(t, bulk.Size{Companies: 1, Agents: 170, Issues: *issues, Runs: *issues}),
			}
			if !*fillOnly {
				report(store, compare(t, histories))
			}
		})
	}
}

// compare times each call in all the histories by turns, so that drift cancels.
func compare(t *testing.T, histories []history) (timings []timing) {
	var calls [][]call
	for _, h := range histories {
		calls = append(calls, h.calls(t))
	}
	for i, c := range calls[0] {
		if !strings.Contains(c.name, *named) {
			continue
		}
		samples := make([][]time.Duration, len(histories))
		for round := range *rounds * c.weight {
			for k := range histories {
				h := (k + round) % len(histories)
				samples[h] = append(samples[h], calls[h][i].time())
			}
		}
		timings = append(timings, timing{c.name, bench.Median(samples[0]), bench.Median(samples[1]), bench.Median(samples[2])})
	}
	return timings
}

// call is something to time, weight times in each round. Its name begins with its group's.
type call struct {
	name   string
	weight int
	time   func() time.Duration
}

func (h history) calls(t *testing.T) []call {
	calls := []call{{"wake", 5, h.waker(t)}}
	add := func(name string, do func() error) {
		calls = append(calls, call{name, 1, func() time.Duration {
			began := time.Now()
			testenv.Check(t, do())
			return time.Since(began)
		}})
	}
	for _, r := range bulk.Reads(h.Ctx, h.Engine, h.at) {
		switch group, _, _ := strings.Cut(r.Name, "/"); {
		case strings.HasPrefix(r.Name, "issues/search-"):
			add("search/"+strings.TrimPrefix(r.Name, "issues/search-"), r.Call)
		case slices.Contains([]string{"issues", "runs", "audit", "costs", "dashboard"}, group):
			add(r.Name, r.Call)
		default:
			add("other/"+r.Name, r.Call)
		}
	}
	get := h.browser(t)
	for _, p := range bulk.Pages(h.at) {
		add("pages/"+p.Name, func() error { return get(p.Path) })
	}
	return calls
}

// waker returns a function that times an issue from its creation until its agent is called.
func (h history) waker(t *testing.T) func() time.Duration {
	called := make(chan time.Time, 1)
	h.Script(h.at.Agent, pt.Steps(func(*pt.Turn) error {
		called <- time.Now()
		return nil
	}, pt.Finish("Done.")))
	worker := testenv.Must(h.Agents.Get(h.Ctx, h.at.Agent))(t)
	return func() time.Duration {
		began := time.Now()
		task := h.Assign(worker, "Wake up")
		took := (<-called).Sub(began)
		h.Settle()
		testenv.Must(h.Issues.Delete(h.Ctx, task.ID))(t) // so that a kept history stays as it is
		return took
	}
}

// browser returns a function that gets one of the company's pages as the operator.
func (h history) browser(t *testing.T) func(path string) error {
	mux := http.NewServeMux()
	mux.Handle("/board/", board.Handler(h.Engine, nil))
	server := httptest.NewServer(mux)
	t.Cleanup(server.Close)
	client := &http.Client{Jar: testenv.Must(cookiejar.New(nil))(t)}
	read := func(resp *http.Response, err error) error {
		if err != nil {
			return err
		}
		defer resp.Body.Close()
		if resp.StatusCode != http.StatusOK {
			return fmt.Errorf("%s: %s", resp.Request.URL, resp.Status)
		}
		_, err = io.Copy(io.Discard, resp.Body)
		return err
	}
	pass := testenv.Must(h.Keys.Invite(h.Ctx, agent.Invitation{}))(t)
	testenv.Check(t, read(client.PostForm(server.URL+"/board/sign-in", url.Values{"token": {pass.Token}}))) //nolint:bodyclose // read does
	return func(path string) error {
		return read(client.Get(server.URL + "/board/c/" + h.Company.IssuePrefix + "/" + path)) //nolint:bodyclose // read does
	}
}
