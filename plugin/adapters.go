package plugin

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"strings"
	"sync"
	"time"

	"github.com/paperclip/paperclip/adapter"
	"github.com/paperclip/paperclip/agent/skill"
	"github.com/paperclip/paperclip/core"
	"github.com/paperclip/paperclip/internal/kernel"
	"github.com/paperclip/paperclip/internal/mask"
	"github.com/paperclip/paperclip/internal/report"
	"github.com/paperclip/paperclip/internal/text"
	"github.com/paperclip/paperclip/plugin/sdk"
)

// maxSkillText bounds the text of the skills that go with a run, in bytes.
const maxSkillText = 512 << 10

// findAdapterPlugin returns the plugin that runs an adapter type in a company, if config, which holds the
// adapter's own keys, is valid for it.
func (s *Service) findAdapterPlugin(ctx context.Context, company core.CompanyID, typ string, config json.RawMessage) (Enablement, sdk.AdapterSpec, error) {
	plugin, name, _ := strings.Cut(typ, ":")
	e, err := s.getEnabled(ctx, company, plugin)
	spec, ok := findFirst(e.Manifest.Adapters, func(a sdk.AdapterSpec) bool { return a.Name == name })
	switch {
	case core.IsRefusal(err):
		err = core.Errorf(core.ErrRule, "adapterType %q is not available: %v", typ, err)
	case err == nil && !ok:
		err = core.Errorf(core.ErrRule, "adapterType %q is not available: the plugin %s has no such adapter", typ, plugin)
	case err == nil:
		err = checkSchema("adapterConfig", spec.Schema, config)
	}
	return e, spec, err
}

func (s *Service) checkAdapterConfig(tx *kernel.Tx, adapterType string, config json.RawMessage) error {
	_, own, err := adapter.Split(config)
	if err == nil {
		_, _, err = s.findAdapterPlugin(tx, tx.Company, adapterType, own)
	}
	return err
}

// attemptKey keeps a worker from reporting on a run that it was not given.
type attemptKey struct {
	w   *worker
	run core.RunID
}

// attempt receives the reports of a run until it ends.
type attempt struct {
	mu      sync.Mutex
	reports report.Reader
	ended   bool
}

func (s *Service) newAdapter(typ string) adapter.Adapter {
	return workerAdapter{adapter.Func(typ, func(ctx context.Context, req *adapter.Request) (adapter.Result, error) {
		e, spec, err := s.findAdapterPlugin(ctx, req.CompanyID, typ, req.Config)
		if core.IsRefusal(err) {
			err = adapter.Fail(adapter.Launch, "%v", err)
		}
		if err != nil {
			return adapter.Result{}, err
		}
		w, err := s.getReadyWorker(ctx, e)
		if err != nil {
			return adapter.Result{}, err
		}
		return s.executeAttempt(ctx, w, spec.Name, req)
	})}
}

// workerAdapter is an adapter whose agent runs in a worker, which does not wait for its reports.
type workerAdapter struct{ adapter.Adapter }

func (a workerAdapter) Info() adapter.Info {
	info := a.Adapter.Info()
	info.Async = true
	return info
}

