package paperclip

import (
	"context"

	"github.com/paperclip/paperclip/company/secret"
	"github.com/paperclip/paperclip/core"
	"github.com/paperclip/paperclip/internal/keyring"
	"github.com/paperclip/paperclip/internal/masterkey"
)

// ErrMasterKeyMismatch is a master key that is not the store's. The error names both
// fingerprints and the remedy.
var ErrMasterKeyMismatch = masterkey.ErrMismatch

// MasterKeyFingerprint identifies the engine's master key without revealing it.
func (e *Engine) MasterKeyFingerprint() string { return keyring.Fingerprint(e.encrypted.MasterKey) }

// requirePersistentKey returns an error if c has neither a MasterKey nor a DataDir.
func (c Config) requirePersistentKey() error {
	if c.MasterKey == nil && c.DataDir == "" {
		return configError("MasterKey", "is required, or DataDir")
	}
	return nil
}

// RotateMasterKey replaces the master key of the engine that c configures by newKey, and
// returns the new fingerprint. If the key is in c.DataDir, that file is replaced, and newKey
// may be nil for a random one.
//
// The key changes in one commit. All that is encrypted is then encrypted again under a new
// data key; if that is interrupted, the next [Engine.Start] or the same call finishes it.
// Webhooks keep their secrets. Engines with the old key, and their run tokens, stop working.
func RotateMasterKey(ctx context.Context, c Config, newKey []byte) (fingerprint string, err error) {
	if err := c.requirePersistentKey(); err != nil {
		return "", err
	}
	if newKey != nil && len(newKey) != MasterKeySize {
		return "", core.Invalid("newKey", "must be %d bytes, not %d", MasterKeySize, len(newKey))
	}
	e, err := assemble(c, func(keys masterkey.Config) (*masterkey.Store, error) { return masterkey.Rotate(ctx, keys, newKey) })
	if err != nil {
		return "", err
	}
	return e.MasterKeyFingerprint(), nil
}

// assembleWithoutKey returns an engine that ignores c's master key, and where that key is.
func assembleWithoutKey(c Config) (e *Engine, keys masterkey.Config, err error) {
	e, err = assemble(c, func(configured masterkey.Config) (*masterkey.Store, error) {
		keys = configured
		return masterkey.OpenWithoutKey(keys), nil
	})
	return e, keys, err
}

// PreviewMasterKeyReset returns what [ResetMasterKey] would give up. It changes nothing.
func PreviewMasterKeyReset(ctx context.Context, c Config) ([]secret.Loss, error) {
	e, _, err := assembleWithoutKey(c)
	if err != nil {
		return nil, err
	}
	return e.encrypted.ListLosses(ctx)
}

// ResetMasterKey gives up a master key that is lost. The store takes c.MasterKey instead, or
// else the key in c.DataDir, which is created if need be. It returns the records that depended
// on the lost key, and pauses the agents among them. All else keeps working. A key that matches
// the store is rejected with a [core.ErrRule].
func ResetMasterKey(ctx context.Context, c Config) (losses []secret.Loss, err error) {
	if err := c.requirePersistentKey(); err != nil {
		return nil, err
	}
	e, keys, err := assembleWithoutKey(c)
	if err != nil {
		return nil, err
	}
	err = masterkey.Reset(ctx, keys, func() (err error) {
		losses, err = e.encrypted.ListLosses(ctx)
		if err != nil {
			return err
		}
		return e.pauseAgents(WithActor(ctx, core.System()), losses)
	})
	if err != nil {
		return nil, err
	}
	return losses, nil
}

// pauseAgents pauses the agents among losses, which might otherwise run against another endpoint or account.
func (e *Engine) pauseAgents(ctx context.Context, losses []secret.Loss) error {
	for _, loss := range losses {
		if loss.Kind != secret.LostAgentConfig {
			continue
		}
		id, err := core.ParseID[core.AgentID](loss.ID)
		if err != nil {
			return err
		}
		_, err = e.Agents.Pause(ctx, id)
		if err != nil && !core.IsRefusal(err) { // a pending hire cannot be paused
			return err
		}
	}
	return nil
}
