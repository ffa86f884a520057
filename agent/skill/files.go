package skill

import (
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"unicode"

	"golang.org/x/text/unicode/norm"

	"github.com/paperclip/paperclip/adapter"
	"github.com/paperclip/paperclip/core"
	"github.com/paperclip/paperclip/internal/frontmatter"
	"github.com/paperclip/paperclip/internal/relpath"
	"github.com/paperclip/paperclip/internal/text"
)

// frontMatter is what the engine reads of the front matter of a SKILL.md.
type frontMatter struct {
	Name        string `yaml:"name" json:"name" validate:"name"`
	Description string `yaml:"description" json:"description" validate:"max=4096,text"`
	License     string `yaml:"license" json:"license" validate:"max=4096,text"`
}

func parseFrontMatter(markdown string) (doc *frontmatter.Document, h frontMatter, err error) {
	if doc, err = frontmatter.Parse(markdown); err == nil {
		err = doc.Decode(&h)
	}
	h = (frontMatter{strings.TrimSpace(h.Name), strings.TrimSpace(h.Description), strings.TrimSpace(h.License)})
	if err == nil {
		err = core.Validate(h)
	}
	if err != nil {
		return nil, h, core.Invalid("markdown", "is not a valid %s: %v", EntryFile, err)
	}
	return doc, h, nil
}

// slugify returns the words of a name in lower case and without accents, joined by dashes.
func slugify(name string) string {
	return text.Slug(strings.Map(func(r rune) rune {
		if unicode.IsMark(r) {
			return -1
		}
		return r
	}, norm.NFD.String(name)), "")
}

var namePattern = regexp.MustCompile(`^[a-z0-9-]{1,64}$`)

func checkName(name string) error {
	if _, err := core.ParseID[ID](name); err == nil || !namePattern.MatchString(name) {
		return core.Invalid("slug", "must be 1 to 64 letters from a to z, digits or dashes, and not a UUID; it defaults to the skill's name")
	}
	if err := relpath.Check(name); err != nil {
		return core.Invalid("slug", "is not a valid directory name: %v", err)
	}
	return nil
}

func findFile(files []File, path string) int {
	return slices.IndexFunc(files, func(f File) bool { return f.Path == path })
}

// applyFileEdits returns files with p's removals and puts.
func applyFileEdits(files []File, p Patch) ([]File, error) {
	for _, path := range p.Remove {
		n, fileSet := len(files), strings.TrimSuffix(path, "/")+"/"
		files = slices.DeleteFunc(files, func(f File) bool { return f.Path == path || strings.HasPrefix(f.Path, fileSet) })
		if len(files) == n {
			return nil, core.Errorf(core.ErrNotFound, "path: the skill has no file %.200q", path)
		}
	}
	return append(slices.DeleteFunc(files, func(f File) bool { return findFile(p.Put, f.Path) >= 0 }), p.Put...), nil
}

// packFiles validates a skill's files and returns them as they are stored and written to disk,
// with the name and description in the front matter. It updates sk to describe them. An empty
// description is taken from the front matter.
func (sk *Skill) packFiles(files []File, description string) ([]adapter.File, error) {
	paths, size := make([]string, len(files)), 0
	for i, f := range files {
		paths[i], size = f.Path, size+len(f.Content)
	}
	if len(files) > MaxFiles || size > MaxSize {
		return nil, core.Invalid("files", "must be at most %d files and %d MiB", MaxFiles, MaxSize>>20)
	}
	if err := relpath.Check(paths...); err != nil {
		return nil, core.Invalid("files", "has a bad path: %v", err)
	}
	at := findFile(files, EntryFile)
	if at < 0 {
		return nil, core.Errorf(core.ErrRule, "a skill must keep its %s", EntryFile)
	}
	doc, h, err := parseFrontMatter(files[at].Content)
	if err != nil {
		return nil, err
	}
	sk.Description, sk.License = cmp.Or(strings.TrimSpace(description), h.Description, sk.Description, sk.Title), cmp.Or(sk.License, h.License)
	if h.Name != sk.Name {
		doc.Set("name", sk.Name)
	}
	if h.Description != sk.Description {
		doc.Set("description", sk.Description)
	}
	markdown, err := doc.Text()
	others := slices.Concat(files[:at], files[at+1:])
	slices.SortFunc(others, func(a, b File) int { return cmp.Compare(a.Path, b.Path) })
	var packed []adapter.File
	sum := sha256.New()
	sk.Inventory = nil
	for _, f := range append([]File{{Path: EntryFile, Content: markdown}}, others...) {
		content := []byte(f.Content)
		packed = append(packed, adapter.File{Path: f.Path, Content: content, Executable: f.Executable})
		sk.Inventory = append(sk.Inventory, Entry{f.Path, len(content), f.Executable})
		sum.Write(fmt.Appendf(nil, "%q %d %t\n", f.Path, len(content), f.Executable))
		sum.Write(content)
	}
	sk.Digest = hex.EncodeToString(sum.Sum(nil)[:16])
	return packed, err
}

// getQuotaUsage returns what sk adds to its company's skill count and size.
func (sk Skill) getQuotaUsage() (count, size int) {
	if sk.BuiltIn || sk.ID.IsZero() {
		return 0, 0
	}
	for _, e := range sk.Inventory {
		size += e.Size
	}
	return 1, size
}

var fullHash = regexp.MustCompile(`^(?i)([0-9a-f]{40}|[0-9a-f]{64})$`)

func (s Source) isPinned() bool {
	return fullHash.MatchString(s.Commit) || fullHash.MatchString(s.SHA256)
}
