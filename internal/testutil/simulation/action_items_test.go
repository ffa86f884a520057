package simulation_test

import (
	"slices"
	"time"

	"github.com/paperclip/paperclip/core"
	"github.com/paperclip/paperclip/heartbeat"
	"github.com/paperclip/paperclip/internal/testutil/testenv"
)

// checkActionItems checks that exactly the issues that wait for a person are listed, once,
// in the groups that Home shows and in the digest, each with an action to take.
func (f *firm) checkActionItems(explanations map[core.IssueID]heartbeat.Explanation) {
	listed := map[core.IssueID][]heartbeat.ActionItem{}
	for _, group := range []heartbeat.ActionGroup{
		heartbeat.EscalatedGroup, heartbeat.ReviewGroup, heartbeat.ActiveGroup, heartbeat.LinkedBacklogGroup, heartbeat.BacklogGroup,
	} {
		q := heartbeat.ActionQuery{CompanyID: f.id, Group: group, Limit: core.MaxPage}
		for _, item := range testenv.Must(f.kit.Runs.ActionItems(f.kit.Ctx, q))(f.t) {
			listed[item.Issue.ID] = append(listed[item.Issue.ID], item)
		}
	}
	digest := testenv.Must(f.kit.Runs.Digest(f.kit.Ctx, f.id, time.Time{}))(f.t)
	stoppedCodes := []heartbeat.Code{heartbeat.CompanyPaused, heartbeat.AgentPaused, heartbeat.BudgetExhausted}
	for id, e := range explanations {
		expected := e.Mover == heartbeat.ByBoard || e.Mover == heartbeat.ByPerson || slices.Contains(stoppedCodes, e.Code)
		inDigest := slices.ContainsFunc(digest.Actions, func(item heartbeat.ActionItem) bool { return item.Issue.ID == id && item.Advice == e.Advice })
		switch {
		case !expected && (len(listed[id]) > 0 || inDigest):
			f.breach(id, "action items: %v is listed, and waits for %s (%q)", id, e.Mover, e.Code)
		case !expected:
		case len(listed[id]) != 1 || listed[id][0].Advice != e.Advice:
			f.breach(id, "action items: %v waits for %s (%q), and is listed as %+v", id, e.Mover, e.Code, listed[id])
		case !inDigest && !digest.MoreActions:
			f.breach(id, "action items: %v waits for %s (%q), and is not in the digest", id, e.Mover, e.Code)
		case e.Action == heartbeat.Wait:
			f.breach(id, "action items: %v waits for %s (%q), who is advised %q", id, e.Mover, e.Code, e.Advice)
		default:
			f.seen["action item: "+string(e.Code)]++
		}
	}
}
