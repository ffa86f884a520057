package cli

import (
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/paperclip/paperclip/core"
	"github.com/paperclip/paperclip/heartbeat"
)

func runKind() resourceKind[heartbeat.Run, core.RunID] {
	return resourceKind[heartbeat.Run, core.RunID]{
		noun: "run",
		list: func(s *session, page core.Page[core.RunID]) []record[heartbeat.Run] {
			return s.collect(s.client().Runs.List, heartbeat.Query{Page: page, CompanyID: s.companyID()})
		},
		get:    func(s *session, id core.RunID) record[heartbeat.Run] { return s.call(s.client().Runs.Get, id) },
		header: "Run,Status,Agent,Issue,Started,Took,Cost",
		row: func(s *session, run heartbeat.Run) []any {
			took := ""
			s.selectCompany(run.CompanyID)
			if !run.StartedAt.IsZero() && !run.FinishedAt.IsZero() {
				took = run.FinishedAt.Sub(run.StartedAt).Round(100 * time.Millisecond).String()
			}
			return []any{shortID(run.ID.String()), run.Status, s.agentName(run.AgentID), s.issueName(run.IssueID), run.StartedAt, took, run.Usage.Spend}
		},
		more: func(s *session, r heartbeat.Run) {
			s.printQuoted("Error", r.Error)
			s.printQuoted("Summary", r.Summary)
		},
	}
}

func (s *session) runCommands() *cobra.Command {
	k := runKind()
	var by, on string
	var statuses []heartbeat.Status
	var follow bool
	filter := func(page core.Page[core.RunID]) []record[heartbeat.Run] {
		query := heartbeat.Query{Page: page, Statuses: statuses}
		if on != "" {
			query.Issues = []core.IssueID{s.issueID(on)}
		} else {
			query.CompanyID = s.companyID()
		}
		if by != "" {
			query.AgentID = agentKind().findID(s, by)
		}
		return s.collect(s.client().Runs.List, query)
	}
	list := k.listCommand(s, "List runs, the newest first", filter)
	logs := s.newCommand("logs [RUN]", "Print the log of a run, by default the newest", func(args []string) {
		if args[0] != "" {
			s.printLogs(k.findID(s, args[0]), follow)
			return
		}
		if newest := filter(core.Page[core.RunID]{Limit: 1}); len(newest) == 0 {
			s.recordError(core.Errorf(core.ErrNotFound, `there is no such run yet; "paperclip agent wake AGENT" starts one`))
		} else {
			s.printLogs(newest[0].v.ID, follow)
		}
	})
	logs.Flags().BoolVarP(&follow, "follow", "f", false, "go on until the run ends")
	for _, cmd := range []*cobra.Command{list, logs} {
		addStringFlag(s, cmd, &by, "agent", "only runs of this `agent`", agentKind().complete)
		addStringFlag(s, cmd, &on, "issue", "only runs for this `issue`", issueKind().complete)
		s.statusFlag(cmd, &statuses, "only runs with these `statuses`, separated by commas",
			"queued", "scheduled_retry", "running", "succeeded", "failed", "cancelled", "timed_out", "interrupted")
	}
	cancel := k.actionCommand(s, "cancel", "Stop a run", func(id core.RunID) record[heartbeat.Run] { return s.call(s.client().Runs.Cancel, id) })
	return newGroup("run", "List runs and read their logs", list, logs, k.getCommand(s, "Show a run"), cancel)
}

// printLogs prints a run's log. With follow it waits for the end, and fails unless the run succeeds.
func (s *session) printLogs(id core.RunID, follow bool) {
	var offset int64
	var waiting heartbeat.Code
	for {
		run := runKind().get(s, id).v // first, so that a run that has ended has its whole log
		s.printEntries(id, &offset)
		if follow && run.Status.Ended() && run.Status != heartbeat.Succeeded {
			s.recordError(core.Errorf(errUnfinished, "run %s ended as %s: %s", shortID(id.String()), run.Status, formatCell(run.Error)))
		}
		if !follow || run.Status.Ended() || !s.waitForNextPoll() {
			return
		}
		if run.Waiting != waiting && run.Waiting != "" {
			if e := s.call(s.client().Runs.ExplainAgent, run.AgentID).v; e.RunID == run.ID && s.needsUser(e, map[core.IssueID]bool{}) {
				s.recordError(core.Errorf(errUnfinished, "run %s stays in line, and needs a person: %s. %s", shortID(id.String()), e.Why, e.Advice))
			}
			s.printNote("Run %s waits: %s", shortID(id.String()), strings.ReplaceAll(string(run.Waiting), "_", " "))
		}
		waiting = run.Waiting
	}
}

// printEntries prints a run's log from the byte *offset on, and advances *offset.
func (s *session) printEntries(id core.RunID, offset *int64) {
	if s.err != nil {
		return
	}
	for entry, err := range s.client().Runs.LogFrom(s.ctx, id, offset) {
		s.recordError(s.addErrorHint(err))
		if s.err != nil {
			return
		}
		if !s.printJSON(entry) {
			s.write(s.out, "%s", entry.Text)
		}
	}
}
