// Package frontmatter reads and edits Markdown files that open with a block of YAML.
package frontmatter

import (
	"errors"
	"fmt"
	"regexp"
	"strings"
	"unicode/utf8"

	"go.yaml.in/yaml/v3"
)

// MaxHead bounds the front matter, in bytes.
const MaxHead = 64 << 10

var (
	openingFence = regexp.MustCompile(`\A\s*---[ \t]*(\n|\z)`)
	closingFence = regexp.MustCompile(`(?m)^(---|\.\.\.)[ \t]*$\n?`)
	lineEnds     = strings.NewReplacer("\r\n", "\n", "\r", "\n")
)

// Document is a parsed file, without a byte-order mark and with LF line ends.
type Document struct {
	// Body is what follows the front matter, or all of a file that has none.
	Body string

	fields *yaml.Node
	// head is the front matter as it was written, fences included. An edit empties it.
	head string
}

// Parse reads a file. Errors, here and from [Document.Decode], name the file's line.
func Parse(file string) (*Document, error) {
	file = lineEnds.Replace(strings.TrimPrefix(file, "\ufeff"))
	line := 0
	for s := range strings.Lines(file) {
		line++
		if !utf8.ValidString(s) || strings.Contains(s, "\x00") {
			return nil, fmt.Errorf("line %d: the text is not UTF-8; save the file in that encoding", line)
		}
	}
	d := &Document{Body: file, fields: &yaml.Node{Kind: yaml.MappingNode}}
	open := openingFence.FindString(file)
	if open == "" {
		return d, nil
	}
	rest, first := file[len(open):], strings.Count(strings.TrimSuffix(open, "\n"), "\n")+1
	end := closingFence.FindStringIndex(rest)
	switch {
	case end == nil:
		return nil, fmt.Errorf("line %d: the front matter has no closing ---", first)
	case end[0] > MaxHead:
		return nil, fmt.Errorf("line %d: the front matter must be at most %d KiB", first, MaxHead>>10)
	}
	d.head, d.Body = "---\n"+rest[:end[0]]+"---\n", rest[end[1]:]
	var root yaml.Node
	if err := yaml.Unmarshal([]byte(strings.Repeat("\n", first)+rest[:end[0]]), &root); err != nil { // padded, so that lines count as in the file
		return nil, simplifyError(err)
	}
	if len(root.Content) > 0 {
		d.fields = root.Content[0]
		if d.fields.Kind != yaml.MappingNode {
			return nil, fmt.Errorf(`line %d: the front matter must be "key: value" lines`, d.fields.Line)
		}
	}
	return d, nil
}

// simplifyError returns an error of the YAML library on one line and without its name.
func simplifyError(err error) error {
	if typeErr, ok := errors.AsType[*yaml.TypeError](err); ok {
		return errors.New(typeErr.Errors[0])
	} else if err != nil {
		return errors.New(strings.TrimPrefix(err.Error(), "yaml: "))
	}
	return nil
}

// Decode reads the front matter into a struct with yaml tags. Unknown keys are skipped.
// A folded string ends in a newline, as YAML has it.
func (d *Document) Decode(into any) error { return simplifyError(d.fields.Decode(into)) }

// Set sets a top-level key to a string. Other keys and comments stay.
func (d *Document) Set(key, value string) {
	var k, v yaml.Node
	k.SetString(key)
	v.SetString(value)
	d.head = ""
	for i := 0; i < len(d.fields.Content); i += 2 {
		if d.fields.Content[i].Value == key {
			v.Anchor, d.fields.Content[i+1] = d.fields.Content[i+1].Anchor, &v
			return
		}
	}
	d.fields.Content = append(d.fields.Content, &k, &v)
}

// Text returns the file. Front matter that was not edited is as it was written.
func (d *Document) Text() (string, error) {
	if d.head != "" || len(d.fields.Content) == 0 {
		return d.head + d.Body, nil
	}
	head, err := yaml.Marshal(d.fields)
	return "---\n" + string(head) + "---\n" + d.Body, simplifyError(err)
}
