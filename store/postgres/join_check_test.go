package postgres_test

import (
	"context"
	"testing"

	"github.com/paperclip/paperclip"
	"github.com/paperclip/paperclip/core"
	"github.com/paperclip/paperclip/internal/testutil/pgtest"
	"github.com/paperclip/paperclip/internal/testutil/testenv"
	"github.com/paperclip/paperclip/issue"
	"github.com/paperclip/paperclip/papercliptest"
	"github.com/paperclip/paperclip/store/postgres"
)

func TestCompletionCheckNeverRunsInAJoinedTransaction(t *testing.T) {
	host := hostDB(t, pgtest.URL(t))
	db := testenv.Must(postgres.New(t.Context(), host))(t)
	kit := papercliptest.New(t, &paperclip.Config{Store: db, CheckCompletion: func(context.Context, issue.Issue) error {
		t.Error("the check ran")
		return nil
	}})
	is := kit.Create(issue.Draft{Title: "Build"})
	tx := testenv.Must(host.BeginTx(t.Context(), nil))(t)
	testenv.AssertErrorIs(kit.Issues.Update(db.Join(kit.Ctx, tx), is.ID, issue.Patch{Status: issue.Done}))(t, core.ErrRule)
	testenv.Check(t, tx.Commit())
	kit.WantStatus(is.ID, issue.Backlog)
}
