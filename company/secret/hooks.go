package secret

import (
	"context"

	"github.com/paperclip/paperclip/core"
	"github.com/paperclip/paperclip/internal/hooks"
	"github.com/paperclip/paperclip/internal/kernel"
)

// Hooks returns the call handlers that the engine wires. A host does not call it.
func Hooks(s *Service) hooks.Secret {
	return hooks.Secret{
		PreparePurge: s.preparePurge,
	}
}

// preparePurge returns a function that has the providers delete the secrets of tx's company.
func (s *Service) preparePurge(tx *kernel.Tx) (destroy func(context.Context), err error) {
	all, err := kernel.ListAll(tx, s.store.Secrets(), func(p core.Page[core.SecretID]) Query { return Query{Page: p} })
	return func(ctx context.Context) { s.destroyDeleted(ctx, all...) }, err
}
