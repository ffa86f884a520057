//go:build unix

package main

import (
	"encoding/json"
	"io/fs"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/paperclip/paperclip/cmd/paperclip/internal/local"
	"github.com/paperclip/paperclip/internal/testutil/pgtest"
	"github.com/paperclip/paperclip/internal/testutil/progtest"
	"github.com/paperclip/paperclip/internal/testutil/testenv"
)

// shell is a user with a HOME and a PATH of their own, on which there is no agent CLI.
type shell struct {
	t         *testing.T
	home, bin string
	env       []string
	stdin     string
}

func newShell(t *testing.T, env ...string) shell {
	sh := shell{t: t, home: t.TempDir(), bin: t.TempDir()}
	return sh.withEnv("HOME="+sh.home, "PATH="+sh.bin).withEnv(env...)
}

func (sh shell) withEnv(env ...string) shell {
	sh.env = slices.Concat(sh.env, env)
	return sh
}

func (sh shell) withStdin(stdin string) shell {
	sh.stdin = stdin
	return sh
}

var shellWord = regexp.MustCompile(`'[^']*'|\S+`)

func (sh shell) start(line string) *progtest.Program {
	args := shellWord.FindAllString(line, -1)
	for i := range args {
		args[i] = strings.Trim(args[i], "'")
	}
	p := progtest.New(sh.t, sh.env, args...)
	p.Cmd.Dir, p.Cmd.Stdin = sh.home, strings.NewReader(sh.stdin)
	return p.Start()
}

// run expects an exit status, and a match of each pattern in the output. It returns standard output.
func (sh shell) run(status int, line string, patterns ...string) string {
	sh.t.Helper()
	p := sh.start(line)
	p.WantExit(status)
	printed := p.Stdout.String() + p.Stderr.String()
	for _, pattern := range patterns {
		if !regexp.MustCompile("(?s)" + pattern).MatchString(printed) {
			sh.t.Errorf("paperclip %s: no match of %q in\n%s", line, pattern, printed)
		}
	}
	if strings.ContainsAny(printed, "\x1b\a\r\u009b\u202e") {
		sh.t.Errorf("paperclip %s: control characters in %q", line, printed)
	}
	return p.Stdout.String()
}

func decodeOutput[T any](sh shell, line string) (v T) {
	sh.t.Helper()
	testenv.Check(sh.t, json.Unmarshal([]byte(sh.run(0, line+" --json")), &v))
	return v
}

func (sh shell) serve() (server *progtest.Program, url string) {
	server = sh.start("serve --listen 127.0.0.1:0")
	return server, server.Stdout.Await(`Listening on (\S+)\n`)
}

func (sh shell) writeFile(name, content string, mode fs.FileMode) {
	testenv.Check(sh.t, os.MkdirAll(filepath.Dir(name), 0o700))
	testenv.Check(sh.t, os.WriteFile(name, []byte(content), mode))
}

func (sh shell) assertPrivateFile(pattern string, count int) {
	sh.t.Helper()
	paths := testenv.Must(filepath.Glob(filepath.Join(sh.home, pattern)))(sh.t)
	testenv.Equal(sh.t, "files at "+pattern, len(paths), count)
	for _, path := range paths {
		testenv.Equal(sh.t, "others' rights to "+path, testenv.Must(os.Stat(path))(sh.t).Mode().Perm()&0o077, 0)
	}
}

