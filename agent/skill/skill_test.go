package skill_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/paperclip/paperclip/adapter"
	"github.com/paperclip/paperclip/agent"
	"github.com/paperclip/paperclip/agent/skill"
	"github.com/paperclip/paperclip/company/approval"
	"github.com/paperclip/paperclip/core"
	"github.com/paperclip/paperclip/internal/testutil/testenv"
	"github.com/paperclip/paperclip/issue"
	pt "github.com/paperclip/paperclip/papercliptest"
)

func TestMain(m *testing.M) { testenv.Main(m) }

func createSkill(t testing.TB, kit *pt.Kit, d skill.Draft) skill.Skill {
	t.Helper()
	d.CompanyID = kit.Company.ID
	return testenv.Must(kit.Skills.Create(kit.Ctx, d))(t)
}

// getRunSkills returns the skills of a run of an agent.
func getRunSkills(kit *pt.Kit, a agent.Agent, labels ...issue.LabelID) adapter.Skills {
	got := make(chan adapter.Skills, 1)
	kit.Script(a.ID, func(turn *pt.Turn) error {
		got <- turn.Skills
		return pt.Finish("")(turn)
	})
	kit.Create(issue.Draft{Title: "Task", AssigneeID: a.ID, Labels: labels})
	kit.Settle()
	return <-got
}

func joinNames(skills adapter.Skills) string {
	return strings.Join(testenv.Map(skills, func(s adapter.Skill) string { return s.Name }), " ")
}

const defaultSkillNames = "diagnose-why-work-stopped paperclip paperclip-converting-plans-to-tasks para-memory-files"

func TestAudiences(t *testing.T) {
	testenv.Each(t, func(t *testing.T, kit *pt.Kit) {
		ann := kit.Hire("Ann", nil)
		testenv.Equal(t, "skills by default", joinNames(getRunSkills(kit, ann)), defaultSkillNames)
		testenv.AssertContains(t, joinNames(getRunSkills(kit, kit.HireDraft(agent.Draft{Name: "Chief", Role: agent.CEO}, nil))), "paperclip-create-agent")
		for name := range strings.FieldsSeq(defaultSkillNames) {
			testenv.Must(kit.Skills.Update(kit.Ctx, kit.Company.ID, name, skill.Patch{Audience: &skill.Audience{}}))(t)
		}
		createSkill(t, kit, skill.Draft{Name: "all", Audience: &skill.Audience{Everyone: true}})
		createSkill(t, kit, skill.Draft{Name: "qa", Audience: &skill.Audience{Roles: []agent.Role{"qa"}}})
		createSkill(t, kit, skill.Draft{Name: "bugs", Audience: &skill.Audience{Labels: []string{"BUG"}}})
		createSkill(t, kit, skill.Draft{Name: "own"})
		createSkill(t, kit, skill.Draft{Name: "far", Pointer: true, Sources: []skill.Source{{Kind: "github-file", Commit: strings.Repeat("a", 40)}}})
		bug := testenv.Must(kit.Issues.CreateLabel(kit.Ctx, issue.LabelDraft{CompanyID: kit.Company.ID, Name: "Bug", Color: "#ff0000"}))(t)
		bo := kit.HireDraft(agent.Draft{Name: "Bo", Role: "qa", Skills: []string{"own", "far", "all", "paperclip"}}, nil)

		testenv.Equal(t, "Ann's skills", joinNames(getRunSkills(kit, ann)), "all")
		testenv.Equal(t, "Ann's skills for a bug", joinNames(getRunSkills(kit, ann, bug.ID)), "all bugs")
		testenv.Equal(t, "Bo's skills", joinNames(getRunSkills(kit, bo)), "all own paperclip qa")
		testenv.Equal(t, "Bo's skills with the pointer", len(testenv.Must(kit.Skills.Of(kit.Ctx, bo.ID))(t)), 5)
		testenv.Must(kit.Skills.Delete(kit.Ctx, kit.Company.ID, "qa"))(t)
		testenv.Equal(t, "Bo's skills after a deletion", joinNames(getRunSkills(kit, bo)), "all own paperclip")
		testenv.Equal(t, "another company's skills", len(testenv.Must(kit.Skills.List(kit.Ctx, testenv.Company(t, kit, "Other").ID))(t)), 5)
	})
}

