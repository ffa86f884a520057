package sqlite_test

import (
	"context"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/paperclip/paperclip/core"
	"github.com/paperclip/paperclip/internal/testutil/testenv"
	"github.com/paperclip/paperclip/issue"
)

// The file size limit applies to the whole process, so no test of this package may be parallel.
func TestFileThatCannotGrowIsReportedAndRecovers(t *testing.T) {
	path := filepath.Join(t.TempDir(), "test.db")
	testenv.Must(appendEvent(t.Context(), path))(t)
	db := openStore(t, path)
	var original syscall.Rlimit
	testenv.Check(t, syscall.Getrlimit(syscall.RLIMIT_FSIZE, &original))
	restoreLimit := func() { testenv.Check(t, syscall.Setrlimit(syscall.RLIMIT_FSIZE, &original)) }
	defer restoreLimit()
	testenv.Check(t, syscall.Setrlimit(syscall.RLIMIT_FSIZE, &syscall.Rlimit{Cur: 256 << 10, Max: original.Max}))
	testenv.Check(t, db.CheckWritable(t.Context()))

	company := core.CompanyID{1}
	err := db.Update(t.Context(), company, func(ctx context.Context) error {
		db.Comments().Put(ctx, issue.Comment{Record: core.Record[core.CommentID]{ID: core.CommentID{1}, CompanyID: company}, Body: strings.Repeat("x ", 1<<18)})
		return nil
	})
	testenv.AssertContains(t, err, "disk")
	testenv.AssertContains(t, db.CheckWritable(t.Context()), "disk")
	restoreLimit()
	waitUntilWritable(t, db)
}
