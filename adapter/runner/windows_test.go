//go:build windows

package runner_test

import (
	"context"
	"encoding/json"
	"errors"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"golang.org/x/sys/windows"

	"github.com/paperclip/paperclip/adapter"
	"github.com/paperclip/paperclip/adapter/runner"
	"github.com/paperclip/paperclip/internal/testutil/adaptertest"
)

// agentInput is what the test's agent received.
type agentInput struct {
	Args          []string
	Prompt, Skill string
	PIDs          []int
}

func TestMain(m *testing.M) {
	switch os.Getenv("PLAY") {
	case "":
		os.Exit(m.Run())
	case "agent":
		prompt, _ := io.ReadAll(os.Stdin)
		skill, _ := os.ReadFile(filepath.Join(os.Getenv("SKILLS"), "count", "SKILL.md"))
		child := exec.Command(os.Args[0])
		child.Env = append(os.Environ(), "PLAY=child")
		if err := child.Start(); err != nil {
			panic(err)
		}
		_ = json.NewEncoder(os.Stdout).Encode(agentInput{os.Args[1:], string(prompt), string(skill), []int{os.Getpid(), child.Process.Pid}})
	}
	time.Sleep(time.Hour)
}

func TestBatchWrapperGetsEverythingAndIsEnded(t *testing.T) {
	self, err := os.Executable()
	if err != nil {
		t.Fatal(err)
	}
	wrapper := filepath.Join(t.TempDir(), "my agent.cmd")
	if err := os.WriteFile(wrapper, []byte("@\""+self+"\" %*\r\n"), 0o700); err != nil {
		t.Fatal(err)
	}
	req, _ := adaptertest.Request(t)
	req.Grace, req.Env["PLAY"] = time.Second, "agent"
	req.Skills = adapter.Skills{{Name: "count", Files: func(context.Context) ([]adapter.File, error) {
		return []adapter.File{{Path: "SKILL.md", Content: []byte("Count.")}}, nil
	}}}
	place, err := runner.Prepare(req, runner.Setup{})
	if err != nil {
		t.Fatal(err)
	}
	defer place.Close()
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	if place.Env["SKILLS"], err = place.Skills(ctx, ""); err != nil {
		t.Fatal(err)
	}
	args, prompt := []string{"a & echo b", `key="value"`, `C:\dir\`, "", "x|y^z"}, strings.Repeat("long prompt ", 2000)
	var got agentInput
	_, err = place.Run(ctx, runner.Command{Program: wrapper, Args: args, Stdin: prompt, Line: func(line []byte) bool {
		_ = json.Unmarshal(line, &got)
		cancel()
		return false
	}})
	if !errors.Is(err, context.Canceled) || !slices.Equal(got.Args, args) || got.Prompt != prompt || got.Skill != "Count." {
		t.Fatalf("got the arguments %q, %d bytes of prompt and the skill %q: %v", got.Args, len(got.Prompt), got.Skill, err)
	}
	for _, pid := range got.PIDs {
		if h, err := windows.OpenProcess(windows.SYNCHRONIZE, false, uint32(pid)); err == nil {
			if event, _ := windows.WaitForSingleObject(h, 0); event != windows.WAIT_OBJECT_0 {
				t.Errorf("process %d is still alive", pid)
			}
			_ = windows.CloseHandle(h)
		}
	}
}
