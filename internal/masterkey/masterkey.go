// Package masterkey ties a master key to a store: it verifies the key against the stored
// fingerprint, encrypts hidden configuration on its way to the store, and replaces the key.
package masterkey

import (
	"context"
	"crypto/cipher"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"strconv"

	"github.com/paperclip/paperclip/adapter"
	"github.com/paperclip/paperclip/company/secret"
	"github.com/paperclip/paperclip/core"
	"github.com/paperclip/paperclip/internal/kernel"
	"github.com/paperclip/paperclip/internal/keyring"
	"github.com/paperclip/paperclip/store"
)

// ErrMismatch is a master key that is not the store's.
var ErrMismatch = errors.New("the master key does not match the database")

// remedy ends each ErrMismatch.
const remedy = `give every node the database's key, as PAPERCLIP_SECRETS_MASTER_KEY, Config.MasterKey or the file master.key ` +
	`in its data directory; if that key is lost, run "paperclip master-key reset" or call paperclip.ResetMasterKey`

// instance is the company of the rows that belong to none.
var instance core.CompanyID

// Config says where an engine's master key and records are.
type Config struct {
	Store    store.Store
	Adapters *adapter.Set
	Clock    core.Clock
	// Key is the configured master key. If it is nil, the key is in the file at Path.
	// If Path is empty too, there is no persistent key.
	Key  []byte
	Path string
}

// usesFile reports whether the master key is kept in the file at c.Path.
func (c Config) usesFile() bool { return c.Key == nil && c.Path != "" }

// readKey returns the master key for a store with the given fingerprint, or nil if there is none.
func (c Config) readKey(fingerprint string) ([]byte, error) {
	if !c.usesFile() {
		return c.Key, nil
	}
	return ReadFile(c.Path, fingerprint)
}

// describeKey names the source of key, which may be nil, in an error.
func describeKey(source string, key []byte) string {
	if key == nil {
		return source + " does not exist"
	}
	return source + " has the fingerprint " + keyring.Fingerprint(key)
}

func (c Config) keySource() string {
	if c.usesFile() {
		return c.Path
	}
	return "the configured key"
}

// Verify returns an ErrMismatch unless key, which came from source and may be nil, has the stored fingerprint.
func Verify(source string, key []byte, storedFingerprint string) error {
	if key != nil && keyring.Fingerprint(key) == storedFingerprint {
		return nil
	}
	return fmt.Errorf("%w: %s, but the database expects %s; %s", ErrMismatch, describeKey(source, key), storedFingerprint, remedy)
}

func keyringID(number int) secret.KeyringID {
	return core.DeriveID[secret.KeyringID](instance, "keyring", strconv.Itoa(number))
}

// findCurrent returns the store's newest keyring, or one with number 0 if it has none.
func findCurrent(ctx context.Context, s store.Store) (current secret.Keyring, err error) {
	rows, err := kernel.ListAll(ctx, s.Keyrings(), func(p core.Page[secret.KeyringID]) core.Page[secret.KeyringID] { return p })
	for _, row := range rows {
		if row.Number > current.Number {
			current = row
		}
	}
	return current, err
}

func newWrappingAEAD(masterKey []byte) cipher.AEAD {
	return keyring.NewAEAD(keyring.Derive(masterKey, "data keys"))
}

// newKeyring returns the row that follows previous, with dataKeys wrapped by masterKey.
func (c Config) newKeyring(previous secret.Keyring, masterKey []byte, dataKeys map[int][]byte) secret.Keyring {
	row := secret.Keyring{Number: previous.Number + 1, Fingerprint: keyring.Fingerprint(masterKey)}
	row.ID, row.CreatedAt = keyringID(row.Number), c.Clock.Now().UTC()
	row.UpdatedAt = row.CreatedAt
	row.WrappedKeys = base64.StdEncoding.EncodeToString(newWrappingAEAD(masterKey).Seal(nil, nil, adapter.JSON(dataKeys), row.ID[:]))
	return row
}

