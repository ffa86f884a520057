package importexport

import (
	"cmp"
	"context"
	"crypto/sha1" //nolint:gosec // it is what git names a blob by
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"path"
	"regexp"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/paperclip/paperclip/agent/skill"
	"github.com/paperclip/paperclip/company/pack"
	"github.com/paperclip/paperclip/core"
	"github.com/paperclip/paperclip/internal/egress"
	"github.com/paperclip/paperclip/internal/kernel"
	"github.com/paperclip/paperclip/internal/relpath"
)

const (
	githubRaw    = "https://raw.githubusercontent.com"
	fetchTimeout = 30 * time.Second
	maxFetches   = 8
)

var repoName = regexp.MustCompile(`^\w[\w.-]*/\.?\w[\w.-]*$`)

// Fetch downloads the text of pointer skills. Each skill succeeds or fails independently.
func (e Engine) Fetch(ctx context.Context, id core.CompanyID, req pack.FetchRequest) ([]pack.Fetched, error) {
	if err := e.Kernel.AuthorizeQuery(ctx, id, kernel.AccessAdmin, req); err != nil {
		return nil, err
	}
	if e.Kernel.InTx(ctx) {
		return nil, core.Errorf(core.ErrRule, "skills cannot be fetched inside a transaction")
	}
	all, err := e.Skills.List(ctx, id)
	if err != nil {
		return nil, err
	}
	for _, name := range req.Skills {
		if !slices.ContainsFunc(all, func(sk skill.Skill) bool { return sk.Name == name }) {
			return nil, core.Errorf(core.ErrNotFound, "skills: the company has no skill %q", name)
		}
	}
	all = slices.DeleteFunc(all, func(sk skill.Skill) bool {
		return !sk.Pointer || len(req.Skills) > 0 && !slices.Contains(req.Skills, sk.Name)
	})
	base, err := url.Parse(cmp.Or(req.BaseURL, githubRaw))
	if err != nil {
		return nil, core.Invalid("BaseURL", "is not a URL")
	}
	var allowed []string
	if req.BaseURL != "" {
		allowed = []string{egress.Origin(base)}
	}
	client, err := egress.NewClient(allowed)
	if err != nil {
		return nil, core.Invalid("BaseURL", "must be an http or https URL")
	}
	defer client.CloseIdleConnections()
	results, slots := make([]pack.Fetched, len(all)), make(chan struct{}, maxFetches)
	var wg sync.WaitGroup
	for i, sk := range all {
		slots <- struct{}{}
		wg.Go(func() {
			defer func() { <-slots }()
			verified, err := e.fetchSkill(ctx, client, base, sk)
			results[i] = (pack.Fetched{Skill: sk.Name, Verified: verified && err == nil})
			if err != nil {
				results[i].Error = err.Error()
			}
		})
	}
	wg.Wait()
	return results, ctx.Err()
}

// fetchSkill makes the first source the SKILL.md, if it is one. Other files go to references/.
func (e Engine) fetchSkill(ctx context.Context, client *http.Client, base *url.URL, sk skill.Skill) (verified bool, err error) {
	files, err := e.Skills.Files(ctx, sk.CompanyID, sk.Name)
	if err != nil {
		return false, err
	}
	files, verified = files[:1], true
	sources := slices.Clone(sk.Sources)
	for i, s := range sources {
		from, err := sourceURL(base, s)
		if err != nil {
			return false, err
		}
		content, err := download(ctx, client, from)
		if err != nil {
			return false, err
		}
		if err := verifyChecksums(s, content); err != nil {
			return false, err
		}
		sources[i].Usage, verified = "vendored", verified && s.SHA256+s.Blob != ""
		if name := path.Base(from.Path); i == 0 && strings.EqualFold(name, skill.EntryFile) {
			files[0].Content = string(content)
		} else {
			name = fmt.Sprintf("references/%d-%s", i+1, name)
			files = append(files, skill.File{Path: name, Content: string(content)})
			files[0].Content += fmt.Sprintf("\nRead `%s`, which is part of this skill.\n", name)
		}
	}
	return verified, e.Kernel.Update(ctx, sk.CompanyID, kernel.AccessAdmin, func(tx *kernel.Tx) error {
		now, err := e.Skills.Get(tx, sk.CompanyID, sk.Name)
		if err != nil || now.Digest != sk.Digest || !slices.Equal(now.Sources, sk.Sources) {
			return cmp.Or(err, fmt.Errorf("the skill %q was edited during the fetch", sk.Name))
		}
		return discardValue(e.Skills.Update(tx, sk.CompanyID, sk.Name, skill.Patch{Put: files, Sources: &sources, Pointer: new(false)}))
	})
}

// sourceURL returns the address of a source, which must be pinned.
func sourceURL(base *url.URL, s skill.Source) (*url.URL, error) {
	file := s.Path
	if s.Kind == "github-dir" {
		file = path.Join(file, skill.EntryFile)
	}
	switch {
	case s.Kind == "url" && pack.Pinned(skill.Source{SHA256: s.SHA256}):
		return url.Parse(cmp.Or(s.RawURL, s.URL))
	case !strings.HasPrefix(s.Kind, "github-") || !pack.Pinned(skill.Source{Commit: s.Commit}):
		return nil, errors.New("a source must be on GitHub with a full commit id, or a url with a sha256")
	case !repoName.MatchString(s.Repo) || relpath.Check(file) != nil:
		return nil, fmt.Errorf("a source's repo must be OWNER/NAME, and its path one inside that; got repo %.80q and path %.80q", s.Repo, s.Path)
	}
	return &url.URL{Scheme: base.Scheme, Host: base.Host, Path: path.Join("/", base.Path, s.Repo, s.Commit, file)}, nil
}

func download(ctx context.Context, client *http.Client, from *url.URL) (_ []byte, err error) {
	ctx, cancel := context.WithTimeout(ctx, fetchTimeout)
	defer cancel()
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, from.String(), nil)
	if err != nil {
		return nil, err
	}
	res, err := client.Do(req)
	if err != nil {
		return nil, err
	}
	defer func() { err = errors.Join(err, res.Body.Close()) }()
	if res.StatusCode != http.StatusOK {
		return nil, fmt.Errorf("%s answered %d", from.Redacted(), res.StatusCode)
	}
	return io.ReadAll(http.MaxBytesReader(nil, res.Body, skill.MaxSize))
}

func verifyChecksums(s skill.Source, content []byte) error {
	if s.SHA256 != "" && !strings.EqualFold(s.SHA256, fmt.Sprintf("%x", sha256.Sum256(content))) {
		return errors.New("the file does not match the source's sha256")
	}
	blob := append(fmt.Appendf(nil, "blob %d\x00", len(content)), content...)
	if s.Blob != "" && !strings.EqualFold(s.Blob, fmt.Sprintf("%x", sha1.Sum(blob))) { //nolint:gosec // as above
		return errors.New("the file does not match the source's git blob id")
	}
	return nil
}
