package paperclip

import "context"

// CheckHealth returns a [core.ErrUnavailable], within a few seconds, if the store cannot commit
// a write now. It needs no actor, and may be called at any rate: callers share about one small
// write a second.
func (e *Engine) CheckHealth(ctx context.Context) error { return e.config.Store.CheckWritable(ctx) }
