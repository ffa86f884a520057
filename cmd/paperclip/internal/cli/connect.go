package cli

import (
	"cmp"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/paperclip/paperclip/api/client"
	"github.com/paperclip/paperclip/cmd/paperclip/internal/local"
	"github.com/paperclip/paperclip/core"
)

const (
	// serverTimeout bounds the wait for a server to start, or to complete a name.
	serverTimeout = 5 * time.Second
	// pollInterval is the delay between two polls of something that a command waits for.
	pollInterval = 200 * time.Millisecond
)

// resolveServer fills in the URL and key that the flags left out. It returns the local server, if that is the one meant.
func (s *session) resolveServer() (*local.Server, error) {
	s.url, s.key = cmp.Or(s.url, local.Getenv(local.EnvAPIURL)), cmp.Or(s.key, local.Getenv(local.EnvAPIKey))
	s.url = strings.TrimSuffix(strings.TrimRight(s.url, "/"), "/api")
	if local.Getenv(local.EnvRunID) != "" {
		if s.url == "" || s.key == "" {
			return nil, core.Errorf(core.ErrUnauthenticated, "%s is set, so this is an agent's run and needs its own %s and %s", local.EnvRunID, local.EnvAPIURL, local.EnvAPIKey)
		}
		return nil, nil
	}
	servers, err := local.Find(s.dataDirectory())
	i := slices.IndexFunc(servers, func(server local.Server) bool { return s.url == "" || s.url == server.URL })
	switch {
	case i >= 0:
		s.url, s.key = servers[i].URL, cmp.Or(s.key, servers[i].Key)
		return &servers[i], nil
	case s.url != "" && s.key != "":
		return nil, nil
	case s.url != "":
		return nil, core.Errorf(core.ErrUnauthenticated, "set %s to a key for that server, or leave its URL out to use the local one", local.EnvAPIKey)
	case err != nil:
		return nil, fmt.Errorf("%w; run this as the server's user, or set %s and %s", err, local.EnvAPIURL, local.EnvAPIKey)
	}
	return nil, core.Errorf(errNoServer, `no server is running on %s; start one with "paperclip serve", or name yours with --data-dir or %s`, s.dataDir, local.EnvAPIURL)
}

// dataDirectory returns the data directory. An empty one would mean the working directory, which may hold anybody's files.
func (s *session) dataDirectory() string {
	if s.dataDir == "" && (s.url == "" || s.key == "") {
		s.recordError(usageError("--data-dir must name the server's data directory"))
	}
	return s.dataDir
}

func (s *session) connect() {
	server, err := s.resolveServer()
	s.recordError(err)
	if s.err != nil {
		return
	}
	transport := http.DefaultTransport.(*http.Transport).Clone()
	if server != nil {
		transport.Proxy = nil // which would see the local key
	}
	via := &http.Client{Transport: transport, CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }}
	if s.api, err = client.New(s.url, s.key, &client.Options{HTTPClient: via}); err != nil {
		s.recordError(usageError("%v; correct --api-url or %s", err, local.EnvAPIURL))
		return
	}
	if run := local.Getenv(local.EnvRunID); run != "" {
		if s.api.RunID, err = core.ParseID[core.RunID](run); err != nil {
			s.recordError(usageError("%s must be a run's id, or unset", local.EnvRunID))
		}
	}
}

// client returns the API client, and connects on first use. If that fails, the session has the
// error and the result's methods can be passed to [session.send], which does not call them.
func (s *session) client() *client.Client {
	if s.err == nil && s.api == nil {
		s.connect()
	}
	return cmp.Or(s.api, &client.Client{})
}

// addErrorHint adds a suggested action to the errors that have none.
func (s *session) addErrorHint(err error) error {
	if failed, ok := errors.AsType[*url.Error](err); ok {
		return core.Errorf(errNoServer, `%s does not answer (%v); check the URL, and that "paperclip serve" is running`, s.url, failed.Err)
	}
	if errors.Is(err, core.ErrUnauthenticated) {
		return fmt.Errorf("%w; correct %s, or unset it to use the local server's own key", err, local.EnvAPIKey)
	}
	return err
}

// waitForNextPoll sleeps for pollInterval, and reports whether to continue.
func (s *session) waitForNextPoll() bool {
	if s.err == nil {
		time.Sleep(pollInterval)
	}
	return s.err == nil
}
