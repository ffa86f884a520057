package sdk

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"

	"github.com/sourcegraph/jsonrpc2"

	"github.com/paperclip/paperclip/core"
)

// Host is the engine, as the plugin sees it in one company. It is safe for concurrent use.
//
// A rejected call returns a [*core.Error], so test for [core.ErrNotFound] and the like. A capability that the
// manifest lacks is a [core.ErrForbidden] with the code "capability_denied".
type Host struct {
	Setting
	conn *jsonrpc2.Conn
	// callSlots is a semaphore for the open calls.
	callSlots chan struct{}
}

func call[R any](ctx context.Context, h *Host, method string, params any) (result R, _ error) {
	raw, err := encodeMessage(params)
	if err != nil {
		return result, err
	}
	select {
	case h.callSlots <- struct{}{}:
		defer func() { <-h.callSlots }()
	case <-ctx.Done():
		return result, ctx.Err()
	}
	err = h.conn.Call(ctx, method, raw, &result)
	answer, ok := errors.AsType[*jsonrpc2.Error](err)
	if !ok {
		return result, err
	}
	var r Refusal
	if answer.Data == nil || json.Unmarshal(*answer.Data, &r) != nil {
		return result, fmt.Errorf("%s: %s", method, answer.Message)
	}
	return result, &core.Error{Kind: cmp.Or(errorKinds[r.Kind], core.ErrRule), Code: r.Code, Message: answer.Message, Fields: r.Fields}
}

func (h *Host) notify(method string, params any) error {
	raw, err := encodeMessage(params)
	if err != nil {
		return err
	}
	return h.conn.Notify(context.Background(), method, raw)
}

// Issues returns a page of issues. It needs [ReadIssues].
func (h *Host) Issues(ctx context.Context, q IssueQuery) ([]Issue, error) {
	return call[[]Issue](ctx, h, MethodListIssues, q)
}

// Issue returns an issue by its id or identifier. It needs [ReadIssues].
func (h *Host) Issue(ctx context.Context, ref string) (Issue, error) {
	return call[Issue](ctx, h, MethodGetIssue, IssueRef{ref})
}

// CreateIssue adds an issue, which wakes its assignee. It needs [CreateIssues].
func (h *Host) CreateIssue(ctx context.Context, d IssueDraft) (Issue, error) {
	return call[Issue](ctx, h, MethodCreateIssue, d)
}

// UpdateIssue edits an issue. It needs [UpdateIssues], and for a comment [CreateComments].
func (h *Host) UpdateIssue(ctx context.Context, p IssuePatch) (Issue, error) {
	return call[Issue](ctx, h, MethodUpdateIssue, p)
}

// Comments returns a page of an issue's comments. It needs [ReadComments].
func (h *Host) Comments(ctx context.Context, q CommentQuery) ([]Comment, error) {
	return call[[]Comment](ctx, h, MethodListComments, q)
}

// CreateComment adds a comment, which wakes the issue's assignee. It needs [CreateComments].
func (h *Host) CreateComment(ctx context.Context, d CommentDraft) (Comment, error) {
	return call[Comment](ctx, h, MethodCreateComment, d)
}

// Agents returns a page of agents. It needs [ReadAgents].
func (h *Host) Agents(ctx context.Context, p Page[core.AgentID]) ([]Agent, error) {
	return call[[]Agent](ctx, h, MethodListAgents, p)
}

// Agent returns an agent. It needs [ReadAgents].
func (h *Host) Agent(ctx context.Context, id core.AgentID) (Agent, error) {
	return call[Agent](ctx, h, MethodGetAgent, AgentRef{id})
}

// Invoke queues a run of an agent. It needs [InvokeAgents].
func (h *Host) Invoke(ctx context.Context, in Invocation) (core.RunID, error) {
	r, err := call[RunRef](ctx, h, MethodInvokeAgent, in)
	return r.RunID, err
}

// Goals returns a page of goals. It needs [ReadGoals].
func (h *Host) Goals(ctx context.Context, p Page[core.GoalID]) ([]Goal, error) {
	return call[[]Goal](ctx, h, MethodListGoals, p)
}

// Goal returns a goal. It needs [ReadGoals].
func (h *Host) Goal(ctx context.Context, id core.GoalID) (Goal, error) {
	return call[Goal](ctx, h, MethodGetGoal, GoalRef{id})
}

// CreateGoal adds a goal. It needs [CreateGoals].
func (h *Host) CreateGoal(ctx context.Context, d GoalDraft) (Goal, error) {
	return call[Goal](ctx, h, MethodCreateGoal, d)
}

// UpdateGoal edits a goal. It needs [UpdateGoals].
func (h *Host) UpdateGoal(ctx context.Context, p GoalPatch) (Goal, error) {
	return call[Goal](ctx, h, MethodUpdateGoal, p)
}

// State decodes a stored value into the pointer into, if there is one. It needs [ReadState].
func (h *Host) State(ctx context.Context, key StateKey, into any) (found bool, _ error) {
	v, err := call[Value](ctx, h, MethodGetState, key)
	if err != nil || core.OrNil(v.Value) == nil {
		return false, err
	}
	return true, json.Unmarshal(v.Value, into)
}

// SetState stores a value as JSON. It needs [WriteState].
func (h *Host) SetState(ctx context.Context, key StateKey, value any) error {
	raw, err := json.Marshal(value)
	if err == nil {
		_, err = call[struct{}](ctx, h, MethodSetState, StateEntry{key, raw})
	}
	return err
}

// DeleteState deletes a value, if there is one. It needs [WriteState].
func (h *Host) DeleteState(ctx context.Context, key StateKey) error {
	_, err := call[struct{}](ctx, h, MethodDeleteState, key)
	return err
}

// Secret returns a secret that the company's board has granted under a name. It needs [ReadSecrets].
func (h *Host) Secret(ctx context.Context, name string) (string, error) {
	s, err := call[Secret](ctx, h, MethodSecret, SecretRef{name})
	return s.Value, err
}

// Fetch makes an HTTP request through the engine. It needs [CallOut].
func (h *Host) Fetch(ctx context.Context, r Request) (Response, error) {
	return call[Response](ctx, h, MethodFetch, r)
}

// Logf writes to the engine's log and the worker's own.
func (h *Host) Logf(level slog.Level, format string, args ...any) {
	_ = h.notify(MethodLog, LogEntry{level, fmt.Sprintf(format, args...)}) // a failure to log cannot be reported
}