func unwrapDataKeys(row secret.Keyring, masterKey []byte) (dataKeys map[int][]byte, err error) {
	box, err := base64.StdEncoding.DecodeString(row.WrappedKeys)
	if err == nil {
		box, err = newWrappingAEAD(masterKey).Open(nil, nil, box, row.ID[:])
	}
	if err == nil {
		err = json.Unmarshal(box, &dataKeys)
	}
	if err != nil {
		return nil, fmt.Errorf("the stored data keys are damaged; restore a backup of the database: %w", err)
	}
	return dataKeys, nil
}

// Open verifies c's master key and returns the store that an engine must use. A store without
// a fingerprint adopts the key, and only then is a missing key file created.
func Open(ctx context.Context, c Config) (*Store, error) {
	if c.Key == nil && c.Path == "" {
		return OpenWithoutKey(c), nil
	}
	current, err := findCurrent(ctx, c.Store)
	if err == nil && current.Number == 0 {
		err = c.Store.Update(ctx, instance, func(ctx context.Context) (err error) {
			current, err = c.adoptKey(ctx)
			return err
		})
	}
	if err != nil {
		return nil, err
	}
	masterKey, err := c.readKey(current.Fingerprint)
	if err != nil {
		return nil, err
	}
	if err := Verify(c.keySource(), masterKey, current.Fingerprint); err != nil {
		return nil, err
	}
	if c.usesFile() {
		if err := promoteStagedFile(c.Path, current.Fingerprint); err != nil {
			return nil, err
		}
	}
	dataKeys, err := unwrapDataKeys(current, masterKey)
	if err != nil {
		return nil, err
	}
	return newStore(c, current.Number, masterKey, dataKeys), nil
}

// OpenWithoutKey returns the store of an engine that has no persistent master key. It records nothing.
func OpenWithoutKey(c Config) *Store { return newStore(c, 0, keyring.NewKey(), nil) }

// adoptKey stores the first keyring, unless another node has. ctx holds the instance's lock.
// Data key 0 is the master key itself, under which releases without keyrings stored their data.
func (c Config) adoptKey(ctx context.Context) (secret.Keyring, error) {
	current, err := findCurrent(ctx, c.Store)
	if err != nil || current.Number > 0 {
		return current, err
	}
	masterKey, err := c.readKey("")
	if err != nil {
		return current, err
	}
	if err := c.verifyAgainstData(ctx, masterKey); err != nil {
		return current, err
	}
	if masterKey == nil {
		if err := createFile(c.Path, keyring.NewKey()); err != nil {
			return current, err
		}
		masterKey, err = readFile(c.Path) // an engine of another store may have been first
		if err != nil {
			return current, err
		}
	}
	heads, err := c.Store.Heads(ctx)
	if err != nil {
		return current, err
	}
	first := c.newKeyring(current, masterKey, map[int][]byte{0: masterKey})
	first.ReencryptionPending = len(heads) > 0
	c.Store.Keyrings().Put(ctx, first)
	return first, nil
}

// verifyAgainstData returns an ErrMismatch if a store without a fingerprint holds data that is
// evidently under another key than masterKey, which may be nil. One ciphertext that opens is
// enough, since nodes with different keys may have shared the store.
func (c Config) verifyAgainstData(ctx context.Context, masterKey []byte) error {
	dataKeys := map[int][]byte{}
	if masterKey != nil {
		dataKeys[0] = masterKey
	}
	found, err := surveyKeyedRecords(ctx, c.Store, newDetachedRing(dataKeys))
	if err != nil || found.decryptedCount > 0 || len(found.losses) == 0 {
		return err
	}
	return fmt.Errorf("%w: %s, and the stored secrets and webhooks (%d) need another key; %s",
		ErrMismatch, describeKey(c.keySource(), masterKey), len(found.losses), remedy)
}

// newDetachedRing returns a ring that is never compared with the store's.
func newDetachedRing(dataKeys map[int][]byte) *keyring.Ring {
	return keyring.New(dataKeys, func(context.Context) error { return nil })
}
