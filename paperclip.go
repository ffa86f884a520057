// Package paperclip runs a company of AI agents inside a Go program.
//
// It keeps the org chart and the issues, decides which agent runs next, starts that
// agent's program, reads its output and keeps the books. It never calls a model.
//
//	eng, err := paperclip.New(paperclip.Config{
//		Store: db, Adapters: []paperclip.Adapter{claude.New()}, APIURL: "http://127.0.0.1:3100", DataDir: dir,
//	})
//	mux.Handle("/api/", api.Handler(eng, nil))
//	err = eng.Start(ctx)
//	ctx = paperclip.WithActor(ctx, core.Operator("board"))
//	acme, err := eng.Companies.Create(ctx, company.Draft{Name: "Acme"})
//	cto, err := eng.Agents.Create(ctx, agent.Draft{CompanyID: acme.ID, Name: "CTO"})
//	task, err := eng.Issues.Create(ctx, issue.Draft{CompanyID: acme.ID, Title: "Ship it", AssigneeID: cto.ID})
//
// Every call needs an actor in its context. It is authorized and validated, and its
// change commits together with its audit entry and the wakes that it causes. Errors
// are of the kinds in package core.
//
// The host picks a store and adapters by importing them, and mounts api.Handler if
// its agents call in over HTTP. Package papercliptest runs all this on a fake clock.
//
// A host calls the services in the fields of [Engine]. Their packages also export what the
// engine is assembled from, which a host does not need: the services' constructors, the
// functions that say "with no guard", the facts that packages tell each other and, unless
// it writes a store, the Store interfaces.
package paperclip

import (
	"context"
	"errors"
	"io"
	"net/http"

	"github.com/paperclip/paperclip/adapter"
	"github.com/paperclip/paperclip/agent"
	"github.com/paperclip/paperclip/agent/skill"
	"github.com/paperclip/paperclip/budget"
	"github.com/paperclip/paperclip/company"
	"github.com/paperclip/paperclip/company/activity"
	"github.com/paperclip/paperclip/company/approval"
	"github.com/paperclip/paperclip/company/secret"
	"github.com/paperclip/paperclip/company/webhook"
	"github.com/paperclip/paperclip/core"
	"github.com/paperclip/paperclip/heartbeat"
	"github.com/paperclip/paperclip/heartbeat/routine"
	"github.com/paperclip/paperclip/heartbeat/workspace"
	"github.com/paperclip/paperclip/internal/agenttimer"
	"github.com/paperclip/paperclip/internal/egress"
	"github.com/paperclip/paperclip/internal/eventhandler"
	"github.com/paperclip/paperclip/internal/executor"
	"github.com/paperclip/paperclip/internal/explain"
	"github.com/paperclip/paperclip/internal/importexport"
	"github.com/paperclip/paperclip/internal/kernel"
	"github.com/paperclip/paperclip/internal/keyring"
	"github.com/paperclip/paperclip/internal/masterkey"
	"github.com/paperclip/paperclip/internal/runqueue"
	"github.com/paperclip/paperclip/internal/scheduler"
	"github.com/paperclip/paperclip/internal/telemetry"
	"github.com/paperclip/paperclip/issue"
	"github.com/paperclip/paperclip/plugin"
	"github.com/paperclip/paperclip/store"
)

// Store is where an engine keeps its records: see store/sqlite, store/postgres and store/memory.
type Store = store.Store

// Adapter runs agents of one type: see package adapter.
type Adapter = adapter.Adapter

// Clock is an engine's source of time.
type Clock = core.Clock

// Engine runs companies. It is safe for concurrent use. Its services work whether
// or not it is started; only a started engine runs agents.
type Engine struct {
	Companies  *company.Service
	Goals      *company.Goals
	Projects   *company.Projects
	Approvals  *approval.Service
	Secrets    *secret.Service
	Agents     *agent.Service
	Keys       *agent.Keys
	Skills     *skill.Service
	Workspaces *workspace.Service
	Issues     *issue.Service
	Runs       *heartbeat.Service
	Routines   *routine.Service
	Budgets    *budget.Service
	Activity   *activity.Service
	Plugins    *plugin.Service
	Webhooks   *webhook.Service

	config    Config
	encrypted *masterkey.Store
	kernel    *kernel.Kernel
	porter    importexport.Engine
	executor  *executor.Executor
	scheduler *scheduler.Scheduler
	courier   *activity.Dispatcher
	outbound  *http.Client
}

