package executor

import (
	"context"
	"errors"
	"slices"

	"github.com/paperclip/paperclip/adapter"
	"github.com/paperclip/paperclip/agent"
	"github.com/paperclip/paperclip/company/secret"
	"github.com/paperclip/paperclip/core"
	"github.com/paperclip/paperclip/heartbeat"
	"github.com/paperclip/paperclip/internal/kernel"
	"github.com/paperclip/paperclip/internal/keyring"
	"github.com/paperclip/paperclip/internal/mask"
)

// redactorSource hides the secrets of the agent that acts in a transaction: those of its run
// or, if it acts outside any, its own and those of all its live runs.
type redactorSource struct{ executor *Executor }

// Prefetch implements [kernel.RedactorSource]. If a read fails here, Masker finds nothing prefetched and fails.
func (m redactorSource) Prefetch(ctx context.Context, id core.AgentID) context.Context {
	ex := m.executor
	if !ex.deps.Secrets.HasHostProviders() {
		return ctx
	}
	environments, _ := kernel.Inspect(ctx, ex.k, ex.store.Agents(), id, kernel.AccessRead, func(tx *kernel.Tx, _ agent.Agent) ([]environment, error) {
		_, environments, err := ex.findActorSecrets(tx)
		return environments, err
	})
	for _, e := range environments {
		ctx = ex.deps.Secrets.Prefetch(ctx, e.grants)
	}
	return ctx
}

// Redactor implements [kernel.RedactorSource].
func (m redactorSource) Redactor(tx *kernel.Tx) (kernel.Redactor, error) {
	ex := m.executor
	masker, environments, err := ex.findActorSecrets(tx)
	if err != nil {
		return kernel.Redactor{}, err
	}
	for _, e := range environments {
		if tx.IsImpersonated() { // such as a routine's issue: the agent's text was masked when it was first stored
			e.grants = slices.DeleteFunc(e.grants, func(g secret.Grant) bool { return g.Secret.Provider != secret.Local })
		}
		secrets, err := ex.newMasker(tx, e)
		if err != nil {
			return kernel.Redactor{}, err
		}
		masker = masker.With(secrets)
	}
	return kernel.Redactor{
		Secrets: func(text string) string { return masker.String(ex.deps.Tokens.Mask(text)) },
		All:     func(text string) string { return withHome(masker).String(ex.deps.Tokens.Mask(text)) },
	}, nil
}

// findActorSecrets returns a masker for what the acting agent's runs on this node were given.
// For its other runs, and for a call outside any, it returns what they would be given now.
func (ex *Executor) findActorSecrets(tx *kernel.Tx) (local mask.Masker, others []environment, err error) {
	runs, err := ex.listActorRuns(tx)
	if err != nil {
		return local, nil, err
	}
	for _, run := range runs {
		if j := ex.host.FindJob(run); j != nil {
			local = local.With(j.secretMasker())
			continue
		}
		tab, _, err := kernel.Find(tx, ex.store.Tabs(), run)
		if err != nil {
			return local, nil, err
		}
		e, err := ex.findEnvironment(tx, tx.Actor.Agent, tab.ProjectID)
		if err != nil {
			return local, nil, err
		}
		others = append(others, e)
	}
	return local, others, nil
}

func (ex *Executor) listActorRuns(tx *kernel.Tx) ([]core.RunID, error) {
	ids := []core.RunID{tx.Actor.Run}
	if !tx.Actor.Run.IsZero() {
		return ids, nil
	}
	st, _, err := kernel.Find(tx, ex.store.States(), tx.Actor.Agent)
	if err != nil || st.Running == 0 {
		return ids, err
	}
	live, err := ex.store.Runs().List(tx, heartbeat.Query{CompanyID: tx.Company, AgentID: tx.Actor.Agent, Statuses: []heartbeat.Status{heartbeat.Running}, Brief: true})
	for _, r := range live {
		ids = append(ids, r.ID)
	}
	return ids, err
}

// findEnvironment returns what an agent would be given now in a project.
func (ex *Executor) findEnvironment(tx *kernel.Tx, id core.AgentID, project core.ProjectID) (environment, error) {
	a, _, err := kernel.Find(tx, ex.store.Agents(), id)
	if err != nil {
		return environment{}, err
	}
	common, _, _ := adapter.Split(a.AdapterConfig) // it was checked when it was stored
	return ex.loadEnvironment(tx, common, project)
}

// newMasker returns a masker for the secrets and credentials in e, or an ErrUnavailable if a secret
// cannot be opened now. One that was lost with a master key is skipped, since no run can get it.
func (ex *Executor) newMasker(ctx context.Context, e environment) (m mask.Masker, _ error) {
	for _, g := range e.grants {
		value, err := ex.deps.Secrets.Open(ctx, g)
		switch {
		case errors.Is(err, keyring.ErrLost):
		case errors.Is(err, core.ErrIncompatible):
			return m, err
		case err != nil:
			return m, core.Errorf(core.ErrUnavailable, "nothing was stored, since the secret %q cannot be opened to mask it: %v", g.Secret.Name, err)
		default:
			e.plain[g.Variable], m = value, m.Secret(value)
		}
	}
	return withCredentials(m, e.plain), nil
}
