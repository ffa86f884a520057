package importexport

import (
	"github.com/paperclip/paperclip/company/pack"
	"github.com/paperclip/paperclip/core"
	"github.com/paperclip/paperclip/internal/sliceutil"
	"github.com/paperclip/paperclip/issue"
)

// checkTaskGraph applies the issue service's rules on parents and blockers to a whole package, so that
// no task is rejected after the import has committed. It returns the tasks that have blockers, each
// after its own blockers: in that order the service's search for a cycle ends at once.
func checkTaskGraph(tasks map[string]*pack.Task) (blocked []string, _ error) {
	dependentCounts, finished := map[string]int{}, map[string]bool{}
	var visit func(slug string) error
	visit = func(slug string) error {
		t := tasks[slug]
		if done, visited := finished[slug]; done || t.Recurring {
			return nil
		} else if visited {
			return prefixWithFile(t.Path, core.Errorf(core.ErrRule, "blockedBy: the task %q would wait for itself", slug).WithCode("blocker_cycle"))
		}
		finished[slug] = false
		if err := checkTaskLimits(tasks, t); err != nil {
			return prefixWithFile(t.Path, err)
		}
		for _, blocker := range sliceutil.Distinct(t.BlockedBy) {
			dependentCounts[blocker]++
			if dependentCounts[blocker] > issue.MaxDependents {
				return prefixWithFile(t.Path, core.Errorf(core.ErrRule, "blockedBy: at most %d tasks may wait for %q", issue.MaxDependents, blocker))
			}
			if err := visit(blocker); err != nil {
				return err
			}
		}
		finished[slug] = true
		if len(t.BlockedBy) > 0 {
			blocked = append(blocked, slug)
		}
		return nil
	}
	for _, slug := range sortedKeys(tasks) {
		if err := visit(slug); err != nil {
			return nil, err
		}
	}
	return blocked, nil
}

func checkTaskLimits(tasks map[string]*pack.Task, t *pack.Task) error {
	if len(t.BlockedBy) > issue.MaxBlockers {
		return core.Invalid("blockedBy", "may have at most %d tasks", issue.MaxBlockers)
	}
	for depth := 0; t.Parent != ""; depth, t = depth+1, tasks[t.Parent] {
		if depth == issue.MaxDepth {
			return core.Errorf(core.ErrRule, "parent: a task may have at most %d ancestors", issue.MaxDepth).WithCode("delegation_too_deep")
		}
	}
	return nil
}
