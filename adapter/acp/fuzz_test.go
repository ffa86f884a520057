package acp

import (
	"bytes"
	"testing"

	"github.com/paperclip/paperclip/adapter/cli"
	"github.com/paperclip/paperclip/internal/testutil/adaptertest"
)

func FuzzTurn(f *testing.F) {
	adaptertest.Fuzz(f, func(t *testing.T, a *cli.Attempt, output []byte) {
		turn := &turn{attempt: a}
		for line := range bytes.Lines(output) {
			if f := (frame{}); turn.session == "" && cli.Event(line, &f) && f.Params.Session != "" {
				turn.beginPrompt(f.Params.Session, agentInfo{resumes: true})
			}
			turn.handleLine(line)
		}
		if _, err := turn.classifyResult(nil); err == nil && turn.response == nil {
			t.Error("success without an answer")
		}
	})
}
