package core

// IdempotencyRecord maps an idempotency key to the row that it created.
type IdempotencyRecord struct {
	Record[ID[IdempotencyRecord]]
	Made ID[IdempotencyRecord]
}
