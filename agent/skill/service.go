package skill

import (
	"cmp"
	"context"
	"path"
	"slices"
	"strings"

	"github.com/paperclip/paperclip/agent"
	"github.com/paperclip/paperclip/core"
	"github.com/paperclip/paperclip/internal/kernel"
)

// Service manages skills. A ref is a skill's name or id.
type Service struct {
	k     *kernel.Kernel
	store Store
}

// NewService returns the Service of an engine.
func NewService(k *kernel.Kernel, store Store) *Service {
	return &Service{k, store}
}

func deriveID(company core.CompanyID, name string) ID {
	return core.DeriveID[ID](company, "skill", name)
}

// find also takes a key such as owner/repo/name, by which other servers know a skill.
func (s *Service) find(ctx context.Context, company core.CompanyID, ref string) (Skill, bool, error) {
	id, err := core.ParseID[ID](ref)
	if err != nil {
		id = deriveID(company, slugify(path.Base(ref)))
	}
	if sk, ok, err := kernel.Find(ctx, s.store.Skills(), id); err != nil || ok && sk.CompanyID == company {
		return withBuiltinFiles(sk), ok, err
	}
	for name, b := range builtins() {
		if deriveID(company, name) == id {
			return b.forCompany(company), true, nil
		}
	}
	return Skill{}, false, nil
}

func (s *Service) get(ctx context.Context, company core.CompanyID, ref string) (Skill, error) {
	sk, ok, err := s.find(ctx, company, ref)
	if err == nil && !ok {
		err = core.Errorf(core.ErrNotFound, "skill %.80q not found", ref)
	}
	return sk, err
}

// Get returns a skill.
func (s *Service) Get(ctx context.Context, company core.CompanyID, ref string) (Skill, error) {
	if err := s.k.AuthorizeQuery(ctx, company, kernel.AccessRead, nil); err != nil {
		return Skill{}, err
	}
	return s.get(ctx, company, ref)
}

// Files returns a skill's files, [EntryFile] first.
func (s *Service) Files(ctx context.Context, company core.CompanyID, ref string) ([]File, error) {
	sk, err := s.Get(ctx, company, ref)
	if err != nil {
		return nil, err
	}
	return s.loadFiles(ctx, sk)
}

func (s *Service) loadFiles(ctx context.Context, sk Skill) (files []File, err error) {
	fileSet, err := s.loadFileSet(ctx, sk)
	for _, f := range fileSet.Files {
		files = append(files, File{f.Path, string(f.Content), f.Executable})
	}
	return files, err
}

func (s *Service) loadFileSet(ctx context.Context, sk Skill) (FileSet, error) {
	if b := builtins()[sk.Name]; sk.BuiltIn && b != nil {
		return FileSet{Digest: b.Digest, Files: b.files()}, nil
	}
	return s.store.SkillFolders().Get(ctx, sk.ID)
}

// List returns all of a company's skills by name, the built-in ones among them.
func (s *Service) List(ctx context.Context, company core.CompanyID) ([]Skill, error) {
	if err := s.k.AuthorizeQuery(ctx, company, kernel.AccessRead, nil); err != nil {
		return nil, err
	}
	all, err := kernel.ListAll(ctx, s.store.Skills(), func(p core.Page[ID]) Query { return Query{p, company} })
	for i, sk := range all {
		all[i] = withBuiltinFiles(sk)
	}
	for _, b := range builtins() {
		all = append(all, b.forCompany(company))
	}
	slices.SortStableFunc(all, func(a, b Skill) int { return cmp.Compare(a.Name, b.Name) })
	return slices.CompactFunc(all, func(a, b Skill) bool { return a.Name == b.Name }), err
}

