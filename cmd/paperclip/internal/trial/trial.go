// Package trial is a free agent for a first try. It is a process like any other agent, and
// works through the API, but calls no model and so cannot do what an issue asks.
package trial

import (
	"context"
	"fmt"
	"io"
	"os"

	"github.com/spf13/cobra"

	"github.com/paperclip/paperclip/adapter"
	"github.com/paperclip/paperclip/adapter/process"
	"github.com/paperclip/paperclip/api/client"
	"github.com/paperclip/paperclip/issue"
)

// Type is the adapter's type.
const Type = "trial"

const commandName = "trial-agent"

const comment = "I am the free trial agent. I read this issue and closed it through the API, but did not do the work, since I call no model. " +
	"For real work, give me another adapter: `paperclip doctor` shows which are installed."

// Adapter runs this program's [Command]. It ignores the keys of other adapters, so any agent can be put on it.
type Adapter struct{}

// Info implements [adapter.Adapter].
func (Adapter) Info() adapter.Info { return adapter.Info{Type: Type, Title: "Trial (no model)"} }

// Execute implements [adapter.Adapter].
func (Adapter) Execute(ctx context.Context, req *adapter.Request) (adapter.Result, error) {
	self, err := os.Executable()
	if err != nil {
		return adapter.Result{}, adapter.Fail(adapter.Launch, "%v", err)
	}
	own := *req
	own.Config = adapter.JSON(process.Config{Command: self, Args: []string{commandName}})
	return process.New().Execute(ctx, &own)
}

// Command returns the hidden command that is the agent.
func Command() *cobra.Command {
	return &cobra.Command{Use: commandName, Hidden: true, Args: cobra.NoArgs, RunE: func(cmd *cobra.Command, _ []string) error {
		return completeIssue(cmd.Context(), cmd.OutOrStdout())
	}}
}

func completeIssue(ctx context.Context, out io.Writer) error {
	c, err := client.FromEnv()
	if err != nil {
		return err
	}
	var is issue.Issue
	if !c.TaskID.IsZero() {
		if is, err = c.Issues.Get(ctx, c.TaskID); err != nil {
			return err
		}
	}
	if is.AssigneeID != c.AgentID || is.Status.Closed() {
		fmt.Fprintln(out, "The trial agent has no open issue in this run.")
		return nil
	}
	fmt.Fprintf(out, "Closing %s: %q\n", is.Identifier, is.Title)
	_, err = c.Issues.Update(ctx, is.ID, issue.Patch{Status: issue.Done, Comment: comment})
	return err
}
