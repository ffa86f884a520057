package client

import (
	"encoding/json"
	"encoding/json/jsontext"
	jsonv2 "encoding/json/v2"
	"errors"
	"fmt"
	"net/url"
	"path"
	"reflect"
	"slices"
	"strings"
	"time"

	"github.com/paperclip/paperclip/api/internal/wire"
	"github.com/paperclip/paperclip/core"
)

// object is a small body or query that the engine has no type for.
type object = map[string]any

var (
	module       = path.Dir(reflect.TypeFor[core.Error]().PkgPath()) + "/"
	marshalers   = jsonv2.WithMarshalers(jsonv2.MarshalToFunc(writeSet))
	unmarshalers = jsonv2.JoinOptions(jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true),
		jsonv2.WithUnmarshalers(jsonv2.UnmarshalFunc(func(data []byte, raw *json.RawMessage) error {
			*raw = core.OrNil(slices.Clone(data))
			return nil
		})))
	// inPath are the fields without a JSON name that a route's path carries.
	inPath = []string{"CompanyID", "IssueID", "AgentID", "ApprovalID", "RoutineID"}
)

func decodeBody(data []byte, v any) error { return jsonv2.Unmarshal(data, v, unmarshalers) }

func encodeBody(v any) ([]byte, error) {
	data, err := jsonv2.Marshal(v, marshalers)
	if domainErr, ok := errors.AsType[*core.Error](err); ok {
		return nil, domainErr
	} else if err != nil {
		return nil, core.Errorf(core.ErrInvalid, "%v", err)
	}
	return data, nil
}

// writeSet writes those fields of one of the engine's structs that are set. Unlike
// omitzero, it takes a pointer to a zero id or time as set: that is how a patch clears.
func writeSet(enc *jsontext.Encoder, pointer any) error {
	if t, ok := pointer.(*time.Time); ok && t.IsZero() {
		return enc.WriteToken(jsontext.Null)
	}
	v := reflect.ValueOf(pointer).Elem()
	if _, own := pointer.(json.Marshaler); own || v.Kind() != reflect.Struct || !strings.HasPrefix(v.Type().PkgPath(), module) {
		return errors.ErrUnsupported
	}
	for _, f := range reflect.VisibleFields(v.Type()) {
		if f.Tag.Get("json") == "-" && !slices.Contains(inPath, f.Name) && !v.FieldByIndex(f.Index).IsZero() {
			return core.Invalid(f.Name, "cannot be sent over HTTP")
		}
	}
	set := object{}
	for _, f := range wire.Fields(v.Type()) {
		if field := v.FieldByIndex(f.Index); !field.IsZero() {
			set[f.Key] = field.Interface()
		}
	}
	return jsonv2.MarshalEncode(enc, set)
}

// encodeQuery returns the members of v's JSON form as parameters.
func encodeQuery(v any) (url.Values, error) {
	data, err := encodeBody(v)
	if err != nil {
		return nil, err
	}
	var members object
	dec := json.NewDecoder(strings.NewReader(string(data)))
	dec.UseNumber()
	err = dec.Decode(&members)
	query := url.Values{}
	for name, value := range members {
		items, isList := value.([]any)
		if !isList && value != nil {
			items = []any{value}
		}
		for _, item := range items {
			query.Add(name, fmt.Sprint(item))
		}
	}
	return query, err
}

func hasIdempotencyKey(in any) bool {
	v := reflect.Indirect(reflect.ValueOf(in))
	if v.Kind() != reflect.Struct {
		return false
	}
	key := v.FieldByName("IdempotencyKey")
	return key.IsValid() && !key.IsZero()
}
