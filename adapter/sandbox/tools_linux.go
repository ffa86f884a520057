package sandbox

import (
	"cmp"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"syscall"

	"github.com/paperclip/paperclip/internal/relpath"
)

var (
	// prefixParts is what programs need of the directory above their bin: the usual layout, and
	// those of virtual environments, pyenv and similar tools, conda and the JDK. Listing them
	// excludes the credentials and projects that are often next to them.
	prefixParts = strings.Fields(`bin sbin lib lib32 lib64 libexec include share
		pyvenv.cfg shims versions version installs plugins pyenv.d rbenv.d conda-meta ssl/cacert.pem ssl/cert.pem ssl/openssl.cnf
		jmods release conf/security conf/logging.properties conf/net.properties`)
	// packageParts is what a Node program needs of its package.
	packageParts = strings.Fields("package.json node_modules bin dist lib")
	// installTree matches the start of a path that an installer has filled.
	installTree = regexp.MustCompile(`^(.*?/(?:node_modules|\.pnpm|Cellar|\.local/share/[^/]+/versions/[^/]+))/`)
	shebang     = regexp.MustCompile(`^#![ \t]*(/\S+)`)

	pathCache ttlCache[pathEntry, *toolSearch]
)

// pathEntry is a directory of programs, as it was at some time.
type pathEntry struct {
	dir, home string
	changed   int64
}

// toolSearch finds what programs need beyond the system.
type toolSearch struct {
	home string
	// skip holds files that are not trusted.
	skip paths
	// trusted are the links and programs that led to what was found.
	trusted, found paths
}

func isBin(dir string) bool {
	return slices.Contains([]string{"bin", "sbin", "shims", ".bin"}, filepath.Base(dir))
}

// addPathDir adds a directory of programs, and what they need.
func (s *toolSearch) addPathDir(dir string) {
	info, err := os.Stat(dir)
	if err != nil {
		return
	}
	scan := func(skip paths) *toolSearch {
		s := &toolSearch{home: s.home, skip: skip}
		s.add(dir)
		s.addInstallation(dir)
		entries, _ := os.ReadDir(dir)
		for _, entry := range entries {
			if entry.Type() == fs.ModeSymlink || !isSystem(dir) {
				s.addProgram(filepath.Join(dir, entry.Name()), 0)
			}
		}
		if exists(dir, "rustup") { // which runs the compilers from elsewhere
			s.addParts(realPath(cmp.Or(os.Getenv("RUSTUP_HOME"), filepath.Join(s.home, ".rustup"))), []string{"toolchains", "settings.toml"})
		}
		return s
	}
	result := pathCache.get(pathEntry{dir, s.home, info.ModTime().UnixNano()}, func() *toolSearch { return scan(nil) })
	if slices.ContainsFunc(result.trusted, s.skip.containPath) {
		result = scan(s.skip)
	}
	s.found = append(s.found, result.found...)
}

// isSharedDir reports whether dir holds the files of many programs, or the user's own.
func (s *toolSearch) isSharedDir(dir string) bool {
	for _, name := range []string{".local/share", ".local/state", ".config", ".cache"} {
		if relpath.Within(dir, filepath.Join(s.home, name)) {
			return true
		}
	}
	info, err := os.Stat(dir)
	return err == nil && info.Mode()&fs.ModeSticky != 0
}

func (s *toolSearch) add(path string) {
	if !isSystem(path) && !s.found.containPath(path) && !s.isSharedDir(path) {
		s.found = append(s.found, path)
	}
}

func (s *toolSearch) addParts(dir string, parts []string) {
	for _, part := range parts {
		if !s.found.containPath(filepath.Join(dir, part)) && exists(dir, part) {
			s.add(filepath.Join(dir, part))
		}
	}
}

// addProgram adds an executable file, its installation and its interpreter.
func (s *toolSearch) addProgram(path string, depth int) {
	const maxInterpreters = 4 // as in the kernel
	actual, links := resolveLinks(path)
	if depth > maxInterpreters || slices.ContainsFunc(append(links, actual), s.skip.containPath) {
		return
	}
	for _, link := range links { // a virtual environment's python is a link out of it
		if prefix := filepath.Dir(filepath.Dir(link)); !isSystem(link) && exists(prefix, "pyvenv.cfg") {
			s.addParts(prefix, prefixParts)
		}
	}
	s.trusted = append(s.trusted, slices.DeleteFunc(append(links, actual), isSystem)...)
	if isSystem(actual) {
		return
	}
	if info, err := os.Stat(actual); err != nil || !info.Mode().IsRegular() || info.Mode()&0o111 == 0 {
		return
	}
	s.addInstallation(filepath.Dir(actual))
	if slices.Contains([]string{".js", ".mjs", ".cjs"}, filepath.Ext(actual)) {
		for _, dir := range []string{filepath.Dir(actual), filepath.Dir(filepath.Dir(actual))} {
			if !s.isSharedDir(dir) && exists(dir, "package.json") {
				s.addParts(dir, packageParts)
			}
		}
	}
	s.add(actual)
	if match := shebang.FindSubmatch(readFileHeader(actual)); match != nil {
		s.addProgram(string(match[1]), depth+1)
	}
}

// addInstallation adds what belongs with the programs in dir, if its layout is a known one.
func (s *toolSearch) addInstallation(dir string) {
	prefix := filepath.Dir(dir)
	switch tree := installTree.FindStringSubmatch(dir + "/"); {
	case isSystem(dir):
	case tree != nil:
		s.add(tree[1])
	case strings.HasPrefix(dir, "/opt/") && !isOwnedByUser(dir): // a vendor's, so its modes guard any secret
		s.add(strings.Join(strings.SplitN(dir+"/", "/", 4)[:3], "/"))
	case !isBin(dir):
	case s.isSharedDir(prefix):
		s.add(dir)
	case exists(prefix, "pkg/tool") && exists(prefix, "src/runtime"): // Go
		s.add(prefix)
	default:
		s.addParts(prefix, prefixParts)
	}
}

// readFileHeader returns as much of a file as the kernel reads to find its interpreter.
func readFileHeader(path string) []byte {
	f, err := os.OpenFile(path, os.O_RDONLY|syscall.O_NONBLOCK, 0)
	if err != nil {
		return nil
	}
	defer func() { _ = f.Close() }()
	buf := make([]byte, 256)
	n, _ := f.Read(buf)
	return buf[:n]
}
