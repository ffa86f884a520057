package plugin

import (
	"context"
	"fmt"
	"time"

	"github.com/paperclip/paperclip/company"
	"github.com/paperclip/paperclip/core"
	"github.com/paperclip/paperclip/internal/backoff"
	"github.com/paperclip/paperclip/internal/cron"
	"github.com/paperclip/paperclip/internal/kernel"
	"github.com/paperclip/paperclip/plugin/sdk"
)

const (
	jobTaskKind = "plugin_job"
	// jobTimeout bounds one attempt. After jobLease, its node is presumed dead.
	jobTimeout = 10 * time.Minute
	jobLease   = jobTimeout + time.Minute
	// A firing that gets no response is sent up to maxJobAttempts times, after a backoff that starts at
	// jobBackoff and doubles. That is far longer than an ended worker takes to exit.
	maxJobAttempts = 5
	jobBackoff     = 30 * time.Second
)

// JobStatus is the status of a job's latest firing. It is empty before the first.
type JobStatus string

// The statuses of a firing.
const (
	JobRunning   JobStatus = "running"
	JobRetrying  JobStatus = "retrying"
	JobSucceeded JobStatus = "succeeded"
	JobFailed    JobStatus = "failed"
)

// Job is a plugin's job in one company.
type Job struct {
	ManifestEntry
	// NextAt is when it is next due or, while it runs, when its node is presumed dead.
	NextAt time.Time `json:"nextAt"`
	// The rest describes the latest firing.
	ScheduledAt time.Time `json:"scheduledAt"`
	Status      JobStatus `json:"status"`
	Attempts    int       `json:"attempts"`
	Error       string    `json:"error"`
}

func (j Job) isUnfinished() bool { return j.Status == JobRunning || j.Status == JobRetrying }

func (j Job) firing() sdk.Firing {
	id := core.DeriveID[ManifestEntryID](j.ID, "firing", j.ScheduledAt.UTC().Format(time.RFC3339))
	return sdk.Firing{Name: j.Name, ID: id.String(), ScheduledAt: j.ScheduledAt}
}

// findJobSpec returns a job that is to fire.
func (e Enablement) findJobSpec(name string) (sdk.JobSpec, bool) {
	return findFirst(e.Manifest.Jobs, func(j sdk.JobSpec) bool { return e.Enabled && j.Name == name })
}

// planJobs schedules the jobs that are new or changed. A job with an unfinished firing is scheduled when that
// ends.
func (s *Service) planJobs(tx *kernel.Tx, f EnablementChanged) error {
	jobs, err := listManifestEntries(tx, s.store.PluginJobs(), f.subject())
	for _, spec := range f.after.Manifest.Jobs {
		if _, known := findFirst(jobs, func(j Job) bool { return j.Name == spec.Name }); !known {
			jobs = append(jobs, Job{ManifestEntry: newManifestEntry(tx, f.after.Name, "job", spec.Name)})
		}
	}
	for _, j := range jobs {
		was, _ := f.before.findJobSpec(j.Name)
		if is, _ := f.after.findJobSpec(j.Name); err == nil && !j.isUnfinished() && (is != was || j.NextAt.IsZero()) {
			err = s.planJob(tx, f.after, j, tx.Now)
		}
	}
	return err
}

// planJob makes a job due at its first time after the given one, or deletes it if it is not to fire.
func (s *Service) planJob(tx *kernel.Tx, e Enablement, j Job, after time.Time) error {
	spec, ok := e.findJobSpec(j.Name)
	if !ok {
		s.store.PluginJobs().Delete(tx, j.ID)
		return kernel.ScheduleTask(tx, jobTaskKind, j.ID, time.Time{})
	}
	schedule, err := cron.Parse("jobs."+j.Name+".", spec.Cron, spec.Timezone)
	if err != nil {
		return err
	}
	return s.saveJob(tx, j, schedule.Next(after))
}

func (s *Service) saveJob(tx *kernel.Tx, j Job, next time.Time) error {
	j.NextAt, j.UpdatedAt = next, tx.Now
	s.store.PluginJobs().Put(tx, j)
	return kernel.ScheduleTask(tx, jobTaskKind, j.ID, next)
}

