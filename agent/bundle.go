package agent

import (
	"cmp"
	"embed"
	"io/fs"
	"slices"
	"strings"
	"sync"

	"github.com/paperclip/paperclip/adapter"
	"github.com/paperclip/paperclip/core"
	"github.com/paperclip/paperclip/internal/kernel"
	"github.com/paperclip/paperclip/internal/relpath"
)

// EntryFile is the name of [Agent.Instructions] in a bundle.
const EntryFile = "AGENTS.md"

// MaxFiles and MaxFilesSize bound the files beside [EntryFile]: their number, and their bytes together.
const (
	MaxFiles     = 50
	MaxFilesSize = 256 << 10
)

// File is one file of an agent's instructions.
type File struct {
	// Path is relative, with forward slashes.
	Path    string `json:"path" validate:"filled,name"`
	Content string `json:"content" validate:"prose"`
}

// Bundle is an agent's instructions as files: [EntryFile], and then the others by path.
type Bundle []File

//go:embed defaults
var defaultFiles embed.FS

var ceoBundle, workerBundle = loadDefaultBundle("defaults/ceo"), loadDefaultBundle("defaults/worker")

func loadDefaultBundle(dir string) func() Bundle {
	return sync.OnceValue(func() (b Bundle) {
		entries, _ := fs.ReadDir(defaultFiles, dir) // embedded, so it cannot fail
		for _, e := range entries {
			content, _ := defaultFiles.ReadFile(dir + "/" + e.Name())
			b = append(b, File{e.Name(), string(content)})
		}
		return b
	})
}

// DefaultInstructions reports whether a has no instructions of its own, here or in a
// file that its adapter reads, and so gets those for a CEO or a worker.
func (a Agent) DefaultInstructions() bool {
	if strings.TrimSpace(a.Instructions) != "" || len(a.Files) > 0 {
		return false
	}
	config, _ := adapter.Decode[struct {
		Path string `json:"instructionsFilePath"`
	}](a.AdapterConfig) // a key of another type names no file
	return config.Path == ""
}

// Bundle returns the instructions that a works by.
func (a Agent) Bundle() Bundle {
	switch {
	case !a.DefaultInstructions():
		return append(Bundle{{EntryFile, a.Instructions}}, a.Files...)
	case a.Role == CEO:
		return slices.Clone(ceoBundle())
	}
	return slices.Clone(workerBundle())
}

// Text joins the files, each under its name. A lone entry file needs none.
func (b Bundle) Text() string {
	if len(b) == 1 {
		return b[0].Content
	}
	var sections []string
	for _, f := range b {
		if content := strings.TrimSpace(strings.TrimPrefix(f.Content, "\ufeff")); content != "" {
			sections = append(sections, "# "+f.Path+"\n\n"+content+"\n")
		}
	}
	return strings.Join(sections, "\n")
}

// setBundle applies p's instruction fields to a. Editing one file of the default bundle copies the
// other default files into a.
func setBundle(c core.Changes, a *Agent, p Patch) error {
	kernel.Set(c, "instructions", &a.Instructions, p.Instructions)
	if p.Files == nil && len(p.PutFiles)+len(p.RemoveFiles) == 0 {
		return nil
	}
	b := a.Bundle()
	if p.Files != nil {
		b = append(Bundle{{EntryFile, a.Instructions}}, *p.Files...)
	}
	find := func(path string) int { return slices.IndexFunc(b, func(f File) bool { return f.Path == path }) }
	for _, path := range p.RemoveFiles {
		switch i := find(path); i {
		case -1:
			return core.Errorf(core.ErrNotFound, "the agent's instructions have no file %q", path)
		case 0:
			return core.Errorf(core.ErrRule, "%s is the entry file, and cannot be deleted", EntryFile)
		default:
			b = slices.Delete(b, i, i+1)
		}
	}
	for _, f := range p.PutFiles {
		if i := find(f.Path); i >= 0 {
			b[i] = f
		} else {
			b = append(b, f)
		}
	}
	if err := b.validate(); err != nil {
		return err
	}
	kernel.Set(c, "instructions", &a.Instructions, &b[0].Content)
	if files := slices.SortedFunc(slices.Values(b[1:]), func(x, y File) int { return cmp.Compare(x.Path, y.Path) }); !slices.Equal(files, a.Files) {
		c["instructionFiles"], a.Files = core.Change{}, files
	}
	return nil
}

func (b Bundle) validate() error {
	paths, size := make([]string, len(b)), -len(b[0].Content)
	for i, f := range b {
		paths[i], size = f.Path, size+len(f.Content)
	}
	if len(b)-1 > MaxFiles || size > MaxFilesSize {
		return core.Invalid("instructionFiles", "must be at most %d files and %d KiB beside %s", MaxFiles, MaxFilesSize>>10, EntryFile)
	}
	if err := relpath.Check(paths...); err != nil {
		return core.Invalid("instructionFiles", "has a bad path: %v", err)
	}
	return nil
}