func TestFromFirstStartToRestore(t *testing.T) {
	t.Parallel()
	sh := newShell(t)
	server := sh.start("serve --listen 127.0.0.1:0") // as with "&", init does not wait for it to be up
	sh.run(0, "init", `My Company \(monthly budget: \$50.00\).*CEO, on trial`, `paperclip issue create "Say hello" --wait`)
	sh.run(0, "issue create 'Say hello' --wait", `Status: +done`, `CEO, .*free trial agent`)
	sh.run(5, "init", "exists already")

	for name, steps := range map[string]func(shell){"agents": agentSteps, "money": moneySteps, "routines": routineSteps, "secrets": secretSteps} {
		t.Run(name, func(t *testing.T) {
			sh := sh.withEnv("PAPERCLIP_COMPANY_ID=" + name)
			sh.t = t
			sh.run(0, "company create "+name)
			sh.run(0, "agent create 'Ada Lovelace' --adapter trial --role ceo")
			steps(sh)
		})
	}
	sh.run(2, "agent list", "several companies.*--company.*My Company")
	sh.run(0, "company create Money --budget none", "no limit")
	sh.run(2, "company get MONEY", `more than one company.*money, MON.*Money, MON`)
	sh.run(2, "company delete Money", "--yes")
	sh.run(0, "company delete Money --yes", "Deleted Money")
	sh.run(0, "company pause money", "paused")
	sh.run(2, "issue frobnicate", "unknown command.*paperclip issue --help")
	sh.run(2, "serve --port=1", "unknown flag.*paperclip serve --help")

	sh.run(0, "backup saved/one", "To restore")
	sh.run(5, "backup saved/one", "exists")
	sh.assertPrivateFile("saved/*", 1)
	sh.assertPrivateFile("saved/one/*", 2)
	sh.run(0, "company create Later")
	server.Signal(syscall.SIGTERM)
	server.WantExit(0)
	sh.run(6, "company list", `no server is running.*paperclip serve`)

	sh = sh.withEnv("PAPERCLIP_DATA_DIR=" + filepath.Join(sh.home, "saved/one"))
	sh.run(0, "doctor", `ok +database`, `ok +master key`, `absent +server`)
	sh.assertPrivateFile("saved/one/*", 2)
	sh.serve()
	sh.run(3, "company get Later")
	sh.run(0, "issue list -C my-company", `done.*Say hello`)
	sh.run(0, "agent wake Reader --follow -C secrets", "matches")
}

func agentSteps(sh shell) {
	sh.run(0, `agent create Loud --reports-to ada-lovelace --adapter process --config '{"command":"/bin/sh","args":["-c","printf \"a\\033[2Jb\\033]0;x\\007c\\n\"; exit 3"]}'`)
	sh.run(0, "agent org", `Ada Lovelace \(ceo, idle\)\n└─ Loud`)
	sh.run(7, "agent wake loud --follow", "abc\n", "ended as failed")
	sh.run(0, "run logs --agent loud --status failed", "^abc\n")
	sh.run(3, "agent get nobody", `no agent is called "nobody".*paperclip agent list`)
	sh.run(0, "agent pause 'ada lovelace'", "paused")
	sh.run(7, "issue create First --description 'Red \x1b[31malert\u009b\u202e!' --priority high --wait", "high.*    Red alert!\n", "AGE-1 needs a person")
	testenv.Equal(sh.t, "description", decodeOutput[struct{ Description string }](sh, "issue get age-1").Description, "Red \x1b[31malert\u009b\u202e!")
	sh.run(7, "agent wake ada-lovelace --issue age-1 --follow", "stays in line.*Resume the agent")
	sh.run(0, "issue why age-1", `Why:.*paused`)
	sh.withStdin("From a pipe").run(0, "issue comment age-1 -")
	sh.run(0, "issue create Second --blocked-by age-1", "Nobody has it")
	sh.run(7, "issue create Third --blocked-by age-1 --wait", "needs a person")
	sh.run(0, "issue update age-2 --assignee ada-lovelace", "Assignee: +Ada Lovelace")
	sh.run(0, "agent resume ada-lovelace")
	sh.run(0, "issue wait age-2", "Status: +done")
	sh.run(0, "issue get age-1", "local-board, .*From a pipe")
	sh.run(0, "issue list --search second --status done --assignee ada-lovelace", `TITLE\nAGE-2[^\n]*\n$`)
	sh.run(2, "issue list --status todo,finished", "one of: backlog")
	sh.run(3, "issue get age-99", "no issue is called")
	id := strings.Fields(sh.run(0, "run list --issue age-2", `Ada Lovelace +AGE-2`))[7]
	sh.run(0, "run logs -f "+id, "Closing AGE-2")
	sh.run(0, "run get "+id, "succeeded")
	sh.run(0, "agent create Caller --adapter process --config '"+`{"command":"`+testenv.Must(os.Executable())(sh.t)+`","args":["agent","org"]}'`)
	sh.run(0, "agent wake caller --follow", "└─ Loud") // with its run's own credentials
	sh.run(0, "__complete agent wake ''", "ada-lovelace\n", "Loud\n")
	sh.run(0, "__complete issue create --parent ''", "AGE-1\n")
	sh.run(0, "agent update loud --adapter trial --reports-to none --name Quiet", `Quiet.*trial.*Reports to: +-`)
	sh.run(0, "agent terminate quiet --yes", "terminated")
}

