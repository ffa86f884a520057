package scheduler

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"github.com/gofrs/flock"

	"github.com/paperclip/paperclip/core"
	"github.com/paperclip/paperclip/heartbeat"
)

// nodeState is what a node's file in the data directory proves. A node locks that file
// while it lives. The file holds its own inode number, which a copy does not share.
type nodeState int

const (
	nodeUnknown nodeState = iota // there is no file, or it cannot be read
	nodeAlive
	nodeExited
	nodeCopied // the file is a copy, so the node used another data directory
)

// nodeFile is the file that a node locks while it lives, or "" without a data directory.
func (s *Scheduler) nodeFile(id heartbeat.NodeID) string {
	if s.deps.NodeDir == "" {
		return ""
	}
	return filepath.Join(s.deps.NodeDir, id.String())
}

func (s *Scheduler) probeNodeFile(id heartbeat.NodeID) nodeState {
	path := s.nodeFile(id)
	if path == "" {
		return nodeUnknown
	}
	lock := flock.New(path, flock.SetFlag(os.O_RDONLY))
	defer func() { _ = lock.Close() }() // nothing was written
	unlocked, err := lock.TryRLock()
	if err != nil {
		return nodeUnknown
	}
	if !unlocked {
		return nodeAlive
	}
	copied, err := isCopiedFile(path)
	switch {
	case err != nil:
		return nodeUnknown
	case copied:
		return nodeCopied
	default:
		return nodeExited
	}
}

// lockOwnFile shows other nodes on the data directory that this one lives, and removes
// copied files and those of nodes that have exited without leaving runs.
func (n *node) lockOwnFile(withRuns []heartbeat.NodeID) error {
	dir := n.scheduler.deps.NodeDir
	if dir == "" {
		return nil
	}
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return err
	}
	entries, err := os.ReadDir(dir)
	if err != nil {
		return err
	}
	for _, entry := range entries {
		id, err := core.ParseID[heartbeat.NodeID](entry.Name())
		if err != nil {
			continue
		}
		state := n.scheduler.probeNodeFile(id)
		if state == nodeCopied || state == nodeExited && !slices.Contains(withRuns, id) {
			_ = os.Remove(n.scheduler.nodeFile(id)) // best-effort cleanup
		}
	}
	n.fileLock = flock.New(n.scheduler.nodeFile(n.id))
	if err := n.fileLock.Lock(); err != nil {
		return err
	}
	return recordInode(n.fileLock.Path())
}

func (n *node) unlockOwnFile(keepFile bool) error {
	if n.fileLock == nil {
		return nil
	}
	closeErr := n.fileLock.Close()
	if keepFile {
		return closeErr
	}
	removeErr := os.Remove(n.scheduler.nodeFile(n.id))
	if errors.Is(removeErr, fs.ErrNotExist) {
		return closeErr
	}
	return errors.Join(closeErr, removeErr)
}
