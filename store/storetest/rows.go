package storetest

import (
	"context"
	"encoding"
	"encoding/json"
	"fmt"
	"reflect"
	"testing"
	"time"

	"github.com/paperclip/paperclip/adapter"
	"github.com/paperclip/paperclip/agent"
	"github.com/paperclip/paperclip/company"
	"github.com/paperclip/paperclip/core"
	"github.com/paperclip/paperclip/issue"
	"github.com/paperclip/paperclip/store"
)

// specialCharacters is valid text that SQL, placeholders or JSON could take for their own.
const specialCharacters = `it's "quoted" ? ?0 ?name $1 \ \' \u0000 %_ ; -- 007 世界 🙂` + "\r\n\t"

// anyTable is a core.Table of whatever types.
type anyTable struct {
	name  string
	table reflect.Value
}

// listTables finds the tables by reflection, so that none is ever left out.
func listTables(t *testing.T, s store.Store) (tables []anyTable) {
	for m := range reflect.TypeFor[store.Store]().Methods() {
		if m.Type.NumIn() != 0 || m.Type.NumOut() != 1 {
			continue
		}
		if _, ok := m.Type.Out(0).MethodByName("GetMany"); ok {
			tables = append(tables, anyTable{m.Name, reflect.ValueOf(s).MethodByName(m.Name).Call(nil)[0]})
		}
	}
	if len(tables) == 0 {
		t.Fatal("the store has no tables")
	}
	return tables
}

func (a anyTable) call(ctx context.Context, method string, arg reflect.Value) []reflect.Value {
	return a.table.MethodByName(method).Call([]reflect.Value{reflect.ValueOf(ctx), arg})
}

// newRow returns a row of a company with every other field zero, or else set by f.
func (a anyTable) newRow(company core.CompanyID, f *filler) reflect.Value {
	row := reflect.New(a.table.MethodByName("Put").Type().In(1)).Elem()
	if f != nil {
		f.fill(row)
	}
	new(filler).fill(row.FieldByName("ID"))
	row.FieldByName("CompanyID").Set(reflect.ValueOf(company))
	return row
}

func (a anyTable) get(ctx context.Context, row reflect.Value) (reflect.Value, error) {
	out := a.call(ctx, "Get", row.FieldByName("ID"))
	err, _ := reflect.TypeAssert[error](out[1])
	return out[0], err
}

// assertStored checks that a row is stored as it is.
func (a anyTable) assertStored(ctx context.Context, t *testing.T, what string, row reflect.Value) {
	t.Helper()
	got, err := a.get(ctx, row)
	requireNoError(t, err)
	for field, value := range got.Fields() {
		want, where := row.FieldByIndex(field.Index), a.name+"."+field.Name+" "+what
		if want.Kind() == reflect.Struct && want.IsZero() { // inside it, nil JSON may come back as null
			assertEqual(t, where, string(adapter.JSON(value.Interface())), string(adapter.JSON(want.Interface())))
		} else {
			assertEqual(t, where, value.Interface(), want.Interface())
		}
	}
}

// filler gives every field a value of its own.
type filler struct{ n int }

func (f *filler) fill(v reflect.Value) {
	f.n++
	switch v.Interface().(type) {
	case time.Time:
		v.Set(reflect.ValueOf(timeAt(f.n)))
		return
	case adapter.EnvValue: // a value or a secret, never both
		f.fill(v.FieldByName("Value"))
		return
	case json.RawMessage:
		v.SetBytes(fmt.Appendf(nil, `{"n":%d,"a":"\u0000 \\u0000 ' ?"}`, f.n))
		return
	}
	switch v.Kind() {
	case reflect.Array:
		v.Set(reflect.ValueOf(newCompany()).Convert(v.Type()))
	case reflect.String:
		v.SetString(fmt.Sprint(specialCharacters, f.n))
	case reflect.Bool:
		v.SetBool(true)
	case reflect.Int, reflect.Int64:
		v.SetInt(int64(f.n) + 1<<40)
		if v.Type().Implements(reflect.TypeFor[encoding.TextMarshaler]()) {
			v.SetInt(1) // an enumeration
		}
	case reflect.Uint8:
		v.SetUint(0xff)
	case reflect.Float64:
		v.SetFloat(float64(f.n) + 0.25)
	case reflect.Struct:
		for _, field := range v.Fields() {
			f.fill(field)
		}
	case reflect.Pointer:
		v.Set(reflect.New(v.Type().Elem()))
		f.fill(v.Elem())
	case reflect.Slice:
		v.Set(reflect.MakeSlice(v.Type(), 2, 2))
		f.fill(v.Index(0))
		f.fill(v.Index(1))
	case reflect.Map:
		key, elem := reflect.New(v.Type().Key()).Elem(), reflect.New(v.Type().Elem()).Elem()
		f.fill(key)
		f.fill(elem)
		v.Set(reflect.MakeMap(v.Type()))
		v.SetMapIndex(key, elem)
	default:
		panic("storetest: cannot fill a " + v.Type().String())
	}
}

