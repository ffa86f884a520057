// Package mockmodel is a scripted mock of the Anthropic Messages, OpenAI Responses, OpenAI Chat
// Completions and Gemini APIs. It lets tests run real agent CLIs with only the model faked.
package mockmodel

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"strconv"
	"strings"
	"sync"
	"time"
)

const maxBody = 32 << 20

type obj = map[string]any

// Request is a recorded request.
type Request struct {
	Method string          `json:"method"`
	Path   string          `json:"path"`
	Kind   string          `json:"kind"` // "model", "side" or "other"
	Auth   string          `json:"auth,omitempty"`
	Tools  []string        `json:"tools,omitempty"`
	Body   json.RawMessage `json:"body,omitempty"`
}

// reply is a successful model answer in vendor-neutral form.
type reply struct {
	id     string
	model  string
	text   string
	call   *toolCall
	usage  Usage
	stream bool
}

// api renders answers in one vendor's wire format.
type api interface {
	write(w http.ResponseWriter, r reply)
	errorBody(st Step) obj
	// contextOverflowStep is the rejection of a request that is larger than the model's context.
	contextOverflowStep() Step
}

// Server is an http.Handler that plays a Script.
type Server struct {
	mux *http.ServeMux

	mu       sync.Mutex
	script   Script
	calls    int // steps consumed from script
	serial   int // never reset, so ids stay unique across resumed sessions
	requests []Request
}

// NewServer returns a Server that plays script.
func NewServer(script Script) *Server {
	s := &Server{mux: http.NewServeMux(), script: script}
	s.mux.Handle("POST /v1/messages", s.modelHandler(anthropic{}))
	s.mux.Handle("POST /v1/responses", s.modelHandler(responses{}))
	s.mux.Handle("POST /v1/chat/completions", s.modelHandler(chat{}))
	s.mux.HandleFunc("POST /v1beta/models/{call}", func(w http.ResponseWriter, r *http.Request) {
		if strings.HasSuffix(r.URL.Path, ":countTokens") {
			writeJSON(w, http.StatusOK, obj{"totalTokens": 1})
			return
		}
		s.modelHandler(gemini{})(w, r)
	})
	s.mux.HandleFunc("POST /v1/messages/count_tokens", func(w http.ResponseWriter, _ *http.Request) {
		writeJSON(w, http.StatusOK, obj{"input_tokens": 1})
	})
	s.mux.HandleFunc("PUT /mock/script", s.putScript)
	s.mux.HandleFunc("GET /mock/requests", s.getRequests)
	s.mux.HandleFunc("POST /mock/mcp", s.serveMCP)
	s.mux.HandleFunc("/mock/mcp", func(w http.ResponseWriter, _ *http.Request) {
		w.WriteHeader(http.StatusMethodNotAllowed) // no server-initiated stream
	})
	s.mux.HandleFunc("/mock/ping", func(w http.ResponseWriter, r *http.Request) {
		s.recordRequest(r, "other", nil, nil)
		fmt.Fprintln(w, "pong")
	})
	s.mux.HandleFunc("/", func(w http.ResponseWriter, r *http.Request) {
		s.recordRequest(r, "other", nil, nil)
		http.NotFound(w, r)
	})
	return s
}

func (s *Server) ServeHTTP(w http.ResponseWriter, r *http.Request) { s.mux.ServeHTTP(w, r) }

func (s *Server) putScript(w http.ResponseWriter, r *http.Request) {
	script, err := ParseScript(http.MaxBytesReader(w, r.Body, maxBody))
	if err != nil {
		http.Error(w, err.Error(), http.StatusBadRequest)
		return
	}
	s.Play(script)
	w.WriteHeader(http.StatusNoContent)
}

// Play replaces the script, rewinds it and clears the request log.
func (s *Server) Play(script Script) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.script, s.calls, s.requests = script, 0, nil
}

// Requests returns the request log, oldest first.
func (s *Server) Requests() []Request {
	s.mu.Lock()
	defer s.mu.Unlock()
	return append([]Request{}, s.requests...)
}

func (s *Server) getRequests(w http.ResponseWriter, _ *http.Request) {
	writeJSON(w, http.StatusOK, s.Requests())
}

