package sandbox

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"
	"time"

	"github.com/paperclip/paperclip/internal/relpath"
)

// paths is a set of clean, absolute paths.
type paths []string

// containPath reports whether path is within one of ps.
func (ps paths) containPath(path string) bool {
	return slices.ContainsFunc(ps, func(dir string) bool { return relpath.Within(dir, path) })
}

// filterWithin returns those of ps that are within dir.
func (ps paths) filterWithin(dir string) (found paths) {
	for _, path := range ps {
		if relpath.Within(dir, path) {
			found = append(found, path)
		}
	}
	return found
}

// resolveLinks resolves the symbolic links in an absolute path, which need not exist. It also
// returns the paths of the links that it followed.
func resolveLinks(path string) (actual string, links paths) {
	const maxLinks = 40 // as in the kernel
	for actual = "/"; path != ""; {
		var name string
		name, path, _ = strings.Cut(path, "/")
		next := filepath.Join(actual, name)
		target, err := os.Readlink(next)
		if err != nil || len(links) == maxLinks {
			actual = next
			continue
		}
		links, path = append(links, next), target+"/"+path
		if filepath.IsAbs(target) {
			actual = "/"
		}
	}
	return actual, links
}

func realPath(path string) string {
	actual, _ := resolveLinks(path)
	return actual
}

func exists(dir, name string) bool {
	_, err := os.Lstat(filepath.Join(dir, name))
	return err == nil
}

// isOwnedByUser reports whether the engine's user may be the owner of a file or link.
func isOwnedByUser(path string) bool {
	var stat syscall.Stat_t
	return syscall.Lstat(path, &stat) != nil || int(stat.Uid) == os.Geteuid()
}

// cacheTTL is how long a scan of the host's files is cached.
const cacheTTL = 10 * time.Second

// ttlCache caches scan results for [cacheTTL]. Callers must not change what it returns.
type ttlCache[K comparable, V any] struct {
	mu    sync.Mutex
	since time.Time
	found map[K]V
}

func (m *ttlCache[K, V]) get(key K, scan func() V) V {
	m.mu.Lock()
	defer m.mu.Unlock()
	if time.Since(m.since) > cacheTTL {
		m.since, m.found = time.Now(), map[K]V{}
	}
	if _, ok := m.found[key]; !ok {
		m.found[key] = scan()
	}
	return m.found[key]
}
