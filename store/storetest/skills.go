package storetest

import (
	"testing"

	"github.com/paperclip/paperclip/agent/skill"
	"github.com/paperclip/paperclip/store"
)

func testSkillQueries(t *testing.T, s store.Store) {
	c := newCompany()
	seedRows(t, s, s.Skills(), newCompany(), []skill.Skill{{Name: "a"}})
	seedRows(t, s, s.Skills(), c, []skill.Skill{{Name: "b"}, {Name: "a"}})(skill.Query{CompanyID: c}, 0, 1)
}
