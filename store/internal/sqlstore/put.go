package sqlstore

import (
	"bytes"
	"cmp"
	"context"
	"crypto/sha256"
	"database/sql"
	"encoding/hex"
	"fmt"
	"reflect"
	"slices"
	"strconv"
	"strings"

	"github.com/google/uuid"

	"github.com/paperclip/paperclip/internal/sliceutil"
)

// rowsPerInsert bounds one statement.
const rowsPerInsert = 500

// insertion is the SQL that inserts a table's rows.
type insertion struct {
	// single takes one row, as parameters.
	single string
	// procedure takes any number of rows, as an array of a dedicated type, and the marker for an unchanged
	// field. definition creates the procedure and the type. The name is a hash of it, so releases can share a
	// database.
	procedure, definition string
}

// upsert returns the insertion that replaces rows with the same ids.
func (t *tableInfo) upsert() insertion {
	var plain, conditional []string
	for _, f := range t.fields {
		value := "excluded." + f.column
		if f.column == `"id"` {
			continue
		}
		plain = append(plain, f.column+"="+value)
		if f.skipIfUnchanged {
			value = "CASE " + value + " WHEN $2 THEN " + t.name + "." + f.column + " ELSE " + value + " END"
		}
		conditional = append(conditional, f.column+"="+value)
	}
	const onConflict = " ON CONFLICT (id) DO UPDATE SET "
	in := t.insertion(onConflict + strings.Join(conditional, ","))
	in.single = t.insertion(onConflict + strings.Join(plain, ",")).single
	return in
}

func (t *tableInfo) insertion(onConflict string) insertion {
	into := "INSERT INTO " + t.name + " (" + t.columns + ") "
	attributes := sliceutil.Map(t.fields, func(f field) string { return f.column + " " + f.sqlType })
	values := sliceutil.Map(t.fields, func(f field) string {
		if f.zero == "" {
			return f.column
		}
		return "COALESCE(" + f.column + "," + f.zero + ")"
	})
	definition := "CREATE TYPE {name}_row AS (" + strings.Join(attributes, ",") + ");\n" +
		"CREATE PROCEDURE {name}({name}_row[], TEXT) LANGUAGE plpgsql AS $$ BEGIN " +
		into + "SELECT " + strings.Join(values, ",") + " FROM unnest($1)" + onConflict + "; END $$;\n"
	sum := sha256.Sum256([]byte(definition))
	name := fmt.Sprintf("%s_put_%x", t.name, sum[:4])
	return insertion{
		single:    into + "VALUES (?" + strings.Repeat(",?", len(t.model.Fields)-1) + ")" + onConflict,
		procedure: name, definition: strings.ReplaceAll(definition, "{name}", name),
	}
}

// defineProcedures creates the missing procedures, unless Database.Binds is set. Planning an upsert of a wide
// row takes several times as long as running it, and a prepared statement would not survive a pooler.
func (s *Store) defineProcedures(ctx context.Context, tx *sql.Tx) error {
	if s.db.Binds {
		return nil
	}
	var present string
	err := tx.QueryRowContext(ctx, "SELECT COALESCE(string_agg(proname, ' '), '') FROM pg_proc WHERE proname LIKE '"+prefix+"%' AND pg_function_is_visible(oid)").Scan(&present)
	var script strings.Builder
	for _, t := range s.written {
		if !strings.Contains(present, t.put.procedure) {
			script.WriteString(t.put.definition)
		}
	}
	if err == nil && script.Len() > 0 {
		_, err = tx.ExecContext(ctx, "SET LOCAL check_function_bodies = off;\n"+script.String())
	}
	return err
}

// put inserts or replaces rows.
func (out *sender) put(t *tableInfo, changes []change) {
	if out.s.db.Binds {
		out.putBound(t, changes)
		return
	}
	for chunk := range slices.Chunk(changes, rowsPerInsert) {
		b := append(append(append(out.script, "CALL "...), t.put.procedure...), "('{"...)
		for _, c := range chunk {
			b = append(b, `"(`...)
			row := reflect.ValueOf(c.after).Elem()
			for i := range t.fields {
				switch f := &t.fields[i]; {
				case (f.zero != "" || f.skipIfUnchanged) && row.FieldByIndex(f.index).IsZero():
				case f.canSkip(c):
					b = append(b, out.s.unchangedMarker...)
				default:
					is := out.encode(&out.field, f, row)
					b = appendAttribute(b, out.field, is)
				}
				b = append(b, ',')
			}
			b = append(b[:len(b)-1], `)",`...)
		}
		out.script = append(append(append(b[:len(b)-1], "}','"...), out.s.unchangedMarker...), "');\n"...)
		out.runAsync()
	}
}

func (out *sender) encode(into *[]byte, f *field, row reflect.Value) (is valueKind) {
	*into, is = f.encode((*into)[:0], row.FieldByIndex(f.index))
	if is == kindError {
		out.err = cmp.Or(out.err, fmt.Errorf("sqlstore: %s: %s", f.column, *into))
		return kindNull
	}
	return is
}

// appendAttribute appends a field of a record, inside an array, inside a single-quoted literal. Each of the
// three levels has its own escapes.
func appendAttribute(b, data []byte, is valueKind) []byte {
	switch is {
	case kindNull:
		return b
	case kindNumber, kindBool, kindToken:
		return append(b, data...)
	case kindBlob:
		return hex.AppendEncode(append(b, `\\\\x`...), data)
	}
	from := 0
	b = append(b, `\"`...)
	for i, c := range data {
		switch c {
		case '"':
			b, from = append(append(b, data[from:i]...), `\"\`...), i
		case '\\':
			b, from = append(append(b, data[from:i]...), `\\\`...), i
		case '\'':
			b, from = append(b, data[from:i+1]...), i // it is added twice
		}
	}
	return append(append(b, data[from:]...), `\"`...)
}

// putBound writes rows one at a time. For an existing row it sets only the changed columns, because SQLite
// rewrites the entries of every index that has an assigned column.
func (out *sender) putBound(t *tableInfo, changes []change) {
	out.run()
	args := make([]any, 0, len(t.fields))
	for _, c := range changes {
		after, update := reflect.ValueOf(c.after).Elem(), append(append(out.script, "UPDATE "...), t.name...)
		separator := " SET "
		for i := range t.fields {
			f := &t.fields[i]
			if f.canSkip(c) {
				continue
			}
			is := out.encode(&out.field, f, after)
			if c.before != nil && out.encode(&out.other, f, reflect.ValueOf(c.before).Elem()) == is && bytes.Equal(out.field, out.other) {
				continue
			}
			args = append(args, toParameter(out.field, is))
			update, separator = append(append(append(update, separator...), f.column...), "=?"...), ","
		}
		if c.before == nil {
			out.exec(t.put.single, args...)
		} else if len(args) > 0 {
			out.exec(string(append(update, " WHERE id=?"...)), append(args, uuid.UUID(c.id).String())...)
		}
		args, out.script = args[:0], update[:0]
	}
}

func toParameter(data []byte, is valueKind) any {
	switch is {
	case kindNull:
		return nil
	case kindBool:
		return data[0] == 't'
	case kindNumber:
		n, _ := strconv.ParseInt(string(data), 10, 64) // the encoder wrote an integer
		return n
	case kindBlob:
		return append([]byte{}, data...)
	}
	return string(data)
}
