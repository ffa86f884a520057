package client

import (
	"cmp"
	"encoding/json"
	"errors"
	"net/http"

	"github.com/paperclip/paperclip/api/internal/wire"
	"github.com/paperclip/paperclip/core"
	"github.com/paperclip/paperclip/issue"
)

// ErrServer is the kind of a response that is not a domain error: a server fault or a redirect.
var ErrServer = errors.New("server error")

// decodeError returns the error that the engine returned to the server.
func decodeError(res *http.Response) error {
	var body struct {
		Error   string          `json:"error"`
		Code    string          `json:"code"`
		Details json.RawMessage `json:"details"`
	}
	_ = readResponse(res, &body, nil) // a proxy's page leaves only the status
	message := cmp.Or(body.Error, "the server answered "+res.Status)
	if to := res.Header.Get("Location"); to != "" {
		message += ": it has moved to " + to
	}
	kind := wire.KindOf(res.StatusCode, body.Code)
	if kind == nil {
		return &serverError{message}
	}
	var fields []core.FieldError
	switch {
	case decodeBody(body.Details, &fields) != nil || len(fields) == 0:
		return &core.Error{Kind: kind, Code: body.Code, Message: message, Details: decodeDetails(body.Details)}
	case len(fields[0].Path) == 0:
		return core.Errorf(kind, "%s", fields[0].Message).WithCode(body.Code)
	}
	return core.InvalidFields(fields...).WithCode(body.Code)
}

// serverError is not a [core.Error], so that [core.IsRefusal] reports false for it.
type serverError struct{ message string }

func (f *serverError) Error() string { return f.message }
func (*serverError) Unwrap() error   { return ErrServer }

// decodeDetails recognises the engine's typed details, each by a member that only it has.
func decodeDetails(data json.RawMessage) error {
	var members map[string]any
	_ = decodeBody(data, &members) // anything else has none
	for name, typed := range map[string]error{
		"checkoutRunId": &issue.HeldError{}, "unresolvedBlockers": &issue.BlockedError{},
		"currentRevisionId": &issue.StaleError{}, "output": &issue.CheckError{},
	} {
		if _, ok := members[name]; ok && decodeBody(data, typed) == nil {
			return typed
		}
	}
	return nil
}
