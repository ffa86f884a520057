// Package report reads the JSON reports of a user-defined agent.
package report

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/paperclip/paperclip/adapter"
	"github.com/paperclip/paperclip/core"
)

// MaxState bounds resume state, in bytes.
const MaxState = 64 << 10

// maxDuration bounds a reported delay or duration.
const maxDuration = 366 * 24 * time.Hour

// Reader forwards one attempt's reports, and keeps those that decide its result. It logs why it
// ignores a report.
type Reader struct {
	To adapter.Reporter

	// Summary is the last summary, if there was one.
	Summary *string
	// Failure is the last reported error, if there was one.
	Failure *adapter.Failure
	// Final means that the agent has marked its summary as final.
	Final bool
	// Done means that the agent asks for its issue to be marked done.
	Done bool
}

// reportHeader is the start of every report.
type reportHeader struct {
	Type string `json:"type"`
}

// Line reads a line of output, and reports whether it was meant as a report.
func (r *Reader) Line(line []byte) bool {
	line = trimJSON(line)
	if !bytes.HasPrefix(line, []byte("{")) {
		return false
	}
	var head reportHeader
	err := json.Unmarshal(line, &head)
	if err != nil {
		repaired := repairObject(line)
		if json.Unmarshal(repaired, &head) == nil && head.Type == "usage" {
			r.logRepair(err)
			line, err = repaired, nil
		} else {
			head.Type = intendedType(line)
		}
	}
	read := r.selectHandler(head.Type)
	if read == nil {
		return false
	}
	if err == nil {
		err = read(line)
	}
	r.logMalformed(head.Type, err)
	return true
}

// trimJSON removes the space and the byte order mark around a JSON text.
func trimJSON(data []byte) []byte { return bytes.Trim(data, "\ufeff \t\r\n") }

// intendedType returns the type of a malformed object that begins with one.
func intendedType(line []byte) string {
	dec := json.NewDecoder(bytes.NewReader(line))
	_, _ = dec.Token()
	key, _ := dec.Token()
	value, _ := dec.Token()
	if typ, ok := value.(string); ok && key == "type" {
		return typ
	}
	return ""
}

func (r *Reader) selectHandler(typ string) func([]byte) error {
	switch typ {
	case "usage":
		return r.readUsage
	case "summary":
		return r.readSummary
	case "resume":
		return r.readResume
	case "tool":
		return r.readToolCall
	case "error":
		return r.readFailure
	}
	return nil
}

// Reply reads an object whose summary, done, usage and resume keys hold a text, a
// boolean, one or more usage reports, and a state, which it saves. Anything else is ignored.
func (r *Reader) Reply(body []byte) (result adapter.Result) {
	var reply struct{ Summary, Done, Usage, Resume json.RawMessage }
	body = trimJSON(body)
	if err := json.Unmarshal(body, &reply); err != nil {
		var repaired struct{ Usage json.RawMessage }
		if json.Unmarshal(repairObject(body), &repaired) != nil {
			return result
		}
		r.logRepair(err)
		reply.Usage = repaired.Usage
	}
	if reply.Summary != nil && json.Unmarshal(reply.Summary, &result.Summary) != nil {
		r.logMalformed("summary", errors.New("summary must be a string"))
	}
	result.Done = string(reply.Done) == "true"
	if reply.Resume != nil {
		r.logMalformed("resume", r.saveState(reply.Resume))
	}
	var usages []json.RawMessage
	if reply.Usage != nil && json.Unmarshal(reply.Usage, &usages) != nil {
		usages = []json.RawMessage{reply.Usage}
	}
	for _, usage := range usages {
		u, err := r.parseUsage(usage)
		r.logMalformed("usage", err)
		if err == nil {
			result.Usage = append(result.Usage, u)
		}
	}
	return result
}

func (r *Reader) logRepair(syntaxErr error) {
	r.To.Log(adapter.System, fmt.Appendf(nil, "Read only the usage of a report that is not valid JSON: %v\n", syntaxErr))
}

func (r *Reader) logMalformed(typ string, err error) {
	if err != nil {
		r.To.Log(adapter.System, fmt.Appendf(nil, "Ignored a malformed %s report: %v\n", typ, err))
	}
}

