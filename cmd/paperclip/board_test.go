//go:build unix

package main

import (
	"io"
	"net/http"
	"net/http/cookiejar"
	"net/url"
	"os"
	"syscall"
	"testing"

	"github.com/paperclip/paperclip/internal/testutil/progtest"
	"github.com/paperclip/paperclip/internal/testutil/testenv"
)

const linkPattern = `/sign-in\?token=(\S+)\n`

// signIn returns the page at which a sign-in ends.
func signIn(t *testing.T, server, token string) string {
	t.Helper()
	browser := http.Client{Jar: testenv.Must(cookiejar.New(nil))(t)}
	resp, err := browser.PostForm(server+"/sign-in", url.Values{"token": {token}})
	testenv.Check(t, err)
	defer resp.Body.Close()
	return string(testenv.Must(io.ReadAll(resp.Body))(t))
}

func TestServePrintsALinkThatWorksOnce(t *testing.T) {
	t.Parallel()
	r := newInstallation(t).serve()
	token := r.Stdout.Await(linkPattern)
	testenv.AssertContains(t, signIn(t, r.url, token), "Start a company")
	testenv.AssertContains(t, signIn(t, r.url, token), "used up")
	testenv.AssertContains(t, signIn(t, r.url, r.key), "Start a company")

	another := progtest.New(t, nil, "board", "--data-dir", r.dir).Start()
	testenv.AssertContains(t, signIn(t, r.url, another.Stdout.Await(linkPattern)), "Start a company")
	another.WantExit(0)
	r.stop()
}

func TestAServerThatWasGivenItsKeyLogsNoLink(t *testing.T) {
	t.Parallel()
	s := newInstallation(t, envBoardToken+"=given-key")
	s.key = "given-key"
	r := s.serve()
	r.stop()
	r.WantNo("token=")
}

func TestTheDemoIsMarkedAndKeepsNothing(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	p := progtest.New(t, []string{"TMPDIR=" + dir, "PAPERCLIP_DATA_DIR=" + dir, envDatabase + "=unusable"}, "serve", "--demo", "--listen", "127.0.0.1:0").Start()
	testenv.AssertContains(t, signIn(t, p.Stdout.Await(`Listening on (\S+)\n`), p.Stdout.Await(linkPattern)), demoBanner, "Demo Company", "Budget stop")
	p.Signal(syscall.SIGTERM)
	p.WantExit(0)
	testenv.Equal(t, "files left", len(testenv.Must(os.ReadDir(dir))(t)), 0)
}
