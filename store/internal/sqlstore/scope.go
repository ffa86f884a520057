package sqlstore

import (
	"context"
	"database/sql"
	"sync/atomic"

	"github.com/paperclip/paperclip/core"
)

// scope is the transaction state that a context carries.
type scope struct {
	// host is the host's transaction, if ctx has joined one.
	host *sql.Tx
	// session is set inside Update, and company is that Update's company.
	session *session
	company core.CompanyID
}

// binding is a scope in a context. It expires when its Update returns.
type binding struct {
	scope
	outer   *binding
	expired atomic.Bool
}

type scopeKey struct{ *Store }

func (s *Store) bindScope(ctx context.Context, sc scope) (context.Context, *binding) {
	b := &binding{scope: sc}
	b.outer, _ = ctx.Value(scopeKey{s}).(*binding)
	return context.WithValue(ctx, scopeKey{s}, b), b
}

func (s *Store) scope(ctx context.Context) scope {
	for b, _ := ctx.Value(scopeKey{s}).(*binding); b != nil; b = b.outer {
		if !b.expired.Load() {
			return b.scope
		}
	}
	return scope{}
}

// mustWriteScope returns the scope of a call that needs a transaction. It panics outside Update.
func (s *Store) mustWriteScope(ctx context.Context) scope {
	sc := s.scope(ctx)
	if sc.session == nil {
		panic("sqlstore: a write outside Update")
	}
	return sc
}

// cache returns the cache of sc's company, or nil. The instance has none, since it
// sees rows that it has not locked.
func (sc scope) cache() *cache {
	if sc.session == nil || sc.company.IsZero() {
		return nil
	}
	return sc.session.heads[sc.company].cache
}

// flush makes the transaction, if there is one, send its writes to tables.
func (sc scope) flush(tables ...*tableInfo) error {
	if sc.session == nil || sc.session.autocommit {
		return nil
	}
	return sc.session.flush("", tables...)
}

// Join returns a context in which the store reads and writes through tx.
func (s *Store) Join(ctx context.Context, tx *sql.Tx) context.Context {
	ctx, _ = s.bindScope(ctx, scope{host: tx})
	return ctx
}

// InTx implements [core.Store].
func (s *Store) InTx(ctx context.Context) bool { return s.scope(ctx) != scope{} }

// AfterCommit implements [core.Store].
func (s *Store) AfterCommit(ctx context.Context, f func()) {
	ses := s.mustWriteScope(ctx).session
	ses.hooks = append(ses.hooks, f)
}
