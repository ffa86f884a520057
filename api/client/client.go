// Package client calls a Paperclip server. Its API mirrors the engine's, and takes and returns the
// engine's own types and errors.
//
//	c, err := client.New("http://127.0.0.1:3100", key, nil)
//	created, err := c.Issues.Create(ctx, issue.Draft{CompanyID: acme, Title: "Ship it"})
//	for is, err := range c.Issues.List(ctx, issue.Query{CompanyID: acme}) { ... }
//
// A list that is an iterator reads page after page, and ends after an error. Its query's
// Limit bounds the whole list, and zero means all of it.
package client

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"os"
	"strings"

	"github.com/paperclip/paperclip/core"
)

// DefaultRetries is the default of [Options.Retries].
const DefaultRetries = 3

// Options configure a client. The zero value works.
type Options struct {
	// HTTPClient defaults to one that follows no redirect and has no timeout: a call
	// ends with its context.
	HTTPClient *http.Client
	// Retries is the number of times that a read, or a write with an idempotency key, is retried after
	// a 429 or a 503. Zero means DefaultRetries, and a negative number disables retries.
	Retries int
}

// Client is safe for concurrent use, once its ids are set.
type Client struct {
	Companies Companies
	Activity  Activity
	Goals     Goals
	Projects  Projects
	Agents    Agents
	Keys      Keys
	Skills    Skills
	Issues    Issues
	Approvals Approvals
	Budgets   Budgets
	Routines  Routines
	Secrets   Secrets
	Runs      Runs
	Plugins   Plugins
	Webhooks  Webhooks

	// CompanyID is the default for every call whose company id is zero.
	CompanyID core.CompanyID
	// AgentID is the calling agent, and TaskID the issue that it was woken for, if any.
	AgentID core.AgentID
	TaskID  core.IssueID
	// RunID is the run that an agent's key acts in.
	RunID core.RunID

	base, token string
	http        *http.Client
	retries     int
}

// New returns a client of the server at a URL, which may end in /api. token is a key or
// a run token, or empty if opts.HTTPClient signs in by itself. opts may be nil.
func New(serverURL, token string, opts *Options) (*Client, error) {
	u, err := url.Parse(strings.TrimSpace(serverURL))
	if err != nil || u.Scheme != "http" && u.Scheme != "https" || u.Host == "" || u.RawQuery != "" || u.Fragment != "" {
		return nil, errors.New("client: the server's URL must be like http://127.0.0.1:3100")
	}
	u.Path, opts = strings.TrimSuffix(strings.TrimRight(u.Path, "/"), "/api")+"/api", cmp.Or(opts, &Options{})
	c := &Client{
		base: u.String(), token: strings.TrimSpace(token), retries: cmp.Or(opts.Retries, DefaultRetries),
		// A redirect would turn a write into a GET that seems to succeed.
		http: cmp.Or(opts.HTTPClient, &http.Client{CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }}),
	}
	c.Companies, c.Activity, c.Goals, c.Projects = Companies{c}, Activity{c}, Goals{c}, Projects{c}
	c.Agents, c.Keys, c.Skills, c.Issues, c.Approvals = Agents{c}, Keys{c}, Skills{c}, Issues{c}, Approvals{c}
	c.Budgets, c.Routines, c.Secrets, c.Runs, c.Plugins = Budgets{c}, Routines{c}, Secrets{c}, Runs{c}, Plugins{c}
	c.Webhooks = Webhooks{c}
	return c, nil
}

// FromEnv returns the client of an agent's process, from the variables that its run is
// given. PAPERCLIP_API_URL and PAPERCLIP_API_KEY are required. PAPERCLIP_COMPANY_ID,
// PAPERCLIP_AGENT_ID, PAPERCLIP_TASK_ID and PAPERCLIP_RUN_ID set the client's ids.
func FromEnv() (*Client, error) {
	for _, name := range []string{"PAPERCLIP_API_URL", "PAPERCLIP_API_KEY"} {
		if os.Getenv(name) == "" {
			return nil, fmt.Errorf("client: %s is not set", name)
		}
	}
	c, err := New(os.Getenv("PAPERCLIP_API_URL"), os.Getenv("PAPERCLIP_API_KEY"), nil)
	if err != nil {
		return nil, fmt.Errorf("%w (PAPERCLIP_API_URL)", err)
	}
	err = cmp.Or(envID("PAPERCLIP_COMPANY_ID", &c.CompanyID), envID("PAPERCLIP_AGENT_ID", &c.AgentID),
		envID("PAPERCLIP_TASK_ID", &c.TaskID), envID("PAPERCLIP_RUN_ID", &c.RunID))
	if err != nil {
		return nil, err
	}
	return c, nil
}

// CheckHealth returns a [core.ErrUnavailable] unless the server can write to its store.
func (c *Client) CheckHealth(ctx context.Context) error {
	return c.Do(ctx, http.MethodGet, "/health", nil, nil)
}

func envID[K core.Key](name string, id *K) (err error) {
	if value := strings.TrimSpace(os.Getenv(name)); value != "" {
		if *id, err = core.ParseID[K](value); err != nil {
			return fmt.Errorf("client: %s: %w", name, err)
		}
	}
	return nil
}
