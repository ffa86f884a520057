package board

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"net/http"
	"strings"

	"github.com/paperclip/paperclip/api/internal/wire"
	"github.com/paperclip/paperclip/company"
	"github.com/paperclip/paperclip/core"
)

// requestContext is the state of one request. As a context it carries the requesting user as the actor.
type requestContext struct {
	context.Context
	*server
	w http.ResponseWriter
	// r has the path below the board, and outer is as the host passed it in.
	r, outer *http.Request
	prefix   string

	actor   core.Actor
	company company.Company
	role    company.Role
	// seq is the company's latest audit entry before the page was read.
	seq   int64
	names recordCaches
	// collapsed renders the page's pending requests collapsed.
	collapsed bool
}

type requestContextKey struct{}

func (rc *requestContext) attachToRequest(ctx context.Context) context.Context {
	return context.WithValue(ctx, requestContextKey{}, rc)
}

// audience is the level of authentication that a route requires.
type audience int

const (
	audienceAnonymous audience = iota
	// audienceUser has signed in.
	audienceUser
	// audienceMember may read the company in the path.
	audienceMember
)

const companyPattern = "/c/{company}"

func companyPath(c company.Company) string { return "c/" + c.IssuePrefix + "/" }

// addRoute adds a route. If serve returns an error, it must not have written a response.
func (s *server) addRoute(pattern string, who audience, serve func(*requestContext) error) {
	s.mux.HandleFunc(pattern, func(_ http.ResponseWriter, r *http.Request) {
		rc := r.Context().Value(requestContextKey{}).(*requestContext)
		rc.Context, rc.r = r.Context(), r
		err := rc.authenticate(who)
		if err == nil {
			err = serve(rc)
		}
		if err != nil {
			rc.writeError(err)
		}
	})
}

func (rc *requestContext) authenticate(who audience) (err error) {
	if who == audienceAnonymous {
		return nil
	}
	if rc.actor, err = rc.identifyUser(); err != nil {
		return err
	}
	rc.Context = core.WithActor(rc.Context, rc.actor)
	if who == audienceUser {
		return nil
	}
	if rc.company, err = rc.Companies.Named(rc, rc.r.PathValue("company")); err == nil {
		rc.role, err = rc.Companies.Role(rc, rc.company.ID)
	}
	return err
}

// resolvePattern returns the pattern and the audience of a route's path, which is below a company
// unless it starts with a slash.
func resolvePattern(method, path string) (string, audience) {
	if strings.HasPrefix(path, "/") {
		return method + " " + path, audienceUser
	}
	return method + " " + strings.TrimSuffix(companyPattern+"/"+path, "/"), audienceMember
}

// addPage adds a route that renders a page.
func (s *server) addPage(path string, show func(*requestContext) (page, error)) {
	pattern, who := resolvePattern(http.MethodGet, path)
	s.addRoute(pattern, who, func(rc *requestContext) error {
		if changed, err := rc.awaitChange(); err != nil || !changed {
			return err
		}
		p, err := show(rc)
		if err != nil {
			return err
		}
		return rc.renderPage(http.StatusOK, p)
	})
}

// addDownload adds a route whose handler writes the response itself.
func (s *server) addDownload(path string, serve func(*requestContext) error) {
	pattern, who := resolvePattern(http.MethodGet, path)
	s.addRoute(pattern, who, serve)
}

// actionResult is the result of a form submission. The zero value redirects to the page of the form.
type actionResult struct {
	// To is where to go instead, relative like a page's links.
	To string
	// Notice is shown for a moment.
	Notice string
	// Result, if it has a template, is shown once, over the page of the form.
	Result page
}

// maxFormBytes bounds a form without files, in bytes. It holds the largest document, escaped.
const maxFormBytes = 4 << 20

// addAction adds a route that a form posts to.
func (s *server) addAction(path string, do func(*requestContext) (actionResult, error)) {
	s.addUpload(path, maxFormBytes, do)
}

// addUpload is addAction with its own limit on the body's size.
func (s *server) addUpload(path string, limit int64, do func(*requestContext) (actionResult, error)) {
	pattern, who := resolvePattern(http.MethodPost, path)
	s.addRoute(pattern, who, func(rc *requestContext) error {
		if err := rc.readForm(limit); err != nil {
			return err
		}
		out, err := do(rc)
		if err != nil {
			return err
		}
		return rc.applyResult(out)
	})
}

