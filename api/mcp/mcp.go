// Package mcp serves an agent's everyday tools over the Model Context Protocol.
// api.Handler mounts it at /api/mcp.
//
// Tools only translate: each calls the engine as the caller, so the engine enforces every
// authorization check and rule.
package mcp

import (
	"bufio"
	"cmp"
	"context"
	"io"
	"log/slog"
	"net/http"
	"sync"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/paperclip/paperclip"
	"github.com/paperclip/paperclip/core"
)

const instructions = "Paperclip holds your company's issues. A tool that takes an issue defaults to the one you were woken for. " +
	"Record the outcome with update_issue before you exit. Never wait or poll: you are woken when there is more to do."

// Options configure a handler. The zero value is safe.
type Options struct {
	// MaxBody bounds a request's body, in bytes. Zero means 4 MiB.
	MaxBody int64
	// Version is the server version that clients receive.
	Version string
	// Logger receives the failures whose cause is hidden from the caller. Nil disables logging.
	Logger *slog.Logger
}

// Handler serves the tools over streamable HTTP. It keeps no session and no goroutine
// between requests, so any node can answer any request. opts may be nil.
//
// A request must have its caller in its context, from [paperclip.WithActor]. The host must check
// its Host and Origin and limit its rate, as api.Handler does.
func Handler(eng *paperclip.Engine, opts *Options) http.Handler {
	o := *cmp.Or(opts, &Options{})
	logger := cmp.Or(o.Logger, slog.New(slog.DiscardHandler))
	server := sync.OnceValue(func() *sdk.Server { return newServer(cmp.Or(o.Version, "(devel)")) })
	transport := sdk.NewStreamableHTTPHandler(func(*http.Request) *sdk.Server { return server() }, &sdk.StreamableHTTPOptions{
		Stateless: true, JSONResponse: true, DisableLocalhostProtection: true, MaxRequestBodyBytes: max(o.MaxBody, 0),
	})
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		actor, err := core.ActorFrom(r.Context())
		if err != nil {
			http.Error(w, err.Error(), http.StatusUnauthorized)
			return
		}
		c := &call{Context: r.Context(), eng: eng, actor: actor, logger: logger, response: w, names: map[core.AgentID]string{}}
		r = r.WithContext(context.WithValue(c, callKey{}, c))
		if isBatch(r) { // which would count as one request against a rate limit
			http.Error(w, "send one JSON-RPC message, an object, in each request", http.StatusBadRequest)
			return
		}
		transport.ServeHTTP(w, r)
	})
}

func newServer(version string) *sdk.Server {
	s := sdk.NewServer(&sdk.Implementation{Name: "paperclip", Version: version}, &sdk.ServerOptions{
		Instructions: instructions,
		// Without listChanged, no client holds a request open to listen.
		Capabilities: &sdk.ServerCapabilities{Tools: &sdk.ToolCapabilities{}},
		SetCacheable: func(_ context.Context, _ sdk.Request, c *sdk.Cacheable) { c.CacheScope = "private" },
	})
	s.AddReceivingMiddleware(withPlugins)
	for _, t := range tools() {
		s.AddTool(t.Tool, t.handle)
	}
	return s
}

// isBatch reports whether r's body may be a list of messages. It leaves the body unread.
func isBatch(r *http.Request) bool {
	if r.Body == nil {
		return false
	}
	const window = 256
	body := bufio.NewReaderSize(r.Body, window)
	r.Body = struct {
		io.Reader
		io.Closer
	}{body, r.Body}
	start, _ := body.Peek(window) // the next read returns the same error
	for _, b := range start {
		if b > ' ' {
			return b == '['
		}
	}
	return len(start) == window
}
