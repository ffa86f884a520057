package acp

import (
	"cmp"
	"context"
	"encoding/json"
	"io"
	"log/slog"
	"slices"

	sdk "github.com/coder/acp-go-sdk"

	"github.com/paperclip/paperclip/adapter"
	"github.com/paperclip/paperclip/internal/report"
)

// client is the client side of an ACP connection.
type client struct {
	turn   *turn
	config Config
	stop   context.CancelCauseFunc
	conn   *sdk.Connection
	// The connection reads from pipeReader what is written to pipeWriter.
	pipeWriter *io.PipeWriter
	pipeReader *io.PipeReader
}

// handleLine forwards only requests and responses to the connection, which closes when 1,024
// updates are queued.
func (c *client) handleLine(line []byte) bool {
	if c.turn.handleLine(line) {
		_, _ = c.pipeWriter.Write(append(slices.Clip(line), '\n')) // it fails only after the dialogue
	}
	return false
}

// runSession opens a session and sends one prompt. An error means that the prompt was not sent.
func (c *client) runSession(ctx, ended context.Context, stdin io.Writer, prompt string) error {
	c.conn = sdk.NewConnection(func(_ context.Context, method string, params json.RawMessage) (any, *sdk.RequestError) {
		return c.handleRequest(ctx, method, params)
	}, stdin, c.pipeReader)
	c.conn.SetLogger(slog.New(slog.DiscardHandler))
	defer func() { _ = c.pipeWriter.Close() }()
	defer context.AfterFunc(ended, func() { _ = c.pipeWriter.Close() })()

	id, err := c.openSession(ctx)
	if ctx.Err() != nil || err != nil {
		return cmp.Or(context.Cause(ctx), err)
	}
	defer context.AfterFunc(ctx, func() {
		_ = c.conn.SendNotification(ended, sdk.AgentMethodSessionCancel, sdk.CancelNotification{SessionId: id}) // signals follow
	})()
	// turn reads the response, in order with the updates.
	_ = c.conn.SendRequestNoResult(ended, sdk.AgentMethodSessionPrompt, sdk.PromptRequest{SessionId: id, Prompt: []sdk.ContentBlock{sdk.TextBlock(prompt)}})
	return nil
}

// session is the response to session/new or session/load.
type session struct {
	ID      sdk.SessionId `json:"sessionId"`
	Options []option      `json:"configOptions"`
	// Models is sent by agents that predate configOptions.
	Models struct {
		Current string `json:"currentModelId"`
	} `json:"models"`
}

type option struct {
	ID       sdk.SessionConfigId `json:"id"`
	Category string              `json:"category"`
	Value    json.RawMessage     `json:"currentValue"`
}

// openSession starts or loads the session. It offers the agent neither file system access nor a
// terminal, since the engine is not confined as the agent is.
func (c *client) openSession(ctx context.Context) (sdk.SessionId, error) {
	a := c.turn.attempt
	initResponse, err := sdk.SendRequest[sdk.InitializeResponse](c.conn, ctx, sdk.AgentMethodInitialize, sdk.InitializeRequest{ProtocolVersion: sdk.ProtocolVersionNumber})
	if err != nil {
		return "", classifyError("did not answer as an ACP agent", err)
	}
	if initResponse.ProtocolVersion != sdk.ProtocolVersionNumber {
		return "", adapter.Fail(adapter.Launch, "the agent speaks version %d of ACP, and the engine version %d", initResponse.ProtocolVersion, sdk.ProtocolVersionNumber)
	}
	capabilities := initResponse.AgentCapabilities
	servers := []sdk.McpServer{}
	if url := a.Request.MCPURL(); url != "" && capabilities.McpCapabilities.Http {
		servers = append(servers, sdk.McpServer{Http: &sdk.McpServerHttpInline{
			Type: "http", Name: "paperclip", Url: url, Headers: []sdk.HttpHeader{{Name: "Authorization", Value: "Bearer " + a.Request.Token}},
		}})
	}
	var s session
	switch id := sdk.SessionId(a.Session); {
	case id == "":
		if s, err = sdk.SendRequest[session](c.conn, ctx, sdk.AgentMethodSessionNew, sdk.NewSessionRequest{Cwd: a.Dir, McpServers: servers}); err != nil {
			return "", classifyError("did not start a session", err)
		}
	case !capabilities.LoadSession || c.config.Mode == "oneshot":
		return "", adapter.Fail(adapter.LostConversation, "cannot resume session %q: the agent does not support session/load, or adapterConfig.mode is oneshot", id)
	default:
		if s, err = sdk.SendRequest[session](c.conn, ctx, sdk.AgentMethodSessionLoad, sdk.LoadSessionRequest{SessionId: id, Cwd: a.Dir, McpServers: servers}); err != nil {
			return "", classifyLoadError(err)
		}
		s.ID = id
	}
	info := agentInfo{model: cmp.Or(c.config.Model, report.Text(s.findOption("model").Value), s.Models.Current), resumes: capabilities.LoadSession && c.config.Mode != "oneshot"}
	if initResponse.AgentInfo != nil {
		info.agent = initResponse.AgentInfo.Name
	}
	if err := c.applyOptions(ctx, s); err != nil {
		return "", err
	}
	c.turn.beginPrompt(string(s.ID), info)
	return s.ID, nil
}

