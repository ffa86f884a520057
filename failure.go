package paperclip

// Failed returns a channel that is closed when the engine stops by itself, because a newer
// release has migrated the database or its master key has been replaced. The engine then
// starts no runs and interrupts its live ones, which another node retries. Call [Engine.Stop]
// to wait for them and release the rest. A failed engine cannot be started again.
func (e *Engine) Failed() <-chan struct{} { return e.scheduler.Failed() }

// Err returns nil until [Engine.Failed] is closed, and then the reason, which matches
// core.ErrIncompatible.
func (e *Engine) Err() error { return e.scheduler.Err() }
