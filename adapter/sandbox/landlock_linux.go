package sandbox

import (
	"errors"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"unsafe"

	"golang.org/x/sys/unix"
)

// rights is a set of Landlock's rights to files.
type rights uint64

const (
	rightsList    rights = unix.LANDLOCK_ACCESS_FS_READ_DIR
	rightsConnect rights = unix.LANDLOCK_ACCESS_FS_RESOLVE_UNIX
	rightsRead           = rightsList | unix.LANDLOCK_ACCESS_FS_READ_FILE | unix.LANDLOCK_ACCESS_FS_EXECUTE
	rightsDevice         = rightsRead | unix.LANDLOCK_ACCESS_FS_WRITE_FILE | unix.LANDLOCK_ACCESS_FS_TRUNCATE | unix.LANDLOCK_ACCESS_FS_IOCTL_DEV
	rightsWrite          = ^rights(unix.LANDLOCK_ACCESS_FS_MAKE_CHAR | unix.LANDLOCK_ACCESS_FS_MAKE_BLOCK)
	// rightsFile are the rights that a file other than a directory can have.
	rightsFile = rightsDevice&^rightsList | rightsConnect
)

// landlockABI returns the kernel's version of Landlock.
var landlockABI = sync.OnceValues(func() (int, unix.Errno) {
	version, _, errno := unix.Syscall(unix.SYS_LANDLOCK_CREATE_RULESET, 0, 0, unix.LANDLOCK_CREATE_RULESET_VERSION)
	return int(version), errno
})

// ruleset denies all access that the kernel can restrict, except what its rules allow.
type ruleset struct {
	fd      uintptr
	handled rights
}

func newRuleset() (*ruleset, error) {
	version, errno := landlockABI()
	if errno != 0 {
		return nil, newUnavailableError("it needs Linux 5.13 or later with Landlock enabled (%v)", errno)
	}
	attr := unix.LandlockRulesetAttr{Handled_access_fs: unix.LANDLOCK_ACCESS_FS_REFER - 1}
	for since, right := range map[int]uint64{
		2: unix.LANDLOCK_ACCESS_FS_REFER, 3: unix.LANDLOCK_ACCESS_FS_TRUNCATE,
		5: unix.LANDLOCK_ACCESS_FS_IOCTL_DEV, 9: unix.LANDLOCK_ACCESS_FS_RESOLVE_UNIX,
	} {
		if version >= since {
			attr.Handled_access_fs |= right
		}
	}
	if version >= 6 {
		attr.Scoped = unix.LANDLOCK_SCOPE_SIGNAL | unix.LANDLOCK_SCOPE_ABSTRACT_UNIX_SOCKET
	}
	fd, _, errno := unix.Syscall(unix.SYS_LANDLOCK_CREATE_RULESET, uintptr(unsafe.Pointer(&attr)), unsafe.Sizeof(attr), 0)
	if errno != 0 {
		return nil, errno
	}
	return &ruleset{fd, rights(attr.Handled_access_fs)}, nil
}

func (r *ruleset) close() { _ = unix.Close(int(r.fd)) }

// addRule allows a file, or all that is in a directory. It follows no link, so it allows
// exactly the path that the caller checked.
func (r *ruleset) addRule(path string, allowed rights) error {
	fd, err := unix.Openat2(unix.AT_FDCWD, path, &unix.OpenHow{Flags: unix.O_PATH | unix.O_CLOEXEC, Resolve: unix.RESOLVE_NO_SYMLINKS})
	if err != nil {
		return err
	}
	defer func() { _ = unix.Close(fd) }()
	var stat unix.Stat_t
	if err := unix.Fstat(fd, &stat); err != nil {
		return err
	}
	if stat.Mode&unix.S_IFMT != unix.S_IFDIR {
		allowed &= rightsFile
	}
	attr := unix.LandlockPathBeneathAttr{Allowed_access: uint64(allowed & r.handled), Parent_fd: int32(fd)}
	if _, _, errno := unix.Syscall6(unix.SYS_LANDLOCK_ADD_RULE, r.fd, unix.LANDLOCK_RULE_PATH_BENEATH, uintptr(unsafe.Pointer(&attr)), 0, 0, 0); errno != 0 {
		return errno
	}
	return nil
}

// addRuleExcluding allows what exists of path, except the excluded paths. Landlock has no deny
// rules, so it allows their siblings. An error is a transient resource shortage.
func (r *ruleset) addRuleExcluding(path string, allowed rights, excluded paths) error {
	if excluded.containPath(path) {
		return nil
	}
	inside := excluded.filterWithin(path)
	if len(inside) == 0 {
		return filterResourceError(r.addRule(path, allowed))
	}
	entries, err := os.ReadDir(path)
	err = filterResourceError(err)
	if err == nil && !slices.ContainsFunc(inside, isDir) { // the right to list is inherited too
		err = filterResourceError(r.addRule(path, rightsList))
	}
	for i := 0; i < len(entries) && err == nil; i++ {
		err = r.addRuleExcluding(filepath.Join(path, entries[i].Name()), allowed, inside)
	}
	return err
}

func isDir(path string) bool {
	info, err := os.Lstat(path)
	return err == nil && info.IsDir()
}

// filterResourceError returns err if it is a shortage of descriptors or memory. It drops
// others, which mean that a path is absent, a link or inaccessible.
func filterResourceError(err error) error {
	if errors.Is(err, unix.EMFILE) || errors.Is(err, unix.ENFILE) || errors.Is(err, unix.ENOMEM) {
		return err
	}
	return nil
}

// enforce restricts this thread permanently.
func (r *ruleset) enforce() error {
	if _, _, errno := unix.Syscall(unix.SYS_LANDLOCK_RESTRICT_SELF, r.fd, 0, 0); errno != 0 {
		return errno
	}
	return nil
}