// resultOf returns the zero actionResult and the error of a call whose value is not needed.
func resultOf[T any](_ T, err error) (actionResult, error) { return actionResult{}, err }

// savedResultOf is resultOf with a notice, for a form whose success would not otherwise be visible.
func savedResultOf[T any](_ T, err error) (actionResult, error) {
	return actionResult{Notice: "Saved"}, err
}

// pathID returns an id in the path. A malformed one is zero, which names nothing.
func pathID[K core.Key](rc *requestContext, name string) K {
	id, _ := core.ParseID[K](rc.r.PathValue(name))
	return id
}

// loadPathRecord returns the row with the path's {id}, which must be of the path's company.
func loadPathRecord[K core.Key, T core.Row](rc *requestContext, get func(context.Context, K) (T, error)) (T, error) {
	row, err := get(rc, pathID[K](rc, "id"))
	if _, owner := row.Key(); err == nil && owner != rc.company.ID {
		err = errNoPage()
	}
	return row, err
}

func errNoPage() error { return core.Errorf(core.ErrNotFound, "there is no such page") }

// isScriptRequest reports whether the request comes from the page's script, rather than the browser itself.
func (rc *requestContext) isScriptRequest() bool { return rc.r.Header.Get("Board-Script") != "" }

// reply is the JSON response that the script receives for an action or a failure.
type reply struct {
	To     string            `json:"to,omitempty"`
	Notice string            `json:"notice,omitempty"`
	Error  string            `json:"error,omitempty"`
	Fields []core.FieldError `json:"fields,omitempty"`
}

func (rc *requestContext) writeJSON(status int, r reply) {
	rc.w.Header().Set("Content-Type", "application/json")
	rc.w.WriteHeader(status)
	_ = json.NewEncoder(rc.w).Encode(r) // the client has disconnected
}

func (rc *requestContext) applyResult(out actionResult) error {
	if out.To != "" && !strings.HasPrefix(out.To, "/") {
		out.To = rc.basePath() + out.To
	}
	switch {
	case out.Result.Template != "":
		out.Result.still = true
		return rc.renderPage(http.StatusOK, out.Result)
	case rc.isScriptRequest():
		rc.writeJSON(http.StatusOK, reply{To: out.To, Notice: out.Notice})
	default:
		rc.redirect(cmp.Or(out.To, rc.localAddress(rc.r.Referer()), rc.basePath()))
	}
	return nil
}

func (rc *requestContext) redirect(to string) {
	rc.w.Header().Set("Location", to)
	rc.w.WriteHeader(http.StatusSeeOther)
}

// writeError writes an error response. Only a domain error is shown; any other is logged.
func (rc *requestContext) writeError(err error) {
	status, r := http.StatusInternalServerError, reply{Error: "something went wrong; the server's log has the cause"}
	domainErr, ok := errors.AsType[*core.Error](err)
	switch {
	case rc.Err() != nil:
		status, r.Error = http.StatusServiceUnavailable, "the request ended before it was answered"
	case errors.Is(err, core.ErrUnavailable):
		status, r.Error = http.StatusServiceUnavailable, "the database is unavailable; a change may or may not have been made"
	case ok:
		status, r.Error, r.Fields = cmp.Or(wire.StatusOf(domainErr.Kind), status), domainErr.Message, domainErr.Fields
	}
	if status >= http.StatusInternalServerError && rc.Err() == nil {
		rc.options.Logger.ErrorContext(rc, "board: request failed", "method", rc.r.Method, "path", rc.r.URL.Path, "error", err)
	}
	switch signIn := rc.signInAddress(); {
	case rc.isScriptRequest():
		rc.writeJSON(status, r)
	case status == http.StatusUnauthorized && rc.r.Method == http.MethodGet && signIn != "":
		rc.redirect(signIn)
	case rc.renderPage(status, page{Template: "error", Title: http.StatusText(status), Data: r, still: true}) != nil:
		http.Error(rc.w, r.Error, status)
	}
}
