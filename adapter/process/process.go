// Package process runs any program as an agent.
//
// The program gets its instructions and the prompt on standard input, and succeeds
// by exiting with status 0. It may print reports, each a JSON object on one line:
//
//	{"type":"usage","model":"m","inputTokens":900,"outputTokens":40,"costUsd":0.01}
//	{"type":"tool","name":"grep","input":"TODO","output":"3 matches"}
//	{"type":"resume","state":{"thread":7}}
//	{"type":"summary","text":"Fixed all three."}
//	{"type":"error","kind":"provider_quota","message":"Used up.","retryAfterSec":600}
//
// docs/adapters.md has the whole protocol.
package process

import (
	"context"
	"encoding/json"

	"github.com/paperclip/paperclip/adapter"
	"github.com/paperclip/paperclip/adapter/runner"
	"github.com/paperclip/paperclip/internal/report"
	"github.com/paperclip/paperclip/internal/tail"
)

// Type is the adapter's type.
const Type = "process"

// ResumeVariable is the environment variable that holds the state which an earlier
// run on the same task reported, as JSON.
const ResumeVariable = "PAPERCLIP_RESUME_STATE"

// SkillsVariable is the environment variable that names the directory of the agent's skills,
// each a directory with a SKILL.md.
const SkillsVariable = "PAPERCLIP_SKILLS_DIR"

// maxSummary bounds a summary that is taken from plain output.
const maxSummary = 4000

// Config is an agent's configuration.
type Config struct {
	adapter.Common
	// Command is a name on PATH, or a path. No shell reads it or Args.
	Command string   `json:"command"`
	Args    []string `json:"args,omitempty"`
	// Cwd is an existing directory, by its absolute path. Empty means the agent's workspace.
	Cwd string `json:"cwd,omitempty"`
}

const schema = `{
	"type": "object",
	"additionalProperties": false,
	"required": ["command"],
	"properties": {
		"command": {"type": "string", "minLength": 1, "maxLength": 4096,
			"description": "The program: a name on PATH, or a path. No shell reads it."},
		"args": {"type": "array", "maxItems": 1000, "items": {"type": "string", "maxLength": 65536},
			"description": "The program's arguments. They are recorded, so put secrets in env."},
		"cwd": {"type": "string", "maxLength": 4096,
			"description": "The absolute path of an existing working directory. The default is the agent's workspace."}
	}
}`

// New returns the adapter, which is also an [adapter.Checker].
func New() adapter.Adapter { return processAdapter{} }

type processAdapter struct{}

// Info implements [adapter.Adapter].
func (processAdapter) Info() adapter.Info {
	return adapter.Info{Type: Type, Title: "Any program", Schema: json.RawMessage(schema), Local: true}
}

// Check reports whether the program and its directory exist.
func (processAdapter) Check(_ context.Context, config json.RawMessage) error {
	cfg, err := adapter.Decode[Config](config)
	if err != nil {
		return err
	}
	return runner.Check(cfg.Command, cfg.Cwd, cfg.Common)
}

// Execute implements [adapter.Adapter].
func (processAdapter) Execute(ctx context.Context, req *adapter.Request) (adapter.Result, error) {
	cfg, err := adapter.Decode[Config](req.Config)
	if err != nil {
		return adapter.Result{}, err
	}
	place, err := runner.Prepare(req, runner.Setup{Dir: cfg.Cwd})
	if err != nil {
		return adapter.Result{}, err
	}
	defer place.Close()
	if req.Resume != nil {
		place.Env[ResumeVariable] = string(req.Resume)
	}
	if place.Env[SkillsVariable], err = place.Skills(ctx, ""); err != nil {
		return adapter.Result{}, err
	}
	stdin := req.Prompt
	if req.Instructions != "" {
		stdin = req.Instructions + "\n\n" + stdin
	}

	reports := report.Reader{To: req.Report}
	plain := tail.Buffer{Max: maxSummary}
	exit, err := place.Run(ctx, runner.Command{Program: cfg.Command, Args: cfg.Args, Stdin: stdin, Line: func(line []byte) bool {
		if !reports.Line(line) {
			tail.Add(&plain, line)
			tail.Add(&plain, "\n")
		}
		return reports.Final
	}})
	exit.Summary, exit.Done = plain.Words(), reports.Done
	if reports.Summary != nil {
		exit.Summary = *reports.Summary
	}
	if reports.Failure != nil {
		err = reports.Failure
	}
	return exit.Result, err
}
