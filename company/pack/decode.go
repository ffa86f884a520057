package pack

import (
	"cmp"
	"encoding"
	"encoding/json"
	"errors"
	"fmt"
	"reflect"
	"strings"
	"sync"

	"go.yaml.in/yaml/v3"

	"github.com/paperclip/paperclip/core"
)

// Limits on one file's YAML, with its aliases expanded.
const (
	maxDepth = 40
	// maxGrowth is how many bytes aliases may add.
	maxGrowth = 1 << 20
)

// field is a key of a struct.
type field struct {
	key, location string
	index         []int
}

var fieldCache sync.Map

// getFields returns a struct's keys, by their folded names.
func getFields(t reflect.Type) map[string]field {
	if known, ok := fieldCache.Load(t); ok {
		return known.(map[string]field)
	}
	fields := map[string]field{}
	for _, f := range reflect.VisibleFields(t) {
		if key, _, _ := strings.Cut(f.Tag.Get("json"), ","); key != "" && key != "-" {
			fields[normalizeKey(key)] = field{key, f.Tag.Get("pack"), f.Index}
		}
	}
	fieldCache.Store(t, fields)
	return fields
}

var separators = strings.NewReplacer("_", "", "-", "")

// normalizeKey makes reportsTo, ReportsTo and reports_to one key.
func normalizeKey(key string) string { return separators.Replace(strings.ToLower(key)) }

// decoder reads one file's YAML into structs, by their JSON names.
type decoder struct {
	path  string
	notes *Notes
	// positions holds the file and line of each key, by its field's address.
	positions map[any]string
}

func (d decoder) errorAt(n *yaml.Node, format string, args ...any) error {
	return errInvalidPackage("%s: line %d: %s", d.path, n.Line, fmt.Sprintf(format, args...))
}

// expandAliases replaces YAML aliases with their targets, and rejects duplicate, non-scalar and
// merge keys. remainingBytes bounds the expanded size.
func (d decoder) expandAliases(n *yaml.Node, depth int, remainingBytes *int) error {
	*remainingBytes -= 1 + len(n.Value)
	if *remainingBytes < 0 || depth > maxDepth {
		return d.errorAt(n, "the YAML is nested too deeply (over %d levels), or its aliases expand too far (by over %d bytes)", maxDepth, maxGrowth)
	}
	seen := map[string]bool{}
	for i, child := range n.Content {
		n.Content[i] = cmp.Or(child.Alias, child)
		if key := n.Content[i]; n.Kind == yaml.MappingNode && i%2 == 0 {
			if key.Kind != yaml.ScalarNode || key.Tag == "!!merge" {
				return d.errorAt(child, "a key must be plain text; merge keys are not supported")
			}
			if seen[key.Value] {
				return d.errorAt(child, "%.80q is given twice", key.Value)
			}
			seen[key.Value] = true
		}
		if err := d.expandAliases(n.Content[i], depth+1, remainingBytes); err != nil {
			return err
		}
	}
	return nil
}

// toJSONValue returns what a node is in JSON. Dates and the like stay text.
func toJSONValue(n *yaml.Node) any {
	switch n.Kind {
	case yaml.MappingNode:
		object := map[string]any{}
		for i := 0; i < len(n.Content); i += 2 {
			object[n.Content[i].Value] = toJSONValue(n.Content[i+1])
		}
		return object
	case yaml.SequenceNode:
		list := make([]any, len(n.Content))
		for i, item := range n.Content {
			list[i] = toJSONValue(item)
		}
		return list
	}
	switch tag := n.ShortTag(); {
	case tag == "!!null":
		return nil
	case tag == "!!bool":
		return strings.EqualFold(n.Value, "true")
	case (tag == "!!int" || tag == "!!float") && json.Valid([]byte(n.Value)):
		return json.Number(n.Value)
	}
	return n.Value
}

func toRawJSON(n *yaml.Node) json.RawMessage {
	raw, _ := json.Marshal(toJSONValue(n)) // such values always encode
	return raw
}

