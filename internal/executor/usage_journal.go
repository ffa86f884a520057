package executor

import (
	"context"
	"encoding/json"
	"errors"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/paperclip/paperclip/budget"
	"github.com/paperclip/paperclip/core"
	"github.com/paperclip/paperclip/heartbeat"
	"github.com/paperclip/paperclip/internal/kernel"
)

// usageJournal is a directory with the latest usage totals of each live run whose agent does not
// wait for the store. If the node dies before a total is committed, it is charged from there.
type usageJournal string

func (ex *Executor) usageJournal() usageJournal {
	return usageJournal(filepath.Join(ex.deps.DataDir, "usage"))
}

func (d usageJournal) path(run core.RunID) string { return filepath.Join(string(d), run.String()) }

// write replaces a run's totals. They survive the process, but not a power failure.
func (d usageJournal) write(run core.RunID, totals []budget.Metered) error {
	content, err := json.Marshal(totals)
	if err != nil {
		return err
	}
	if err := os.MkdirAll(string(d), 0o700); err != nil {
		return err
	}
	temporary := d.path(run) + ".tmp"
	if err := os.WriteFile(temporary, content, 0o600); err != nil {
		return err
	}
	return os.Rename(temporary, d.path(run))
}

func (d usageJournal) read(run core.RunID) (totals []budget.Metered, err error) {
	content, err := os.ReadFile(d.path(run))
	if err != nil {
		return nil, err
	}
	return totals, json.Unmarshal(content, &totals)
}

func (d usageJournal) remove(run core.RunID) {
	_ = os.Remove(d.path(run)) // a file that is left charges nothing twice
}

func (d usageJournal) listRuns() (runs []core.RunID, err error) {
	entries, err := os.ReadDir(string(d))
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	for _, entry := range entries {
		if id, err := core.ParseID[core.RunID](entry.Name()); err == nil {
			runs = append(runs, id)
		}
	}
	return runs, err
}

// RecoverUsage charges what earlier nodes on this machine left in the journal, for the runs that
// have ended and those of deadNode, which may be zero. Other stores' runs are left alone.
func (ex *Executor) RecoverUsage(ctx context.Context, deadNode heartbeat.NodeID) error {
	journal := ex.usageJournal()
	ids, err := journal.listRuns()
	if err != nil {
		ex.k.Log.Warn("cannot list the usage journal", "directory", string(journal), "err", err)
	}
	runs, err := ex.store.Runs().GetMany(ctx, ids)
	if err != nil {
		return err
	}
	for _, r := range runs {
		if r.Status == heartbeat.Running && r.NodeID != deadNode {
			continue
		}
		totals, err := journal.read(r.ID)
		if err != nil {
			ex.k.Log.Warn("cannot read a run's usage journal", "run", r.ID, "err", err)
		} else if err := ex.k.Update(ctx, r.CompanyID, kernel.AccessOwner, func(tx *kernel.Tx) error { return ex.deps.Reservations.Recover(tx, r.ID, totals) }); err != nil {
			return err
		}
		journal.remove(r.ID)
	}
	return nil
}
