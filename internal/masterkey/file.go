package masterkey

import (
	"encoding/base64"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"strings"

	"github.com/paperclip/paperclip/internal/keyring"
)

// FileName is the name of the key file in a data directory.
const FileName = "master.key"

// Parse decodes the master key that the variable or file called source holds.
func Parse(source, encoded string) ([]byte, error) {
	key, err := base64.StdEncoding.DecodeString(strings.TrimSpace(encoded))
	if err != nil || len(key) != keyring.KeySize {
		return nil, fmt.Errorf("%s must be %d bytes in base64", source, keyring.KeySize)
	}
	return key, nil
}

// readFile returns the key in a file, or nil if the file does not exist.
func readFile(path string) ([]byte, error) {
	encoded, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	return Parse(path, string(encoded))
}

// stagedPath is where a new key waits until the store has committed its fingerprint, so
// that a crash at any point of a rotation leaves the store's key on disk.
func stagedPath(path, fingerprint string) string { return path + "." + fingerprint }

// ReadFile returns the key that the key file at path stands for in a store with the given
// fingerprint, which may be empty. That is the staged key after an interrupted rotation,
// and nil if there is no file. It changes nothing.
func ReadFile(path, fingerprint string) ([]byte, error) {
	staged, err := readFile(stagedPath(path, fingerprint))
	if staged != nil || err != nil {
		return staged, err
	}
	return readFile(path)
}

// promoteStagedFile makes the staged key with a fingerprint, if there is one, the key file.
func promoteStagedFile(path, fingerprint string) error {
	if _, err := os.Stat(stagedPath(path, fingerprint)); errors.Is(err, fs.ErrNotExist) {
		return nil // a read-only directory would fail the rename with another error
	}
	err := os.Rename(stagedPath(path, fingerprint), path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil // another process was first
	}
	return err
}

// createFile durably writes a private key file, whole or not at all, unless it exists.
func createFile(path string, key []byte) error {
	dir := filepath.Dir(path)
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return err
	}
	f, err := os.CreateTemp(dir, ".key")
	if err != nil {
		return err
	}
	defer func() { _ = os.Remove(f.Name()) }() // it is gone after a rename
	_, err = f.WriteString(base64.StdEncoding.EncodeToString(key) + "\n")
	if err := errors.Join(err, f.Sync(), f.Close()); err != nil {
		return err
	}
	if err := os.Link(f.Name(), path); err != nil && !errors.Is(err, fs.ErrExist) {
		return err
	}
	return syncDirectory(dir)
}

func syncDirectory(dir string) error {
	if runtime.GOOS == "windows" { // which cannot sync a directory
		return nil
	}
	f, err := os.Open(dir)
	if err != nil {
		return err
	}
	return errors.Join(f.Sync(), f.Close())
}
