package secret

import (
	"context"
	"errors"
	"fmt"

	"github.com/paperclip/paperclip/core"
	"github.com/paperclip/paperclip/internal/kernel"
	"github.com/paperclip/paperclip/internal/keyring"
	"github.com/paperclip/paperclip/internal/recovery"
)

// Local is the name of the built-in provider, which encrypts with AES-256-GCM under
// a data key that the engine's master key protects.
const Local = "local_encrypted"

// Provider keeps the values of secrets, such as in a host's own vault. It must be safe
// for concurrent use, and its errors must not hold a value. It is never called inside a
// transaction, and a panic in it is a failure of that call.
type Provider interface {
	// Seal keeps a value and returns the text that the engine stores in its place.
	Seal(ctx context.Context, of Ref, value string) (sealed string, err error)
	// Open returns the value for which Seal returned sealed. It is called as a run starts,
	// and to mask what an agent writes outside the node that runs it.
	Open(ctx context.Context, of Ref, sealed string) (value string, err error)
	// Destroy deletes all the values of a secret that has been deleted.
	Destroy(ctx context.Context, of Ref) error
}

// Ref names a secret to its provider.
type Ref struct {
	CompanyID core.CompanyID
	SecretID  core.SecretID
}

// localProvider binds each value to its secret, so that it cannot be moved to another.
type localProvider struct{ ring *keyring.Ring }

func (l localProvider) Seal(ctx context.Context, of Ref, value string) (string, error) {
	return l.ring.Encrypt(ctx, keyring.Secrets, keyring.Label(of.CompanyID, of.SecretID), []byte(value))
}

func (l localProvider) Open(ctx context.Context, of Ref, sealed string) (string, error) {
	value, err := l.ring.Decrypt(ctx, keyring.Secrets, keyring.Label(of.CompanyID, of.SecretID), sealed)
	if errors.Is(err, keyring.ErrLost) {
		return "", fmt.Errorf("%w; rotate the secret to give it a new value", err)
	}
	return string(value), err
}

func (localProvider) Destroy(context.Context, Ref) error { return nil }

// errInTransaction is the failure of a call to a host's provider that would hold a company's lock.
var errInTransaction = errors.New("a host's secret provider cannot be called inside InTx or Join")

// guardedProvider is a host's provider that is never called inside a transaction, and whose panics are errors.
type guardedProvider struct {
	k     *kernel.Kernel
	name  string
	inner Provider
}

func (p guardedProvider) call(ctx context.Context, method func() error) error {
	if p.k.InTx(ctx) {
		return errInTransaction
	}
	err := recovery.Call(p.name, method)
	if panicked, ok := errors.AsType[*recovery.PanicError](err); ok { // its value may hold the secret
		p.k.Log.Error("a secret provider panicked", "provider", p.name, "type", fmt.Sprintf("%T", panicked.Value), "stack", panicked.Stack)
		return fmt.Errorf("the secret provider %q panicked", p.name)
	}
	return err
}

func (p guardedProvider) Seal(ctx context.Context, of Ref, value string) (sealed string, err error) {
	err = p.call(ctx, func() (err error) {
		sealed, err = p.inner.Seal(ctx, of, value)
		return err
	})
	return sealed, err
}

func (p guardedProvider) Open(ctx context.Context, of Ref, sealed string) (value string, err error) {
	err = p.call(ctx, func() (err error) {
		value, err = p.inner.Open(ctx, of, sealed)
		return err
	})
	return value, err
}

func (p guardedProvider) Destroy(ctx context.Context, of Ref) error {
	return p.call(ctx, func() error { return p.inner.Destroy(ctx, of) })
}
