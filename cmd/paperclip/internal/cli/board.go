package cli

import (
	"github.com/spf13/cobra"

	"github.com/paperclip/paperclip/agent"
	"github.com/paperclip/paperclip/api/board"
	"github.com/paperclip/paperclip/core"
)

func (s *session) boardCommand() *cobra.Command {
	return s.newCommand("board [MEMBER]", "Print a one-time link that signs you, or a member, in to the board's pages", func(args []string) {
		var invitation agent.Invitation
		if args[0] != "" {
			invitation.CompanyID, invitation.UserID = s.companyID(), core.UserID(args[0])
		}
		pass := s.call(s.client().Keys.Invite, invitation)
		if link := board.SignInLink(s.url, pass.v.Token); !s.printJSON(map[string]any{"url": link, "expiresAt": pass.v.ExpiresAt}) {
			s.printResult("%s", link)
		}
	})
}
