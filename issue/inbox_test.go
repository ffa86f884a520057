package issue_test

import (
	"context"
	"fmt"
	"testing"

	"github.com/paperclip/paperclip/company"
	"github.com/paperclip/paperclip/core"
	"github.com/paperclip/paperclip/internal/testutil/testenv"
	"github.com/paperclip/paperclip/issue"
	"github.com/paperclip/paperclip/papercliptest"
)

// BenchmarkInbox reads a page of 50 for the person who made all of a company's issues, and for one who has a few.
func BenchmarkInbox(b *testing.B) {
	for _, size := range []int{200, 20_000} {
		kit := papercliptest.New(b, nil)
		testenv.Check(b, kit.InTx(kit.Ctx, kit.Company.ID, func(ctx context.Context) error {
			for i := range size {
				user := core.UserID(fmt.Sprint(i / 50))
				testenv.Must(kit.Companies.SetMember(ctx, kit.Company.ID, company.Seat{UserID: user, Role: company.Regular}))(b)
				testenv.Must(kit.Issues.Create(ctx, issue.Draft{CompanyID: kit.Company.ID, Title: "T", AssigneeUserID: user}))(b)
			}
			return nil
		}))
		for name, user := range map[string]core.UserID{"all": papercliptest.Board, "few": "0"} {
			q := issue.Query{Limit: 50, CompanyID: kit.Company.ID, TouchedBy: user, NotArchivedBy: user}
			b.Run(fmt.Sprint(size, "/", name), func(b *testing.B) {
				for b.Loop() {
					testenv.Equal(b, "issues", len(testenv.Must(kit.Issues.List(kit.Ctx, q))(b)), 50)
				}
			})
		}
	}
}
