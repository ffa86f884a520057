package api

import (
	"cmp"
	"context"
	"encoding/base64"
	"encoding/json"
	"errors"
	"net/http"
	"path"
	"slices"
	"strings"

	"github.com/paperclip/paperclip/agent"
	"github.com/paperclip/paperclip/agent/skill"
	"github.com/paperclip/paperclip/core"
	"github.com/paperclip/paperclip/internal/sliceutil"
	"github.com/paperclip/paperclip/internal/text"
)

type skillView struct {
	skill.Skill
	Key       string       `json:"key"`
	Inventory []skillEntry `json:"fileInventory"`
	Trust     string       `json:"trustLevel"`
	// Attached counts the agents that name the skill.
	Attached int `json:"attachedAgentCount"`
}

type skillDetail struct {
	skillView
	Markdown string    `json:"markdown"`
	UsedBy   []manager `json:"usedByAgents"`
}

type skillEntry struct {
	skill.Entry
	Kind string `json:"kind"`
}

type skillFileView struct {
	skillEntry
	SkillID  skill.ID `json:"skillId"`
	Markdown bool     `json:"markdown"`
	// Content is empty for a file that is not text, which is in Base64.
	Content string `json:"content"`
	Base64  string `json:"contentBase64,omitzero"`
}

type skillFile struct {
	Path    string  `json:"path" validate:"filled,name"`
	Content *string `json:"content" validate:"omitnil,prose"`
	Base64  *string `json:"contentBase64"`
	// Executable defaults to what the file was, and for a new one to whether it starts with #!.
	Executable *bool `json:"executable"`
}

type skillDraft struct {
	skill.Draft
	Files []skillFile `json:"files"`
}

// filePath names a file of a skill or a bundle. To read, it defaults to the entry file.
type filePath struct {
	Path string `json:"path"`
}

type skillSync struct {
	// Mode defaults to replace.
	Mode   string     `json:"mode" validate:"omitempty,oneof=add remove replace"`
	Skills []skillRef `json:"desiredSkills" validate:"required,max=200,dive,name"`
}

// skillRef is a skill's name or id. Upstream's clients may also send it as {"key": ...}.
type skillRef string

// UnmarshalJSON implements [json.Unmarshaler].
func (r *skillRef) UnmarshalJSON(data []byte) error {
	var entry struct{ Key, VersionID string }
	if json.Unmarshal(data, &entry.Key) != nil && json.Unmarshal(data, &entry) != nil || entry.VersionID != "" {
		return errors.New("must be a skill's name or id, without a version")
	}
	*r = skillRef(entry.Key)
	return nil
}

type agentSkills struct {
	AdapterType string       `json:"adapterType"`
	Supported   bool         `json:"supported"`
	Mode        string       `json:"mode"`
	Desired     []string     `json:"desiredSkills"`
	Entries     []agentSkill `json:"entries"`
	Warnings    []string     `json:"warnings"`
	proposed
}

type agentSkill struct {
	Key         string `json:"key"`
	RuntimeName string `json:"runtimeName"`
	Description string `json:"description"`
	Desired     bool   `json:"desired"`
	Managed     bool   `json:"managed"`
	State       string `json:"state"`
}

