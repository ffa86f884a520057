package sandbox_test

import (
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"testing"

	"github.com/paperclip/paperclip/adapter"
	"github.com/paperclip/paperclip/adapter/sandbox"
	"github.com/paperclip/paperclip/internal/testutil/testenv"
)

func TestPrivateFilesAreClosedOnEveryVersion(t *testing.T) {
	for version := 1; version <= sandbox.ABI(); version++ {
		t.Run(fmt.Sprint(version), func(t *testing.T) {
			sandbox.StubABI(t, version, 0)
			h := newHost(t)
			h.assertAllowed("cat notes", "mkdir a && echo >a/b && mv a/b c && rm -r a c")
			h.assertDenied("cat $R/home/.ssh/id", "ls $R/home", "cat ../master.key", "cat ../theirs/notes", "ls ..", "echo >../new", "rm ../master.key",
				"ln -s ../master.key soft && cat soft", "ln ../master.key hard", "mv ../theirs .", "mv ../mine ../old",
				": </proc/$PPID/environ", ": </proc/$PPID/mem", "cat /proc/self/root$R/data/master.key")
		})
	}
}

func TestEverydayToolsWork(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, "hello") }))
	defer server.Close()
	for tool, script := range map[string]string{
		"sh":      `echo >/dev/null && echo >/dev/stdout && head -c1 /dev/urandom /proc/self/status /etc/passwd /etc/hosts && ls /etc /usr >/dev/null && mktemp`,
		"getent":  `getent hosts localhost`,
		"git":     `git init -q r && cd r && git -c user.name=a -c user.email=a@example.com commit -qm a --allow-empty && git clone -q . ../s`,
		"curl":    `test "$(curl -sS ` + server.URL + `)" = hello`,
		"node":    `node -e 'require("child_process").execSync("true"); require("os").cpus()[0].model'`,
		"python3": `python3 -c 'import os, ssl; os.openpty(); ssl.create_default_context()'`,
		"go":      `go list fmt`,
	} {
		t.Run(tool, func(t *testing.T) {
			if _, err := exec.LookPath(tool); err != nil {
				t.Skip(err)
			}
			h := newHost(t)
			h.path = os.Getenv("PATH")
			h.assertAllowed(script)
		})
	}
}

func TestGrants(t *testing.T) {
	h := newHost(t)
	h.createFiles("docs/a", "project/a", "logins/one", "logins/other")
	h.grantPath("docs", false)
	h.grantPath("project", true)
	h.grantPath("logins/one", true)
	h.grantPath("data/mine/notes", true)
	h.createFiles("data/clone/a")
	h.access.Grants = append(h.access.Grants, adapter.Grant{Path: h.absPath("data/clone"), Own: true})
	h.assertAllowed("cat ../clone/a", "cat $R/docs/a", "ls $R/docs", "echo >$R/project/b && mv $R/project/b .", "echo >$R/logins/one")
	h.assertDenied("echo >../clone/a", "echo >$R/docs/a", "echo >$R/docs/b", "cat $R/logins/other", "ln $R/docs/a .")
}

func TestHiddenPathsAreCarvedOutOfAGrant(t *testing.T) {
	h := newHost(t)
	h.createLink("app/alias", "app/var/db")
	h.createLink("db-link", "app/var/db")
	h.hidePath("db-link")
	h.hidePath("app/var/db-wal") // which is made later
	h.grantPath("app", false)
	h.assertReadable("/bin/sh", "app/a app/sub/a app/var/log", "app/var/db")
	h.assertAllowed("ls $R/app")
	h.assertDenied("cat $R/app/alias", "ln $R/app/var/db .")

	h.grantPath(".", false)
	h.assertReadable("/bin/sh", "home/a data/mine/a", "data/master.key data/theirs/a app/var/db-wal")
	h.assertDenied("ls $R/data/theirs")
}

func TestGrantsThatCannotBeKept(t *testing.T) {
	for name, c := range map[string]struct {
		path  string
		write bool
		says  string
	}{
		"inside the data":          {"data/theirs", false, "engine's own files"},
		"a link to the data":       {"home/to-data", false, "engine's own files"},
		"around the database":      {"app", true, "app/db\", which"},
		"around the way to a file": {"links", true, "move that elsewhere"},
		"missing":                  {"absent", false, "does not exist"},
		"swapped in its workspace": {"data/mine/docs", false, "is a link"},
		"swapped by another agent": {"project/docs/id", false, "is a link"},
	} {
		t.Run(name, func(t *testing.T) {
			h := newHost(t)
			h.createFiles("app/db")
			h.createLink("links/db", "app/db")
			h.hidePath("links/db")
			h.createLink("home/to-data", "data")
			h.createLink("data/mine/docs", "home/.ssh")
			h.createLink("project/docs", "home/.ssh")
			h.grantPath(c.path, c.write)
			h.assertStartFails(h.absPath(c.path), c.says)
		})
	}
}

