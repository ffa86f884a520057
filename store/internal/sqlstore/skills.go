package sqlstore

import (
	"github.com/paperclip/paperclip/agent/skill"
	"github.com/paperclip/paperclip/core"
)

type skillTables struct {
	skills       core.Table[skill.ID, skill.Skill, skill.Query]
	skillFolders core.Table[skill.ID, skill.FileSet, core.Page[skill.ID]]
	skillIndexes core.Table[core.CompanyID, skill.Index, core.Page[core.CompanyID]]
}

func (t *skillTables) define(s *Store) {
	defineTable(s, &t.skills, "skills", "skill", func(f *filter, q skill.Query) { f.company = q.CompanyID })
	defineTable(s, &t.skillFolders, "skill_folders", "skill", nil)
	defineTable(s, &t.skillIndexes, "skill_indexes", "skill index", nil)
}

func (t *skillTables) Skills() core.Table[skill.ID, skill.Skill, skill.Query] { return t.skills }

func (t *skillTables) SkillFolders() core.Table[skill.ID, skill.FileSet, core.Page[skill.ID]] {
	return t.skillFolders
}

func (t *skillTables) SkillIndexes() core.Table[core.CompanyID, skill.Index, core.Page[core.CompanyID]] {
	return t.skillIndexes
}
