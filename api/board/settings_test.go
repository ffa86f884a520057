package board_test

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/paperclip/paperclip"
	"github.com/paperclip/paperclip/agent"
	"github.com/paperclip/paperclip/api/board"
	"github.com/paperclip/paperclip/company"
	"github.com/paperclip/paperclip/company/activity"
	"github.com/paperclip/paperclip/company/pack"
	"github.com/paperclip/paperclip/company/secret"
	"github.com/paperclip/paperclip/core"
	"github.com/paperclip/paperclip/internal/testutil/testenv"
	"github.com/paperclip/paperclip/issue"
	"github.com/paperclip/paperclip/papercliptest"
)

func TestCompanySettings(t *testing.T) {
	kit := papercliptest.New(t, nil)
	b := openSignedIn(t, kit)
	member := b.as("member", company.Regular)
	b.post("settings", "name", markup, "maxConcurrentRuns", "3", "digestTime", "07:30", "timezone", "Europe/Berlin", "status", "paused", "requireBoardApprovalForDelegation", "true")
	c := testenv.Must(kit.Companies.Get(kit.Ctx, kit.Company.ID))(t)
	testenv.Equal(t, "the company", fmt.Sprintln(c.MaxRuns, c.DigestTime, c.Timezone, c.Status, c.SuperviseDelegation), "3 07:30 Europe/Berlin paused true\n")
	testenv.AssertContains(t, b.as("viewer", company.Viewer).get("settings"), markup+" is paused")
	member.expectStatus(http.StatusForbidden, http.MethodPost, "settings", "requireBoardApprovalForDelegation", "")

	kit.Hire("Writer", nil)
	files := testenv.Must(pack.ReadArchive(strings.NewReader(b.get("export").HTML)))(t)
	testenv.AssertContains(t, fmt.Sprint(files), "COMPANY.md", "Writer")

	b.expectStatus(http.StatusBadRequest, http.MethodPost, "settings/delete", "prefix", "")
	member.expectStatus(http.StatusForbidden, http.MethodPost, "settings/delete", "prefix", c.IssuePrefix)
	b.post("settings/delete", "prefix", c.IssuePrefix)
	testenv.AssertErrorIs(kit.Companies.Get(kit.Ctx, c.ID))(t, core.ErrNotFound)
}

func TestASecretsValueIsNeverShown(t *testing.T) {
	kit := papercliptest.New(t, &paperclip.Config{MasterKey: make([]byte, paperclip.MasterKeySize)})
	b := openSignedIn(t, kit)
	b.post("secrets", "name", markup, "description", markup, "value", "first-value")
	sec := testenv.Must(kit.Secrets.List(kit.Ctx, secret.Query{CompanyID: kit.Company.ID}))(t)[0]
	at := "secrets/" + sec.ID.String()
	b.post(at, "description", "For deploys", "value", "")
	b.post(at, "value", "second-value")
	testenv.AssertContains(t, b.get("secrets"), markup, "For deploys", "Version 2")
	testenv.AssertJSONOmits(t, "the pages", b.get("secrets").HTML+b.get("audit").HTML, "first-value", "second-value")
	viewer := b.as("viewer", company.Viewer)
	testenv.AssertJSONOmits(t, "a viewer's page", viewer.get("secrets").HTML, "For deploys")
	viewer.expectStatus(http.StatusForbidden, http.MethodPost, at+"/delete")
	b.post(at + "/delete")
	testenv.AssertErrorIs(kit.Secrets.Get(kit.Ctx, sec.ID))(t, core.ErrNotFound)
}

func TestMembersWithTheirLinksAndKeys(t *testing.T) {
	kit := papercliptest.New(t, nil)
	b := openSignedIn(t, kit)
	b.post("members/add", "userId", markup, "role", "viewer")
	testenv.AssertContains(t, b.expectStatus(http.StatusConflict, http.MethodPost, "members/add", "userId", markup, "role", "owner"), "already, as viewer")
	viewer := b.newAnonymousTab()
	viewer.post("/sign-in", "token", copyableValues(b.post("members/link", "userId", markup))[0])
	testenv.AssertContains(t, viewer.get("members"), markup+" You")
	viewer.expectStatus(http.StatusForbidden, http.MethodPost, "members", "userId", markup, "role", "owner")
	testenv.Member(t, kit, "second", company.Owner)
	viewer.expectStatus(http.StatusForbidden, http.MethodPost, "members/link", "userId", "second")

	token := copyableValues(b.post("members/keys", "userId", "second", "name", markup))[0]
	testenv.Equal(t, "the key's holder", testenv.Must(kit.Keys.Authenticate(kit.Ctx, token, core.RunID{}))(t).User, "second")
	testenv.AssertJSONOmits(t, "the list", b.get("members/keys?userId=second").HTML, token)
	key := testenv.Must(kit.Keys.ListForMember(kit.Ctx, kit.Company.ID, "second", core.Page[agent.KeyID]{}))(t)[0]
	b.post("members/keys/"+key.ID.String()+"/revoke", "userId", "second")
	testenv.AssertErrorIs(kit.Keys.Authenticate(kit.Ctx, token, core.RunID{}))(t, core.ErrUnauthenticated)
	b.post("members/remove", "userId", markup)
	testenv.AssertJSONOmits(t, "the members", b.get("members").String(), markup)

	hosted := startBoard(t, kit, &board.Options{Authenticate: func(*http.Request) (core.Actor, error) { return core.ActorFrom(kit.Ctx) }})
	testenv.AssertJSONOmits(t, "a host's board", hosted.get("members").String(), "Sign-in link")
	hosted.expectStatus(http.StatusNotFound, http.MethodPost, "members/link", "userId", "second")
}

func TestTheAuditLogReadsAsSentences(t *testing.T) {
	kit := papercliptest.New(t, nil)
	b := openSignedIn(t, kit).as("viewer", company.Viewer)
	kit.Hire("Writer", nil)
	is := kit.Create(issue.Draft{Title: "Draft"})
	testenv.Must(kit.Issues.Update(kit.Ctx, is.ID, issue.Patch{Title: new(markup)}))(t)
	testenv.Must(kit.Activity.Add(kit.Ctx, activity.Note{CompanyID: kit.Company.ID, Action: markup, EntityType: markup, EntityID: markup}))(t)
	testenv.AssertContains(t, b.get("audit"), "created the agent Writer", "updated "+is.Identifier, "Draft → "+markup, "signed in as viewer")
	for range 50 {
		kit.Comment(is.ID, "Again")
	}
	first := b.get("audit?entityType=issue&entityId=" + is.ID.String())
	testenv.AssertContains(t, first, "commented on "+is.Identifier, "Next page")
	testenv.AssertJSONOmits(t, "the first page", first.String(), "Draft →")
	events := testenv.Must(kit.Activity.List(kit.Ctx, core.EventQuery{CompanyID: kit.Company.ID, Limit: 50}))(t)
	second := b.get(fmt.Sprint("audit?entityType=issue&afterSeq=", events[49].Seq))
	testenv.AssertContains(t, second, "created "+is.Identifier)
	testenv.AssertJSONOmits(t, "the second page", second.String(), "commented on", "the agent Writer")
}
