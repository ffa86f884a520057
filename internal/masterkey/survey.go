package masterkey

import (
	"context"
	"errors"

	"github.com/paperclip/paperclip/agent"
	"github.com/paperclip/paperclip/company"
	"github.com/paperclip/paperclip/company/approval"
	"github.com/paperclip/paperclip/company/secret"
	"github.com/paperclip/paperclip/company/webhook"
	"github.com/paperclip/paperclip/core"
	"github.com/paperclip/paperclip/heartbeat/routine"
	"github.com/paperclip/paperclip/internal/kernel"
	"github.com/paperclip/paperclip/internal/keyring"
	"github.com/paperclip/paperclip/store"
)

// survey is what a ring can and cannot open of a store's records.
type survey struct {
	ring           *keyring.Ring
	decryptedCount int
	losses         []secret.Loss
}

func (v *survey) addLoss(kind secret.LossKind, row core.Row, name string, fields ...string) {
	id, owner := row.Key()
	v.losses = append(v.losses, secret.Loss{Kind: kind, CompanyID: owner, ID: core.CompanyID(id).String(), Name: name, Fields: fields})
}

func (v *survey) canDecrypt(ctx context.Context, purpose keyring.Purpose, label []byte, ciphertext string) bool {
	_, err := v.ring.Decrypt(ctx, purpose, label, ciphertext)
	if err == nil {
		v.decryptedCount++
	}
	return err == nil
}

// scanRows calls visit with each row of a query that is ordered by id.
func scanRows[K core.Key, T core.Row, Q any](ctx context.Context, t core.Table[K, T, Q], query func(core.Page[K]) Q, visit func(T)) error {
	return scanPages(ctx, t, query, func(rows []T) error {
		for _, row := range rows {
			visit(row)
		}
		return nil
	})
}

// surveyKeyedRecords tries ring on the latest version of each secret, and on each webhook.
func surveyKeyedRecords(ctx context.Context, s store.Store, ring *keyring.Ring) (*survey, error) {
	v := &survey{ring: ring}
	secrets, err := kernel.ListAll(ctx, s.Secrets(), func(p core.Page[core.SecretID]) secret.Query { return secret.Query{Page: p} })
	if err != nil {
		return nil, err
	}
	secretsByID := map[core.SecretID]secret.Secret{}
	for _, sec := range secrets {
		secretsByID[sec.ID] = sec
	}
	versionsErr := scanRows(ctx, s.SecretVersions(), allVersions, func(version secret.Version) {
		sec := secretsByID[version.SecretID]
		if sec.Provider == secret.Local && version.Number == sec.LatestVersion && !v.canDecrypt(ctx, keyring.Secrets, labelOf(sec), version.Sealed) {
			v.addLoss(secret.LostSecret, sec, sec.Name)
		}
	})
	webhooksErr := scanRows(ctx, s.Webhooks(), allWebhooks, func(w webhook.Webhook) {
		if !v.canDecrypt(ctx, keyring.WebhookURLs, labelOf(w), w.SealedURL) {
			v.addLoss(secret.LostWebhook, w, w.Name)
		}
	})
	allTriggers := func(p core.Page[routine.TriggerID]) routine.TriggerQuery { return routine.TriggerQuery{Page: p} }
	triggersErr := scanRows(ctx, s.Triggers(), allTriggers, func(t routine.Trigger) {
		_, err := ring.DeriveSecret(ctx, keyring.InboundWebhooks, "", t.Salt)
		if t.Kind == routine.ByWebhook && t.Signing != routine.Unsigned && err != nil {
			v.addLoss(secret.LostTrigger, t, t.Label)
		}
	})
	return v, errors.Join(versionsErr, webhooksErr, triggersErr)
}

// addEncryptedRows adds a loss for each row of t that has an envelope, unless describe omits it.
func addEncryptedRows[K core.Key, T core.Row, Q any](ctx context.Context, v *survey, kind secret.LossKind, t *encryptedTable[K, T, Q], query func(core.Page[K]) Q, describe func(T) (name string, inUse bool)) error {
	return scanRows(ctx, t.Table, query, func(row T) {
		var paths []string
		hasEnvelope := false
		for _, field := range t.listFields(row) {
			if _, ok := parseEnvelope(field); ok {
				hasEnvelope, paths = true, append(paths, listRedacted("", field)...)
			}
		}
		if name, inUse := describe(row); hasEnvelope && inUse {
			v.addLoss(kind, row, name, paths...)
		}
	})
}

// ListLosses returns the records in use that depend on the store's master key.
func (s *Store) ListLosses(ctx context.Context) ([]secret.Loss, error) {
	v, err := surveyKeyedRecords(ctx, s.Store, newDetachedRing(nil))
	if err != nil {
		return nil, err
	}
	agentsErr := addEncryptedRows(ctx, v, secret.LostAgentConfig, s.agents, allAgents, func(a agent.Agent) (string, bool) {
		return a.Name, a.Status != agent.Terminated
	})
	projectsErr := addEncryptedRows(ctx, v, secret.LostProjectEnv, s.projects, allProjects, func(p company.Project) (string, bool) { return p.Name, true })
	approvalsErr := addEncryptedRows(ctx, v, secret.LostApprovalPayload, s.approvals, allApprovals, func(a approval.Approval) (string, bool) {
		return string(a.Type), a.Status.Open()
	})
	return v.losses, errors.Join(agentsErr, projectsErr, approvalsErr)
}