func TestABuiltInSkillCanBeReplacedAndRestored(t *testing.T) {
	kit := pt.New(t, nil)
	ann := kit.Hire("Ann", nil)
	before := getRunSkills(kit, ann)
	createSkill(t, kit, skill.Draft{Name: "paperclip", Markdown: "Our own way."})
	own := getRunSkills(kit, ann)
	testenv.Equal(t, "skills", joinNames(own), defaultSkillNames)
	testenv.AssertContains(t, string(testenv.Must(own[1].Files(t.Context()))(t)[0].Content), "Our own way.")
	testenv.Must(kit.Skills.Delete(kit.Ctx, kit.Company.ID, "paperclip"))(t)
	testenv.Equal(t, "digest", getRunSkills(kit, ann).Digest(), before.Digest())
	testenv.AssertErrorIs(kit.Skills.Delete(kit.Ctx, kit.Company.ID, "paperclip"))(t, core.ErrRule)
}

func TestFilesSurviveAndMatchTheirDigest(t *testing.T) {
	testenv.Each(t, func(t *testing.T, kit *pt.Kit) {
		const markdown = "---\nname: pdf\n# A remark.\ndescription: >\n  Fills\n  forms.\nlicense: MIT\nallowed-tools: Bash\n---\nA\n---\nB\n"
		script, logo := skill.File{Path: "scripts/fill.sh", Content: "#!/bin/sh\r\n", Executable: true}, skill.File{Path: "assets/é.png", Content: "\x89PNG\x00\xff'?"}
		sk := createSkill(t, kit, skill.Draft{Files: []skill.File{script, {Path: "SKILL.md", Content: "\ufeff" + strings.ReplaceAll(markdown, "\n", "\r\n")}, logo}})
		testenv.Equal(t, "front matter", sk.Name+" "+sk.Description+" "+sk.License, "pdf Fills forms. MIT")
		testenv.AssertSliceEqual(t, "files", testenv.Must(kit.Skills.Files(kit.Ctx, kit.Company.ID, "pdf"))(t), skill.File{Path: "SKILL.md", Content: markdown}, logo, script)

		given := getRunSkills(kit, kit.HireDraft(agent.Draft{Name: "Ann", Skills: []string{"pdf"}}, nil))[4]
		testenv.Equal(t, "executable", testenv.Must(given.Files(t.Context()))(t)[2].Executable, true)
		testenv.Must(kit.Skills.Update(kit.Ctx, kit.Company.ID, "pdf", skill.Patch{Description: new("Other.")}))(t)
		testenv.AssertContains(t, testenv.Must(kit.Skills.Files(kit.Ctx, kit.Company.ID, "pdf"))(t)[0].Content, "description: Other.\n", "# A remark.", "allowed-tools: Bash")
		_, err := given.Files(t.Context())
		testenv.AssertContains(t, err, "the skill pdf was changed")
	})
}

