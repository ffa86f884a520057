// Package sdktest runs a plugin in a unit test, on a real engine in memory. Schemas,
// capabilities and the company's rules hold as they do in production.
//
//	h := sdktest.New(t, bugs.New(), sdktest.Options{})
//	result := h.Call("file", map[string]string{"title": "No sound"})
//
// To test an event's handler, cause the event and call Settle, which waits for its delivery.
package sdktest

import (
	"context"
	"encoding/json"
	"errors"
	"net/http"
	"slices"
	"time"

	"github.com/paperclip/paperclip"
	"github.com/paperclip/paperclip/agent"
	"github.com/paperclip/paperclip/company/secret"
	"github.com/paperclip/paperclip/core"
	"github.com/paperclip/paperclip/papercliptest"
	"github.com/paperclip/paperclip/plugin"
	"github.com/paperclip/paperclip/plugin/sdk"
)

// jobTimeout bounds the wait for a job, in real time.
const jobTimeout = 2 * time.Minute

// Options are what the company enables the plugin with.
type Options struct {
	// Config is encoded as JSON.
	Config any
	// Secrets are the values that it is granted, by name.
	Secrets map[string]string
	// Engine is as for [papercliptest.New]. Put a mock server's URL in its AllowPrivate.
	Engine paperclip.Config
}

// Harness is a kit whose company has enabled a plugin. Its methods fail the test on an error.
type Harness struct {
	*papercliptest.Kit
	// ID is the plugin's.
	ID string
	t  papercliptest.TB
}

// New runs a plugin in process.
func New(t papercliptest.TB, p *sdk.Plugin, o Options) *Harness {
	t.Helper()
	o.Engine.Plugins = append(slices.Clip(o.Engine.Plugins), p)
	return (&Harness{papercliptest.New(t, &o.Engine), p.Manifest().ID, t}).enable(o)
}

// Install runs a program, in any language, as a child process in the sandbox.
func Install(t papercliptest.TB, from plugin.Source, o Options) *Harness {
	t.Helper()
	h := &Harness{Kit: papercliptest.New(t, &o.Engine), t: t}
	p, err := h.Plugins.Install(h.Ctx, from)
	h.requireNoError(err)
	h.ID = p.Name
	return h.enable(o)
}

func (h *Harness) requireNoError(err error) {
	if err != nil {
		h.t.Helper()
		h.t.Fatalf("sdktest: %v", err)
	}
}

func (h *Harness) encode(v any) json.RawMessage {
	h.t.Helper()
	raw, err := json.Marshal(v)
	h.requireNoError(err)
	return raw
}

func (h *Harness) enable(o Options) *Harness {
	h.t.Helper()
	settings := plugin.Settings{Config: h.encode(o.Config), Secrets: map[string]core.SecretID{}, AdapterType: papercliptest.AdapterType}
	for name, value := range o.Secrets {
		s, err := h.Secrets.Create(h.Ctx, secret.Draft{CompanyID: h.Company.ID, Name: name, Value: value})
		h.requireNoError(err)
		settings.Secrets[name] = s.ID
	}
	_, err := h.Plugins.Enable(h.Ctx, h.Company.ID, h.ID, &settings)
	h.requireNoError(err)
	return h
}

// Call calls a tool as the board, with parameters that are encoded as JSON. A tool that
// declines does not fail the test: see the result's Error.
func (h *Harness) Call(tool string, parameters any) sdk.ToolResult {
	h.t.Helper()
	result, err := h.Plugins.Call(h.Ctx, h.Company.ID, h.ID+":"+tool, h.encode(parameters))
	h.requireNoError(err)
	return result
}

// Webhook sends a request to a webhook. header may be nil.
func (h *Harness) Webhook(name string, header http.Header, body []byte) sdk.Reply {
	h.t.Helper()
	hook := mustFind(h, "webhook", name, h.extensions().Webhooks, func(w plugin.Webhook) string { return w.Name })
	reply, err := h.Plugins.Deliver(h.Ctx, hook.PublicID, header, body)
	h.requireNoError(err)
	return reply
}

// RunJob sets the clock to when a job is next due, waits for it and for all else that has
// become due, and returns the job's error.
func (h *Harness) RunJob(name string) error {
	h.t.Helper()
	nameOf := func(j plugin.Job) string { return j.Name }
	h.Clock.Advance(mustFind(h, "job", name, h.waitForIdleJobs(), nameOf).NextAt.Sub(h.Clock.Now()))
	job := mustFind(h, "job", name, h.waitForIdleJobs(), nameOf)
	h.Settle()
	if job.Status != plugin.JobSucceeded {
		return errors.New(job.Error)
	}
	return nil
}

// HireOn adds an agent that runs on one of the plugin's adapters. config is encoded as JSON.
func (h *Harness) HireOn(adapter, name string, config any) agent.Agent {
	h.t.Helper()
	return h.HireDraft(agent.Draft{Name: name, AdapterType: h.ID + ":" + adapter, AdapterConfig: h.encode(config)}, nil)
}

// waitForIdleJobs returns the jobs once none is due or running.
func (h *Harness) waitForIdleJobs() []plugin.Job {
	h.t.Helper()
	h.Settle()
	ctx, cancel := context.WithTimeout(h.Ctx, jobTimeout)
	defer cancel()
	events, err := h.Activity.Resume(ctx, h.Company.ID, 0) // the log is never empty, so this looks at least once
	h.requireNoError(err)
	for _, err := range events {
		h.requireNoError(err)
		jobs := h.extensions().Jobs
		if !slices.ContainsFunc(jobs, func(j plugin.Job) bool { return j.Status == plugin.JobRunning }) {
			return jobs
		}
	}
	h.t.Fatalf("sdktest: a job of the plugin %s did not end within %v", h.ID, jobTimeout)
	return nil
}

func (h *Harness) extensions() plugin.Extensions {
	h.t.Helper()
	x, err := h.Plugins.Extensions(h.Ctx, h.Company.ID, h.ID)
	h.requireNoError(err)
	return x
}

func mustFind[T any](h *Harness, kind, name string, parts []T, nameOf func(T) string) T {
	h.t.Helper()
	i := slices.IndexFunc(parts, func(part T) bool { return nameOf(part) == name })
	if i < 0 {
		h.t.Fatalf("sdktest: the plugin %s has no %s %q", h.ID, kind, name)
	}
	return parts[i]
}
