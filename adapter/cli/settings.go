package cli

import (
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"syscall"

	"github.com/paperclip/paperclip/adapter"
	"github.com/paperclip/paperclip/internal/relpath"
)

// maxInstructionsFile bounds the file of [Settings.InstructionsFilePath], in bytes.
const maxInstructionsFile = 1 << 20

// Settings are the configuration keys that every command-line runtime takes.
type Settings struct {
	adapter.Common
	// Command is the program. Empty means its usual name on PATH.
	Command string `json:"command,omitempty"`
	// Model is a model's name. Empty means the program's default.
	Model string `json:"model,omitempty"`
	// Cwd is an existing directory, by its absolute path, for work outside any project's
	// workspace. Empty means the agent's own workspace.
	Cwd string `json:"cwd,omitempty"`
	// ExtraArgs follow the adapter's own options.
	ExtraArgs []string `json:"extraArgs,omitempty"`
	// InstructionsFilePath names a file that is added to the agent's instructions on
	// every run. It may be relative to the working directory.
	InstructionsFilePath string `json:"instructionsFilePath,omitempty"`
}

func (s Settings) settings() Settings { return s }

const sharedProperties = `{
	"command": {"type": "string", "maxLength": 4096,
		"description": "The program. The default is its usual name on PATH."},
	"model": {"type": "string", "maxLength": 200, "pattern": "^([^-\\s]\\S*)?$",
		"description": "A model's name. The default is the program's."},
	"cwd": {"type": "string", "maxLength": 4096,
		"description": "The absolute path of an existing directory for work outside any project's workspace. The default is the agent's own."},
	"extraArgs": {"type": "array", "maxItems": 200, "items": {"type": "string", "maxLength": 65536},
		"description": "Arguments that follow the adapter's own. They are recorded, so put secrets in env."},
	"instructionsFilePath": {"type": "string", "maxLength": 4096,
		"description": "A file of at most 1 MiB that is added to the agent's instructions on every run."}
}`

// buildSchema returns the schema of Settings and further properties, which may replace its own.
func buildSchema(properties string) json.RawMessage {
	all := map[string]json.RawMessage{}
	for _, part := range []string{sharedProperties, cmp.Or(properties, "{}")} {
		if err := json.Unmarshal([]byte(part), &all); err != nil {
			panic(fmt.Errorf("cli: Runtime.Properties: %w", err))
		}
	}
	return fmt.Appendf(nil, `{"type":"object","additionalProperties":false,"properties":%s}`, adapter.JSON(all))
}

// checkInstructions reads the configured file, unless only a run knows where it is.
func (s Settings) checkInstructions() (err error) {
	if s.Cwd != "" || filepath.IsAbs(s.InstructionsFilePath) {
		_, err = s.loadInstructions(&adapter.Request{}, s.Cwd)
	}
	return err
}

// loadInstructions returns the request's, followed by the configured file if there is one.
func (s Settings) loadInstructions(req *adapter.Request, dir string) (string, error) {
	name := s.InstructionsFilePath
	if name == "" {
		return req.Instructions, nil
	}
	if !filepath.IsAbs(name) {
		name = filepath.Join(dir, name)
	}
	text, err := readInstructions(name, req, dir)
	if err != nil {
		return "", adapter.Fail(adapter.Launch, "cannot read adapterConfig.instructionsFilePath: %v", err)
	}
	return req.Instructions + "\n\n" + string(text), nil
}

// readInstructions reads a file on behalf of a confined agent, although the engine is not
// confined. So a symbolic link may not lead out of a directory that the agent can write, and no
// path may lead to the engine's files.
func readInstructions(name string, req *adapter.Request, dir string) ([]byte, error) {
	writable := []string{dir, req.Dirs.Home, req.Dirs.Workspace}
	for _, g := range req.Access.Grants {
		if g.Write {
			writable = append(writable, g.Path)
		}
	}
	slices.Sort(writable) // the outermost first
	base := filepath.Dir(name)
	if i := slices.IndexFunc(writable, func(dir string) bool { return relpath.Within(dir, name) && dir != name }); i >= 0 {
		base = writable[i]
	} else if actual, err := filepath.EvalSymlinks(name); err == nil {
		name, base = actual, filepath.Dir(actual)
	}
	actual, err := filepath.EvalSymlinks(name)
	if err != nil {
		return nil, err
	}
	containsFile := func(dir string) bool { return resolvedDirContains(dir, actual) }
	if slices.ContainsFunc(req.Access.Hidden, containsFile) && !slices.ContainsFunc([]string{req.Dirs.Home, req.Dirs.Workspace, req.Dirs.Project}, containsFile) {
		return nil, fmt.Errorf("%s is among the engine's own files", name)
	}
	root, err := os.OpenRoot(base)
	if err != nil {
		return nil, err
	}
	defer func() { _ = root.Close() }()
	rel, _ := filepath.Rel(base, name)
	f, err := root.OpenFile(rel, os.O_RDONLY|syscall.O_NONBLOCK, 0) // otherwise a pipe would block
	if err != nil {
		return nil, err
	}
	defer func() { _ = f.Close() }()
	if info, err := f.Stat(); err != nil || !info.Mode().IsRegular() || info.Size() > maxInstructionsFile {
		return nil, fmt.Errorf("%s must be a regular file of at most %d MiB", name, maxInstructionsFile>>20)
	}
	return io.ReadAll(io.LimitReader(f, maxInstructionsFile))
}

func resolvedDirContains(dir, actual string) bool {
	dir, err := filepath.EvalSymlinks(dir)
	return err == nil && relpath.Within(dir, actual)
}