// Create adds a skill. An agent needs the permission to, and cannot give it an audience.
func (s *Service) Create(ctx context.Context, d Draft) (Skill, error) {
	return kernel.Write(ctx, s.k, d.CompanyID, kernel.AccessWrite, &d, func(tx *kernel.Tx) (Skill, error) {
		files := d.Files
		if d.Markdown != "" || findFile(files, EntryFile) < 0 {
			files = append([]File{{Path: EntryFile, Content: d.Markdown}}, files...)
		}
		_, h, err := parseFrontMatter(files[findFile(files, EntryFile)].Content)
		if err != nil {
			return Skill{}, err
		}
		name := slugify(cmp.Or(d.Name, d.Title, h.Name))
		if err := checkName(name); err != nil {
			return Skill{}, err
		}
		before, taken, err := s.find(tx, tx.Company, name)
		if err != nil || taken && !before.BuiltIn {
			return before, cmp.Or[error](err, core.Errorf(core.ErrConflict, "slug: the skill %q exists already", name))
		}
		sk := Skill{
			Record: kernel.RecordWithID(tx, deriveID(tx.Company, name)), Name: name, Title: cmp.Or(strings.TrimSpace(d.Title), h.Name, name),
			License: d.License, Metadata: core.OrNil(d.Metadata), Sources: d.Sources, Pointer: d.Pointer,
			Audience: *cmp.Or(d.Audience, &before.Audience), AuthorID: tx.Actor.Agent,
		}
		if err := s.authorizeWrite(tx, before, sk); err != nil {
			return sk, err
		}
		packed, err := sk.packFiles(files, d.Description)
		if err != nil {
			return sk, err
		}
		s.store.SkillFolders().Put(tx, FileSet{sk.Record, sk.Digest, packed})
		tx.AppendAuditEvent("skill.created", sk.entity(), kernel.Attrs{"slug": name, "digest": sk.Digest, "audience": sk.Audience})
		return s.save(tx, before, sk)
	})
}

// Update edits a skill. Runs that are live keep the files that they have. A change to the
// files of a built-in skill makes it the company's own.
func (s *Service) Update(ctx context.Context, company core.CompanyID, ref string, p Patch) (Skill, error) {
	return kernel.Write(ctx, s.k, company, kernel.AccessWrite, &p, func(tx *kernel.Tx) (Skill, error) {
		before, err := s.get(tx, company, ref)
		if err != nil {
			return before, err
		}
		sk, c := before, core.Changes{}
		kernel.Set(c, "name", &sk.Title, p.Title)
		kernel.Set(c, "license", &sk.License, p.License)
		kernel.Set(c, "pointer", &sk.Pointer, p.Pointer)
		kernel.SetList(c, "sources", &sk.Sources, p.Sources)
		kernel.SetJSON(c, "metadata", &sk.Metadata, p.Metadata)
		if to := p.Audience; to != nil {
			kernel.Set(c, "audience.everyone", &sk.Audience.Everyone, &to.Everyone)
			kernel.SetList(c, "audience.roles", &sk.Audience.Roles, &to.Roles)
			kernel.SetList(c, "audience.labels", &sk.Audience.Labels, &to.Labels)
		}
		if err := s.authorizeWrite(tx, before, sk); err != nil {
			return sk, err
		}
		if err := s.updateFiles(tx, c, &sk, p); err != nil || len(c) == 0 {
			return sk, err
		}
		tx.AppendAuditEvent("skill.updated", sk.entity(), c)
		return s.save(tx, before, sk)
	})
}

// updateFiles applies p's description and file edits to sk.
func (s *Service) updateFiles(tx *kernel.Tx, c core.Changes, sk *Skill, p Patch) error {
	if p.Description == nil && len(p.Put)+len(p.Remove) == 0 {
		return nil
	}
	files, err := s.loadFiles(tx, *sk)
	if err == nil {
		files, err = applyFileEdits(files, p)
	}
	if err != nil {
		return err
	}
	was := sk.Digest
	packed, err := sk.packFiles(files, *cmp.Or(p.Description, new("")))
	if err == nil && sk.Digest != was {
		c["digest"], sk.BuiltIn = core.Change{From: was, To: sk.Digest}, false
		s.store.SkillFolders().Put(tx, FileSet{kernel.RecordWithID(tx, sk.ID), sk.Digest, packed})
	}
	return err
}

// Delete removes a skill that no agent names. One that took the place of a built-in skill
// gives it back, for the same audience. To withdraw a built-in skill, empty its audience.
func (s *Service) Delete(ctx context.Context, company core.CompanyID, ref string) (Skill, error) {
	return kernel.Write(ctx, s.k, company, kernel.AccessWrite, nil, func(tx *kernel.Tx) (Skill, error) {
		sk, err := s.get(tx, company, ref)
		if err != nil {
			return sk, err
		}
		if err := s.authorizeWrite(tx, sk, sk); err != nil {
			return sk, err
		}
		s.store.SkillFolders().Delete(tx, sk.ID)
		tx.AppendAuditEvent("skill.deleted", sk.entity(), kernel.Attrs{"slug": sk.Name})
		if b := builtins()[sk.Name]; b != nil {
			if sk.BuiltIn {
				return sk, core.Errorf(core.ErrRule, "%s is built in; give it an empty audience to withdraw it", sk.Name)
			}
			restored := b.forCompany(company)
			restored.Audience = sk.Audience
			_, err = s.save(tx, sk, restored)
			return sk, err
		}
		agents, err := kernel.ListAll(tx, s.store.Agents(), func(p core.Page[core.AgentID]) agent.Query { return agent.Query{Page: p} })
		if i := slices.IndexFunc(agents, func(a agent.Agent) bool { return slices.Contains(a.Skills, sk.Name) }); i >= 0 {
			return sk, core.Errorf(core.ErrRule, "%s has the skill %s; take it from its desiredSkills first", agents[i].Name, sk.Name)
		}
		s.store.Skills().Delete(tx, sk.ID)
		if err != nil {
			return sk, err
		}
		return sk, s.updateIndex(tx, sk, Skill{Name: sk.Name})
	})
}

