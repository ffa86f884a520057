package agent

import (
	"cmp"
	"context"
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"
	"time"

	"github.com/paperclip/paperclip/company"
	"github.com/paperclip/paperclip/core"
	"github.com/paperclip/paperclip/internal/kernel"
)

// KeyID names a [Key].
type KeyID = core.ID[keyKind]

type keyKind struct{}

// Key is a long-lived credential of an agent, of a board member or, if it has no
// company, of an operator. Only a hash of its token is stored.
type Key struct {
	core.Record[KeyID]
	Name      string       `json:"name"`
	AgentID   core.AgentID `json:"agentId"`
	UserID    core.UserID  `json:"userId"`
	Hash      string       `json:"-"`
	RevokedAt time.Time    `json:"revokedAt"`
}

// NewKey is a key with its token, which cannot be read again.
type NewKey struct {
	Key
	Token string `json:"token"`
}

// KeyQuery selects keys, oldest first.
type KeyQuery struct {
	core.Page[KeyID]
	CompanyID core.CompanyID
	AgentID   core.AgentID
	UserID    core.UserID
	// Operators selects the keys that have no company.
	Operators bool
}

// Keys creates, verifies and revokes credentials.
type Keys struct {
	k      *kernel.Kernel
	store  Store
	tokens *Tokens
}

// NewKeys returns the Keys of an engine.
func NewKeys(k *kernel.Kernel, store Store, tokens *Tokens) *Keys {
	return &Keys{k, store, tokens}
}

func (s *Keys) revokeMemberKeys(tx *kernel.Tx, f company.MemberRemoved) error {
	return revokeKeys(tx, s.store, KeyQuery{UserID: f.UserID})
}

type keyName struct {
	Name string `json:"name" validate:"name"`
}

// NewToken returns a random token of the form that keys have.
func NewToken() string {
	var random [24]byte
	_, _ = rand.Read(random[:]) // it cannot fail
	return "pcp_" + hex.EncodeToString(random[:])
}

// hashToken returns the hash of a token, and the id of the key that has it.
func hashToken(token string) (string, KeyID) {
	sum := sha256.Sum256([]byte(token))
	hash := hex.EncodeToString(sum[:])
	return hash, core.DeriveID[KeyID](KeyID{}, hash)
}

func (k Key) entity() kernel.Entity {
	return kernel.Entity{Type: "key", ID: k.ID.String(), Agent: k.AgentID}
}

func (s *Keys) storeKey(tx *kernel.Tx, key Key, token string) NewKey {
	hash, id := hashToken(token)
	key.Record, key.Hash, key.Name = kernel.RecordWithID(tx, id), hash, cmp.Or(key.Name, "default")
	s.store.Keys().Put(tx, key)
	tx.AppendAuditEvent("key.created", key.entity(), kernel.Attrs{"name": key.Name, "userId": key.UserID})
	return NewKey{key, token}
}

// CreateForAgent makes a key with which an agent can authenticate at any time.
func (s *Keys) CreateForAgent(ctx context.Context, id core.AgentID, name string) (NewKey, error) {
	return kernel.Edit(ctx, s.k, s.store.Agents(), id, kernel.AccessAdmin, keyName{name}, func(tx *kernel.Tx, a Agent) (NewKey, error) {
		if !a.Status.IsActive() {
			return NewKey{}, core.Errorf(core.ErrConflict, "%s is %s", a.Name, a.Status)
		}
		return s.storeKey(tx, Key{Name: name, AgentID: id}, NewToken()), nil
	})
}

// ListForAgent returns an agent's keys, revoked ones included.
func (s *Keys) ListForAgent(ctx context.Context, id core.AgentID, page core.Page[KeyID]) ([]Key, error) {
	a, err := kernel.GetAuthorized(ctx, s.k, s.store.Agents(), id, kernel.AccessAdmin)
	if err != nil {
		return nil, err
	}
	return kernel.ListAuthorized(ctx, s.k, s.store.Keys(), a.CompanyID, kernel.AccessAdmin, KeyQuery{Page: page, CompanyID: a.CompanyID, AgentID: id})
}

// RevokeForAgent makes one of an agent's keys stop working at once.
func (s *Keys) RevokeForAgent(ctx context.Context, id core.AgentID, key KeyID) error {
	_, err := kernel.Edit(ctx, s.k, s.store.Agents(), id, kernel.AccessAdmin, nil, func(tx *kernel.Tx, _ Agent) (Key, error) {
		return s.revokeIf(tx, key, func(k Key) bool { return k.AgentID == id })
	})
	return err
}

func (s *Keys) revokeIf(tx *kernel.Tx, id KeyID, isOwned func(Key) bool) (Key, error) {
	k, ok, err := kernel.Find(tx, s.store.Keys(), id)
	if !ok || !isOwned(k) {
		return k, cmp.Or[error](err, core.Errorf(core.ErrNotFound, "key %v not found for this owner", id))
	}
	revokeKey(tx, s.store, k)
	return k, nil
}

