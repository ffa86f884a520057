package api

import (
	"encoding/json"
	"errors"
	"net/http"
	"strconv"

	"github.com/paperclip/paperclip/api/internal/wire"
	"github.com/paperclip/paperclip/core"
)

// errorBody is the body of every error. Its details are the bad fields of a validation
// error, and otherwise an object.
type errorBody struct {
	Error   string                                                     `json:"error"`
	Code    string                                                     `json:"code,omitzero"`
	Details wire.Either[[]core.FieldError, map[string]json.RawMessage] `json:"details,omitzero"`
}

// writeError writes an error response. Only a domain error is shown; any other is logged.
func (s *server) writeError(w http.ResponseWriter, r *http.Request, err error) {
	status, body := http.StatusInternalServerError, errorBody{Error: "Internal server error"}
	domainErr, ok := errors.AsType[*core.Error](err)
	switch {
	case r.Context().Err() != nil:
		status, body.Error = http.StatusServiceUnavailable, "The request ended before it was answered"
	case errors.Is(err, core.ErrUnavailable):
		status, body.Error = http.StatusServiceUnavailable, "The store is unavailable; a write may or may not have been made"
	case ok && errors.Is(err, core.ErrPlugin):
		status, body = http.StatusBadGateway, errorBody{Error: domainErr.Message, Code: wire.PluginFailed}
	case ok && wire.StatusOf(domainErr.Kind) != 0:
		status, body = wire.StatusOf(domainErr.Kind), describeError(domainErr)
	}
	switch {
	case status == http.StatusUnauthorized && r.URL.Path != mcpPath: // MCP clients take a challenge for an offer of OAuth
		w.Header().Set("WWW-Authenticate", "Bearer")
	case status == http.StatusTooManyRequests:
		seconds := 1
		if limit, ok := errors.AsType[*rateLimitError](err); ok {
			seconds = limit.Seconds
		}
		w.Header().Set("Retry-After", strconv.Itoa(seconds))
	case status >= http.StatusInternalServerError && r.Context().Err() == nil:
		s.options.Logger.ErrorContext(r.Context(), "api: request failed", "method", r.Method, "path", r.URL.Path, "error", err)
	}
	_ = writeJSON(w, status, body) // an errorBody always encodes
}

func describeError(e *core.Error) errorBody {
	body := errorBody{Error: e.Message, Code: e.Code}
	if errors.Is(e.Kind, core.ErrInvalid) {
		fields := e.Fields
		if len(fields) == 0 {
			fields = []core.FieldError{{Code: "invalid", Message: e.Message}}
		}
		body.Error, body.Details.A = "Validation error", &fields
		return body
	}
	details := map[string]json.RawMessage{}
	if e.Details != nil {
		if data, err := wire.Marshal(e.Details); err == nil { // a sentinel has nothing to write
			_ = json.Unmarshal(data, &details)
		}
	}
	if e.Code != "" {
		details["code"], _ = json.Marshal(e.Code)
	}
	if len(details) > 0 {
		body.Details.B = &details
	}
	return body
}

const jsonContentType = "application/json; charset=utf-8"

// writeJSON writes a JSON response, or nothing if v does not encode.
func writeJSON(w http.ResponseWriter, status int, v any) error {
	data, err := wire.Marshal(v)
	if err != nil {
		return err
	}
	w.Header().Set("Content-Type", jsonContentType)
	w.Header().Set("Content-Length", strconv.Itoa(len(data)))
	w.WriteHeader(status)
	_, _ = w.Write(data) // the client has disconnected
	return nil
}
