// Package adapter is the contract between the engine and the programs that
// agents run on.
//
// An adapter turns one [Request] into one attempt at the work and reports its events to the
// request's [Reporter]. The engine does the rest: timeouts, masking, log limits, charging,
// saving the conversation and retrying.
//
// [Func] makes an adapter of a Go function. The subpackages hold the others.
package adapter

import (
	"context"
	"encoding/json"

	"github.com/paperclip/paperclip/core"
)

// Adapter runs agents of one type. It must be safe for concurrent use. It may
// also be a [Checker], an [Estimator], a [Resumer] and an io.Closer, which the engine
// calls each time that it stops.
type Adapter interface {
	// Info describes the adapter. The engine calls it once.
	Info() Info
	// Execute runs the agent and returns when nothing that it started is still
	// running. When ctx ends it must stop the agent within req.Grace. It must not
	// use req.Report after returning.
	//
	// A nil error means success. A [*Failure] says why it failed; any other error is a
	// transient failure. The Result is used in either case.
	Execute(ctx context.Context, req *Request) (Result, error)
}

// Info describes an adapter.
type Info struct {
	// Type is what an agent's AdapterType names, such as "claude_local".
	Type string
	// Title is the display name, such as "Claude Code". Empty means Type.
	Title string
	// Schema is a JSON Schema (2020-12) for the adapter's own configuration keys;
	// those of [Common] need no mention. Nil accepts any object. A top-level
	// property marked "writeOnly" is hidden when an agent is read.
	Schema json.RawMessage
	// Local means that the agent is a process on the engine's machine.
	Local bool
	// Async means that the agent keeps working while a [Reporter] call blocks, as a remote one
	// does. The engine then enforces budgets without waiting for its store. Local implies it.
	Async bool
	// Streams means that a working agent produces output regularly, so an idle timeout applies
	// by default.
	Streams bool
	// Compacts means that the agent compacts its own conversation, so the engine does not
	// rotate the session because of a run's token count.
	Compacts bool
	// Provider names the provider account that its agents share unless they name another,
	// as they do when all use the host's login. If it is empty, each has its own.
	Provider string
}

// Checker is an Adapter that can check its prerequisites.
type Checker interface {
	// Check returns nil, or an error that says what to install or set. It calls no model.
	// config is complete, including the keys of [Common].
	Check(ctx context.Context, config json.RawMessage) error
}

// Estimator is an Adapter that can estimate the cost of a run before it starts.
type Estimator interface {
	// Estimate returns the expected cost of one run, or zero if it is unknown.
	Estimate(config json.RawMessage) core.Money
}

// Resumer is an Adapter that validates its own resume state. Without it, the engine passes the
// saved state back unchecked.
type Resumer interface {
	// Conversation decodes saved state and returns the conversation's display id. It reports
	// false if the state cannot be resumed by req, and the run then starts a new session.
	Conversation(req *Request, state json.RawMessage) (id string, ok bool)
}

// Result is how an attempt ended.
type Result struct {
	// Summary is the agent's final message. It becomes a comment on the issue if the run
	// succeeded and the agent left none.
	Summary string
	// Done has the engine mark the run's issue done in the agent's name, with Summary as
	// the comment, if the attempt succeeded and the run has the checkout or is its review.
	// An issue that a run leaves open with nothing to wait for is run again.
	Done bool
	// Usage is what the attempt used and has not reported. It is recorded in the commit that
	// ends the run, so it suits usage that is known only then; [Reporter.Usage] is charged at
	// once, which is how a budget stops a run midway.
	Usage []Usage
	// ExitCode is a process's exit status, and Signal the name of the signal that
	// ended it.
	ExitCode *int
	Signal   string
}

// Func returns an adapter of the given type that calls run. The context carries
// the agent as its actor, so run can call the Engine directly.
func Func(typ string, run func(ctx context.Context, req *Request) (Result, error)) Adapter {
	return funcAdapter{typ, run}
}

type funcAdapter struct {
	typ string
	run func(context.Context, *Request) (Result, error)
}

func (f funcAdapter) Info() Info { return Info{Type: f.typ} }

func (f funcAdapter) Execute(ctx context.Context, req *Request) (Result, error) {
	return f.run(ctx, req)
}
