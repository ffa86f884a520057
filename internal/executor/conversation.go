package executor

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"slices"
	"time"

	"github.com/paperclip/paperclip/adapter"
	"github.com/paperclip/paperclip/agent"
	"github.com/paperclip/paperclip/core"
	"github.com/paperclip/paperclip/heartbeat"
	"github.com/paperclip/paperclip/internal/kernel"
	"github.com/paperclip/paperclip/internal/policy"
)

// maxResumeState bounds what an adapter may save, in bytes.
const maxResumeState = 64 << 10

// defaultRotationTokens is what [agent.AutoTokens] stands for.
const defaultRotationTokens = 2_000_000

// withoutResumeState returns c without its resume state.
func withoutResumeState(c heartbeat.Conversation) heartbeat.Conversation {
	c.State, c.DisplayID, c.Counted, c.Resumes, c.Since = nil, "", nil, 0, time.Time{}
	return c
}

// loadSession sets the job's conversation, rotating it if required, and adds its summary to the wake
// context.
func (ex *Executor) loadSession(tx *kernel.Tx, j *Job) (err error) {
	r, wake := j.Run, &j.req.Wake
	c, found := heartbeat.Conversation{}, false
	if !r.First {
		if c, found, err = kernel.Find(tx, ex.store.Conversations(), policy.ConversationID(r)); err != nil {
			return err
		}
	}
	if !found {
		c = heartbeat.Conversation{Record: kernel.RecordWithID(tx, policy.ConversationID(r)), AgentID: r.AgentID, IssueID: r.IssueID}
	}
	task, skills := hashTask(wake.Issue), j.req.Skills.Digest()
	switch {
	case c.State == nil || slices.ContainsFunc(r.Causes, func(c heartbeat.Cause) bool { return c.Fresh }):
		c = withoutResumeState(c)
	case c.AdapterType != j.agent.AdapterType || c.Fallback != r.Fallback:
		wake.Rotated = "you now run on another adapter or model"
	case c.SkillsDigest != skills:
		wake.Rotated = "your skills have changed"
	default:
		c.Resumes++
		if c.Since.IsZero() {
			c.Since = c.UpdatedAt
		}
		wake.Rotated, err = ex.rotationReason(tx, j, c)
	}
	if wake.Rotated != "" {
		c = withoutResumeState(c)
	}
	wake.Continuation, wake.Issue.Edited = c.Summary, c.State != nil && c.TaskHash != task
	c.AdapterType, c.Fallback, c.TaskHash, c.SkillsDigest, c.LastRunID = j.agent.AdapterType, r.Fallback, task, skills, r.ID
	j.conversation, j.conversationStored = c, found
	return err
}

// rotationReason says which of its agent's limits a conversation has passed, if any.
func (ex *Executor) rotationReason(tx *kernel.Tx, j *Job, c heartbeat.Conversation) (string, error) {
	limit := j.agent.Runtime.Heartbeat.Rotation
	if limit.MaxTokens == agent.AutoTokens && !j.info.Compacts {
		limit.MaxTokens = defaultRotationTokens
	}
	switch {
	case !limit.Enabled:
	case limit.MaxRuns > 0 && c.Resumes > limit.MaxRuns:
		return fmt.Sprintf("it had more than %d runs", limit.MaxRuns), nil
	case limit.MaxAgeHours > 0 && tx.Now.Sub(c.Since) > time.Duration(limit.MaxAgeHours)*time.Hour:
		return fmt.Sprintf("it was more than %d hours old", limit.MaxAgeHours), nil
	case limit.MaxTokens > 0:
		last, _, err := kernel.Find(tx, ex.store.Runs(), c.LastRunID)
		if last.Usage.Total()-last.Usage.Output > limit.MaxTokens {
			return fmt.Sprintf("its last run read more than %d tokens", limit.MaxTokens), nil
		}
		return "", err
	}
	return "", nil
}

func hashTask(is adapter.Issue) string {
	sum := sha256.Sum256([]byte(is.Title + "\x00" + is.Description))
	return hex.EncodeToString(sum[:8])
}

// Forget implements [heartbeat.Service.Forget].
func (ex *Executor) Forget(ctx context.Context, id core.AgentID, on core.IssueID) (int, error) {
	return kernel.Edit(ctx, ex.k, ex.store.Agents(), id, kernel.AccessAdmin, nil, func(tx *kernel.Tx, a agent.Agent) (n int, err error) {
		saved, err := kernel.ListAll(tx, ex.store.Conversations(), func(p core.Page[heartbeat.ConversationID]) heartbeat.ConversationQuery {
			return heartbeat.ConversationQuery{Page: p, AgentID: id, IssueID: on}
		})
		for _, c := range saved {
			if c.State != nil {
				ex.store.Conversations().Put(tx, withoutResumeState(c))
				n++
			}
		}
		if n > 0 {
			tx.AppendAuditEvent("agent.runtime_session_reset", a.Entity(), kernel.Attrs{"issueId": on, "conversations": n})
		}
		return n, err
	})
}
