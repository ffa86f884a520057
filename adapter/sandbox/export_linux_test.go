package sandbox

import (
	"testing"

	"golang.org/x/sys/unix"
)

// ABI returns the kernel's version of Landlock.
func ABI() int {
	version, _ := landlockABI()
	return version
}

// StubABI overrides the kernel's Landlock version and error until the test ends.
func StubABI(t *testing.T, version int, errno unix.Errno) {
	actual := landlockABI
	landlockABI = func() (int, unix.Errno) { return version, errno }
	verified.Store(false)
	t.Cleanup(func() { landlockABI = actual })
}

// ResetCaches drops the cached scans of the host's files.
func ResetCaches() {
	pathCache, secretsCache = ttlCache[pathEntry, *toolSearch]{}, ttlCache[struct{}, paths]{}
}
