// Package cli makes an adapter of a coding agent's command-line program. A [Runtime] gives
// the arguments and reads the events; the configuration keys that all such programs share,
// logins, instructions, resuming and the availability check are here.
package cli

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"regexp"
	"slices"

	"github.com/paperclip/paperclip/adapter"
	"github.com/paperclip/paperclip/adapter/runner"
)

// Config is a runtime's configuration: a struct that embeds [Settings].
type Config interface{ settings() Settings }

// Runtime describes one program.
type Runtime[C Config] struct {
	// Type is the adapter's type, and Name the program's display name.
	Type, Name string
	// Program is its name on PATH, and Install a command or sentence that says how to get it.
	Program, Install string
	// Properties are the JSON Schemas of C's keys beyond those of [Settings], as an object.
	Properties string
	// Quiet means that the program may print nothing until it ends.
	Quiet bool
	// Grows means that the program never compacts a conversation itself.
	Grows bool
	// Logins are the variables that log the program in. An agent that has none of them gets
	// the host's, unless it names its own endpoint.
	Logins []string
	// Clouds are variables that count as an agent's own login, but are never inherited from the host.
	Clouds []string
	// Inherit are additional host variables that every agent gets.
	Inherit []string
	// Private are additional host variables, for an agent that names no endpoint of its own.
	Private []string
	// Endpoints returns the rules for an agent's program. Nil means the variables that start as
	// one of Logins does: ACME_BASE_URL, for ACME_API_KEY.
	Endpoints func(config C) EndpointRules
	// Defaults are variables that an agent's configured environment may override.
	Defaults map[string]string
	// ID matches a conversation's id. Nil means any of up to 200 letters, digits and "_.:-"
	// that starts with a letter or digit.
	ID *regexp.Regexp
	// Check, if not nil, adds to the availability check. It calls no model.
	Check func(ctx context.Context, config C) error
	// Run makes the attempt, as [adapter.Adapter.Execute] does. It may fail as
	// [adapter.LostConversation] whether or not it resumed.
	Run func(ctx context.Context, a *Attempt, config C) (adapter.Result, error)
}

// UUID is the [Runtime.ID] of a program that names its conversations by UUIDs.
var UUID = regexp.MustCompile(`^[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}$`)

var anyID = regexp.MustCompile(`^[A-Za-z0-9][A-Za-z0-9_.:-]{0,199}$`)

// New returns a runtime's adapter, which is also an [adapter.Checker] and an [adapter.Resumer].
func New[C Config](r Runtime[C]) adapter.Adapter {
	r.ID = cmp.Or(r.ID, anyID)
	return &driver[C]{r}
}

type driver[C Config] struct{ r Runtime[C] }

func (d *driver[C]) Info() adapter.Info {
	return adapter.Info{Type: d.r.Type, Title: d.r.Name, Schema: buildSchema(d.r.Properties), Local: true, Streams: !d.r.Quiet, Compacts: !d.r.Grows, Provider: d.r.Type}
}

// Check reports whether the program and the configured paths exist. Only a run can show whether
// a login works.
func (d *driver[C]) Check(ctx context.Context, config json.RawMessage) error {
	cfg, err := adapter.Decode[C](config)
	if err != nil {
		return err
	}
	s := cfg.settings()
	if err := runner.Check(cmp.Or(s.Command, d.r.Program), s.Cwd, s.Common); err != nil {
		return d.addInstallHint(err)
	}
	if err := s.checkInstructions(); err != nil || d.r.Check == nil {
		return err
	}
	return d.r.Check(ctx, cfg)
}

// addInstallHint appends the installation instructions to the failure of a missing program.
func (d *driver[C]) addInstallHint(err error) error {
	if errors.Is(err, runner.ErrMissing) && d.r.Install != "" {
		return adapter.Fail(adapter.Launch, "%v. To install %s: %s", err, d.r.Name, d.r.Install)
	}
	return err
}

// conversation is the resume state.
type conversation struct {
	ID  string `json:"sessionId"`
	Dir string `json:"cwd"`
}

// Conversation resumes a conversation only in the directory that it began in.
func (d *driver[C]) Conversation(req *adapter.Request, state json.RawMessage) (string, bool) {
	var saved conversation
	cfg, err := adapter.Decode[C](req.Config)
	if err != nil || json.Unmarshal(state, &saved) != nil || !d.r.ID.MatchString(saved.ID) {
		return "", false
	}
	// Programs keep conversations in their home, which is temporary without Dirs.
	if req.Dirs.Home == "" || saved.Dir != req.Dirs.Work(cfg.settings().Cwd) {
		return "", false
	}
	return saved.ID, true
}

func (d *driver[C]) Execute(ctx context.Context, req *adapter.Request) (adapter.Result, error) {
	cfg, err := adapter.Decode[C](req.Config)
	if err != nil {
		return adapter.Result{}, err
	}
	s, inherit := cfg.settings(), slices.Concat(d.r.Inherit, d.r.Private)
	if !slices.ContainsFunc(slices.Concat(d.r.Logins, d.r.Clouds), func(name string) bool { return req.Env[name] != "" }) {
		inherit = slices.Concat(inherit, d.r.Logins)
	}
	place, err := runner.Prepare(req, runner.Setup{Dir: s.Cwd, Inherit: inherit, Defaults: d.r.Defaults})
	if err != nil {
		return adapter.Result{}, err
	}
	defer place.Close()
	a := &Attempt{Place: place, Request: req, Program: cmp.Or(s.Command, d.r.Program), idPattern: d.r.ID}
	if a.Instructions, err = s.loadInstructions(req, place.Dir); err != nil {
		return adapter.Result{}, err
	}
	if err := d.r.restrictCredentials(a, cfg); err != nil {
		return adapter.Result{}, err
	}
	a.Session, _ = d.Conversation(req, req.Resume)
	result, err := d.r.Run(ctx, a, cfg)
	a.EndMessage()
	a.failPendingTools()
	if f, ok := errors.AsType[*adapter.Failure](err); ok {
		if f.Kind == adapter.LostConversation {
			req.Report.Save(nil)
			if a.Session == "" {
				f.Kind = adapter.Passing
			}
		}
		if f.Kind == adapter.Login && a.IsLoginSuperseded(ctx) {
			f.Kind, f.Message = adapter.Passing, "another process refreshed the host's login during the run: "+f.Message
		}
		if f.Kind == adapter.Passing && ctx.Err() != nil {
			return result, context.Cause(ctx)
		}
	}
	return result, d.addInstallHint(err)
}
