package masterkey

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"maps"
	"slices"

	"github.com/paperclip/paperclip/adapter"
	"github.com/paperclip/paperclip/core"
	"github.com/paperclip/paperclip/internal/keyring"
)

// A field with hidden values is stored as an envelope: its redacted form, which is what remains
// if the key is lost, with a first member that holds the ciphertext of the whole field. That
// member has the form of an adapter.EnvValue and sorts before any variable, so that a
// project's environment can hold it too.
const (
	envelopeMember = "$encrypted"
	envelopeStart  = `{"` + envelopeMember + `":{"type":"plain","value":"`
)

func newEnvelope(ciphertext string, visible json.RawMessage) json.RawMessage {
	separator := `"},`
	if string(visible) == "{}" {
		separator = `"}`
	}
	return slices.Concat([]byte(envelopeStart+ciphertext+separator), visible[1:])
}

// parseEnvelope returns the ciphertext in a stored field, and false if the field is in clear.
func parseEnvelope(stored json.RawMessage) (ciphertext string, ok bool) {
	rest, ok := bytes.CutPrefix(stored, []byte(envelopeStart))
	if !ok {
		return "", false
	}
	rest, _, _ = bytes.Cut(rest, []byte(`"`))
	return string(rest), true
}

func isEnvelope(stored json.RawMessage) bool { return bytes.HasPrefix(stored, []byte(envelopeStart)) }

// encryptField returns a field as it is to be stored. A value that looks like an envelope is
// encrypted too, so that it is read back unchanged.
func (s *Store) encryptField(ctx context.Context, label []byte, value json.RawMessage, redact redactor) (json.RawMessage, error) {
	if core.OrNil(value) == nil {
		return value, nil
	}
	var compact bytes.Buffer // a store may compact the JSON
	_ = json.Compact(&compact, value)
	resemblesEnvelope := isEnvelope(compact.Bytes())
	visible, hasHidden := redact(value)
	switch {
	case !hasHidden && !resemblesEnvelope:
		return value, nil
	case s.Ring.IsEmpty() && !resemblesEnvelope:
		return value, s.checkCurrent(ctx)
	}
	ciphertext, err := s.Ring.Encrypt(ctx, keyring.Configuration, label, value)
	return newEnvelope(ciphertext, visible), err
}

// decryptField reverses encryptField. If the key is lost, or an engine without a key only manages
// records, it returns the field without its hidden values.
func (s *Store) decryptField(ctx context.Context, label []byte, stored json.RawMessage) (json.RawMessage, error) {
	ciphertext, ok := parseEnvelope(stored)
	if !ok {
		return stored, nil
	}
	if s.Ring.IsEmpty() && !s.started.Load() {
		return removeRedacted(stored), nil
	}
	value, err := s.Ring.Decrypt(ctx, keyring.Configuration, label, ciphertext)
	if errors.Is(err, keyring.ErrLost) {
		return removeRedacted(stored), nil
	}
	return value, err
}

func isRedacted(value json.RawMessage) bool {
	var v adapter.EnvValue
	return json.Unmarshal(value, &v) == nil && v.Value == adapter.Redacted
}

// removeRedacted returns an envelope without its ciphertext and its redacted members, at any depth.
func removeRedacted(value json.RawMessage) json.RawMessage {
	var members map[string]json.RawMessage
	if !bytes.Contains(value, []byte(adapter.Redacted)) && !isEnvelope(value) || json.Unmarshal(value, &members) != nil {
		return value
	}
	delete(members, envelopeMember)
	for name, member := range members {
		if isRedacted(member) {
			delete(members, name)
		} else {
			members[name] = removeRedacted(member)
		}
	}
	return adapter.JSON(members)
}

// listRedacted returns the dotted paths of the redacted members of an envelope, in order.
func listRedacted(prefix string, value json.RawMessage) (paths []string) {
	var members map[string]json.RawMessage
	_ = json.Unmarshal(value, &members) // other values have no members
	for _, name := range slices.Sorted(maps.Keys(members)) {
		if isRedacted(members[name]) {
			paths = append(paths, prefix+name)
		} else {
			paths = append(paths, listRedacted(prefix+name+".", members[name])...)
		}
	}
	return paths
}
