package core

import "context"

type withoutLockKey struct{}

// WithoutLock returns a context whose [Store.Update] of the instance need not take its lock, so that
// a frozen node cannot block it. That Update may only read, put and delete rows on which no other
// writer's decisions depend, such as leases, and its reads may not see its own writes.
// A store may take the lock anyway.
func WithoutLock(ctx context.Context) context.Context {
	return context.WithValue(ctx, withoutLockKey{}, true)
}

// IsWithoutLock reports whether ctx comes from [WithoutLock].
func IsWithoutLock(ctx context.Context) bool { return ctx.Value(withoutLockKey{}) != nil }
