package agent

import (
	"context"

	"github.com/paperclip/paperclip/company"
	"github.com/paperclip/paperclip/core"
	"github.com/paperclip/paperclip/internal/kernel"
)

// getKeyAccess returns the access needed to manage user's keys: read for that user, owner for anyone else.
func getKeyAccess(ctx context.Context, user core.UserID) kernel.Access {
	if a, _ := core.ActorFrom(ctx); a.IsPerson() && a.User == user {
		return kernel.AccessRead
	}
	return kernel.AccessOwner
}

// CreateForMember makes a key with which a board member acts in one company, in
// whatever role they have at the time. A member may make their own, and an owner anyone's.
func (s *Keys) CreateForMember(ctx context.Context, id core.CompanyID, user core.UserID, name string) (NewKey, error) {
	return kernel.Write(ctx, s.k, id, getKeyAccess(ctx, user), keyName{name}, func(tx *kernel.Tx) (NewKey, error) {
		if _, err := s.store.Members().Get(tx, company.MemberID(id, user)); err != nil {
			return NewKey{}, err
		}
		return s.storeKey(tx, Key{Name: name, UserID: user}, NewToken()), nil
	})
}

// ListForMember returns a board member's keys, revoked ones included.
func (s *Keys) ListForMember(ctx context.Context, id core.CompanyID, user core.UserID, page core.Page[KeyID]) ([]Key, error) {
	type query struct {
		core.Page[KeyID]
		User core.UserID `json:"userId" validate:"filled,name"`
	}
	if err := s.k.AuthorizeQuery(ctx, id, getKeyAccess(ctx, user), query{page, user}); err != nil {
		return nil, err
	}
	keys, err := s.store.Keys().List(ctx, KeyQuery{Page: page, CompanyID: id, UserID: user})
	if err == nil && len(keys) == 0 { // a former member's stay readable
		_, err = s.store.Members().Get(ctx, company.MemberID(id, user))
	}
	return keys, err
}

// RevokeForMember makes one of a board member's keys stop working at once.
func (s *Keys) RevokeForMember(ctx context.Context, id core.CompanyID, user core.UserID, key KeyID) error {
	_, err := kernel.Write(ctx, s.k, id, getKeyAccess(ctx, user), nil, func(tx *kernel.Tx) (Key, error) {
		return s.revokeIf(tx, key, func(k Key) bool { return user != "" && k.UserID == user })
	})
	return err
}