// SetOperatorKey makes token the one key of an operator, and revokes any other
// that they had. It changes nothing if they have that key already.
func (s *Keys) SetOperatorKey(ctx context.Context, user core.UserID, token string) error {
	return s.k.Update(ctx, core.CompanyID{}, kernel.AccessOwner, func(tx *kernel.Tx) error {
		err := core.Validate(struct {
			User  core.UserID `json:"userId" validate:"filled,name"`
			Token string      `json:"token" validate:"filled,title,printascii,excludes= "`
		}{user, token})
		if err != nil {
			return err
		}
		_, id := hashToken(token)
		key, exists, err := kernel.Find(tx, s.store.Keys(), id)
		switch {
		case err != nil:
			return err
		case exists && (key.UserID != user || !key.CompanyID.IsZero()):
			return core.Errorf(core.ErrConflict, "token: it is already the key of another user or of an agent")
		case exists && key.RevokedAt.IsZero():
			return nil
		}
		if err := revokeKeys(tx, s.store, KeyQuery{Operators: true, UserID: user}); err != nil {
			return err
		}
		s.storeKey(tx, Key{Name: "operator", UserID: user}, token)
		return nil
	})
}

// EnsureOperatorKey gives an operator a key if they never had one, and returns
// its token. If they had, it returns "".
func (s *Keys) EnsureOperatorKey(ctx context.Context, user core.UserID) (token string, err error) {
	err = s.k.Update(ctx, core.CompanyID{}, kernel.AccessOwner, func(tx *kernel.Tx) error {
		keys, err := s.store.Keys().List(tx, KeyQuery{Operators: true, UserID: user})
		if err != nil || len(keys) > 0 {
			return err
		}
		token = NewToken()
		return s.SetOperatorKey(tx, user, token)
	})
	if err != nil {
		return "", err
	}
	return token, nil
}

func revokeKey(tx *kernel.Tx, store Store, k Key) {
	if k.RevokedAt.IsZero() {
		k.RevokedAt, k.UpdatedAt = tx.Now, tx.Now
		store.Keys().Put(tx, k)
		tx.AppendAuditEvent("key.revoked", k.entity(), kernel.Attrs{"name": k.Name, "userId": k.UserID})
	}
}

// revokeKeys revokes keys and, if they are a person's, ends that person's sessions.
func revokeKeys(tx *kernel.Tx, store Store, q KeyQuery) error {
	keys, err := kernel.ListAll(tx, store.Keys(), func(p core.Page[KeyID]) KeyQuery {
		q.Page = p
		return q
	})
	for _, k := range keys {
		revokeKey(tx, store, k)
	}
	if err != nil || q.UserID == "" {
		return err
	}
	return store.Sessions().DeleteAll(tx, SessionQuery{UserID: q.UserID})
}

// Authenticate returns the actor that a key or a run token identifies, or an
// [core.ErrUnauthenticated]. ctx needs no actor.
//
// run is the run that the caller says it acts in, or zero. With a run token it must be the token's
// own. With an agent's key, the actor's calls are rejected unless it is a live run of that agent.
// It is ignored for people.
func (s *Keys) Authenticate(ctx context.Context, token string, run core.RunID) (core.Actor, error) {
	a, err := s.resolveActor(ctx, token)
	if err != nil || !a.IsAgent() {
		return a, err
	}
	if !a.Run.IsZero() && !run.IsZero() && run != a.Run {
		return core.Actor{}, core.Errorf(core.ErrRule, "the token belongs to another run than %v", run).WithCode("agent_jwt_run_id_mismatch")
	}
	if a.Run.IsZero() { // a key, which is revoked with its agent
		a.Run = run
		return a, nil
	}
	if _, err := s.k.Authorize(core.WithActor(ctx, a), a.Company, kernel.AccessRead); err != nil {
		return core.Actor{}, err
	}
	return a, nil
}

func (s *Keys) resolveActor(ctx context.Context, token string) (core.Actor, error) {
	if a, ok := s.tokens.verify(token); ok {
		return a, nil
	}
	hash, id := hashToken(token)
	key, _, err := kernel.Find(ctx, s.store.Keys(), id)
	switch {
	case err != nil:
		return core.Actor{}, err
	case !equalHashes(hash, key.Hash) || !key.RevokedAt.IsZero():
		return core.Actor{}, errInvalidCredential()
	case !key.AgentID.IsZero():
		return core.Agent(key.CompanyID, key.AgentID, core.RunID{}), nil
	}
	return newPersonActor(key.CompanyID, key.UserID), nil
}

// newPersonActor returns a member who acts in one company, or without one an operator.
func newPersonActor(company core.CompanyID, user core.UserID) core.Actor {
	return core.Actor{Kind: core.KindUser, User: user, Company: company, Operator: company.IsZero()}
}

func errInvalidCredential() error {
	return core.Errorf(core.ErrUnauthenticated, "the credential is unknown, revoked or expired")
}
