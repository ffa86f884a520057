//go:build unix

package scheduler

import (
	"fmt"
	"os"
	"syscall"
)

// recordInode writes a file's inode number into it.
func recordInode(path string) error {
	inode, err := readInode(path)
	if err != nil {
		return err
	}
	return os.WriteFile(path, []byte(inode), 0o600)
}

// isCopiedFile reports whether a file records an inode number other than its own.
func isCopiedFile(path string) (bool, error) {
	recorded, err := os.ReadFile(path)
	if err != nil {
		return false, err
	}
	inode, err := readInode(path)
	return len(recorded) > 0 && string(recorded) != inode, err
}

// readInode omits the device number, which can change when a volume is mounted again.
func readInode(path string) (string, error) {
	var stat syscall.Stat_t
	err := syscall.Stat(path, &stat)
	return fmt.Sprint(stat.Ino), err
}
