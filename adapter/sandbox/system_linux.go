package sandbox

import (
	"io/fs"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/paperclip/paperclip/internal/relpath"
)

var (
	// softwareDirs is where the system keeps programs. Where some are links, they lead to the others.
	softwareDirs = paths{"/usr", "/bin", "/sbin", "/lib", "/lib32", "/lib64", "/libx32", "/nix/store", "/gnu/store", "/snap"}
	// settingsDirs are searched for secrets.
	settingsDirs = paths{"/etc", "/usr/local/etc"}
	// applicationDirs are excluded from the system directories that contain them.
	applicationDirs = paths{"/usr/src", "/usr/local/src", "/usr/local/var"}

	// systemPaths is what every process gets in addition to softwareDirs and settingsDirs. In
	// /proc, Landlock itself protects the memory, environment and files of processes outside
	// the sandbox.
	systemPaths = map[rights][]string{
		rightsRead: strings.Fields(`/proc /sys/devices/system /sys/fs/cgroup /sys/kernel/mm
			/var/lib/ca-certificates /var/cache/fontconfig /run/resolvconf`),
		rightsRead | rightsConnect: strings.Fields(`/run/systemd/resolve /run/systemd/userdb /run/nscd /var/lib/sss/pipes/nss`),
		rightsDevice:               strings.Fields(`/dev/null /dev/zero /dev/full /dev/random /dev/urandom /dev/tty /dev/ptmx /dev/pts`),
	}

	// certificateVariables name the host's own certificate authorities.
	certificateVariables = strings.Fields("SSL_CERT_FILE SSL_CERT_DIR NODE_EXTRA_CA_CERTS REQUESTS_CA_BUNDLE CURL_CA_BUNDLE GIT_SSL_CAINFO")

	// knownSecret matches what is secret whatever its mode, which an agent of root's can change.
	knownSecret = regexp.MustCompile(`^/etc/(g?shadow-?|security/opasswd|krb5\.keytab|ssh/ssh_host_.*_key|(ssl|pki/tls)/private)$`)

	secretsCache ttlCache[struct{}, paths]
)

// allowSystem allows the system files that any program needs.
func (p *policy) allowSystem() error {
	excluded := slices.Concat(p.hidden, applicationDirs, secretsCache.get(struct{}{}, findSecrets))
	if isSystem(p.home) && !slices.Contains([]string{"/bin", "/sbin", "/usr/sbin"}, p.home) { // which some service accounts have
		excluded = append(excluded, p.home)
	}
	for _, path := range slices.Concat(softwareDirs, paths{"/etc", realPath("/etc/resolv.conf")}) {
		if err := p.rules.addRuleExcluding(path, rightsRead, excluded); err != nil {
			return err
		}
	}
	for _, dir := range []string{"/etc", "/usr"} { // the names of the system's secrets are none
		if len(p.hidden.filterWithin(dir)) == 0 && !relpath.Within(dir, p.home) {
			if err := filterResourceError(p.rules.addRule(dir, rightsList)); err != nil {
				return err
			}
		}
	}
	for allowed, all := range systemPaths {
		for _, path := range all {
			if err := p.rules.addRuleExcluding(path, allowed, p.hidden); err != nil {
				return err
			}
		}
	}
	return nil
}

// isSystem reports whether [policy.system] decides access to path.
func isSystem(path string) bool {
	return (softwareDirs.containPath(path) || settingsDirs.containPath(path)) && !applicationDirs.containPath(path)
}

// findSecrets returns the settings that the engine's user may read and others may not.
func findSecrets() (found paths) {
	for _, dir := range settingsDirs {
		_ = filepath.WalkDir(dir, func(path string, entry fs.DirEntry, _ error) error {
			if entry == nil || entry.Type() == fs.ModeSymlink {
				return nil
			}
			public, use := fs.FileMode(0o004), uint32(unix.R_OK)
			if entry.IsDir() {
				public, use = 0o005, unix.X_OK
			}
			if info, _ := entry.Info(); info == nil || info.Mode()&public == public && !knownSecret.MatchString(path) {
				return nil
			}
			if unix.Access(path, use) == nil {
				found = append(found, path)
			}
			if entry.IsDir() {
				return fs.SkipDir
			}
			return nil
		})
	}
	return found
}
