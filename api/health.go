package api

import (
	"errors"
	"net/http"
	"time"

	"golang.org/x/time/rate"

	"github.com/paperclip/paperclip/core"
)

type health struct {
	Status          string `json:"status"`
	Version         string `json:"version"`
	DeploymentMode  string `json:"deploymentMode"`
	AuthReady       bool   `json:"authReady"`
	BootstrapStatus string `json:"bootstrapStatus"`
	Error           string `json:"error,omitzero"`
}

// addHealthRoute serves anonymous callers, so it logs the cause of a failure, at a limited rate, and does not show it.
func (s *server) addHealthRoute(version string) {
	logLimit := rate.Sometimes{Interval: 10 * time.Second}
	op := addRoute(s, "GET /health", "Tell that the server is up", func(c *call, _ none) (health, error) {
		reply := health{Status: "ok", Version: version, DeploymentMode: "authenticated", AuthReady: true, BootstrapStatus: "ready"}
		err := s.CheckHealth(c)
		if err == nil || c.Err() != nil {
			return reply, err
		}
		logLimit.Do(func() { s.options.Logger.ErrorContext(c, "api: the store cannot be written", "error", err) })
		c.status, reply.Status = http.StatusServiceUnavailable, "unhealthy"
		reply.Error = "The store cannot be written; the server's log has the cause"
		if errors.Is(err, core.ErrIncompatible) {
			reply.Error = "The store has a newer schema than this server supports; upgrade the server"
		}
		return reply, nil
	})
	op.public, op.statuses = true, append(op.statuses, http.StatusServiceUnavailable)
}
