// Package wire states the API's JSON conventions once: how Go values are written, how
// bodies and queries are read, and the JSON Schema that describes both.
package wire

import (
	"encoding/json"
	"encoding/json/jsontext"
	jsonv2 "encoding/json/v2"
	"errors"
	"reflect"
	"sync"
	"time"

	"github.com/paperclip/paperclip/core"
	"github.com/paperclip/paperclip/issue"
)

const timeLayout = "2006-01-02T15:04:05.000Z"

// Marshal writes v as the API does: times in UTC with milliseconds, money in whole
// cents, nil lists as [], and unset times, ids, strings and raw JSON as null.
func Marshal(v any) ([]byte, error) { return jsonv2.Marshal(v, encoding()) }

var encoding = sync.OnceValue(func() jsonv2.Options {
	return jsonv2.JoinOptions(
		jsonv2.Deterministic(true),
		// What a host or an adapter has stored must stay readable.
		jsontext.AllowInvalidUTF8(true), jsontext.AllowDuplicateNames(true),
		jsonv2.WithMarshalers(jsonv2.JoinMarshalers(
			jsonv2.MarshalToFunc(writeUnset),
			jsonv2.MarshalToFunc(func(enc *jsontext.Encoder, t time.Time) error {
				return enc.WriteToken(jsontext.String(t.UTC().Format(timeLayout)))
			}),
			jsonv2.MarshalToFunc(func(enc *jsontext.Encoder, m core.Money) error {
				return enc.WriteToken(jsontext.Int(m.Cents()))
			}),
		)),
	)
})

// writeUnset writes null if what pointer points to is unset, and otherwise declines.
func writeUnset(enc *jsontext.Encoder, pointer any) error {
	var unset bool
	switch v := pointer.(type) {
	case *time.Time:
		unset = v.IsZero()
	case *json.RawMessage:
		unset = len(*v) == 0
	case *issue.Priority:
		unset = *v == 0
	default:
		if s := reflect.ValueOf(pointer).Elem(); s.Kind() == reflect.String && s.Len() == 0 {
			container, written := enc.StackIndex(enc.StackDepth())
			unset = container == '{' && written%2 == 1 && !mayBeEmpty(enc.StackPointer().LastToken())
		}
	}
	if unset {
		return enc.WriteToken(jsontext.Null)
	}
	return errors.ErrUnsupported
}

// mayBeEmpty reports whether the empty string is a real value of the named member.
func mayBeEmpty(name string) bool { return name == "body" || name == "content" }

// Either is a response that has one of two shapes: A unless that is nil.
type Either[A, B any] struct {
	A *A
	B *B
}

// MarshalJSONTo implements [jsonv2.MarshalerTo].
func (e Either[A, B]) MarshalJSONTo(enc *jsontext.Encoder) error {
	if e.A != nil {
		return jsonv2.MarshalEncode(enc, e.A)
	}
	return jsonv2.MarshalEncode(enc, e.B)
}

func (Either[A, B]) shapes() []reflect.Type {
	return []reflect.Type{reflect.TypeFor[A](), reflect.TypeFor[B]()}
}

// Rate is a price in cents. Unlike an amount, it keeps its fraction.
type Rate struct{ core.Money }
