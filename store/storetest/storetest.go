// Package storetest is the suite that every [store.Store] must pass.
//
//	func TestStore(t *testing.T) { storetest.Run(t, openEmptyStore) }
package storetest

import (
	"context"
	"errors"
	"reflect"
	"testing"
	"time"

	"github.com/paperclip/paperclip/core"
	"github.com/paperclip/paperclip/store"
)

// Run checks the contracts of [core.Store], [core.Table] and every query. open returns
// an empty store that lasts until the given test ends; it is called concurrently.
func Run(t *testing.T, open func(*testing.T) store.Store) {
	for name, test := range map[string]func(*testing.T, store.Store){
		"RoundTrip": testRoundTrip, "InvalidText": testInvalidText, "Copies": testCopies, "Purge": testPurge,
		"CompanyQueries": testCompanyQueries, "IssueQueries": testIssueQueries, "AttachmentQueries": testAttachmentQueries,
		"CostQueries": testCostQueries, "RunQueries": testRunQueries, "PageLimit": testPageLimit, "Events": testEvents,
		"GovernanceQueries": testGovernanceQueries, "ScheduleQueries": testScheduleQueries, "RecoveryQueries": testRecoveryQueries,
		"Isolation": testIsolation, "Rollback": testRollback, "Cancelled": testCancelled, "Exclusion": testExclusion, "LongTransactions": testLongTransactions,
		"NestedUpdates": testNestedUpdates, "SharedCommits": testSharedCommits, "SkillQueries": testSkillQueries, "WorkspaceQueries": testWorkspaceQueries,
		"FileQueries": testFileQueries, "InboxQueries": testInboxQueries,
		"Search": testSearch, "SearchFollowsChanges": testSearchFollowsChanges, "LongLists": testLongLists, "CostSums": testCostSums,
		"DueRuns": testDueRuns, "PendingQueues": testPendingQueues,
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			test(t, open(t))
		})
	}
}

var errRejected = errors.New("rejected by the test")

func requireNoError(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func assertEqual[T any](t *testing.T, what string, got, want T) {
	t.Helper()
	if !reflect.DeepEqual(got, want) {
		t.Errorf("%s:\n got %+v\nwant %+v", what, got, want)
	}
}

func assertErrorIs(t *testing.T, what string, err, kind error) {
	t.Helper()
	if !errors.Is(err, kind) {
		t.Errorf("%s: got error %v, want %v", what, err, kind)
	}
}

// mustCommit runs fn in a transaction that must commit.
func mustCommit(t *testing.T, s store.Store, company core.CompanyID, fn func(context.Context)) {
	t.Helper()
	requireNoError(t, s.Update(t.Context(), company, func(ctx context.Context) error {
		fn(ctx)
		return nil
	}))
}

// timeAt returns a time that lies some seconds after a fixed one.
func timeAt(seconds int) time.Time {
	return time.Date(2030, time.January, 7, 9, 0, seconds, 123_000_000, time.UTC)
}

func newCompany() core.CompanyID { return core.NewID[core.CompanyID]() }

func newRecord[K core.Key](company core.CompanyID) core.Record[K] {
	return core.Record[K]{ID: core.NewID[K](), CompanyID: company, CreatedAt: timeAt(0), UpdatedAt: timeAt(0)}
}
