package api

import (
	"net/http"

	"github.com/paperclip/paperclip/api/mcp"
	"github.com/paperclip/paperclip/core"
)

const mcpPath = "/mcp"

// mountMCP serves the MCP tools, which describe themselves and so are not in the OpenAPI document.
func (s *server) mountMCP() {
	tools := mcp.Handler(s.Engine, &mcp.Options{MaxBody: MaxBody, Version: moduleVersion(), Logger: s.options.Logger})
	s.roots[mcpPath[1:]] = true
	s.mux.HandleFunc(mcpPath, func(w http.ResponseWriter, r *http.Request) {
		actor, err := s.authenticate(r)
		if err != nil {
			s.writeError(w, r, err)
			return
		}
		tools.ServeHTTP(w, r.WithContext(core.WithActor(r.Context(), actor)))
	})
}
