package issue

import "time"

// RunCounters counts the runs that an issue has had, for the limits that stop loops. The
// scheduler keeps it.
type RunCounters struct {
	// Reruns are the runs that the engine started by itself, and Runs all runs, since the last progress.
	Reruns int `json:"rerunsWithoutProgress"`
	Runs   int `json:"runsWithoutProgress"`
	// Unattended are the runs since a person's last input.
	Unattended int `json:"runsWithoutPerson"`
	// ManagerAsked says that an escalation has gone to a manager since the last progress,
	// so that the next goes to the board.
	ManagerAsked bool `json:"managerAsked"`
	// ActiveAt is when an agent that holds the checkout without a run last acted.
	ActiveAt time.Time `json:"activeAt,omitzero"`
}

// Escalation says whom an issue waits for, because the engine has stopped running it by itself.
type Escalation string

// The escalations. The zero one means none.
const (
	ToManager Escalation = "manager"
	ToBoard   Escalation = "board"
)
