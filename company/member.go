package company

import (
	"context"

	"github.com/paperclip/paperclip/core"
	"github.com/paperclip/paperclip/internal/kernel"
)

// Role is a board member's level of access.
type Role string

// The roles.
const (
	// Owner may also manage members and their keys, and delete the company.
	Owner Role = "owner"
	// Regular may do everything else.
	Regular Role = "member"
	// Viewer may only read.
	Viewer Role = "viewer"
)

func (r Role) access() kernel.Access {
	switch r {
	case Owner:
		return kernel.AccessOwner
	case Regular:
		return kernel.AccessAdmin
	default:
		return kernel.AccessRead
	}
}

// Member is a person's membership of a company's board.
type Member struct {
	core.Record[core.ID[Member]]
	UserID core.UserID `json:"userId"`
	Role   Role        `json:"role"`
}

// MemberQuery selects the members of a company, oldest first.
type MemberQuery struct {
	core.Page[core.ID[Member]]
	CompanyID core.CompanyID `json:"-"`
	Role      Role           `json:"role" validate:"omitempty,oneof=owner member viewer"`
}

// MemberID returns the id of a person's membership in a company.
func MemberID(company core.CompanyID, user core.UserID) core.ID[Member] {
	return core.DeriveID[core.ID[Member]](company, string(user))
}

func newMember(tx *kernel.Tx, user core.UserID, role Role) Member {
	return Member{Record: kernel.RecordWithID(tx, MemberID(tx.Company, user)), UserID: user, Role: role}
}

// authorizeMember is the authorization check for people.
func (s *Service) authorizeMember(ctx context.Context, a core.Actor, company core.CompanyID, need kernel.Access) error {
	if !a.IsPerson() {
		return nil
	}
	if a.Operator {
		_, err := s.store.Companies().Get(ctx, company)
		return err
	}
	m, isMember, err := kernel.Find(ctx, s.store.Members(), MemberID(company, a.User))
	switch {
	case err != nil:
		return err
	case !isMember:
		return core.Errorf(core.ErrForbidden, "user %q is not on this company's board", a.User)
	case m.Role.access() < need:
		return core.Errorf(core.ErrForbidden, "the role %s may not do this", m.Role)
	}
	return nil
}

// MemberRemoved is emitted when a person has left the board.
type MemberRemoved struct{ UserID core.UserID }

// Seat names a person and their role.
type Seat struct {
	UserID core.UserID `json:"userId" validate:"filled,name"`
	Role   Role        `json:"role" validate:"required,oneof=owner member viewer"`
}

func (m Member) entity() kernel.Entity { return kernel.Entity{Type: "member", ID: string(m.UserID)} }

// Members returns a company's board.
func (s *Service) Members(ctx context.Context, q MemberQuery) ([]Member, error) {
	return kernel.ListAuthorized(ctx, s.k, s.store.Members(), q.CompanyID, kernel.AccessRead, q)
}

// Role returns the calling person's role in a company. An operator's is [Owner].
func (s *Service) Role(ctx context.Context, id core.CompanyID) (Role, error) {
	a, err := s.k.Authorize(ctx, id, kernel.AccessRead)
	switch {
	case err != nil:
		return "", err
	case a.Operator:
		return Owner, nil
	}
	m, err := s.store.Members().Get(ctx, MemberID(id, a.User))
	return m.Role, err
}

// SetMember adds a person to a company's board, or changes their role. Only an owner may, and one
// owner must remain.
func (s *Service) SetMember(ctx context.Context, id core.CompanyID, membership Seat) (Member, error) {
	return kernel.Write(ctx, s.k, id, kernel.AccessOwner, membership, func(tx *kernel.Tx) (Member, error) {
		m, isMember, err := kernel.Find(tx, s.store.Members(), MemberID(id, membership.UserID))
		if err != nil || m.Role == membership.Role {
			return m, err
		}
		was := m.Role
		if !isMember {
			m = newMember(tx, membership.UserID, membership.Role)
		}
		m.Role, m.UpdatedAt = membership.Role, tx.Now
		s.store.Members().Put(tx, m)
		tx.AppendAuditEvent("member.role_set", m.entity(), core.Changes{"role": {From: was, To: m.Role}})
		return m, s.requireOwner(tx, was)
	})
}

// RemoveMember takes a person off a company's board and revokes their keys. Their open
// issues and reviews pass to the board. Only an owner may, and one owner must remain.
func (s *Service) RemoveMember(ctx context.Context, id core.CompanyID, user core.UserID) error {
	_, err := kernel.Write(ctx, s.k, id, kernel.AccessOwner, nil, func(tx *kernel.Tx) (Member, error) {
		m, err := s.store.Members().Get(tx, MemberID(id, user))
		if err != nil {
			return m, err
		}
		s.store.Members().Delete(tx, m.ID)
		tx.AppendAuditEvent("member.removed", m.entity(), kernel.Attrs{"role": m.Role})
		if err := s.requireOwner(tx, m.Role); err != nil {
			return m, err
		}
		return m, tx.Emit(MemberRemoved{user})
	})
	return err
}

// FindOwner returns, without authorization, the first owner of tx's company other than except. If
// except is the only owner, it returns except.
func FindOwner(tx *kernel.Tx, store Store, except core.UserID) (core.UserID, error) {
	owners, err := store.Members().List(tx, MemberQuery{Role: Owner})
	for _, m := range owners {
		if m.UserID != except {
			return m.UserID, nil
		}
	}
	return except, err
}

// requireOwner returns an error if lost is Owner and the company has no owner left.
func (s *Service) requireOwner(tx *kernel.Tx, lost Role) error {
	if lost != Owner {
		return nil
	}
	owners, err := s.store.Members().List(tx, MemberQuery{Role: Owner})
	if err == nil && len(owners) == 0 {
		return core.Errorf(core.ErrRule, "a company needs an owner; name another first")
	}
	return err
}
