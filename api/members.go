package api

import (
	"net/http"

	"github.com/paperclip/paperclip/agent"
	"github.com/paperclip/paperclip/company"
	"github.com/paperclip/paperclip/core"
)

func (s *server) memberRoutes() {
	const one = "~/members/{userId}"
	addRoute(s, "GET ~/members", "List board members", func(c *call, q company.MemberQuery) ([]company.Member, error) {
		q.CompanyID = c.company
		return s.Companies.Members(c, q)
	})
	addRoute(s, "POST ~/members", "Set a member's role", func(c *call, seat company.Seat) (company.Member, error) {
		return s.Companies.SetMember(c, c.company, seat)
	})
	addRoute(s, "DELETE "+one, "Remove a member", func(c *call, _ none) (okBody, error) {
		return acknowledge(s.Companies.RemoveMember(c, c.company, c.user))
	})
	invite := func(c *call, _ none) (agent.SessionToken, error) {
		return s.Keys.Invite(c, agent.Invitation{CompanyID: c.company, UserID: c.user})
	}
	addRoute(s, "POST /sign-in-links", "Create an operator's own link to the board's pages", invite).withStatuses(http.StatusCreated)
	addRoute(s, "POST "+one+"/sign-in-links", "Create a member's link to the board's pages", invite).withStatuses(http.StatusCreated)
	addRoute(s, "GET "+one+"/keys", "List a member's keys", func(c *call, page core.Page[agent.KeyID]) ([]agent.Key, error) {
		return s.Keys.ListForMember(c, c.company, c.user, page)
	})
	addRoute(s, "POST "+one+"/keys", "Create a member's key", func(c *call, in keyDraft) (agent.NewKey, error) {
		return s.Keys.CreateForMember(c, c.company, c.user, in.Name)
	}).withStatuses(http.StatusCreated)
	addRoute(s, "DELETE "+one+"/keys/{memberKeyId}", "Revoke a member's key", func(c *call, _ none) (okBody, error) {
		return acknowledge(s.Keys.RevokeForMember(c, c.company, c.user, c.id))
	})
}
