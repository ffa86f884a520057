package mcp

import (
	"cmp"
	"context"
	"encoding/json/jsontext"
	jsonv2 "encoding/json/v2"
	"errors"
	"fmt"
	"maps"
	"reflect"
	"runtime/debug"
	"slices"
	"strings"
	"sync"

	"github.com/google/jsonschema-go/jsonschema"
	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/paperclip/paperclip/api/internal/wire"
	"github.com/paperclip/paperclip/core"
	"github.com/paperclip/paperclip/internal/text"
	"github.com/paperclip/paperclip/issue"
)

// tools are those that every company has.
var tools = sync.OnceValue(func() []tool {
	return []tool{
		newReadTool("whoami", "You, your open issues (most urgent first), your colleagues and the time.", whoami),
		newReadTool("list_agents", "Find colleagues and what they can do.", listAgents),
		newReadTool("get_issue", "An issue with its goal, relatives, documents, requests to the board and latest comments.", getIssue),
		newReadTool("list_issues", "List or search the company's issues, most urgent first.", listIssues),
		newReadTool("read_comments", "An issue's earlier comments, or the whole of one that was cut.", readComments),
		newReadTool("read_document", "Read a document of an issue.", readDocument),
		newReadTool("explain", "Why an issue or an agent is not running, and what would move it.", explainIssue),
		newWriteTool("create_issue", "Create an issue, by default a child of yours. Its assignee is woken, and you are when all children have closed.", createIssue),
		newWriteTool("update_issue", `Change an issue and comment in one step. To finish: {"status":"done","comment":"what you did"}. Omitted fields stay as they are.`, updateIssue),
		newWriteTool("add_comment", "Comment on an issue. This wakes its assignee and any agent named as @Name.", addComment),
		newWriteTool("checkout_issue", "Take another issue and put it in progress. You already hold the one you were woken for.", checkoutIssue),
		newWriteTool("release_issue", "Give up your issue: it becomes todo and unassigned.", releaseIssue),
		newWriteTool("write_document", "Create or replace a Markdown document of an issue, such as its plan.", writeDocument),
		newWriteTool("add_work_product", "Record something you made for an issue, such as a pull request.", addWorkProduct),
		newWriteTool("ask_board", "Ask the people who run the company, then exit: their answer wakes you.", askBoard),
		newWriteTool("check_later", "Be woken on an issue later to look at something outside, such as a build. Then exit.", checkLater),
	}
})

type tool struct {
	*sdk.Tool
	run func(c *call, arguments []byte) (any, error)
}

func newReadTool[In, Out any](name, description string, run func(*call, In) (Out, error)) tool {
	t := newWriteTool(name, description, run)
	t.Annotations.ReadOnlyHint = true
	return t
}

// newWriteTool describes a tool. In's fields are its arguments: their help tags are for the model,
// and of their validate tags, filled, required and oneof reach the schema. A zero value must
// mean the same as an absent one, as some models fill in every argument.
func newWriteTool[In, Out any](name, description string, run func(*call, In) (Out, error)) tool {
	schema := &jsonschema.Schema{Type: "object", Properties: map[string]*jsonschema.Schema{}, Required: wire.Input(reflect.TypeFor[In]()).Required}
	for _, f := range wire.Fields(reflect.TypeFor[In]()) {
		s := f.Schema()
		s.Description, s.Format = f.Tag.Get("help"), "" // Gemini knows few formats
		schema.Properties[f.Key], schema.PropertyOrder = s, append(schema.PropertyOrder, f.Key)
	}
	hints := &sdk.ToolAnnotations{DestructiveHint: new(false), OpenWorldHint: new(false)}
	return tool{&sdk.Tool{Name: name, Description: description, InputSchema: schema, Annotations: hints}, func(c *call, arguments []byte) (any, error) {
		var in In
		if err := decodeArguments(arguments, schema.PropertyOrder, &in); err != nil {
			return nil, err
		}
		return run(c, in)
	}}
}

// geminiArgument is one that Gemini CLI adds to every tool, for its own use.
const geminiArgument = "wait_for_previous"

