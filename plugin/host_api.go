package plugin

import (
	"cmp"
	"context"
	"encoding/json"
	jsonv2 "encoding/json/v2"
	"errors"
	"log/slog"
	"slices"

	"github.com/sourcegraph/jsonrpc2"

	"github.com/paperclip/paperclip/core"
	"github.com/paperclip/paperclip/internal/jsonlimit"
	"github.com/paperclip/paperclip/internal/kernel"
	"github.com/paperclip/paperclip/internal/text"
	"github.com/paperclip/paperclip/plugin/sdk"
)

// authorizePlugin is the authorization check for plugins. In a write it runs under the company's lock, so
// nothing is written for a plugin once it has been disabled.
func (s *Service) authorizePlugin(ctx context.Context, a core.Actor, company core.CompanyID, _ kernel.Access) error {
	if !a.IsPlugin() {
		return nil
	}
	_, err := s.getEnabled(ctx, company, a.Plugin)
	if errors.Is(err, core.ErrNotFound) {
		return core.Errorf(core.ErrForbidden, "%v", err)
	}
	return err
}

// hostCall is a worker's call on the host. As a context, it has the plugin as its actor.
type hostCall struct {
	context.Context
	s *Service
	w *worker
	// e is as it is stored now, which may be later than the worker's.
	e Enablement
}

// hostMethod is a host service.
type hostMethod struct {
	capability sdk.Capability
	// storesParams means that its parameters are stored, so secrets are masked in them.
	storesParams bool
	run          func(hostCall, json.RawMessage) (any, error)
}

var hostMethods = map[string]hostMethod{
	sdk.MethodListIssues:    {sdk.ReadIssues, false, withDecodedParams(hostCall.listIssues)},
	sdk.MethodGetIssue:      {sdk.ReadIssues, false, withDecodedParams(hostCall.getIssue)},
	sdk.MethodCreateIssue:   {sdk.CreateIssues, true, withDecodedParams(hostCall.createIssue)},
	sdk.MethodUpdateIssue:   {sdk.UpdateIssues, true, withDecodedParams(hostCall.updateIssue)},
	sdk.MethodListComments:  {sdk.ReadComments, false, withDecodedParams(hostCall.listComments)},
	sdk.MethodCreateComment: {sdk.CreateComments, true, withDecodedParams(hostCall.createComment)},
	sdk.MethodListAgents:    {sdk.ReadAgents, false, withDecodedParams(hostCall.listAgents)},
	sdk.MethodGetAgent:      {sdk.ReadAgents, false, withDecodedParams(hostCall.getAgent)},
	sdk.MethodInvokeAgent:   {sdk.InvokeAgents, true, withDecodedParams(hostCall.invokeAgent)},
	sdk.MethodListGoals:     {sdk.ReadGoals, false, withDecodedParams(hostCall.listGoals)},
	sdk.MethodGetGoal:       {sdk.ReadGoals, false, withDecodedParams(hostCall.getGoal)},
	sdk.MethodCreateGoal:    {sdk.CreateGoals, true, withDecodedParams(hostCall.createGoal)},
	sdk.MethodUpdateGoal:    {sdk.UpdateGoals, true, withDecodedParams(hostCall.updateGoal)},
	sdk.MethodGetState:      {sdk.ReadState, false, withDecodedParams(hostCall.getState)},
	sdk.MethodSetState:      {sdk.WriteState, false, withDecodedParams(hostCall.setState)},
	sdk.MethodDeleteState:   {sdk.WriteState, false, withDecodedParams(hostCall.deleteState)},
	sdk.MethodSecret:        {sdk.ReadSecrets, false, withDecodedParams(hostCall.resolveSecret)},
	sdk.MethodFetch:         {sdk.CallOut, false, withDecodedParams(hostCall.fetch)},
}

func withDecodedParams[P, R any](run func(hostCall, P) (R, error)) func(hostCall, json.RawMessage) (any, error) {
	return func(c hostCall, raw json.RawMessage) (any, error) {
		params, err := decodeParams[P](raw)
		if err != nil {
			return nil, err
		}
		return run(c, params)
	}
}

