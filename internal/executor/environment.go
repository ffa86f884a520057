package executor

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"net/url"
	"os"
	"path/filepath"
	"regexp"

	"github.com/paperclip/paperclip/adapter"
	"github.com/paperclip/paperclip/company/secret"
	"github.com/paperclip/paperclip/core"
	"github.com/paperclip/paperclip/internal/kernel"
	"github.com/paperclip/paperclip/internal/mask"
	"github.com/paperclip/paperclip/issue"
)

// environment is what an agent's and a project's configuration give a run.
type environment struct {
	plain  map[string]string
	grants []secret.Grant
}

// environmentProject returns the project whose environment an agent gets on an issue. Only the
// agent that has the work gets any, since others can come by a mention or a review.
func environmentProject(id core.AgentID, is issue.Issue) core.ProjectID {
	if is.AssigneeID != id || is.UnderReview() {
		return core.ProjectID{}
	}
	return is.ProjectID
}

func (ex *Executor) loadEnvironment(tx *kernel.Tx, common adapter.Common, project core.ProjectID) (e environment, err error) {
	p, _, err := kernel.Find(tx, ex.store.Projects(), project)
	if err != nil {
		return e, err
	}
	env := map[string]adapter.EnvValue{}
	maps.Copy(env, common.Env)
	maps.Copy(env, p.Env)
	e.plain = make(map[string]string, len(env))
	for name, v := range env {
		e.plain[name] = v.Value
	}
	e.grants, err = secret.Grants(tx, ex.store, "env", env)
	return e, err
}

// openEnvironment returns the variables, and a masker for those that are or look like secrets.
// With an error, it still returns all that could be opened.
func (ex *Executor) openEnvironment(ctx context.Context, e environment) (_ map[string]string, m mask.Masker, failure error) {
	for _, g := range e.grants {
		value, err := ex.deps.Secrets.Open(ctx, g)
		if err != nil {
			failure = cmp.Or(failure, fmt.Errorf("cannot open the secret %q for %s: %w", g.Secret.Name, g.Variable, err))
			continue
		}
		e.plain[g.Variable], m = value, m.Secret(value)
	}
	return e.plain, withCredentials(m, e.plain), failure
}

var credentialName = regexp.MustCompile(`(?i)(key|token|secret|password|passwd|credentials?|auth|authorization|cookie|jwt|headers)$`)

// withCredentials extends m to the values in env whose names mark them as credentials,
// such as a runtime's own login, and to the passwords in URLs.
func withCredentials(m mask.Masker, env map[string]string) mask.Masker {
	const shortest = 8 // below it, a value is more likely a setting
	for name, value := range env {
		if len(value) >= shortest && credentialName.MatchString(name) {
			m = m.Secret(value)
		} else if u, err := url.Parse(value); err == nil && u.User != nil {
			if password, _ := u.User.Password(); len(password) >= shortest {
				m = m.Secret(password)
			}
		}
	}
	return m
}

// withHome extends m to the user name in the path of the host's home.
func withHome(m mask.Masker) mask.Masker {
	home, err := os.UserHomeDir()
	parent := filepath.Dir(filepath.Clean(home))
	if err != nil || filepath.Dir(parent) == parent { // such as /root, which names nobody
		return m
	}
	return m.Replace(filepath.Clean(home), filepath.Join(parent, "***"))
}
