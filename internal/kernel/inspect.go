package kernel

import (
	"context"

	"github.com/paperclip/paperclip/core"
)

// Inspect is [Edit] for a function that only reads. It takes no lock, so it never waits
// for a writer, and successive reads in fn may see different commits. fn must not write,
// and must confine each query to tx.Company or to a row of that company.
func Inspect[K core.Key, T core.Row, Q, R any](ctx context.Context, k *Kernel, t core.Table[K, T, Q], id K, need Access, fn func(*Tx, T) (R, error)) (R, error) {
	var none R
	row, err := GetAuthorized(ctx, k, t, id, need)
	if err != nil {
		return none, err
	}
	actor, err := core.ActorFrom(ctx)
	if err != nil {
		return none, err
	}
	_, company := row.Key()
	return fn(&Tx{Context: ctx, Actor: actor, Company: company, Now: k.Now(), kernel: k}, row)
}
