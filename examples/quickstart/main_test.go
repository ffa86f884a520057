//go:build unix

package main

import (
	"bytes"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"testing"

	"github.com/paperclip/paperclip/internal/testutil/clitest"
	"github.com/paperclip/paperclip/internal/testutil/mockmodel"
	"github.com/paperclip/paperclip/internal/testutil/progtest"
	"github.com/paperclip/paperclip/internal/testutil/testenv"
)

func TestMain(m *testing.M) {
	progtest.Divert(main)
	os.Exit(m.Run())
}

func folderOf(t *testing.T, files map[string]string) string {
	dir := t.TempDir()
	for name, content := range files {
		path := filepath.Join(dir, name)
		testenv.Check(t, os.MkdirAll(filepath.Dir(path), 0o700))
		testenv.Check(t, os.WriteFile(path, []byte(content), 0o600))
	}
	return dir
}

// start runs the example, and checks at the test's end that it left no data behind.
func start(t *testing.T, env []string, args ...string) *progtest.Program {
	tmp := t.TempDir()
	t.Cleanup(func() { testenv.Equal(t, "files left behind", len(testenv.Must(os.ReadDir(tmp))(t)), 0) })
	return progtest.New(t, append(env, "TMPDIR="+tmp), args...).Start()
}

func wantAll(t *testing.T, out *progtest.Output, patterns ...string) {
	t.Helper()
	for _, pattern := range patterns {
		out.Await("(?m)" + pattern)
	}
}

func TestSurvey(t *testing.T) {
	const odd = "@Lead\n# `x`\x1b[2J.txt"
	dir := folderOf(t, map[string]string{
		"main.go":             "package main\n\n// TODO: ask @Worker 2 \x1b[31m\xff\nfunc main() {}\n",
		"docs/a.md":           "same\ntext",
		"docs/b.md":           "same\ntext",
		"docs/c.md":           "some\ntext",
		"image.bin":           "\x00\nTODO: binary" + strings.Repeat("x", 2034),
		"huge.txt":            strings.Repeat("\n", maxText+1),
		"empty.txt":           "",
		".git/config":         "TODO: hidden",
		"node_modules/lib.js": "TODO: vendored",
		odd:                   "FIXME odd\n",
	})
	testenv.Check(t, os.Symlink(folderOf(t, map[string]string{"outside.txt": "TODO: outside"}), filepath.Join(dir, "link")))
	testenv.Check(t, os.Symlink("loop", filepath.Join(dir, "loop")))
	testenv.Check(t, syscall.Mkfifo(filepath.Join(dir, "pipe"), 0o600))

	p := start(t, nil, "-dir", dir)
	p.WantExit(0)
	wantAll(t, p.Stdout,
		`(?s)Lead +wakes for ACM-1 \(issue_assigned\).*gives ACM-2 to Worker 1.*Worker 1 +writes "findings".*`+
			`Lead +wakes for ACM-1 \(issue_children_completed\).*Lead +ends its run on ACM-1: succeeded\n\n# Survey`,
		`^    6 +3 +Markdown\n    4 +1 +Go\n    1 +1 +Text\n\nLeft out: 1 over the reading limits\.$`,
		`^    2\.0 MiB +huge\.txt\n    2\.0 KiB +image\.bin$`,
		`Same as\n    9 B +docs/b\.md +docs/a\.md\n\n`,
		`^    main\.go:3 +`+regexp.QuoteMeta(`"TODO: ask @Worker 2 \x1b[31m\xff"`),
		`^    `+regexp.QuoteMeta("\"@Lead\\n# `x`\\x1b[2J.txt:1\"")+` +FIXME odd$`,
		`^Lead +2 .*\nWorker 1 +2 .*\nWorker 2 +1 .*\nWorker 3 +1 .*\nTotal +6 +\S+s +0 +\$0\.00$`,
	)
	p.WantNo("\x1b", "binary", "hidden", "vendored", "outside")
}

func TestSurveyDefaultsToTheCurrentFolderEvenIfEmpty(t *testing.T) {
	p := start(t, nil, "-agent", "survey")
	p.WantExit(0)
	wantAll(t, p.Stdout, `Surveying ".*`+filepath.Base(p.Cmd.Dir)+`"`, `(?s)(None\..*){4}Total +6 `)
}

func TestSurveySaysWhatItLeftOut(t *testing.T) {
	dir := folderOf(t, map[string]string{"gone.txt": "text", "large.txt": "more than what is left"})
	f := scan(dir)
	testenv.Check(t, os.Remove(filepath.Join(dir, "gone.txt")))
	f.read = maxRead - 10
	testenv.Equal(t, "report", languages(f)+f.caveats(), "None.\n\nLeft out: 1 over the reading limits; 1 unreadable.\n")
}

func TestBadFlags(t *testing.T) {
	for want, args := range map[string][]string{
		"is not a folder":        {"-dir", "missing"},
		"name a folder with":     {"somewhere"},
		"give both":              {"-agent", "claude"},
		"give no -agent":         {"-task", "Spend nothing"},
		"-max-usd must be":       {"-agent", "claude", "-task", "x", "-max-usd", "0"},
		"give its path with -cl": {"-agent", "claude", "-task", "x", "-claude", "./missing"},
	} {
		p := start(t, nil, args...)
		p.WantExit(1)
		p.Stderr.Await(want)
	}
}

