package board

import (
	"github.com/paperclip/paperclip/issue"
)

func (s *server) issueHoldRoutes() {
	s.addAction("issues/{issue}/holds/preview", issueAction(previewHold))
	s.addAction("issues/{issue}/holds", issueAction(func(rc *requestContext, is issue.Issue) (actionResult, error) {
		var d issue.HoldDraft
		if err := rc.bindForm(&d); err != nil {
			return actionResult{}, err
		}
		_, err := rc.Issues.PlaceHold(rc, is.ID, d)
		return actionResult{To: "issues/" + is.Identifier}, err
	}))
	s.addAction("issues/{issue}/holds/release", issueAction(func(rc *requestContext, is issue.Issue) (actionResult, error) {
		pause, err := rc.Issues.Pause(rc, is.ID)
		if pause == nil {
			return actionResult{}, err
		}
		return resultOf(rc.Issues.ReleaseHold(rc, pause.RootID, pause.ID, ""))
	}))
}

func previewHold(rc *requestContext, is issue.Issue) (actionResult, error) {
	mode := issue.HoldMode(rc.formText("mode"))
	p, err := rc.Issues.PreviewHold(rc, is.ID, mode)
	data := struct {
		issue.HoldPreview
		Issue issue.Issue
		Mode  issue.HoldMode
		// First are the first of Affected.
		First []issue.Ref
	}{p, is, mode, p.Affected[:min(len(p.Affected), cardPageSize)]}
	return actionResult{Result: page{Template: "hold-preview", Title: is.Identifier, Section: "issues", Data: data}}, err
}
