// Package recovery keeps a panic in a host's callback from ending the host, where the
// engine calls it on a goroutine of its own.
package recovery

import (
	"fmt"
	"runtime/debug"
)

// PanicError is a recovered panic. Its message has the panic's value, but not the stack.
type PanicError struct {
	Callback string
	Value    any
	Stack    string
}

func (e *PanicError) Error() string { return fmt.Sprintf("%s panicked: %v", e.Callback, e.Value) }

// Call returns the result of f, or a [*PanicError] that names the callback if f panics.
func Call(callback string, f func() error) (err error) {
	defer func() {
		if value := recover(); value != nil {
			err = &PanicError{Callback: callback, Value: value, Stack: string(debug.Stack())}
		}
	}()
	return f()
}
