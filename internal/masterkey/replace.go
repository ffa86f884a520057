package masterkey

import (
	"context"
	"errors"
	"maps"

	"github.com/paperclip/paperclip/core"
	"github.com/paperclip/paperclip/internal/keyring"
)

// Rotate replaces c's master key by newKey, and returns the store under it. If c's key is in a
// file, newKey may be nil for a random one. If the store has newKey already, it only resumes.
func Rotate(ctx context.Context, c Config, newKey []byte) (*Store, error) {
	if newKey == nil && !c.usesFile() {
		return nil, core.Invalid("newKey", "is required unless the master key is in the data directory")
	}
	if newKey == nil {
		newKey = keyring.NewKey()
	}
	current, err := findCurrent(ctx, c.Store)
	if err != nil {
		return nil, err
	}
	if current.Fingerprint != keyring.Fingerprint(newKey) {
		old, err := Open(ctx, c)
		if err != nil {
			return nil, err
		}
		if err := c.replaceKeyring(ctx, old.number, newKey, old.dataKeys); err != nil {
			return nil, err
		}
	}
	if !c.usesFile() {
		c.Key = newKey
	}
	s, err := Open(ctx, c)
	if err != nil {
		return nil, err
	}
	return s, s.FinishReencryption(ctx)
}

// Reset makes c's master key, or a new key file if there is none, the store's, without the data
// keys of the lost one. It first calls prepare, and changes nothing itself if that fails.
func Reset(ctx context.Context, c Config, prepare func() error) error {
	_, err := Open(ctx, c)
	if err == nil {
		return core.Errorf(core.ErrRule, "the master key matches the database, so there is nothing to reset; to replace it, rotate it")
	}
	if !errors.Is(err, ErrMismatch) {
		return err
	}
	current, err := findCurrent(ctx, c.Store)
	if err != nil {
		return err
	}
	newKey, err := c.readKey("")
	if err != nil {
		return err
	}
	if newKey == nil {
		newKey = keyring.NewKey()
	}
	if err := prepare(); err != nil {
		return err
	}
	if err := c.replaceKeyring(ctx, current.Number, newKey, nil); err != nil {
		return err
	}
	_, err = Open(ctx, c)
	return err
}

// replaceKeyring commits the successor of keyring number, which holds keptKeys and a new data
// key under newKey. A key file is staged before that commit, and [Open] promotes it.
func (c Config) replaceKeyring(ctx context.Context, number int, newKey []byte, keptKeys map[int][]byte) error {
	return c.Store.Update(ctx, instance, func(ctx context.Context) error {
		previous, err := findCurrent(ctx, c.Store)
		if err != nil {
			return err
		}
		if previous.Number != number {
			return core.Errorf(core.ErrConflict, "another process has just replaced the master key")
		}
		dataKeys := map[int][]byte{number + 1: keyring.NewKey()}
		maps.Copy(dataKeys, keptKeys)
		next := c.newKeyring(previous, newKey, dataKeys)
		next.ReencryptionPending = true
		if c.usesFile() {
			if err := createFile(stagedPath(c.Path, next.Fingerprint), newKey); err != nil {
				return err
			}
		}
		if keptKeys != nil { // they must not stay under a key that may have leaked
			previous.WrappedKeys = ""
			c.Store.Keyrings().Put(ctx, previous)
		}
		c.Store.Keyrings().Put(ctx, next)
		return nil
	})
}
