// Package sdk is for writing plugins in Go. docs/plugins.md describes the protocol behind it.
//
//	p := sdk.New(sdk.Manifest{ID: "greeter", Version: "1.0.0"})
//	sdk.AddTool(p, "greet", "Greets someone.", greet)
//	p.Main()
//
// Handlers are called concurrently, and for many companies if the plugin runs in process.
// Their context ends with the worker. A panic fails only its call.
package sdk

import (
	"context"
	"encoding/json"
	"fmt"
	"reflect"
	"slices"

	"github.com/google/jsonschema-go/jsonschema"

	"github.com/paperclip/paperclip/adapter"
	"github.com/paperclip/paperclip/core"
)

// Plugin is a manifest with its handlers. Add all of them before it serves.
type Plugin struct {
	manifest    Manifest
	checkConfig func(json.RawMessage) error
	tools       map[string]func(context.Context, *Host, ToolCall) (ToolResult, error)
	jobs        map[string]func(context.Context, *Host, Firing) error
	webhooks    map[string]func(context.Context, *Host, Delivery) (Reply, error)
	adapters    map[string]func(context.Context, *Host, *Attempt) (Outcome, error)
	listeners   []listener
}

type listener struct {
	pattern string
	handle  func(context.Context, *Host, core.Event) error
}

// New returns a plugin. m gives its id and version, the capabilities of the host services that
// it calls, and its agents, routines and skills. The rest follows from what is added to it.
func New(m Manifest) *Plugin {
	return &Plugin{manifest: m, checkConfig: func(json.RawMessage) error { return nil }}
}

// Manifest returns the whole manifest, with the capabilities that its parts imply.
func (p *Plugin) Manifest() Manifest {
	m := p.manifest
	m.APIVersion, m.Capabilities = APIVersion, slices.Clone(m.Capabilities)
	for c, parts := range map[Capability]int{
		RegisterTools: len(m.Tools), ScheduleJobs: len(m.Jobs), ReceiveWebhooks: len(m.Webhooks), SubscribeEvents: len(m.Events),
		RegisterAdapters: len(m.Adapters), ManageAgents: len(m.Agents), ManageRoutines: len(m.Routines), ManageSkills: len(m.Skills),
	} {
		if parts > 0 {
			m.Capabilities = append(m.Capabilities, c)
		}
	}
	slices.Sort(m.Capabilities)
	m.Capabilities = slices.Compact(m.Capabilities)
	return m
}

// SchemaFor returns the JSON Schema of a Go type. A field is required unless it is tagged
// omitempty or omitzero, and its jsonschema tag describes it. It panics if T has no schema.
func SchemaFor[T any]() json.RawMessage {
	id := &jsonschema.Schema{Type: "string", Format: "uuid"}
	s, err := jsonschema.For[T](&jsonschema.ForOptions{TypeSchemas: map[reflect.Type]*jsonschema.Schema{
		reflect.TypeFor[json.RawMessage](): {},
		reflect.TypeFor[core.AgentID]():    id, reflect.TypeFor[core.IssueID](): id, reflect.TypeFor[core.GoalID](): id,
		reflect.TypeFor[core.ProjectID](): id, reflect.TypeFor[core.CommentID](): id, reflect.TypeFor[core.RunID](): id,
		reflect.TypeFor[core.CompanyID](): id, reflect.TypeFor[core.ApprovalID](): id,
	}})
	if err != nil {
		panic(fmt.Errorf("sdk: %w", err))
	}
	return adapter.JSON(s)
}

// AddConfig makes the struct T each company's configuration, by [SchemaFor], and returns the
// function that reads it.
func AddConfig[T any](p *Plugin) func(*Host) T {
	p.manifest.ConfigSchema = SchemaFor[T]()
	p.checkConfig = func(raw json.RawMessage) error { return json.Unmarshal(raw, new(T)) }
	return func(h *Host) (config T) {
		_ = json.Unmarshal(h.Config, &config) // or the worker would not have started
		return config
	}
}

type callerKey struct{}

// Caller returns the call that a tool's context belongs to.
func Caller(ctx context.Context) ToolCall {
	call, _ := ctx.Value(callerKey{}).(ToolCall)
	return call
}

// AddTool adds a tool whose parameters are the struct In, by [SchemaFor]. A string that it
// returns is the result's content, a [ToolResult] is the result, and anything else is its data
// and, as JSON, its content. Its error is shown to the caller.
func AddTool[In, Out any](p *Plugin, name, description string, use func(context.Context, *Host, In) (Out, error)) {
	p.manifest.Tools = append(slices.Clip(p.manifest.Tools), ToolSpec{name, description, SchemaFor[In]()})
	addHandler(&p.tools, name, func(ctx context.Context, h *Host, call ToolCall) (ToolResult, error) {
		var in In
		var out Out
		err := json.Unmarshal(call.Parameters, &in)
		if err == nil {
			out, err = use(context.WithValue(ctx, callerKey{}, call), h, in)
		}
		if err != nil {
			return ToolResult{Error: err.Error()}, nil //nolint:nilerr // the tool has answered
		}
		switch out := any(out).(type) {
		case ToolResult:
			return out, nil
		case string:
			return ToolResult{Content: out}, nil
		}
		data, err := json.Marshal(out)
		return ToolResult{Content: string(data), Data: data}, err
	})
}

// AddJob adds work that is due on a schedule.
func (p *Plugin) AddJob(spec JobSpec, run func(context.Context, *Host, Firing) error) {
	p.manifest.Jobs = append(slices.Clip(p.manifest.Jobs), spec)
	addHandler(&p.jobs, spec.Name, run)
}

// AddWebhook adds an address at which other services call the plugin.
func (p *Plugin) AddWebhook(spec WebhookSpec, handle func(context.Context, *Host, Delivery) (Reply, error)) {
	p.manifest.Webhooks = append(slices.Clip(p.manifest.Webhooks), spec)
	addHandler(&p.webhooks, spec.Name, handle)
}

// OnEvent subscribes to the events whose action matches a pattern of [Manifest.Events]. Delivery is at least
// once: after an error, the event is delivered again to every handler that it matches.
func (p *Plugin) OnEvent(pattern string, handle func(context.Context, *Host, core.Event) error) {
	if !slices.Contains(p.manifest.Events, pattern) {
		p.manifest.Events = append(slices.Clip(p.manifest.Events), pattern)
	}
	p.listeners = append(p.listeners, listener{pattern, handle})
}

// AddAdapter adds a runtime for agents. run's context ends when the run is cancelled. An
// [*adapter.Failure] says why it failed; any other error is a transient failure.
func (p *Plugin) AddAdapter(spec AdapterSpec, run func(context.Context, *Host, *Attempt) (Outcome, error)) {
	p.manifest.Adapters = append(slices.Clip(p.manifest.Adapters), spec)
	addHandler(&p.adapters, spec.Name, run)
}

// addHandler does not check for a duplicate name, which the host rejects.
func addHandler[F any](handlers *map[string]F, name string, f F) {
	if *handlers == nil {
		*handlers = map[string]F{}
	}
	(*handlers)[name] = f
}
