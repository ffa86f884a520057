package masterkey

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"

	"github.com/paperclip/paperclip/agent"
	"github.com/paperclip/paperclip/company"
	"github.com/paperclip/paperclip/company/approval"
	"github.com/paperclip/paperclip/company/secret"
	"github.com/paperclip/paperclip/company/webhook"
	"github.com/paperclip/paperclip/core"
	"github.com/paperclip/paperclip/internal/kernel"
	"github.com/paperclip/paperclip/internal/keyring"
)

// scanPageSize bounds the rows that are in memory, and those that one transaction rewrites.
const scanPageSize = 100

// scanPages calls visit with each page of a query that is ordered by id.
func scanPages[K core.Key, T core.Row, Q any](ctx context.Context, t core.Table[K, T, Q], query func(core.Page[K]) Q, visit func([]T) error) error {
	page := core.Page[K]{Limit: scanPageSize}
	for {
		rows, err := t.List(ctx, query(page))
		if err != nil || len(rows) == 0 {
			return err
		}
		page.After, _ = rows[len(rows)-1].Key()
		if err := visit(rows); err != nil {
			return err
		}
	}
}

func allAgents(p core.Page[core.AgentID]) agent.Query {
	return agent.Query{Page: p, IncludeTerminated: true}
}

func allRevisions(p core.Page[agent.RevisionID]) agent.RevisionQuery {
	return agent.RevisionQuery{Page: p}
}

func allProjects(p core.Page[core.ProjectID]) company.ProjectQuery {
	return company.ProjectQuery{Page: p, IncludeArchived: true}
}

func allApprovals(p core.Page[core.ApprovalID]) approval.Query { return approval.Query{Page: p} }

func allVersions(p core.Page[core.ID[secret.Version]]) secret.VersionQuery {
	return secret.VersionQuery{Page: p}
}

func allWebhooks(p core.Page[webhook.ID]) webhook.Query { return webhook.Query{Page: p} }

// rewriteTable applies rewrite to every row of every company, under that company's lock, and
// puts the rows that it changes.
func rewriteTable[K core.Key, T core.Row, Q any](ctx context.Context, s *Store, t core.Table[K, T, Q], query func(core.Page[K]) Q, rewrite func(context.Context, T) (T, bool, error)) error {
	rewriteRows := func(ctx context.Context, ids []K) error {
		rows, err := t.GetMany(ctx, ids)
		if err != nil {
			return err
		}
		for _, row := range rows {
			row, changed, err := rewrite(ctx, row)
			if err != nil {
				return err
			}
			if changed {
				t.Put(ctx, row)
			}
		}
		return nil
	}
	return scanPages(ctx, t, query, func(rows []T) error {
		idsByCompany := map[core.CompanyID][]K{}
		for _, row := range rows {
			id, owner := row.Key()
			idsByCompany[owner] = append(idsByCompany[owner], id)
		}
		for owner, ids := range idsByCompany {
			if err := s.Update(ctx, owner, func(ctx context.Context) error { return rewriteRows(ctx, ids) }); err != nil {
				return err
			}
		}
		return nil
	})
}

// reencrypt returns a ciphertext under the current key. One whose key is lost stays as it is.
func (s *Store) reencrypt(ctx context.Context, purpose keyring.Purpose, label []byte, ciphertext string) (string, error) {
	if s.Ring.UsesCurrentKey(ciphertext) {
		return ciphertext, nil
	}
	plaintext, err := s.Ring.Decrypt(ctx, purpose, label, ciphertext)
	if errors.Is(err, keyring.ErrLost) {
		return ciphertext, nil
	}
	if err != nil {
		return "", err
	}
	return s.Ring.Encrypt(ctx, purpose, label, plaintext)
}

func (s *Store) reencryptField(ctx context.Context, label []byte, stored json.RawMessage, redact redactor) (json.RawMessage, error) {
	old, ok := parseEnvelope(stored)
	if !ok {
		return s.encryptField(ctx, label, stored, redact)
	}
	ciphertext, err := s.reencrypt(ctx, keyring.Configuration, label, old)
	return bytes.Replace(stored, []byte(envelopeStart+old), []byte(envelopeStart+ciphertext), 1), err
}

func (t *encryptedTable[K, T, Q]) reencryptAll(ctx context.Context, query func(core.Page[K]) Q) error {
	return rewriteTable(ctx, t.s, t.Table, query, func(ctx context.Context, stored T) (row T, changed bool, failure error) {
		row = t.mapFields(stored, func(old json.RawMessage, redact redactor) json.RawMessage {
			field, err := t.s.reencryptField(ctx, labelOf(stored), old, redact)
			changed, failure = changed || !bytes.Equal(field, old), cmp.Or(failure, err)
			return field
		})
		return row, changed, failure
	})
}

func (s *Store) reencryptVersion(ctx context.Context, v secret.Version) (_ secret.Version, changed bool, err error) {
	owner, _, err := kernel.Find(ctx, s.Secrets(), v.SecretID)
	if err != nil || owner.Provider != secret.Local {
		return v, false, err
	}
	old := v.Sealed
	v.Sealed, err = s.reencrypt(ctx, keyring.Secrets, keyring.Label(v.CompanyID, v.SecretID), old)
	return v, v.Sealed != old, err
}

func (s *Store) reencryptWebhook(ctx context.Context, w webhook.Webhook) (_ webhook.Webhook, changed bool, err error) {
	old := w.SealedURL
	w.SealedURL, err = s.reencrypt(ctx, keyring.WebhookURLs, labelOf(w), old)
	return w, w.SealedURL != old, err
}

// FinishReencryption brings all that is in clear or under an earlier data key under the current
// one, and erases the old copies, unless the keyring records that as done. Every row is
// readable throughout, so it may be interrupted, repeated, and run by several nodes at once.
func (s *Store) FinishReencryption(ctx context.Context) error {
	row, _, err := kernel.Find(ctx, s.Keyrings(), keyringID(s.number))
	if err != nil || !row.ReencryptionPending {
		return err
	}
	for _, step := range []func() error{
		func() error { return s.agents.reencryptAll(ctx, allAgents) },
		func() error { return s.revisions.reencryptAll(ctx, allRevisions) },
		func() error { return s.projects.reencryptAll(ctx, allProjects) },
		func() error { return s.approvals.reencryptAll(ctx, allApprovals) },
		func() error { return rewriteTable(ctx, s, s.SecretVersions(), allVersions, s.reencryptVersion) },
		func() error { return rewriteTable(ctx, s, s.Webhooks(), allWebhooks, s.reencryptWebhook) },
		func() error { return s.Vacuum(ctx) },
		func() error { return s.Update(ctx, instance, s.recordReencryption) },
	} {
		if err := step(); err != nil {
			return fmt.Errorf("encrypt the stored values under the current key (the next start resumes this): %w", err)
		}
	}
	return nil
}

func (s *Store) recordReencryption(ctx context.Context) error {
	row, err := s.Keyrings().Get(ctx, keyringID(s.number))
	if err != nil {
		return err
	}
	row.ReencryptionPending = false
	s.Keyrings().Put(ctx, row)
	return nil
}
