package pack

import (
	"archive/tar"
	"archive/zip"
	"bytes"
	"compress/gzip"
	"errors"
	"io"
	"io/fs"
	"os"
	"strings"
)

// Open reads a package from a directory, or from a zip or tar.gz archive.
func Open(name string) (_ Files, err error) {
	f, err := os.Open(name) //nolint:gosec // the caller's own path
	if err != nil {
		return nil, err
	}
	defer func() { err = errors.Join(err, f.Close()) }()
	if info, err := f.Stat(); err == nil && info.IsDir() {
		return ReadFS(os.DirFS(name))
	}
	return ReadArchive(f)
}

// reader collects files within the limits.
type reader struct {
	sizeCounter
	files Files
}

func (r *reader) readFile(name string, info fs.FileInfo, open func() (io.ReadCloser, error)) error {
	switch _, duplicate := r.files[name]; {
	case info.IsDir() || isIgnored(cleanPath(name)):
		return nil
	case duplicate:
		return errInvalidPackage("%.200q is in the package twice", name)
	case !info.Mode().IsRegular():
		return errInvalidPackage("%.200q is a link or a special file; put a copy in its place", name)
	}
	if err := r.add(name, info.Size()); err != nil {
		return err
	}
	src, err := open()
	if err != nil {
		return errInvalidPackage("%.200q cannot be read: %v", name, err)
	}
	var content strings.Builder
	_, err = io.CopyN(&content, src, info.Size()+1)
	if closing := src.Close(); !errors.Is(err, io.EOF) || closing != nil {
		return errInvalidPackage("%.200q is damaged, or changed while it was read", name)
	}
	// Some disks call every file executable, so only a program counts as one.
	program := strings.HasPrefix(content.String(), "#!") || strings.HasPrefix(content.String(), "\x7fELF") || strings.HasSuffix(name, ".sh")
	r.files[name] = File{content.String(), program && info.Mode()&0o100 != 0}
	return nil
}

// ReadFS reads the package at the root of fsys, or in its only directory. Links are rejected. What
// tools keep for themselves, such as .git and .env, is left out.
func ReadFS(fsys fs.FS) (Files, error) {
	r := reader{files: Files{}}
	err := fs.WalkDir(fsys, ".", func(name string, d fs.DirEntry, err error) error {
		if err != nil {
			return err
		}
		if d.IsDir() && isIgnored(name) {
			return fs.SkipDir
		}
		info, err := d.Info()
		if err != nil {
			return err
		}
		return r.readFile(name, info, func() (io.ReadCloser, error) { return fsys.Open(name) })
	})
	if err != nil {
		return nil, err
	}
	return r.files.trimRoot()
}

// ReadArchive is [ReadFS] for a zip or tar.gz archive.
func ReadArchive(archive io.Reader) (Files, error) {
	data, err := io.ReadAll(io.LimitReader(archive, MaxSize+1))
	r := reader{files: Files{}}
	switch {
	case err != nil:
	case len(data) > MaxSize:
		err = errInvalidPackage("an archive may have at most %d MiB", MaxSize>>20)
	case bytes.HasPrefix(data, []byte("PK")):
		err = r.unzip(data)
	default:
		err = r.untar(data)
	}
	if err != nil {
		return nil, err
	}
	return r.files.trimRoot()
}

func (r *reader) unzip(data []byte) error {
	z, err := zip.NewReader(bytes.NewReader(data), int64(len(data)))
	if err != nil {
		return errInvalidPackage("the zip archive is damaged: %v", err)
	}
	for _, f := range z.File {
		if err := r.readFile(f.Name, f.FileInfo(), f.Open); err != nil {
			return err
		}
	}
	return nil
}

func (r *reader) untar(data []byte) error {
	z, err := gzip.NewReader(bytes.NewReader(data))
	if err != nil {
		return errInvalidPackage("a package must be a directory, or a zip or tar.gz archive")
	}
	unpacked := io.LimitReader(z, 2*MaxSize) // bounds headers and ignored files too
	for t := tar.NewReader(unpacked); ; {
		h, err := t.Next()
		if errors.Is(err, io.EOF) {
			if _, err = io.Copy(io.Discard, unpacked); err == nil { // to reach the checksum
				if _, err = z.Read(make([]byte, 1)); errors.Is(err, io.EOF) {
					return nil
				}
			}
		}
		switch {
		case err != nil || h == nil:
			return errInvalidPackage("the tar.gz archive is damaged, or unpacks to over %d MiB", 2*MaxSize>>20)
		case h.Typeflag == tar.TypeXGlobalHeader:
			continue
		case h.Typeflag == tar.TypeLink:
			h.Typeflag = tar.TypeSymlink // which has a mode that says so
		}
		if err := r.readFile(h.Name, h.FileInfo(), func() (io.ReadCloser, error) { return io.NopCloser(t), nil }); err != nil {
			return err
		}
	}
}
