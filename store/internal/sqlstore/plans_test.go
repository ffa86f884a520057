package sqlstore_test

import (
	"context"
	"database/sql"
	"database/sql/driver"
	"regexp"
	"strings"
	"sync"
	"testing"

	"github.com/uptrace/bun"
	"github.com/uptrace/bun/dialect/pgdialect"
	"github.com/uptrace/bun/driver/pgdriver"
	"modernc.org/sqlite"

	"github.com/paperclip/paperclip"
	"github.com/paperclip/paperclip/core"
	"github.com/paperclip/paperclip/internal/sliceutil"
	"github.com/paperclip/paperclip/internal/testutil/bulk"
	"github.com/paperclip/paperclip/internal/testutil/pgtest"
	"github.com/paperclip/paperclip/internal/testutil/testenv"
	pt "github.com/paperclip/paperclip/papercliptest"
	"github.com/paperclip/paperclip/store/internal/sqlitedb"
	"github.com/paperclip/paperclip/store/postgres"
)

func TestMain(m *testing.M) { testenv.Main(m) }

// queryRecorder makes connections that note their queries.
type queryRecorder struct {
	driver.Connector
	mu      sync.Mutex
	queries []string
	// argumentCounts has the number of placeholders of each query.
	argumentCounts map[string]int
}

type innerConn interface {
	driver.Conn
	driver.ConnBeginTx
	driver.ExecerContext
	driver.QueryerContext
}

type recordingConn struct {
	innerConn
	recorder *queryRecorder
}

func (t *queryRecorder) Connect(ctx context.Context) (driver.Conn, error) {
	conn, err := t.Connector.Connect(ctx)
	if err != nil {
		return nil, err
	}
	return recordingConn{conn.(innerConn), t}, nil
}

func (c recordingConn) QueryContext(ctx context.Context, query string, args []driver.NamedValue) (driver.Rows, error) {
	c.recorder.mu.Lock()
	c.recorder.queries = append(c.recorder.queries, query)
	c.recorder.argumentCounts[query] = len(args)
	c.recorder.mu.Unlock()
	return c.innerConn.QueryContext(ctx, query, args)
}

func (t *queryRecorder) take() (queries []string) {
	t.mu.Lock()
	defer t.mu.Unlock()
	queries, t.queries = t.queries, nil
	return queries
}

// planner is a store whose queries can be explained.
type planner struct {
	*queryRecorder
	store paperclip.Store
	db    *sql.DB
	// explain starts a statement whose last column is the plan.
	explain string
}

func openPlanner(t *testing.T, name string) (p planner) {
	if name == "postgres" { // whose tables are so small here that it would rather read them whole
		p.queryRecorder = &queryRecorder{argumentCounts: map[string]int{}, Connector: pgdriver.NewConnector(pgdriver.WithDSN(pgtest.URL(t) + "&enable_seqscan=off&random_page_cost=1.1"))}
		p.db, p.explain = sql.OpenDB(p.queryRecorder), "EXPLAIN (COSTS OFF) "
		p.store = testenv.Must(postgres.New(t.Context(), bun.NewDB(p.db, pgdialect.New())))(t)
	} else {
		p.queryRecorder = &queryRecorder{argumentCounts: map[string]int{}, Connector: testenv.Must(sqlite.NewConnector("file::memory:"))(t)}
		p.db, p.explain = sql.OpenDB(p.queryRecorder), "EXPLAIN QUERY PLAN "
		p.db.SetMaxOpenConns(1)
		p.store = testenv.Must(sqlitedb.Open(t.Context(), p.db, p.db))(t)
	}
	t.Cleanup(func() { testenv.Check(t, p.db.Close()) })
	return p
}

func (p planner) plan(t *testing.T, query string) (plan string) {
	p.mu.Lock()
	nulls := make([]any, p.argumentCounts[query])
	p.mu.Unlock()
	rows := testenv.Must(p.db.QueryContext(t.Context(), p.explain+query, nulls...))(t)
	defer func() { testenv.Check(t, rows.Close()) }()
	var line string
	columns := make([]any, len(testenv.Must(rows.Columns())(t)))
	for i := range columns {
		columns[i] = &line
	}
	for rows.Next() {
		testenv.Check(t, rows.Scan(columns...))
		plan += line + "\n"
	}
	testenv.Check(t, rows.Err())
	return plan
}

