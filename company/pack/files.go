// Package pack reads and writes Agent Companies packages: directories of Markdown files that
// describe a company. It changes no company; see Engine.Import and Engine.Export for that.
//
// [Open], [ReadFS] and [ReadArchive] give a package's [Files], and [Parse] their meaning.
// Errors in a package are a core.ErrInvalid that names the file and, where it can, the line.
package pack

import (
	"encoding/base64"
	"encoding/json"
	"errors"
	"maps"
	"os"
	"path"
	"slices"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/unicode/norm"

	"github.com/paperclip/paperclip/core"
	"github.com/paperclip/paperclip/internal/relpath"
)

// Limits on a package. Sizes are in bytes.
const (
	MaxFiles    = 20_000
	MaxFileSize = 8 << 20
	MaxSize     = 64 << 20
)

// The files at the root of a package. Only the first is required.
const (
	CompanyFile  = "COMPANY.md"
	SettingsFile = ".paperclip.yaml"
)

// Files are a package's files by their relative paths, with forward slashes.
type Files map[string]File

// File is one file. In JSON it is a string, or {"encoding":"base64","data":...} if it is
// binary or executable.
type File struct {
	// Content may be any bytes.
	Content    string
	Executable bool
}

type encodedFile struct {
	Encoding   string `json:"encoding"`
	Data       string `json:"data"`
	Executable bool   `json:"executable,omitzero"`
}

// MarshalJSON implements [json.Marshaler].
func (f File) MarshalJSON() ([]byte, error) {
	if !f.Executable && isText(f.Content) {
		return json.Marshal(f.Content)
	}
	return json.Marshal(encodedFile{"base64", base64.StdEncoding.EncodeToString([]byte(f.Content)), f.Executable})
}

// UnmarshalJSON implements [json.Unmarshaler].
func (f *File) UnmarshalJSON(data []byte) error {
	*f = (File{})
	if json.Unmarshal(data, &f.Content) == nil {
		return nil
	}
	var in encodedFile
	if json.Unmarshal(data, &in) == nil && in.Encoding == "base64" {
		if content, err := base64.StdEncoding.DecodeString(in.Data); err == nil {
			*f = File{string(content), in.Executable}
			return nil
		}
	}
	return errors.New(`must be a string or {"encoding":"base64","data":...}`)
}

func isText(s string) bool { return utf8.ValidString(s) && !strings.Contains(s, "\x00") }

// Paths returns the paths in order.
func (files Files) Paths() []string { return slices.Sorted(maps.Keys(files)) }

func errInvalidPackage(format string, args ...any) error {
	return core.Errorf(core.ErrInvalid, format, args...).WithCode("invalid_package")
}

// isIgnored reports whether a path is a tool's or a person's own, and no part of a package.
func isIgnored(p string) bool {
	for name := range strings.SplitSeq(strings.ToLower(p), "/") {
		switch name {
		case ".git", ".claude", ".agents", ".codex", ".env", ".ds_store", "__macosx", "thumbs.db", "node_modules":
			return true
		}
		if strings.HasPrefix(name, "._") || strings.HasPrefix(name, ".env.") && name != ".env.example" {
			return true
		}
	}
	return false
}

// sizeCounter enforces a package's limits while it is read.
type sizeCounter struct{ files, size int64 }

func (t *sizeCounter) add(name string, size int64) error {
	t.files, t.size = t.files+1, t.size+size
	switch {
	case size > MaxFileSize || size < 0:
		return errInvalidPackage("%.200q: a file may have at most %d MiB", name, MaxFileSize>>20)
	case t.files > MaxFiles || t.size > MaxSize:
		return errInvalidPackage("a package may have at most %d files and %d MiB", MaxFiles, MaxSize>>20)
	}
	return nil
}

// Check returns an error if the files pass a limit, or a path could leave a directory.
func (files Files) Check() error {
	var t sizeCounter
	paths := files.Paths()
	for _, p := range paths {
		if err := t.add(p, int64(len(files[p].Content))); err != nil {
			return err
		}
	}
	if err := relpath.Check(paths...); err != nil {
		return errInvalidPackage("the path %v", err)
	}
	return nil
}

// cleanPath undoes how systems differ in writing a path. It leaves any .. for Check to reject.
func cleanPath(p string) string {
	return norm.NFC.String(strings.TrimPrefix(strings.ReplaceAll(p, `\`, "/"), "./"))
}

// trimRoot returns checked files, without those that are ignored and the directory that wraps them all.
func (files Files) trimRoot() (Files, error) {
	clean := make(Files, len(files))
	var roots []string
	for _, given := range files.Paths() {
		p := cleanPath(given)
		if isIgnored(p) {
			continue
		}
		if _, duplicate := clean[p]; duplicate {
			return nil, errInvalidPackage("%.200q is in the package twice", p)
		}
		clean[p] = files[given]
		if strings.EqualFold(path.Base(p), CompanyFile) && strings.Count(p, "/") <= 1 {
			roots = append(roots, path.Dir(p))
		}
	}
	switch err := clean.Check(); {
	case err != nil || slices.Contains(roots, "."):
		return clean, err
	case len(roots) == 0:
		return nil, errInvalidPackage("the package has no %s at its root", CompanyFile)
	case len(roots) > 1:
		return nil, errInvalidPackage("these are %d packages, such as %s and %s; choose one", len(roots), roots[0], roots[1])
	}
	inner := make(Files, len(clean))
	for _, p := range clean.Paths() {
		rest, ok := strings.CutPrefix(p, roots[0]+"/")
		if !ok {
			return nil, errInvalidPackage("%s is outside %s, the directory with %s", p, roots[0], CompanyFile)
		}
		inner[rest] = clean[p]
	}
	return inner, nil
}

// WriteDir writes the files into a directory, which it makes if needed. It replaces files of the
// same paths, and follows no link out of the directory.
func (files Files) WriteDir(dir string) (err error) {
	if err := files.Check(); err != nil {
		return err
	}
	if err := os.MkdirAll(dir, 0o750); err != nil {
		return err
	}
	root, err := os.OpenRoot(dir)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, root.Close()) }()
	for p, f := range files {
		mode := os.FileMode(0o644)
		if f.Executable {
			mode = 0o755
		}
		if err := root.MkdirAll(path.Dir(p), 0o755); err != nil {
			return err
		}
		if err := root.WriteFile(p, []byte(f.Content), mode); err != nil {
			return err
		}
	}
	return nil
}