func moneySteps(sh shell) {
	sh.run(0, `agent create Spender --budget 0.29 --adapter process --config '{"command":"/bin/echo","args":["{\"type\":\"usage\",\"model\":\"m\",\"costUsd\":0.5}"]}'`, `Budget: +\$0.29`)
	for _, bad := range []string{"0", "1,50", "1.005", "NaN"} {
		sh.run(2, "budget set "+bad, "none")
	}
	testenv.Equal(sh.t, "cents", decodeOutput[struct{ BudgetMonthlyCents int }](sh, "budget set $19.99").BudgetMonthlyCents, 1999)
	sh.run(2, "budget set 5 ''", `\[AGENT\] is empty`)
	sh.run(7, "issue create Spend --assignee spender --wait", "needs a person.*budget")
	sh.run(0, "budget list", `Spender +month +\$0.50 +\$0.29`)
	sh.run(0, "issue update mon-1 --status cancelled", "cancelled")
	id := strings.Fields(sh.run(0, "approval list", `raise from \$0.29 to \$0.79 for Spender`))[6]
	sh.run(0, "approval approve "+id+" --budget 12.50", "approved")
	sh.run(0, "approval list --status all", id+" +approved")
	sh.run(0, "agent get spender", `Budget: +\$12.50`)
}

func routineSteps(sh shell) {
	sh.run(2, "routine create Standup --assignee ada-lovelace --cron sometimes", "--cron")
	sh.run(0, "routine create Standup --assignee ada-lovelace --cron '0 9 29 2 *' --timezone Europe/Berlin", `0 9 29 2 \* Europe/Berlin`)
	testenv.Equal(sh.t, "routines", len(decodeOutput[[]record](sh, "routine list")), 1)
	sh.run(0, "routine run standup", "Issue: +ROU-1")
	sh.run(0, "routine pause standup", "paused")
}

func secretSteps(sh shell) {
	sh.run(2, "secret set TOKEN hunter2", `the form is "set SECRET"`)
	sh.run(2, "secret set TOKEN", "empty")
	sh.withStdin("an old value\n").run(0, "secret set TOKEN", "Version: +1")
	sh.writeFile(filepath.Join(sh.home, "value"), "\uFEFFopen sesame\r\n", 0o600)
	sh.run(0, "secret set TOKEN --file value", "Version: +2")
	sh.run(0, `agent create Reader --adapter process --config '{"command":"/bin/sh","args":["-c","test \"$WORD$END\" = \"open sesame!\" && echo matches"],"env":{"END":"!"}}'`)
	sh.run(0, "secret grant token reader --as WORD")
	sh.run(0, "agent wake reader --follow", "matches")
	if strings.Contains(sh.run(0, "secret list --json", "TOKEN"), "sesame") {
		sh.t.Error("the list shows a value")
	}
}

