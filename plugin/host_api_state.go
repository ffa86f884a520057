package plugin

import (
	"bytes"
	"encoding/json"

	"github.com/paperclip/paperclip/core"
	"github.com/paperclip/paperclip/internal/kernel"
	"github.com/paperclip/paperclip/internal/text"
	"github.com/paperclip/paperclip/plugin/sdk"
)

// Limits on the state that a plugin stores in one company.
const (
	maxStateValue   = 64 << 10
	maxStateBytes   = 64 << 20
	maxStateEntries = 100_000
)

// Entry is a value that a plugin stores. Its id is derived from its scope and key.
type Entry struct {
	core.Record[core.ID[Entry]]
	EnablementID EnablementID
	Value        json.RawMessage
}

// EntryQuery selects the entries of one plugin in one company.
type EntryQuery struct {
	core.Page[core.ID[Entry]]
	EnablementID EnablementID
}

// StateUsage counts the entries of an enablement and their bytes. Its id is the enablement's.
type StateUsage struct {
	core.Record[EnablementID]
	Entries, Bytes int
}

func (c hostCall) entryID(k sdk.StateKey) core.ID[Entry] {
	return core.DeriveID[core.ID[Entry]](c.e.ID, "state", k.Scope, k.Key)
}

func (c hostCall) getState(k sdk.StateKey) (sdk.Value, error) {
	entry, _, err := kernel.Find(c, c.s.store.PluginEntries(), c.entryID(k))
	return sdk.Value{Value: core.OrNil(entry.Value)}, err
}

func (c hostCall) deleteState(k sdk.StateKey) (*struct{}, error) {
	return c.setState(sdk.StateEntry{StateKey: k, Value: json.RawMessage("null")})
}

// maskPreservingText masks secrets, and leaves other text unchanged, including NUL characters.
func (c hostCall) maskPreservingText(s string) string {
	if hidden := c.w.log.maskSecrets(s); hidden != text.SanitizeUTF8(s) {
		return hidden
	}
	return s
}

func (c hostCall) setState(in sdk.StateEntry) (*struct{}, error) {
	var compact bytes.Buffer
	if json.Compact(&compact, text.MapJSON(in.Value, c.maskPreservingText)) != nil || compact.Len() > maxStateValue {
		return nil, core.Invalid("value", "must be JSON of at most %d KiB", maxStateValue>>10)
	}
	value, entries, usages := core.OrNil(compact.Bytes()), c.s.store.PluginEntries(), c.s.store.PluginTallies()
	return nil, c.s.k.Update(c, c.e.CompanyID, kernel.AccessWrite, func(tx *kernel.Tx) error {
		entry, existed, err := kernel.Find(tx, entries, c.entryID(in.StateKey))
		if err != nil || bytes.Equal(entry.Value, value) {
			return err
		}
		usage, _, err := kernel.Find(tx, usages, c.e.ID)
		if err != nil {
			return err
		}
		usage.Record, usage.Bytes = kernel.RecordWithID(tx, c.e.ID), usage.Bytes+len(value)-len(entry.Value)
		if !existed {
			usage.Entries++
		}
		if usage.Entries > maxStateEntries || usage.Bytes > maxStateBytes {
			return core.Errorf(core.ErrRule, "a plugin may keep %d values and %d MiB in a company; delete some", maxStateEntries, maxStateBytes>>20).WithCode("state_full")
		}
		action := "plugin.state_set"
		if value == nil {
			action, usage.Entries = "plugin.state_deleted", usage.Entries-1
			entries.Delete(tx, entry.ID)
		} else {
			entries.Put(tx, Entry{kernel.RecordWithID(tx, c.entryID(in.StateKey)), c.e.ID, value})
		}
		usages.Put(tx, usage)
		tx.AppendAuditEvent(action, c.e.entity(), kernel.Attrs{"scope": c.w.log.maskSecrets(in.Scope), "key": c.w.log.maskSecrets(in.Key)})
		return nil
	})
}

func (s *Service) deleteState(tx *kernel.Tx, f EnablementChanged) error {
	if !f.after.ID.IsZero() {
		return nil
	}
	s.store.PluginTallies().Delete(tx, f.before.ID)
	return s.store.PluginEntries().DeleteAll(tx, EntryQuery{EnablementID: f.before.ID})
}
