package cli

import (
	"cmp"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/paperclip/paperclip/adapter"
	"github.com/paperclip/paperclip/agent"
	"github.com/paperclip/paperclip/company/secret"
	"github.com/paperclip/paperclip/core"
)

func secretKind() resourceKind[secret.Secret, core.SecretID] {
	return resourceKind[secret.Secret, core.SecretID]{
		noun: "secret",
		list: func(s *session, page core.Page[core.SecretID]) []record[secret.Secret] {
			return s.collect(s.client().Secrets.List, secret.Query{Page: page, CompanyID: s.companyID()})
		},
		get:    func(s *session, id core.SecretID) record[secret.Secret] { return s.call(s.client().Secrets.Get, id) },
		names:  func(sec secret.Secret) []string { return []string{sec.Name} },
		header: "Name,Version,Changed,Description",
		row: func(_ *session, r secret.Secret) []any {
			return []any{r.Name, r.LatestVersion, r.UpdatedAt, r.Description}
		},
	}
}

func (s *session) secretCommands() *cobra.Command {
	k := secretKind()
	var file, variable string
	set := s.newCommand("set SECRET", "Create or rotate a secret, with the value from standard input or --file", func(args []string) {
		if file == "-" && s.onTerminal() {
			s.recordError(usageError("a terminal would show the value; pipe it in, or give --file"))
			return
		}
		draft := secret.Draft{Name: args[0], Value: strings.TrimRight(s.readInput(file), "\r\n")}
		if draft.Value == "" {
			s.recordError(usageError("the value is empty; pipe it in, or give --file"))
		}
		all := k.fetch(s, 0)
		if i := slices.IndexFunc(all, func(r record[secret.Secret]) bool { return r.v.Name == draft.Name }); i >= 0 {
			k.show(s, s.call2(s.client().Secrets.Rotate, all[i].v.ID, draft.Value))
			return
		}
		draft.CompanyID = s.companyID()
		k.show(s, s.call(s.client().Secrets.Create, draft))
	})
	set.Flags().StringVar(&file, "file", "-", "`file` that holds the value")

	grant := s.newCommand("grant SECRET AGENT", "Put a secret into an agent's environment", func(args []string) {
		sec := k.find(s, args[0]).v
		env := map[string]adapter.EnvValue{cmp.Or(variable, sec.Name): {Secret: sec.ID}}
		s.updateAgent(args[1], agent.Patch{AdapterConfig: adapter.JSON(adapter.Common{Env: env})})
	})
	addStringFlag(s, grant, &variable, "as", "`name` of the variable (default: the secret's)", nil)
	remove := k.deleteCommand(s, "Delete a secret", func(id core.SecretID) record[struct{}] { return s.exec(s.client().Secrets.Delete, id) })
	return newGroup("secret", "Keep keys for agents", k.listCommand(s, "List secrets, without their values", nil), set, grant, remove)
}
