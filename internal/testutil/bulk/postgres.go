package bulk

import (
	"context"
	"errors"

	"github.com/uptrace/bun"

	"github.com/paperclip/paperclip"
)

// loading runs fill. On Postgres it builds the full-text index afterwards, which is much quicker,
// and does what autovacuum would have done over the year.
func loading(ctx context.Context, db paperclip.Store, fill func() error) error {
	pg, ok := db.(interface{ DB() *bun.DB })
	if !ok {
		return fill()
	}
	exec := func(statement string) error {
		_, err := pg.DB().DB.ExecContext(ctx, statement)
		return err
	}
	var create string
	if err := pg.DB().QueryRowContext(ctx, "SELECT pg_get_indexdef('paperclip_word_index'::regclass)").Scan(&create); err != nil {
		return err
	}
	if err := exec("DROP INDEX paperclip_word_index"); err != nil {
		return err
	}
	err := errors.Join(fill(), exec("SET LOCAL statement_timeout = 0; "+create))
	for _, table := range []string{"issues", "comments", "words", "runs", "costs", "cost_sums", "activity", "approvals", "interactions", "marks"} {
		err = errors.Join(err, exec("VACUUM ANALYZE paperclip_"+table))
	}
	return err
}
