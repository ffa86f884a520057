package plugin

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"sync"
	"time"

	"github.com/paperclip/paperclip/adapter"
	"github.com/paperclip/paperclip/agent"
	"github.com/paperclip/paperclip/agent/skill"
	"github.com/paperclip/paperclip/company"
	"github.com/paperclip/paperclip/company/activity"
	"github.com/paperclip/paperclip/company/secret"
	"github.com/paperclip/paperclip/core"
	"github.com/paperclip/paperclip/heartbeat"
	"github.com/paperclip/paperclip/heartbeat/routine"
	"github.com/paperclip/paperclip/internal/kernel"
	"github.com/paperclip/paperclip/issue"
)

// DefaultTimeout is how long a worker gets to answer a call.
const DefaultTimeout = 30 * time.Second

// Deps are the parts of an engine that plugins need.
type Deps struct {
	Kernel     *kernel.Kernel
	Store      Store
	Secrets    secret.Opener
	Adapters   *adapter.Set
	Dispatcher *activity.Dispatcher
	Goals      *company.Goals
	Agents     *agent.Service
	Skills     *skill.Service
	Issues     *issue.Service
	Runs       *heartbeat.Service
	Routines   *routine.Service
	// Client makes workers' outbound requests.
	Client *http.Client
	// These have the meaning, but not the defaults, of paperclip.Config's.
	InProcess []InProcess
	Timeout   time.Duration
	DataDir   string
	Sandbox   adapter.Sandbox
	Hidden    []string
}

// Service manages plugins.
type Service struct {
	deps  Deps
	k     *kernel.Kernel
	store Store
	features

	mu sync.Mutex
	// pool is nil unless the engine is started.
	pool *workerPool
}

// NewService returns the Service of an engine.
func NewService(d Deps) *Service {
	s := &Service{deps: d, k: d.Kernel, store: d.Store}
	s.k.AddAuthorizationCheck(s.authorizePlugin)
	s.registerFeatures()
	return s
}

// Host starts and stops a Service's workers in this process. The Engine owns it.
type Host struct{ s *Service }

// NewHost returns the Host of a Service.
func NewHost(s *Service) Host { return Host{s} }

// Start installs the in-process plugins, and lets workers be started. ctx bounds only the start.
func (h Host) Start(ctx context.Context) error {
	s, pool := h.s, newWorkerPool(h.s)
	for i, p := range s.deps.InProcess {
		m, err := s.readManifest(ctx, Source{}, p)
		if err == nil && pool.inProcess[m.ID] != nil {
			err = fmt.Errorf("the id %q is repeated", m.ID)
		}
		if err == nil { // the host's own code needs no approval
			_, err = s.installOrUpgrade(core.WithActor(ctx, core.System()), Release{Manifest: m})
		}
		if err != nil {
			pool.stopAll()
			return fmt.Errorf("paperclip: Config.Plugins[%d]: %w", i, err)
		}
		pool.inProcess[m.ID] = p
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.pool != nil {
		pool.stopAll()
		return errors.New("paperclip: the engine is started already")
	}
	s.pool = pool
	return nil
}

// Stop ends every worker, and returns when none is left.
func (h Host) Stop() {
	h.s.mu.Lock()
	pool := h.s.pool
	h.s.pool = nil
	h.s.mu.Unlock()
	if pool != nil {
		pool.stopAll()
	}
}

func (s *Service) currentPool() *workerPool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.pool
}

// getEnabled returns a plugin's enablement in a company if it is enabled there. It does not authorize.
func (s *Service) getEnabled(ctx context.Context, company core.CompanyID, name string) (Enablement, error) {
	e, _, err := kernel.Find(ctx, s.store.Enablements(), enablementID(company, name))
	if err == nil && !e.Enabled {
		err = core.Errorf(core.ErrNotFound, "the plugin %.80q is not enabled in this company", name)
	}
	return e, err
}

// listEnablements returns all that q selects, by name.
func (s *Service) listEnablements(ctx context.Context, q Query) ([]Enablement, error) {
	all, err := kernel.ListAll(ctx, s.store.Enablements(), func(p core.Page[EnablementID]) Query {
		q.Page = p
		return q
	})
	slices.SortFunc(all, func(a, b Enablement) int {
		return cmp.Or(cmp.Compare(a.Name, b.Name), slices.Compare(a.CompanyID[:], b.CompanyID[:]))
	})
	return all, err
}
