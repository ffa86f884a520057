package client_test

import (
	"testing"

	"github.com/paperclip/paperclip/company/pack"
)

func TestPackages(t *testing.T) {
	c, ctx := newFixture(t)
	script := pack.File{Content: "#!/bin/sh\n\xff", Executable: true}
	req := pack.ImportRequest{Preview: true, Source: pack.Source{Files: pack.Files{
		"COMPANY.md": {Content: "---\nname: Shop\n---\n"}, "skills/a/SKILL.md": {Content: "Do."}, "skills/a/run": script,
	}}}
	assertEqual(t, must(c.Import(ctx, req)).CompanyID.IsZero(), true)
	req.Preview = false
	made := must(c.Import(ctx, req))
	assertEqual(t, made.Skills[0].Action, pack.Created)
	assertEqual(t, must(c.Export(ctx, made.CompanyID, pack.Selection{})).Files["skills/a/run"], script)
	assertEqual(t, len(must(c.FetchSkills(ctx, made.CompanyID))), 0)
}
