package executor

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"sync"
	"time"

	"github.com/paperclip/paperclip/adapter"
	"github.com/paperclip/paperclip/adapter/runner"
	"github.com/paperclip/paperclip/core"
	"github.com/paperclip/paperclip/heartbeat/workspace"
	"github.com/paperclip/paperclip/internal/kernel"
	"github.com/paperclip/paperclip/internal/mask"
	"github.com/paperclip/paperclip/internal/tail"
	"github.com/paperclip/paperclip/issue"
)

const defaultCheckTimeout = 10 * time.Minute

// Check runs an issue's completion command. The command runs like a process of the
// issue's assignee, but with none of its variables or secrets: only the host's
// allow-listed ones, PAPERCLIP_TASK_ID and the workspace's. Those secrets are hidden in
// its output, since the agent may have left them in its files.
func (ex *Executor) Check(ctx context.Context, is issue.Issue) error {
	check, out := is.Policy.Check, &checkOutput{}
	var configured struct {
		adapter.Common
		Cwd string
	}
	var runWorkspace *workspace.RunWorkspace
	var env environment
	err := ex.k.Update(core.WithActor(ctx, core.System()), is.CompanyID, kernel.AccessOwner, func(tx *kernel.Tx) error {
		a, _, err := kernel.Find(tx, ex.store.Agents(), is.AssigneeID)
		if err == nil {
			_ = json.Unmarshal(a.AdapterConfig, &configured) // not every adapter has one
			env, err = ex.findEnvironment(tx, a.ID, is.ProjectID)
		}
		if err == nil {
			runWorkspace, err = ex.deps.Workspaces.Take(tx, is, core.RunID{})
		}
		return err
	})
	if err != nil {
		return err
	}
	out.stream.Masker, err = ex.newMasker(ctx, env)
	if err != nil {
		return err
	}
	req := &adapter.Request{Env: map[string]string{"PAPERCLIP_TASK_ID": is.ID.String()}, Grace: time.Second}
	req.Sandbox, req.Access = ex.deps.Sandbox, adapter.Access{Grants: configured.Grants(), Hidden: ex.deps.Hidden}
	if !is.AssigneeID.IsZero() {
		req.Dirs = agentDirs(ex.deps.DataDir, is.CompanyID, is.AssigneeID, core.NewID[core.RunID]())
	}
	if err := runWorkspace.Open(ctx, req, withHome(out.stream.Masker)); err != nil {
		return err
	}
	req.Report = out
	if check.Dir != "" {
		req.Dirs.Project = ""
	}
	process, err := runner.Prepare(req, runner.Setup{Dir: cmp.Or(check.Dir, configured.Cwd)})
	if err != nil {
		return err
	}
	defer process.Close()
	out.stream.Masker = withHome(withCredentials(out.stream.Masker, process.Env))

	limit := cmp.Or(time.Duration(check.TimeoutSec)*time.Second, defaultCheckTimeout)
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	defer ex.k.Clock.AfterFunc(limit, func() { cancel(fmt.Errorf("it took more than %s", limit)) })()
	exit, err := process.Run(ctx, workspace.Script(check.Command))
	if err == nil {
		return nil
	}
	if exit.ExitCode != nil && ctx.Err() == nil { // the runner's message would repeat the output
		err = fmt.Errorf("the command exited with status %d", *exit.ExitCode)
	}
	return errors.New(strings.TrimSpace(strings.TrimSpace(out.tail.String()+out.stream.Flush()) + "\n" + err.Error()))
}

// checkOutput is a Reporter that keeps the end of the output.
type checkOutput struct {
	adapter.Reporter // the runner calls only the methods below
	mu               sync.Mutex
	stream           mask.Stream
	tail             tail.Buffer
}

func (o *checkOutput) Invoke(adapter.Invocation) {}

func (o *checkOutput) Spawn(adapter.Process) {}

func (o *checkOutput) Log(_ adapter.Stream, p []byte) {
	o.mu.Lock()
	defer o.mu.Unlock()
	tail.Add(&o.tail, o.stream.Write(p))
}
