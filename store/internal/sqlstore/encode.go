package sqlstore

import (
	"bytes"
	"encoding/hex"
	"encoding/json"
	"reflect"
	"strconv"
	"time"
	"unicode/utf8"

	"github.com/paperclip/paperclip/core"
	"github.com/paperclip/paperclip/internal/text"
)

// valueKind describes the bytes of an encoded field.
type valueKind int

const (
	kindNull valueKind = iota
	kindNumber
	kindBool
	// kindToken is text that needs no escaping, and kindText is any that a text column can hold.
	kindToken
	kindText
	kindBlob
	// kindError is an error message.
	kindError
)

// encoder adds the bytes of a field, which must be addressable. bun scans them back, and
// writes ids and times in queries the same way.
type encoder func(b []byte, field reflect.Value) ([]byte, valueKind)

func newEncoder(t reflect.Type) encoder {
	switch kind := t.Kind(); {
	case t == reflect.TypeFor[time.Time]():
		return encodeTime
	case t == reflect.TypeFor[json.RawMessage]():
		return func(b []byte, v reflect.Value) ([]byte, valueKind) { return encodeJSON(b, v.Bytes()) }
	case t == reflect.TypeFor[[]byte]():
		return func(b []byte, v reflect.Value) ([]byte, valueKind) {
			if v.IsNil() {
				return b, kindNull
			}
			return append(b, v.Bytes()...), kindBlob
		}
	case kind == reflect.Array && t.ConvertibleTo(reflect.TypeFor[core.IssueID]()):
		return encodeID
	case kind == reflect.String:
		return func(b []byte, v reflect.Value) ([]byte, valueKind) {
			return append(b, text.SanitizeUTF8(v.String())...), kindText
		}
	case kind == reflect.Bool:
		return func(b []byte, v reflect.Value) ([]byte, valueKind) { return strconv.AppendBool(b, v.Bool()), kindBool }
	case kind == reflect.Int || kind == reflect.Int64:
		return func(b []byte, v reflect.Value) ([]byte, valueKind) {
			return strconv.AppendInt(b, v.Int(), 10), kindNumber
		}
	case kind == reflect.Pointer:
		inner := newEncoder(t.Elem())
		return func(b []byte, v reflect.Value) ([]byte, valueKind) {
			if v.IsNil() {
				return b, kindNull
			}
			return inner(b, v.Elem())
		}
	}
	return func(b []byte, v reflect.Value) ([]byte, valueKind) {
		if v.IsZero() {
			return b, kindNull
		}
		data, err := json.Marshal(v.Addr().Interface())
		if err != nil {
			return append(b, err.Error()...), kindError
		}
		return encodeJSON(b, data)
	}
}

// postgresType returns the type that reads what the encoder of t writes.
func postgresType(t reflect.Type) string {
	switch kind := t.Kind(); {
	case t == reflect.TypeFor[time.Time]():
		return "TIMESTAMPTZ"
	case t == reflect.TypeFor[[]byte]():
		return "BYTEA"
	case kind == reflect.Array:
		return "UUID"
	case kind == reflect.Bool:
		return "BOOLEAN"
	case kind == reflect.Int || kind == reflect.Int64:
		return "BIGINT"
	}
	return "TEXT"
}

func encodeJSON(b, data []byte) ([]byte, valueKind) {
	switch {
	case len(core.OrNil(data)) == 0:
		return b, kindNull
	case !utf8.Valid(data) || bytes.IndexByte(data, 0) >= 0:
		return append(b, text.SanitizeUTF8(string(data))...), kindText
	}
	return append(b, data...), kindText
}

func encodeID(b []byte, v reflect.Value) ([]byte, valueKind) {
	id := v.Bytes()
	if [16]byte(id) == [16]byte{} {
		return b, kindNull
	}
	from := 0
	for _, to := range [...]int{4, 6, 8, 10} {
		b, from = append(hex.AppendEncode(b, id[from:to]), '-'), to
	}
	return hex.AppendEncode(b, id[from:]), kindToken
}

func encodeTime(b []byte, v reflect.Value) ([]byte, valueKind) {
	t := v.Addr().Interface().(*time.Time)
	if t.IsZero() {
		return b, kindNull
	}
	from := len(b)
	b = t.UTC().Truncate(time.Microsecond).AppendFormat(b, time.RFC3339Nano) // the only layout with a fast path
	b[from+bytes.IndexByte(b[from:], 'T')] = ' '
	return append(b[:len(b)-len("Z")], "+00:00"...), kindToken
}
