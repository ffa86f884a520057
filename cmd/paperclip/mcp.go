package main

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"
	"github.com/spf13/cobra"

	"github.com/paperclip/paperclip/api"
	"github.com/paperclip/paperclip/cmd/paperclip/internal/local"
	"github.com/paperclip/paperclip/core"
	"github.com/paperclip/paperclip/internal/text"
)

// The environment variables that mcp reads. A run has all three.
const (
	envAPIURL = local.EnvAPIURL
	envAPIKey = local.EnvAPIKey
	envRunID  = local.EnvRunID
)

// connectTimeout is how long the server gets to list its tools.
const connectTimeout = 20 * time.Second

func mcpCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "mcp",
		Short: "Serve a server's MCP tools on standard input and output",
		Long: "Serve the MCP tools of the server at " + envAPIURL + " on standard input and output.\n" +
			envAPIKey + " is a key or a run token. With an agent's key, " + envRunID + " may name its run.",
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			to, err := remoteFromEnv()
			if err != nil {
				return err
			}
			return to.relay(cmd.Context())
		},
	}
}

// remoteEndpoint is a server's MCP endpoint, and as a transport adds the credentials for it.
type remoteEndpoint struct{ endpoint, key, run string }

func remoteFromEnv() (remoteEndpoint, error) {
	base := strings.TrimSuffix(strings.TrimRight(local.Getenv(envAPIURL), "/"), "/api")
	r := remoteEndpoint{base + "/api/mcp", local.Getenv(envAPIKey), local.Getenv(envRunID)}
	_, badRun := core.ParseID[core.RunID](r.run)
	switch u, err := url.Parse(base); {
	case err != nil || u.Host == "" || u.User != nil || u.RawQuery+u.Fragment != "" || u.Scheme != "http" && u.Scheme != "https":
		return r, errors.New(envAPIURL + " must be set to the server's URL, such as http://127.0.0.1:3100")
	case r.key == "":
		return r, errors.New(envAPIKey + " must be set to a key or a run token")
	case r.run != "" && badRun != nil:
		return r, errors.New(envRunID + " must be a run's id, or unset")
	}
	return r, nil
}

// relay serves the remote's tools until standard input ends.
func (r remoteEndpoint) relay(ctx context.Context) error {
	connecting, cancel := context.WithTimeout(ctx, connectTimeout)
	defer cancel()
	transport := &mcp.StreamableClientTransport{Endpoint: r.endpoint, HTTPClient: &http.Client{Transport: r}, DisableStandaloneSSE: true}
	session, err := mcp.NewClient(&mcp.Implementation{Name: "paperclip mcp"}, nil).Connect(connecting, transport, nil)
	if err != nil {
		return r.unwrapError(err)
	}
	defer func() { _ = session.Close() }() // the server keeps no session to end
	about := session.InitializeResult()
	server := mcp.NewServer(cmp.Or(about.ServerInfo, &mcp.Implementation{Name: "paperclip"}), &mcp.ServerOptions{
		Instructions: about.Instructions, Capabilities: about.Capabilities,
	})
	for tool, err := range session.Tools(connecting, nil) {
		if err != nil {
			return r.unwrapError(err)
		}
		server.AddTool(tool, func(ctx context.Context, req *mcp.CallToolRequest) (*mcp.CallToolResult, error) {
			result, err := session.CallTool(ctx, &mcp.CallToolParams{Name: tool.Name, Arguments: req.Params.Arguments})
			if err != nil {
				result = &mcp.CallToolResult{}
				result.SetError(r.unwrapError(err))
			}
			return &mcp.CallToolResult{Content: result.Content, IsError: result.IsError}, nil
		})
	}
	return server.Run(ctx, &mcp.StdioTransport{MaxLineLength: 2 * api.MaxBody}) // so that the server rejects first
}

// RoundTrip converts every unsuccessful response to an error, so that the session survives it and
// no redirect sends the key elsewhere.
func (r remoteEndpoint) RoundTrip(req *http.Request) (*http.Response, error) {
	req = req.Clone(req.Context())
	req.Header.Set("Authorization", "Bearer "+r.key)
	if r.run != "" {
		req.Header.Set("X-Paperclip-Run-Id", r.run)
	}
	resp, err := http.DefaultTransport.RoundTrip(req)
	if err != nil || resp.StatusCode < http.StatusMultipleChoices {
		return resp, err
	}
	defer resp.Body.Close()
	data, _ := io.ReadAll(io.LimitReader(resp.Body, 4096)) // the status says enough without it
	var body struct{ Error string }
	_ = json.Unmarshal(data, &body)
	why := text.Truncate(text.OneLine(cmp.Or(body.Error, resp.Header.Get("Location"), string(data))), 300)
	if resp.StatusCode == http.StatusUnauthorized {
		return nil, fmt.Errorf("%s was refused, and trying again will not help: %s", envAPIKey, why)
	}
	return nil, fmt.Errorf("%s: %s", resp.Status, why)
}

// unwrapError drops the SDK's wrapping of a failed request.
func (r remoteEndpoint) unwrapError(err error) error {
	if failed, ok := errors.AsType[*url.Error](err); ok {
		err = failed.Err
	}
	return fmt.Errorf("%s: %w", r.endpoint, err)
}
