package opencode

import (
	"bytes"
	"testing"

	"github.com/paperclip/paperclip/adapter/cli"
	"github.com/paperclip/paperclip/adapter/runner"
	"github.com/paperclip/paperclip/internal/testutil/adaptertest"
)

func FuzzEvents(f *testing.F) {
	adaptertest.Fuzz(f, func(t *testing.T, a *cli.Attempt, output []byte) {
		p := &parser{attempt: a}
		for line := range bytes.Lines(output) {
			p.log.scanChunk(line)
			p.handleLine(line)
		}
		if _, err := p.classifyResult(runner.Exit{}, nil, false); err == nil && p.reason != "stop" {
			t.Error("success without a result")
		}
	})
}
