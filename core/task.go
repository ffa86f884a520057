package core

import (
	"time"
)

// ScheduledTask is a stored timer. It fires once, on the first node that handles it.
type ScheduledTask struct {
	Record[ID[ScheduledTask]]
	Kind    string
	Subject ID[ScheduledTask]
	DueAt   time.Time
}

// ScheduledTaskQuery selects the scheduled tasks that are due, longest overdue first.
type ScheduledTaskQuery struct {
	Page[ID[ScheduledTask]]
	DueBy time.Time
}
