package masterkey

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"slices"

	"github.com/paperclip/paperclip/core"
	"github.com/paperclip/paperclip/internal/kernel"
	"github.com/paperclip/paperclip/internal/keyring"
)

// encryptedTable is a table whose hidden fields are envelopes in the embedded Table.
type encryptedTable[K core.Key, T core.Row, Q any] struct {
	core.Table[K, T, Q]
	s         *Store
	mapFields func(T, fieldMapper) T
	// isApplied says that a write which gets one of the rows may copy its configuration to an agent.
	isApplied bool
}

func newEncryptedTable[K core.Key, T core.Row, Q any](s *Store, raw core.Table[K, T, Q], mapFields func(T, fieldMapper) T) *encryptedTable[K, T, Q] {
	return &encryptedTable[K, T, Q]{Table: raw, s: s, mapFields: mapFields}
}

func labelOf[T core.Row](row T) []byte {
	id, company := row.Key()
	return keyring.Label(company, id)
}

// listFields returns the fields of a row that may hold hidden values.
func (t *encryptedTable[K, T, Q]) listFields(row T) (fields []json.RawMessage) {
	t.mapFields(row, func(value json.RawMessage, _ redactor) json.RawMessage {
		fields = append(fields, value)
		return value
	})
	return fields
}

func (t *encryptedTable[K, T, Q]) decryptRow(ctx context.Context, stored T) (row T, failure error) {
	row = t.mapFields(stored, func(field json.RawMessage, _ redactor) json.RawMessage {
		if len(field) < len(envelopeStart) {
			return field
		}
		value, err := t.s.decryptField(ctx, labelOf(stored), field)
		failure = cmp.Or(failure, err)
		return value
	})
	return row, failure
}

func (t *encryptedTable[K, T, Q]) decryptRows(ctx context.Context, rows []T) (_ []T, err error) {
	for i, stored := range rows {
		rows[i], err = t.decryptRow(ctx, stored)
		if err != nil {
			return nil, err
		}
	}
	return rows, nil
}

func (t *encryptedTable[K, T, Q]) Get(ctx context.Context, id K) (T, error) {
	stored, err := t.Table.Get(ctx, id)
	if err != nil {
		return stored, err
	}
	if t.isApplied && t.s.Ring.IsEmpty() && t.s.InTx(ctx) && slices.ContainsFunc(t.listFields(stored), isEnvelope) {
		return *new(T), t.s.checkCurrent(ctx) // it would be applied without its hidden values
	}
	return t.decryptRow(ctx, stored)
}

func (t *encryptedTable[K, T, Q]) GetMany(ctx context.Context, ids []K) ([]T, error) {
	rows, err := t.Table.GetMany(ctx, ids)
	if err != nil {
		return nil, err
	}
	return t.decryptRows(ctx, rows)
}

func (t *encryptedTable[K, T, Q]) List(ctx context.Context, q Q) ([]T, error) {
	rows, err := t.Table.List(ctx, q)
	if err != nil {
		return nil, err
	}
	return t.decryptRows(ctx, rows)
}

// Put keeps the stored bytes of each field that has not changed. A change of status therefore
// parses and encrypts nothing, and an engine without the key cannot drop a hidden value by it.
func (t *encryptedTable[K, T, Q]) Put(ctx context.Context, row T) {
	id, _ := row.Key()
	previous, _, failure := kernel.Find(ctx, t.Table, K(id))
	label, storedFields := labelOf(row), t.listFields(previous)
	encrypted := t.mapFields(row, func(value json.RawMessage, redact redactor) json.RawMessage {
		stored := storedFields[0]
		storedFields = storedFields[1:]
		storedValue, err := t.s.decryptField(ctx, label, stored)
		if err == nil && bytes.Equal(storedValue, value) {
			return stored
		}
		if isEnvelope(stored) { // it may hold more than this engine can read
			failure = cmp.Or(failure, t.s.checkCurrent(ctx))
		}
		stored, err = t.s.encryptField(ctx, label, value, redact)
		failure = cmp.Or(failure, err)
		return stored
	})
	if failure != nil {
		failUpdate(ctx, failure)
		return
	}
	t.Table.Put(ctx, encrypted)
}
