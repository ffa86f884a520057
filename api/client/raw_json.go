package client

import (
	"context"
	"encoding/json"
)

type rawJSONKey struct{}

// WithRawJSON returns a context whose calls also store the server's JSON in *destination, with the
// members that the Go types lack. A call stores the body of its last successful JSON response, and
// a List or other paged iterator stores each row before it yields it. Concurrent calls must not
// share the context.
func WithRawJSON(ctx context.Context, destination *json.RawMessage) context.Context {
	return context.WithValue(ctx, rawJSONKey{}, destination)
}

// getRawJSONDestination returns the destination given to [WithRawJSON], or nil.
func getRawJSONDestination(ctx context.Context) *json.RawMessage {
	destination, _ := ctx.Value(rawJSONKey{}).(*json.RawMessage)
	return destination
}

// yieldPage yields the rows of the page that was last read with ctx, and reports whether to continue.
func yieldPage[T any](ctx context.Context, rows []T, yield func(T, error) bool) bool {
	destination := getRawJSONDestination(ctx)
	var rawRows []json.RawMessage
	if destination != nil && len(rows) > 0 {
		if err := decodeBody(*destination, &rawRows); err != nil {
			yield(*new(T), err)
			return false
		}
	}
	for i, row := range rows {
		if destination != nil {
			*destination = rawRows[i]
		}
		if !yield(row, nil) {
			return false
		}
	}
	return true
}
