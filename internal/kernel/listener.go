package kernel

import (
	"fmt"
	"reflect"
)

// Listener handles the domain events of one type. It runs as the system, inside the transaction
// that emits the event. Its error fails that transaction.
type Listener struct {
	eventType reflect.Type
	handle    func(*Tx, any) error
}

// NewListener returns the Listener that calls handle for events of type E.
func NewListener[E any](handle func(tx *Tx, event E) error) Listener {
	return Listener{reflect.TypeFor[E](), func(tx *Tx, event any) error { return handle(tx, event.(E)) }}
}

// Listen subscribes listeners to the events of type E, to run in the order given. It panics if
// a listener is zero or handles another type.
func Listen[E any](k *Kernel, listeners ...Listener) {
	eventType := reflect.TypeFor[E]()
	for i, l := range listeners {
		if l.eventType != eventType {
			panic(fmt.Sprintf("kernel: listener %d of event %v handles %v", i, eventType, l.eventType))
		}
		k.listeners[eventType] = append(k.listeners[eventType], l.handle)
	}
}
