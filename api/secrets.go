package api

import (
	"net/http"

	"github.com/paperclip/paperclip/api/internal/wire"
	"github.com/paperclip/paperclip/company/secret"
	"github.com/paperclip/paperclip/core"
	"github.com/paperclip/paperclip/internal/sliceutil"
)

type secretView struct {
	secret.Secret
	// Key repeats the name.
	Key string `json:"key"`
	// Status is "active", since a secret can be used until it is deleted.
	Status string `json:"status"`
}

func secretOf(sec secret.Secret) secretView { return secretView{sec, sec.Name, "active"} }

func showSecret(sec secret.Secret, err error) (secretView, error) { return secretOf(sec), err }

// secretExtras holds the fields of upstream's secret input that the engine's types do not have.
type secretExtras struct {
	Key         string           `json:"key"`
	Status      string           `json:"status" validate:"omitempty,oneof=active"`
	ExternalRef wire.Unsupported `json:"externalRef"`
}

func (e secretExtras) validate(name *string) error {
	if e.Key != "" && (name == nil || e.Key != *name) {
		return core.Invalid("key", "must be the same as name, or left out")
	}
	return core.Validate(e)
}

type secretDraft struct {
	secret.Draft
	secretExtras
}

type secretPatch struct {
	secret.Patch
	secretExtras
	Value wire.Unsupported `json:"value"`
}

type rotation struct {
	Value string `json:"value" validate:"filled"`
}

type grantedSecrets struct {
	Secrets []grantedSecret `json:"secrets"`
}

type grantedSecret struct {
	// Key is the variable that holds the value in a run.
	Key           string `json:"key"`
	Name          string `json:"name"`
	Description   string `json:"description"`
	Delivery      string `json:"delivery"`
	LatestVersion int    `json:"latestVersion"`
}

func (s *server) secretRoutes() {
	addRoute(s, "GET ~/secrets", "List secrets", func(c *call, q secret.Query) ([]secretView, error) {
		q.CompanyID = c.company
		secrets, err := s.Secrets.List(c, q)
		return sliceutil.Map(secrets, secretOf), err
	})
	addRoute(s, "POST ~/secrets", "Create a secret", func(c *call, in secretDraft) (secretView, error) {
		if err := in.validate(&in.Name); err != nil {
			return secretView{}, err
		}
		in.CompanyID = c.company
		return showSecret(s.Secrets.Create(c, in.Draft))
	}).withStatuses(http.StatusCreated)
	addRoute(s, "GET /secrets/{secretId}", "Describe a secret", func(c *call, _ none) (secretView, error) {
		return showSecret(s.Secrets.Get(c, c.id))
	})
	addRoute(s, "PATCH /secrets/{secretId}", "Update a secret", func(c *call, in secretPatch) (secretView, error) {
		if err := in.validate(in.Name); err != nil {
			return secretView{}, err
		}
		return showSecret(s.Secrets.Update(c, c.id, in.Patch))
	})
	addRoute(s, "POST /secrets/{secretId}/rotate", "Rotate a secret", func(c *call, in rotation) (secretView, error) {
		return showSecret(s.Secrets.Rotate(c, c.id, in.Value))
	})
	addRoute(s, "DELETE /secrets/{secretId}", "Delete a secret", func(c *call, _ none) (okBody, error) {
		return acknowledge(s.Secrets.Delete(c, c.id))
	})
	addRoute(s, "GET /agents/me/secrets", "List the calling agent's secrets", func(c *call, _ none) (grantedSecrets, error) {
		if err := c.requireAgent(); err != nil {
			return grantedSecrets{}, err
		}
		grants, err := s.Agents.Secrets(c, c.actor.Agent)
		return grantedSecrets{sliceutil.Map(grants, func(g secret.Grant) grantedSecret {
			return grantedSecret{g.Variable, g.Secret.Name, g.Secret.Description, "env", g.Secret.LatestVersion}
		})}, err
	})
}
