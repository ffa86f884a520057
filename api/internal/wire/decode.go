package wire

import (
	"bytes"
	stdencoding "encoding"
	"encoding/json/jsontext"
	jsonv2 "encoding/json/v2"
	"errors"
	"fmt"
	"math"
	"reflect"
	"slices"
	"strconv"
	"sync"
	"time"
	"unicode/utf8"

	"github.com/paperclip/paperclip/agent"
	"github.com/paperclip/paperclip/core"
	"github.com/paperclip/paperclip/internal/jsonlimit"
	"github.com/paperclip/paperclip/internal/text"
)

// Unsupported is the type of an input of upstream's that would change the result and
// that the engine cannot honour. Only a value that asks for nothing is accepted.
type Unsupported struct{}

// UnmarshalJSON implements [jsonv2.Unmarshaler].
func (u *Unsupported) UnmarshalJSON(data []byte) error {
	value := jsontext.Value(data).Clone()
	if err := value.Compact(); err != nil {
		return err
	}
	return u.UnmarshalText(value)
}

// UnmarshalText implements [stdencoding.TextUnmarshaler].
func (*Unsupported) UnmarshalText(value []byte) error {
	if slices.Contains([]string{"null", "false", "0", `""`, "[]", "{}"}, string(value)) {
		return nil
	}
	return errors.New("is not supported by this server")
}

// Unmarshal reads a request's body into v. Errors are a [core.ErrInvalid].
func Unmarshal(body []byte, v any) error { return unmarshal(body, v, decoding()) }

// UnmarshalPatch is Unmarshal for an edit, in which null clears an optional field.
func UnmarshalPatch(body []byte, v any) error { return unmarshal(body, v, patching()) }

var (
	decoding = sync.OnceValue(func() jsonv2.Options { return jsonv2.WithUnmarshalers(unmarshalers()) })
	patching = sync.OnceValue(func() jsonv2.Options {
		return jsonv2.WithUnmarshalers(jsonv2.JoinUnmarshalers(jsonv2.UnmarshalFromFunc(readClear), unmarshalers()))
	})
)

func unmarshalers() *jsonv2.Unmarshalers {
	return jsonv2.JoinUnmarshalers(
		jsonv2.UnmarshalFunc(func(data []byte, m *core.Money) error {
			if cents, err := strconv.ParseFloat(string(data), 64); err == nil && cents != math.Trunc(cents) {
				return errors.New("must be a whole number of cents")
			}
			return m.UnmarshalJSON(data)
		}),
		jsonv2.UnmarshalFromFunc(func(dec *jsontext.Decoder, p *agent.RuntimePatch) error {
			type settings agent.RuntimePatch
			return jsonv2.UnmarshalDecode(dec, (*settings)(p), jsonv2.RejectUnknownMembers(true))
		}),
		jsonv2.UnmarshalFromFunc(readHeartbeat),
	)
}

// heartbeatInput is an [agent.HeartbeatPatch] with upstream's name for the opposite of lookForWork.
type heartbeatInput struct {
	agent.HeartbeatPatch
	Skip *bool `json:"skipTimerWhenNoActionableWork"`
}

// readHeartbeat lets upstream's name win, since only lookForWork can come from a copy that is saved back.
func readHeartbeat(dec *jsontext.Decoder, p *agent.HeartbeatPatch) error {
	var in heartbeatInput
	err := jsonv2.UnmarshalDecode(dec, &in)
	*p = in.HeartbeatPatch
	if in.Skip != nil {
		p.LookForWork = new(!*in.Skip)
	}
	return err
}

// readClear reads null as a pointer to the zero value. A switch has no cleared state,
// so null leaves it as it is.
func readClear(dec *jsontext.Decoder, pointer any) error {
	v := reflect.ValueOf(pointer).Elem()
	if v.Kind() != reflect.Pointer || v.Type().Elem().Kind() == reflect.Bool || dec.PeekKind() != 'n' {
		return errors.ErrUnsupported
	}
	v.Set(reflect.New(v.Type().Elem()))
	return dec.SkipValue()
}

func unmarshal(body []byte, v any, options jsonv2.Options) error {
	body = bytes.TrimPrefix(body, []byte("\ufeff"))
	if len(bytes.TrimSpace(body)) == 0 {
		return nil
	}
	if err := jsonlimit.Check(body); err != nil {
		return err
	}
	err := jsonv2.Unmarshal(body, v, options)
	if err == nil {
		return nil
	}
	if bad, ok := errors.AsType[*jsontext.SyntacticError](err); ok {
		if !utf8.Valid(body) {
			return invalidAt(bad.JSONPointer, "invalid_encoding", "must be encoded as UTF-8")
		}
		return invalidAt(bad.JSONPointer, "invalid_json", fmt.Sprintf("is not valid JSON at byte %d: %v", bad.ByteOffset, bad.Err))
	}
	bad, ok := errors.AsType[*jsonv2.SemanticError](err)
	switch {
	case !ok:
		return invalidAt("", "invalid_json", "is not valid JSON")
	case errors.Is(err, jsonv2.ErrUnknownName):
		return invalidAt(bad.JSONPointer, "unrecognized_keys", "is not a known setting")
	}
	return invalidAt(bad.JSONPointer, "invalid_type", ValidationMessage(bad.GoType, bad.Err))
}

// invalidAt returns a validation error for the value at a path in the body. The path is untrusted
// input, so it is truncated.
func invalidAt(at jsontext.Pointer, code, message string) error {
	var path []string
	for name := range at.Tokens() {
		if len(path) < core.MaxJSONDepth {
			path = append(path, text.Truncate(name, core.MaxName))
		}
	}
	return core.InvalidFields(core.FieldError{Code: code, Path: path, Message: message})
}

// ValidationMessage says what a value of type t must be, given the error of reading one.
func ValidationMessage(t reflect.Type, err error) string {
	switch {
	case t == nil:
		return "is not valid"
	case t == reflect.TypeFor[time.Time]():
		return "must be a time such as 2030-01-07T09:00:00Z"
	case isID(t):
		return "must be a UUID"
	case err != nil && (readsText(t) || reflect.PointerTo(t).Implements(reflect.TypeFor[jsonv2.Unmarshaler]())):
		return err.Error()
	}
	name := jsonType(t)
	if name == "integer" || name == "array" || name == "object" {
		return "must be an " + name
	}
	return "must be a " + name
}

func readsText(t reflect.Type) bool {
	return reflect.PointerTo(t).Implements(reflect.TypeFor[stdencoding.TextUnmarshaler]())
}

func isID(t reflect.Type) bool {
	return t.Kind() == reflect.Array && t.ConvertibleTo(reflect.TypeFor[core.IssueID]())
}
