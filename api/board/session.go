package board

import (
	"cmp"
	"crypto/sha256"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strings"

	"github.com/paperclip/paperclip/agent"
	"github.com/paperclip/paperclip/core"
)

// proofHeader carries the secret that the script made at sign-in and keeps in the origin's
// storage. Browsers send a cookie to every port of a host, where an agent may be listening, so
// the cookie alone must not be enough for a write.
const proofHeader = "Board-Proof"

func (s *server) sessionRoutes() {
	if s.options.Authenticate != nil {
		return
	}
	s.addRoute("GET /sign-in", audienceAnonymous, func(rc *requestContext) error {
		return rc.renderPage(http.StatusOK, page{Template: "sign-in", Title: "Sign in"})
	})
	s.addRoute("POST /sign-in", audienceAnonymous, (*requestContext).signIn)
	s.addRoute("POST /sign-out", audienceAnonymous, (*requestContext).signOut)
}

// cookieName differs between servers on one host, so that each keeps its own.
func (rc *requestContext) cookieName() string {
	sum := sha256.Sum256([]byte(rc.r.Host + rc.prefix))
	return fmt.Sprintf("paperclip_%x", sum[:4])
}

func (rc *requestContext) sessionToken() string {
	c, err := rc.r.Cookie(rc.cookieName())
	if err != nil {
		return ""
	}
	return c.Value
}

func (rc *requestContext) setCookie(token string, maxAge int) {
	http.SetCookie(rc.w, &http.Cookie{
		Name: rc.cookieName(), Value: token, Path: cmp.Or(rc.prefix, "/"), MaxAge: maxAge,
		HttpOnly: true, Secure: rc.isHTTPS(), SameSite: http.SameSiteLaxMode,
	})
}

// identifyUser returns the person who makes the request.
func (rc *requestContext) identifyUser() (core.Actor, error) {
	if rc.options.Authenticate != nil {
		return rc.hostUser()
	}
	who, err := rc.Keys.AuthenticateSession(rc, rc.sessionToken(), rc.r.Header.Get(proofHeader))
	if errors.Is(err, core.ErrUnauthenticated) || err == nil && !who.Proven && rc.r.Method == http.MethodPost {
		return core.Actor{}, core.Errorf(core.ErrUnauthenticated, "sign in again to go on")
	}
	return who.Actor, err
}

func (rc *requestContext) hostUser() (core.Actor, error) {
	a, err := rc.options.Authenticate(rc.outer)
	if _, ours := errors.AsType[*core.Error](err); ours {
		return core.Actor{}, err
	}
	if err != nil || !a.IsPerson() || a.User == "" {
		rc.options.Logger.DebugContext(rc, "board: Options.Authenticate gave no person", "error", err)
		return core.Actor{}, core.Errorf(core.ErrUnauthenticated, "sign in to go on")
	}
	return a, nil
}

// signInAddress returns where to send someone who has not signed in, or "".
func (rc *requestContext) signInAddress() string {
	switch {
	case rc.options.Authenticate != nil:
		return rc.options.SignInURL
	case rc.r.URL.Path == "/":
		return rc.prefix + "/sign-in"
	}
	return rc.prefix + "/sign-in?next=" + url.QueryEscape(rc.currentURL())
}

func (rc *requestContext) signIn() error {
	if err := rc.readForm(maxFormBytes); err != nil {
		return err
	}
	token := strings.TrimSpace(rc.r.PostFormValue("token"))
	if link, err := url.Parse(token); err == nil && link.Query().Has("token") { // a whole link was pasted
		token = link.Query().Get("token")
	}
	pass, err := rc.Keys.SignIn(rc, token, rc.r.Header.Get(proofHeader))
	if errors.Is(err, core.ErrUnauthenticated) {
		return core.Errorf(core.ErrUnauthenticated, "this link or key is unknown, used up or expired")
	} else if err != nil {
		return err
	}
	rc.setCookie(pass.Token, int(agent.SessionLife.Seconds()))
	return rc.applyResult(actionResult{To: cmp.Or(rc.localAddress(rc.r.PostFormValue("next")), rc.basePath())})
}

func (rc *requestContext) signOut() error {
	if err := rc.Keys.SignOut(rc, rc.sessionToken()); err != nil && !core.IsRefusal(err) {
		return err
	}
	rc.setCookie("", -1)
	return rc.applyResult(actionResult{To: "sign-in"})
}
