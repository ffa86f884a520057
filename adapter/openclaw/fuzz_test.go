package openclaw

import (
	"bytes"
	"testing"

	"github.com/paperclip/paperclip/adapter/cli"
	"github.com/paperclip/paperclip/internal/testutil/adaptertest"
)

func FuzzFrames(f *testing.F) {
	adaptertest.Fuzz(f, func(t *testing.T, a *cli.Attempt, output []byte) {
		turn := &turn{attempt: a, requestID: "2", savesConversation: true}
		for line := range bytes.Lines(output) {
			var f frame
			var e event
			cli.Event(line, &f)
			if turn.id == "" && cli.Event(f.Payload, &e) {
				turn.id = e.RunID
			}
			turn.handleFrame(f)
		}
		turn.flushPending()
		if _, err := turn.classifyResult(); err == nil && turn.outcome == nil {
			t.Error("success without an outcome")
		}
	})
}
