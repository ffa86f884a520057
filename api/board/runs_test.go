package board_test

import (
	"fmt"
	"net/http"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/paperclip/paperclip/adapter"
	"github.com/paperclip/paperclip/company"
	"github.com/paperclip/paperclip/heartbeat"
	"github.com/paperclip/paperclip/internal/testutil/testenv"
	"github.com/paperclip/paperclip/papercliptest"
)

// liveRun returns the URL of a run that has reported some output and is still running.
func liveRun(kit *papercliptest.Kit, report func(*papercliptest.Turn)) string {
	a := kit.Hire("Builder", func(turn *papercliptest.Turn) error {
		report(turn)
		return papercliptest.Hang()(turn)
	})
	kit.Assign(a, markup)
	kit.Settle()
	kit.Advance(time.Second)
	return "runs/" + kit.RunsOf(a)[0].ID.String()
}

func TestALiveRunShowsItsTranscriptAndCanBeCancelled(t *testing.T) {
	kit := papercliptest.New(t, nil)
	var token string
	at := liveRun(kit, func(turn *papercliptest.Turn) {
		token = turn.Token
		turn.Report.Invoke(adapter.Invocation{Command: []string{"acme", markup}, Prompt: "Do it. " + markup})
		turn.Report.Log(adapter.Stdout, []byte(`{"type":"raw"}`+"\n"+markup))
		turn.Report.Say("I **looked** at " + token + " " + markup)
		turn.Report.ToolCall(adapter.ToolCall{Name: "Bash", Input: `{"command":"go test"}`, Output: markup, Failed: true})
	})
	b := openSignedIn(t, kit)
	r := b.get(at)
	testenv.AssertContains(t, r.HTML, "<strong>looked</strong>", "data-busy", "go test")
	testenv.AssertJSONOmits(t, "the transcript", r.HTML, token, "raw&#34;", "raw&quot;")
	testenv.AssertContains(t, b.get(at+"?show=prompt"), "Do it. "+markup)
	testenv.AssertContains(t, b.get(at+"?show=log"), `{"type":"raw"}`)
	testenv.AssertContains(t, b.get(at+"/log.txt").HTML, `{"type":"raw"}`+"\n<img")
	testenv.AssertContains(t, b.get("runs?status=running"), markup)
	testenv.AssertContains(t, b.get("runs?status=failed"), "No runs here")

	viewer := b.as("reader", company.Viewer)
	viewer.get(at)
	viewer.expectStatus(http.StatusForbidden, http.MethodPost, at+"/cancel")
	b.expectStatus(http.StatusNotFound, http.MethodGet, "/c/"+testenv.Company(t, kit, "Other").IssuePrefix+"/"+at)
	b.post(at + "/cancel")
	testenv.Equal(t, "status", kit.RunsOf(agentNamed(t, kit, "Builder"))[0].Status, heartbeat.Cancelled)
	testenv.AssertJSONOmits(t, "an ended run", b.get(at).HTML, "data-busy")
}

func TestALongRunOpensAtItsEndAndItsPagesMissNothing(t *testing.T) {
	kit := papercliptest.New(t, nil)
	const lines = 250
	at := liveRun(kit, func(turn *papercliptest.Turn) {
		for i := range lines {
			turn.Report.Say(fmt.Sprintf("said-%d.", i))
			turn.Report.Log(adapter.Stdout, fmt.Appendf(nil, "printed-%d. %s\n", i, strings.Repeat("é", 700)))
		}
	})
	b := openSignedIn(t, kit)
	for word, page := range map[string]struct {
		query string
		size  int
	}{"said": {"?show=", 100}, "printed": {"?show=log", 128 << 10}} {
		end := b.get(at + page.query)
		testenv.AssertContains(t, end, word+"-249.", "Earlier")
		testenv.AssertJSONOmits(t, "the end", end.HTML, word+"-0.")
		var pages []string
		for n := range 3 {
			pages = append(pages, b.get(at+page.query+"&from="+strconv.Itoa(n*page.size)).HTML)
		}
		all := strings.Join(pages, "")
		for i := range lines {
			testenv.Equal(t, fmt.Sprint(word, i), strings.Count(all, fmt.Sprintf("%s-%d.", word, i)), 1)
		}
	}
}

func TestWhatARuntimeOnlyPrintsIsItsTranscript(t *testing.T) {
	kit := papercliptest.New(t, nil)
	at := liveRun(kit, func(turn *papercliptest.Turn) {
		turn.Report.Log(adapter.Stdout, []byte("Building "+markup+"\n"+`{"type":`))
		turn.Report.Log(adapter.Stdout, []byte(`"usage"}`+"\nBuilt\n"))
	})
	b := openSignedIn(t, kit)
	testenv.AssertContains(t, b.get(at), "Building "+markup+" Built")
	testenv.AssertContains(t, b.get(at+"?show=prompt"), "No prompt was recorded")
}

func TestAPluginsCallShowsOnce(t *testing.T) {
	kit := papercliptest.New(t, nil)
	at := liveRun(kit, func(turn *papercliptest.Turn) {
		testenv.Check(t, kit.Runs.NotePluginCall(turn, heartbeat.ToolCall{Name: "alerts:history"}))
		turn.Report.ToolCall(adapter.ToolCall{Name: "mcp__paperclip__alerts__history"})
		turn.Report.ToolCall(adapter.ToolCall{Name: "Bash"})
	})
	page := openSignedIn(t, kit).get(at).String()
	testenv.AssertContains(t, page, "alerts:history", "Bash")
	testenv.AssertJSONOmits(t, "the transcript", page, "alerts__history")
}
