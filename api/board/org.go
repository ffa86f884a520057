package board

import (
	"cmp"
	"slices"
	"strings"

	"github.com/paperclip/paperclip/agent"
	"github.com/paperclip/paperclip/core"
	"github.com/paperclip/paperclip/heartbeat"
)

// Bounds on one page of the org chart: its agents, and those side by side under one manager.
const (
	maxChartNodes        = 300
	maxReportsPerManager = 100
	// maxColumnTeamSize is the size above which a team of teams is spread over the page's width.
	maxColumnTeamSize = 16
)

// chartNode is one agent in the org chart.
type chartNode struct {
	agent.Node
	// Run is one that it has running, or zero.
	Run *heartbeat.Run
	// Team are those of its reports that are shown, and Size counts everyone below it.
	Team []*chartNode
	Size int
	// Spread lays its reports out side by side. Cut is true if some are on a separate page.
	Spread, Cut bool
}

type orgChart struct {
	// Leaders and Loners are at the top, with and without reports.
	Leaders, Loners []*chartNode
	pager
	Counts map[agent.Status]int
	// Found replaces the chart when there is a filter.
	Found *list[agent.Agent]
}

// Staff counts the agents that are not terminated, and Working those that are running.
func (c orgChart) Staff() int { return sumCounts(c.Counts) - c.Counts[agent.Terminated] }

func (c orgChart) Working() int { return c.Counts[agent.Running] }

func showOrg(rc *requestContext) (_ page, err error) {
	c, p := orgChart{Param: "after"}, page{Template: "org", Title: "Agents", Section: "agents"}
	if c.Counts, err = rc.Agents.Counts(rc, rc.company.ID); err != nil {
		return p, err
	}
	if rc.formText("q") != "" || rc.formText("status") != "" {
		found, err := readPage(rc, "after", pageSize, rc.findAgents)
		c.Found = &found
		p.Data = c
		return p, err
	}
	top, err := rc.Agents.Org(rc, rc.company.ID)
	if err != nil {
		return p, err
	}
	if under := rc.formText("under"); under != "" {
		manager, ok := findNode(top, under)
		if !ok {
			return p, errNoPage()
		}
		manager.Reports = c.pageAfter(manager.Reports, rc.formText("after"))
		top, p.Title = []agent.Node{manager}, "Team of "+manager.Name
	} else {
		top = c.pageAfter(top, rc.formText("after"))
	}
	running, err := rc.Runs.List(rc, heartbeat.Query{CompanyID: rc.company.ID, Statuses: []heartbeat.Status{heartbeat.Running}})
	if err != nil {
		return page{}, err
	}
	c.layOutNodes(top, running)
	p.Data = c
	return p, preloadIssues(rc, running, func(r heartbeat.Run) core.IssueID { return r.IssueID })
}

// findAgents reads a page of the agents that the filters select.
func (rc *requestContext) findAgents(p core.Page[core.AgentID]) (found []agent.Agent, _ error) {
	sought, status := strings.ToLower(strings.TrimSpace(rc.formText("q"))), agent.Status(rc.formText("status"))
	q := agent.Query{Page: core.Page[core.AgentID]{After: p.After}, CompanyID: rc.company.ID, IncludeTerminated: true, Brief: true}
	for {
		some, err := rc.Agents.List(rc, q)
		for _, a := range some {
			q.After = a.ID
			if a.Status == cmp.Or(status, a.Status) && strings.Contains(strings.ToLower(a.Name+"\n"+a.Title), sought) {
				found = append(found, a)
			}
		}
		if err != nil || len(some) < q.Size() || len(found) >= p.Limit {
			return found, err
		}
	}
}

func findNode(nodes []agent.Node, id string) (agent.Node, bool) {
	for _, n := range nodes {
		if n.ID.String() == id {
			return n, true
		}
		if found, ok := findNode(n.Reports, id); ok {
			return found, true
		}
	}
	return agent.Node{}, false
}

// pageAfter returns the page of nodes that follows an id.
func (c *orgChart) pageAfter(nodes []agent.Node, after string) []agent.Node {
	nodes = nodes[slices.IndexFunc(nodes, func(n agent.Node) bool { return n.ID.String() == after })+1:]
	if len(nodes) > maxReportsPerManager {
		nodes = nodes[:maxReportsPerManager]
		c.Next = nodes[maxReportsPerManager-1].ID.String()
	}
	return nodes
}

func countAgents(nodes []agent.Node) int {
	n := len(nodes)
	for _, node := range nodes {
		n += countAgents(node.Reports)
	}
	return n
}

// layOutNodes adds the nodes level by level, until the page is full.
func (c *orgChart) layOutNodes(top []agent.Node, running []heartbeat.Run) {
	runOf := map[core.AgentID]*heartbeat.Run{}
	for i, r := range running {
		runOf[r.AgentID] = &running[i]
	}
	var all []*chartNode
	place := func(nodes []agent.Node) (seats []*chartNode) {
		for _, n := range nodes {
			s := &chartNode{Node: n, Run: runOf[n.ID], Size: countAgents(n.Reports)}
			s.Spread = s.Size > maxColumnTeamSize
			seats = append(seats, s)
		}
		// Teams of like size share a row.
		slices.SortStableFunc(seats, func(a, b *chartNode) int { return cmp.Compare(b.Size, a.Size) })
		all = append(all, seats...)
		return seats
	}
	for _, s := range place(top) {
		s.Spread = s.Size > 0
		if s.Spread {
			c.Leaders = append(c.Leaders, s)
		} else {
			c.Loners = append(c.Loners, s)
		}
	}
	for i := 0; i < len(all); i++ { // the slice grows during the loop
		s := all[i]
		room := min(len(s.Reports), maxReportsPerManager, maxChartNodes-len(all))
		s.Team, s.Cut = place(s.Reports[:room]), room < len(s.Reports)
	}
}
