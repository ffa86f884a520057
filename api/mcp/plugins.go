package mcp

import (
	"context"
	"crypto/sha256"
	"encoding/json/jsontext"
	jsonv2 "encoding/json/v2"
	"errors"
	"fmt"
	"slices"
	"strings"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/paperclip/paperclip/api/internal/wire"
	"github.com/paperclip/paperclip/core"
	"github.com/paperclip/paperclip/plugin"
)

// maxToolName leaves room, in the 64 characters that model providers allow, for a client's
// prefix such as "mcp__paperclip__".
const maxToolName = 48

// nameOf returns a plugin tool's name in MCP, "PLUGIN__NAME". One that is long or has a dot,
// which providers reject, ends in a hash instead.
func nameOf(t plugin.Tool) string {
	name := t.Plugin + "__" + t.DisplayName
	if len(name) <= maxToolName && !strings.Contains(name, ".") {
		return name
	}
	return fmt.Sprintf("%.14s__%.23s_%.4x", strings.ReplaceAll(t.Plugin, ".", "-"), t.DisplayName, sha256.Sum256([]byte(t.Name)))
}

// plainText is a result that is not to be encoded.
type plainText string

// pluginToolError is an error that a plugin's tool reported as its result.
type pluginToolError struct{ error }

// withPlugins adds the tools of the caller's company to those that all have.
func withPlugins(next sdk.MethodHandler) sdk.MethodHandler {
	return func(ctx context.Context, method string, req sdk.Request) (sdk.Result, error) {
		use, calling := req.(*sdk.CallToolRequest)
		calling = calling && use.Params != nil && strings.Contains(use.Params.Name, "__")
		if !calling && method != "tools/list" {
			return next(ctx, method, req)
		}
		c := ctx.Value(callKey{}).(*call)
		more, err := c.pluginTools()
		if err != nil && !core.IsRefusal(err) { // a person in several companies has none
			c.logger.ErrorContext(c, "mcp: cannot list plugins' tools", "error", err)
			return nil, errors.New("the plugins' tools cannot be listed; the server's log has the cause")
		}
		if i := slices.IndexFunc(more, func(t tool) bool { return calling && t.Name == use.Params.Name }); i >= 0 {
			return more[i].handle(ctx, use)
		}
		result, err := next(ctx, method, req)
		if list, ok := result.(*sdk.ListToolsResult); ok && err == nil {
			for _, t := range more {
				list.Tools = append(list.Tools, t.Tool)
			}
		}
		return result, err
	}
}

func (c *call) pluginTools() (tools []tool, _ error) {
	in, err := c.resolveCompany()
	if err != nil {
		return nil, err
	}
	all, err := c.eng.Plugins.Tools(c, in)
	for _, t := range all {
		tools = append(tools, tool{&sdk.Tool{Name: nameOf(t), Title: t.Name, Description: t.Description, InputSchema: t.Schema}, func(c *call, arguments []byte) (any, error) {
			given := map[string]jsontext.Value{}
			if err := wire.Unmarshal(arguments, &given); err != nil {
				return nil, err
			}
			delete(given, geminiArgument)
			arguments, _ = jsonv2.Marshal(given, jsonv2.Deterministic(true)) // it was decoded from JSON
			result, err := c.eng.Plugins.Call(c, in, t.Name, arguments)
			if result.Error != "" {
				err = pluginToolError{errors.New(result.Error)}
			}
			return plainText(strings.TrimSpace(result.Content + "\n" + string(result.Data))), err
		}})
	}
	return tools, err
}
