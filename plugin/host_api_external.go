package plugin

import (
	"bytes"
	"context"
	"io"
	"net/http"
	"strings"

	"github.com/paperclip/paperclip/adapter"
	"github.com/paperclip/paperclip/company"
	"github.com/paperclip/paperclip/company/secret"
	"github.com/paperclip/paperclip/core"
	"github.com/paperclip/paperclip/internal/kernel"
	"github.com/paperclip/paperclip/internal/mask"
	"github.com/paperclip/paperclip/plugin/sdk"
)

// maxFetched bounds the body of an outbound request, and of its answer, in bytes.
const maxFetched = 2 << 20

func (c hostCall) resolveSecret(in sdk.SecretRef) (sdk.Secret, error) {
	id := c.e.Settings.Secrets[in.Name]
	if id.IsZero() {
		return sdk.Secret{}, core.Errorf(core.ErrNotFound, "name: the board has granted the plugin no secret as %q", in.Name)
	}
	grants, err := kernel.Inspect(c, c.s.k, c.s.store.Companies(), c.e.CompanyID, kernel.AccessRead, func(tx *kernel.Tx, _ company.Company) ([]secret.Grant, error) {
		return secret.Grants(tx, c.s.store, "secrets", map[string]adapter.EnvValue{in.Name: {Secret: id}})
	})
	if err != nil {
		return sdk.Secret{}, err
	}
	value, err := c.s.deps.Secrets.Open(c, grants[0])
	if c.w.log.maskSecrets(strings.TrimSpace(value)) != mask.Hidden { // a worker may read it for every call
		c.w.log.addSecret(value)
	}
	return sdk.Secret{Value: value}, err
}

func (c hostCall) fetch(in sdk.Request) (out sdk.Response, _ error) {
	if len(in.Body) > maxFetched {
		return out, core.Invalid("body", "must be at most %d MiB", maxFetched>>20)
	}
	ctx, cancel := context.WithTimeout(c, c.s.deps.Timeout)
	defer cancel()
	req, err := http.NewRequestWithContext(ctx, in.Method, in.URL, bytes.NewReader(in.Body))
	if err != nil {
		return out, core.Invalid("url", "is not accepted: %v", err)
	}
	for name, value := range in.Headers {
		req.Header.Set(name, value)
	}
	res, err := c.s.deps.Client.Do(req)
	if err == nil {
		defer res.Body.Close()
		out.Body, err = io.ReadAll(io.LimitReader(res.Body, maxFetched+1))
	}
	switch {
	case err != nil:
		return out, core.Errorf(core.ErrPlugin, "the request failed: %v", err)
	case len(out.Body) > maxFetched:
		return out, core.Errorf(core.ErrPlugin, "the answer's body is over %d MiB", maxFetched>>20)
	}
	out.Status, out.Headers = res.StatusCode, map[string]string{}
	for name, values := range res.Header {
		out.Headers[strings.ToLower(name)] = strings.Join(values, ", ")
	}
	return out, nil
}