func (s session) findOption(category string) option {
	if i := slices.IndexFunc(s.Options, func(o option) bool { return o.Category == category }); i >= 0 {
		return s.Options[i]
	}
	return option{}
}

// applyOptions sets the configured model and effort.
func (c *client) applyOptions(ctx context.Context, s session) error {
	for _, choice := range []struct{ key, category, value string }{
		{"model", "model", c.config.Model}, {"thinkingEffort", "thought_level", c.config.ThinkingEffort},
	} {
		var err error
		switch o := s.findOption(choice.category); {
		case choice.value == "":
		case o.ID != "":
			var changed session
			changed, err = sdk.SendRequest[session](c.conn, ctx, sdk.AgentMethodSessionSetConfigOption,
				sdk.SetSessionConfigOptionValueId{SessionId: s.ID, ConfigId: o.ID, Value: sdk.SessionConfigValueId(choice.value)})
			s.Options = append(changed.Options, s.Options...) // the levels depend on the model
		case choice.key == "model" && s.Models.Current != "":
			err = c.conn.SendRequestNoResult(ctx, "session/set_model", map[string]string{"sessionId": string(s.ID), "modelId": choice.value})
		default:
			return adapter.Fail(adapter.Launch, "the agent offers no way to set adapterConfig.%s; remove it, or use the agent's own arguments", choice.key)
		}
		if err != nil {
			return adapter.Fail(adapter.Launch, "%v", classifyError("rejected adapterConfig."+choice.key, err))
		}
	}
	return nil
}

// handleRequest responds to the agent's requests. Only permission requests are supported.
func (c *client) handleRequest(ctx context.Context, method string, params json.RawMessage) (any, *sdk.RequestError) {
	if method != sdk.ClientMethodSessionRequestPermission {
		return nil, sdk.NewMethodNotFound(method)
	}
	var permissionRequest struct {
		Options []sdk.PermissionOption `json:"options"`
		Call    update                 `json:"toolCall"`
	}
	if err := json.Unmarshal(params, &permissionRequest); err != nil {
		return nil, sdk.NewInvalidParams(err.Error())
	}
	call := c.turn.getPendingCall(permissionRequest.Call.CallID)
	// A persistent grant would outlive a configuration change, so allow-once is preferred.
	kinds := []sdk.PermissionOptionKind{sdk.PermissionOptionKindAllowOnce, sdk.PermissionOptionKindAllowAlways}
	reads := call.Kind == sdk.ToolKindRead || call.Kind == sdk.ToolKindSearch
	if mode := c.config.PermissionMode; mode == "deny-all" || mode == "approve-reads" && !reads {
		kinds = []sdk.PermissionOptionKind{sdk.PermissionOptionKindRejectOnce}
		if c.config.NonInteractivePermissions == "fail" {
			c.stop(adapter.Fail(adapter.Launch, "the agent asked to use %q, which adapterConfig.permissionMode does not allow", call.Title))
		}
	}
	for _, kind := range kinds {
		if i := slices.IndexFunc(permissionRequest.Options, func(o sdk.PermissionOption) bool { return o.Kind == kind }); i >= 0 && ctx.Err() == nil {
			return sdk.RequestPermissionResponse{Outcome: sdk.NewRequestPermissionOutcomeSelected(permissionRequest.Options[i].OptionId)}, nil
		}
	}
	return sdk.RequestPermissionResponse{Outcome: sdk.NewRequestPermissionOutcomeCancelled()}, nil
}