// authorizeWrite lets an agent write only its own skills that are not granted to any agent.
func (s *Service) authorizeWrite(tx *kernel.Tx, before, sk Skill) error {
	switch {
	case !tx.Actor.IsAgentOrPlugin():
		return nil
	case tx.Actor.IsPlugin():
		return core.Errorf(core.ErrForbidden, "a plugin may not write skills")
	}
	self, err := s.store.Agents().Get(tx, tx.Actor.Agent)
	switch {
	case err != nil:
		return err
	case !self.Permissions.CanCreateSkills:
		return core.Errorf(core.ErrForbidden, "%s may not write skills: permissions.canCreateSkills is false", self.Name)
	case before.Locked || sk.AuthorID != self.ID:
		return core.Errorf(core.ErrForbidden, "an agent may change only a skill of its own that is not yet in use; write one with another name, and propose it in desiredSkills")
	case !sk.Audience.isEmpty():
		return core.Errorf(core.ErrForbidden, "audience: only the board may set it; propose the skill in an agent's desiredSkills")
	}
	return nil
}

func (s *Service) save(tx *kernel.Tx, before, sk Skill) (Skill, error) {
	if sk.Pointer && !slices.ContainsFunc(sk.Sources, Source.isPinned) {
		return sk, core.Invalid("sources", "of a pointer must have one with a full commit id or a sha256")
	}
	sk.CreatedAt, sk.UpdatedAt, sk.Locked = cmp.Or(sk.CreatedAt, tx.Now), tx.Now, !tx.Actor.IsAgent()
	s.store.Skills().Put(tx, sk)
	return sk, s.updateIndex(tx, before, sk)
}

// updateIndex applies a skill's change to the company's [Index], and enforces MaxSkills and MaxCompanySize.
func (s *Service) updateIndex(tx *kernel.Tx, before, sk Skill) error {
	index, ok, err := kernel.Find(tx, s.store.SkillIndexes(), tx.Company)
	if !ok {
		index.Record = kernel.RecordWithID(tx, tx.Company)
	}
	oldCount, oldSize := before.getQuotaUsage()
	count, size := sk.getQuotaUsage()
	index.Count, index.Size = index.Count+count-oldCount, index.Size+size-oldSize
	if index.Count > MaxSkills || index.Size > MaxCompanySize {
		return core.Errorf(core.ErrRule, "a company may have at most %d skills, and %d MiB of them", MaxSkills, MaxCompanySize>>20)
	}
	index.Grants = slices.DeleteFunc(index.Grants, func(g Grant) bool { return g.Name == sk.Name })
	if !sk.Audience.isEmpty() || builtins()[sk.Name] != nil {
		index.Grants = append(index.Grants, Grant{sk.Name, sk.Audience})
	}
	s.store.SkillIndexes().Put(tx, index)
	return err
}

// lockSkills locks the skills that an agent is given, and returns their names. It does so for a
// proposal too, so that the board approves what it has read.
func (s *Service) lockSkills(tx *kernel.Tx, refs []string) ([]string, error) {
	names := slices.Clone(refs)
	for i, ref := range refs {
		sk, ok, err := s.find(tx, tx.Company, ref)
		if !ok {
			return nil, cmp.Or[error](err, core.Errorf(core.ErrRule, "desiredSkills: the company has no skill %q", ref))
		}
		names[i] = sk.Name
		if !sk.Locked {
			sk.Locked = true
			s.store.Skills().Put(tx, sk)
			tx.AppendAuditEvent("skill.locked", sk.entity(), kernel.Attrs{"slug": sk.Name, "digest": sk.Digest})
		}
	}
	return names, nil
}
