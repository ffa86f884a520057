package sqlstore

import (
	"reflect"
	"sync"
	"time"

	"github.com/uptrace/bun/schema"

	"github.com/paperclip/paperclip/internal/text"
)

// dialect makes values round-trip unchanged through either database.
type dialect struct {
	schema.Dialect
	tables *schema.Tables
}

// dialects caches one dialect for each name, because building the table schemas dominates the time to open a
// store.
var dialects sync.Map

func dialectFor(inner schema.Dialect) *dialect {
	d := &dialect{Dialect: inner}
	d.tables = schema.NewTables(d)
	shared, _ := dialects.LoadOrStore(inner.Name(), d)
	return shared.(*dialect)
}

func (d *dialect) Tables() *schema.Tables { return d.tables }

// OnTable makes time columns scan as UTC.
func (d *dialect) OnTable(t *schema.Table) {
	for _, f := range t.Fields {
		if scan := f.Scan; f.IndirectType == reflect.TypeFor[time.Time]() {
			f.Scan = func(dest reflect.Value, src any) error {
				err := scan(dest, src)
				t := dest.Addr().Interface().(*time.Time)
				*t = t.UTC()
				return err
			}
		}
	}
}

// AppendTime stores the zero time as NULL.
func (d *dialect) AppendTime(b []byte, t time.Time) []byte {
	if t.IsZero() {
		return append(b, "NULL"...)
	}
	return d.Dialect.AppendTime(b, t)
}

// AppendString replaces what a text column cannot hold.
func (d *dialect) AppendString(b []byte, s string) []byte {
	return d.Dialect.AppendString(b, text.SanitizeUTF8(s))
}
