package main

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net"
	"net/http"
	"sync"
	"sync/atomic"
	"time"
)

// fleet is the endpoint behind every benchmark agent. When invoked for an
// issue it marks the issue done, as that agent and run, and then replies.
type fleet struct {
	api    client
	url    string
	server *http.Server
	calls  atomic.Int64 // invocations of any agent

	mu      sync.Mutex
	keys    map[string]string    // API key by agent ID
	invoked map[string]time.Time // first invocation by issue ID
	done    map[string]bool      // by issue ID
	err     error                // first failed attempt to close an issue
}

func startFleet(addr string, api client) (*fleet, error) {
	if err := requireLoopbackAddr(addr); err != nil {
		return nil, err
	}
	ln, err := net.Listen("tcp", addr)
	if err != nil {
		return nil, err
	}
	f := &fleet{
		api:     api,
		url:     "http://" + ln.Addr().String() + "/invoke",
		keys:    make(map[string]string),
		invoked: make(map[string]time.Time),
		done:    make(map[string]bool),
	}
	f.server = &http.Server{Handler: f, ReadHeaderTimeout: 10 * time.Second}
	go func() { _ = f.server.Serve(ln) }() // ends with close
	return f, nil
}

func (f *fleet) close() { _ = f.server.Close() }

// hire creates an agent served by the fleet, and an API key for it.
func (f *fleet) hire(ctx context.Context, company, name string, maxRuns int) (string, error) {
	id, err := f.api.create(ctx, company+"/agents", object{
		"name":               name,
		"role":               "engineer",
		"budgetMonthlyCents": budgetCents,
		"adapterType":        "http",
		"adapterConfig":      object{"url": f.url},
		"runtimeConfig":      object{"heartbeat": object{"enabled": false, "wakeOnDemand": true, "maxConcurrentRuns": maxRuns}},
	})
	if err != nil {
		return "", err
	}
	var key struct{ Token string }
	if err := f.api.do(ctx, http.MethodPost, "/agents/"+id+"/keys", object{"name": "wirebench"}, &key); err != nil {
		return "", err
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	f.keys[id] = key.Token
	return id, nil
}

func (f *fleet) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	now := time.Now()
	var call struct {
		AgentID, RunID string
		Context        struct{ IssueID string }
	}
	if err := json.NewDecoder(io.LimitReader(r.Body, maxBody)).Decode(&call); err != nil {
		http.Error(w, err.Error(), http.StatusBadRequest)
		return
	}
	issue := call.Context.IssueID
	f.calls.Add(1)

	f.mu.Lock()
	key, ours := f.keys[call.AgentID]
	hasWork := ours && issue != "" && !f.done[issue]
	if hasWork && f.invoked[issue].IsZero() {
		f.invoked[issue] = now
	}
	f.mu.Unlock()

	if hasWork {
		// The comment matters: Paperclip spends a follow-up run on a run that left none.
		update := object{"status": "done", "comment": "Done."}
		err := f.api.asAgent(key, call.RunID).do(r.Context(), http.MethodPatch, "/issues/"+issue, update, nil)
		f.record(issue, err)
		if err != nil {
			http.Error(w, err.Error(), http.StatusInternalServerError)
			return
		}
	}
	w.Header().Set("Content-Type", "application/json")
	_, _ = io.WriteString(w, "{}")
}

func (f *fleet) record(issue string, err error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if err == nil {
		f.done[issue] = true
	} else if f.err == nil {
		f.err = fmt.Errorf("agent could not close its issue: %w", err)
	}
}

// finished reports whether agents have closed all the given issues.
func (f *fleet) finished(issues ...string) (bool, error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	for _, id := range issues {
		if !f.done[id] {
			return false, f.err
		}
	}
	return true, nil
}

func (f *fleet) invokedAt(issue string) time.Time {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.invoked[issue]
}
