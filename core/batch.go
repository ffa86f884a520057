package core

import (
	"encoding/json"
)

// Batch is a stored part of a [Bulk] change that has yet to be applied.
type Batch struct {
	Record[ID[Batch]]
	Kind string
	// Actor is who made the change.
	Actor   *Actor
	Payload json.RawMessage
}

// BatchQuery selects batches, oldest first.
type BatchQuery struct {
	Page[ID[Batch]]
	Kind string
}
