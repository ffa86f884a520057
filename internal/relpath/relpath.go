// Package relpath checks that paths stay inside a directory.
package relpath

import (
	"fmt"
	"io/fs"
	"path"
	"path/filepath"
	"regexp"
	"strings"

	"golang.org/x/text/unicode/norm"
)

// Max bounds a path, in bytes.
const Max = 200

var (
	forbidden = regexp.MustCompile(`[\\<>:"|?*\pC\p{Zl}\p{Zp}]|[. ](/|$)`)
	reserved  = regexp.MustCompile(`(?i)(^|/)((con|prn|aux|nul|conin\$|conout\$|(com|lpt)[0-9¹²³]) *(\.[^/]*)?|\.git)(/|$)`)
)

// Within reports whether name is dir or lies in it, by their text: it follows no link.
func Within(dir, name string) bool {
	rel, err := filepath.Rel(dir, name)
	return err == nil && filepath.IsLocal(rel)
}

// Check returns an error unless the paths stay inside a directory, and name different files
// even on a disk that ignores letter case and Unicode normalization.
func Check(paths ...string) error {
	type entry struct {
		path   string
		folder bool
	}
	seen := make(map[string]entry, len(paths))
	for _, p := range paths {
		switch {
		case len(p) > Max:
			return fmt.Errorf("%.40q must be at most %d bytes long", p, Max)
		case !fs.ValidPath(p) || p == ".":
			return fmt.Errorf("%q must be a relative path with forward slashes and no . or .. in it", p)
		case forbidden.MatchString(p):
			return fmt.Errorf(`%q must have no control character, none of \<>:"|?* and no name that ends in a dot or a space`, p)
		case reserved.MatchString(p):
			return fmt.Errorf("%q has a name that Windows or git reserves", p)
		}
		for e := (entry{p, false}); e.path != "."; e = (entry{path.Dir(e.path), true}) {
			key := strings.ToLower(strings.ToUpper(norm.NFC.String(e.path)))
			if other, ok := seen[key]; ok && (other != e || !e.folder) {
				return fmt.Errorf("%q and %q would be the same file on some disks", other.path, e.path)
			}
			seen[key] = e
		}
	}
	return nil
}
