package agent_test

import (
	"context"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/paperclip/paperclip/agent"
	"github.com/paperclip/paperclip/company"
	"github.com/paperclip/paperclip/core"
	"github.com/paperclip/paperclip/internal/testutil/testenv"
	"github.com/paperclip/paperclip/papercliptest"
)

func TestALinkSignsInOnce(t *testing.T) {
	testenv.Each(t, func(t *testing.T, kit *papercliptest.Kit) {
		nobody := context.Background()
		user, _ := testenv.Member(t, kit, "finance", company.Viewer)
		link := testenv.Must(kit.Keys.Invite(kit.Ctx, agent.Invitation{CompanyID: kit.Company.ID, UserID: user}))(t)
		testenv.AssertErrorIs(kit.Keys.Authenticate(nobody, link.Token, core.RunID{}))(t, core.ErrUnauthenticated)
		testenv.AssertErrorIs(kit.Keys.AuthenticateSession(nobody, link.Token, ""))(t, core.ErrUnauthenticated)

		var session agent.SessionToken
		var winners atomic.Int32
		var racers sync.WaitGroup
		for range 8 {
			racers.Go(func() {
				if pass, err := kit.Keys.SignIn(nobody, link.Token, "proof"); err == nil && winners.Add(1) == 1 {
					session = pass
				}
			})
		}
		racers.Wait()
		testenv.Equal(t, "sessions", winners.Load(), 1)

		expected := core.User(user)
		expected.Company = kit.Company.ID
		testenv.Equal(t, "visitor", testenv.Must(kit.Keys.AuthenticateSession(nobody, session.Token, "proof"))(t), agent.SessionUser{Actor: expected, Proven: true})
		testenv.Equal(t, "without the proof", testenv.Must(kit.Keys.AuthenticateSession(nobody, session.Token, ""))(t), agent.SessionUser{Actor: expected})
		testenv.AssertErrorIs(kit.Keys.Authenticate(nobody, session.Token, core.RunID{}))(t, core.ErrUnauthenticated)
		testenv.AssertErrorIs(kit.Keys.SignIn(nobody, session.Token, ""))(t, core.ErrUnauthenticated) // which would bypass the proof
		testenv.AssertJSONOmits(t, "the audit log", testenv.Must(kit.Activity.List(kit.Ctx, core.EventQuery{CompanyID: kit.Company.ID}))(t), link.Token, session.Token)
	})
}

func TestWhoMayMakeALink(t *testing.T) {
	kit := papercliptest.New(t, nil)
	to := func(user core.UserID) agent.Invitation {
		return agent.Invitation{CompanyID: kit.Company.ID, UserID: user}
	}
	_, owner := testenv.Member(t, kit, "owner", company.Owner)
	_, member := testenv.Member(t, kit, "member", company.Regular)
	worker, asWorker := testenv.Poller(kit, agent.Draft{Name: "Worker"})

	testenv.Must(kit.Keys.Invite(member, to("")))(t)
	testenv.AssertErrorIs(kit.Keys.Invite(member, to("owner")))(t, core.ErrForbidden)
	testenv.AssertErrorIs(kit.Keys.Invite(asWorker, to("owner")))(t, core.ErrForbidden)
	testenv.AssertErrorIs(kit.Keys.Invite(owner, to("stranger")))(t, core.ErrNotFound)
	testenv.AssertErrorIs(kit.Keys.Invite(owner, agent.Invitation{}))(t, core.ErrForbidden)
	testenv.AssertErrorIs(kit.Keys.Invite(kit.Ctx, agent.Invitation{UserID: "member"}))(t, core.ErrInvalid)
	testenv.AssertErrorIs(kit.Keys.SignIn(t.Context(), testenv.Must(kit.Keys.CreateForAgent(kit.Ctx, worker.ID, ""))(t).Token, ""))(t, core.ErrForbidden)

	// The operator is a member too, but an owner's link for it grants only that membership.
	session := testenv.Must(kit.Keys.SignIn(t.Context(), testenv.Must(kit.Keys.Invite(owner, to(papercliptest.Board)))(t).Token, ""))(t)
	testenv.Equal(t, "operator", testenv.Must(kit.Keys.AuthenticateSession(t.Context(), session.Token, ""))(t).Operator, false)
}

func TestWhatEndsASession(t *testing.T) {
	testenv.Each(t, func(t *testing.T, kit *papercliptest.Kit) {
		ctx, id := t.Context(), kit.Company.ID
		link := func(to agent.Invitation) string { return testenv.Must(kit.Keys.Invite(kit.Ctx, to))(t).Token }
		ends := func(token string, end func(session string)) {
			t.Helper()
			session := testenv.Must(kit.Keys.SignIn(ctx, token, ""))(t).Token
			testenv.Must(kit.Keys.AuthenticateSession(ctx, session, ""))(t)
			end(session)
			testenv.AssertErrorIs(kit.Keys.AuthenticateSession(ctx, session, ""))(t, core.ErrUnauthenticated)
		}
		user, _ := testenv.Member(t, kit, "finance", company.Regular)
		member := agent.Invitation{CompanyID: id, UserID: user}
		key := testenv.Must(kit.Keys.CreateForMember(kit.Ctx, id, user, ""))(t)

		ends(link(member), func(session string) { testenv.Check(t, kit.Keys.SignOut(ctx, session)) })
		ends(key.Token, func(string) { testenv.Check(t, kit.Keys.RevokeForMember(kit.Ctx, id, user, key.ID)) })
		ends(link(agent.Invitation{}), func(string) { testenv.Check(t, kit.Keys.SetOperatorKey(kit.Ctx, papercliptest.Board, "new-key")) })
		unused := link(member)
		ends(link(member), func(string) {
			testenv.Check(t, kit.Companies.RemoveMember(kit.Ctx, id, user))
			testenv.Member(t, kit, user, company.Regular)
		})
		testenv.AssertErrorIs(kit.Keys.SignIn(ctx, unused, ""))(t, core.ErrUnauthenticated)

		late := link(member)
		kit.Clock.Advance(agent.LinkLife)
		testenv.AssertErrorIs(kit.Keys.SignIn(ctx, late, ""))(t, core.ErrUnauthenticated)
		ends("new-key", func(string) { kit.Clock.Advance(agent.SessionLife) })
	})
}
