package adaptertest

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/paperclip/paperclip/adapter"
	"github.com/paperclip/paperclip/adapter/cli"
	"github.com/paperclip/paperclip/adapter/runner"
	"github.com/paperclip/paperclip/core"
)

// ReadRecording returns the file testdata/NAME.jsonl.
func ReadRecording(t testing.TB, name string) string {
	t.Helper()
	data, err := os.ReadFile(filepath.Join("testdata", name+".jsonl"))
	if err != nil {
		t.Fatal(err)
	}
	return string(data)
}

// NewReplayProgram returns the path of a program that prints output and then runs ending, which is
// shell code such as "echo oops >&2; exit 1".
func NewReplayProgram(t testing.TB, output, ending string) string {
	t.Helper()
	program := filepath.Join(t.TempDir(), "replay")
	for path, text := range map[string]string{program: "#!/bin/sh\ncat \"$0.out\"\n" + ending, program + ".out": output} {
		if err := os.WriteFile(path, []byte(text), 0o700); err != nil {
			t.Fatal(err)
		}
	}
	return program
}

// Fuzz seeds f with the recordings, has parse read each input as a program's output, and
// checks that what it reports is in range.
func Fuzz(f *testing.F, parse func(t *testing.T, a *cli.Attempt, output []byte)) {
	paths, _ := filepath.Glob("testdata/*.jsonl")
	for _, path := range paths {
		data, err := os.ReadFile(path)
		if err != nil {
			f.Fatal(err)
		}
		f.Add(data)
	}
	f.Fuzz(func(t *testing.T, output []byte) {
		rec := &Recorder{}
		parse(t, &cli.Attempt{Place: &runner.Place{}, Request: &adapter.Request{Report: rec}}, output)
		for _, u := range rec.Usages {
			if u.Tokens != u.Tokens.Clamp() || u.Cost != nil && (*u.Cost < 0 || *u.Cost > core.MaxMoney) {
				t.Errorf("usage out of range: %+v", u)
			}
		}
	})
}
