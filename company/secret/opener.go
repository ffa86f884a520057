package secret

import (
	"context"

	"github.com/paperclip/paperclip/core"
)

// Opener reads secret values for the scheduler. It performs no authorization.
type Opener struct{ s *Service }

// NewOpener returns the Opener of a Service.
func NewOpener(s *Service) Opener { return Opener{s} }

// HasHostProviders reports whether any secret may need [Opener.Prefetch].
func (o Opener) HasHostProviders() bool { return len(o.s.providers) > 1 }

// prefetchKey is the context key of a version's prefetched outcome.
type prefetchKey core.ID[Version]

type prefetched struct {
	value string
	err   error
}

// Prefetch opens those of grants that a host's provider keeps, outside any transaction. With
// the returned context, Open gives the same outcomes inside one.
func (o Opener) Prefetch(ctx context.Context, grants []Grant) context.Context {
	for _, g := range grants {
		if g.Secret.Provider != Local {
			value, err := o.Open(ctx, g)
			ctx = context.WithValue(ctx, prefetchKey(g.version.ID), prefetched{value, err})
		}
	}
	return ctx
}

// Open returns a grant's value. Inside a transaction, it fails for a secret of a host's provider
// that has not been prefetched.
func (o Opener) Open(ctx context.Context, g Grant) (string, error) {
	if outcome, ok := ctx.Value(prefetchKey(g.version.ID)).(prefetched); ok {
		return outcome.value, outcome.err
	}
	p, err := o.s.getProvider(g.Secret.Provider)
	if err != nil {
		return "", err
	}
	return p.Open(ctx, g.Secret.ref(), g.version.Sealed)
}
