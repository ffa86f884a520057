package postgres

import (
	"context"
	"fmt"
)

// Ping reports whether [Open] could connect with a connection string. It changes nothing.
func Ping(ctx context.Context, connString string) error {
	c, err := parseConfig(connString)
	if err != nil {
		return fmt.Errorf("postgres: %w", err)
	}
	pool, err := openPool(ctx, c)
	if err != nil {
		return fmt.Errorf("postgres: %w", err)
	}
	return pool.Close()
}