func TestTheUsersOwnLinksAreFollowed(t *testing.T) {
	h := newHost(t)
	h.createLink("home/code", "disk/code")
	h.createLink("state", "data")
	h.access = adapter.Access{Hidden: []string{h.absPath("state")}, Grants: []adapter.Grant{{Path: h.absPath("state/mine"), Write: true, Own: true}}}
	h.grantPath("home/code/app", true)
	h.assertReadable("/bin/sh", "disk/code/app/a data/mine/a", "disk/code/b data/master.key")
}

func TestInstallTrees(t *testing.T) {
	for name, c := range map[string]struct{ program, open, closed string }{
		"npm":          {"app/node_modules/@a/b/cli.js", "app/node_modules/c/index.js", "app/.env"},
		"a checkout":   {"app/package.d/cli.js", "", "app/.env app/package.d/other"},
		"a package":    {"app/dist/cli.js", "app/package.json app/dist/b.js app/node_modules/c/d", "app/.env app/.git/config"},
		"cargo":        {"home/.cargo/bin/tool", "home/.cargo/bin/other", "home/.cargo/credentials.toml"},
		"conda":        {"env/bin/tool", "env/lib/a env/ssl/openssl.cnf", "env/ssl/private/a env/.condarc"},
		"nvm":          {"home/.nvm/versions/node/v1/bin/tool", "home/.nvm/versions/node/v1/lib/a", "home/.npmrc"},
		"a user's bin": {"home/.local/bin/tool", "", "home/.local/share/keyrings/a home/.local/state/a"},
		"an installer": {"home/.local/share/tool/versions/1/tool", "home/.local/share/tool/versions/1/a", "home/.local/share/tool/login"},
		"lone":         {"scripts/tool", "", "scripts/.env scripts/notes"},
		"in the home":  {"home/tool", "", "home/notes home/lib/a"},
	} {
		t.Run(name, func(t *testing.T) {
			h := newHost(t)
			h.createProgram(c.program)
			h.createLink("home/bin/tool", c.program)
			h.assertReadable(h.absPath("home/bin/tool"), c.open, c.closed)
			h.path += ":" + h.absPath("home/bin")
			h.assertReadable("/bin/sh", c.open, c.closed)
			h.assertAllowed("tool -c true")
		})
	}
}

func TestInterpretersAreFound(t *testing.T) {
	h := newHost(t)
	h.writeFile("python/bin/python", "#!/bin/sh\neval \"$3\"", 0o755)
	h.createLink("venv/bin/python", "python/bin/python")
	h.writeFile("scripts/tool", "#! "+h.absPath("venv/bin/python")+"\n", 0o755)
	h.assertReadable(h.absPath("scripts/tool"), "python/lib/a venv/pyvenv.cfg venv/lib/a", "venv/.env")
}

func TestPathOpensNothingPrivate(t *testing.T) {
	h := newHost(t)
	h.createProgram("private/bin/tool")
	h.createLink("data/mine/bin/tool", "private/bin/tool")
	h.createLink("data/mine/swapped", "private/bin")
	h.createLink("project/tools", "home/.ssh")
	h.createLink("home/bin/linked", "data/mine/bin/tool")
	h.createLink("home/bin/key", "home/.ssh/id")
	for dir := range strings.FieldsSeq(". home home/.local/share home/bin data/theirs data/mine/bin data/mine/swapped project/tools") {
		h.path += ":" + h.absPath(dir)
	}
	h.path += "::../..:/"
	h.assertReadable("/bin/sh", "home/bin/a", "home/.ssh/id home/.local/share/a data/theirs/a private/lib/a private/bin/a")
}

func TestNoPrivilegesAreLeft(t *testing.T) {
	newHost(t).assertAllowed(`grep -q '^CapPrm:.0*$' /proc/self/status`, `grep -q '^NoNewPrivs:.1' /proc/self/status`, `grep -q '^TracerPid:.0' /proc/self/status`)
}

