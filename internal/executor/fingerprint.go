package executor

import (
	"encoding/binary"
	"hash/fnv"
	"io/fs"
	"path/filepath"
)

// maxFingerprinted bounds the entries of a workspace that are looked at.
const maxFingerprinted = 100_000

// fingerprintDir sums up the names, sizes and times of a directory's files, apart from
// version control's and installed packages.
func fingerprintDir(dir string) uint64 {
	sum, seen := fnv.New64a(), 0
	_ = filepath.WalkDir(dir+string(filepath.Separator), func(path string, entry fs.DirEntry, err error) error { // what cannot be read does not count
		seen++
		switch {
		case seen > maxFingerprinted:
			return fs.SkipAll
		case err != nil:
		case entry.IsDir() && (entry.Name() == ".git" || entry.Name() == "node_modules"):
			return fs.SkipDir
		case !entry.IsDir():
			if info, err := entry.Info(); err == nil {
				record := binary.AppendVarint(binary.AppendVarint([]byte(path), info.Size()), info.ModTime().UnixNano())
				sum.Write(record)
			}
		}
		return nil //nolint:nilerr // the walk goes on
	})
	return sum.Sum64()
}
