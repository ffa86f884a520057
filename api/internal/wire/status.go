package wire

import (
	"errors"
	"net/http"

	"github.com/paperclip/paperclip/core"
)

// PluginFailed is the error code that distinguishes a plugin's 502 from a proxy's.
const PluginFailed = "plugin_failed"

// The kinds of error that only HTTP has. Clients receive them as [core.ErrInvalid].
var (
	ErrMethodNotAllowed = errors.New("method not allowed")
	ErrBodyTooLarge     = errors.New("body too large")
)

// kindByStatus is the one mapping between HTTP statuses and error kinds.
var kindByStatus = map[int]error{
	http.StatusBadRequest:            core.ErrInvalid,
	http.StatusUnauthorized:          core.ErrUnauthenticated,
	http.StatusForbidden:             core.ErrForbidden,
	http.StatusNotFound:              core.ErrNotFound,
	http.StatusMethodNotAllowed:      ErrMethodNotAllowed,
	http.StatusConflict:              core.ErrConflict,
	http.StatusRequestEntityTooLarge: ErrBodyTooLarge,
	http.StatusUnprocessableEntity:   core.ErrRule,
	http.StatusTooManyRequests:       core.ErrTooMany,
	http.StatusBadGateway:            core.ErrPlugin,
	http.StatusServiceUnavailable:    core.ErrUnavailable,
}

// StatusOf returns the HTTP status for an error kind, or 0 if the kind has none.
func StatusOf(kind error) int {
	for status, candidate := range kindByStatus {
		if errors.Is(candidate, kind) {
			return status
		}
	}
	return 0
}

// KindOf returns the error kind that a client reports for a response's status and error code,
// or nil if the status has none.
func KindOf(status int, code string) error {
	kind := kindByStatus[status]
	switch status {
	case http.StatusMethodNotAllowed, http.StatusRequestEntityTooLarge:
		kind = core.ErrInvalid
	case http.StatusBadGateway, http.StatusGatewayTimeout: // from a proxy, unless the code is PluginFailed
		kind = core.ErrUnavailable
	}
	if kind != nil && code == PluginFailed {
		return core.ErrPlugin
	}
	return kind
}
