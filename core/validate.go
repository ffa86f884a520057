package core

import (
	"encoding/json"
	"errors"
	"fmt"
	"reflect"
	"regexp"
	"strings"
	"sync"
	"unicode"
	"unicode/utf8"

	"github.com/go-playground/validator/v10"

	"github.com/paperclip/paperclip/internal/tagalias"
)

// Limits on input. Lengths count characters.
const (
	// MaxName bounds names, keys and other short labels (validate tag "name").
	MaxName = 200
	// MaxTitle bounds titles (tag "title").
	MaxTitle = 500
	// MaxText bounds descriptions, comments and instructions (tag "prose").
	MaxText = 256 << 10
	// MaxJSON bounds free-form JSON objects, in bytes (tag "object").
	MaxJSON = 256 << 10
	// MaxJSONDepth bounds the nesting of free-form JSON objects.
	MaxJSONDepth = 32
)

var slugPattern = regexp.MustCompile(`^[a-z0-9][a-z0-9_-]{0,63}$`)

// customValidations are this module's validate tags, with the message of each.
var customValidations = map[string]struct {
	ok   func(reflect.Value) bool
	must string
}{
	"text":   {func(v reflect.Value) bool { return isText(v.String()) }, "must be UTF-8 text without NUL characters"},
	"line":   {func(v reflect.Value) bool { return !strings.ContainsFunc(v.String(), isLineBreak) }, "must be one line without control characters"},
	"filled": {func(v reflect.Value) bool { return strings.TrimSpace(v.String()) != "" }, "is required"},
	"slug":   {func(v reflect.Value) bool { return slugPattern.MatchString(v.String()) }, "must be 1 to 64 lower-case letters, digits, _ or -"},
	"object": {func(v reflect.Value) bool { return v.Len() == 0 || isObject(v.Bytes()) },
		fmt.Sprintf("must be a JSON object of at most %d KiB and %d levels", MaxJSON>>10, MaxJSONDepth)},
}

// structValidator only caches what it learns about types.
var structValidator = sync.OnceValue(func() *validator.Validate {
	v := validator.New(validator.WithRequiredStructEnabled())
	v.RegisterTagNameFunc(func(f reflect.StructField) string {
		if f.Anonymous {
			return embeddedMarker
		}
		if name, _, _ := strings.Cut(f.Tag.Get("json"), ","); name != "-" {
			return name
		}
		return ""
	})
	for tag, c := range customValidations {
		if err := v.RegisterValidation(tag, func(f validator.FieldLevel) bool { return c.ok(f.Field()) }); err != nil {
			panic(err)
		}
	}
	for alias, rule := range tagalias.Rules() {
		v.RegisterAlias(alias, rule)
	}
	v.RegisterAlias("name", fmt.Sprintf("max=%d,text,line", MaxName))
	v.RegisterAlias("title", fmt.Sprintf("max=%d,text,line", MaxTitle))
	v.RegisterAlias("prose", fmt.Sprintf("max=%d,text", MaxText))
	v.RegisterAlias("money", fmt.Sprintf("min=0,max=%d", MaxMoney))
	return v
})

// embeddedMarker stands in a field's path for an embedded struct, which JSON flattens.
const embeddedMarker = "~"

// Validate checks a struct against its validate tags. The error is an
// [ErrInvalid] that names each bad field.
func Validate(input any) error {
	err := structValidator().Struct(input)
	bad, ok := errors.AsType[validator.ValidationErrors](err)
	if !ok {
		return err
	}
	const most = 20
	var fields []FieldError
	for _, f := range bad[:min(len(bad), most)] {
		inside := strings.TrimPrefix(f.Namespace(), reflect.Indirect(reflect.ValueOf(input)).Type().Name())
		path := strings.FieldsFunc(inside, func(r rune) bool { return strings.ContainsRune(".[]"+embeddedMarker, r) })
		fields = append(fields, FieldError{Code: f.ActualTag(), Path: path, Message: validationMessage(f)})
	}
	return InvalidFields(fields...)
}

// Invalid returns an [ErrInvalid] for one field, whose path is given with dots.
func Invalid(field, format string, args ...any) *Error {
	return InvalidFields(FieldError{Code: "invalid", Path: strings.Split(field, "."), Message: fmt.Sprintf(format, args...)})
}

// InvalidFields returns an [ErrInvalid] for the given fields.
func InvalidFields(fields ...FieldError) *Error {
	parts := make([]string, len(fields))
	for i, f := range fields {
		parts[i] = strings.Join(f.Path, ".") + " " + f.Message
	}
	return &Error{Kind: ErrInvalid, Message: strings.Join(parts, "; "), Fields: fields}
}

func validationMessage(f validator.FieldError) string {
	if c, ok := customValidations[f.ActualTag()]; ok {
		return c.must
	}
	limit := f.Param()
	switch {
	case f.Tag() == "money":
		return "must be between 0 and " + MaxMoney.String()
	case f.Kind() == reflect.String:
		limit += " characters"
	case f.Kind() == reflect.Slice, f.Kind() == reflect.Map:
		limit += " items"
	}
	switch f.ActualTag() {
	case "required":
		return "is required"
	case "max":
		return "must be at most " + limit
	case "min":
		return "must be at least " + limit
	case "oneof":
		return "must be one of: " + strings.ReplaceAll(f.Param(), " ", ", ")
	case "unique":
		return "must not repeat an item"
	default:
		return strings.TrimSpace("must be a valid " + f.ActualTag() + " " + f.Param())
	}
}

func isText(s string) bool { return utf8.ValidString(s) && !strings.Contains(s, "\x00") }

func isLineBreak(r rune) bool {
	return r != '\t' && unicode.In(r, unicode.Cc, unicode.Zl, unicode.Zp)
}

func isObject(raw []byte) bool {
	if string(raw) == "null" {
		return true
	}
	var object map[string]any
	return len(raw) <= MaxJSON && utf8.Valid(raw) && json.Unmarshal(raw, &object) == nil && isWithinDepth(object, MaxJSONDepth)
}

func isWithinDepth(v any, levels int) bool {
	switch v := v.(type) {
	case map[string]any:
		for _, child := range v {
			if !isWithinDepth(child, levels-1) {
				return false
			}
		}
		return levels > 0
	case []any:
		for _, child := range v {
			if !isWithinDepth(child, levels-1) {
				return false
			}
		}
		return levels > 0
	}
	return true
}
