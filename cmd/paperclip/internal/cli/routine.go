package cli

import (
	"cmp"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/paperclip/paperclip/api/client"
	"github.com/paperclip/paperclip/core"
	"github.com/paperclip/paperclip/heartbeat/routine"
	"github.com/paperclip/paperclip/internal/cron"
)

func routineKind() resourceKind[client.Routine, routine.ID] {
	return resourceKind[client.Routine, routine.ID]{
		noun: "routine",
		list: func(s *session, page core.Page[routine.ID]) []record[client.Routine] {
			return s.collect(s.client().Routines.List, routine.Query{Page: page, CompanyID: s.companyID()})
		},
		get:    func(s *session, id routine.ID) record[client.Routine] { return s.call(s.client().Routines.Get, id) },
		names:  func(r client.Routine) []string { return []string{r.Title} },
		header: "Title,Status,Assignee,Triggers,Next,Last",
		row: func(s *session, r client.Routine) []any {
			var triggers []string
			var next time.Time
			for _, t := range r.Triggers {
				triggers = append(triggers, cmp.Or(strings.TrimSpace(t.Cron+" "+t.Timezone), string(t.Kind)))
				if r.Status == routine.Active && t.Enabled && !t.NextRunAt.IsZero() && (next.IsZero() || t.NextRunAt.Before(next)) {
					next = t.NextRunAt
				}
			}
			s.selectCompany(r.CompanyID)
			return []any{r.Title, r.Status, s.agentName(r.AssigneeID), strings.Join(triggers, "; "), next, r.LastTriggeredAt}
		},
		more: func(s *session, r client.Routine) { s.printQuoted("Description", r.Description) },
	}
}

func (s *session) routineCommands() *cobra.Command {
	k := routineKind()
	var draft routine.Draft
	var assignee string
	schedule := routine.TriggerDraft{Kind: routine.BySchedule}
	create := s.newCommand("create TITLE", "Create a routine, which makes an issue each time that it fires", func(args []string) {
		switch {
		case assignee == "":
			s.recordError(usageError(`give --assignee; see "paperclip agent list"`))
		case schedule.Cron == nil && schedule.Timezone != nil:
			s.recordError(usageError("--timezone needs --cron"))
		case schedule.Cron != nil: // checked first, since a routine cannot be deleted
			if _, err := cron.Parse("", *schedule.Cron, *cmp.Or(schedule.Timezone, new("UTC"))); err != nil {
				s.recordError(usageError("%v; correct --cron or --timezone", err))
			}
		}
		draft.Title, draft.Description, draft.AssigneeID = args[0], s.readText(draft.Description), s.agentID(assignee)
		draft.CompanyID = s.companyID()
		id := s.call(s.client().Routines.Create, draft).v.ID
		if schedule.Cron != nil {
			s.call2(s.client().Routines.AddTrigger, id, schedule)
		}
		k.show(s, k.get(s, id))
	})
	addStringFlag(s, create, &assignee, "assignee", "the `agent` that gets its issues", agentKind().complete)
	addStringFlag(s, create, &draft.Description, "description", "`text` of its issues; - is standard input", nil)
	addOptionalFlag(create, &schedule.Cron, "cron", "`schedule` of five fields, such as \"0 9 * * 1-5\"")
	addOptionalFlag(create, &schedule.Timezone, "timezone", "`zone` of the schedule, such as Europe/Berlin (default UTC)")

	setStatus := func(verb, short string, status routine.Status) *cobra.Command {
		return s.newCommand(k.usageLine(verb), short, func(args []string) {
			id := k.findID(s, args[0])
			s.call2(s.client().Routines.Update, id, routine.Patch{Status: &status})
			k.show(s, k.get(s, id))
		})
	}
	return newGroup("routine", "Schedule work that repeats",
		k.listCommand(s, "List routines", nil), k.getCommand(s, "Show a routine"), create,
		setStatus("pause", "Stop a routine from firing", routine.Paused),
		setStatus("resume", "Let a routine fire again", routine.Active),
		setStatus("archive", "Put a routine away", routine.Archived),
		s.newCommand("run ROUTINE", "Fire a routine now", func(args []string) {
			if f := s.call2(s.client().Routines.Fire, k.findID(s, args[0]), routine.Request{}); !s.printJSON(f) {
				s.printTable("", [][]any{{"Result:", string(f.v.Status) + " " + f.v.Reason}, {"Issue:", s.issueName(f.v.IssueID)}})
			}
		}),
	)
}
