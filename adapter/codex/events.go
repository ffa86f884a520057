package codex

import (
	"cmp"
	"encoding/json"
	"strings"

	"github.com/paperclip/paperclip/adapter/cli"
)

// event is the union of the lines of "codex exec --json" that matter here.
type event struct {
	Type     string     `json:"type"`
	ThreadID string     `json:"thread_id"`
	Item     item       `json:"item"`
	Usage    usage      `json:"usage"`
	Error    eventError `json:"error"`
}

type eventError struct {
	Message string `json:"message"`
}

type item struct {
	ID     string `json:"id"`
	Type   string `json:"type"`
	Status string `json:"status"`
	Text   string `json:"text"`

	// command_execution
	Command string `json:"command"`
	Output  string `json:"aggregated_output"`
	// file_change, web_search and collab_tool_call
	Changes json.RawMessage `json:"changes"`
	Query   string          `json:"query"`
	Prompt  string          `json:"prompt"`
	// mcp_tool_call
	Server    string          `json:"server"`
	Tool      string          `json:"tool"`
	Arguments json.RawMessage `json:"arguments"`
	Result    struct {
		Content []struct{ Type, Text string } `json:"content"`
	} `json:"result"`
	Error eventError `json:"error"`
}

// describeToolCall returns the tool that an item uses, if any, and its input.
func (it item) describeToolCall() (name, input string) {
	switch it.Type {
	case "command_execution", "file_change", "web_search":
		return it.Type, it.Command + string(it.Changes) + it.Query
	case "collab_tool_call":
		return it.Tool, it.Prompt
	case "mcp_tool_call":
		return "mcp__" + it.Server + "__" + it.Tool, string(it.Arguments)
	}
	return "", ""
}

func (it item) output() string {
	var texts []string
	for _, part := range it.Result.Content {
		texts = append(texts, cmp.Or(part.Text, "["+part.Type+"]"))
	}
	return cmp.Or(it.Error.Message, it.Output, strings.Join(texts, "\n"))
}

// parser follows the events of one attempt.
type parser struct {
	attempt       *cli.Attempt
	saveSessionID func(id string)

	// openCalls holds the ids of the tool calls in progress whose input is known.
	openCalls map[string]bool
	text      string
	// usage is the whole conversation's.
	usage usage
	// endEvent is the event that ended the turn, or nil. An "error" event may only announce a retry.
	endEvent *event
}

// handleLine reads one event, and reports whether the turn is over.
func (p *parser) handleLine(line []byte) bool {
	var e event
	if !cli.Event(line, &e) {
		return p.endEvent != nil
	}
	switch e.Type {
	case "thread.started":
		p.saveSessionID(e.ThreadID)
	case "turn.started":
		p.endEvent = nil
	case "item.started", "item.completed":
		p.handleItem(e.Item, e.Type == "item.completed")
	case "turn.completed", "turn.failed":
		p.endEvent, p.usage = &e, e.Usage
	}
	return p.endEvent != nil
}

func (p *parser) handleItem(it item, completed bool) {
	if it.Type == "agent_message" {
		p.text = it.Text
		if completed {
			p.attempt.Say(it.Text)
		}
	}
	name, input := it.describeToolCall()
	if name == "" {
		return
	}
	if !p.openCalls[it.ID] { // some calls show only once they are complete
		p.attempt.ToolStarted(it.ID, name, input)
		p.openCalls[it.ID] = input != ""
	}
	if completed {
		delete(p.openCalls, it.ID)
		p.attempt.ToolEnded(it.ID, it.output(), it.Status == "failed" || it.Status == "declined")
	}
}
