package issue

import (
	"context"
	"errors"

	"github.com/paperclip/paperclip/core"
	"github.com/paperclip/paperclip/internal/kernel"
	"github.com/paperclip/paperclip/internal/recovery"
	"github.com/paperclip/paperclip/internal/text"
)

// maxCheckOutput is how much of a failed check's message is kept, in bytes.
const maxCheckOutput = 8000

// Check is a shell command that must exit with 0 before an issue is done.
type Check struct {
	Command string `json:"command" validate:"max=8000,text"`
	// Dir defaults to the issue's workspace, or else the working directory of the agent that did the work.
	Dir string `json:"cwd,omitempty" validate:"title"`
	// TimeoutSec defaults to 600.
	TimeoutSec int `json:"timeoutSec,omitempty" validate:"min=0,max=3600"`
}

// Checks run an engine's completion checks. Each gets the issue assigned to whoever did
// the work, and returns nil or an error that tells the agent what is still wrong.
type Checks struct {
	// Hook is the host's check of every issue. It may be nil.
	Hook func(context.Context, Issue) error
	// Command runs the Check of an issue's policy. If it is nil, no issue can be given one.
	Command func(context.Context, Issue) error
}

func errNoCommands() error {
	return core.Errorf(core.ErrRule, "executionPolicy.completionCheck: this engine runs no commands; see Config.CheckCommands")
}

// CheckError details a completion check that failed.
type CheckError struct {
	Output string `json:"output"`
}

func (e *CheckError) Error() string { return "the completion check failed: " + e.Output }

func (is Issue) completionCheck() Check {
	if is.Policy == nil {
		return Check{}
	}
	return is.Policy.Check
}

// checksPendingError rolls back an edit that would finish an issue, so that its checks can run
// without the company's lock.
type checksPendingError struct{ is Issue }

func (checksPendingError) Error() string { return "the issue's completion checks have not run" }

// Checked reports whether marking an issue done would run a completion check.
func (s *Service) Checked(is Issue) bool {
	return s.checks.Hook != nil || is.completionCheck().Command != ""
}

// requireChecks rejects finishing an issue unless its checks have just passed.
func (s *Service) requireChecks(before, is Issue, passed *Issue) error {
	switch {
	case !s.Checked(is):
		return nil
	case passed == nil:
		return checksPendingError{is}
	case passed.completionCheck() != is.completionCheck() || passed.StatusVersion != before.StatusVersion:
		return core.Errorf(core.ErrConflict, "%s changed while its completion check ran; try again", is.Identifier)
	}
	return nil
}

// runChecks runs an issue's checks. A failure is also left on the issue as a comment.
func (s *Service) runChecks(ctx context.Context, is Issue) (failure error) {
	if s.checks.Hook != nil {
		failure = recovery.Call("Config.CheckCompletion", func() error { return s.checks.Hook(ctx, is) })
	}
	if failure == nil && is.completionCheck().Command != "" {
		failure = errNoCommands()
		if s.checks.Command != nil {
			failure = s.checks.Command(ctx, is)
		}
	}
	if failure == nil || ctx.Err() != nil {
		return ctx.Err()
	}
	if errors.Is(failure, core.ErrUnavailable) { // the check could not run, which says nothing about the work
		return failure
	}
	refusal := &CheckError{}
	_, err := editIssue(ctx, s, is.ID, nil, func(tx *kernel.Tx, is Issue) (Comment, error) {
		mask, err := tx.Redactor()
		if err != nil {
			return Comment{}, err
		}
		refusal.Output = text.SanitizeUTF8(text.TailBytes(mask.All(failure.Error()), maxCheckOutput))
		return s.addComment(tx.As(core.System()), is, "The completion check failed, so the issue stays open.\n\n"+text.Fence(refusal.Output), nil, false)
	})
	if err != nil {
		return err
	}
	return core.Detailed(core.ErrRule, refusal).WithCode("completion_check_failed")
}

// updateWithChecks makes an edit, running the issue's checks first if the edit turns out to need them.
// It rejects such an edit inside a transaction, where the checks would hold the company's lock.
func (s *Service) updateWithChecks(ctx context.Context, attempt func(passed *Issue) (Updated, error)) (Updated, error) {
	u, err := attempt(nil)
	need, ok := errors.AsType[checksPendingError](err)
	if !ok {
		return u, err
	}
	if s.k.InTx(ctx) {
		return Updated{}, core.Errorf(core.ErrRule, "%s has a completion check, which cannot run inside a transaction; mark it done outside InTx or Join", need.is.Identifier).
			WithCode("completion_check_in_transaction")
	}
	if err := s.runChecks(ctx, need.is); err != nil {
		return Updated{}, err
	}
	return attempt(&need.is)
}
