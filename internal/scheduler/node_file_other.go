//go:build !unix

package scheduler

// recordInode writes nothing: here a lock also forbids writes to the file.
func recordInode(string) error { return nil }

func isCopiedFile(string) (bool, error) { return false, nil }
