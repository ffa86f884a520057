package login

import (
	"bytes"
	"errors"
	"os"
	"path/filepath"
	"syscall"
)

// source is the host's file. Its directory stays open, so that no link made later redirects it.
type source struct {
	path string
	dir  *os.Root
}

// openSource opens the directory of path, which has its links resolved.
func openSource(path string) (source, error) {
	dir, err := os.OpenRoot(filepath.Dir(path))
	return source{path, dir}, err
}

func (s source) close() { _ = s.dir.Close() }

func (s source) read() ([]byte, error) { return readFile(s.dir, filepath.Base(s.path)) }

func (s source) openForUpdate() (*os.File, error) {
	return s.dir.OpenFile(filepath.Base(s.path), os.O_RDWR|syscall.O_NONBLOCK, 0)
}

func (s source) isWritable() bool {
	f, err := s.openForUpdate()
	return err == nil && f.Close() == nil
}

// saveTokens copies tokens into the file, for each credential that can follow the file's own
// and for which accept is true. It returns their keys.
//
// It writes in place, which keeps the file's owner, mode, links and mounts, and cannot undo a
// rename by the user's own program.
func (s source) saveTokens(refreshed map[string]credential, accept func(key string, current credential) bool) (keys []string, err error) {
	f, err := s.openForUpdate()
	if err != nil {
		return nil, err
	}
	defer func() { err = errors.Join(err, f.Close()) }()
	before, err := readOpenFile(f)
	if err != nil {
		return nil, err
	}
	changes := edits{}
	for key, current := range parseCredentials(before) {
		if refreshed[key].canFollow(current) && accept(key, current) {
			changes.copyTokens(current, refreshed[key])
			keys = append(keys, key)
		}
	}
	after := changes.apply(before)
	if len(changes) == 0 || len(after) > maxFileSize {
		return nil, nil
	}
	// With the padding, the file is valid JSON before it is truncated too.
	padding := bytes.Repeat([]byte(" "), max(0, len(before)-len(after)))
	if _, err := f.WriteAt(append(after, padding...), 0); err != nil {
		return nil, err
	}
	if err := f.Truncate(int64(len(after))); err != nil {
		return keys, err
	}
	return keys, f.Sync()
}
