package board_test

import (
	"fmt"
	"regexp"
	"testing"

	"github.com/paperclip/paperclip/agent"
	"github.com/paperclip/paperclip/internal/testutil/testenv"
	"github.com/paperclip/paperclip/issue"
	"github.com/paperclip/paperclip/papercliptest"
)

func TestHomeShowsEveryIssueThatWaitsForAPersonWithAdvice(t *testing.T) {
	kit := papercliptest.New(t, nil)
	former, _ := testenv.Poller(kit, agent.Draft{Name: "Former"})
	parent := kit.Assign(former, markup)
	testenv.Must(kit.Agents.Terminate(kit.Ctx, former.ID))(t)
	dev := kit.Hire("Dev", papercliptest.Finish("Built."))
	kit.Create(issue.Draft{Title: "Deferred step", ParentID: parent.ID, AssigneeID: dev.ID, Status: issue.Backlog})
	reviewed := kit.Create(issue.Draft{Title: "Built", AssigneeID: dev.ID, Policy: &issue.Policy{
		Stages: []issue.Stage{{Type: "review", Participants: []issue.Party{{UserID: papercliptest.Board}}}},
	}})
	for n := range 12 {
		kit.Create(issue.Draft{Title: fmt.Sprintf("Idea %02d", n)})
	}
	kit.Settle()

	b := openSignedIn(t, kit)
	home := b.get("")
	testenv.AssertContains(t, home, "Needs you 3", markup, "The issue has no assignee. Assign the issue",
		"Deferred step", "Move the issue to todo", "asks you to review it", "Idea 11")
	testenv.AssertJSONOmits(t, "Home", home.String(), "Nothing waits for you", "Idea 00")
	testenv.AssertContains(t, b.get(regexp.MustCompile(`rel="next" href="/board([^"]*)"`).FindStringSubmatch(home.HTML)[1]), "Idea 01", "Idea 00")
	testenv.AssertContains(t, b.get("issues/"+reviewed.Identifier), "Review the work, then accept it")
}