// decode fills and validates a report. An unknown key is logged, since it may be a misspelt
// amount, but the rest still counts.
func (r *Reader) decode(data []byte, report any) error {
	err := json.Unmarshal(data, report)
	if typeErr, ok := errors.AsType[*json.UnmarshalTypeError](err); ok {
		field := typeErr.Field[strings.LastIndexByte(typeErr.Field, '.')+1:]
		return fmt.Errorf("%s cannot be a JSON %s", cmp.Or(field, "it"), typeErr.Value)
	}
	if err != nil {
		return err
	}
	strict := json.NewDecoder(bytes.NewReader(data))
	strict.DisallowUnknownFields()
	logIgnored(r.To, strict.Decode(report))
	return core.Validate(report)
}

type summaryReport struct {
	reportHeader
	Text  *string `json:"text" validate:"required"`
	Final bool    `json:"final"`
	Done  bool    `json:"done"`
}

func (r *Reader) readSummary(data []byte) error {
	var in summaryReport
	if err := r.decode(data, &in); err != nil {
		return err
	}
	r.Summary, r.Final, r.Done = in.Text, in.Final, in.Done
	return nil
}

type resumeReport struct {
	reportHeader
	State json.RawMessage `json:"state" validate:"required"`
}

func (r *Reader) readResume(data []byte) error {
	var in resumeReport
	if err := r.decode(data, &in); err != nil {
		return err
	}
	return r.saveState(in.State)
}

func (r *Reader) saveState(state json.RawMessage) error {
	if len(state) > MaxState {
		return fmt.Errorf("the state must be at most %d KiB, but has %d bytes", MaxState>>10, len(state))
	}
	if string(state) == "null" {
		state = nil
	}
	r.To.Save(state)
	return nil
}

type toolReport struct {
	reportHeader
	Name       string          `json:"name" validate:"required,name"`
	Input      json.RawMessage `json:"input"`
	Output     json.RawMessage `json:"output"`
	Failed     bool            `json:"failed"`
	DurationMs float64         `json:"durationMs" validate:"min=0"`
	CostUSD    float64         `json:"costUsd" validate:"min=0"`
}

func (r *Reader) readToolCall(data []byte) error {
	var in toolReport
	if err := r.decode(data, &in); err != nil {
		return err
	}
	r.To.ToolCall(adapter.ToolCall{
		Name: in.Name, Input: Text(in.Input), Output: Text(in.Output), Failed: in.Failed,
		Duration: Seconds(in.DurationMs / 1000), Cost: core.Dollars(in.CostUSD),
	})
	return nil
}

// Text returns the content of a JSON string, and any other value as it is written.
func Text(value json.RawMessage) string {
	var s string
	if json.Unmarshal(value, &s) != nil {
		return string(value)
	}
	return s
}

// Seconds converts a reported time, keeping it between zero and a year.
func Seconds(n float64) time.Duration {
	return time.Duration(min(max(n, 0), maxDuration.Seconds()) * float64(time.Second))
}

type errorReport struct {
	reportHeader
	Kind          adapter.FailureKind `json:"kind"`
	Message       string              `json:"message"`
	RetryAt       time.Time           `json:"retryAt"`
	RetryAfterSec float64             `json:"retryAfterSec"`
}

// readFailure records a failure even if the report is malformed.
func (r *Reader) readFailure(data []byte) error {
	var in errorReport
	err := r.decode(data, &in)
	kinds := []adapter.FailureKind{
		adapter.Passing, adapter.Launch, adapter.Login, adapter.Quota,
		adapter.TurnLimit, adapter.OverAllowance, adapter.LostConversation, adapter.Timeout,
	}
	in.Kind = cmp.Or(in.Kind, adapter.Passing)
	if !slices.Contains(kinds, in.Kind) {
		in.Kind, err = adapter.Passing, fmt.Errorf("kind must be one of %v", kinds)
	}
	if err != nil {
		r.To.Log(adapter.System, fmt.Appendf(nil, "Ignored part of an error report: %v\n", err))
	}
	r.Failure = &adapter.Failure{
		Kind: in.Kind, Message: cmp.Or(in.Message, "the agent reported an error"),
		RetryAt: in.RetryAt, RetryAfter: Seconds(in.RetryAfterSec),
	}
	return nil
}
