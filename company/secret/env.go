package secret

import (
	"cmp"
	"maps"
	"slices"

	"github.com/paperclip/paperclip/adapter"
	"github.com/paperclip/paperclip/core"
	"github.com/paperclip/paperclip/internal/kernel"
)

// Grant is a variable whose value is a secret.
type Grant struct {
	Variable string
	Secret   Secret
	version  Version
}

// Grants reads what an environment refers to, without authorization. A secret or version that does
// not exist in ctx's company is an error that names the variable under field.
func Grants(tx *kernel.Tx, store Store, field string, env map[string]adapter.EnvValue) (grants []Grant, err error) {
	for _, name := range slices.Sorted(maps.Keys(env)) {
		v := env[name]
		if v.Secret.IsZero() {
			continue
		}
		sec, err := kernel.GetReferenced(tx, store.Secrets(), field+"."+name, v.Secret)
		if err != nil {
			return nil, err
		}
		version, ok, err := kernel.Find(tx, store.SecretVersions(), versionID(sec.ID, cmp.Or(v.Version, sec.LatestVersion)))
		if !ok {
			return nil, cmp.Or[error](err, core.Errorf(core.ErrNotFound, "%s.%s: the secret %q has no version %d", field, name, sec.Name, v.Version))
		}
		grants = append(grants, Grant{name, sec, version})
	}
	return grants, nil
}

// RefusalIfUsed returns an error that rejects f's deletion if env, which is owner's, refers to the secret.
func (f Deleting) RefusalIfUsed(owner string, env map[string]adapter.EnvValue) error {
	for name, v := range env {
		if v.Secret == f.Secret.ID {
			return core.Errorf(core.ErrConflict, "%s gets the secret as %s; remove that first", owner, name).WithCode("secret_in_use")
		}
	}
	return nil
}
