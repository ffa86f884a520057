package board

import (
	"cmp"
	"context"
	"strings"

	"github.com/paperclip/paperclip/agent"
	"github.com/paperclip/paperclip/company"
	"github.com/paperclip/paperclip/core"
)

// A person's id may be any text, so these routes take it as the parameter or field "userId".
func (s *server) memberRoutes() {
	s.addPage("members", showMembers)
	s.addAction("members", func(rc *requestContext) (actionResult, error) {
		return savedResultOf(rc.Companies.SetMember(rc, rc.company.ID, company.Seat{UserID: rc.formUserID(), Role: company.Role(rc.formText("role"))}))
	})
	s.addAction("members/add", addMember)
	s.addAction("members/remove", func(rc *requestContext) (out actionResult, _ error) {
		if rc.formUserID() == rc.actor.User && !rc.actor.Operator {
			out.To = rc.prefix + "/companies"
		}
		return out, rc.Companies.RemoveMember(rc, rc.company.ID, rc.formUserID())
	})
	s.addPage("members/keys", func(rc *requestContext) (page, error) {
		l, err := readPage(rc, "after", pageSize, func(p core.Page[agent.KeyID]) ([]agent.Key, error) {
			return rc.Keys.ListForMember(rc, rc.company.ID, rc.formUserID(), p)
		})
		return page{Template: "member-keys", Title: "Keys of " + string(rc.formUserID()), Section: "members", Data: l}, err
	})
	s.addAction("members/keys", func(rc *requestContext) (actionResult, error) {
		key, err := rc.Keys.CreateForMember(rc, rc.company.ID, rc.formUserID(), rc.formText("name"))
		return actionResult{Result: page{Template: "member-key", Title: "New key", Section: "members", Data: key}}, err
	})
	s.addAction("members/keys/{id}/revoke", func(rc *requestContext) (actionResult, error) {
		return actionResult{Notice: "Revoked"}, rc.Keys.RevokeForMember(rc, rc.company.ID, rc.formUserID(), pathID[agent.KeyID](rc, "id"))
	})
	if s.options.Authenticate == nil {
		s.addAction("members/link", inviteMember)
	}
}

func (rc *requestContext) formUserID() core.UserID {
	return core.UserID(strings.TrimSpace(rc.formText("userId")))
}

// addMember adds a user to the board. It does not change the role of an existing member.
func addMember(rc *requestContext) (actionResult, error) {
	return actionResult{Notice: "Added"}, rc.InTx(rc, rc.company.ID, func(tx context.Context) error {
		for q := (company.MemberQuery{CompanyID: rc.company.ID}); ; {
			seated, err := rc.Companies.Members(tx, q)
			if err != nil {
				return err
			}
			if len(seated) == 0 {
				_, err = rc.Companies.SetMember(tx, rc.company.ID, company.Seat{UserID: rc.formUserID(), Role: company.Role(rc.formText("role"))})
				return err
			}
			for _, m := range seated {
				q.After = m.ID
				if m.UserID == rc.formUserID() {
					return core.Errorf(core.ErrConflict, "that person is on the board already, as %s; change the role in the list", m.Role)
				}
			}
		}
	})
}

func showMembers(rc *requestContext) (page, error) {
	data := struct {
		Members list[company.Member]
		Links   bool
	}{Links: rc.options.Authenticate == nil}
	var err error
	data.Members, err = readPage(rc, "after", pageSize, func(p core.Page[core.ID[company.Member]]) ([]company.Member, error) {
		return rc.Companies.Members(rc, company.MemberQuery{Page: p, CompanyID: rc.company.ID})
	})
	return page{Template: "members", Title: "Members", Section: "members", Data: data}, err
}

func inviteMember(rc *requestContext) (actionResult, error) {
	to := agent.Invitation{CompanyID: rc.company.ID, UserID: cmp.Or(rc.formUserID(), rc.actor.User)}
	pass, err := rc.Keys.Invite(rc, to)
	data := struct {
		User          core.UserID
		Link, Expires string
	}{to.UserID, SignInLink(rc.absoluteURL(""), pass.Token), pass.ExpiresAt.UTC().Format("2 Jan 2006, 15:04 UTC")}
	return actionResult{Result: page{Template: "member-link", Title: "Sign-in link", Section: "members", Data: data}}, err
}
