package board

import (
	"cmp"
	"slices"
	"strings"

	"github.com/paperclip/paperclip/core"
	"github.com/paperclip/paperclip/heartbeat"
)

func (s *server) runRoutes() {
	s.addPage("runs", showRuns)
	s.addPage("runs/{id}", showRun)
	s.addDownload("runs/{id}/log.txt", downloadLog)
	s.addAction("runs/{id}/cancel", func(rc *requestContext) (actionResult, error) {
		r, err := loadPathRecord(rc, rc.Runs.Get)
		if err != nil {
			return actionResult{}, err
		}
		return resultOf(rc.Runs.Cancel(rc, r.ID))
	})
}

// listRuns returns a page of the company's runs.
func (rc *requestContext) listRuns(param string, size int, q heartbeat.Query) (list[heartbeat.Run], error) {
	l, err := readPage(rc, param, size, func(p core.Page[core.RunID]) ([]heartbeat.Run, error) {
		q.Page, q.CompanyID, q.Brief = p, rc.company.ID, true
		return rc.Runs.List(rc, q)
	})
	if err != nil {
		return l, err
	}
	return l, preloadIssues(rc, l.Rows, func(r heartbeat.Run) core.IssueID { return r.IssueID })
}

func showRuns(rc *requestContext) (page, error) {
	var q heartbeat.Query
	if err := rc.bindForm(&q); err != nil {
		return page{}, err
	}
	l, err := rc.listRuns("after", pageSize, q)
	return page{Template: "runs", Title: "Runs", Section: "runs", Data: l}, err
}

// maxCausesShown is how many of a run's latest causes its page lists.
const maxCausesShown = 5

type runPage struct {
	heartbeat.Run
	// Tab is "prompt", "log", or empty for the transcript.
	Tab     string
	Runtime string
	Steps   []transcriptStep
	Starts  []processStart
	Output  []heartbeat.LogEntry
	// Window is the part of the events or the log that is shown. Clipped is true if a
	// transcript lacks the start of the log.
	Window  window
	Clipped bool
}

// LatestCauses are the last few of Causes.
func (p runPage) LatestCauses() []heartbeat.Cause {
	return p.Causes[max(len(p.Causes)-maxCausesShown, 0):]
}

// Summarized reports whether the transcript is to end with a summary that it does not have already.
func (p runPage) Summarized() bool {
	summary := strings.TrimSpace(p.Summary)
	return p.Tab == "" && summary != "" && p.Window.Later() == "" && !slices.ContainsFunc(p.Steps, func(s transcriptStep) bool { return s.Said == summary })
}

func showRun(rc *requestContext) (_ page, err error) {
	var p runPage
	if p.Run, err = loadPathRecord(rc, rc.Runs.Get); err != nil {
		return page{}, err
	}
	a, err := rc.agent(p.AgentID)
	if err != nil {
		return page{}, err
	}
	if p.Runtime, err = rc.runtimeName(p.AdapterType); err != nil {
		return page{}, err
	}
	p.Tab = rc.formText("show")
	switch p.Tab {
	case "prompt":
		err = p.readStarts(rc)
	case "log":
		p.Window = newWindow(rc.formText("from"), logWindowBytes, p.LogBytes)
		p.Output, err = rc.readLogWindow(p.ID, p.Window)
	default:
		p.Tab, err = "", p.readTranscript(rc)
	}
	return page{Template: "run", Title: "Run of " + cmp.Or(a.Name, "a former agent"), Section: "runs", Data: p, Busy: p.Status == heartbeat.Running}, err
}

func downloadLog(rc *requestContext) error {
	r, err := loadPathRecord(rc, rc.Runs.Get)
	if err != nil {
		return err
	}
	var all []byte // a log is bounded, and a partial download must not look complete
	for e, err := range rc.Runs.Log(rc, r.ID) {
		if err != nil {
			return err
		}
		all = append(all, e.Text...)
	}
	rc.w.Header().Set("Content-Type", "text/plain; charset=utf-8")
	rc.w.Header().Set("Content-Disposition", `attachment; filename="run-`+r.ID.String()+`.txt"`)
	_, _ = rc.w.Write(all) // the client has disconnected
	return nil
}