// findJob returns a job, which is zero if it is gone, with its plugin.
func (s *Service) findJob(tx *kernel.Tx, id ManifestEntryID) (j Job, e Enablement, err error) {
	if j, _, err = kernel.Find(tx, s.store.PluginJobs(), id); err == nil {
		e, _, err = kernel.Find(tx, s.store.Enablements(), enablementID(tx.Company, j.Plugin))
	}
	return j, e, err
}

// onJobDue claims a firing for this node, which sends it after the commit.
func (s *Service) onJobDue(tx *kernel.Tx, id ManifestEntryID) error {
	j, e, err := s.findJob(tx, id)
	if err != nil || j.Name == "" {
		return err
	}
	co, err := s.store.Companies().Get(tx, tx.Company)
	switch _, enabled := e.findJobSpec(j.Name); {
	case err != nil:
		return err
	case j.Status == JobRunning:
		return s.endAttempt(tx, e, j, fmt.Errorf("the node that ran the job %s reported no result within the lease of %v", j.Name, jobLease), true)
	case !enabled || co.Status != company.Active:
		return s.planJob(tx, e, j, tx.Now)
	case !j.isUnfinished():
		j.ScheduledAt, j.Attempts, j.Error = j.NextAt, 0, ""
	}
	j.Status, j.Attempts, j.UpdatedAt = JobRunning, j.Attempts+1, tx.Now
	tx.AfterCommit(func() { s.currentPool().spawn(func(ctx context.Context) { s.runJob(ctx, e, j) }) })
	return s.saveJob(tx, j, tx.Now.Add(jobLease))
}

// spawn runs f, which the engine's stop interrupts and waits for. pool may be nil.
func (pool *workerPool) spawn(f func(context.Context)) {
	if pool == nil {
		return
	}
	pool.mu.Lock()
	defer pool.mu.Unlock()
	if pool.ctx.Err() == nil {
		pool.workers.Go(func() { f(pool.ctx) })
	}
}

// runJob sends a claimed firing, and stores the outcome.
func (s *Service) runJob(ctx context.Context, e Enablement, claimed Job) {
	w, failure := s.getReadyWorker(ctx, e)
	if failure == nil {
		left := jobTimeout - s.k.Now().Sub(claimed.UpdatedAt)
		stop := s.k.Clock.AfterFunc(left, func() { w.end(fmt.Errorf("its job %s took over %v", claimed.Name, jobTimeout)) })
		failure = w.call(context.WithoutCancel(ctx), 0, sdk.MethodJob, claimed.firing(), nil)
		stop()
	}
	unanswered := failure != nil && (w == nil || w.ctx.Err() != nil)
	ctx, cancel := context.WithTimeout(core.WithActor(context.WithoutCancel(ctx), core.System()), jobBackoff)
	defer cancel()
	err := s.k.Update(ctx, e.CompanyID, kernel.AccessOwner, func(tx *kernel.Tx) error {
		j, e, err := s.findJob(tx, claimed.ID)
		if err != nil || j.Status != JobRunning || j.Attempts != claimed.Attempts || !j.ScheduledAt.Equal(claimed.ScheduledAt) {
			return err
		}
		return s.endAttempt(tx, e, j, failure, unanswered)
	})
	if err != nil { // the firing is sent again when its lease ends
		s.k.Log.Error("a job's outcome was not stored", "plugin", e.Name, "job", claimed.Name, "company", e.CompanyID, "err", err)
	}
}

// endAttempt records how an attempt ended, and plans what follows.
func (s *Service) endAttempt(tx *kernel.Tx, e Enablement, j Job, failure error, unanswered bool) error {
	_, enabled := e.findJobSpec(j.Name)
	j.Status, j.Error = JobSucceeded, ""
	if failure != nil {
		j.Status, j.Error = JobFailed, failure.Error()
	}
	if unanswered && enabled && j.Attempts < maxJobAttempts {
		j.Status = JobRetrying
	}
	tx.AppendAuditEvent("plugin.job_"+string(j.Status), Enablement{Name: j.Plugin}.entity(),
		kernel.Attrs{"job": j.Name, "firingId": j.firing().ID, "attempt": j.Attempts, "error": j.Error})
	switch {
	case j.Status == JobRetrying:
		return s.saveJob(tx, j, tx.Now.Add(backoff.Delay(jobBackoff, time.Hour, j.Attempts-1)))
	case unanswered:
		return s.planJob(tx, e, j, tx.Now.Add(jobBackoff))
	}
	return s.planJob(tx, e, j, tx.Now)
}
