package acp

import (
	"cmp"
	"encoding/json"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	sdk "github.com/coder/acp-go-sdk"

	"github.com/paperclip/paperclip/adapter"
	"github.com/paperclip/paperclip/adapter/cli"
	"github.com/paperclip/paperclip/core"
	"github.com/paperclip/paperclip/internal/report"
)

// maxSummary bounds what is kept of a message, in bytes.
const maxSummary = 1 << 20

// frame holds the decoded members of a JSON-RPC message.
type frame struct {
	ID     json.RawMessage `json:"id"`
	Method string          `json:"method"`
	Params struct {
		Session string `json:"sessionId"`
		Update  update `json:"update"`
		Call    update `json:"toolCall"`
	} `json:"params"`
	Result promptResult      `json:"result"`
	Error  *sdk.RequestError `json:"error"`
}

// update is any session/update, or the tool call in a request for permission.
type update struct {
	Type      string `json:"sessionUpdate"`
	MessageID string `json:"messageId"`
	// Content is one block in a message, and a list in a tool call.
	Content json.RawMessage `json:"content"`
	Cost    sessionCost     `json:"cost"`
	// Used is the size of the context after a model call.
	Used report.Value `json:"used"`

	CallID string             `json:"toolCallId"`
	Name   string             `json:"name"`
	Title  string             `json:"title"`
	Kind   sdk.ToolKind       `json:"kind"`
	Status sdk.ToolCallStatus `json:"status"`
	Input  json.RawMessage    `json:"rawInput"`
	Output json.RawMessage    `json:"rawOutput"`
}

type sessionCost struct {
	Amount   report.Value `json:"amount"`
	Currency string       `json:"currency"`
}

// toolCall is a tool call, accumulated from its updates.
type toolCall struct {
	Name, Title, Input, Output string
	Kind                       sdk.ToolKind
	started                    time.Time
}

// agentInfo is what the handshake reported about the agent.
type agentInfo struct {
	agent, model string
	resumes      bool
}

// turn parses the agent's output for one prompt. Updates count only between beginPrompt and the
// response to the prompt: those before it are the replayed history of a loaded session.
type turn struct {
	attempt *cli.Attempt

	mu sync.Mutex
	agentInfo
	session       string
	promptPending bool
	calls         map[string]toolCall
	messageID     string
	message       []byte
	lastLogType   string      // the type of the update whose text the log ends in
	cost          *core.Money // of the whole session
	// estimatedTokens is derived from the context sizes, for a turn that ends without reporting usage.
	estimatedTokens core.Tokens
	contextSize     int64
	response        *frame
}

func (t *turn) beginPrompt(session string, info agentInfo) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.session, t.agentInfo, t.promptPending, t.calls = session, info, true, map[string]toolCall{}
	if info.resumes {
		t.attempt.Remember(session)
	}
}

// handleLine parses a line, and reports whether it is a request or a response.
func (t *turn) handleLine(line []byte) bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	var f frame
	switch {
	case !cli.Event(line, &f) || f.ID == nil && f.Method == "":
		t.writeLog("", string(line)+"\n")
		return false
	case !t.promptPending:
	case f.Method == sdk.ClientMethodSessionRequestPermission:
		t.updateToolCall(f.Params.Call)
	case f.Method == sdk.ClientMethodSessionUpdate && f.Params.Session == t.session:
		t.handleUpdate(f.Params.Update)
	case f.Method == "" && string(f.ID) != "null": // nothing but the prompt awaits an answer
		t.promptPending, t.response = false, &f
		t.chargeTokens(f.Result)
		t.writeLog("", "")
	}
	return f.ID != nil
}

func (t *turn) handleUpdate(u update) {
	switch u.Type {
	case "agent_message_chunk", "agent_thought_chunk":
		var block struct{ Text string }
		cli.Event(u.Content, &block)
		t.writeLog(u.Type, block.Text)
		if u.Type == "agent_thought_chunk" {
			return
		}
		if u.MessageID != t.messageID {
			t.messageID, t.message = u.MessageID, nil
			t.attempt.EndMessage()
		}
		t.attempt.Hear(block.Text)
		if len(t.message) < maxSummary {
			t.message = append(t.message, block.Text...)
		}
	case "tool_call":
		t.message = nil // the summary is what follows the last call
		t.updateToolCall(u)
	case "tool_call_update":
		t.updateToolCall(u)
	case "usage_update":
		if size := u.Used.ReadCount(t.attempt.Request.Report); size != t.contextSize {
			repeated := min(size, t.contextSize)
			t.estimatedTokens, t.contextSize = t.estimatedTokens.Add(core.Tokens{Input: size - repeated, CacheRead: repeated}).Clamp(), size
		}
		t.chargeCost(u.Cost)
	}
}

// writeLog logs the decoded text rather than its frames, across which a secret could be split
// and escape masking.
func (t *turn) writeLog(updateType, text string) {
	if t.lastLogType != updateType && t.lastLogType != "" {
		text = "\n" + text
	}
	t.lastLogType = updateType
	t.attempt.Request.Report.Log(adapter.Stdout, []byte(text))
}

func (t *turn) updateToolCall(u update) {
	c, known := t.calls[u.CallID]
	if !known {
		if u.Type == "tool_call_update" && u.Title == "" { // of a call that has ended
			return
		}
		c.started = time.Now()
		t.attempt.EndMessage()
		t.writeLog("", "[tool] "+u.Title+"\n")
	}
	c.Name, c.Title, c.Kind = cmp.Or(u.Name, c.Name), cmp.Or(u.Title, c.Title), cmp.Or(u.Kind, c.Kind)
	c.Input, c.Output = cmp.Or(report.Text(u.Input), c.Input), cmp.Or(extractText(u.Content), report.Text(u.Output), c.Output)
	t.calls[u.CallID] = c
	if u.Status == sdk.ToolCallStatusCompleted || u.Status == sdk.ToolCallStatusFailed {
		t.reportToolCall(u.CallID, u.Status == sdk.ToolCallStatusFailed)
	}
}

func (t *turn) reportToolCall(id string, failed bool) {
	c := t.calls[id]
	delete(t.calls, id)
	if c.Name == "" && c.Kind != sdk.ToolKindOther {
		c.Name = string(c.Kind)
	}
	t.attempt.Request.Report.ToolCall(adapter.ToolCall{
		Name: cmp.Or(c.Name, c.Title, "tool"), Input: cmp.Or(c.Input, c.Title), Output: c.Output, Failed: failed, Duration: time.Since(c.started),
	})
}

// failPendingCalls records the calls that have not ended as failed.
func (t *turn) failPendingCalls() {
	for _, id := range slices.Sorted(maps.Keys(t.calls)) {
		t.reportToolCall(id, true)
	}
}

// getPendingCall returns a call that has not ended.
func (t *turn) getPendingCall(id string) toolCall {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.calls[id]
}

// extractText returns the text of a tool call's content, and the paths of its edits.
func extractText(content json.RawMessage) string {
	var items []struct {
		Content struct{ Text string }
		Path    string
	}
	cli.Event(content, &items)
	var parts []string
	for _, item := range items {
		parts = append(parts, cmp.Or(item.Content.Text, item.Path))
	}
	return strings.Join(parts, "\n")
}
