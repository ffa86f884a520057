package papercliptest_test

import (
	"fmt"
	"log"
	"os"
	"slices"
	"time"

	"github.com/paperclip/paperclip/budget"
	"github.com/paperclip/paperclip/core"
	"github.com/paperclip/paperclip/heartbeat/routine"
	"github.com/paperclip/paperclip/issue"
	"github.com/paperclip/paperclip/papercliptest"
)

// simulateMonth gives each of ten agents a daily routine, lets 30 days pass, and returns
// how many issues are done and what they cost.
func simulateMonth(t papercliptest.TB) (done int, spent core.Money) {
	kit := papercliptest.New(t, nil)
	check := func(_ any, err error) {
		if err != nil {
			t.Fatalf("%v", err)
		}
	}
	for i := range 10 {
		worker := kit.Hire(fmt.Sprint("Worker ", i), papercliptest.Steps(papercliptest.Spend(5*core.Cent), papercliptest.Finish("Sent.")))
		report, err := kit.Routines.Create(kit.Ctx, routine.Draft{
			CompanyID: kit.Company.ID, Title: "Report for {{date}}", AssigneeID: worker.ID,
		})
		check(report, err)
		check(kit.Routines.AddTrigger(kit.Ctx, report.ID, routine.TriggerDraft{
			Kind: routine.BySchedule, Cron: new(fmt.Sprintf("0 %d * * *", 8+i)),
		}))
	}

	kit.Advance(30 * 24 * time.Hour)

	counts, err := kit.Issues.Counts(kit.Ctx, kit.Company.ID)
	check(counts, err)
	total, err := kit.Budgets.Spent(kit.Ctx, budget.Query{CompanyID: kit.Company.ID})
	check(total, err)
	return counts[issue.Done], total.Spend
}

// A month of company life in a unit test. In a test of your own, pass its *testing.T.
func Example_month() {
	var t exampleT
	defer t.runCleanups()
	done, spent := simulateMonth(&t)
	fmt.Println(done, "reports for", spent)
	// Output: 300 reports for $15.00
}

// exampleT stands in for the *testing.T that an example lacks.
type exampleT struct{ cleanups []func() }

func (*exampleT) Helper()                           {}
func (*exampleT) Fatalf(format string, args ...any) { log.Panicf(format, args...) }
func (t *exampleT) Cleanup(f func())                { t.cleanups = append(t.cleanups, f) }

func (t *exampleT) TempDir() string {
	dir, err := os.MkdirTemp("", "example")
	if err != nil {
		t.Fatalf("%v", err)
	}
	t.Cleanup(func() { _ = os.RemoveAll(dir) })
	return dir
}

func (t *exampleT) runCleanups() {
	for _, f := range slices.Backward(t.cleanups) {
		f()
	}
}
