package core

import (
	"errors"
	"fmt"
)

// The kinds of error. Test for them with [errors.Is].
var (
	// ErrInvalid is malformed input. [Error.Fields] names what is wrong.
	ErrInvalid = errors.New("invalid input")
	// ErrUnauthenticated is a missing, unknown or expired credential.
	ErrUnauthenticated = errors.New("not authenticated")
	// ErrForbidden is a call that this actor may not make.
	ErrForbidden = errors.New("forbidden")
	// ErrNotFound is a record that does not exist.
	ErrNotFound = errors.New("not found")
	// ErrConflict is a call that the present state does not allow.
	ErrConflict = errors.New("conflict")
	// ErrRule is well-formed input that would break a rule.
	ErrRule = errors.New("against the rules")
	// ErrTooMany is a limit on rate or count that will pass.
	ErrTooMany = errors.New("too many requests")
	// ErrPlugin is the failure of a plugin's worker, which may or may not have acted.
	ErrPlugin = errors.New("plugin failed")
	// ErrUnavailable is a failure of the store. If it comes from a write, the
	// write may or may not have been committed.
	ErrUnavailable = errors.New("store unavailable")
	// ErrIncompatible means that this node may no longer use the store, so a retry
	// cannot succeed. Nothing was written. It also matches ErrUnavailable.
	ErrIncompatible = fmt.Errorf("%w to this node", ErrUnavailable)
)

// Error is a domain error: a rejected call, with a message that is safe to show to the caller.
type Error struct {
	// Kind is one of the Err values of this package.
	Kind error
	// Code is a stable name for the particular error. It may be empty.
	Code    string
	Message string
	// Fields lists the bad fields of an ErrInvalid.
	Fields []FieldError
	// Details holds typed details of the error for [errors.As], or nil.
	Details error
}

// FieldError is one bad field.
type FieldError struct {
	Code string `json:"code"`
	// Path leads to the field by its JSON names and indexes.
	Path    []string `json:"path"`
	Message string   `json:"message"`
}

// Errorf returns an Error of the given kind.
func Errorf(kind error, format string, args ...any) *Error {
	return &Error{Kind: kind, Message: fmt.Sprintf(format, args...)}
}

// Detailed returns an Error whose message and Details come from details.
func Detailed(kind, details error) *Error {
	return &Error{Kind: kind, Message: details.Error(), Details: details}
}

// WithCode sets e's code and returns e.
func (e *Error) WithCode(code string) *Error {
	e.Code = code
	return e
}

func (e *Error) Error() string { return e.Message }

// Unwrap exposes Kind and Details.
func (e *Error) Unwrap() []error {
	if e.Details == nil {
		return []error{e.Kind}
	}
	return []error{e.Kind, e.Details}
}

// IsRefusal reports whether err is a domain error, as opposed to a failure of the store or of the
// caller's context.
func IsRefusal(err error) bool {
	_, ok := errors.AsType[*Error](err)
	return ok && !errors.Is(err, ErrUnavailable)
}
