package openclaw

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/paperclip/paperclip/adapter"
)

// forwardedVariables are the variables that are sent to the agent, in addition to the API's URL
// and the run token. The agent's configured environment, with its secrets, is not sent.
const forwardedVariables = `PAPERCLIP_AGENT_ID PAPERCLIP_COMPANY_ID PAPERCLIP_RUN_ID PAPERCLIP_TASK_ID PAPERCLIP_WAKE_REASON
	PAPERCLIP_WAKE_COMMENT_ID PAPERCLIP_APPROVAL_ID PAPERCLIP_APPROVAL_STATUS`

// buildSystemPrompt returns the run's addition to the system prompt. It holds the run token because,
// unlike a message, it does not become part of the conversation that the gateway keeps and
// shows to its other clients.
func buildSystemPrompt(cfg Config, req *adapter.Request) string {
	var b strings.Builder
	b.WriteString(req.Instructions)
	if len(req.Skills) > 0 {
		b.WriteString("\n\n# Your Paperclip skills\n\nThey are not on this disk. Before work that one describes, read it from " +
			"`GET $PAPERCLIP_API_URL/api/agents/me/skills/NAME/files?path=SKILL.md`. Name its other files in `path`.\n")
		for _, s := range req.Skills {
			fmt.Fprintf(&b, "\n- %s: %s", s.Name, strings.Join(strings.Fields(s.Description), " "))
		}
	}
	b.WriteString("\n\n# This Paperclip run\n\nYour shell does not have the PAPERCLIP_ variables. Give a command those that it needs, " +
		"in the exec tool's `env`, copied from here: values in earlier messages have expired or been shortened. " +
		"PAPERCLIP_API_KEY is a secret for $PAPERCLIP_API_URL alone. Never print it, save it or put it in a reply.\n\n")
	fmt.Fprintf(&b, "PAPERCLIP_API_URL=%s\nPAPERCLIP_API_KEY=%s\n", strings.TrimRight(cmp.Or(cfg.PaperclipAPIURL, req.APIURL), "/"), req.Token)
	for name := range strings.FieldsSeq(forwardedVariables) {
		if value := strings.Fields(req.Env[name]); len(value) == 1 {
			fmt.Fprintf(&b, "%s=%s\n", name, value[0])
		}
	}
	return b.String()
}