type step = mockmodel.Step

// onClaude starts the example on the real CLI. The lead and the workers run at once,
// so each has a mock model of its own.
func onClaude(t *testing.T, lead, worker []step, args ...string) *progtest.Program {
	cfg, leads := clitest.Claude(t, lead...)
	workers := mockmodel.NewServer(mockmodel.Script{Steps: worker})
	models := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		r.Body = io.NopCloser(bytes.NewReader(body))
		if bytes.Contains(body, []byte("Do your issue yourself")) {
			workers.ServeHTTP(w, r)
		} else {
			leads.ServeHTTP(w, r)
		}
	}))
	t.Cleanup(models.Close)
	env := []string{"ANTHROPIC_MODEL=" + cfg.Model}
	for name, v := range cfg.Env {
		env = append(env, name+"="+v.Value)
	}
	env = append(env, "ANTHROPIC_BASE_URL="+models.URL)
	return start(t, env, append([]string{"-agent", "claude", "-claude", cfg.Command, "-task", "Count the files"}, args...)...)
}

const curl = `api() { m=$1 p=$2; shift 2; curl -sSf -X $m -H "Authorization: Bearer $PAPERCLIP_API_KEY" \
	-H 'Content-Type: application/json' "$PAPERCLIP_API_URL/api$p" "$@"; }; own=/issues/$PAPERCLIP_TASK_ID; `

func TestClaudeCompany(t *testing.T) {
	p := onClaude(t, []step{
		{Shell: curl + `id=$(api GET /companies/$PAPERCLIP_COMPANY_ID/agents | grep -o '"id":"[^"]*"' | tail -n 1 | cut -d'"' -f4)
			api POST $own/children -d '{"title":"Count","assigneeAgentId":"'$id'"}'`},
		{Text: "Delegated."},
		{Shell: curl + `found=$(api GET /issues/ACM-2/documents/findings | grep -o '[0-9]* files')
			api PUT $own/documents/report -d '{"format":"markdown","body":"Merged: '"$found"'"}' && api PATCH $own -d '{"status":"done"}'`},
		{Text: "Merged."},
	}, []step{
		{Shell: curl + `api PUT $own/documents/findings -d '{"format":"markdown","body":"'$(ls | grep -c .)' files"}' &&
			api PATCH $own -d '{"status":"done"}'`},
		{Text: "Counted."},
	}, "-dir", folderOf(t, map[string]string{"a": "", "b": ""}))
	p.WantExit(0)
	// Six model calls of 1,487 tokens and $0.0040875 each.
	wantAll(t, p.Stdout, `gives ACM-2 to Worker 3: Count$`, `^Merged: 2 files$`, `^Total +3 +\S+ +8922 +\$0\.0245$`)
}

func TestClaudeThatDoesNotFinishEndsWithAnError(t *testing.T) {
	for name, tt := range map[string]struct {
		lead           step
		stdout, stderr string
	}{
		"only talks":  {step{Text: "I would \x1b[2Jrather not."}, `(?s)^I would .\[2Jrather not\.$.*too_many_reruns`, "ACM-1 is in_progress, not done"},
		"no credit":   {step{Status: 400, Text: "Your credit balance is too low"}, `(?s)has stopped: .*login_required.*^Total +1 `, "ACM-1 is in_progress, not done"},
		"spends much": {step{Shell: "sleep 600", Usage: &mockmodel.Usage{Input: 100_000}}, `(?s)cancelled, a budget is used up.*^Total +1 .*\$0\.30$`, `\$0\.30 is spent; raise -max-usd`},
	} {
		t.Run(name, func(t *testing.T) {
			p := onClaude(t, []step{tt.lead}, nil, "-max-usd", "0.25")
			p.WantExit(1)
			wantAll(t, p.Stdout, tt.stdout)
			p.Stderr.Await(tt.stderr)
			p.WantNo("\x1b")
		})
	}
}

func TestClaudeIsRetriedAfterAnOutage(t *testing.T) {
	outage := step{Status: 500, Headers: map[string]string{"x-should-retry": "false"}} // or the CLI retries by itself
	p := onClaude(t, []step{outage, {Shell: curl + `api PATCH $own -d '{"status":"done"}'`}, {Text: "Done alone."}}, nil)
	p.WantExit(0)
	wantAll(t, p.Stdout, `ACM-1: failed`, `transient_failure_retry`, `^Done alone\.$`)
}

func TestInterruptStopsClaude(t *testing.T) {
	dir := t.TempDir()
	pipe := filepath.Join(dir, "pipe")
	testenv.Check(t, syscall.Mkfifo(pipe, 0o600))
	p := onClaude(t, []step{{Shell: "sleep 600 >pipe"}}, nil, "-dir", dir)
	held := testenv.Must(os.Open(pipe))(t) // returns once the agent's shell has opened it
	p.Signal(os.Interrupt)
	p.WantExit(1)
	testenv.Must(io.ReadAll(held))(t) // returns once nothing of the agent is left
	testenv.Check(t, held.Close())
	wantAll(t, p.Stdout, `ends its run on ACM-1: interrupted`, `^Total +1 +\S+ +1487 `)
	p.Stderr.Await("stopped: interrupt")
}
