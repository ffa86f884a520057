package sandbox

import (
	"errors"
	"io/fs"
	"os"
	"os/exec"
	"os/user"
	"path/filepath"
	"slices"
	"strings"

	"github.com/paperclip/paperclip/adapter"
	"github.com/paperclip/paperclip/internal/relpath"
)

// policy decides what one process may use. Its paths have their links resolved.
type policy struct {
	rules *ruleset
	// home is the host user's.
	home string
	// hidden are the engine's files, and linksToHidden the links by which it reaches them.
	hidden, linksToHidden paths
	// own and writable are what has been granted so far.
	own, writable paths
}

// addPolicyRules adds to rules all that cmd may use.
func addPolicyRules(rules *ruleset, cmd *exec.Cmd, access adapter.Access) error {
	p := &policy{rules: rules, home: realPath(hostHome())}
	for _, path := range access.Hidden {
		actual, links := resolveLinks(path)
		p.hidden, p.linksToHidden = append(p.hidden, actual), append(p.linksToHidden, links...)
	}
	for _, own := range []bool{true, false} {
		for _, g := range access.Grants {
			if g.Own == own {
				if err := p.applyGrant(g); err != nil {
					return err
				}
			}
		}
	}
	if err := p.allowSystem(); err != nil {
		return err
	}
	return p.allowTools(cmd)
}

func hostHome() string {
	home := os.Getenv("HOME")
	if home == "" { // as in some services
		if u, err := user.Current(); err == nil {
			return u.HomeDir
		}
	}
	return home
}

func (p *policy) applyGrant(g adapter.Grant) error {
	reject := func(format string, args ...any) error {
		return adapter.Fail(adapter.Launch, "the sandbox cannot give the agent %q: "+format, append([]any{g.Path}, args...)...)
	}
	actual, links := resolveLinks(g.Path)
	enginePaths := slices.Concat(p.hidden, p.linksToHidden).filterWithin(actual)
	_, statErr := os.Lstat(actual)
	switch link := slices.IndexFunc(links, p.isUntrustedLink); {
	case !filepath.IsAbs(g.Path):
		return reject("it is not an absolute path")
	case !g.Own && p.own.containPath(actual):
		return nil
	case !g.Own && p.hidden.containPath(actual):
		return reject("it is among the engine's own files, which are hidden from agents; use a path outside the data directory and Config.Hidden")
	case link >= 0:
		return reject("%q is a link that an agent could have made; if %q is meant, name that instead", links[link], actual)
	case errors.Is(statErr, fs.ErrNotExist):
		return reject("it does not exist; create it, or take it out of the agent's configuration")
	case statErr != nil:
		return reject("%v", statErr)
	case !g.Write:
		return p.rules.addRuleExcluding(actual, rightsRead, enginePaths)
	case len(enginePaths) > 0:
		// The right to make files in a directory applies to its whole subtree.
		return reject("it holds the engine's own %q, which an agent that may write there could read; move that elsewhere, or give the agent a directory beside it", enginePaths[0])
	}
	p.writable = append(p.writable, actual)
	if g.Own {
		p.own = append(p.own, actual)
	}
	err := p.rules.addRule(actual, rightsWrite)
	if err != nil && filterResourceError(err) == nil {
		return reject("%v", err)
	}
	return err
}

// isUntrustedLink reports whether this agent or another could have made a link. None can write
// as another user, or in a directory above the engine's files, and none is assumed to write in
// system directories, in the host's home itself or above that.
func (p *policy) isUntrustedLink(link string) bool {
	dir := filepath.Dir(link)
	beyondAgents := relpath.Within(dir, p.home) || isSystem(dir) || len(slices.Concat(p.hidden, p.linksToHidden).filterWithin(dir)) > 0
	return p.writable.containPath(dir) || isOwnedByUser(link) && !beyondAgents
}

// allowTools allows the command, and the programs on its PATH.
func (p *policy) allowTools(cmd *exec.Cmd) error {
	program := cmd.Path
	if !filepath.IsAbs(program) {
		program, _ = filepath.Abs(filepath.Join(cmd.Dir, program))
	}
	// What the agent can change must not decide what it may read.
	search := toolSearch{home: p.home, skip: slices.Concat(p.writable, p.hidden)}
	search.addProgram(program, 0)
	for _, entry := range cmd.Environ() {
		switch name, value, _ := strings.Cut(entry, "="); {
		case name == "PATH":
			for _, dir := range filepath.SplitList(value) {
				actual, links := resolveLinks(dir)
				if filepath.IsAbs(dir) && !slices.ContainsFunc(append(links, actual), search.skip.containPath) && (isBin(actual) || !slices.ContainsFunc(links, p.isUntrustedLink)) {
					search.addPathDir(actual)
				}
			}
		case slices.Contains(certificateVariables, name) && filepath.IsAbs(value) && value == os.Getenv(name):
			if actual, links := resolveLinks(value); !slices.ContainsFunc(links, search.skip.containPath) {
				search.add(actual)
			}
		}
	}
	slices.Sort(search.found)
	for _, path := range slices.Compact(search.found) {
		if err := p.rules.addRuleExcluding(path, rightsRead, p.hidden); err != nil {
			return err
		}
	}
	return nil
}
