package wire

import (
	stdencoding "encoding"
	"errors"
	"net/url"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/paperclip/paperclip/core"
)

// Field is a member of a struct's JSON form.
type Field struct {
	reflect.StructField
	// Key is the member's name.
	Key string
	// Optional is true if the member is left out when it is zero.
	Optional bool
}

// Fields returns the members of a struct type. Of two with one name, the less deeply
// embedded counts.
func Fields(t reflect.Type) (fields []Field) {
	for level := []reflect.StructField{{Type: t}}; len(level) > 0; {
		var embedded []reflect.StructField
		for _, outer := range level {
			for f := range outer.Type.Fields() {
				f.Index = slices.Concat(outer.Index, f.Index)
				key, options, _ := strings.Cut(f.Tag.Get("json"), ",")
				switch {
				case key == "" && f.Anonymous:
					embedded = append(embedded, f)
				case key != "" && key != "-" && !slices.ContainsFunc(fields, func(other Field) bool { return other.Key == key }):
					fields = append(fields, Field{f, key, strings.Contains(options, "omit")})
				}
			}
		}
		level = embedded
	}
	return fields
}

// UnmarshalQuery sets the fields of the struct that v points to from the parameters
// that have their names. Lists are separated by commas, and an empty value is an absent
// one. Errors are a [core.ErrInvalid].
func UnmarshalQuery(query url.Values, fields []Field, v any) error {
	for _, f := range fields {
		values, to := query[f.Key], reflect.ValueOf(v).Elem().FieldByIndex(f.Index)
		if len(values) > 1 && to.Kind() != reflect.Slice {
			return core.Invalid(f.Key, "must be given once")
		}
		if value := strings.Join(values, ","); value != "" {
			if err := Parse(value, to); err != nil {
				return core.Invalid(f.Key, "%s", ValidationMessage(f.Type, err))
			}
		}
	}
	return nil
}

// Parse sets a value from its text.
func Parse(s string, to reflect.Value) error {
	if t, ok := reflect.TypeAssert[*time.Time](to.Addr()); ok && len(s) == len(time.DateOnly) {
		return t.UnmarshalText([]byte(s + "T00:00:00Z"))
	}
	if u, ok := reflect.TypeAssert[stdencoding.TextUnmarshaler](to.Addr()); ok {
		err := u.UnmarshalText([]byte(s))
		if err == nil && isID(to.Type()) && to.IsZero() {
			return errors.New("the nil UUID would select everything")
		}
		return err
	}
	switch to.Kind() {
	case reflect.Bool:
		b, err := strconv.ParseBool(s)
		to.SetBool(b)
		return err
	case reflect.Int, reflect.Int64:
		n, err := strconv.ParseInt(s, 10, to.Type().Bits())
		to.SetInt(n)
		return err
	case reflect.Slice:
		for item := range strings.SplitSeq(s, ",") {
			to.Set(reflect.Append(to, reflect.Zero(to.Type().Elem())))
			if err := Parse(strings.TrimSpace(item), to.Index(to.Len()-1)); err != nil {
				return err
			}
		}
	default:
		to.SetString(s)
	}
	return nil
}
