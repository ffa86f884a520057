package gemini

import (
	"cmp"
	"encoding/json"
	"strings"

	"github.com/paperclip/paperclip/adapter/cli"
	"github.com/paperclip/paperclip/adapter/runner"
)

// event is the union of the stream-json lines that matter here.
type event struct {
	Type      string `json:"type"`
	SessionID string `json:"session_id"`

	// message
	Role    string `json:"role"`
	Content string `json:"content"`

	// tool_use and tool_result
	ToolID     string          `json:"tool_id"`
	ToolName   string          `json:"tool_name"`
	Parameters json.RawMessage `json:"parameters"`
	Output     string          `json:"output"`

	// error
	Severity string `json:"severity"`
	Message  string `json:"message"`

	// tool_result and result
	Status string `json:"status"`
	Error  struct {
		Type    string `json:"type"`
		Message string `json:"message"`
	} `json:"error"`
	Stats struct {
		Models map[string]usage `json:"models"`
	} `json:"stats"`
}

// parser follows the events of one attempt.
type parser struct {
	attempt       *cli.Attempt
	saveSessionID func(id string)

	// text is the model's text since the last tool call.
	text strings.Builder
	// answered means that the model has produced text or a tool call.
	answered bool
	// abortReason is why the CLI aborted, which it may still report as a success.
	abortReason string
	result      event
}

// handleLine reads one event, and reports whether the result has come.
func (p *parser) handleLine(line []byte) bool {
	var e event
	if cli.Event(line, &e) {
		p.handleEvent(&e)
	}
	return p.result.Type != ""
}

func (p *parser) handleEvent(e *event) {
	switch e.Type {
	case "init":
		p.saveSessionID(e.SessionID)
	case "message":
		if e.Role == "assistant" && p.text.Len() < runner.MaxLine {
			p.answered = true
			p.text.WriteString(e.Content)
			p.attempt.Hear(e.Content)
		}
	case "tool_use":
		p.answered, p.abortReason = true, ""
		p.attempt.ToolStarted(e.ToolID, e.ToolName, string(e.Parameters))
	case "tool_result":
		p.text.Reset()
		p.attempt.ToolEnded(e.ToolID, cmp.Or(e.Output, e.Error.Message), e.Status != "success")
	case "error":
		if e.Severity == "error" || strings.HasPrefix(e.Message, "Loop detected") {
			p.abortReason = e.Message
		}
	case "result":
		p.result = *e
	}
}
