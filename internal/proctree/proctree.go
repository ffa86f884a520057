// Package proctree starts a run's process and ends everything that descends from
// it, without touching anything else and without changing the host process.
//
// On Linux, a process belongs to a tree if it is in the leader's session, if its
// parent belongs, or if it has inherited one of the tree's three marks: the variable
// PAPERCLIP_PROCESS_TREE, a value of the unused RLIMIT_LOCKS, or an open file named
// after the tree. So it is found after setsid, a double fork and env -i together.
// Marks are random, because copies of a database start runs with the same ids.
//
// On macOS it belongs by session, by parent or by the variable. An orphan that has
// left the session and cleared its environment escapes.
//
// On both, a watchdog process, started with the first tree, kills the trees if the
// host dies. On Windows a tree is a job object, which also ends when the host does.
//
// This is cleanup, not a sandbox. A process escapes if it removes every mark on purpose,
// becomes a user whom the host may not signal, or is started on the agent's behalf by a service
// such as Docker, systemd or cron.
package proctree

// RunVariable is the environment variable that holds the run's id.
const RunVariable = "PAPERCLIP_RUN_ID"
