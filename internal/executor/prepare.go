package executor

import (
	"cmp"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/paperclip/paperclip/adapter"
	"github.com/paperclip/paperclip/agent"
	"github.com/paperclip/paperclip/core"
	"github.com/paperclip/paperclip/heartbeat"
	"github.com/paperclip/paperclip/heartbeat/prompt"
	"github.com/paperclip/paperclip/internal/kernel"
	"github.com/paperclip/paperclip/internal/policy"
	"github.com/paperclip/paperclip/internal/runqueue"
	"github.com/paperclip/paperclip/issue"
)

// maxWakeVariable bounds PAPERCLIP_WAKE_PAYLOAD_JSON, in bytes.
const maxWakeVariable = 24 << 10

// newJob reads all that a run's job needs, so that the job itself only writes.
func (ex *Executor) newJob(tx *kernel.Tx, r heartbeat.Run, input policy.AdmissionInput) (*Job, error) {
	a := input.EffectiveAgent
	j := &Job{executor: ex, Run: r, agent: a, limited: input.Budget.Limited, hasCheck: ex.deps.Issues.Checked(input.Issue), killed: make(chan struct{})}
	wake, err := ex.wakeContext.BuildWakeContext(tx, r, input.Blockers)
	if err != nil {
		return nil, err
	}
	if a.Runtime.Context == agent.Fat {
		if wake.Surroundings, err = ex.wakeContext.BuildCompanyContext(tx, a); err != nil {
			return nil, err
		}
	}
	skills, err := ex.deps.Skills.ForRun(tx, a, func() ([]string, error) { return ex.listLabelNames(tx, input.Issue) })
	if err != nil {
		return nil, err
	}
	j.req = adapter.Request{
		RunID: r.ID, CompanyID: r.CompanyID, Wake: wake, Instructions: a.Bundle().Text(), Skills: skills, APIURL: ex.deps.APIURL,
		Dirs: agentDirs(ex.deps.DataDir, r.CompanyID, r.AgentID, r.ID), Allowance: input.Budget.Allowance, Kill: j.killed,
		Agent: adapter.Agent{ID: a.ID, Name: a.Name, Role: string(a.Role), Title: a.Title},
	}
	j.adapter, j.info, j.launchErr = ex.deps.Adapters.Get(a.AdapterType)
	if j.launchErr == nil {
		j.common, j.req.Config, j.launchErr = adapter.Split(a.AdapterConfig)
	}
	if err := ex.loadSession(tx, j); err != nil {
		return nil, err
	}
	if err := ex.trackAllowance(tx, j); err != nil {
		return nil, err
	}
	j.req.Sandbox, j.req.Access = ex.deps.Sandbox, adapter.Access{Grants: j.common.Grants(), Hidden: ex.deps.Hidden}
	j.req.Grace = cmp.Or(secondsToDuration(j.common.GraceSec), heartbeat.DefaultGrace)
	if j.env, err = ex.loadEnvironment(tx, j.common, environmentProject(a.ID, input.Issue)); core.IsRefusal(err) {
		j.launchErr, err = err, nil
	}
	return j, err
}

func (ex *Executor) listLabelNames(tx *kernel.Tx, is issue.Issue) (names []string, err error) {
	labels, err := ex.store.Labels().GetMany(tx, is.Labels)
	for _, l := range labels {
		names = append(names, l.Name)
	}
	return names, err
}

// buildPrompt returns the text of an attempt.
func (j *Job) buildPrompt(resumed bool) string {
	req := &j.req
	return prompt.Build(prompt.Input{
		Agent: req.Agent, CompanyID: req.CompanyID, RunID: req.RunID, Wake: req.Wake, Resumed: resumed,
		Bootstrap: j.common.BootstrapPromptTemplate, Heartbeat: j.common.PromptTemplate,
	})
}

func secondsToDuration(n float64) time.Duration { return time.Duration(n * float64(time.Second)) }

func agentDirs(dataDir string, company core.CompanyID, agent core.AgentID, run core.RunID) adapter.Dirs {
	own := filepath.Join(dataDir, "companies", company.String(), "agents", agent.String())
	return adapter.Dirs{
		Home: filepath.Join(own, "home"), Workspace: filepath.Join(own, "workspace"), Scratch: filepath.Join(own, "runs", run.String()),
	}
}

// runVariables returns the PAPERCLIP_ variables of a request, but for its token.
func runVariables(req *adapter.Request) map[string]string {
	w := req.Wake
	env := map[string]string{
		"PAPERCLIP_AGENT_ID": req.Agent.ID.String(), "PAPERCLIP_COMPANY_ID": req.CompanyID.String(), "PAPERCLIP_RUN_ID": req.RunID.String(),
		"PAPERCLIP_API_URL": req.APIURL, "PAPERCLIP_WAKE_REASON": w.Reason,
	}
	if !w.Issue.ID.IsZero() {
		env["PAPERCLIP_TASK_ID"], env["PAPERCLIP_ISSUE_WORK_MODE"] = w.Issue.ID.String(), w.Issue.WorkMode
	}
	if n := len(w.CommentIDs); n > 0 {
		env["PAPERCLIP_WAKE_COMMENT_ID"] = w.CommentIDs[n-1].String()
	}
	for _, c := range w.Causes {
		if status, ok := strings.CutPrefix(c.Reason, "approval_"); ok && !c.ApprovalID.IsZero() {
			env["PAPERCLIP_APPROVAL_ID"], env["PAPERCLIP_APPROVAL_STATUS"] = c.ApprovalID.String(), status
		}
	}
	w.Issue.Description, w.Surroundings = "", nil
	payload := adapter.JSON(w)
	if len(payload) > maxWakeVariable {
		payload = adapter.JSON(adapter.Wake{Reason: w.Reason, Source: w.Source, Issue: w.Issue, CheckedOut: w.CheckedOut, Truncated: true})
	}
	env["PAPERCLIP_WAKE_PAYLOAD_JSON"] = string(payload)
	return env
}

// RemoveScratchDir deletes the scratch directory of a run whose node has died.
func (ex *Executor) RemoveScratchDir(r heartbeat.Run) {
	_ = os.RemoveAll(agentDirs(ex.deps.DataDir, r.CompanyID, r.AgentID, r.ID).Scratch) // best-effort cleanup
}

// ClaimJobs claims up to slots of the company's due runs for node, and returns their jobs.
// soleRun and more are as in [runqueue.Queue.Claim].
func (ex *Executor) ClaimJobs(tx *kernel.Tx, node heartbeat.NodeID, slots int, soleRun core.RunID) (jobs []*Job, more bool, err error) {
	more, err = ex.queue.Claim(tx, runqueue.ClaimRequest{
		Node: node, Slots: slots, SoleRun: soleRun,
		OnClaimed: func(tx *kernel.Tx, c runqueue.ClaimedRun) error {
			j, err := ex.prepareJob(tx, c)
			jobs = append(jobs, j)
			return err
		},
	})
	if err != nil {
		return nil, false, err
	}
	return jobs, more, nil
}

// prepareJob returns the job of a claimed run, with its workspace acquired.
func (ex *Executor) prepareJob(tx *kernel.Tx, c runqueue.ClaimedRun) (*Job, error) {
	j, err := ex.newJob(tx, c.Run, c.Input)
	if err != nil {
		return nil, err
	}
	j.launchErr = cmp.Or(c.CheckoutErr, j.launchErr)
	j.queueLatency = max(tx.Now.Sub(cmp.Or(c.Input.Run.DueAt, tx.Now)), 0)
	return j, ex.acquireWorkspace(tx, j, c.Issue)
}
