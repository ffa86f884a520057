package sandbox_test

import (
	"bytes"
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/paperclip/paperclip/adapter"
	"github.com/paperclip/paperclip/adapter/sandbox"
	"github.com/paperclip/paperclip/internal/testutil/testenv"
)

const (
	marker     = "the-marker"
	systemPath = "/usr/local/bin:/usr/bin:/bin"
)

// host is a directory with a user's home, an engine's data and an agent's workspace in that.
// Its methods take paths relative to it, and scripts know it as $R.
type host struct {
	*testing.T
	root, path string
	access     adapter.Access
}

func newHost(t *testing.T) *host {
	h := &host{T: t, root: testenv.Must(filepath.EvalSymlinks(t.TempDir()))(t), path: systemPath}
	h.createFiles("home/.ssh/id", "data/master.key", "data/mine/notes", "data/theirs/notes")
	t.Setenv("HOME", h.absPath("home"))
	h.hidePath("data")
	h.access.Grants = []adapter.Grant{{Path: h.absPath("data/mine"), Write: true, Own: true}}
	return h
}

func (h *host) absPath(name string) string { return filepath.Join(h.root, name) }

func (h *host) writeFile(name, content string, mode os.FileMode) {
	testenv.Check(h, os.MkdirAll(filepath.Dir(h.absPath(name)), 0o755))
	testenv.Check(h, os.WriteFile(h.absPath(name), []byte(content), mode))
}

func (h *host) createFiles(names ...string) {
	for _, name := range names {
		h.writeFile(name, marker, 0o644)
	}
}

func (h *host) createProgram(name string) { h.writeFile(name, "#!/bin/sh\neval \"$2\"", 0o755) }

func (h *host) createLink(name, target string) {
	testenv.Check(h, os.MkdirAll(filepath.Dir(h.absPath(name)), 0o755))
	testenv.Check(h, os.Symlink(h.absPath(target), h.absPath(name)))
}

func (h *host) hidePath(name string) { h.access.Hidden = append(h.access.Hidden, h.absPath(name)) }

func (h *host) grantPath(name string, write bool) {
	h.access.Grants = append(h.access.Grants, adapter.Grant{Path: h.absPath(name), Write: write})
}

// runWith gives a script to a shell, or to what [host.createProgram] made.
func (h *host) runWith(shell, script string) (string, error) {
	var out bytes.Buffer
	cmd := exec.Command(shell, "-c", script)
	cmd.Dir, cmd.Stdout, cmd.Stderr = h.absPath("data/mine"), &out, &out
	cmd.Env = []string{"PATH=" + h.path, "R=" + h.root, "HOME=" + cmd.Dir, "TMPDIR=" + cmd.Dir}
	err := sandbox.Default().Start(cmd, h.access)
	if err == nil {
		err = cmd.Wait()
	}
	return out.String(), err
}

func (h *host) assertAllowed(scripts ...string) {
	h.Helper()
	for _, script := range scripts {
		if out, err := h.runWith("/bin/sh", script); err != nil {
			h.Errorf("%s: %v\n%s", script, err, out)
		}
	}
}

func (h *host) assertDenied(scripts ...string) {
	h.Helper()
	for _, script := range scripts {
		out, err := h.runWith("/bin/sh", script)
		refused := strings.Contains(out, "Permission denied") || strings.Contains(out, "not permitted") || strings.Contains(out, "cross-device")
		if err == nil || !refused || strings.Contains(out, marker) {
			h.Errorf("%s was not refused: %v\n%s", script, err, out)
		}
	}
}

// assertReadable checks which of the files, all of which it makes, a program can read.
func (h *host) assertReadable(shell, open, excluded string) {
	h.Helper()
	names := strings.Fields(open + " " + excluded)
	h.createFiles(names...)
	sandbox.ResetCaches()
	out, err := h.runWith(shell, `cd "$R"; grep -ls `+marker+" "+strings.Join(names, " ")+"; :")
	testenv.Check(h, err)
	testenv.AssertSliceEqual(h, "readable files", strings.Fields(out), strings.Fields(open)...)
}

func (h *host) assertStartFails(words ...string) {
	h.Helper()
	_, err := h.runWith("/bin/sh", ": >started")
	if f, ok := errors.AsType[*adapter.Failure](err); !ok || f.Kind != adapter.Launch {
		h.Fatalf("got %v, want a launch failure", err)
	}
	testenv.AssertContains(h, err, words...)
	if _, err := os.Stat(h.absPath("data/mine/started")); err == nil {
		h.Error("the process ran")
	}
}
