package kernel

import (
	"context"
	"errors"

	"github.com/paperclip/paperclip/core"
)

// WaitUntil calls poll now and after each change in company, until poll returns done or an error, or ctx ends.
func WaitUntil[T any](ctx context.Context, k *Kernel, company core.CompanyID, poll func() (v T, done bool, err error)) (T, error) {
	var none T
	if k.store.InTx(ctx) {
		return none, errors.New("paperclip: cannot wait inside a transaction")
	}
	changed := make(chan struct{}, 1)
	signal := func() {
		select {
		case changed <- struct{}{}:
		default:
		}
	}
	defer k.SubscribeChanges(func(c core.CompanyID) {
		if c == company || c.IsZero() {
			signal()
		}
	})()
	for ctx.Err() == nil {
		if v, done, err := poll(); done || err != nil {
			return v, err
		}
		stop := k.Clock.AfterFunc(k.Poll, signal)
		select {
		case <-changed:
		case <-ctx.Done():
		}
		stop()
	}
	return none, ctx.Err()
}
