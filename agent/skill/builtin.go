package skill

import (
	"embed"
	"slices"
	"sync"

	"github.com/paperclip/paperclip/adapter"
	"github.com/paperclip/paperclip/agent"
	"github.com/paperclip/paperclip/core"
)

//go:embed builtin
var builtinFiles embed.FS

// builtinGrants are the built-in skills, with the audiences that they have until a company sets others.
var builtinGrants = []Grant{
	{"diagnose-why-work-stopped", Audience{Everyone: true}},
	{"paperclip", Audience{Everyone: true}},
	{"paperclip-converting-plans-to-tasks", Audience{Everyone: true}},
	{"paperclip-create-agent", Audience{Roles: []agent.Role{agent.CEO, "cto", "cmo", "cfo"}}},
	{"para-memory-files", Audience{Everyone: true}},
}

type builtin struct {
	Skill
	markdown string
}

var builtins = sync.OnceValue(func() map[string]*builtin {
	all := map[string]*builtin{}
	for _, g := range builtinGrants {
		markdown, _ := builtinFiles.ReadFile("builtin/" + g.Name + ".md") // embedded, so it cannot fail
		b := &builtin{Name: g.Name, Title: g.Name, Audience: g.Audience, BuiltIn: true, Locked: true}
		packed, err := b.packFiles([]File{{Path: EntryFile, Content: string(markdown)}}, "")
		if err != nil {
			panic(err)
		}
		b.markdown, all[g.Name] = string(packed[0].Content), b
	}
	return all
})

func (b *builtin) files() []adapter.File {
	return []adapter.File{{Path: EntryFile, Content: []byte(b.markdown)}}
}

// forCompany returns b as the skill of a company that has not modified it.
func (b *builtin) forCompany(company core.CompanyID) Skill {
	sk := b.Skill
	sk.ID, sk.CompanyID = deriveID(company, sk.Name), company
	sk.Inventory, sk.Audience.Roles = slices.Clone(sk.Inventory), slices.Clone(sk.Audience.Roles)
	return sk
}

// withBuiltinFiles returns a stored skill with this release's files, if its own are the built-in ones.
func withBuiltinFiles(sk Skill) Skill {
	if b := builtins()[sk.Name]; sk.BuiltIn && b != nil {
		sk.Description, sk.Digest, sk.Inventory = b.Description, b.Digest, slices.Clone(b.Inventory)
	}
	return sk
}
