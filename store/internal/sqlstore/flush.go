package sqlstore

import (
	"cmp"
	"context"
	"fmt"
	"reflect"
	"runtime"
	"slices"

	"github.com/paperclip/paperclip/core"
)

const (
	// earlyFlushFinalWrites is the number of final writes that justifies a flush during the transaction, and
	// earlyFlushMutableWrites the number for rows that it may write again.
	earlyFlushFinalWrites   = 48
	earlyFlushMutableWrites = 320
	// asyncScriptBytes is the size from which a script is executed while the next is being built.
	asyncScriptBytes = 24 << 10
	// maxPooledBuffer bounds a statement buffer that is reused, in bytes.
	maxPooledBuffer = 512 << 10
)

// writeBatch holds the writes that are sent to the database together, by table.
type writeBatch struct {
	// first are statements to run before them.
	first  []byte
	writes [][]*write
}

// buildWriteBatch takes the unsent writes of tables or, if finalOnly is set, those of rows that are final. all
// means that the statement after them must also be undone with the running Updates. The batch is empty if
// there is nothing to send.
func (ses *session) buildWriteBatch(tables []*tableInfo, finalOnly, all bool) (p writeBatch) {
	latest := -1
	for _, t := range tables {
		writes, rest := ses.unsent[t], []*write(nil)
		if finalOnly && t.isFinal != nil {
			writes, rest = partitionFinal(t, writes)
		}
		if len(writes) > 0 {
			latest, p.writes = max(latest, writes[len(writes)-1].index), append(p.writes, writes)
			ses.unsent[t] = rest
		}
	}
	if all {
		latest = len(ses.journal)
	}
	if latest < 0 {
		return p
	}
	p.first, ses.wrote = ses.ensureSavepoint(latest), true
	for _, writes := range p.writes {
		for _, w := range writes {
			w.sent, w.sentAt = true, ses.savepoints
		}
	}
	return p
}

// partitionFinal separates the writes of the rows whose last write is final from the others.
func partitionFinal(t *tableInfo, writes []*write) (finalOnly, rest []*write) {
	last := make(map[[16]byte]bool, len(writes))
	for _, w := range writes {
		last[w.id] = w.row == nil || t.isFinal(w.row)
	}
	for _, w := range writes {
		if last[w.id] {
			finalOnly = append(finalOnly, w)
		} else {
			rest = append(rest, w)
		}
	}
	return finalOnly, rest
}

// flush sends the unsent writes of some tables, and then runs a statement that
// changes rows, if one is given.
func (ses *session) flush(then string, tables ...*tableInfo) error {
	p := ses.buildWriteBatch(tables, false, then != "")
	if then == "" && p.writes == nil {
		return ses.failed
	}
	return ses.withConn(func(_ context.Context, tx executor) error { return ses.s.sendWrites(tx, p, then) })
}

// flushAsync sends a long transaction's writes in the background while it continues. It omits the rows that
// would be written again, and does nothing if all processors are busy.
func (ses *session) flushAsync() {
	last, mutable := 0, 0
	for _, t := range ses.s.earlyFlush {
		if t.isFinal == nil {
			last += len(ses.unsent[t])
		} else {
			mutable += len(ses.unsent[t])
		}
	}
	if last < earlyFlushFinalWrites || ses.sending != nil && len(ses.sending) == 0 || ses.s.writerCount() >= runtime.GOMAXPROCS(0) || ses.waitForFlush() != nil {
		return
	}
	p, sent := ses.buildWriteBatch(ses.s.earlyFlush, mutable < earlyFlushMutableWrites, false), make(chan error, 1)
	ses.sending = sent
	go func() { sent <- ses.s.sendWrites(ses.tx, p, "") }()
}

// waitForFlush waits for flushAsync to finish, and returns the session's failure.
func (ses *session) waitForFlush() error {
	if ses.sending != nil {
		if err := <-ses.sending; ses.failed == nil {
			ses.failed = wrapUnavailable(err)
		}
		ses.sending = nil
	}
	return ses.failed
}

// sender turns writes into statements. It accesses no session state, and keeps its first error.
type sender struct {
	s  *Store
	tx executor
	// script holds the statements that have yet to be run.
	script []byte
	// field and other hold fields while they are encoded.
	field, other []byte
	// running, unless it is nil, receives the result of the script that runAsync started.
	running chan error
	err     error
}

func (s *Store) sendWrites(tx executor, p writeBatch, then string) error {
	out := sender{s: s, tx: tx}
	select {
	case out.script = <-s.buffers:
	default:
	}
	out.script = append(out.script, p.first...)
	for _, writes := range p.writes {
		out.write(writes[0].table, writes)
	}
	out.script = append(out.script, then...)
	out.run()
	if cap(out.script) <= maxPooledBuffer {
		select {
		case s.buffers <- out.script:
		default:
		}
	}
	return out.err
}

// run runs the script so far, and returns when all has been run.
func (out *sender) run() {
	out.wait()
	if len(out.script) > 0 {
		out.exec(string(out.script))
		out.script = out.script[:0]
	}
}

// runAsync starts the buffered script if it is long enough and the connection is idle.
func (out *sender) runAsync() {
	if len(out.script) < asyncScriptBytes || out.running != nil && len(out.running) == 0 {
		return
	}
	out.wait()
	if out.err != nil {
		return
	}
	script, ran := string(out.script), make(chan error, 1)
	out.script, out.running = out.script[:0], ran
	go func() {
		_, err := out.tx.ExecContext(context.Background(), script)
		ran <- err
	}()
}

func (out *sender) wait() {
	if out.running != nil {
		out.err = cmp.Or(<-out.running, out.err)
		out.running = nil
	}
}

func (out *sender) exec(statement string, args ...any) {
	if out.err == nil {
		_, out.err = out.tx.ExecContext(context.Background(), statement, args...)
	}
}

// change is the net effect of some writes on one row. before is nil if the stored row is unknown.
type change struct {
	id            [16]byte
	before, after core.Row
}

// write stores the last write of each row.
func (out *sender) write(t *tableInfo, writes []*write) {
	changes, index := make([]change, 0, len(writes)), make(map[[16]byte]int, len(writes))
	for _, w := range writes {
		i, seen := index[w.id]
		if !seen {
			i, index[w.id], changes = len(changes), len(changes), append(changes, change{id: w.id, before: w.before})
		}
		changes[i].after = w.row
	}
	var sources []core.Row
	var deleted []byte
	for _, c := range changes {
		switch {
		case c.after == nil:
			deleted = appendID(append(deleted, ','), c.id)
		case t.derive != nil && (c.before == nil || t.unchanged != nil && !t.unchanged(c.before, c.after)):
			sources = append(sources, c.after)
		}
	}
	if deleted != nil {
		out.script = fmt.Appendf(out.script, "DELETE FROM %s WHERE id IN (%s);\n", t.name, deleted[1:])
	}
	out.put(t, slices.DeleteFunc(changes, func(c change) bool {
		return c.after == nil || t.pinned && reflect.DeepEqual(c.before, c.after)
	}))
	if len(sources) > 0 {
		t.derive(out, sources)
	}
}