func (s *server) skillRoutes() {
	const one = "~/skills/{skillId}"
	addRoute(s, "GET ~/skills", "List skills", func(c *call, _ none) ([]skillView, error) {
		skills, err := s.Skills.List(c, c.company)
		users, err := s.skillUsers(c, err)
		return sliceutil.Map(skills, func(sk skill.Skill) skillView { return skillViewOf(sk, users) }), err
	})
	addRoute(s, "POST ~/skills", "Create a skill", func(c *call, in skillDraft) (skillDetail, error) {
		in.CompanyID = c.company
		for _, f := range in.Files {
			file, err := f.toFile(nil)
			if err != nil {
				return skillDetail{}, err
			}
			in.Draft.Files = append(in.Draft.Files, file)
		}
		return s.showSkill(c)(s.Skills.Create(c, in.Draft))
	}).withStatuses(http.StatusCreated)
	addRoute(s, "GET "+one, "Get a skill", func(c *call, _ none) (skillDetail, error) {
		return s.showSkill(c)(s.Skills.Get(c, c.company, c.key))
	})
	addRoute(s, "PATCH "+one, "Update a skill", func(c *call, p skill.Patch) (skillDetail, error) {
		return s.showSkill(c)(s.Skills.Update(c, c.company, c.key, p))
	})
	addRoute(s, "DELETE "+one, "Delete a skill", func(c *call, _ none) (skillView, error) {
		sk, err := s.Skills.Delete(c, c.company, c.key)
		return skillViewOf(sk, nil), err
	})
	addRoute(s, "GET "+one+"/files", "Read a skill's file", s.readSkillFile)
	addRoute(s, "PATCH "+one+"/files", "Write a skill's file", s.writeSkillFile)
	addRoute(s, "DELETE "+one+"/files", "Delete a skill's file or folder", func(c *call, in filePath) (skillDetail, error) {
		return s.showSkill(c)(s.Skills.Update(c, c.company, c.key, skill.Patch{Remove: []string{in.Path}}))
	})
	addRoute(s, "GET /agents/me/skills/{skillId}/files", "Read a skill's file as an agent", func(c *call, in filePath) (skillFileView, error) {
		if err := c.requireAgent(); err != nil {
			return skillFileView{}, err
		}
		c.company = c.actor.Company
		return s.readSkillFile(c, in)
	})
	addRoute(s, "GET /agents/{agentId}/skills", "List an agent's skills", func(c *call, _ none) (agentSkills, error) {
		a, err := s.Agents.Get(c, c.agent)
		return s.showAgentSkills(c)(agent.Outcome{Agent: a}, err)
	})
	addRoute(s, "POST /agents/{agentId}/skills/sync", "Set an agent's skills", s.syncSkills).mayNeedApproval()
}

func isMarkdown(name string) bool { return strings.EqualFold(path.Ext(name), ".md") }

func skillEntryOf(e skill.Entry) skillEntry {
	switch directory, _, _ := strings.Cut(e.Path, "/"); {
	case e.Path == skill.EntryFile:
		return skillEntry{e, "skill"}
	case e.Executable || directory == "scripts":
		return skillEntry{e, "script"}
	case directory == "references" || directory == "assets":
		return skillEntry{e, strings.TrimSuffix(directory, "s")}
	case isMarkdown(e.Path):
		return skillEntry{e, "markdown"}
	}
	return skillEntry{e, "other"}
}

func skillViewOf(sk skill.Skill, users map[string][]manager) skillView {
	v := skillView{sk, sk.Name, sliceutil.Map(sk.Inventory, skillEntryOf), "markdown_only", len(users[sk.Name])}
	if slices.ContainsFunc(v.Inventory, func(e skillEntry) bool { return e.Kind == "script" }) {
		v.Trust = "scripts_executables"
	} else if slices.ContainsFunc(v.Inventory, func(e skillEntry) bool { return !isMarkdown(e.Path) }) {
		v.Trust = "assets"
	}
	return v
}

// skillUsers returns the agents that name each skill, unless there is an error already.
func (s *server) skillUsers(c *call, err error) (map[string][]manager, error) {
	if err != nil {
		return nil, err
	}
	staff, err := s.loadCompanyAgents(c, c.company, false)
	users := map[string][]manager{}
	for _, a := range staff {
		for _, name := range a.Skills {
			if a.Status != agent.Terminated {
				users[name] = append(users[name], managerOf(a))
			}
		}
	}
	return users, err
}

func (s *server) showSkill(c *call) func(skill.Skill, error) (skillDetail, error) {
	return func(sk skill.Skill, err error) (skillDetail, error) {
		users, err := s.skillUsers(c, err)
		if err != nil {
			return skillDetail{}, err
		}
		files, err := s.Skills.Files(c, c.company, sk.Name)
		if err != nil {
			return skillDetail{}, err
		}
		slices.SortFunc(users[sk.Name], func(a, b manager) int { return cmp.Compare(a.Name, b.Name) })
		return skillDetail{skillViewOf(sk, users), files[0].Content, users[sk.Name]}, nil
	}
}

