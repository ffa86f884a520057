// Package runner runs an agent as a local process, so that an adapter for a
// command-line program is little more than its arguments and its event parser.
//
//	place, err := runner.Prepare(req, runner.Setup{Inherit: []string{"ACME_API_KEY"}})
//	if err != nil {
//		return adapter.Result{}, err
//	}
//	defer place.Close()
//	exit, err := place.Run(ctx, runner.Command{Program: "acme", Stdin: req.Prompt, Line: parse})
//	return exit.Result, err
package runner

import (
	"cmp"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"

	"github.com/paperclip/paperclip/adapter"
	"github.com/paperclip/paperclip/adapter/internal/login"
	"github.com/paperclip/paperclip/core"
	"github.com/paperclip/paperclip/internal/proctree"
)

// Setup is what an adapter adds to a request's directories and environment.
type Setup struct {
	// Dir is an existing directory to work in, by its absolute path. Empty means the agent's
	// workspace. A project's workspace takes precedence.
	Dir string
	// Inherit names the host's variables that the program logs in with.
	Inherit []string
	// Defaults are variables that the agent's configured environment may override.
	Defaults map[string]string
}

// Place is the directories and the environment of one attempt.
type Place struct {
	// Dir is the working directory, and Home the agent's own, whatever HOME is.
	Dir, Home string
	// Scratch is private to the attempt. Close removes it.
	Scratch string
	// Env is the process's whole environment.
	Env map[string]string
	// Endpoint, if not empty, describes the setting by which the agent names its own model server.
	// It must then get none of the host's credentials.
	Endpoint string

	req    *adapter.Request
	runID  core.RunID
	grants []adapter.Grant
	loans  []*login.Loan
	// endWithholding is nil before ReclaimLogins.
	endWithholding func()
}

// Prepare creates the directories and builds the environment. If the request has no
// directories, temporary ones are used. Its errors are [adapter.Launch] failures.
func Prepare(req *adapter.Request, setup Setup) (*Place, error) {
	if err := checkDir(cmp.Or(req.Dirs.Project, setup.Dir)); err != nil {
		return nil, err
	}
	p := &Place{Scratch: req.Dirs.Scratch, req: req, runID: cmp.Or(req.RunID, core.NewID[core.RunID]())}
	var err error
	if p.Scratch == "" {
		if p.Scratch, err = os.MkdirTemp("", "paperclip-"); err != nil {
			return nil, adapter.Fail(adapter.Launch, "cannot create the run's directory: %v", err)
		}
	}
	p.Home = cmp.Or(req.Dirs.Home, filepath.Join(p.Scratch, "home"))
	workspace := cmp.Or(req.Dirs.Workspace, filepath.Join(p.Scratch, "workspace"))
	p.Dir, p.grants = cmp.Or(req.Dirs.Work(setup.Dir), workspace), slices.Clone(req.Access.Grants)
	if p.Dir != req.Dirs.Project && p.Dir != workspace {
		p.Grant(p.Dir, true)
	}
	for _, dir := range []string{p.Scratch, p.Home, workspace} {
		p.grants = append(p.grants, adapter.Grant{Path: dir, Write: true, Own: true})
		if err := os.MkdirAll(dir, 0o700); err != nil {
			p.Close()
			return nil, adapter.Fail(adapter.Launch, "cannot create the agent's directories: %v", err)
		}
	}
	p.Env = p.buildEnvironment(setup)
	return p, nil
}

// Grant lets the process use a path outside the engine's own directories.
func (p *Place) Grant(path string, write bool) {
	p.grants = append(p.grants, adapter.Grant{Path: path, Write: write})
}

// startConfined starts cmd in the request's sandbox.
func (p *Place) startConfined(cmd *exec.Cmd) error {
	if p.req.Sandbox == nil {
		return cmd.Start()
	}
	return p.req.Sandbox.Start(cmd, adapter.Access{Grants: p.grants, Hidden: p.req.Access.Hidden})
}

// Close returns the lent logins and removes the scratch directory.
func (p *Place) Close() {
	p.ReturnLogins()
	if os.RemoveAll(p.Scratch) == nil {
		return
	}
	// Some tools, such as Go with its module cache, leave read-only directories.
	_ = filepath.WalkDir(p.Scratch, func(path string, entry fs.DirEntry, err error) error {
		if err == nil && entry.IsDir() {
			_ = os.Chmod(path, 0o700)
		}
		return nil
	})
	if err := os.RemoveAll(p.Scratch); err != nil {
		p.Remark("The run's scratch directory is left behind: %v", err)
	}
}

// Remark appends a system message to the run's log.
func (p *Place) Remark(format string, args ...any) {
	p.req.Report.Log(adapter.System, fmt.Appendf(nil, format+"\n", args...))
}

// baseVariables are the host's variables that every process gets, with LC_*.
const baseVariables = `PATH LANG LANGUAGE TZ TERM
	HTTP_PROXY HTTPS_PROXY ALL_PROXY NO_PROXY http_proxy https_proxy all_proxy no_proxy
	SSL_CERT_FILE SSL_CERT_DIR NODE_EXTRA_CA_CERTS REQUESTS_CA_BUNDLE CURL_CA_BUNDLE GIT_SSL_CAINFO
	SYSTEMROOT SYSTEMDRIVE WINDIR COMSPEC PATHEXT PROGRAMFILES`

func (p *Place) buildEnvironment(setup Setup) map[string]string {
	env := map[string]string{}
	names := append(strings.Fields(baseVariables), setup.Inherit...)
	for _, entry := range os.Environ() {
		name, value, _ := strings.Cut(entry, "=")
		name = canonicalName(name)
		if slices.Contains(names, name) || strings.HasPrefix(name, "LC_") {
			env[name] = value
		}
	}
	for _, name := range []string{
		"TMPDIR", "TEMP", "TMP", "PAPERCLIP_TMPDIR",
		"PAPERCLIP_SCRATCH_DIR", "PAPERCLIP_RUN_SCRATCH_DIR", "PAPERCLIP_TASK_SCRATCH_DIR",
	} {
		env[name] = p.Scratch
	}
	env["HOME"], env["AGENT_HOME"], env["PWD"] = p.Home, p.Home, p.Dir
	if runtime.GOOS == "windows" {
		env["USERPROFILE"] = cmp.Or(p.req.Env["HOME"], p.Home)
	}
	maps.Copy(env, setup.Defaults)
	for name, value := range p.req.Env {
		env[canonicalName(name)] = value
	}
	env[proctree.RunVariable] = p.runID.String()
	return env
}

// canonicalName returns the canonical spelling of a variable's name.
func canonicalName(name string) string {
	if runtime.GOOS == "windows" {
		return strings.ToUpper(name)
	}
	return name
}
