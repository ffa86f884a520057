package plugin

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/paperclip/paperclip/adapter"
	"github.com/paperclip/paperclip/company/activity"
	"github.com/paperclip/paperclip/core"
	"github.com/paperclip/paperclip/internal/kernel"
	"github.com/paperclip/paperclip/plugin/sdk"
)

const subscriberKind = "plugin"

// disclosures are the event details that each capability exposes: the same as its host API methods.
var disclosures = []struct {
	need          sdk.Capability
	actions, keys []string
}{
	{
		sdk.ReadIssues, []string{"issue.created", "issue.updated", "issue.deleted", "issue.checked_out", "issue.released", "issue.comment_added"},
		[]string{"identifier", "title", "description", "status", "priority", "projectId", "goalId", "parentId", "assigneeAgentId", "agentId"},
	},
	{sdk.ReadComments, []string{"issue.comment_added", "issue.comment_deleted"}, []string{"commentId", "bodySnippet"}},
	{sdk.ReadAgents, []string{"agent.created", "agent.updated", "agent.deleted"}, []string{"name", "role", "title", "status", "reportsTo"}},
	{sdk.ReadGoals, []string{"goal.created", "goal.updated", "goal.deleted"}, []string{"title", "description", "level", "status", "parentId", "ownerAgentId"}},
}

// syncSubscription keeps a cursor for as long as a plugin is enabled and subscribes to events.
func (s *Service) syncSubscription(tx *kernel.Tx, f EnablementChanged) error {
	if e := f.after; e.Enabled && len(e.Manifest.Events) > 0 {
		return s.deps.Dispatcher.Subscribe(tx, subscriberKind, e.ID, activity.EventFilter{Actions: e.Manifest.Events})
	}
	if e := f.before; e.Enabled && len(e.Manifest.Events) > 0 {
		s.deps.Dispatcher.Unsubscribe(tx, subscriberKind, e.ID)
	}
	return nil
}

// sendEvent delivers an event to a plugin. After an error it is delivered again.
func (s *Service) sendEvent(ctx context.Context, p *activity.DeliveryAttempt) error {
	e, _, err := kernel.Find(ctx, s.store.Enablements(), EnablementID(p.Subject))
	if !e.Enabled || e.caused(p.Event) || strings.HasPrefix(p.Event.Action, "plugin.state_") { // two plugins that count events would trigger each other forever
		return err
	}
	if err := s.call(ctx, e, sdk.MethodEvent, e.redactEvent(p.Event), nil); err != nil {
		return fmt.Errorf("plugin %s, entry %d: %w", e.Name, p.Event.Seq, err) // the dispatcher logs it
	}
	return nil
}

// caused reports whether an event is the plugin's own action, or the outcome of its job.
func (e Enablement) caused(ev core.Event) bool {
	return ev.ActorType == core.KindPlugin && ev.ActorID == e.Name || strings.HasPrefix(ev.Action, "plugin.job_") && ev.EntityID == e.Name
}

// redactEvent returns ev with only the details that the plugin's capabilities expose.
func (e Enablement) redactEvent(ev core.Event) core.Event {
	var keys []string
	for _, d := range disclosures {
		if slices.Contains(d.actions, ev.Action) && slices.Contains(e.Manifest.Capabilities, d.need) {
			keys = append(keys, d.keys...)
		}
	}
	details := map[string]json.RawMessage{}
	_ = json.Unmarshal(core.OrNil(ev.Details), &details) // a value other than an object exposes nothing
	maps.DeleteFunc(details, func(key string, _ json.RawMessage) bool { return !slices.Contains(keys, key) })
	ev.Details = adapter.JSON(details)
	return ev
}
