// Package login shares the host's login files with agents.
//
// A refresh token can be redeemed once, and each program saves the next one in its own way. So
// an agent never gets the host's file, only a copy in its home, and the engine synchronizes the
// two: refreshed tokens go from the copy to the host's file, and every change of the host's
// file goes to the copies.
package login

import (
	"cmp"
	"encoding/json/jsontext"
	"encoding/json/v2"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"syscall"
	"time"
)

// maxFileSize bounds a login file, in bytes.
const maxFileSize = 1 << 20

// File describes a program's login file.
type File struct {
	// Source is the absolute path of the host's file.
	Source string
	// Name is the path of the copy in the agent's home, with forward slashes.
	Name string
	// Member, if not empty, is the only member of the file's JSON object that is lent.
	Member string
	// Provider, if not empty, is the member whose tokens the run uses, in a file that has several.
	Provider string
	// RefreshMargin is how long before a token's expiry the program refreshes it.
	RefreshMargin time.Duration
}

// Claude returns Claude Code's file, without the tokens of the host's MCP servers.
func Claude() File {
	f := newFile(cmp.Or(os.Getenv("CLAUDE_SECURESTORAGE_CONFIG_DIR"), os.Getenv("CLAUDE_CONFIG_DIR")), ".claude", ".credentials.json", 5*time.Minute)
	f.Member = "claudeAiOauth"
	return f
}

// Codex returns the Codex CLI's file. dir, if not empty, replaces the host's CODEX_HOME.
func Codex(dir string) File {
	return newFile(cmp.Or(dir, os.Getenv("CODEX_HOME")), ".codex", "auth.json", 5*time.Minute)
}

// Gemini returns the Gemini CLI's file. dir, if not empty, replaces the host's GEMINI_CLI_HOME.
func Gemini(dir string) File {
	return newFile(cmp.Or(dir, os.Getenv("GEMINI_CLI_HOME")), ".", ".gemini/oauth_creds.json", 5*time.Minute)
}

// OpenCode returns OpenCode's file.
func OpenCode() File {
	return newFile(os.Getenv("XDG_DATA_HOME"), ".local/share", "opencode/auth.json", 0)
}

// Pi returns Pi's file.
func Pi() File { return newFile(os.Getenv("PI_CODING_AGENT_DIR"), ".pi/agent", "auth.json", 0) }

// Hermes returns Hermes's file.
func Hermes() File { return newFile(os.Getenv("HERMES_HOME"), ".hermes", "auth.json", 2*time.Minute) }

// Cursor returns Cursor's file.
func Cursor() File { return newFile(os.Getenv("XDG_CONFIG_HOME"), ".config", "cursor/auth.json", 0) }

// newFile describes name in hostDir or, if that is empty, in defaultDir under the host's home.
func newFile(hostDir, defaultDir, name string, margin time.Duration) File {
	home, _ := os.UserHomeDir() // without one, Source is relative and nothing is lent
	return File{
		Source:        filepath.Join(cmp.Or(hostDir, filepath.Join(home, defaultDir)), name),
		Name:          filepath.ToSlash(filepath.Join(defaultDir, name)),
		RefreshMargin: margin,
	}
}

// selectMember returns the part of the host's content that is lent, or nil if it has none.
func (f File) selectMember(content []byte) []byte {
	if f.Member == "" {
		return content
	}
	var members map[string]jsontext.Value
	if json.Unmarshal(content, &members) != nil || members[f.Member] == nil {
		return nil
	}
	return fmt.Appendf(nil, "{%q:%s}", f.Member, members[f.Member])
}

// readFile reads a regular file in root. It does not block on a pipe.
func readFile(root *os.Root, name string) ([]byte, error) {
	f, err := root.OpenFile(name, os.O_RDONLY|syscall.O_NONBLOCK, 0)
	if err != nil {
		return nil, err
	}
	content, err := readOpenFile(f)
	return content, errors.Join(err, f.Close())
}

func readOpenFile(f *os.File) ([]byte, error) {
	info, err := f.Stat()
	if err != nil {
		return nil, err
	}
	if !info.Mode().IsRegular() || info.Size() > maxFileSize {
		return nil, fmt.Errorf("%s is not a regular file of at most %d MiB", f.Name(), maxFileSize>>20)
	}
	return io.ReadAll(io.LimitReader(f, maxFileSize))
}