// New assembles an engine. It starts no goroutine. If there is a persistent master key, it
// compares that with the store's fingerprint, or records it as the store's first, and
// returns an [ErrMasterKeyMismatch] for a wrong one.
func New(c Config) (*Engine, error) {
	return assemble(c, func(keys masterkey.Config) (*masterkey.Store, error) {
		return masterkey.Open(context.Background(), keys)
	})
}

// assemble returns an engine on the store that openStore returns.
func assemble(c Config, openStore func(masterkey.Config) (*masterkey.Store, error)) (*Engine, error) {
	c, err := c.complete()
	if err != nil {
		return nil, err
	}
	adapters, err := adapter.NewSet(c.Adapters)
	if err != nil {
		return nil, configError("Adapters", "%w", err)
	}
	outbound, err := egress.NewClient(c.AllowPrivate)
	if err != nil {
		return nil, configError("AllowPrivate", "%w", err)
	}
	encrypted, err := openStore(c.masterKeyConfig(adapters))
	if err != nil {
		return nil, err
	}
	c.Store = encrypted
	k := kernel.NewKernel(c.Store, c.Clock, c.Logger, c.Poll)
	tokens := agent.NewTokens(keyring.Derive(encrypted.MasterKey, "run tokens"), c.Clock)
	e := &Engine{config: c, encrypted: encrypted, kernel: k, courier: activity.NewDispatcher(k, c.Store), outbound: outbound}
	w := &wiring{store: c.Store}
	e.Companies = company.NewService(k, c.Store, w, w)
	e.Goals = company.NewGoals(k, c.Store, w)
	e.Projects = company.NewProjects(k, c.Store, w)
	e.Activity = activity.NewService(k, c.Store)
	e.Approvals = approval.NewService(k, c.Store, w, w)
	e.Secrets = secret.NewService(k, c.Store, encrypted.Ring, c.SecretProviders)
	e.Agents = agent.NewService(k, c.Store, adapters, w)
	e.Keys = agent.NewKeys(k, c.Store, tokens)
	checks := issue.Checks{Hook: c.CheckCompletion}
	if c.CheckCommands {
		checks.Command = func(ctx context.Context, is issue.Issue) error { return e.executor.Check(ctx, is) }
	}
	e.Issues = issue.NewService(k, c.Store, checks, w, w)
	e.Skills = skill.NewService(k, c.Store)
	e.Workspaces = workspace.NewService(workspace.Deps{
		Kernel: k, Store: c.Store, DataDir: c.DataDir, Sandbox: c.Sandbox, Hidden: c.Hidden, Allowed: c.Workspaces || adapters.Local(),
	})
	e.Budgets = budget.NewService(k, c.Store, c.Prices, w)
	observer := telemetry.New(k, c.Store)
	e.assembleRuns(adapters, tokens, observer, w)
	e.Routines = routine.NewService(k, c.Store, e.Issues, encrypted.Ring, w)
	e.Webhooks = webhook.NewService(webhook.Deps{Kernel: k, Store: c.Store, Courier: e.courier, Client: outbound, Ring: encrypted.Ring})
	e.Plugins = plugin.NewService(plugin.Deps{
		Kernel: k, Store: c.Store, Secrets: secret.NewOpener(e.Secrets), Client: outbound,
		InProcess: c.Plugins, Timeout: c.PluginTimeout, DataDir: c.DataDir, Sandbox: c.Sandbox, Hidden: c.Hidden,
		Issues: e.Issues, Agents: e.Agents, Goals: e.Goals, Runs: e.Runs,
		Dispatcher: e.courier, Skills: e.Skills, Routines: e.Routines, Adapters: adapters,
	})
	w.collectHooks(e)
	e.subscribe(w, observer)
	e.porter = e.newPorter()
	if c.TracerProvider != nil {
		observer.Trace(c.TracerProvider)
	}
	if c.MeterProvider != nil {
		if err := observer.Measure(c.MeterProvider); err != nil {
			return nil, configError("MeterProvider", "%w", err)
		}
	}
	return e, nil
}