func TestInvalidSkillsAreRejected(t *testing.T) {
	kit := pt.New(t, nil)
	refused := func(d skill.Draft, says string) {
		t.Helper()
		d.CompanyID = kit.Company.ID
		testenv.AssertContains(t, testenv.AssertErrorIs(kit.Skills.Create(kit.Ctx, d))(t, core.ErrInvalid), says)
	}
	for _, paths := range []string{
		"", ".", "../a", "/a", "a//b", "a/", `a\b`, "C:a", "a.", "a /b", "NUL", "a/com1.txt", ".GIT/config", "a\nb", "a\u202eb", "\xff", strings.Repeat("a", 201),
		"skill.md", "a,a", "a,A", "a,a/b", "a/b,a", "a/b,A/c", "\u00e9,e\u0301",
	} {
		refused(skill.Draft{Name: "a", Files: testenv.Map(strings.Split(paths, ","), func(p string) skill.File { return skill.File{Path: p} })}, "files has a bad path")
	}
	for _, name := range []string{"", "世界", "con", strings.Repeat("a", 65), kit.Company.ID.String()} {
		refused(skill.Draft{Name: name}, "slug")
	}
	refused(skill.Draft{Name: "a", Markdown: "---\nname: a\ndescription: Use: now\n---\n"}, "line 3")
	refused(skill.Draft{Name: "a", Files: []skill.File{{Path: "big", Content: strings.Repeat("x", skill.MaxSize+1)}}}, "8 MiB")
	refused(skill.Draft{Name: "a", Pointer: true, Sources: []skill.Source{{Kind: "github-file", Commit: "main"}}}, "full commit id")
	testenv.Equal(t, "skills", len(testenv.Must(kit.Skills.List(kit.Ctx, kit.Company.ID))(t)), 5)
}

func TestAgentCannotGrantSkillsWithoutAPerson(t *testing.T) {
	kit := pt.New(t, nil)
	c := kit.Company.ID
	ann, asAnn := testenv.Poller(kit, agent.Draft{Name: "Ann"})
	_, asBo := testenv.Poller(kit, agent.Draft{Name: "Bo"})
	_, asCy := testenv.Poller(kit, agent.Draft{Name: "Cy", Permissions: agent.PermissionsPatch{CanCreateSkills: new(false)}})
	forbidden := func(_ skill.Skill, err error) {
		t.Helper()
		testenv.AssertErrorIs(0, err)(t, core.ErrForbidden)
	}
	edit := skill.Patch{Put: []skill.File{{Path: "SKILL.md", Content: "Edited."}}}
	forbidden(kit.Skills.Create(asCy, skill.Draft{CompanyID: c, Name: "mine"}))
	forbidden(kit.Skills.Create(asAnn, skill.Draft{CompanyID: c, Name: "paperclip", Audience: &skill.Audience{}}))
	forbidden(kit.Skills.Create(asAnn, skill.Draft{CompanyID: c, Name: "mine", Audience: &skill.Audience{Labels: []string{"bug"}}}))
	forbidden(kit.Skills.Update(asAnn, c, "paperclip", edit))
	testenv.Must(kit.Skills.Create(asAnn, skill.Draft{CompanyID: c, Name: "mine"}))(t)
	testenv.Must(kit.Skills.Update(asAnn, c, "mine", edit))(t)
	forbidden(kit.Skills.Update(asAnn, c, "mine", skill.Patch{Audience: &skill.Audience{Everyone: true}}))
	forbidden(kit.Skills.Update(asBo, c, "mine", edit))

	for _, expected := range [][]string{{"mine"}, nil} {
		asked := testenv.Must(kit.Agents.Update(asAnn, ann.ID, agent.Patch{Skills: &expected}))(t)
		testenv.Equal(t, "skills before the approval", len(asked.Skills), 1-len(expected))
		forbidden(kit.Skills.Update(asAnn, c, "mine", edit))
		forbidden(kit.Skills.Delete(asAnn, c, "mine"))
		testenv.Must(kit.Approvals.Approve(kit.Ctx, asked.Approval.ID, approval.Decision{}))(t)
		testenv.AssertSliceEqual(t, "skills", testenv.Must(kit.Agents.Get(kit.Ctx, ann.ID))(t).Skills, expected...)
	}
}

// BenchmarkCreate times a company's first 200 skills, each of 8 KiB and for a role.
func BenchmarkCreate(b *testing.B) {
	kit := pt.New(b, nil)
	for b.Loop() {
		d := skill.Draft{CompanyID: testenv.Company(b, kit, "Acme").ID, Markdown: strings.Repeat("A step.\n", 1024), Audience: &skill.Audience{Roles: []agent.Role{"qa"}}}
		for i := range 200 {
			d.Name = fmt.Sprint("skill-", i)
			testenv.Must(kit.Skills.Create(kit.Ctx, d))(b)
		}
	}
}
