package cli

import (
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/paperclip/paperclip/company/webhook"
	"github.com/paperclip/paperclip/core"
)

func webhookKind() resourceKind[webhook.Webhook, webhook.ID] {
	return resourceKind[webhook.Webhook, webhook.ID]{
		noun: "webhook",
		list: func(s *session, page core.Page[webhook.ID]) []record[webhook.Webhook] {
			return s.collect(s.client().Webhooks.List, webhook.Query{Page: page, CompanyID: s.companyID()})
		},
		get:    func(s *session, id webhook.ID) record[webhook.Webhook] { return s.call(s.client().Webhooks.Get, id) },
		names:  func(w webhook.Webhook) []string { return []string{w.Name} },
		header: "Name,Status,Origin,Format,Events",
		row: func(_ *session, r webhook.Webhook) []any {
			status := "enabled"
			if !r.Enabled {
				status = "disabled"
			} else if !r.FailingSince.IsZero() {
				status = "failing"
			}
			return []any{r.Name, status, r.Origin, r.Format, strings.Join(r.Events, " ")}
		},
		more: func(s *session, r webhook.Webhook) { s.printQuoted("Disabled because", r.DisabledReason) },
	}
}

func (s *session) webhookCommands() *cobra.Command {
	k := webhookKind()
	var draft webhook.Draft
	var events string
	// applyFlags reads the flags that create and update share.
	applyFlags := func() {
		draft.URL, draft.Events = s.readText(draft.URL), strings.Fields(strings.ReplaceAll(events, ",", " "))
	}
	reveal := func(r record[webhook.Issued]) {
		k.show(s, r.withValue(r.v.Webhook))
		if s.err == nil && !s.json {
			s.printResult("Its signing secret, which is not shown again: %s", r.v.Secret)
		}
	}
	create := s.newCommand("create NAME", "Send events to a URL", func(args []string) {
		applyFlags()
		draft.Name, draft.CompanyID = args[0], s.companyID()
		reveal(s.call(s.client().Webhooks.Create, draft))
	})
	update := s.newCommand(k.usageLine("update"), "Change a webhook", func(args []string) {
		applyFlags()
		var p webhook.Patch
		if draft.Name != "" {
			p.Name = &draft.Name
		}
		if draft.URL != "" {
			p.URL = &draft.URL
		}
		if draft.Format != "" {
			p.Format = &draft.Format
		}
		if events != "" {
			p.Events = &draft.Events
		}
		if p == (webhook.Patch{}) {
			s.recordError(usageError("give --url, --events, --format or --name"))
		}
		k.show(s, s.call2(s.client().Webhooks.Update, k.findID(s, args[0]), p))
	})
	addStringFlag(s, update, &draft.Name, "name", "a new `name`", nil)
	for _, cmd := range []*cobra.Command{create, update} {
		addStringFlag(s, cmd, &draft.URL, "url", "the `URL`; - is standard input, which keeps it out of the process list", nil)
		addStringFlag(s, cmd, &events, "events", "`filters` such as approval.*,issue.created; a new webhook gets what needs a person", nil)
		addStringFlag(s, cmd, &draft.Format, "format", "`format`: standard, slack (also for Mattermost) or discord", completeWords("standard", "slack", "discord"))
	}
	enable := func(verb, short string, on bool) *cobra.Command {
		return k.actionCommand(s, verb, short, func(id webhook.ID) record[webhook.Webhook] {
			return s.call2(s.client().Webhooks.Update, id, webhook.Patch{Enabled: &on})
		})
	}
	log := view[webhook.Delivery]{header: "Time,Event,Attempt,Outcome,Next,Error", row: func(_ *session, d webhook.Delivery) []any {
		return []any{d.CreatedAt, d.Action, d.Attempt, d.Outcome, d.RetryAt, d.Error}
	}}
	return newGroup("webhook", "Send events to chat channels and other programs",
		k.listCommand(s, "List webhooks", nil), k.getCommand(s, "Show a webhook"), create, update,
		enable("enable", "Send again, starting with what was held back", true), enable("disable", "Hold a webhook's events back", false),
		s.newCommand(k.usageLine("rotate"), "Give a webhook a new signing secret", func(args []string) {
			reveal(s.call(s.client().Webhooks.Rotate, k.findID(s, args[0])))
		}),
		s.newCommand(k.usageLine("ping"), "Send a test event", func(args []string) {
			d := s.call(s.client().Webhooks.Ping, k.findID(s, args[0]))
			log.show(s, d)
			if d.v.Outcome != webhook.Delivered {
				s.recordError(fmt.Errorf("%w: %s", errUnfinished, d.v.Error))
			}
		}),
		s.newCommand(k.usageLine("log"), "List a webhook's latest attempts", func(args []string) {
			log.printList(s, s.collect(s.client().Webhooks.Deliveries, webhook.DeliveryQuery{WebhookID: k.findID(s, args[0])}), 0)
		}),
		k.deleteCommand(s, "Delete a webhook", func(id webhook.ID) record[struct{}] { return s.exec(s.client().Webhooks.Delete, id) }),
	)
}