// toFile returns f for a skill that has the given files now.
func (f skillFile) toFile(present []skill.Entry) (skill.File, error) {
	if err := core.Validate(f); err != nil {
		return skill.File{}, err
	}
	if (f.Content == nil) == (f.Base64 == nil) {
		return skill.File{}, core.Invalid("content", "or contentBase64 is required for %q, but not both", f.Path)
	}
	if f.Base64 != nil {
		content, err := base64.StdEncoding.DecodeString(*f.Base64)
		if err != nil {
			return skill.File{}, core.Invalid("contentBase64", "of %q is not valid: %v", f.Path, err)
		}
		f.Content = new(string(content))
	}
	executable := strings.HasPrefix(*f.Content, "#!")
	if i := slices.IndexFunc(present, func(e skill.Entry) bool { return e.Path == f.Path }); i >= 0 {
		executable = present[i].Executable
	}
	return skill.File{Path: f.Path, Content: *f.Content, Executable: *cmp.Or(f.Executable, &executable)}, nil
}

func (s *server) writeSkillFile(c *call, in skillFile) (skillFileView, error) {
	sk, err := s.Skills.Get(c, c.company, c.key)
	if err != nil {
		return skillFileView{}, err
	}
	f, err := in.toFile(sk.Inventory)
	if err == nil {
		_, err = s.Skills.Update(c, c.company, c.key, skill.Patch{Put: []skill.File{f}})
	}
	if err != nil {
		return skillFileView{}, err
	}
	return s.readSkillFile(c, filePath{in.Path})
}

func (s *server) readSkillFile(c *call, in filePath) (skillFileView, error) {
	sk, err := s.Skills.Get(c, c.company, c.key)
	if err != nil {
		return skillFileView{}, err
	}
	files, err := s.Skills.Files(c, c.company, c.key)
	i := slices.IndexFunc(files, func(f skill.File) bool { return f.Path == cmp.Or(in.Path, skill.EntryFile) })
	if i < 0 {
		return skillFileView{}, cmp.Or[error](err, core.Errorf(core.ErrNotFound, "path: the skill has no file %.200q", in.Path))
	}
	f := files[i]
	v := skillFileView{skillEntryOf(skill.Entry{Path: f.Path, Size: len(f.Content), Executable: f.Executable}), sk.ID, isMarkdown(f.Path), f.Content, ""}
	if text.SanitizeUTF8(f.Content) != f.Content {
		v.Content, v.Base64 = "", base64.StdEncoding.EncodeToString([]byte(f.Content))
	}
	return v, nil
}

func (s *server) syncSkills(c *call, in skillSync) (agentSkills, error) {
	return s.showAgentSkills(c)(s.editAgent(c, in, func(tx context.Context, a agent.Agent) (agent.Patch, error) {
		refs := sliceutil.Map(in.Skills, func(r skillRef) string { return string(r) })
		switch in.Mode {
		case "add":
			refs = append(a.Skills, refs...)
		case "remove":
			for _, ref := range refs {
				sk, err := s.Skills.Get(tx, a.CompanyID, ref)
				if err != nil {
					return agent.Patch{}, err
				}
				a.Skills = slices.DeleteFunc(a.Skills, func(name string) bool { return name == sk.Name })
			}
			refs = a.Skills
		}
		return agent.Patch{Skills: &refs}, nil
	}))
}

func (s *server) showAgentSkills(c *call) func(agent.Outcome, error) (agentSkills, error) {
	return func(out agent.Outcome, err error) (agentSkills, error) {
		if err != nil {
			return agentSkills{}, err
		}
		skills, err := s.Skills.Of(c, out.ID)
		v := agentSkills{AdapterType: out.AdapterType, Supported: true, Mode: "ephemeral", Desired: out.Skills, proposed: c.pendingEditApproval(out)}
		for _, sk := range skills {
			e := agentSkill{sk.Name, sk.Name, sk.Description, true, true, "configured"}
			if sk.Pointer {
				e.State, v.Warnings = "missing", append(v.Warnings, sk.Name+" only points at its source, so no run gets it")
			}
			v.Entries = append(v.Entries, e)
		}
		return v, err
	}
}
