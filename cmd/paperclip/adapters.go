package main

import (
	"errors"
	"fmt"

	"github.com/paperclip/paperclip"
	"github.com/paperclip/paperclip/adapter/acp"
	"github.com/paperclip/paperclip/adapter/claude"
	"github.com/paperclip/paperclip/adapter/codex"
	"github.com/paperclip/paperclip/adapter/cursor"
	"github.com/paperclip/paperclip/adapter/gemini"
	"github.com/paperclip/paperclip/adapter/hermes"
	"github.com/paperclip/paperclip/adapter/httpagent"
	"github.com/paperclip/paperclip/adapter/openclaw"
	"github.com/paperclip/paperclip/adapter/opencode"
	"github.com/paperclip/paperclip/adapter/pi"
	"github.com/paperclip/paperclip/adapter/process"
	"github.com/paperclip/paperclip/cmd/paperclip/internal/trial"
)

// allAdapters returns every runtime. Remote ones may be at the given private origins.
func allAdapters(allowPrivate []string) ([]paperclip.Adapter, error) {
	endpoints, err := httpagent.New(httpagent.Options{AllowPrivate: allowPrivate})
	if err != nil {
		return nil, fmt.Errorf("%s: %w", envAllowList, errors.Unwrap(err))
	}
	gateways, err := openclaw.New(openclaw.Options{AllowPrivate: allowPrivate})
	if err != nil {
		return nil, fmt.Errorf("%s: %w", envAllowList, errors.Unwrap(err))
	}
	return append(codingCLIs(), acp.New(), process.New(), endpoints, gateways, trial.Adapter{}), nil
}

// codingCLIs returns the runtimes that are each one program on PATH.
func codingCLIs() []paperclip.Adapter {
	return []paperclip.Adapter{claude.New(), codex.New(), gemini.New(), opencode.New(), pi.New(), cursor.New(), hermes.New()}
}
