package pack_test

import (
	"archive/tar"
	"archive/zip"
	"bytes"
	"compress/gzip"
	"errors"
	"io/fs"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/paperclip/paperclip/company/pack"
	"github.com/paperclip/paperclip/core"
)

// buildArchives returns a zip and a tar.gz of a package in a directory, with one more entry.
func buildArchives(t *testing.T, name string, mode fs.FileMode, content string) [2][]byte {
	var zipped, tarred bytes.Buffer
	z, gz := zip.NewWriter(&zipped), gzip.NewWriter(&tarred)
	tw := tar.NewWriter(gz)
	add := func(name string, mode fs.FileMode, content string) error {
		zh, th := &zip.FileHeader{Name: name, Method: zip.Deflate}, &tar.Header{Name: name, Mode: int64(mode.Perm()), Size: int64(len(content))}
		zh.SetMode(mode)
		if mode&fs.ModeSymlink != 0 {
			th.Typeflag, th.Linkname = tar.TypeLink, "acme/COMPANY.md"
		}
		w, err := z.CreateHeader(zh)
		if err := errors.Join(err, tw.WriteHeader(th)); err != nil {
			return err
		}
		_, err = w.Write([]byte(content))
		_, other := tw.Write([]byte(content))
		return errors.Join(err, other)
	}
	if err := errors.Join(add("acme/COMPANY.md", 0o644, "x"), add(name, mode, content), z.Close(), tw.Close(), gz.Close()); err != nil {
		t.Fatal(err)
	}
	return [2][]byte{zipped.Bytes(), tarred.Bytes()}
}

func TestArchives(t *testing.T) {
	for _, data := range buildArchives(t, "./acme/run.sh", 0o755, "#!/bin/sh") {
		files, err := pack.ReadArchive(bytes.NewReader(data))
		if err != nil || len(files) != 2 || files["run.sh"] != (pack.File{Content: "#!/bin/sh", Executable: true}) {
			t.Errorf("got %v, %v", files, err)
		}
		if _, err := pack.ReadArchive(bytes.NewReader(data[:len(data)-5])); !errors.Is(err, core.ErrInvalid) {
			t.Errorf("a cut archive gave %v", err)
		}
	}
	for expected, pair := range map[string][2][]byte{
		"no . or ..":    buildArchives(t, "acme/../../x", 0o644, ""),
		"relative":      buildArchives(t, "/x", 0o644, ""),
		"link":          buildArchives(t, "acme/x", fs.ModeSymlink, ""),
		"twice":         buildArchives(t, "acme/COMPANY.md", 0o644, ""),
		"same file":     buildArchives(t, "acme/company.md", 0o644, ""),
		"2 packages":    buildArchives(t, "other/COMPANY.md", 0o644, ""),
		"at most 8 MiB": buildArchives(t, "acme/x", 0o644, strings.Repeat("0", pack.MaxFileSize+1)),
	} {
		for _, data := range pair {
			if _, err := pack.ReadArchive(bytes.NewReader(data)); !errors.Is(err, core.ErrInvalid) || !strings.Contains(err.Error(), expected) {
				t.Errorf("got %v, want %q", err, expected)
			}
		}
	}
}

func TestSymlinksAreAllowedOnlyInIgnoredDirectories(t *testing.T) {
	link := &fstest.MapFile{Mode: fs.ModeSymlink, Data: []byte("COMPANY.md")}
	folder := fstest.MapFS{"COMPANY.md": {}, ".claude/skills": link, ".env": {}}
	if files, err := pack.ReadFS(folder); err != nil || len(files) != 1 {
		t.Errorf("got %v, %v", files, err)
	}
	folder["README.md"] = link
	if _, err := pack.ReadFS(folder); !errors.Is(err, core.ErrInvalid) {
		t.Errorf("a link gave %v", err)
	}
}
