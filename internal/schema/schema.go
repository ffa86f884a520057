// Package schema checks JSON against JSON Schemas from adapters and plugins.
package schema

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/url"
	"strings"
	"sync"

	"github.com/santhosh-tekuri/jsonschema/v5"

	"github.com/paperclip/paperclip/core"
	"github.com/paperclip/paperclip/internal/text"
)

// maxCompiled is how many schemas are kept compiled.
const maxCompiled = 4096

var (
	mu       sync.Mutex
	compiled = map[string]*jsonschema.Schema{}
)

// Compile compiles a schema, once, with its annotations. It may not refer to other documents.
func Compile(source json.RawMessage) (*jsonschema.Schema, error) {
	mu.Lock()
	defer mu.Unlock()
	if s := compiled[string(source)]; s != nil {
		return s, nil
	}
	const self = "schema:///self"
	c := jsonschema.NewCompiler()
	c.ExtractAnnotations = true
	c.LoadURL = func(url string) (io.ReadCloser, error) { return nil, fmt.Errorf("may not refer to %s", url) }
	if err := c.AddResource(self, bytes.NewReader(source)); err != nil {
		return nil, err
	}
	s, err := c.Compile(self)
	if err != nil {
		return nil, err
	}
	if len(compiled) == maxCompiled {
		clear(compiled)
	}
	compiled[string(source)] = s
	return s, nil
}

// Check checks the value of the named field against a schema, which accepts anything if it is
// nil. Its errors are [core.ErrInvalid], and name the invalid member.
func Check(field string, source, value json.RawMessage) error {
	if core.OrNil(source) == nil {
		return nil
	}
	var doc any
	s, err := Compile(source)
	if err == nil {
		err = json.Unmarshal(value, &doc)
	}
	if err == nil {
		err = s.Validate(doc)
	}
	if validationErr, ok := errors.AsType[*jsonschema.ValidationError](err); ok {
		for len(validationErr.Causes) > 0 {
			validationErr = validationErr.Causes[0]
		}
		path, _ := url.PathUnescape(validationErr.InstanceLocation) // the library escaped it
		field, err = field+strings.NewReplacer("/", ".", "~1", "/", "~0", "~").Replace(path), errors.New(validationErr.Message)
	}
	if err != nil {
		return core.Invalid(text.Truncate(field, 200), "is not valid: %s", text.Truncate(err.Error(), 1000))
	}
	return nil
}
