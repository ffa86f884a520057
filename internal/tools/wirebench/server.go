package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"time"
)

// server is a process that wirebench has started.
type server struct {
	pid     int
	startup time.Duration // until it was healthy
	kill    func()
}

// startServer runs a command and waits until api is healthy. The command's output goes
// to a temporary file, which stays only if the start fails.
func startServer(ctx context.Context, api client, command []string) (*server, error) {
	if _, err := api.health(ctx); err == nil {
		return nil, fmt.Errorf("another server already answers at %s", api.base)
	}
	log, err := os.CreateTemp("", "wirebench-*.log")
	if err != nil {
		return nil, err
	}
	cmd := exec.Command(command[0], command[1:]...)
	cmd.Stdout, cmd.Stderr = log, log
	began := time.Now()
	if err := errors.Join(cmd.Start(), log.Close()); err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(ctx, 5*time.Minute)
	defer cancel()
	exited := make(chan struct{})
	go func() {
		_ = cmd.Wait()
		cancel()
		close(exited)
	}()
	kill := func() {
		_ = cmd.Process.Kill()
		<-exited
	}
	if err := poll(ctx, "health", 5*time.Millisecond, func() (bool, error) {
		_, err := api.health(ctx)
		return err == nil, nil
	}); err != nil {
		kill()
		return nil, fmt.Errorf("server did not start (see %s): %w", log.Name(), err)
	}
	return &server{cmd.Process.Pid, time.Since(began), func() {
		kill()
		_ = os.Remove(log.Name())
	}}, nil
}

// health returns the version of a healthy server.
func (c client) health(ctx context.Context) (string, error) {
	var h struct{ Status, Version string }
	err := c.get(ctx, "/health", &h)
	if err == nil && h.Status != "ok" {
		err = fmt.Errorf("server's health is %q", h.Status)
	}
	return h.Version, err
}
