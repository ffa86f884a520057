package workspace

import (
	"cmp"
	"context"
	"net/url"
	"os"
	"path/filepath"
	"strings"

	"github.com/paperclip/paperclip/core"
	"github.com/paperclip/paperclip/internal/kernel"
	"github.com/paperclip/paperclip/internal/relpath"
	"github.com/paperclip/paperclip/internal/text"
)

// normalizeSettings validates set and applies its defaults. It reads the disk and other companies' rows, so it
// runs before the company's lock is taken.
func (s *Service) normalizeSettings(ctx context.Context, in core.CompanyID, set Settings) (_ Settings, err error) {
	set.RepoURL, set.RepoRef = strings.TrimSpace(set.RepoURL), strings.TrimSpace(set.RepoRef)
	set.Setup, set.Teardown = normalizeScript(set.Setup), normalizeScript(set.Teardown)
	if err := s.k.AuthorizeQuery(ctx, in, kernel.AccessAdmin, set); err != nil {
		return set, err
	}
	switch u, err := url.Parse(set.RepoURL); {
	case !s.deps.Allowed:
		return set, core.Errorf(core.ErrRule, "this engine has no workspaces; its host can add a local adapter, or set Config.Workspaces")
	case set.Dir == "" && set.RepoURL == "":
		return set, core.Invalid("cwd", "is required unless there is a repoUrl")
	case set.RepoURL != "" && !filepath.IsAbs(set.RepoURL) && (set.RepoURL[0] == '-' || !strings.Contains(set.RepoURL, ":")):
		return set, core.Invalid("repoUrl", "must be a URL, such as https://example.com/team/app.git, or an absolute path")
	case err != nil && strings.Contains(set.RepoURL, "://"):
		return set, core.Invalid("repoUrl", "is not a well-formed URL")
	case err == nil && u.User != nil && (u.Scheme != "ssh" || strings.Contains(u.User.String(), ":")):
		return set, core.Invalid("repoUrl", "must hold no credentials, since every agent can read it; put them in the project's env")
	case strings.HasPrefix(set.RepoRef, "-") || strings.ContainsAny(set.RepoRef, " :"):
		return set, core.Invalid("repoRef", "must name a branch, a tag or a commit")
	}
	defaultMode := Isolated
	if set.Dir != "" {
		if set.Dir, err = s.resolveDir(ctx, in, set.Dir); err != nil {
			return set, err
		}
		switch git, err := os.Lstat(filepath.Join(set.Dir, ".git")); {
		case err != nil && set.Mode == Isolated:
			return set, core.Invalid("mode", "cannot be %s: cwd is not the top of a git repository", Isolated)
		case err != nil:
			defaultMode = Shared
		case !git.IsDir() && set.Mode != Shared:
			return set, core.Invalid("cwd", "is a linked worktree or a submodule; name the main repository, or give the mode %s", Shared)
		}
	}
	set.Mode = cmp.Or(set.Mode, defaultMode)
	switch {
	case set.Mode == Shared && set.Teardown != "":
		return set, core.Invalid("cleanupCommand", "would never run: a shared directory is not cleaned up")
	case set.Mode == Shared && set.Dir != "" && set.RepoRef != "":
		return set, core.Invalid("repoRef", "would have no effect: a shared cwd stays on the branch that it is on")
	}
	set.Name = cmp.Or(set.Name, text.Truncate(strings.TrimSuffix(filepath.Base(cmp.Or(set.Dir, set.RepoURL)), ".git"), core.MaxName))
	return set, nil
}

// normalizeScript returns command without the carriage returns that an editor may have added.
func normalizeScript(command string) string {
	return strings.TrimSpace(strings.ReplaceAll(command, "\r\n", "\n"))
}

// resolveDir returns the real path of a directory that a company may use.
func (s *Service) resolveDir(ctx context.Context, in core.CompanyID, dir string) (string, error) {
	if !filepath.IsAbs(dir) {
		return "", core.Invalid("cwd", "must be an absolute path, without ~")
	}
	dir = resolveSymlinks(dir)
	if info, err := os.Stat(dir); err != nil || !info.IsDir() {
		return "", core.Invalid("cwd", "is not a directory on the engine's machine")
	}
	for _, hidden := range s.deps.Hidden {
		if relpath.Within(resolveSymlinks(hidden), dir) {
			return "", core.Invalid("cwd", "is inside the engine's own files")
		}
	}
	all, err := kernel.ListAll(ctx, s.store.Workspaces(), func(p core.Page[ID]) Query { return Query{Page: p} })
	for _, w := range all {
		if w.CompanyID != in && w.Dir != "" && pathsOverlap(w.Dir, dir) {
			return "", core.Invalid("cwd", "overlaps a workspace of another company")
		}
	}
	return dir, err
}

// resolveSymlinks returns a path with its links resolved, if it exists.
func resolveSymlinks(path string) string {
	target, _ := filepath.EvalSymlinks(path)
	return cmp.Or(target, filepath.Clean(path))
}

func pathsOverlap(a, b string) bool { return relpath.Within(a, b) || relpath.Within(b, a) }