// decodeArguments drops empty strings, and rejects an unknown argument, which would otherwise be
// silently ignored.
func decodeArguments(arguments []byte, known []string, in any) error {
	var given map[string]jsontext.Value
	if err := wire.Unmarshal(arguments, &given); err != nil {
		return err
	}
	maps.DeleteFunc(given, func(_ string, value jsontext.Value) bool { return string(value) == `""` })
	delete(given, geminiArgument)
	for name := range given {
		if !slices.Contains(known, name) {
			return core.Errorf(core.ErrInvalid, "%.40q is not an argument of this tool, which takes [%s]", name, strings.Join(known, ", "))
		}
	}
	arguments, _ = jsonv2.Marshal(given) // it was decoded from JSON
	if err := wire.Unmarshal(arguments, in); err != nil {
		return err
	}
	return core.Validate(in)
}

func (t tool) handle(ctx context.Context, req *sdk.CallToolRequest) (*sdk.CallToolResult, error) {
	c := ctx.Value(callKey{}).(*call)
	result, err := t.execute(c, req.Params.Arguments)
	if _, own := errors.AsType[pluginToolError](err); own {
		result = err.Error()
	} else if err != nil {
		if !core.IsRefusal(err) && c.Err() == nil {
			c.logger.ErrorContext(c, "mcp: tool failed", "tool", t.Name, "error", err)
		}
		result = describeError(err)
	}
	return &sdk.CallToolResult{Content: []sdk.Content{&sdk.TextContent{Text: result}}, IsError: err != nil}, nil
}

// execute returns the tool's result as JSON without its zero fields.
func (t tool) execute(c *call, arguments []byte) (_ string, err error) {
	defer wire.SuspendWriteDeadline(c.response)() // an edit may run a completion check
	defer func() {                                // on the SDK's goroutine, a panic would end the process
		if p := recover(); p != nil {
			err = fmt.Errorf("panic: %v\n%s", p, debug.Stack())
		}
	}()
	out, err := t.run(c, arguments)
	if plain, ok := out.(plainText); ok || err != nil {
		return cmp.Or(string(plain), "{}"), err
	}
	data, err := jsonv2.Marshal(out, jsonv2.OmitZeroStructFields(true), jsontext.AllowInvalidUTF8(true))
	return string(data), err
}

// argumentNames maps the REST fields that the engine's errors name to the tools' arguments.
var argumentNames = strings.NewReplacer(
	"blockedByIssueIds", "blockedBy", "an unblockDescriptor", "needs", "assigneeAgentId", "assignee",
	"payload.target.key", "document", "monitor.notes", "notes", "monitor:", "check_later:",
)

// describeError returns an error's message with a suggested action. Only a domain error is shown.
func describeError(err error) string {
	domainErr, _ := errors.AsType[*core.Error](err)
	if !core.IsRefusal(err) {
		return "Paperclip failed, and a change may or may not have been made. Look before you try again, once."
	}
	message := text.Truncate(domainErr.Message, maxText)
	if _, failed := errors.AsType[*issue.CheckError](err); failed {
		return message + "\nFix the work, then mark the issue done again."
	}
	message = argumentNames.Replace(message)
	_, held := errors.AsType[*issue.HeldError](err)
	switch {
	case held:
		return message + "\nDo not retry. Comment on it if you must, and turn to other work."
	case errors.Is(err, core.ErrInvalid):
		return message + "\nCorrect the arguments and call again."
	case errors.Is(err, core.ErrUnauthenticated):
		return message + "\nYour access has ended. Stop and exit."
	case errors.Is(err, core.ErrForbidden):
		return message + "\nDo not retry. If it must be done, ask your manager or the board."
	case errors.Is(err, core.ErrNotFound):
		return message + "\nCheck the name with list_issues, get_issue or list_agents."
	case errors.Is(err, core.ErrPlugin):
		return message + "\nIt may or may not have acted. Look before you try again, once."
	case errors.Is(err, core.ErrTooMany):
		return message + "\nDo not retry now."
	}
	return message + "\nNothing was changed, and the same call would fail again."
}