// executeAttempt runs one attempt on a worker. A missing response is a transient failure.
func (s *Service) executeAttempt(ctx context.Context, w *worker, name string, req *adapter.Request) (adapter.Result, error) {
	skills, err := loadSkills(ctx, req)
	if err != nil {
		return adapter.Result{}, err
	}
	key, a := attemptKey{w, req.RunID}, &attempt{reports: report.Reader{To: req.Report}}
	s.attempts.Store(key, a)
	defer s.attempts.Delete(key)
	if run, ok := req.Report.(interface{ Masker() mask.Masker }); ok { // the engine's always is
		defer w.log.addRun(run.Masker())()
	}
	run := sdk.Run{
		RunID: req.RunID, Adapter: name, AgentID: req.Agent.ID, AgentName: req.Agent.Name, Config: req.Config,
		Wake: req.Wake, Instructions: req.Instructions, Prompt: req.Prompt, Resume: req.Resume, Env: req.Env, Skills: skills,
		AllowanceUSD: float64(req.Allowance) / float64(core.Dollars(1)),
	}
	var out sdk.Outcome
	var watch sync.WaitGroup
	answered := make(chan struct{})
	watch.Go(func() { w.cancelRun(ctx, req, answered) })
	err = w.call(context.WithoutCancel(ctx), 0, sdk.MethodRun, run, &out) // what it reports while it stops still counts
	close(answered)
	watch.Wait()

	a.mu.Lock()
	defer a.mu.Unlock()
	a.ended = true
	if out.Failure != "" {
		a.reports.Line(adapter.JSON(kernel.Attrs{"type": "error", "kind": out.Failure, "message": w.log.maskSecrets(out.Message), "retryAfterSec": out.RetryAfterSec}))
	}
	result := adapter.Result{Summary: cmp.Or(w.log.maskSecrets(out.Summary), *cmp.Or(a.reports.Summary, new(""))), Done: out.Done || a.reports.Done}
	switch {
	case a.reports.Failure != nil:
		err = a.reports.Failure
	case err == nil && !result.Done: // stopping for a cancellation is not a success
		err = ctx.Err()
	}
	return result, err
}

// loadSkills returns a run's skills, each with its entry file while there is room.
func loadSkills(ctx context.Context, req *adapter.Request) (skills []sdk.SkillSpec, _ error) {
	remainingBytes := maxSkillText
	for _, sk := range req.Skills {
		files, err := sk.Files(ctx)
		if err != nil {
			return nil, err
		}
		spec := sdk.SkillSpec{Name: sk.Name, Description: sk.Description}
		if entry, _ := findFirst(files, func(f adapter.File) bool { return f.Path == skill.EntryFile }); len(entry.Content) <= remainingBytes {
			spec.Markdown, remainingBytes = string(entry.Content), remainingBytes-len(entry.Content)
		}
		skills = append(skills, spec)
	}
	return skills, nil
}

// killGrace is what is left of the grace period after [adapter.Request.Kill]. It is not zero,
// because ending a worker also fails its other runs.
const killGrace = time.Second

// cancelRun asks the worker to stop a run once ctx ends, and ends the worker if it has not responded within
// the grace period. It repeats the request each second, because the first may arrive before the run.
func (w *worker) cancelRun(ctx context.Context, req *adapter.Request, answered <-chan struct{}) {
	select {
	case <-answered:
		return
	case <-ctx.Done():
	}
	deadline, kill := time.After(req.Grace), req.Kill
	for {
		_ = w.conn.Notify(w.ctx, sdk.MethodCancel, sdk.RunRef{RunID: req.RunID}) // a failure to send has ended the worker
		select {
		case <-answered:
			return
		case <-kill:
			deadline, kill = time.After(min(req.Grace, killGrace)), nil
		case <-deadline:
			w.end(fmt.Errorf("it did not stop a run that was cancelled (run %v)", req.RunID))
			return
		case <-time.After(time.Second):
		}
	}
}

// onReport handles a worker's report on a run.
func (s *Service) onReport(w *worker, params json.RawMessage) {
	var r sdk.Report
	if err := json.Unmarshal(params, &r); err != nil {
		w.log.write([]byte("Ignored a malformed " + sdk.MethodReport + ": " + err.Error() + "\n"))
		return
	}
	found, _ := s.attempts.Load(attemptKey{w, r.RunID})
	a, ok := found.(*attempt)
	if !ok {
		return
	}
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.ended {
		return
	}
	if r.Log != "" {
		a.reports.To.Log(adapter.Stdout, []byte(w.log.maskSecrets(r.Log)))
	}
	if core.OrNil(r.Line) != nil && !a.reports.Line(text.MapJSON(r.Line, w.log.maskSecrets)) {
		a.reports.To.Log(adapter.System, []byte("Ignored a report of no known type.\n"))
	}
}
