package adapter

import (
	"fmt"
	"time"
)

// FailureKind says why an attempt failed. It becomes the run's error code.
type FailureKind string

// The kinds of failure.
const (
	// Passing is a transient failure, so the work is retried.
	Passing FailureKind = "adapter_failed"
	// Launch means that the agent could not be started as configured. It is not retried.
	Launch FailureKind = "launch_failed"
	// Login means that the provider rejected the credentials. It is not retried.
	Login FailureKind = "login_required"
	// Quota means that the provider's limit is exhausted until [Failure.RetryAt].
	Quota FailureKind = "provider_quota"
	// TurnLimit means that the agent ran out of turns with work left.
	TurnLimit FailureKind = "max_turns"
	// OverAllowance means that the agent stopped itself at [Request.Allowance].
	OverAllowance FailureKind = "allowance_spent"
	// LostConversation means that [Request.Resume] is unknown or too long. The engine drops it
	// and makes one attempt with a new conversation in the same run.
	LostConversation FailureKind = "conversation_lost"
	// Timeout means that a time limit of the adapter's own has passed.
	Timeout FailureKind = "timeout"
)

// Failure is a classified failure of an attempt.
type Failure struct {
	Kind    FailureKind
	Message string
	// RetryAt is the earliest useful time for another attempt, if known.
	RetryAt time.Time
	// RetryAfter is the same as a delay. The later of the two applies.
	RetryAfter time.Duration
}

// Fail returns a Failure of the given kind.
func Fail(kind FailureKind, format string, args ...any) *Failure {
	return &Failure{Kind: kind, Message: fmt.Sprintf(format, args...)}
}

func (f *Failure) Error() string { return f.Message }
