//go:build unix

package clihome_test

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/paperclip/paperclip/adapter/cli"
	"github.com/paperclip/paperclip/adapter/internal/clihome"
	"github.com/paperclip/paperclip/adapter/runner"
	"github.com/paperclip/paperclip/internal/testutil/adaptertest"
)

const id = "00000000-0000-4000-8000-000000000000"

func newAttempt(t *testing.T) *cli.Attempt {
	req, _ := adaptertest.Request(t)
	place, err := runner.Prepare(req, runner.Setup{})
	requireNoError(t, err)
	return &cli.Attempt{Place: place, Request: req}
}

func requireNoError(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func TestOnlyAConversationKeepsItsHome(t *testing.T) {
	a := newAttempt(t)
	unused, used := clihome.Open(a, "acme"), clihome.Open(a, "acme")
	requireNoError(t, unused.Write("file", nil))
	requireNoError(t, used.Write("file", nil))
	unused.Remember("../no-id")
	used.Remember(id)
	unused.Close()
	used.Close()
	a.Session = id
	if remaining, _ := filepath.Glob(filepath.Join(a.Home, ".paperclip/acme/*/file")); len(remaining) != 1 || filepath.Dir(remaining[0]) != clihome.Open(a, "acme").Path() {
		t.Errorf("the homes hold %q, want only the resumed one's file", remaining)
	}

	index := filepath.Join(a.Home, ".paperclip/acme", id)
	for _, spoil := range []func() error{
		func() error { return os.WriteFile(index, []byte("../../.."), 0o600) },
		func() error { return syscall.Mkfifo(index, 0o600) },
	} {
		requireNoError(t, os.Remove(index))
		requireNoError(t, spoil())
		if got := clihome.Open(a, "acme").Path(); filepath.Dir(got) != filepath.Dir(index) || got == used.Path() {
			t.Errorf("a spoilt index led to %s", got)
		}
	}
}

func TestFollowReadsWholeNewLinesInsideTheHome(t *testing.T) {
	h := clihome.Open(newAttempt(t), "acme")
	requireNoError(t, h.Write("logs/a.jsonl", []byte("old\n")))
	var got []string
	stop := h.Follow("logs", func(file string, line []byte) { got = append(got, file+" "+string(line)) })
	outside := filepath.Join(t.TempDir(), "outside")
	requireNoError(t, os.WriteFile(outside, []byte("outside\n"), 0o600))
	requireNoError(t, os.Symlink(outside, filepath.Join(h.Path(), "logs/link.jsonl")))
	requireNoError(t, syscall.Mkfifo(filepath.Join(h.Path(), "logs/pipe.jsonl"), 0o600))
	requireNoError(t, h.Write("logs/a.jsonl", []byte("old\nnew\npart")))
	requireNoError(t, h.Write("logs/deep/b.jsonl", []byte(strings.Repeat("x", runner.MaxLine)+"x\nafter\n")))
	stop()
	if want := []string{"a.jsonl new\n", "b.jsonl x\n", "b.jsonl after\n"}; !slices.Equal(got, want) {
		t.Errorf("got %.40q, want %q", got, want)
	}
}