func (s *Server) recordRequest(r *http.Request, kind string, tools []tool, body []byte) {
	rec := Request{
		Method: r.Method, Path: r.URL.Path, Kind: kind, Body: body,
		Auth: cmp.Or(r.Header.Get("Authorization"), r.Header.Get("X-Api-Key"), r.Header.Get("X-Goog-Api-Key")),
	}
	for _, t := range tools {
		rec.Tools = append(rec.Tools, t.String())
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.requests = append(s.requests, rec)
}

// nextStep returns the step that answers a call, and a unique id for the answer.
func (s *Server) nextStep(a api, side bool, body []byte) (Step, string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.serial++
	id := fmt.Sprintf("mock%04d", s.serial)
	if s.calls == 0 && s.script.TooLong != "" && bytes.Contains(body, []byte(s.script.TooLong)) {
		return a.contextOverflowStep(), id
	}
	if side {
		return s.script.sideStep(), id
	}
	s.calls++
	return s.script.stepAt(s.calls - 1), id
}

func (s *Server) modelHandler(a api) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		var req struct {
			Model  string          `json:"model"`
			Stream bool            `json:"stream"`
			Tools  []toolDecl      `json:"tools"`
			Input  json.RawMessage `json:"input"`
		}
		body, err := readJSON(w, r, &req)
		if err != nil {
			writeJSON(w, http.StatusBadRequest, a.errorBody(Step{Status: http.StatusBadRequest, Text: err.Error()}))
			return
		}
		if model, method, ok := strings.Cut(r.PathValue("call"), ":"); ok { // Gemini
			req.Model, req.Stream = model, method == "streamGenerateContent"
		}
		tools := flattenTools("", append(req.Tools, inputTools(req.Input)...))
		side := len(tools) == 0
		kind := "model"
		if side {
			kind = "side"
		}
		s.recordRequest(r, kind, tools, body)

		st, id := s.nextStep(a, side, body)
		select {
		case <-time.After(time.Duration(st.DelayMS) * time.Millisecond):
		case <-r.Context().Done():
			return
		}
		for name, value := range st.Headers {
			w.Header().Set(name, value)
		}
		if st.Status != 0 {
			if st.RetryAfter > 0 {
				w.Header().Set("Retry-After", strconv.Itoa(st.RetryAfter))
			}
			st.Text = cmp.Or(st.Text, "mock: "+http.StatusText(st.Status))
			writeJSON(w, st.Status, a.errorBody(st))
			return
		}
		call, err := resolveToolCall(st, tools)
		if err != nil {
			st.Text = "mockmodel: " + err.Error() // ends the run, visibly
		}
		a.write(w, reply{id: id, model: req.Model, text: st.Text, call: call, usage: *st.Usage, stream: req.Stream})
	}
}

// readJSON decodes the request body into v and also returns it verbatim.
func readJSON(w http.ResponseWriter, r *http.Request, v any) ([]byte, error) {
	body, err := io.ReadAll(http.MaxBytesReader(w, r.Body, maxBody))
	if err != nil {
		return nil, err
	}
	return body, json.Unmarshal(body, v)
}

// Write errors are ignored below: they only mean that the CLI went away.

func writeJSON(w http.ResponseWriter, status int, v any) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	_ = json.NewEncoder(w).Encode(v)
}

// sse writes server-sent events.
type sse struct{ w http.ResponseWriter }

func newSSE(w http.ResponseWriter) sse {
	w.Header().Set("Content-Type", "text/event-stream")
	return sse{w}
}

// writeEvent sends a named event whose payload repeats the name as its "type".
func (s sse) writeEvent(name string, v obj) {
	v["type"] = name
	fmt.Fprintf(s.w, "event: %s\n", name)
	s.writeData(v)
}

func (s sse) writeData(v obj) {
	s.writeRaw(jsonText(v))
}

func (s sse) writeRaw(data string) {
	fmt.Fprintf(s.w, "data: %s\n\n", data)
	_ = http.NewResponseController(s.w).Flush()
}

// splitText splits text in two, so that parsers meet more than one delta.
func splitText(text string) []string {
	if i := strings.IndexByte(text, ' '); i > 0 {
		return []string{text[:i], text[i:]}
	}
	if text == "" {
		return nil
	}
	return []string{text}
}
