package kernel

import (
	"fmt"
	"time"

	"github.com/paperclip/paperclip/core"
)

// TaskScheduled is emitted when a task is scheduled for DueAt.
type TaskScheduled struct{ DueAt time.Time }

const (
	// maxTasksPerTransaction bounds how long running due tasks holds a company's lock.
	maxTasksPerTransaction = 200
	// taskRetryDelay is the delay before a task whose handler returned a domain error runs again.
	taskRetryDelay = 10 * time.Minute
)

// RegisterTaskHandler sets the handler for a kind of scheduled task. It runs as the system, and
// must cope with a subject that has changed or gone.
func RegisterTaskHandler[K core.Key](k *Kernel, kind string, handle func(tx *Tx, subject K) error) {
	k.taskHandlers[kind] = func(tx *Tx, subject core.ID[core.ScheduledTask]) error { return handle(tx, K(subject)) }
}

func getTaskID[K core.Key](kind string, subject K) core.ID[core.ScheduledTask] {
	return core.DeriveID[core.ID[core.ScheduledTask]](subject, "alarm", kind)
}

// ScheduleTask schedules subject's single task of a kind for the time at. The zero time cancels it.
func ScheduleTask[K core.Key](tx *Tx, kind string, subject K, at time.Time) error {
	id, tasks := getTaskID(kind, subject), tx.kernel.store.Alarms()
	if at.IsZero() {
		tasks.Delete(tx, id)
		return nil
	}
	tasks.Put(tx, core.ScheduledTask{Record: RecordWithID(tx, id), Kind: kind, Subject: core.ID[core.ScheduledTask](subject), DueAt: at})
	return tx.Emit(TaskScheduled{at})
}

// RunDueTasks runs the due tasks of tx's company, at most maxTasksPerTransaction of them.
func (k *Kernel) RunDueTasks(tx *Tx) error {
	due, err := k.store.Alarms().List(tx, core.ScheduledTaskQuery{DueBy: tx.Now, Limit: maxTasksPerTransaction})
	if err != nil {
		return err
	}
	for _, a := range due {
		if a, _, err = Find(tx, k.store.Alarms(), a.ID); err != nil {
			return err
		}
		if a.DueAt.IsZero() || a.DueAt.After(tx.Now) { // an earlier handler has changed it
			continue
		}
		k.store.Alarms().Delete(tx, a.ID)
		err := k.Update(tx, tx.Company, AccessOwner, func(tx *Tx) error {
			if handle := k.taskHandlers[a.Kind]; handle != nil {
				return handle(tx, a.Subject)
			}
			return core.Errorf(core.ErrNotFound, "this release has no handler for scheduled tasks of kind %q", a.Kind)
		})
		if core.IsRefusal(err) {
			k.Log.Error("a scheduled task failed", "kind", a.Kind, "subject", a.Subject, "err", err)
			err = ScheduleTask(tx, a.Kind, a.Subject, tx.Now.Add(taskRetryDelay))
		}
		if err != nil {
			return fmt.Errorf("scheduled task %q: %w", a.Kind, err)
		}
	}
	if len(due) == maxTasksPerTransaction {
		return tx.Emit(TaskScheduled{tx.Now})
	}
	return nil
}
