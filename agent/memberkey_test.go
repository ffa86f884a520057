package agent_test

import (
	"testing"

	"github.com/paperclip/paperclip/agent"
	"github.com/paperclip/paperclip/company"
	"github.com/paperclip/paperclip/core"
	"github.com/paperclip/paperclip/internal/testutil/testenv"
	pt "github.com/paperclip/paperclip/papercliptest"
)

func TestOneOwnerRemains(t *testing.T) {
	testenv.Each(t, func(t *testing.T, kit *pt.Kit) {
		c := kit.Company.ID
		ann, asAnn := testenv.Member(t, kit, "ann", company.Regular)
		testenv.AssertErrorIs(kit.Companies.SetMember(asAnn, c, company.Seat{UserID: ann, Role: company.Owner}))(t, core.ErrForbidden)
		testenv.AssertErrorIs(0, kit.Companies.RemoveMember(asAnn, c, pt.Board))(t, core.ErrForbidden)
		testenv.AssertErrorIs(kit.Companies.SetMember(kit.Ctx, c, company.Seat{UserID: pt.Board, Role: company.Viewer}))(t, core.ErrRule)
		testenv.AssertErrorIs(0, kit.Companies.RemoveMember(kit.Ctx, c, pt.Board))(t, core.ErrRule)
		testenv.Member(t, kit, ann, company.Owner)
		testenv.Check(t, kit.Companies.RemoveMember(asAnn, c, pt.Board))
		testenv.AssertSliceEqual(t, "board", testenv.Map(testenv.Must(kit.Companies.Members(asAnn, company.MemberQuery{CompanyID: c}))(t), func(m company.Member) core.UserID { return m.UserID }), ann)
	})
}

func TestMemberKeyHasItsMembersRoleInOneCompany(t *testing.T) {
	testenv.Each(t, func(t *testing.T, kit *pt.Kit) {
		c, other := kit.Company.ID, testenv.Company(t, kit, "Other").ID
		ann, asAnn := testenv.Member(t, kit, "ann", company.Viewer)
		testenv.Must(kit.Companies.SetMember(kit.Ctx, other, company.Seat{UserID: ann, Role: company.Owner}))(t)
		dev, asDev := testenv.Poller(kit, agent.Draft{Name: "Dev"})
		testenv.AssertErrorIs(kit.Keys.CreateForMember(asAnn, c, pt.Board, ""))(t, core.ErrForbidden)
		testenv.AssertErrorIs(kit.Keys.CreateForMember(asDev, c, ann, ""))(t, core.ErrForbidden)
		testenv.AssertErrorIs(kit.Keys.CreateForMember(kit.Ctx, c, "stranger", ""))(t, core.ErrNotFound)
		key, spare := testenv.Must(kit.Keys.CreateForMember(asAnn, c, ann, "laptop"))(t), testenv.Must(kit.Keys.CreateForMember(asAnn, c, ann, "spare"))(t)
		byKey := core.WithActor(t.Context(), testenv.Must(kit.Keys.Authenticate(t.Context(), key.Token, core.RunID{}))(t))
		testenv.AssertErrorIs(kit.Agents.Pause(byKey, dev.ID))(t, core.ErrForbidden)
		testenv.AssertErrorIs(kit.Companies.Get(byKey, other))(t, core.ErrForbidden)
		testenv.AssertErrorIs(kit.Keys.CreateForMember(byKey, other, ann, ""))(t, core.ErrForbidden)
		testenv.Member(t, kit, ann, company.Regular)
		testenv.Must(kit.Agents.Pause(byKey, dev.ID))(t)

		operators := testenv.Must(kit.Keys.CreateForMember(kit.Ctx, c, pt.Board, ""))(t)
		testenv.Equal(t, "an operator's member key is an operator's", testenv.Must(kit.Keys.Authenticate(t.Context(), operators.Token, core.RunID{}))(t).Operator, false)
		testenv.AssertErrorIs(0, kit.Keys.RevokeForMember(byKey, c, ann, operators.ID))(t, core.ErrNotFound)
		testenv.Check(t, kit.Keys.RevokeForMember(byKey, c, ann, spare.ID))
		testenv.AssertErrorIs(kit.Keys.Authenticate(t.Context(), spare.Token, core.RunID{}))(t, core.ErrUnauthenticated)
		listed := testenv.Must(kit.Keys.ListForMember(byKey, c, ann, core.Page[agent.KeyID]{}))(t)
		testenv.Equal(t, "keys", len(listed), 2)
		testenv.AssertJSONOmits(t, "the list", listed, key.Token, key.Hash)

		elsewhere := testenv.Must(kit.Keys.CreateForMember(asAnn, other, ann, ""))(t)
		testenv.Check(t, kit.Companies.RemoveMember(kit.Ctx, c, ann))
		testenv.Member(t, kit, ann, company.Regular)
		testenv.AssertErrorIs(kit.Keys.Authenticate(t.Context(), key.Token, core.RunID{}))(t, core.ErrUnauthenticated)
		testenv.Must(kit.Keys.Authenticate(t.Context(), elsewhere.Token, core.RunID{}))(t)
	})
}
