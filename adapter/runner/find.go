package runner

import (
	"cmp"
	"errors"
	"os"
	"os/exec"
	"path/filepath"

	"github.com/paperclip/paperclip/adapter"
)

// ErrMissing is matched by the [adapter.Launch] failure of a program that is not installed.
var ErrMissing = errors.New("the program is missing")

type missingProgramError struct{ *adapter.Failure }

func (m missingProgramError) Unwrap() []error { return []error{m.Failure, ErrMissing} }

// Check implements the logic of an [adapter.Checker]: it reports whether program could be
// started in dir, which is as in [Setup], by an agent with the given settings.
func Check(program, dir string, common adapter.Common) error {
	if err := checkDir(dir); err != nil {
		return err
	}
	if dir == "" && !filepath.IsAbs(program) && filepath.Base(program) != program {
		return nil // it is in a workspace, which is known only to a run
	}
	_, err := findProgram(program, dir, cmp.Or(common.Env["PATH"].Value, os.Getenv("PATH")))
	return err
}

func checkDir(dir string) error {
	if dir == "" {
		return nil
	}
	if !filepath.IsAbs(dir) {
		return adapter.Fail(adapter.Launch, "cwd %q is not an absolute path; correct adapterConfig.cwd", dir)
	}
	if info, err := os.Stat(dir); err != nil || !info.IsDir() {
		return adapter.Fail(adapter.Launch, "cwd %q is not a directory that can be used; create it or correct adapterConfig.cwd", dir)
	}
	return nil
}

// findProgram resolves a program as a shell in dir would, but ignores relative entries of path,
// through which an agent's own files could shadow the program.
func findProgram(program, dir, path string) (string, error) {
	if filepath.Base(program) != program {
		if !filepath.IsAbs(program) {
			program = filepath.Join(dir, program)
		}
		found, err := exec.LookPath(program)
		if err != nil {
			return "", missingProgramError{adapter.Fail(adapter.Launch, "cannot run %q (%v); install it, make it executable or correct adapterConfig.command", program, errors.Unwrap(err))}
		}
		return found, nil
	}
	for _, entry := range filepath.SplitList(path) {
		if filepath.IsAbs(entry) {
			if found, err := exec.LookPath(filepath.Join(entry, program)); err == nil {
				return found, nil
			}
		}
	}
	return "", missingProgramError{adapter.Fail(adapter.Launch, "%q is not on PATH; install it, or give its full path as adapterConfig.command and its arguments separately", program)}
}
