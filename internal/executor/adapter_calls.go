package executor

import (
	"encoding/json"
	"errors"

	"github.com/paperclip/paperclip/adapter"
	"github.com/paperclip/paperclip/internal/recovery"
)

// decodeConversation returns the id of the conversation in state, and whether the job can
// resume it. It cannot if the [adapter.Resumer] panics.
func (j *Job) decodeConversation(resumer adapter.Resumer, state json.RawMessage) (id string, ok bool) {
	j.logPanic(recovery.Call("the adapter's Conversation", func() error {
		id, ok = resumer.Conversation(&j.req, state)
		return nil
	}))
	return id, ok
}

// logPanic logs err with its stack if it is a recovered panic.
func (j *Job) logPanic(err error) {
	if panicked, ok := errors.AsType[*recovery.PanicError](err); ok {
		j.executor.k.Log.Error("adapter panicked", "run", j.Run.ID, "panic", j.redact(panicked.Error()), "stack", panicked.Stack)
	}
}
