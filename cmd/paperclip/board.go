package main

import (
	"context"
	"net/http"
	"os"
	"path"
	"strings"

	"github.com/mattn/go-isatty"

	"github.com/paperclip/paperclip"
	"github.com/paperclip/paperclip/agent"
	"github.com/paperclip/paperclip/api/board"
	"github.com/paperclip/paperclip/core"
)

// handler serves the API below /api, and the board's pages everywhere else.
func (s *server) handler(eng *paperclip.Engine) http.Handler {
	options := board.Options{Hosts: s.allowHosts, Logger: s.log}
	if s.demo {
		options.Banner = demoBanner
	}
	api, pages := s.apiHandler(eng), board.Handler(eng, &options)
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if strings.HasPrefix(path.Clean(r.URL.Path)+"/", "/api/") {
			api.ServeHTTP(w, r)
		} else {
			pages.ServeHTTP(w, r)
		}
	})
}

// signInLine says how to reach the board. A link is a credential, so it is kept out of the
// output of a server that was given its key in order that none be logged.
func (s *server) signInLine(ctx context.Context, eng *paperclip.Engine, url string) (string, error) {
	if s.boardToken != "" && !s.demo && !isatty.IsTerminal(os.Stdout.Fd()) {
		return "Sign in at " + url + ` with the board key, or with a link from "paperclip board"`, nil
	}
	link, err := eng.Keys.Invite(paperclip.WithActor(ctx, core.Operator(boardUser)), agent.Invitation{})
	return "Sign in, once, at " + board.SignInLink(url, link.Token), err
}
