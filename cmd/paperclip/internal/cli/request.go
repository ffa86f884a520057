package cli

import (
	"context"
	"encoding/json"
	"iter"

	"github.com/paperclip/paperclip/api/client"
)

// record is a response: v is decoded for tables, and raw is the server's JSON for --json.
type record[T any] struct {
	v   T
	raw json.RawMessage
}

func (r record[T]) MarshalJSON() ([]byte, error) { return r.raw.MarshalJSON() }

// withValue returns the same response with another decoded value, such as an embedded struct.
func (r record[T]) withValue[U any](v U) record[U] { return record[U]{v, r.raw} }

// send calls a method of the client and records its error. It does nothing if the session has failed.
func (s *session) send[T any](method func(context.Context) (T, error)) (r record[T]) {
	if s.err != nil {
		return r
	}
	var err error
	r.v, err = method(client.WithRawJSON(s.ctx, &r.raw))
	s.recordError(s.addErrorHint(err))
	return r
}

// call is send for a method with one argument after its context.
func (s *session) call[A, T any](method func(context.Context, A) (T, error), a A) record[T] {
	return s.send(func(ctx context.Context) (T, error) { return method(ctx, a) })
}

// call2 is send for a method with two arguments after its context.
func (s *session) call2[A, B, T any](method func(context.Context, A, B) (T, error), a A, b B) record[T] {
	return s.send(func(ctx context.Context) (T, error) { return method(ctx, a, b) })
}

// call3 is send for a method with three arguments after its context.
func (s *session) call3[A, B, C, T any](method func(context.Context, A, B, C) (T, error), a A, b B, c C) record[T] {
	return s.send(func(ctx context.Context) (T, error) { return method(ctx, a, b, c) })
}

// exec is call for a method that returns only an error.
func (s *session) exec[A any](method func(context.Context, A) error, a A) record[struct{}] {
	return s.send(func(ctx context.Context) (struct{}, error) { return struct{}{}, method(ctx, a) })
}

// collect is call for a method that returns a paged list.
func (s *session) collect[Q, T any](method func(context.Context, Q) iter.Seq2[T, error], query Q) []record[T] {
	records := []record[T]{}
	if s.err != nil {
		return records
	}
	var raw json.RawMessage
	for row, err := range method(client.WithRawJSON(s.ctx, &raw), query) {
		if err != nil {
			s.recordError(s.addErrorHint(err))
			break
		}
		records = append(records, record[T]{row, raw})
	}
	return records
}
