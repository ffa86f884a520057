package skill

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/paperclip/paperclip/adapter"
	"github.com/paperclip/paperclip/agent"
	"github.com/paperclip/paperclip/core"
	"github.com/paperclip/paperclip/internal/kernel"
	"github.com/paperclip/paperclip/internal/sliceutil"
)

// Of returns the skills that an agent has regardless of its issue, pointers included, sorted by name.
func (s *Service) Of(ctx context.Context, id core.AgentID) ([]Skill, error) {
	a, err := kernel.GetAuthorized(ctx, s.k, s.store.Agents(), id, kernel.AccessRead)
	if err != nil {
		return nil, err
	}
	stored, unmodified, err := s.listGranted(ctx, a, func() ([]string, error) { return nil, nil })
	for _, b := range unmodified {
		stored = append(stored, b.forCompany(a.CompanyID))
	}
	slices.SortFunc(stored, func(a, b Skill) int { return cmp.Compare(a.Name, b.Name) })
	return stored, err
}

// ForRun is for the scheduler. It returns what is written to disk for a run of a, and reads rows
// only by id. labels returns the names of the labels of the run's issue.
func (s *Service) ForRun(tx *kernel.Tx, a agent.Agent, labels func() ([]string, error)) (adapter.Skills, error) {
	stored, unmodified, err := s.listGranted(tx, a, labels)
	skills := make(adapter.Skills, 0, len(stored)+len(unmodified))
	for _, b := range unmodified {
		skills = append(skills, s.toLazySkill(&b.Skill))
	}
	for i := range stored {
		if !stored[i].Pointer {
			skills = append(skills, s.toLazySkill(&stored[i]))
		}
	}
	slices.SortFunc(skills, func(a, b adapter.Skill) int { return cmp.Compare(a.Name, b.Name) })
	return skills, err
}

func (s *Service) toLazySkill(sk *Skill) adapter.Skill {
	return adapter.Skill{Name: sk.Name, Description: sk.Description, Digest: sk.Digest, Files: func(ctx context.Context) ([]adapter.File, error) {
		fileSet, err := s.loadFileSet(ctx, *sk)
		if errors.Is(err, core.ErrNotFound) || err == nil && fileSet.Digest != sk.Digest {
			return nil, fmt.Errorf("the skill %s was changed or deleted as the run began", sk.Name)
		}
		return fileSet.Files, err
	}}
}

// listGranted returns an agent's skills: those that the company has stored, and the built-in ones
// that it has left alone.
func (s *Service) listGranted(ctx context.Context, a agent.Agent, labels func() ([]string, error)) (stored []Skill, unmodified []*builtin, err error) {
	index, _, err := kernel.Find(ctx, s.store.SkillIndexes(), a.CompanyID)
	var on []string
	if err == nil && slices.ContainsFunc(index.Grants, func(g Grant) bool { return len(g.Audience.Labels) > 0 }) {
		on, err = labels()
	}
	if err != nil {
		return nil, nil, err
	}
	has := func(g Grant) bool {
		return g.Audience.Everyone || slices.Contains(g.Audience.Roles, a.Role) || slices.Contains(a.Skills, g.Name) ||
			slices.ContainsFunc(g.Audience.Labels, func(expected string) bool {
				return slices.ContainsFunc(on, func(label string) bool { return strings.EqualFold(label, strings.TrimSpace(expected)) })
			})
	}
	var ids []ID
	for _, g := range index.Grants {
		if has(g) {
			ids = append(ids, deriveID(a.CompanyID, g.Name))
		}
	}
	for _, name := range a.Skills {
		ids = append(ids, deriveID(a.CompanyID, name))
	}
	for _, g := range builtinGrants {
		if has(g) && !slices.ContainsFunc(index.Grants, func(own Grant) bool { return own.Name == g.Name }) {
			unmodified = append(unmodified, builtins()[g.Name])
		}
	}
	if len(ids) > 0 {
		stored, err = s.store.Skills().GetMany(ctx, sliceutil.Distinct(ids))
	}
	for i, sk := range stored {
		stored[i] = withBuiltinFiles(sk)
	}
	return stored, unmodified, err
}
