package api

import (
	"context"
	"encoding/json"
	"maps"
	"mime"
	"net/http"
	"net/url"
	"reflect"
	"slices"
	"strings"

	"github.com/paperclip/paperclip/api/internal/wire"
	"github.com/paperclip/paperclip/core"
)

const idempotencyHeader = "Idempotency-Key"

// operation is one method of one path. Serving and the OpenAPI document both come from it.
type operation struct {
	method, summary string
	// params are the names in the path.
	params  []string
	in, out reflect.Type
	// statuses are those of success, the usual one first.
	statuses []int
	// public is true if no credential is needed.
	public bool
	// tokenInQuery is true if ?token= may stand for the bearer token, as a browser's
	// WebSocket sends no header.
	tokenInQuery bool
	// longRunning is true if the server's write timeout must not cut the operation off.
	longRunning bool
	// maxBody is in bytes.
	maxBody int64
	// consumes is the media type of a body that the handler reads itself, from call.request.
	// In then comes from the query.
	consumes string
	// produces is the media type of a response that the handler writes itself, to
	// call.response. It must return no error once it has begun.
	produces string
	// headers are those that the handler reads itself.
	headers []string
	// idempotencyKey is the field of in that the header may fill, or nil.
	idempotencyKey *wire.Field
	serve          func(*call) (any, error)
}

// call is the state of one request. As a context it carries the caller as the actor.
type call struct {
	context.Context
	pathParams
	actor    core.Actor
	request  *http.Request
	response http.ResponseWriter
	query    url.Values
	// status is that of success. A handler may change it to another of its operation's.
	status int
}

// none is the input of a route that takes none.
type none struct{}

// okBody is the response of a call that has nothing else to return.
type okBody struct {
	OK bool `json:"ok"`
}

func acknowledge(err error) (okBody, error) { return okBody{true}, err }

// addRoute adds an operation. pattern is a method and a path, in which "~" stands for
// /companies/{companyId} and the wildcards are those of [pathParams]. In is read from the
// query of a GET or DELETE, and from the body of any other method. A [json.RawMessage] gets
// the body byte for byte.
func addRoute[In, Out any](s *server, pattern, summary string, handle func(*call, In) (Out, error)) *operation {
	method, path, _ := strings.Cut(strings.Replace(pattern, "~", "/companies/{companyId}", 1), " ")
	op := &operation{method: method, summary: summary, in: reflect.TypeFor[In](), out: reflect.TypeFor[Out](), statuses: []int{http.StatusOK}, maxBody: MaxBody}
	for segment := range strings.SplitSeq(path, "/") {
		if name, ok := strings.CutPrefix(segment, "{"); ok {
			op.params = append(op.params, strings.TrimSuffix(name, "}"))
		}
	}
	var fields []wire.Field
	if op.in.Kind() == reflect.Struct {
		fields = wire.Fields(op.in)
	}
	if i := slices.IndexFunc(fields, func(f wire.Field) bool { return f.Name == "IdempotencyKey" }); i >= 0 {
		op.idempotencyKey = &fields[i]
	}
	paged := method == http.MethodGet && isPagedList(op.in, op.out)
	op.serve = func(c *call) (_ any, err error) {
		var in In
		if op.hasBody() {
			limit := op.maxBody
			if c.actor.IsAgent() { // no larger body is for them
				limit = min(limit, MaxBody)
			}
			err = readBody(c.request, limit, &in)
		} else {
			err = wire.UnmarshalQuery(c.query, fields, &in)
		}
		if f := op.idempotencyKey; f != nil && err == nil {
			err = readIdempotencyKey(c.request, f.Key, reflect.ValueOf(&in).Elem().FieldByIndex(f.Index))
		}
		if err != nil {
			return nil, err
		}
		read := func() (any, error) {
			out, err := handle(c, in)
			return &out, err
		}
		if paged {
			return pagedList{reflect.ValueOf(&in).Elem(), read}.serve()
		}
		return read()
	}
	if s.paths[path] == nil {
		methods := map[string]*operation{}
		s.paths[path], s.roots[firstSegment(path[1:])] = methods, true
		s.mux.HandleFunc(path, func(w http.ResponseWriter, r *http.Request) { s.dispatchMethod(w, r, methods) })
	}
	s.paths[path][method] = op
	return op
}

// withStatuses sets the statuses of success, the usual one first.
func (op *operation) withStatuses(statuses ...int) { op.statuses = statuses }

