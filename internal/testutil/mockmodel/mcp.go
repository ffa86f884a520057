package mockmodel

import (
	"encoding/json"
	"net/http"
)

// serveMCP is a minimal streamable-HTTP MCP server with one tool, "ping". It substitutes for a
// control plane's MCP server when checking a CLI's MCP configuration.
func (s *Server) serveMCP(w http.ResponseWriter, r *http.Request) {
	var req struct {
		ID     json.RawMessage `json:"id"`
		Method string          `json:"method"`
		Params struct {
			ProtocolVersion string `json:"protocolVersion"`
		} `json:"params"`
	}
	body, err := readJSON(w, r, &req)
	if err != nil {
		http.Error(w, err.Error(), http.StatusBadRequest)
		return
	}
	s.recordRequest(r, "other", nil, body)
	if req.ID == nil { // a notification
		w.WriteHeader(http.StatusAccepted)
		return
	}
	res := obj{"jsonrpc": "2.0", "id": req.ID}
	switch req.Method {
	case "initialize":
		res["result"] = obj{
			"protocolVersion": req.Params.ProtocolVersion,
			"capabilities":    obj{"tools": obj{}},
			"serverInfo":      obj{"name": "mockmodel", "version": "1"},
		}
	case "ping":
		res["result"] = obj{}
	case "tools/list":
		res["result"] = obj{"tools": []obj{{
			"name": "ping", "description": "Answers pong.",
			"inputSchema": obj{"type": "object", "properties": obj{}},
		}}}
	case "tools/call":
		res["result"] = obj{"content": []obj{{"type": "text", "text": "pong"}}}
	default:
		res["error"] = obj{"code": -32601, "message": "method not found"}
	}
	writeJSON(w, http.StatusOK, res)
}