// assembleRuns builds Runs and the machinery behind it. Each part depends on those before it.
func (e *Engine) assembleRuns(adapters *adapter.Set, tokens *agent.Tokens, observer *telemetry.Observer, w *wiring) {
	c, k := e.config, e.kernel
	reservations, workspaces := budget.NewReservations(e.Budgets), workspace.NewAllocator(e.Workspaces)
	queue := runqueue.New(runqueue.Deps{
		Kernel: k, Store: c.Store, Issues: e.Issues, Reservations: reservations, Adapters: adapters, Workspaces: workspaces, Observer: observer,
	})
	e.executor = executor.New(executor.Deps{
		Kernel: k, Store: c.Store, Queue: queue, Observer: observer, Issues: e.Issues, Reservations: reservations,
		Secrets: secret.NewOpener(e.Secrets), Adapters: adapters, Tokens: tokens, Skills: e.Skills, Workspaces: workspaces,
		Sandbox: c.Sandbox, Hidden: c.Hidden, APIURL: c.APIURL, DataDir: c.DataDir,
	})
	e.scheduler = scheduler.New(scheduler.Deps{
		Kernel: k, Store: c.Store, Queue: queue, Executor: e.executor, Observer: observer, Reservations: reservations,
		MaxRuns: c.MaxRuns, Lease: c.Lease, NodeDir: c.nodeDir,
	})
	timers := agenttimer.New(k, c.Store, queue)
	explainer := explain.New(k, c.Store, queue, timers)
	w.queue = queue
	w.runs = eventhandler.Register(eventhandler.Deps{
		Kernel: k, Store: c.Store, Issues: e.Issues, Queue: queue, Timers: timers, Explainer: explainer, Retention: c.Retention,
	})
	e.Runs = heartbeat.NewService(k, c.Store, e.Issues, queue, e.executor, explainer, timers, e.scheduler)
}

// Start begins to run agents, and returns at once. ctx bounds only the start: the
// engine runs until [Engine.Stop]. Starting one that is started is an error. After an
// upgrade or an interrupted [RotateMasterKey], it first encrypts what is stored in clear
// or under an earlier key.
func (e *Engine) Start(ctx context.Context) error {
	if err := e.encrypted.Start(ctx); err != nil {
		return err
	}
	if err := e.encrypted.FinishReencryption(ctx); err != nil {
		return err
	}
	if err := e.porter.FinishImports(ctx); err != nil {
		return err
	}
	plugins := plugin.NewHost(e.Plugins)
	if err := plugins.Start(ctx); err != nil {
		return err
	}
	if err := e.scheduler.Start(ctx); err != nil {
		plugins.Stop()
		return err
	}
	e.courier.Start()
	return nil
}

// Stop starts no more runs, and waits for the live ones until ctx ends. It then
// interrupts those that are left, queues their work for the next start, and returns
// ctx's error. Afterwards no goroutine of the engine is left, adapters that are an
// [io.Closer] have been closed, and the engine may be started again.
func (e *Engine) Stop(ctx context.Context) error {
	err := e.scheduler.Stop(ctx)
	e.courier.Stop()
	plugin.NewHost(e.Plugins).Stop()
	e.outbound.CloseIdleConnections()
	for _, a := range e.config.Adapters {
		if closer, ok := a.(io.Closer); ok {
			err = errors.Join(err, closer.Close())
		}
	}
	return err
}

// InTx makes the calls that fn makes with its context one transaction in a company:
// all commit, or none if fn fails. A call that fails leaves the others standing.
// The company's other writers wait meanwhile, so fn should be quick, and must make
// no call with another context.
func (e *Engine) InTx(ctx context.Context, id core.CompanyID, fn func(context.Context) error) error {
	_, err := kernel.Write(ctx, e.kernel, id, kernel.AccessWrite, nil, func(tx *kernel.Tx) (none struct{}, _ error) {
		tx.KeepAtomic()
		return none, fn(tx)
	})
	return err
}

// Clock returns the engine's clock.
func (e *Engine) Clock() Clock { return e.config.Clock }

// APIURL returns [Config.APIURL], without a final slash or /api.
func (e *Engine) APIURL() string { return e.config.APIURL }

// WithActor returns a context whose calls are made by a.
func WithActor(ctx context.Context, a core.Actor) context.Context { return core.WithActor(ctx, a) }
