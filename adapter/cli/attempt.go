package cli

import (
	"cmp"
	"encoding/json"
	"errors"
	"maps"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/paperclip/paperclip/adapter"
	"github.com/paperclip/paperclip/adapter/runner"
)

// Attempt is one invocation of a program, with its directories and environment prepared. It is
// not safe for concurrent use.
type Attempt struct {
	*runner.Place
	Request *adapter.Request
	// Program is what to run.
	Program string
	// Instructions are the request's, and the configured file.
	Instructions string
	// Session is the id of the conversation to resume, or empty.
	Session string

	idPattern *regexp.Regexp
	savedID   string
	tools     map[string]toolUse // by id, until the result
	// message buffers the fragments of the agent's current message.
	message []byte
}

type toolUse struct {
	name, input string
	started     time.Time
}

// Remember saves a conversation's id for the next run, unless it is malformed. Call it only
// with one that is sure to exist: an error may echo an unknown one.
func (a *Attempt) Remember(id string) {
	if id != a.savedID && cmp.Or(a.idPattern, anyID).MatchString(id) {
		a.savedID = id
		a.Request.Report.Save(adapter.JSON(conversation{ID: id, Dir: a.Dir}))
	}
}

// Hear appends a fragment to the agent's current message. The message is reported whole, so
// that a secret which spans fragments is masked.
func (a *Attempt) Hear(fragment string) {
	if len(a.message) < runner.MaxLine {
		a.message = append(a.message, fragment...)
	}
}

// EndMessage reports the message that [Attempt.Hear] has buffered. The start of a tool call and
// the attempt's end do so too.
func (a *Attempt) EndMessage() {
	if len(a.message) > 0 {
		a.Request.Report.Say(string(a.message))
		a.message = nil
	}
}

// Say reports a complete message from the agent.
func (a *Attempt) Say(message string) {
	a.Hear(message)
	a.EndMessage()
}

// ToolStarted records the start of a tool call.
func (a *Attempt) ToolStarted(id, name, input string) {
	a.EndMessage()
	if a.tools == nil {
		a.tools = map[string]toolUse{}
	}
	a.tools[id] = toolUse{name, input, time.Now()}
}

// ToolEnded reports a call that was started. One that never ends is reported as failed.
func (a *Attempt) ToolEnded(id, output string, failed bool) {
	if use, ok := a.tools[id]; ok {
		delete(a.tools, id)
		a.Request.Report.ToolCall(adapter.ToolCall{Name: use.name, Input: use.input, Output: output, Failed: failed, Duration: time.Since(use.started)})
	}
}

func (a *Attempt) failPendingTools() {
	for _, id := range slices.Sorted(maps.Keys(a.tools)) {
		a.ToolEnded(id, "The run ended during this call.", true)
	}
}

// Event decodes a line into e, and reports whether it was a JSON object. A field that holds
// another type is skipped, as events of other types use the same keys for other things.
func Event[E any](line []byte, e *E) bool {
	err := json.Unmarshal(line, e)
	typeErr, ok := errors.AsType[*json.UnmarshalTypeError](err)
	return err == nil || ok && typeErr.Field != ""
}

// Option appends an option and its value to args, unless the value is empty.
func Option(args []string, name, value string) []string {
	if value == "" {
		return args
	}
	return append(args, name, value)
}

// fileMentionPattern matches an @ that a program may interpret as a file to inline. After a
// visible ASCII character, Claude Code never does.
var fileMentionPattern = regexp.MustCompile(`(^|[^!-~])@`)

// Literal keeps a program from running a prompt as a slash command, and from inlining the
// files that "@path" names: such an @ becomes `\@`.
func Literal(prompt string) string {
	if strings.HasPrefix(strings.TrimSpace(prompt), "/") {
		prompt = "Task:\n" + prompt
	}
	return fileMentionPattern.ReplaceAllString(prompt, `$1\@`)
}

// KindOf classifies a model provider's HTTP status and error message. The status may be zero.
// The message is the provider's or the program's, never the agent's own text.
func KindOf(status int, message string) adapter.FailureKind {
	switch {
	case status == http.StatusTooManyRequests:
		return adapter.Quota
	case status == http.StatusUnauthorized, status == http.StatusForbidden, status == http.StatusPaymentRequired:
		return adapter.Login
	case contextOverflowPattern.MatchString(message):
		return adapter.LostConversation
	}
	return adapter.Passing
}

var contextOverflowPattern = regexp.MustCompile(`(?i)context[ _](length|window|size)|(prompt|input) is too long|exceeds the maximum number of tokens|maximum prompt length|reduce the length of the messages`)

// Unfinished returns the failure of a program that gave no result: the error of
// [runner.Place.Run] if there was one.
func Unfinished(name string, runErr error) error {
	if runErr != nil {
		return runErr
	}
	return adapter.Fail(adapter.Passing, "%s exited without a result", name)
}
