package core

import (
	"database/sql/driver"
	"encoding/json/jsontext"
	"errors"
	"strings"

	"github.com/google/uuid"
)

// ID is a UUID that names a record of type T. The zero ID means "none"; it is
// null in JSON and in a database.
type ID[T any] uuid.UUID

// Key is satisfied by every [ID].
type Key interface{ ~[16]byte }

// CompanyID names a company.
type CompanyID = ID[company]

// GoalID names a goal.
type GoalID = ID[goal]

// ProjectID names a project.
type ProjectID = ID[project]

// AgentID names an agent.
type AgentID = ID[agent]

// IssueID names an issue.
type IssueID = ID[issue]

// CommentID names a comment.
type CommentID = ID[comment]

// RunID names a run.
type RunID = ID[run]

// ApprovalID names an approval.
type ApprovalID = ID[approval]

// SecretID names a secret.
type SecretID = ID[secret]

type (
	company  struct{}
	goal     struct{}
	project  struct{}
	agent    struct{}
	issue    struct{}
	comment  struct{}
	run      struct{}
	approval struct{}
	secret   struct{}
)

// UserID names a person. The host chooses the text.
type UserID string

// NewID returns a new id. Ids made by one process sort in the order of making.
func NewID[K Key]() K { return K(uuid.Must(uuid.NewV7())) }

// DeriveID returns the id that owner and name always give, for records that are
// found by a natural key.
func DeriveID[K, O Key](owner O, name ...string) K {
	return K(uuid.NewSHA1(uuid.UUID(owner), []byte(strings.Join(name, "\x00"))))
}

// ParseID reads an id from its text. The error is an [ErrInvalid].
func ParseID[K Key](s string) (K, error) {
	id, err := uuid.Parse(s)
	if err != nil {
		return K{}, Errorf(ErrInvalid, "%.40q is not a UUID", s)
	}
	return K(id), nil
}

// IsZero reports whether id names nothing.
func (id ID[T]) IsZero() bool { return id == ID[T]{} }

// String returns the usual 36 characters, or "" for the zero ID.
func (id ID[T]) String() string {
	if id.IsZero() {
		return ""
	}
	return uuid.UUID(id).String()
}

// MarshalJSON writes the zero ID as null.
func (id ID[T]) MarshalJSON() ([]byte, error) {
	if id.IsZero() {
		return []byte("null"), nil
	}
	return []byte(`"` + id.String() + `"`), nil
}

// MarshalJSONTo is MarshalJSON for encoding/json/v2, which also calls it for map
// keys. A key cannot be null, so there it writes what MarshalText does.
func (id ID[T]) MarshalJSONTo(enc *jsontext.Encoder) error {
	container, tokenCount := enc.StackIndex(enc.StackDepth())
	isKey := container == '{' && tokenCount%2 == 0
	if id.IsZero() && !isKey {
		return enc.WriteToken(jsontext.Null)
	}
	return enc.WriteToken(jsontext.String(uuid.UUID(id).String()))
}

// MarshalText lets an ID be a map key. It writes the zero ID as the nil UUID,
// which UnmarshalText reads back.
func (id ID[T]) MarshalText() ([]byte, error) { return uuid.UUID(id).MarshalText() }

// UnmarshalText implements [encoding.TextUnmarshaler].
func (id *ID[T]) UnmarshalText(text []byte) error {
	parsed, err := uuid.ParseBytes(text)
	if err != nil {
		return errors.New("must be a UUID")
	}
	*id = ID[T](parsed)
	return nil
}

// Value implements [driver.Valuer].
func (id ID[T]) Value() (driver.Value, error) {
	if id.IsZero() {
		return nil, nil
	}
	return id.String(), nil
}

// Scan implements database/sql's Scanner.
func (id *ID[T]) Scan(src any) error {
	*id = ID[T]{}
	return (*uuid.UUID)(id).Scan(src)
}
