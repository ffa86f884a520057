package board

import (
	"encoding/json"
	"errors"
	"fmt"
	"hash/fnv"
	"maps"
	"math"
	"net/http"
	"net/url"
	"reflect"
	"slices"
	"strconv"
	"strings"

	"github.com/dustin/go-humanize"

	"github.com/paperclip/paperclip/api/internal/wire"
	"github.com/paperclip/paperclip/core"
)

// fingerprintPrefix starts the name of the fingerprint that comes with each field.
const fingerprintPrefix = "was:"

func (rc *requestContext) readForm(limit int64) error {
	rc.r.Body = http.MaxBytesReader(rc.w, rc.r.Body, limit)
	err := rc.r.ParseForm()
	if err == nil {
		err = rc.r.ParseMultipartForm(limit) // all in memory
	}
	if _, long := errors.AsType[*http.MaxBytesError](err); long {
		return core.Errorf(core.ErrInvalid, "this form may send at most %s", humanize.IBytes(uint64(limit)))
	} else if err != nil && !errors.Is(err, http.ErrNotMultipart) {
		return core.Errorf(core.ErrInvalid, "the form cannot be read: %v", err)
	}
	return nil
}

// formValues returns what was posted or, for a page, its parameters.
func (rc *requestContext) formValues() url.Values {
	if rc.r.Method == http.MethodPost {
		return rc.r.PostForm
	}
	return rc.r.URL.Query()
}

// nonEmptyValues returns the values that are not empty, with the line ends that browsers add taken out.
func nonEmptyValues(values []string) (out []string) {
	for _, value := range values {
		if value != "" {
			out = append(out, strings.ReplaceAll(value, "\r\n", "\n"))
		}
	}
	return out
}

// fingerprint returns a hash of a field's values as a page showed them.
func fingerprint(values []string) string {
	h := fnv.New64a()
	for _, value := range slices.Sorted(slices.Values(nonEmptyValues(values))) {
		fmt.Fprint(h, value, "\x00")
	}
	return strconv.FormatUint(h.Sum64(), 36)
}

// isEdited reports whether a form has a field with another value than its page showed.
func (rc *requestContext) isEdited(name string) bool {
	form := rc.formValues()
	return form.Has(name) && form.Get(fingerprintPrefix+name) != fingerprint(form[name])
}

// bindForm sets the fields of the struct that dst points to from the form's fields that have their
// JSON names, with dots between nested ones. Money is in dollars. Other names are ignored.
func (rc *requestContext) bindForm(dst any) error {
	return rc.bindIf(dst, func(string) bool { return true })
}

// bindEdits is bindForm for a patch. It skips the fields that the user did not change, so that
// saving a form never undoes a concurrent edit.
func (rc *requestContext) bindEdits(dst any) error { return rc.bindIf(dst, rc.isEdited) }

func (rc *requestContext) bindIf(dst any, isSelected func(name string) bool) error {
	form := rc.formValues()
	for _, name := range slices.Sorted(maps.Keys(form)) {
		if !isSelected(name) {
			continue
		}
		if to, ok := fieldAt(reflect.ValueOf(dst), strings.Split(name, ".")); ok {
			if err := setField(to, name, nonEmptyValues(form[name])); err != nil {
				return err
			}
		}
	}
	return nil
}

// formValue returns one field of the form, parsed as bindForm would.
func formValue[T any](rc *requestContext, name string) (value T, err error) {
	err = setField(reflect.ValueOf(&value).Elem(), name, nonEmptyValues(rc.formValues()[name]))
	return value, err
}

// checkLimit rejects a limit that is below the given minimum. The engine reads zero as no limit,
// which is the opposite of what the user intends.
func checkLimit[T core.Money | int](rc *requestContext, name string, least T) error {
	n, err := formValue[T](rc, name)
	if err == nil && n < least && rc.formText(name) != "" && rc.isEdited(name) {
		return core.Invalid(name, "must be at least %v, or empty for no limit", least)
	}
	return err
}

// formText returns one field of the form.
func (rc *requestContext) formText(name string) string {
	value, _ := formValue[string](rc, name) // any text is a string
	return value
}

// derefOrAllocate returns the value that at points to, allocating it if at is nil.
func derefOrAllocate(at reflect.Value) reflect.Value {
	if at.Kind() == reflect.Pointer && at.IsNil() {
		at.Set(reflect.New(at.Type().Elem()))
	}
	return reflect.Indirect(at)
}

func fieldAt(at reflect.Value, path []string) (reflect.Value, bool) {
	for _, key := range path {
		at = derefOrAllocate(at)
		if at.Kind() != reflect.Struct {
			return at, false
		}
		fields := wire.Fields(at.Type())
		i := slices.IndexFunc(fields, func(f wire.Field) bool { return f.Key == key })
		if i < 0 {
			return at, false
		}
		at = at.FieldByIndex(fields[i].Index)
	}
	return at, true
}

func setField(to reflect.Value, name string, values []string) error {
	to = derefOrAllocate(to)
	to.SetZero()
	list := to.Kind() == reflect.Slice && to.Type() != reflect.TypeFor[json.RawMessage]()
	if list {
		to.Set(reflect.MakeSlice(to.Type(), len(values), len(values)))
	}
	for i, value := range values {
		item := to
		if list {
			item = to.Index(i)
		}
		if err := parseField(value, item); err != nil {
			return core.Invalid(name, "%v", err)
		}
	}
	return nil
}

func parseField(value string, to reflect.Value) error {
	switch into := to.Addr().Interface().(type) {
	case *core.Money:
		dollars, err := strconv.ParseFloat(strings.TrimSpace(value), 64)
		*into = core.Dollars(dollars)
		if err != nil || math.IsNaN(dollars) || dollars < 0 || *into >= core.MaxMoney {
			return fmt.Errorf("must be an amount in dollars below %v, such as 12.50", core.MaxMoney)
		}
	case *json.RawMessage:
		value = strings.TrimSpace(value)
		if value != "" {
			if err := json.Unmarshal([]byte(value), into); err != nil {
				return fmt.Errorf("must be JSON: %w", err)
			}
		}
	default:
		if err := wire.Parse(value, to); err != nil {
			return errors.New(wire.ValidationMessage(to.Type(), err))
		}
	}
	return nil
}
