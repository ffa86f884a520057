package codex

import (
	"bytes"
	"testing"

	"github.com/paperclip/paperclip/adapter/cli"
	"github.com/paperclip/paperclip/internal/testutil/adaptertest"
)

func FuzzEvents(f *testing.F) {
	adaptertest.Fuzz(f, func(t *testing.T, a *cli.Attempt, output []byte) {
		p, m := &parser{attempt: a, saveSessionID: a.Remember, openCalls: map[string]bool{}}, &meter{report: a.Request.Report}
		for line := range bytes.Lines(output) {
			p.handleLine(line)
			m.handleLine("01a2d72b-a262-7c83-bcb1-e62201cb4246", line)
		}
		m.reconcileUsage("", p.usage)
		if _, err := p.classifyResult("", nil); err == nil && p.endEvent == nil {
			t.Error("success without a result")
		}
	})
}
