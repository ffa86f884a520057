package board

import (
	"cmp"
	"net/url"
	"slices"
	"strings"

	"github.com/paperclip/paperclip/heartbeat/routine"
)

func (s *server) triggerRoutes() {
	s.addAction("routines/{id}/triggers", func(rc *requestContext) (actionResult, error) {
		var d routine.TriggerDraft
		r, err := loadPathRecord(rc, rc.Routines.Get)
		if err != nil {
			return actionResult{}, err
		}
		if err := rc.bindForm(&d); err != nil {
			return actionResult{}, err
		}
		return rc.revealWebhook(rc.Routines.AddTrigger(rc, r.ID, d))
	})
	s.addAction("routines/{id}/triggers/{trigger}", triggerAction(func(rc *requestContext, id routine.TriggerID) (actionResult, error) {
		var p routine.TriggerPatch
		if err := rc.bindEdits(&p); err != nil {
			return actionResult{}, err
		}
		return savedResultOf(rc.Routines.UpdateTrigger(rc, id, p))
	}))
	s.addAction("routines/{id}/triggers/{trigger}/rotate", triggerAction(func(rc *requestContext, id routine.TriggerID) (actionResult, error) {
		return rc.revealWebhook(rc.Routines.RotateSecret(rc, id))
	}))
	s.addAction("routines/{id}/triggers/{trigger}/delete", triggerAction(func(rc *requestContext, id routine.TriggerID) (actionResult, error) {
		return actionResult{}, rc.Routines.DeleteTrigger(rc, id)
	}))
}

// triggerAction returns the action for the path's {trigger}, which must be of the path's company.
func triggerAction(do func(*requestContext, routine.TriggerID) (actionResult, error)) func(*requestContext) (actionResult, error) {
	return func(rc *requestContext) (actionResult, error) {
		id := pathID[routine.TriggerID](rc, "trigger")
		all, err := rc.Routines.Triggers(rc, routine.TriggerQuery{CompanyID: rc.company.ID, RoutineID: pathID[routine.ID](rc, "id")})
		if !slices.ContainsFunc(all, func(t routine.Trigger) bool { return t.ID == id }) {
			return actionResult{}, cmp.Or(err, errNoPage())
		}
		return do(rc, id)
	}
}

// revealWebhook shows a webhook's address and secret once.
func (rc *requestContext) revealWebhook(t routine.NewTrigger, err error) (actionResult, error) {
	if t.Kind != routine.ByWebhook {
		return actionResult{}, err
	}
	data := struct {
		routine.NewTrigger
		URL string
	}{t, rc.webhookURL(t.Trigger)}
	return actionResult{Result: page{Template: "webhook-secret", Title: "Webhook", Section: "routines", Data: data}}, err
}

// webhookURL returns the address of a webhook, or "" if the person may not see it.
func (rc *requestContext) webhookURL(t routine.Trigger) string {
	if t.PublicID == "" {
		return ""
	}
	return rc.apiAddress("/routine-triggers/public/" + t.PublicID + "/fire")
}

// apiAddress returns the address of a path below the API. That is only the path if the engine's
// API is not at the host which the person has reached, since agents may use a private one.
func (rc *requestContext) apiAddress(path string) string {
	if own, err := url.Parse(rc.APIURL()); err == nil && strings.EqualFold(own.Host, rc.r.Host) {
		return rc.APIURL() + "/api" + path
	}
	return "/api" + path
}
