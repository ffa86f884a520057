package board

import (
	"cmp"
	"context"
	"errors"
	"regexp"
	"slices"

	"github.com/paperclip/paperclip/agent"
	"github.com/paperclip/paperclip/core"
)

func readSchedules(rc *requestContext, a agent.Agent) (any, error) { return rc.Runs.Timers(rc, a.ID) }

// schedulePath is the prefix of a field's path in a validation error. The form of one schedule
// does not use it.
var schedulePath = regexp.MustCompile(`^runtimeConfig\.heartbeat\.schedules\.\d+\.\w+: `)

// editSchedule adds, replaces or removes one schedule, and leaves the others as they are now.
func editSchedule(rc *requestContext, a agent.Agent) (actionResult, error) {
	var s agent.Schedule
	if err := rc.bindForm(&s); err != nil {
		return actionResult{}, err
	}
	return actionResult{Notice: "Saved"}, rc.InTx(rc, rc.company.ID, func(tx context.Context) error {
		now, err := rc.Agents.Get(tx, a.ID)
		if err != nil {
			return err
		}
		all := slices.DeleteFunc(slices.Clone(now.Runtime.Heartbeat.Schedules), func(old agent.Schedule) bool { return old.Name == rc.formText("replaces") })
		if rc.formText("step") != "remove" {
			all = append(all, s)
		}
		slices.SortFunc(all, func(a, b agent.Schedule) int { return cmp.Compare(a.Name, b.Name) })
		_, err = rc.Agents.Update(tx, a.ID, agent.Patch{Runtime: agent.RuntimePatch{Heartbeat: agent.HeartbeatPatch{Schedules: &all}}})
		if domainErr, ok := errors.AsType[*core.Error](err); ok {
			domainErr.Message = schedulePath.ReplaceAllString(domainErr.Message, "")
			for i, f := range domainErr.Fields {
				domainErr.Fields[i].Path = f.Path[max(len(f.Path)-1, 0):]
			}
		}
		return err
	})
}
