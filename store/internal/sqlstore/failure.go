package sqlstore

// Failure is a kind of database error that the store acts on.
type Failure int

// The kinds of Failure.
const (
	OtherFailure Failure = iota
	// ConnectionDropped comes from a pooled connection that had died.
	ConnectionDropped
	// LockHeld means that another process holds a lock that the statement needs.
	LockHeld
	// SessionReadOnly may be true of one connection only, as after a failover.
	SessionReadOnly
	// StorageFailed is a full disk or an I/O error.
	StorageFailed
)
