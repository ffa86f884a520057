package adaptertest

import (
	"context"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/paperclip/paperclip/adapter"
	"github.com/paperclip/paperclip/core"
)

// Outcome is what a program prints, and the result expected from its adapter.
type Outcome struct {
	// Output and Ending are as for [NewReplayProgram].
	Name, Output, Ending string
	// Kind is empty for a success. Text is the summary, or a part of the failure's message.
	Kind adapter.FailureKind
	Text string
	// RetryAfter is the failure's.
	RetryAfter time.Duration
	Tokens     core.Tokens
	// Cost is zero if no usage may have a price.
	Cost core.Money
	// Tools are the names of the calls, each with "!" after it if it failed.
	Tools string
}

// RunOutcomes replays each outcome to an agent of a with the model acme/m1.
func RunOutcomes(t *testing.T, a adapter.Adapter, outcomes []Outcome) {
	for _, want := range outcomes {
		t.Run(want.Name, func(t *testing.T) {
			req, rec := NewConfiguredRequest(t, a, map[string]string{"command": NewReplayProgram(t, want.Output, want.Ending), "model": "acme/m1"})
			result, err := a.Execute(t.Context(), req)
			if want.Kind == "" {
				if err != nil || result.Summary != want.Text {
					t.Errorf("got %q, %v; want %q", result.Summary, err, want.Text)
				}
				if want.Text != "" && len(rec.Messages) == 0 {
					t.Error("it reported no message")
				}
			} else if f := AssertFailure(t, err, want.Kind, want.Text); f.RetryAfter != want.RetryAfter {
				t.Errorf("it waits %s, want %s", f.RetryAfter, want.RetryAfter)
			}
			if tokens, cost := rec.Total(); tokens != want.Tokens || cost != want.Cost {
				t.Errorf("charged %+v and %d, want %+v and %d", tokens, cost, want.Tokens, want.Cost)
			}
			for _, u := range rec.Usages {
				if (u.Cost == nil) != (want.Cost == 0) || u.Model == "" {
					t.Errorf("reported %+v", u)
				}
			}
			var tools []string
			for _, call := range rec.Tools {
				tools = append(tools, call.Name+map[bool]string{true: "!"}[call.Failed])
			}
			if got := strings.Join(tools, " "); got != want.Tools {
				t.Errorf("the tool calls are %q, want %q", got, want.Tools)
			}
		})
	}
}

// NewSkills returns a list of one skill with the given name.
func NewSkills(name string) adapter.Skills {
	return adapter.Skills{{Name: name, Digest: name, Files: func(context.Context) ([]adapter.File, error) {
		return []adapter.File{{Path: "SKILL.md", Content: []byte("---\nname: " + name + "\ndescription: A skill.\n---\nThe text of " + name + ".\n")}}, nil
	}}}
}

// WriteFile writes a file, and the directories above it.
func WriteFile(t testing.TB, name, text string) {
	t.Helper()
	if err := os.MkdirAll(filepath.Dir(name), 0o700); err != nil {
		t.Fatal(err)
	}
	if err := os.WriteFile(name, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
}

// AssertContains checks that got holds each of texts.
func AssertContains(t testing.TB, got string, texts ...string) {
	t.Helper()
	for _, text := range texts {
		if !strings.Contains(got, text) {
			t.Errorf("%q is not in %.2000s", text, got)
		}
	}
}
