package client

import (
	"context"
	"net/http"

	"github.com/paperclip/paperclip/agent/skill"
	"github.com/paperclip/paperclip/core"
)

// Skill is a skill with the list of its files.
type Skill struct {
	skill.Skill
	Inventory []skill.Entry `json:"fileInventory"`
	// Markdown is the entry file. Lists leave it out.
	Markdown string `json:"markdown,omitzero"`
}

// skillFile carries any bytes.
type skillFile struct {
	Path       string `json:"path"`
	Text       string `json:"content"`
	Bytes      []byte `json:"contentBase64"`
	Executable *bool  `json:"executable"`
}

func fileOf(f skill.File) skillFile {
	return skillFile{Path: f.Path, Bytes: append([]byte{}, f.Content...), Executable: &f.Executable}
}

type skillDraft struct {
	skill.Draft
	Files []skillFile `json:"files"`
}

// Skills manages a company's skills, each named by its id or its name.
type Skills struct{ c *Client }

func (s Skills) path(in core.CompanyID, ref string) string {
	return s.c.companyPath(in, formatPath("/skills/%s", ref))
}

// List returns a company's skills.
func (s Skills) List(ctx context.Context, in core.CompanyID) ([]Skill, error) {
	return get[[]Skill](ctx, s.c, s.c.companyPath(in, "/skills"))
}

// Create creates a skill.
func (s Skills) Create(ctx context.Context, d skill.Draft) (Skill, error) {
	in := skillDraft{Draft: d}
	for _, f := range d.Files {
		in.Files = append(in.Files, fileOf(f))
	}
	return post[Skill](ctx, s.c, s.c.companyPath(d.CompanyID, "/skills"), in)
}

// Get returns a skill.
func (s Skills) Get(ctx context.Context, in core.CompanyID, ref string) (Skill, error) {
	return get[Skill](ctx, s.c, s.path(in, ref))
}

// Update edits a skill. For its files, use PutFile and DeleteFile.
func (s Skills) Update(ctx context.Context, in core.CompanyID, ref string, p skill.Patch) (Skill, error) {
	return patch[Skill](ctx, s.c, s.path(in, ref), p)
}

// Delete deletes a skill.
func (s Skills) Delete(ctx context.Context, in core.CompanyID, ref string) (Skill, error) {
	return remove[Skill](ctx, s.c, s.path(in, ref))
}

// File returns one of a skill's files.
func (s Skills) File(ctx context.Context, in core.CompanyID, ref, path string) (skill.File, error) {
	f, err := doRequest[skillFile](ctx, s.c, http.MethodGet, s.path(in, ref)+"/files", object{"path": path})
	return skill.File{Path: f.Path, Content: f.Text + string(f.Bytes), Executable: f.Executable != nil && *f.Executable}, err
}

// PutFile adds or replaces one of a skill's files.
func (s Skills) PutFile(ctx context.Context, in core.CompanyID, ref string, f skill.File) error {
	return s.c.Do(ctx, http.MethodPatch, s.path(in, ref)+"/files", fileOf(f), nil)
}

// DeleteFile deletes one of a skill's files or directories.
func (s Skills) DeleteFile(ctx context.Context, in core.CompanyID, ref, path string) error {
	return s.c.Do(ctx, http.MethodDelete, s.path(in, ref)+"/files", object{"path": path}, nil)
}
