// Package core holds the types that every other package shares: ids, actors, errors, money,
// the clock, audit events and pages.
//
// A host mostly needs the ids, [Actor], the error kinds and [Money]. [Store] and [Table] are
// the contracts of a store.
package core
