package endpoint

import (
	"bytes"
	"cmp"
	"encoding/json/jsontext"
	"io"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"syscall"

	"github.com/paperclip/paperclip/internal/relpath"
)

const (
	originEnv  = "env"
	originArgs = "the arguments"
	// maxFileBytes bounds the settings files of one run together.
	maxFileBytes = 8 << 20
	// unreadable names the setting that stands for what exceeds maxFileBytes.
	unreadable = "more than 8 MiB of settings"
)

// collectSettings returns the agent's variables, and the settings in its arguments and files.
func (r Rules) collectSettings(a Agent) []setting {
	var settings []setting
	for _, name := range slices.Sorted(maps.Keys(a.Configured)) {
		settings = append(settings, setting{originEnv, name, a.Configured[name]})
	}
	for _, name := range r.Variables {
		settings = append(settings, parseSettings(name, []byte(a.Configured[name]))...)
	}
	var paths []string
	for i, arg := range a.Args {
		option, value, hasValue := strings.Cut(arg, "=")
		if !strings.HasPrefix(option, "-") {
			settings = append(settings, parseSettings(originArgs, []byte(arg))...)
			continue
		}
		if !strings.HasPrefix(option, "--") && len(option) > 2 { // as in -cname=value
			settings = append(settings, parseSettings(originArgs, []byte(arg[2:]))...)
		}
		settings = append(settings, parseSettings(originArgs, []byte(value))...)
		if !hasValue && i+1 < len(a.Args) {
			value = a.Args[i+1]
		}
		settings = append(settings, setting{originArgs, option, cmp.Or(value, "true")})
		if slices.Contains(r.FileOptions, option) {
			paths = append(paths, resolvePath(a.Dir, value))
		}
	}
	for _, pattern := range r.Files {
		paths = append(paths, findFiles(pattern, a.Dir, a.Env)...)
	}
	for _, pattern := range r.RelocatedFiles {
		paths = append(paths, findFiles(pattern, a.Dir, a.Configured)...)
	}
	remaining := maxFileBytes
	for _, path := range paths {
		content := readPrefix(path, remaining+1)
		remaining -= len(content)
		if remaining < 0 {
			return append(settings, setting{path, unreadable, "true"})
		}
		settings = append(settings, parseSettings(path, content)...)
	}
	return settings
}

func resolvePath(dir, path string) string {
	if filepath.IsAbs(path) {
		return path
	}
	return filepath.Join(dir, path)
}

// findFiles returns the paths that match one of [Rules.Files].
func findFiles(pattern, workDir string, env map[string]string) (paths []string) {
	dirs := []string{workDir}
	if variable, ok := strings.CutPrefix(pattern, "$"); ok {
		variable, pattern, _ = strings.Cut(variable, "/")
		if env[variable] == "" {
			return nil
		}
		dirs = []string{resolvePath(workDir, env[variable])}
		if pattern == "" {
			return dirs
		}
	} else {
		hostHome, _ := os.UserHomeDir() // the settings there and above are the host's own
		for dir := filepath.Dir(workDir); dir != dirs[len(dirs)-1] && !relpath.Within(dir, hostHome); dir = filepath.Dir(dir) {
			dirs = append(dirs, dir)
		}
	}
	for _, dir := range dirs {
		names, _ := fs.Glob(os.DirFS(dir), pattern)
		for _, name := range names {
			paths = append(paths, filepath.Join(dir, name))
		}
	}
	return paths
}

// readPrefix returns up to limit bytes of a file, or nothing if the program cannot read it either.
func readPrefix(path string, limit int) []byte {
	f, err := os.OpenFile(path, os.O_RDONLY|syscall.O_NONBLOCK, 0) // otherwise a pipe would block
	if err != nil {
		return nil
	}
	defer func() { _ = f.Close() }()
	if info, err := f.Stat(); err != nil || !info.Mode().IsRegular() {
		return nil
	}
	content, _ := io.ReadAll(io.LimitReader(f, int64(limit)))
	return content
}

var (
	commentLine = regexp.MustCompile(`(?m)^\s*(#|//).*$`)
	// assignment matches a name and the start of its value in TOML, YAML, dotenv, JSON with
	// comments and JavaScript. It matches a TOML table's header too.
	assignment = regexp.MustCompile(`(?m)^\[+([\w."-]+)\]|([\w.-]+)["']?[ \t]*[:=][ \t]*["']?(\{env|\{file|[^\s"',{}]*)`)
)

// parseSettings returns the settings in content, which need not be JSON.
func parseSettings(origin string, content []byte) (settings []setting) {
	if value := jsontext.Value(content); value.Kind() == '{' && value.IsValid() {
		return parseJSON(origin, content)
	}
	table := ""
	for _, match := range assignment.FindAllSubmatch(commentLine.ReplaceAll(content, nil), -1) {
		if match[1] != nil {
			table = string(match[1][:min(len(match[1]), 200)]) + "."
		} else {
			settings = append(settings, setting{origin, table + string(match[2]), string(match[3])})
		}
	}
	return settings
}

// parseJSON returns the strings and numbers in content, which is valid, by their own names.
func parseJSON(origin string, content []byte) (settings []setting) {
	decoder := jsontext.NewDecoder(bytes.NewReader(content))
	for decoder.PeekKind() != 0 {
		parent, length := decoder.StackIndex(decoder.StackDepth())
		token, _ := decoder.ReadToken()
		if parent != '{' || length%2 == 1 || token.Kind() != '"' {
			continue
		}
		switch name := token.String(); {
		case unrelatedName.MatchString(name + "."):
			_ = decoder.SkipValue()
		case decoder.PeekKind() == '"' || decoder.PeekKind() == '0':
			token, _ = decoder.ReadToken()
			settings = append(settings, setting{origin, name, token.String()})
		}
	}
	return settings
}