func TestSignalsStayInside(t *testing.T) {
	if sandbox.ABI() < 6 {
		t.Skip("needs Landlock 6")
	}
	h := newHost(t)
	h.assertAllowed("sleep 600 & kill $!")
	h.assertDenied("kill -0 $PPID")
}

func TestSocketsNeedAGrant(t *testing.T) {
	if _, err := exec.LookPath("curl"); err != nil || sandbox.ABI() < 9 {
		t.Skip("needs curl and Landlock 9")
	}
	h := newHost(t)
	for _, address := range []string{h.absPath("s"), "@" + h.absPath("s")} {
		server := &httptest.Server{Listener: testenv.Must(net.Listen("unix", address))(t), Config: &http.Server{Handler: http.NotFoundHandler()}}
		server.Start()
		defer server.Close()
	}
	h.assertDenied("curl -v --unix-socket $R/s http://localhost", "curl -v --abstract-unix-socket $R/s http://localhost")
	h.grantPath("s", true)
	h.assertAllowed("curl -sS --unix-socket $R/s http://localhost")
}

func TestNoThreadOfTheHostIsEverInReach(t *testing.T) {
	h := newHost(t)
	var starts sync.WaitGroup
	for range 4 {
		starts.Go(func() {
			for range 25 {
				h.assertAllowed(`for task in /proc/$PPID/task/*; do if true <$task/environ; then exit 1; fi; done`)
			}
		})
	}
	starts.Wait()
	own := testenv.Must(os.ReadFile("/proc/self/status"))(t)
	for _, task := range testenv.Must(filepath.Glob("/proc/self/task/*/status"))(t) {
		if status, _ := os.ReadFile(task); strings.Contains(string(status), "NoNewPrivs:\t1") && !strings.Contains(string(own), "NoNewPrivs:\t1") {
			t.Errorf("%s is restricted", task)
		}
	}
	testenv.Check(t, exec.Command("cat", h.absPath("data/master.key")).Run())
}

func TestStartErrorsAreTheOrdinaryOnes(t *testing.T) {
	h := newHost(t)
	h.writeFile("text", "no program", 0o755)
	h.writeFile("orphan", "#!/no/interpreter\n", 0o755)
	for program, want := range map[string]error{h.absPath("text"): syscall.ENOEXEC, h.absPath("orphan"): syscall.ENOENT, h.absPath("absent"): syscall.ENOENT} {
		if _, err := h.runWith(program, ""); !errors.Is(err, want) {
			t.Errorf("%s: got %v, want %v", program, err, want)
		}
	}
	_, err := h.runWith("/bin/sh", strings.Repeat(" ", 4<<20))
	testenv.Equal(t, "too long", errors.Is(err, syscall.E2BIG), true)
}

func TestNothingStartsWithoutLandlock(t *testing.T) {
	testenv.Check(t, sandbox.Default().Check())
	sandbox.StubABI(t, -1, syscall.ENOSYS)
	testenv.AssertContains(t, sandbox.Default().Check(), "Landlock")
	newHost(t).assertStartFails("Config.Sandbox", "sandbox.None()", "paperclip serve --no-sandbox")
}

func TestAsAnUnprivilegedUser(t *testing.T) {
	if os.Geteuid() != 0 {
		t.Skip("the other tests are that already")
	}
	const nobody = 65534
	cmd := exec.Command("/proc/self/exe")
	cmd.Dir, cmd.Env = "/", []string{"PATH=" + systemPath}
	cmd.SysProcAttr = &syscall.SysProcAttr{Credential: &syscall.Credential{Uid: nobody, Gid: nobody}}
	if out, err := cmd.CombinedOutput(); err != nil {
		t.Errorf("%v\n%s", err, out)
	}
}

func BenchmarkStart(b *testing.B) {
	access := adapter.Access{Hidden: []string{b.TempDir()}, Grants: []adapter.Grant{{Path: b.TempDir(), Write: true}}}
	for name, box := range map[string]adapter.Sandbox{"none": sandbox.None(), "warm": sandbox.Default(), "cold": sandbox.Default()} {
		b.Run(name, func(b *testing.B) {
			for b.Loop() {
				if name == "cold" {
					sandbox.ResetCaches()
				}
				cmd := exec.Command("/bin/true")
				testenv.Check(b, box.Start(cmd, access))
				testenv.Check(b, cmd.Wait())
			}
		})
	}
}
