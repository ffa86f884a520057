package sqlstore

import (
	"cmp"
	"reflect"
	"slices"
	"strings"

	"github.com/google/uuid"
	"github.com/uptrace/bun/schema"

	"github.com/paperclip/paperclip/core"
	"github.com/paperclip/paperclip/internal/sliceutil"
)

// tableInfo is a table's SQL. Its columns are the fields of a Go struct, named in snake case.
type tableInfo struct {
	model      *schema.Table
	name, noun string
	columns    string
	fields     []field
	// put writes rows, by default over those with the same ids.
	put insertion
	// copyAndMeasure is deepCopy that also counts the size of strings.
	deepCopy, copyAndMeasure deepCopier
	// uncached keeps its rows out of the cache between transactions.
	uncached bool
	// pinned means that it has a row for each agent, which most transactions read.
	pinned bool
	// isFinal, if set, reports whether the transaction that wrote a row is unlikely to write it again.
	isFinal func(core.Row) bool
	// isPending, if set, reports whether a row belongs in the table's pending index.
	isPending func(core.Row) bool
	// derive, if set, adds the statements that bring another table up to date with rows that may be
	// new. If unchanged is set, it also gets those for whose change that reports false.
	derive    func(out *sender, rows []core.Row)
	unchanged func(before, after core.Row) bool
}

// field maps a column to a field of the row's struct.
type field struct {
	index []int
	// column is quoted, and sqlType is its type on Postgres.
	column, sqlType string
	encode          encoder
	// zero is the SQL of its zero value, unless that is NULL.
	zero string
	// skipIfUnchanged marks text that may be long, and that most writes do not change.
	skipIfUnchanged bool
}

// largeColumns names the skipIfUnchanged fields of the tables that every run writes.
var largeColumns = map[string][]string{
	"companies": {"description"}, "issues": {"description"}, "accounts": {"policies", "prices"},
	"agents": {"capabilities", "instructions", "files", "adapter_config", "runtime", "fallback", "permissions", "metadata"},
}

var zeroLiterals = map[reflect.Kind]string{reflect.String: "''", reflect.Int: "0", reflect.Int64: "0", reflect.Bool: "FALSE"}

func newTableInfo(model *schema.Table, name, noun string) *tableInfo {
	t := &tableInfo{model: model, name: prefix + name, noun: noun, deepCopy: newDeepCopier(model.Type, false), copyAndMeasure: newDeepCopier(model.Type, true)}
	for _, f := range model.Fields {
		t.fields = append(t.fields, field{
			index: f.Index, column: string(f.SQLName), sqlType: postgresType(f.IndirectType),
			encode: newEncoder(f.StructField.Type), zero: zeroLiterals[f.StructField.Type.Kind()], skipIfUnchanged: slices.Contains(largeColumns[name], f.Name),
		})
	}
	t.columns = strings.Join(sliceutil.Map(t.fields, func(f field) string { return f.column }), ",")
	t.put = t.upsert()
	return t
}

// canSkip reports whether f is a skipIfUnchanged field that c does not change.
func (f *field) canSkip(c change) bool {
	of := func(row core.Row) any { return reflect.ValueOf(row).Elem().FieldByIndex(f.index).Addr().Interface() }
	return f.skipIfUnchanged && c.before != nil && reflect.DeepEqual(of(c.before), of(c.after))
}

// columnsWith returns the columns, some replaced by expressions.
func (t *tableInfo) columnsWith(expressions map[string]string) string {
	if expressions == nil {
		return t.columns
	}
	columns := make([]string, len(t.model.Fields))
	for i, f := range t.model.Fields {
		columns[i] = cmp.Or(expressions[f.Name], string(f.SQLName)) + " AS " + string(f.SQLName)
	}
	return strings.Join(columns, ",")
}

func appendID[K core.Key](b []byte, id K) []byte {
	return append(append(append(b, '\''), uuid.UUID(id).String()...), '\'')
}