// decodeParams reads and validates a call's parameters. An unknown one is rejected.
func decodeParams[P any](raw json.RawMessage) (params P, err error) {
	if err := jsonlimit.Check(raw); err != nil {
		return params, err
	}
	if core.OrNil(raw) != nil {
		err = jsonv2.Unmarshal(raw, &params, jsonv2.RejectUnknownMembers(true))
	}
	if bad, ok := errors.AsType[*jsonv2.SemanticError](err); ok {
		field := text.Truncate(cmp.Or(bad.JSONPointer.LastToken(), "params"), core.MaxName)
		return params, core.Invalid(field, "is not accepted: %v", cmp.Or(bad.Err, errors.New("it has the wrong type")))
	} else if err != nil {
		return params, core.Invalid("params", "is not accepted: %v", err)
	}
	return params, core.Validate(params)
}

// serveHostCall answers a worker's call. A worker that is only being described has no company.
func (s *Service) serveHostCall(ctx context.Context, w *worker, method string, params json.RawMessage) (any, *jsonrpc2.Error) {
	var result any
	var err error
	switch m, known := hostMethods[method]; {
	case method == sdk.MethodLog:
		err = s.handleLog(ctx, w, params)
	case known:
		result, err = s.callHostMethod(ctx, w, m, params)
	default:
		return nil, &jsonrpc2.Error{Code: jsonrpc2.CodeMethodNotFound, Message: "no such method: " + text.Truncate(method, core.MaxName)}
	}
	if err == nil {
		return result, nil
	}
	rpcErr := &jsonrpc2.Error{Code: sdk.CodeFailed, Message: w.formatError(err)}
	if rejection, ok := sdk.RefusalOf(err); ok {
		rpcErr.Code = sdk.CodeRefused
		if rejection.Code == codeDenied {
			rpcErr.Code = sdk.CodeDenied
		}
		rpcErr.SetError(rejection)
	} else if !core.IsRefusal(err) {
		rpcErr.Message = "the host failed; the call may or may not have had its effect"
		if ctx.Err() == nil {
			s.k.Log.Error("a plugin's call failed", "plugin", w.e.Name, "company", w.e.CompanyID, "method", method, "err", w.formatError(err))
		}
	}
	return nil, rpcErr
}

func (s *Service) callHostMethod(ctx context.Context, w *worker, m hostMethod, params json.RawMessage) (any, error) {
	e, _, err := kernel.Find(ctx, s.store.Enablements(), w.e.ID)
	if err != nil {
		return nil, err
	}
	if !e.Enabled {
		return nil, core.Errorf(core.ErrForbidden, "the plugin is not enabled in a company: %s", w.e.Name)
	}
	c := hostCall{core.WithActor(ctx, core.Plugin(e.CompanyID, e.Name)), s, w, e}
	if err := c.requireCapability(m.capability); err != nil {
		return nil, err
	}
	if m.storesParams {
		params = text.MapJSON(params, w.log.maskSecrets)
	}
	return m.run(c, params)
}

const codeDenied = "capability_denied"

func (c hostCall) requireCapability(capability sdk.Capability) error {
	if !slices.Contains(c.e.Manifest.Capabilities, capability) {
		return core.Errorf(core.ErrForbidden, "the manifest does not declare the capability %s", capability).WithCode(codeDenied)
	}
	return nil
}

// handleLog also logs why an entry is malformed, as a notification gets no answer.
func (s *Service) handleLog(ctx context.Context, w *worker, params json.RawMessage) error {
	entry, err := decodeParams[sdk.LogEntry](params)
	if err != nil {
		entry = sdk.LogEntry{Level: slog.LevelWarn, Message: "a log entry is malformed: " + err.Error()}
	}
	level, message := min(entry.Level, slog.LevelError), text.Truncate(w.log.maskSecrets(entry.Message), maxErrorLength)
	w.log.write([]byte(level.String() + " " + message + "\n"))
	s.k.Log.Log(ctx, level, "a plugin logs", "plugin", w.e.Name, "company", w.e.CompanyID, "message", message)
	return err
}