func testRoundTrip(t *testing.T, s store.Store) {
	company, f := newCompany(), &filler{}
	for _, table := range listTables(t, s) {
		full, zero := table.newRow(company, f), table.newRow(company, nil)
		zero.FieldByName("ID").Set(full.FieldByName("ID"))
		for _, row := range []reflect.Value{full, zero, full} {
			mustCommit(t, s, company, func(ctx context.Context) {
				table.call(ctx, "Put", row)
				table.assertStored(ctx, t, "in the transaction", row)
			})
			table.assertStored(t.Context(), t, "after the commit", row)
		}
		assertEqual(t, table.name+" owner", table.call(t.Context(), "CompanyOf", full.FieldByName("ID"))[0].Interface(), any(company))
		mustCommit(t, s, company, func(ctx context.Context) { table.call(ctx, "Delete", full.FieldByName("ID")) })
		_, err := table.get(t.Context(), full)
		assertErrorIs(t, table.name+" after Delete", err, core.ErrNotFound)
	}
}

func testPurge(t *testing.T, s store.Store) {
	gone, kept, f, tables := newCompany(), newCompany(), &filler{}, listTables(t, s)
	rows := map[core.CompanyID][]reflect.Value{}
	for _, company := range []core.CompanyID{gone, kept} {
		mustCommit(t, s, company, func(ctx context.Context) {
			s.Append(ctx, core.Event{})
			for _, table := range tables {
				row := table.newRow(company, f)
				table.call(ctx, "Put", row)
				rows[company] = append(rows[company], row)
			}
		})
	}
	purged := func(ctx context.Context) {
		for i, table := range tables {
			_, err := table.get(ctx, rows[gone][i])
			assertErrorIs(t, table.name+" after Purge", err, core.ErrNotFound)
		}
	}
	mustCommit(t, s, gone, func(ctx context.Context) {
		tables[0].call(ctx, "Put", rows[gone][0])
		var cursor company.PurgeCursor
		for done := false; !done; {
			var err error
			cursor, done, err = s.Purge(ctx, cursor)
			requireNoError(t, err)
		}
		purged(ctx)
	})
	purged(t.Context())
	for i, table := range tables {
		table.assertStored(t.Context(), t, "of another company", rows[kept][i])
	}
	assertEqual(t, "the audit log", listSequences(t, s, core.EventQuery{CompanyID: gone}), []int64{1})
}

// testInvalidText has what a text column cannot hold come back as U+FFFD.
func testInvalidText(t *testing.T, s store.Store) {
	for in, want := range map[string]string{
		"a\x00b": "a\uFFFDb", "a\xffb": "a\uFFFDb", "cut \xe4\xb8": "cut \uFFFD", `\u0000`: `\u0000`, "1e3": "1e3", "null": "null", " x ": " x ",
	} {
		c := issue.Comment{Record: newRecord[core.CommentID](newCompany()), Body: in}
		mustCommit(t, s, c.CompanyID, func(ctx context.Context) { s.Comments().Put(ctx, c) })
		got, err := s.Comments().Get(t.Context(), c.ID)
		requireNoError(t, err)
		assertEqual(t, fmt.Sprintf("%q", in), got.Body, want)
	}
}

func testCopies(t *testing.T, s store.Store) {
	a := agent.Agent{Record: newRecord[core.AgentID](newCompany()), Metadata: json.RawMessage(`{"n":1}`)}
	scribble := func(ctx context.Context) {
		got, err := s.Agents().Get(ctx, a.ID)
		requireNoError(t, err)
		assertEqual(t, "the row", string(got.Metadata), `{"n":1}`)
		got.Metadata[5] = '2'
	}
	mustCommit(t, s, a.CompanyID, func(ctx context.Context) {
		s.Agents().Put(ctx, a)
		a.Metadata[5] = '3'
		scribble(ctx)
		listed, err := s.Agents().List(ctx, agent.Query{})
		requireNoError(t, err)
		listed[0].Metadata[5] = '4'
		scribble(ctx)
	})
	mustCommit(t, s, a.CompanyID, scribble)
	scribble(t.Context())
}
