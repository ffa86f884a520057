package kernel

import (
	"context"
	"encoding/json"
	"reflect"
	"time"

	"github.com/paperclip/paperclip/core"
	"github.com/paperclip/paperclip/internal/text"
)

// Redactor redacts sensitive values from the text that an agent writes.
type Redactor struct {
	// Secrets hides its credentials and secrets.
	Secrets func(string) string
	// All also hides the user name in home paths.
	All func(string) string
}

// RedactorSource makes the Redactor for an agent.
type RedactorSource interface {
	// Prefetch is called before a transaction of ctx's agent takes its lock. It returns ctx with
	// whatever Redactor needs and could not get quickly under the lock.
	Prefetch(ctx context.Context, id core.AgentID) context.Context
	// Redactor returns the Redactor for the agent that acts in tx, or an ErrUnavailable.
	Redactor(tx *Tx) (Redactor, error)
}

// SetRedactorSource sets the kernel's one RedactorSource.
func (k *Kernel) SetRedactorSource(source RedactorSource) { k.redactorSource = source }

// prefetchRedactor calls [RedactorSource.Prefetch] if ctx's actor is an agent that is outside any transaction.
func (k *Kernel) prefetchRedactor(ctx context.Context) context.Context {
	actor, _ := core.ActorFrom(ctx)
	if !actor.IsAgent() || k.redactorSource == nil || k.store.InTx(ctx) {
		return ctx
	}
	return k.redactorSource.Prefetch(ctx, actor.Agent)
}

// impersonatedKey is the context key of the Actor that [Tx.As] last named.
type impersonatedKey struct{}

// IsImpersonated reports whether the engine itself writes in the name of tx's actor, through [Tx.As].
func (tx *Tx) IsImpersonated() bool { return tx.Value(impersonatedKey{}) == tx.Actor }

// Redactor returns the Redactor for tx's actor. A person's hides nothing.
func (tx *Tx) Redactor() (Redactor, error) {
	if !tx.Actor.IsAgent() || tx.kernel.redactorSource == nil {
		same := func(s string) string { return s }
		return Redactor{same, same}, nil
	}
	return tx.kernel.redactorSource.Redactor(tx)
}

// redactSecrets hides an agent's secrets in the text of the input that a pointer leads to,
// which must still be valid then.
func redactSecrets(tx *Tx, input any) error {
	v := reflect.ValueOf(input)
	if !tx.Actor.IsAgent() || v.Kind() != reflect.Pointer {
		return nil
	}
	m, err := tx.Redactor()
	if err != nil {
		return err
	}
	var found bool
	redactValue(v.Elem(), func(s string) string {
		masked := m.Secrets(s)
		found = found || masked != s
		return masked
	})
	if !found {
		return nil
	}
	return core.Validate(input)
}

// redactValue copies what v shares with the caller before it changes it.
func redactValue(v reflect.Value, redact func(string) string) {
	switch kind := v.Kind(); {
	case !v.CanSet() || v.IsZero() || v.Type() == reflect.TypeFor[time.Time]():
	case v.Type() == reflect.TypeFor[json.RawMessage]():
		v.SetBytes(text.MapJSON(v.Bytes(), redact))
	case v.Type() == reflect.TypeFor[string](), v.Type() == reflect.TypeFor[core.UserID](): // not a status or the like
		v.SetString(redact(v.String()))
	case kind == reflect.Struct:
		for _, field := range v.Fields() {
			redactValue(field, redact)
		}
	case kind == reflect.Pointer:
		own := reflect.New(v.Type().Elem())
		own.Elem().Set(v.Elem())
		redactValue(own.Elem(), redact)
		v.Set(own)
	case kind == reflect.Slice:
		v.Set(reflect.AppendSlice(reflect.MakeSlice(v.Type(), 0, v.Len()), v))
		for i := range v.Len() {
			redactValue(v.Index(i), redact)
		}
	}
}