var (
	// scan matches a step that reads a whole table or index that grows with history.
	scan = regexp.MustCompile(`Seq Scan on paperclip_(issues|comments|words|runs|costs|cost_sums|activity|marks)\b|(?m)^SCAN (paperclip_(issues|comments|runs|costs|activity)|[cimrw])\b|^SCAN t USING|AUTOMATIC`)
	// wide matches a step through an index of all of a company's or an agent's history, and
	// sorting a step that sorts.
	wide    = regexp.MustCompile(`issues_by_(company|urgency|update|project)|runs_by_(company|agent)|costs_by_(company|agent|project)|activity_by_seq`)
	sorting = regexp.MustCompile(`(?m)Sort$|TEMP B-TREE FOR .*ORDER BY`)
	// bounded matches a query that may sort what such an index gives: a stretch of it, or of the ledger's days.
	bounded = regexp.MustCompile(`FROM \(SELECT \* FROM|cost_sums`)
	// unsummed matches the reports that read every ledger line which they select.
	unsummed = regexp.MustCompile(`^costs/[\w-]+/issue$|^costs/agent/(project|goal|billingCode)$|^costs/project/(agent|model|agentModel)$`)
)

// requiredIndexes names an index without which the reads that a pattern matches would walk through a whole history.
var requiredIndexes = map[string]string{
	`^issues/(search-(rare|nothing|identifier|common-rare)|rare-label|quiet-(inbox|unread))/`: "paperclip_word_index|VIRTUAL TABLE",
	`^issues/search-(rare|nothing)/`:                 `Index Cond: \(id = ANY|SEARCH t USING .*\(id=\?\)`,
	`^issues/(open|todo|cancelled)/priority|^digest`: "issues_by_status",
	`^issues/(agent-open|quiet-agent)/`:              "issues_by_assignee",
	`^issues/quiet-user/`:                            "issues_by_person",
	`^issues/escalated/|^digest`:                     "issues_by_escalated",
	`^runs/(agent-)?cancelled`:                       "runs_by_trouble",
	`^runs/(agent-)?live`:                            "runs_by_live",
	`^audit/agent`:                                   "activity_by_agent",
	`^audit/entity`:                                  "activity_by_entity",
	`^audit/rare-type`:                               "activity_by_type",
	`^costs/agent/(lines|issue)`:                     "costs_by_agent",
	`^costs/run/`:                                    "costs_by_run",
	`^costs/tree/`:                                   "costs_by_issue",
	`^costs/(30-days|year|ever)/(overall|day|agent|project|goal|billingCode|model)`: "cost_sums|USING PRIMARY KEY",
}

// check fails the test for each query of a call that scans or sorts a history, and returns their plans.
func (p planner) check(t *testing.T, name string, call func() error) (plans string) {
	p.take()
	testenv.Check(t, call())
	for _, query := range sliceutil.Distinct(p.take()) {
		plan := p.plan(t, query)
		plans += plan
		scansTable := strings.Count(plan, "SCAN t\n") > strings.Count(plan, "CO-ROUTINE t\n") // and not a subquery's rows
		whole := scan.MatchString(plan) || scansTable && !bounded.MatchString(query)
		if whole || wide.MatchString(plan) && sorting.MatchString(plan) && !bounded.MatchString(query) && !unsummed.MatchString(name) && !isNarrowed(name, plan) {
			t.Errorf("%s reads a whole history:\n%s\n%s", name, query, plan)
		}
	}
	return plans
}

// isNarrowed reports whether a plan sorts a project's issues, which is chosen only after counting them.
func isNarrowed(name, plan string) bool {
	return strings.HasPrefix(name, "issues/project") && wide.FindString(plan) == "issues_by_project"
}

func TestNoReadOrHeartbeatScansAWholeHistory(t *testing.T) {
	for _, name := range []string{"sqlite", "postgres"} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			p := openPlanner(t, name)
			kit := pt.New(t, &paperclip.Config{Store: p.store})
			at := testenv.Must(bulk.Fill(kit.Ctx, kit.Engine, p.store, bulk.Size{Companies: 2, Agents: 24, Issues: 1600, Runs: 1600}))(t)
			kit.Settle()
			for _, read := range bulk.Reads(kit.Ctx, kit.Engine, at) {
				plans := p.check(t, read.Name, read.Call)
				for reads, index := range requiredIndexes {
					if regexp.MustCompile(reads).MatchString(read.Name) && !regexp.MustCompile(index).MatchString(plans) {
						t.Errorf("%s does not use %s:\n%s", read.Name, index, plans)
					}
				}
			}

			busy := testenv.Must(kit.Agents.Get(kit.Ctx, at.Agent))(t)
			kit.Script(busy.ID, pt.Steps(pt.Spend(core.Cent), pt.Finish("Done.")))
			plans := p.check(t, "a heartbeat", func() error {
				kit.Assign(busy, "One more")
				kit.Settle()
				return nil
			})
			if wide.MatchString(plans) {
				t.Errorf("a heartbeat uses %s:\n%s", wide.FindString(plans), plans)
			}
		})
	}
}
