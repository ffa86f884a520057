package masterkey

import (
	"context"
	"errors"
	"sync/atomic"

	"github.com/paperclip/paperclip/agent"
	"github.com/paperclip/paperclip/company"
	"github.com/paperclip/paperclip/company/approval"
	"github.com/paperclip/paperclip/core"
	"github.com/paperclip/paperclip/internal/keyring"
	"github.com/paperclip/paperclip/store"
)

// Store is a store whose rows with hidden configuration are encrypted as they are put, and
// decrypted as they are read.
type Store struct {
	store.Store
	// Ring is empty if there is no persistent master key.
	Ring *keyring.Ring
	// MasterKey is random if there is no persistent one.
	MasterKey []byte

	// number is that of the keyring in use, or 0.
	number   int
	dataKeys map[int][]byte
	// started says that agents may run, so a configuration must never be read without its hidden values.
	started atomic.Bool

	agents    *encryptedTable[core.AgentID, agent.Agent, agent.Query]
	revisions *encryptedTable[agent.RevisionID, agent.Revision, agent.RevisionQuery]
	projects  *encryptedTable[core.ProjectID, company.Project, company.ProjectQuery]
	approvals *encryptedTable[core.ApprovalID, approval.Approval, approval.Query]
}

func newStore(c Config, number int, masterKey []byte, dataKeys map[int][]byte) *Store {
	s := &Store{Store: c.Store, MasterKey: masterKey, number: number, dataKeys: dataKeys}
	s.Ring = keyring.New(dataKeys, s.checkCurrent)
	fields := hiddenFields{c.Adapters}
	s.agents = newEncryptedTable(s, c.Store.Agents(), fields.mapAgent)
	s.revisions = newEncryptedTable(s, c.Store.AgentRevisions(), fields.mapRevision)
	s.projects = newEncryptedTable(s, c.Store.Projects(), fields.mapProject)
	s.approvals = newEncryptedTable(s, c.Store.Approvals(), fields.mapApproval)
	s.revisions.isApplied, s.approvals.isApplied = true, true
	return s
}

// Agents implements [agent.Store].
func (s *Store) Agents() core.Table[core.AgentID, agent.Agent, agent.Query] { return s.agents }

// AgentRevisions implements [agent.Store].
func (s *Store) AgentRevisions() core.Table[agent.RevisionID, agent.Revision, agent.RevisionQuery] {
	return s.revisions
}

// Projects implements [company.Store].
func (s *Store) Projects() core.Table[core.ProjectID, company.Project, company.ProjectQuery] {
	return s.projects
}

// Approvals implements [approval.Store].
func (s *Store) Approvals() core.Table[core.ApprovalID, approval.Approval, approval.Query] {
	return s.approvals
}

// checkCurrent returns a core.ErrIncompatible if the store has a newer keyring than the one in
// use. CompanyOf is the one read that sees a row of the instance from a company's transaction.
func (s *Store) checkCurrent(ctx context.Context) error {
	_, err := s.Store.Keyrings().CompanyOf(ctx, keyringID(s.number+1))
	switch {
	case errors.Is(err, core.ErrNotFound):
		return nil
	case err != nil:
		return err
	case s.number == 0:
		return core.Errorf(core.ErrIncompatible, "the database has a master key and this engine has none; set Config.MasterKey or Config.DataDir")
	}
	return core.Errorf(core.ErrIncompatible, "the database's master key has been replaced; restart this node with the new key")
}

// CheckSchema also returns a core.ErrIncompatible once the master key is no longer the store's.
func (s *Store) CheckSchema(ctx context.Context) error {
	if err := s.Store.CheckSchema(ctx); err != nil {
		return err
	}
	return s.checkCurrent(ctx)
}

// Start returns an error unless agents may run with this master key.
func (s *Store) Start(ctx context.Context) error {
	if err := s.checkCurrent(ctx); err != nil {
		return err
	}
	s.started.Store(true)
	return nil
}

// putErrorKey is the context key of the *error through which a Put fails its Update.
type putErrorKey struct{}

// Update also fails if a row could not be encrypted.
func (s *Store) Update(ctx context.Context, id core.CompanyID, fn func(context.Context) error) error {
	return s.Store.Update(ctx, id, func(ctx context.Context) error {
		var putError error
		err := fn(context.WithValue(ctx, putErrorKey{}, &putError))
		if putError != nil {
			return putError
		}
		return err
	})
}

func failUpdate(ctx context.Context, err error) { *ctx.Value(putErrorKey{}).(*error) = err }
