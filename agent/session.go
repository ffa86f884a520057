package agent

import (
	"cmp"
	"context"
	"crypto/subtle"
	"time"

	"github.com/paperclip/paperclip/company"
	"github.com/paperclip/paperclip/core"
	"github.com/paperclip/paperclip/internal/kernel"
)

// The lifetimes of a sign-in link and of a session.
const (
	LinkLife    = 24 * time.Hour
	SessionLife = 30 * 24 * time.Hour
)

// SessionID names a [Session].
type SessionID = core.ID[keyKind]

// Session is a person's browser session, or the one-time link that starts one. CompanyID is zero
// for an operator. Neither is accepted as an API key, and only token hashes are stored.
type Session struct {
	core.Record[SessionID]
	UserID core.UserID
	Link   bool
	Hash   string
	// KeyID is the key that started the session, and whose revocation ends it.
	KeyID KeyID
	// ProofHash is the hash of the proof passed to [Keys.SignIn].
	ProofHash string
	ExpiresAt time.Time
}

// SessionQuery selects sessions and links.
type SessionQuery struct {
	core.Page[SessionID]
	UserID    core.UserID
	ExpiredBy time.Time
}

// SessionToken is the token of a link or of a session, which cannot be read again.
type SessionToken struct {
	Token     string    `json:"token"`
	ExpiresAt time.Time `json:"expiresAt"`
}

// Invitation names whom a sign-in link is for.
type Invitation struct {
	// CompanyID is the company of which the user is a board member. Zero makes a link for the calling operator.
	CompanyID core.CompanyID `json:"companyId"`
	// UserID defaults to the caller.
	UserID core.UserID `json:"userId" validate:"name"`
}

// SessionUser is the authenticated user of a session.
type SessionUser struct {
	core.Actor
	// Proven is true if the proof matches the one with which the session started.
	Proven bool
}

// Invite makes the token of a one-time link with which a person signs in. A member may make
// their own, and an owner anyone's.
func (s *Keys) Invite(ctx context.Context, to Invitation) (pass SessionToken, err error) {
	by, _ := core.ActorFrom(ctx)
	to.UserID = cmp.Or(to.UserID, by.User)
	err = s.k.Update(ctx, to.CompanyID, getKeyAccess(ctx, to.UserID), func(tx *kernel.Tx) (err error) {
		switch err = core.Validate(to); {
		case err != nil:
		case !to.CompanyID.IsZero():
			_, err = s.store.Members().Get(tx, company.MemberID(to.CompanyID, to.UserID))
		case to.UserID != by.User || !by.IsPerson():
			err = core.Invalid("companyId", "is required in a link for someone else")
		}
		if err == nil {
			pass, err = s.storeSession(tx, Session{UserID: to.UserID, Link: true}, "session.link_created", LinkLife)
		}
		return err
	})
	return pass, err
}

// storeSession stores a session or a link, and drops those that have expired.
func (s *Keys) storeSession(tx *kernel.Tx, session Session, action string, lifetime time.Duration) (SessionToken, error) {
	if err := s.store.Sessions().DeleteAll(tx, SessionQuery{ExpiredBy: tx.Now}); err != nil {
		return SessionToken{}, err
	}
	pass := SessionToken{NewToken(), tx.Now.Add(lifetime)}
	hash, id := hashToken(pass.Token)
	session.Record, session.Hash, session.ExpiresAt = kernel.RecordWithID(tx, id), hash, pass.ExpiresAt
	s.store.Sessions().Put(tx, session)
	tx.AppendAuditEvent(action, session.entity(), kernel.Attrs{"userId": session.UserID})
	return pass, nil
}

func (s Session) entity() kernel.Entity { return kernel.Entity{Type: "session", ID: s.ID.String()} }

// getLiveSession returns the live session or link that has a token.
func (s *Keys) getLiveSession(ctx context.Context, token string, link bool) (Session, error) {
	hash, id := hashToken(token)
	found, _, err := kernel.Find(ctx, s.store.Sessions(), id)
	if err != nil {
		return found, err
	}
	key, _, err := kernel.Find(ctx, s.store.Keys(), found.KeyID)
	if err == nil && (!equalHashes(hash, found.Hash) || found.Link != link || !s.k.Now().Before(found.ExpiresAt) || !key.RevokedAt.IsZero()) {
		err = errInvalidCredential()
	}
	return found, err
}

// SignIn starts a session with a link's token, which it consumes, or with a person's key. It needs
// no actor. proof is a second secret, for the browser to keep apart from the session's token; it
// may be empty.
func (s *Keys) SignIn(ctx context.Context, token, proof string) (pass SessionToken, err error) {
	link, err := s.getLiveSession(ctx, token, true)
	actor, started := newPersonActor(link.CompanyID, link.UserID), Session{}
	if core.IsRefusal(err) {
		actor, err = s.resolveActor(ctx, token)
		_, started.KeyID = hashToken(token)
	}
	switch {
	case err != nil:
		return pass, err
	case !actor.IsPerson():
		return pass, core.Errorf(core.ErrForbidden, "only a person may sign in")
	}
	started.UserID = actor.User
	started.ProofHash, _ = hashToken(proof)
	err = s.k.Update(core.WithActor(ctx, actor), actor.Company, kernel.AccessRead, func(tx *kernel.Tx) (err error) {
		if started.KeyID.IsZero() {
			if _, err := s.getLiveSession(tx, token, true); err != nil { // another has just used it
				return err
			}
			s.store.Sessions().Delete(tx, link.ID)
		}
		pass, err = s.storeSession(tx, started, "session.started", SessionLife)
		return err
	})
	return pass, err
}

// AuthenticateSession returns the user of the session that token identifies, or an [core.ErrUnauthenticated].
// ctx needs no actor.
func (s *Keys) AuthenticateSession(ctx context.Context, token, proof string) (SessionUser, error) {
	found, err := s.getLiveSession(ctx, token, false)
	if err != nil {
		return SessionUser{}, err
	}
	given, _ := hashToken(proof)
	none, _ := hashToken("")
	return SessionUser{newPersonActor(found.CompanyID, found.UserID), found.ProofHash == none || equalHashes(given, found.ProofHash)}, nil
}

// SignOut ends a session. It needs no actor.
func (s *Keys) SignOut(ctx context.Context, token string) error {
	found, err := s.getLiveSession(ctx, token, false)
	if err != nil {
		return err
	}
	return s.k.Update(core.WithActor(ctx, newPersonActor(found.CompanyID, found.UserID)), found.CompanyID, kernel.AccessRead, func(tx *kernel.Tx) error {
		s.store.Sessions().Delete(tx, found.ID)
		tx.AppendAuditEvent("session.ended", found.entity(), kernel.Attrs{"userId": found.UserID})
		return nil
	})
}

func equalHashes(hash, other string) bool {
	return subtle.ConstantTimeCompare([]byte(hash), []byte(other)) == 1
}
