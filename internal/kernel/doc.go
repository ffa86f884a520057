// Package kernel is the write path that the domain packages share: transactions, authorization,
// audit entries, domain events, scheduled tasks and bulk changes.
package kernel