func TestTheLocalKeyStaysWithItsServer(t *testing.T) {
	t.Parallel()
	sh := newShell(t, envDatabase+"="+pgtest.URL(t), "PAPERCLIP_DATA_DIR=data")
	first, firstURL := sh.serve()
	boardKey := first.Stdout.Await(`Board key: (\S+)\n`)
	announced := testenv.Must(local.Find(filepath.Join(sh.home, "data")))(t)[0]
	second, secondURL := sh.serve()
	sh.assertPrivateFile("data/servers/*.json", 2)
	for _, tt := range []struct {
		url, key string
		want     int
	}{{firstURL, announced.Key, 200}, {secondURL, announced.Key, 401}, {firstURL, boardKey, 200}, {secondURL, boardKey, 200}, {firstURL, "", 401}} {
		status, _ := sendRequest("GET", tt.url+"/api/companies", tt.key, nil)
		testenv.Equal(t, "status", status, tt.want)
	}

	other := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) { t.Error("another server got", r.Header) }))
	defer other.Close()
	sh.withEnv(envAPIURL+"="+other.URL).run(4, "company list", "set "+envAPIKey)
	sh.withEnv(envAPIURL+"="+other.URL).run(0, "company list --api-url "+secondURL+"/api/")
	sh.withEnv(envAPIKey+"=wrong").run(4, "company list", "correct "+envAPIKey)
	sh.withEnv(envAPIURL+"="+firstURL, envRunID+"=0190a000-0000-7000-8000-000000000000").run(4, "company list", "agent's run")
	sh.withEnv(envAPIURL+"="+firstURL, envAPIKey+"="+boardKey).run(0, "company list --data-dir elsewhere")
	sh.withEnv(envDatabase+"=").run(5, "backup saved", `pg_dump.*master\.key.*pg_restore`)

	first.Signal(syscall.SIGKILL)
	first.WantExit(-1)
	sh.run(0, "init")
	sh.run(0, "issue create Hello --wait", "Status: +done")
	sh.run(4, "company list --api-url "+firstURL)
	second.Signal(syscall.SIGTERM)
	second.WantExit(0)
	sh.assertPrivateFile("data/servers/*.json", 1)
	sh.run(6, "company list", "no server is running")
	sh.run(0, "doctor", `ok +database +Postgres answers`)
}

func TestInitAndDoctorOnlyLookForCLIs(t *testing.T) {
	t.Parallel()
	sh := newShell(t, "PAPERCLIP_DATA_DIR=data")
	for _, name := range []string{"codex", "opencode"} {
		sh.writeFile(filepath.Join(sh.bin, name), "#!/bin/sh\n: >'"+sh.home+"/ran'\n", 0o700)
	}
	sh.run(0, "doctor", `absent +database`, `ok +adapter codex_local`, `ok +adapter opencode_local`, `absent +adapter claude_local.*npm install`)
	sh.assertPrivateFile("*", 0)
	sh.serve()
	sh.run(5, "init --adapter claude_local", "nothing was made.*npm install")
	sh.run(0, "init --name Acme --agent Boss --budget 5", `Acme \(monthly budget: \$5.00\)`, "update boss --adapter codex_local\n.*opencode_local --model")
	sh.run(0, "agent update boss --adapter codex_local")
	sh.withEnv("PATH=").run(0, "doctor", `ok +server`, `ok +company Acme`, `ok +adapter opencode_local`, `absent +adapter pi_local.*npm install`)
	sh.run(0, "agent create Lost --adapter gemini_local")
	testenv.Check(t, os.Chmod(filepath.Join(sh.home, "data/master.key"), 0o644))
	sh.run(1, "doctor", `failed +master key.*chmod 600`, `failed +company Acme +Lost cannot run.*npm install`)
	sh.assertPrivateFile("ran", 0)

	sh.writeFile(filepath.Join(sh.home, "damaged/paperclip.db"), strings.Repeat("not a database ", 1000), 0o600)
	sh.run(1, "doctor --data-dir damaged", `failed +database.*restore a backup`, `failed +master key`)
	sh.run(1, "backup saved --data-dir damaged")
	sh.assertPrivateFile("saved", 0)
}
