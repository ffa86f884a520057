// Package keyring holds an engine's data keys, which encrypt stored values and derive the
// secrets of webhooks. Each rotation of the master key adds one.
//
// A ciphertext or a salt starts with the number of its data key and a dot. Key 0 has no prefix.
package keyring

import (
	"context"
	"crypto/aes"
	"crypto/cipher"
	"crypto/hkdf"
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
	"encoding/base64"
	"encoding/hex"
	"errors"
	"strconv"
	"strings"

	"github.com/paperclip/paperclip/core"
)

// KeySize is the length of a master key or a data key in bytes.
const KeySize = 32

// ErrLost is the failure to use a ciphertext or a salt whose key is not in the ring.
var ErrLost = errors.New("it was stored under another master key")

// Purpose selects one of the keys that are derived from a data key.
type Purpose int

// The purposes.
const (
	Secrets Purpose = iota
	Configuration
	WebhookURLs
	InboundWebhooks
	OutboundWebhooks
	purposeCount
)

// Derive returns the subkey of key for the purpose with the given name.
func Derive(key []byte, name string) []byte {
	subkey, err := hkdf.Key(sha256.New, key, nil, "paperclip "+name, KeySize)
	if err != nil {
		panic(err) // only for lengths that are not used here
	}
	return subkey
}

// Fingerprint identifies a master key without revealing it.
func Fingerprint(masterKey []byte) string {
	return hex.EncodeToString(Derive(masterKey, "fingerprint")[:8])
}

// NewKey returns a random key.
func NewKey() []byte {
	key := make([]byte, KeySize)
	_, _ = rand.Read(key) // it cannot fail
	return key
}

// NewAEAD returns AES-256-GCM with random nonces for a key of KeySize bytes.
func NewAEAD(key []byte) cipher.AEAD {
	block, err := aes.NewCipher(key)
	if err != nil {
		panic(err)
	}
	aead, err := cipher.NewGCMWithRandomNonce(block)
	if err != nil {
		panic(err)
	}
	return aead
}

// MAC returns the HMAC-SHA256 of message.
func MAC(key []byte, message string) []byte {
	h := hmac.New(sha256.New, key)
	h.Write([]byte(message))
	return h.Sum(nil)
}

type subkey struct {
	raw  []byte
	aead cipher.AEAD
}

// deriveSubkeys must not change for an existing purpose, since stored data depends on it.
func deriveSubkeys(dataKey []byte) (subkeys [purposeCount]subkey) {
	outbound := Derive(dataKey, "outbound webhooks")
	for purpose, raw := range [purposeCount][]byte{
		Secrets: Derive(dataKey, "secrets"), Configuration: Derive(dataKey, "configuration"), InboundWebhooks: Derive(dataKey, "webhooks"),
		WebhookURLs: MAC(outbound, "urls"), OutboundWebhooks: MAC(outbound, "secrets"),
	} {
		subkeys[purpose] = subkey{raw, NewAEAD(raw)}
	}
	return subkeys
}

// Ring is an immutable set of data keys, of which the one with the highest number is current.
// An engine without a persistent master key has an empty one.
type Ring struct {
	// subkeys are indexed by the prefix of their data key.
	subkeys       map[string][purposeCount]subkey
	currentPrefix string
	checkCurrent  func(context.Context) error
}

// New returns the Ring of dataKeys, by number. checkCurrent returns a core.ErrIncompatible
// once the store has a newer ring; it must work inside and outside a transaction.
func New(dataKeys map[int][]byte, checkCurrent func(context.Context) error) *Ring {
	r := &Ring{subkeys: map[string][purposeCount]subkey{}, checkCurrent: checkCurrent}
	current := 0
	for number, key := range dataKeys {
		r.subkeys[formatPrefix(number)] = deriveSubkeys(key)
		current = max(current, number)
	}
	r.currentPrefix = formatPrefix(current)
	return r
}

func formatPrefix(number int) string {
	if number == 0 {
		return ""
	}
	return strconv.Itoa(number) + "."
}

func splitPrefix(text string) (prefix, rest string) {
	end := strings.IndexByte(text, '.') + 1
	return text[:end], text[end:]
}

// IsEmpty reports whether the engine has no persistent master key.
func (r *Ring) IsEmpty() bool { return len(r.subkeys) == 0 }

// UsesCurrentKey reports whether a ciphertext or a salt belongs to the current data key.
func (r *Ring) UsesCurrentKey(text string) bool {
	prefix, _ := splitPrefix(text)
	return prefix == r.currentPrefix
}

// checkWritable returns an error unless something new may be stored under the current key.
func (r *Ring) checkWritable(ctx context.Context) error {
	if r.IsEmpty() {
		return core.Errorf(core.ErrRule, "the engine has no persistent master key; set Config.MasterKey or Config.DataDir")
	}
	return r.checkCurrent(ctx)
}

// explainMissingKey tells a key that is newer than this ring from one that is lost.
func (r *Ring) explainMissingKey(ctx context.Context) error {
	if err := r.checkCurrent(ctx); err != nil {
		return err
	}
	return ErrLost
}

// Encrypt returns the ciphertext of plaintext under the current key. Only the same label decrypts it.
func (r *Ring) Encrypt(ctx context.Context, purpose Purpose, label, plaintext []byte) (string, error) {
	if err := r.checkWritable(ctx); err != nil {
		return "", err
	}
	box := r.subkeys[r.currentPrefix][purpose].aead.Seal(nil, nil, plaintext, label)
	return r.currentPrefix + base64.StdEncoding.EncodeToString(box), nil
}

// Decrypt reverses Encrypt. Its error is ErrLost if no key of the store's ring opens ciphertext.
func (r *Ring) Decrypt(ctx context.Context, purpose Purpose, label []byte, ciphertext string) ([]byte, error) {
	prefix, encoded := splitPrefix(ciphertext)
	subkeys, found := r.subkeys[prefix]
	if !found {
		return nil, r.explainMissingKey(ctx)
	}
	box, err := base64.StdEncoding.DecodeString(encoded)
	if err != nil {
		return nil, ErrLost
	}
	plaintext, err := subkeys[purpose].aead.Open(box[:0], nil, box, label)
	if err != nil {
		return nil, ErrLost
	}
	return plaintext, nil
}

// NewSalt returns a random salt that names the current key.
func (r *Ring) NewSalt(ctx context.Context) (string, error) {
	return r.currentPrefix + rand.Text(), r.checkWritable(ctx)
}

// DeriveSecret returns the secret of a salt from NewSalt, within a scope that may be empty.
// Its error is ErrLost if the salt's key is not in the store's ring.
func (r *Ring) DeriveSecret(ctx context.Context, purpose Purpose, scope, salt string) ([]byte, error) {
	prefix, _ := splitPrefix(salt)
	subkeys, found := r.subkeys[prefix]
	if !found {
		return nil, r.explainMissingKey(ctx)
	}
	return MAC(subkeys[purpose].raw, scope+salt), nil
}

// Label returns the label that binds a ciphertext to one row of one company.
func Label(company core.CompanyID, row [16]byte) []byte { return append(company[:], row[:]...) }
