package main

import (
	"context"
	"crypto/subtle"
	"net/http"
	"net/url"

	"github.com/paperclip/paperclip"
	"github.com/paperclip/paperclip/api"
	"github.com/paperclip/paperclip/core"
)

// localKeyMarker marks the context of a request that came with the local key.
type localKeyMarker struct{}

// apiHandler serves the API, and accepts the local key as a board key. That key is in no database,
// so it is invalid on another node, in a backup or after a crash.
func (s *server) apiHandler(eng *paperclip.Engine) http.Handler {
	next := api.Handler(eng, &api.Options{Hosts: s.allowHosts, Logger: s.log, Authenticate: func(r *http.Request) (core.Actor, error) {
		if r.Context().Value(localKeyMarker{}) == nil {
			return core.Actor{}, core.Errorf(core.ErrUnauthenticated, "send a key or a run token as Authorization: Bearer")
		}
		return core.Operator(boardUser), nil
	}})
	own, _ := url.Parse(eng.APIURL()) // the engine has checked it
	want := []byte("Bearer " + s.localKey)
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if subtle.ConstantTimeCompare([]byte(r.Header.Get("Authorization")), want) == 1 {
			r = r.Clone(context.WithValue(r.Context(), localKeyMarker{}, true))
			r.Header.Del("Authorization")
			r.Host = own.Host // --allow-host need not list the address that the server announces
		}
		next.ServeHTTP(w, r)
	})
}