// decodeObject reads a mapping into a struct. Front matter gives extra, which then gets the keys
// that have no field there; otherwise those are noted.
func (d decoder) decodeObject(name string, n *yaml.Node, v reflect.Value, extra map[string]json.RawMessage) error {
	if n.Kind != yaml.MappingNode {
		return d.errorAt(n, `%s must be "key: value" lines`, name)
	}
	fields, seen := getFields(v.Type()), map[string]bool{}
	for i := 0; i < len(n.Content); i += 2 {
		key, value := n.Content[i], n.Content[i+1]
		f, known := fields[normalizeKey(key.Value)]
		switch {
		case extra != nil && f.location == "":
			extra[key.Value] = toRawJSON(value)
		case !known && value.ShortTag() != "!!null":
			d.notes.Add(NoteOmission, d.path, "the setting %.80q is not one that this engine has", key.Value)
		case !known:
		case seen[f.key]:
			return d.errorAt(key, "%s is given twice", f.key)
		default:
			into := v.FieldByIndex(f.index)
			seen[f.key], d.positions[into.Addr().Interface()] = true, fmt.Sprintf("%s: line %d", d.path, key.Line)
			if err := d.decodeValue(f.key, value, into); err != nil {
				return err
			}
		}
	}
	return nil
}

func (d decoder) decodeValue(name string, n *yaml.Node, v reflect.Value) (err error) {
	if n.ShortTag() == "!!null" {
		return nil
	}
	switch into := v.Addr().Interface().(type) {
	case *yaml.Node:
		*into = *n
		return nil
	case *core.Money:
		err = into.UnmarshalJSON([]byte(n.Value)) // in quotes or not
	case json.Unmarshaler:
		err = into.UnmarshalJSON(toRawJSON(n))
	case encoding.TextUnmarshaler:
		err = into.UnmarshalText([]byte(strings.ToLower(n.Value)))
		if n.Kind != yaml.ScalarNode {
			err = errors.New("must be one word")
		}
	default:
		return d.decodeByKind(name, n, v)
	}
	if err != nil {
		return d.errorAt(n, "%s %v", name, err)
	}
	return nil
}

func (d decoder) decodeByKind(name string, n *yaml.Node, v reflect.Value) (err error) {
	switch t := v.Type(); v.Kind() {
	case reflect.Pointer:
		v.Set(reflect.New(t.Elem()))
		return d.decodeValue(name, n, v.Elem())
	case reflect.Struct:
		return d.decodeObject(name, n, v, nil)
	case reflect.Map:
		if n.Kind != yaml.MappingNode {
			return d.errorAt(n, `%s must be "key: value" lines`, name)
		}
		v.Set(reflect.MakeMap(t))
		for i := 0; i < len(n.Content) && err == nil; i += 2 {
			item := reflect.New(t.Elem()).Elem()
			err = d.decodeValue(n.Content[i].Value, n.Content[i+1], item)
			if t.Elem().Kind() == reflect.Struct || !item.IsZero() {
				v.SetMapIndex(reflect.ValueOf(n.Content[i].Value), item)
			}
		}
	case reflect.Slice:
		items := n.Content
		if n.Kind != yaml.SequenceNode { // one item needs no list
			items = []*yaml.Node{n}
		}
		v.Set(reflect.MakeSlice(t, len(items), len(items)))
		for i := 0; i < len(items) && err == nil; i++ {
			err = d.decodeValue(name, items[i], v.Index(i))
		}
	case reflect.String:
		if n.Kind != yaml.ScalarNode {
			return d.errorAt(n, "%s must be text; put it in quotes if it has a colon or a bracket", name)
		}
		v.SetString(strings.TrimSpace(n.Value))
		if t.PkgPath() != "" { // a status, a role or the like
			v.SetString(strings.ToLower(v.String()))
		}
	case reflect.Bool:
		if (&yaml.Node{Kind: n.Kind, Value: strings.ToLower(n.Value)}).Decode(v.Addr().Interface()) != nil {
			return d.errorAt(n, "%s must be true or false", name)
		}
	default:
		if json.Unmarshal([]byte(n.Value), v.Addr().Interface()) != nil {
			return d.errorAt(n, "%s must be a whole number", name)
		}
	}
	return err
}
