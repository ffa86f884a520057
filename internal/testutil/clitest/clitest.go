// Package clitest gives tests the real agent CLIs, at their pinned versions, with a
// mock model on loopback and nothing of the developer's own.
//
// Install the CLIs with "npm ci" in .ci/clis and, for those that CI does not run, in
// .ci/clis/all; or name a directory with such installs in PAPERCLIP_TEST_CLIS. Without its CLI
// a test is skipped. It fails instead if PAPERCLIP_TEST_REQUIRE_CLIS is "all", or is 1 and CI
// runs that CLI. The CLIs use the node that PAPERCLIP_TEST_NODE names, or else the one on PATH.
package clitest

import (
	"cmp"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/paperclip/paperclip/adapter"
	"github.com/paperclip/paperclip/adapter/claude"
	"github.com/paperclip/paperclip/adapter/cli"
	"github.com/paperclip/paperclip/internal/testutil/mockmodel"
)

// Claude returns the configuration of an agent that runs the pinned Claude Code,
// and its model, which plays steps. It calls [Isolate].
func Claude(t testing.TB, steps ...mockmodel.Step) (claude.Config, *mockmodel.Server) {
	t.Helper()
	model := mockmodel.NewServer(mockmodel.Script{Steps: steps})
	server := httptest.NewServer(model)
	t.Cleanup(server.Close)
	return ClaudeOn(t, server.URL), model
}

// ClaudeOn is [Claude] for a mock model that is served already.
func ClaudeOn(t testing.TB, modelURL string) claude.Config {
	t.Helper()
	cfg := claude.Config{Settings: Settings(t, "claude", modelURL,
		"ANTHROPIC_BASE_URL", modelURL, "ANTHROPIC_API_KEY", Key, "CLAUDE_CODE_MAX_RETRIES", "0")}
	cfg.Model = "claude-sonnet-4-6"
	return cfg
}

// Key is a fake API key.
const Key = "key-for-the-mock-model"

// Settings returns the settings that run a pinned CLI, with further variables given as name and
// value. Whatever it calls beyond loopback ends at the mock model, which rejects it. It calls
// [Isolate].
func Settings(t testing.TB, name, modelURL string, variables ...string) cli.Settings {
	t.Helper()
	s := cli.Settings{Command: Find(t, name)}
	Isolate(t)
	s.Env = map[string]adapter.EnvValue{
		"PATH": {Value: Path(t)}, "HTTPS_PROXY": {Value: modelURL}, "HTTP_PROXY": {Value: modelURL}, "NO_PROXY": {Value: "127.0.0.1,localhost"},
	}
	for pair := range slices.Chunk(variables, 2) {
		s.Env[pair[0]] = adapter.EnvValue{Value: pair[1]}
	}
	return s
}

// Path returns a PATH of node's directory and the system's.
func Path(t testing.TB) string {
	t.Helper()
	node, err := exec.LookPath(cmp.Or(os.Getenv("PAPERCLIP_TEST_NODE"), "node"))
	if err != nil {
		t.Fatal(err)
	}
	return filepath.Dir(node) + ":/usr/bin:/bin"
}

// Find returns the full path of a pinned CLI. It never looks on PATH.
func Find(t testing.TB, name string) string {
	t.Helper()
	dir, required := os.Getenv("PAPERCLIP_TEST_CLIS"), os.Getenv("PAPERCLIP_TEST_REQUIRE_CLIS")
	if dir == "" {
		dir = filepath.Join(moduleRoot(t), ".ci", "clis")
	}
	inCI := name == "claude" || name == "codex"
	if !inCI {
		dir = filepath.Join(dir, "all")
	}
	path, err := filepath.Abs(filepath.Join(dir, "node_modules", ".bin", name))
	if err == nil {
		path, err = exec.LookPath(path)
	}
	if err != nil {
		stop := t.Skipf
		if required == "all" || required == "1" && inCI {
			stop = t.Fatalf
		}
		stop("the pinned %s is not installed; run \"npm ci\" in %s", name, dir)
	}
	return path
}

func moduleRoot(t testing.TB) string {
	dir, err := os.Getwd()
	for ; err == nil && dir != filepath.Dir(dir); dir = filepath.Dir(dir) {
		if _, err := os.Stat(filepath.Join(dir, "go.mod")); err == nil {
			return dir
		}
	}
	t.Fatal("the test is not running inside the module")
	return ""
}

// Isolate empties this process's environment until the test ends, except for PATH, TMPDIR and
// the PAPERCLIP_TEST_ variables, and gives it an empty HOME. Adapters then find no key or login
// to pass on. The test cannot be parallel.
func Isolate(t testing.TB) {
	t.Helper()
	for _, entry := range os.Environ() {
		name, _, _ := strings.Cut(entry, "=")
		keep := slices.Contains([]string{"", "PATH", "TMPDIR", "TEMP", "TMP", "SYSTEMROOT"}, strings.ToUpper(name))
		if !keep && !strings.HasPrefix(name, "PAPERCLIP_TEST_") {
			t.Setenv(name, "") // restores it afterwards
			if err := os.Unsetenv(name); err != nil {
				t.Fatal(err)
			}
		}
	}
	home := t.TempDir()
	t.Setenv("HOME", home)
	t.Setenv("USERPROFILE", home)
}
