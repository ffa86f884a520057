package plugin

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/paperclip/paperclip/core"
	"github.com/paperclip/paperclip/heartbeat"
	"github.com/paperclip/paperclip/internal/kernel"
	"github.com/paperclip/paperclip/internal/text"
	"github.com/paperclip/paperclip/plugin/sdk"
)

// MaxToolBytes bounds a tool's parameters, and its result's content and data together.
const MaxToolBytes = 256 << 10

// Tool is a tool of a plugin that is enabled.
type Tool struct {
	// Name is "PLUGIN:NAME", and DisplayName the second part of it.
	Name        string          `json:"name"`
	DisplayName string          `json:"displayName"`
	Description string          `json:"description"`
	Schema      json.RawMessage `json:"parametersSchema"`
	Plugin      string          `json:"pluginId"`
}

// Tools returns a company's tools, in the order of their plugins' names. It starts no worker.
func (s *Service) Tools(ctx context.Context, company core.CompanyID) (tools []Tool, _ error) {
	if company.IsZero() {
		return nil, core.Invalid("companyId", "is required")
	}
	if err := s.k.AuthorizeQuery(ctx, company, kernel.AccessRead, nil); err != nil {
		return nil, err
	}
	all, err := s.listEnablements(ctx, Query{CompanyID: company})
	for _, e := range slices.DeleteFunc(all, func(e Enablement) bool { return !e.Enabled }) {
		for _, t := range e.Manifest.Tools {
			tools = append(tools, Tool{e.Name + ":" + t.Name, t.Name, t.Description, t.Schema, e.Name})
		}
	}
	return tools, err
}

// Call calls the tool "PLUGIN:NAME" as an agent or a board member other than a viewer. Nil
// parameters are an empty object. A tool that declines says so in the result; a worker that
// fails is a [core.ErrPlugin]. The call is in the audit log before the worker sees it, and its
// outcome is among the events of the caller's run.
func (s *Service) Call(ctx context.Context, company core.CompanyID, tool string, parameters json.RawMessage) (result sdk.ToolResult, _ error) {
	a, err := s.k.Authorize(ctx, company, kernel.AccessRead) // the write that audits the call asks for more
	if err != nil {
		return result, err
	}
	if s.k.InTx(ctx) { // the worker's own writes would wait for it
		return result, core.Errorf(core.ErrRule, "a tool cannot be called inside a transaction (tool %.80q)", tool)
	}
	parameters = core.OrNil(parameters)
	if parameters == nil {
		parameters = json.RawMessage("{}")
	}
	started := time.Now()
	result, err = s.callTool(ctx, company, a, tool, parameters)
	if errors.Is(err, core.ErrNotFound) {
		return result, err
	}
	call := heartbeat.ToolCall{
		Name: tool, Input: string(parameters), Output: cmp.Or(result.Error, result.Content, string(result.Data)),
		Failed: err != nil || result.Error != "", DurationMS: time.Since(started).Milliseconds(),
	}
	if rejection, ok := errors.AsType[*core.Error](err); ok {
		call.Output = rejection.Message
	}
	if err := s.deps.Runs.NotePluginCall(context.WithoutCancel(ctx), call); err != nil { // the tool has acted all the same
		s.k.Log.Warn("cannot record a tool's call on its run", "tool", tool, "run", a.Run, "err", err)
	}
	return result, err
}

func (s *Service) callTool(ctx context.Context, company core.CompanyID, by core.Actor, tool string, parameters json.RawMessage) (result sdk.ToolResult, _ error) {
	plugin, name, _ := strings.Cut(tool, ":")
	e, err := s.getEnabled(ctx, company, plugin)
	i := slices.IndexFunc(e.Manifest.Tools, func(t sdk.ToolSpec) bool { return t.Name == name })
	switch {
	case err != nil:
		return result, err
	case i < 0:
		return result, core.Errorf(core.ErrNotFound, "the plugin %s has no tool %.80q", plugin, name)
	case len(parameters) > MaxToolBytes:
		return result, core.Invalid("parameters", "may have at most %d bytes", MaxToolBytes)
	case !parameters.IsValid(): // a worker might read the repeat that was not checked
		return result, core.Invalid("parameters", "must be JSON in UTF-8, with no key repeated")
	}
	if err := checkSchema("parameters", e.Manifest.Tools[i].Schema, parameters); err != nil {
		return result, err
	}
	call := sdk.ToolCall{Name: name, Parameters: parameters, AgentID: by.Agent, RunID: by.Run}
	err = s.k.Update(ctx, company, kernel.AccessWrite, func(tx *kernel.Tx) (err error) {
		tx.AppendAuditEvent("plugin.tool_called", e.entity(), kernel.Attrs{"tool": tool})
		if !by.Run.IsZero() {
			var run heartbeat.Run
			run, err = s.deps.Runs.Get(tx, by.Run)
			call.IssueID = run.IssueID
		}
		return err
	})
	if err != nil {
		return result, err
	}
	w, err := s.getReadyWorker(ctx, e)
	if err == nil {
		err = w.call(ctx, s.deps.Timeout, sdk.MethodTool, call, &result)
	}
	switch {
	case err != nil:
		return sdk.ToolResult{}, err
	case len(result.Content)+len(result.Data) > MaxToolBytes:
		return sdk.ToolResult{}, core.Errorf(core.ErrPlugin, "the tool %s ran, but its result has more than %d bytes", tool, MaxToolBytes)
	case result.Data != nil && !result.Data.IsValid():
		return sdk.ToolResult{}, core.Errorf(core.ErrPlugin, "the tool %s ran, but its data is not UTF-8 or repeats a key", tool)
	}
	return sdk.ToolResult{
		Content: w.log.maskSecrets(text.SanitizeUTF8(result.Content)), Data: text.MapJSON(core.OrNil(result.Data), w.log.maskSecrets),
		Error: text.Truncate(w.log.maskSecrets(text.SanitizeUTF8(result.Error)), maxErrorLength),
	}, nil
}
