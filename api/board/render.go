package board

import (
	"bytes"
	"embed"
	"html/template"
	"net/http"
	"sync"
	"time"

	"github.com/paperclip/paperclip/agent"
	"github.com/paperclip/paperclip/company"
	"github.com/paperclip/paperclip/core"
	"github.com/paperclip/paperclip/issue"
)

//go:embed templates
var templateFiles embed.FS

// page is what a route shows.
type page struct {
	// Template names the template of its content, which gets Data.
	Template string
	Data     any
	Title    string
	// Section is the path of the navigation's entry that it belongs to, and Crumbs lead from there to it.
	Section string
	Crumbs  []link
	// Busy is true if the page changes without audit entries, as a live run does. It is then reloaded each second.
	Busy bool
	// still disables reloading.
	still bool
}

// link is relative to the company, or on a page of none to the board.
type link struct{ Label, To string }

// frame is what surrounds a page's content.
type frame struct {
	page
	Content template.HTML
	Base    string
	Banner  string
	// Live is false for a page that is not reloaded. Seq is as in [requestContext].
	Live       bool
	Seq        int64
	User       core.UserID
	Operator   bool
	OwnSession bool
	Companies  []company.Company
	Approvals  int
	Sections   [][]section
}

type section struct {
	link
	Icon string
	// Key follows "g" in its shortcut.
	Key string
}

func sections() [][]section {
	return [][]section{
		{{link{"Home", "."}, "home", "h"}, {link{"Issues", "issues"}, "issue", "i"}, {link{"Agents", "agents"}, "org", "a"},
			{link{"Runs", "runs"}, "run", "r"}, {link{"Approvals", "approvals"}, "approval", "v"}, {link{"Costs", "costs"}, "cost", "c"}},
		{{link{"Goals", "goals"}, "goal", "g"}, {link{"Projects", "projects"}, "project", "p"}, {link{"Routines", "routines"}, "routine", "t"}},
		{{link{"Secrets", "secrets"}, "key", ""}, {link{"Plugins", "plugins"}, "plugin", ""}, {link{"Members", "members"}, "member", "m"},
			{link{"Audit log", "audit"}, "log", "l"}, {link{"Settings", "settings"}, "settings", "s"}},
	}
}

// switcherSize is how many companies the switcher lists.
const switcherSize = 12

// maxIdleRenderers bounds the pool of idle renderers.
const maxIdleRenderers = 4

// renderer is a copy of the templates whose functions are bound to the request that it serves.
type renderer struct {
	*template.Template
	v *requestContext
}

// templates are parsed lazily, so that an unused board costs nothing.
var templates = sync.OnceValues(func() (*template.Template, error) {
	return template.New("").Funcs(textFuncs()).Funcs(fieldFuncs()).Funcs(new(renderer).funcs()).ParseFS(templateFiles, "templates/*.html")
})

func (s *server) acquireRenderer() (*renderer, error) {
	select {
	case r := <-s.renderers:
		return r, nil
	default:
	}
	all, err := templates()
	if err != nil {
		return nil, err
	}
	r := &renderer{}
	if r.Template, err = all.Clone(); err == nil {
		r.Funcs(r.funcs())
	}
	return r, err
}

func (s *server) releaseRenderer(r *renderer) {
	r.v = nil
	select {
	case s.renderers <- r:
	default:
	}
}

// renderPage writes a page, or nothing if rendering fails.
func (rc *requestContext) renderPage(status int, p page) error {
	f, err := rc.newFrame(p)
	if err != nil {
		return err
	}
	r, err := rc.acquireRenderer()
	if err != nil {
		return err
	}
	defer rc.releaseRenderer(r)
	r.v = rc
	var out bytes.Buffer
	if err := r.ExecuteTemplate(&out, p.Template, p.Data); err != nil {
		return err
	}
	f.Content = template.HTML(out.String()) // the template has escaped it
	out.Reset()
	if err := r.ExecuteTemplate(&out, "frame", f); err != nil {
		return err
	}
	rc.w.Header().Set("Content-Type", "text/html; charset=utf-8")
	rc.w.WriteHeader(status)
	_, _ = out.WriteTo(rc.w) // the client has disconnected
	return nil
}

func (rc *requestContext) newFrame(p page) (f frame, err error) {
	f = frame{
		page: p, Base: rc.basePath(), Banner: rc.options.Banner, Seq: rc.seq,
		User: rc.actor.User, Operator: rc.actor.Operator, OwnSession: rc.options.Authenticate == nil,
	}
	if rc.company.ID.IsZero() {
		return f, nil
	}
	f.Live, f.Sections = !p.still, sections()
	if f.Companies, err = rc.Companies.List(rc, core.Page[core.CompanyID]{Limit: switcherSize}); err != nil {
		return f, err
	}
	pending, err := rc.Approvals.Counts(rc, rc.company.ID)
	for _, n := range pending {
		f.Approvals += n
	}
	return f, err
}

// funcs are the template functions that depend on the request.
func (r *renderer) funcs() template.FuncMap {
	return template.FuncMap{
		"company":  func() company.Company { return r.v.company },
		"me":       func() core.UserID { return r.v.actor.User },
		"operator": func() bool { return r.v.actor.Operator },
		"mayEdit":  func() bool { return r.v.role != company.Viewer },
		"mayOwn":   func() bool { return r.v.role == company.Owner },
		"crowded":  func() bool { return r.v.collapsed },
		"posted":   func() bool { return r.v.r.Method == http.MethodPost },
		"param":    func(name string) string { return r.v.r.URL.Query().Get(name) },
		"here":     func(pairs ...string) string { return r.v.currentURL(pairs...) },
		"root":     func() string { return r.v.prefix + "/" },
		"asset":    func(name string) string { return r.v.assetURL(name) },
		"icon":     func(name string) template.HTML { return r.v.renderIcon(name) },
		"markdown": func(source string) (template.HTML, error) { return r.v.renderMarkdown(source) },
		"ago":      func(t time.Time) template.HTML { return formatRelativeTime(t, r.v.Clock().Now()) },
		"elapsed":  func(from, to time.Time) string { return formatElapsed(from, to, r.v.Clock().Now()) },

		"agent":    func(id core.AgentID) (agent.Agent, error) { return r.v.agent(id) },
		"project":  func(id core.ProjectID) (company.Project, error) { return r.v.project(id) },
		"goal":     func(id core.GoalID) (company.Goal, error) { return r.v.goal(id) },
		"issue":    func(id core.IssueID) (issue.Issue, error) { return r.v.issue(id) },
		"agents":   func(none string) ([]option, error) { return r.v.agentOptions(none) },
		"projects": func(none string) ([]option, error) { return r.v.projectOptions(none) },
		"goals":    func(none string) ([]option, error) { return r.v.goalOptions(none) },
	}
}
