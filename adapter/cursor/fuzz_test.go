package cursor

import (
	"bytes"
	"testing"

	"github.com/paperclip/paperclip/adapter/cli"
	"github.com/paperclip/paperclip/internal/testutil/adaptertest"
)

func FuzzEvents(f *testing.F) {
	adaptertest.Fuzz(f, func(t *testing.T, a *cli.Attempt, output []byte) {
		p := &parser{attempt: a}
		for line := range bytes.Lines(output) {
			p.handleLine(line)
		}
		if _, err := p.classifyResult("", nil); err == nil && p.result == nil {
			t.Error("success without a result")
		}
	})
}
