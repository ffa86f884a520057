package gemini

import (
	"bytes"
	"testing"

	"github.com/paperclip/paperclip/adapter/cli"
	"github.com/paperclip/paperclip/adapter/runner"
	"github.com/paperclip/paperclip/internal/testutil/adaptertest"
)

func FuzzEvents(f *testing.F) {
	adaptertest.Fuzz(f, func(t *testing.T, a *cli.Attempt, output []byte) {
		p, m := &parser{attempt: a, saveSessionID: a.Remember}, newMeter(a.Request.Report, "")
		for line := range bytes.Lines(output) {
			p.handleLine(line)
			m.handleLine("", line)
		}
		m.reconcileUsage(p.result.Stats.Models)
		if _, err := p.classifyResult(runner.Exit{}, nil); err == nil && p.result.Type == "" {
			t.Error("success without a result")
		}
	})
}