// mayNeedApproval sets the statuses of an edit that an agent can only propose.
func (op *operation) mayNeedApproval() { op.withStatuses(http.StatusOK, http.StatusAccepted) }

// hasBody reports whether In comes from a JSON body.
func (op *operation) hasBody() bool {
	return op.method != http.MethodGet && op.method != http.MethodDelete && op.consumes == ""
}

// dispatchMethod serves a request with one of its path's methods, of which an unknown path has none.
func (s *server) dispatchMethod(w http.ResponseWriter, r *http.Request, methods map[string]*operation) {
	if err := s.serveOperation(w, r, methods); err != nil {
		s.writeError(w, r, err)
	}
}

func (s *server) serveOperation(w http.ResponseWriter, r *http.Request, methods map[string]*operation) (err error) {
	op := methods[r.Method]
	if r.Method == http.MethodHead {
		op = methods[http.MethodGet]
	}
	if op != nil && op.tokenInQuery {
		r = withQueryToken(r)
	}
	c := &call{request: r, response: w}
	if op == nil || !op.public {
		if c.actor, err = s.authenticate(r); err != nil {
			return err
		}
	}
	switch {
	case methods == nil:
		return core.Errorf(core.ErrNotFound, "API route not found")
	case op == nil:
		w.Header().Set("Allow", strings.Join(slices.Sorted(maps.Keys(methods)), ", "))
		return core.Errorf(wire.ErrMethodNotAllowed, "method %.20q is not allowed for this path; the Allow header lists those that are", r.Method)
	}
	c.Context, c.status = core.WithActor(r.Context(), c.actor), op.statuses[0]
	if c.query, err = url.ParseQuery(r.URL.RawQuery); err != nil {
		return core.Invalid("query", "is malformed: %v", err)
	}
	for _, name := range op.params {
		if err := s.resolvePathParams(c, name, r.PathValue(name)); err != nil {
			return err
		}
	}
	out, err := op.run(w, c)
	if err != nil || op.produces != "" {
		return err
	}
	if c.status == http.StatusNoContent {
		w.WriteHeader(c.status)
		return nil
	}
	if stream, ok := out.(*listStream); ok {
		s.respondWithStream(w, r, stream)
		return nil
	}
	return writeJSON(w, c.status, wire.WithMoneyFormat(r, out))
}

// run serves c.
func (op *operation) run(w http.ResponseWriter, c *call) (any, error) {
	if op.longRunning {
		defer wire.SuspendWriteDeadline(w)()
	}
	return op.serve(c)
}

// readIdempotencyKey sets the body's field of the given name from the header.
func readIdempotencyKey(r *http.Request, name string, field reflect.Value) error {
	switch key := r.Header.Get(idempotencyHeader); {
	case key == "":
	case field.IsZero():
		field.SetString(key)
	case field.String() != key:
		return core.Invalid(name, "must be the same as the %s header", idempotencyHeader)
	}
	return nil
}

// readBody reads JSON whatever the declared media type, as agents often leave curl's default.
func readBody(r *http.Request, limit int64, in any) error {
	_, params, _ := mime.ParseMediaType(r.Header.Get("Content-Type"))
	if charset := params["charset"]; charset != "" && !wire.ContainsFold([]string{"utf-8", "utf8"}, charset) {
		return core.Invalid("Content-Type", "must have the charset utf-8, not %.40q", charset)
	}
	body, err := readBytes(r, limit)
	if err != nil {
		return err
	}
	if raw, ok := in.(*json.RawMessage); ok {
		*raw, in = body, &none{} // it must still be an object
	}
	in = wire.WithMoneyFormat(r, in)
	if r.Method == http.MethodPatch {
		return wire.UnmarshalPatch(body, in)
	}
	return wire.Unmarshal(body, in)
}

// mapViews is sliceutil.Map for the result of an engine call, and a view that can fail.
func mapViews[T, V any](rows []T, err error, show func(T, error) (V, error)) ([]V, error) {
	out := make([]V, len(rows))
	for i := 0; i < len(rows) && err == nil; i++ {
		out[i], err = show(rows[i], nil)
	}
	return out, err
}

// byID reads every page of a list.
func byID[K core.Key, T core.Row](list func(core.Page[K]) ([]T, error)) (map[K]T, error) {
	all, page := map[K]T{}, core.Page[K]{Limit: core.MaxPage}
	for {
		rows, err := list(page)
		for _, row := range rows {
			id, _ := row.Key()
			all[K(id)], page.After = row, K(id)
		}
		if err != nil || len(rows) < page.Limit {
			return all, err
		}
	}
}
