package sqlstore

import (
	"context"
	"database/sql"
	"fmt"
	"maps"
	"math/rand/v2"

	"github.com/paperclip/paperclip/core"
)

// executor is a transaction or a pool.
type executor interface {
	ExecContext(ctx context.Context, query string, args ...any) (sql.Result, error)
	QueryContext(ctx context.Context, query string, args ...any) (*sql.Rows, error)
	QueryRowContext(ctx context.Context, query string, args ...any) *sql.Row
}

// session is one database transaction. It holds the caches of the companies that it has locked, and a journal
// of its writes, which are sent only when a query or the commit needs them. Undoing an Update therefore needs
// a savepoint only if its writes were sent.
type session struct {
	s  *Store
	tx executor
	// autocommit says that tx is the pool, so all writes must go in the last statement.
	autocommit bool
	// failed is the first failure of the database. Nothing can commit after it.
	failed  error
	heads   map[core.CompanyID]*head
	journal []*write
	unsent  map[*tableInfo][]*write
	hooks   []func()
	frames  []*frame
	// savepoints counts the savepoints made; releases waits for the next statement.
	savepoints int
	releases   []byte
	wrote      bool
	// sending, unless it is nil, receives the result of flushAsync.
	sending chan error
}

// head is a company that is locked: its latest Seq, and session.savepoints at the time.
type head struct {
	*cache
	seq      int64
	lockedAt int
	// firstSeq is seq when the lock was taken.
	firstSeq int64
}

// write is a Put, or with a nil row a Delete.
type write struct {
	rowKey
	entry
	company core.CompanyID
	index   int // in the journal
	// before is the row that it replaces, if that is known.
	before core.Row
	// sent says that it reached the database, when session.savepoints was sentAt.
	sent   bool
	sentAt int
}

// frame records the session's state at the start of a running Update.
type frame struct {
	journal, hooks int
	savepoint      int // or 0
}

func (s *Store) newSession(tx executor) *session {
	return &session{
		s: s, tx: tx, heads: map[core.CompanyID]*head{},
		unsent: map[*tableInfo][]*write{},
	}
}

// withConn calls use with the transaction, unless the session has failed.
func (ses *session) withConn(use func(context.Context, executor) error) error {
	if ses.waitForFlush() == nil {
		ses.failed = wrapUnavailable(use(context.Background(), ses.tx))
	}
	return ses.failed
}

func (ses *session) exec(statements []byte) error {
	return ses.withConn(func(ctx context.Context, tx executor) error {
		_, err := tx.ExecContext(ctx, string(statements))
		return err
	})
}

// runUpdate runs one Update.
func (ses *session) runUpdate(ctx context.Context, company core.CompanyID, fn func(context.Context) error) (err error) {
	if err := ses.lock(ctx, company); err != nil {
		return err
	}
	f := &frame{journal: len(ses.journal), hooks: len(ses.hooks)}
	ses.frames = append(ses.frames, f)
	ctx, bound := ses.s.bindScope(ctx, scope{session: ses, company: company})
	succeeded := false
	defer func() {
		bound.expired.Store(true)
		ses.frames = ses.frames[:len(ses.frames)-1]
		if !succeeded {
			ses.undo(f)
		}
		if shared := len(ses.frames) > 0 && ses.frames[len(ses.frames)-1].savepoint == f.savepoint; f.savepoint != 0 && !shared {
			ses.releases = fmt.Appendf(ses.releases, "RELEASE SAVEPOINT paperclip_%d;\n", f.savepoint)
		}
		if succeeded && len(ses.frames) <= 1 && !ses.autocommit {
			ses.flushAsync()
		}
	}()
	if err = fn(ctx); err == nil {
		err = ses.failed
	}
	succeeded = err == nil
	return err
}

// invalidateCaches evicts every cached row that can be read again from the database.
func (ses *session) invalidateCaches() {
	for _, h := range ses.heads {
		h.clear()
	}
	for t, writes := range ses.unsent {
		for i := 0; i < len(writes) && t != ses.s.activity; i++ {
			ses.heads[writes[i].company].set(writes[i].rowKey, writes[i].entry)
		}
	}
}

// write journals a change, and applies it to the cache.
func (ses *session) write(company core.CompanyID, key rowKey, e entry) {
	rowCache := ses.heads[company]
	ses.appendToJournal(&write{rowKey: key, entry: e, company: company, before: rowCache.rows[key].row})
	rowCache.set(key, e)
	rowCache.updatePendingIndex(key, e.row)
}

func (ses *session) appendToJournal(w *write) {
	w.index = len(ses.journal)
	ses.journal, ses.unsent[w.table] = append(ses.journal, w), append(ses.unsent[w.table], w)
}

// undo reverts everything since f began.
func (ses *session) undo(f *frame) {
	for _, w := range ses.journal[f.journal:] {
		if w.table == ses.s.activity {
			ses.heads[w.company].seq--
		}
	}
	ses.hooks = ses.hooks[:f.hooks]
	if len(ses.journal) == f.journal && f.savepoint == 0 {
		return
	}
	ses.journal = ses.journal[:f.journal]
	if f.savepoint != 0 {
		ses.rollBack(f.savepoint)
	}
	clear(ses.unsent)
	for _, w := range ses.journal {
		if f.savepoint != 0 && w.sentAt >= f.savepoint {
			w.sent = false // an earlier write that went out together with the undone ones
		}
		if !w.sent {
			ses.unsent[w.table] = append(ses.unsent[w.table], w)
		}
	}
	ses.invalidateCaches()
}

// rollBack returns to a savepoint, which also releases the locks taken since.
func (ses *session) rollBack(savepoint int) {
	ses.releases = nil                                                              // they are all of later savepoints
	_ = ses.exec(fmt.Appendf(nil, "ROLLBACK TO SAVEPOINT paperclip_%d", savepoint)) // a failure stays in ses.failed
	maps.DeleteFunc(ses.heads, func(_ core.CompanyID, h *head) bool { return h.lockedAt >= savepoint })
}

// ensureSavepoint returns the prefix of a statement that sends the journal up to index. It creates a savepoint
// for the running Updates that could not otherwise undo those writes.
func (ses *session) ensureSavepoint(index int) []byte {
	statement, made := ses.releases, false
	ses.releases = nil
	for _, f := range ses.frames {
		if f.savepoint == 0 && f.journal <= index {
			if !made {
				ses.savepoints++
				statement, made = fmt.Appendf(statement, "SAVEPOINT paperclip_%d;\n", ses.savepoints), true
			}
			f.savepoint = ses.savepoints
		}
	}
	return statement
}

// finish sends the remaining writes, and reports whether the session wrote anything. own means that this
// process observes the commit.
func (ses *session) finish(own bool) (wrote bool, err error) {
	if !ses.wrote && len(ses.journal) == 0 {
		return false, ses.failed
	}
	var heads []byte
	for company, h := range ses.heads {
		h.version = rand.Int64()
		heads = fmt.Appendf(heads, "UPDATE %sheads SET seq = %d, stamp = %d WHERE company_id = %s;\n", prefix, h.seq, h.version, headKey(company))
		if notify := ses.s.db.Notify; notify != nil && h.seq > h.firstSeq {
			statement, afterCommit := notify(company, own)
			heads = append(heads, statement...)
			if afterCommit != nil {
				ses.hooks = append(ses.hooks, afterCommit)
			}
		}
	}
	return true, ses.flush(string(heads), ses.s.written...)
}
