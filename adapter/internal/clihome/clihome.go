// Package clihome gives each conversation a directory of its own, for a program that takes
// its settings, instructions and skills only from its home. An agent's runs may be live at
// once, but never two of one conversation.
package clihome

import (
	"context"
	"crypto/rand"
	"errors"
	"io"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"syscall"

	"github.com/paperclip/paperclip/adapter/cli"
	"github.com/paperclip/paperclip/adapter/runner"
)

// Home is the directory .paperclip/PROGRAM/NAME in the agent's home. NAME is random, since
// the program picks the conversation's id. A file beside it, named for that id, holds NAME.
type Home struct {
	attempt *cli.Attempt
	dir     string
	// hasConversation means that a conversation is stored in the directory.
	hasConversation bool
}

var randomName = regexp.MustCompile(`^[A-Z2-7]{26,}$`)

// Open returns the home of the conversation that a resumes, or else a new one.
func Open(a *cli.Attempt, program string) *Home {
	parent := path.Join(".paperclip", program)
	h := &Home{attempt: a, dir: path.Join(parent, rand.Text())}
	if a.Session != "" {
		if name := h.readPrefix(path.Join("..", a.Session)); randomName.Match(name) {
			h.dir, h.hasConversation = path.Join(parent, string(name)), true
		}
	}
	a.Renew(h.dir)
	return h
}

// Path returns the home's absolute path.
func (h *Home) Path() string { return filepath.Join(h.attempt.Home, h.dir) }

// Name returns a file's name in the agent's home.
func (h *Home) Name(name string) string { return path.Join(h.dir, name) }

// Write replaces a file.
func (h *Home) Write(name string, content []byte) error {
	_, err := h.attempt.WriteHome(h.Name(name), content)
	return err
}

// readPrefix returns the first 64 bytes of a file, or nothing.
func (h *Home) readPrefix(name string) (content []byte) {
	_ = h.attempt.InHome(func(root *os.Root) error {
		return withRegularFile(root, h.Name(name), func(f *os.File) { content, _ = io.ReadAll(io.LimitReader(f, 64)) })
	})
	return content
}

// withRegularFile opens a regular file. The agent may have replaced it with a named pipe.
func withRegularFile(root *os.Root, name string, read func(*os.File)) error {
	f, err := root.OpenFile(name, os.O_RDONLY|syscall.O_NONBLOCK, 0)
	if err != nil {
		return err
	}
	info, err := f.Stat()
	if err == nil && info.Mode().IsRegular() {
		read(f)
	}
	return errors.Join(err, f.Close())
}

// Lend is [runner.Place.Lend] for a copy that is called name in this home, until Close.
func (h *Home) Lend(ctx context.Context, file runner.LoginFile, name string) (bool, error) {
	file.Name = h.Name(name)
	return h.attempt.Lend(ctx, file)
}

// Remember is [cli.Attempt.Remember] for a UUID, and ties this home to it.
func (h *Home) Remember(id string) {
	if !cli.UUID.MatchString(id) {
		return
	}
	if err := h.Write(path.Join("..", id), []byte(path.Base(h.dir))); err != nil {
		h.attempt.Remark("The conversation cannot be kept: %v", err)
		return
	}
	h.hasConversation = true
	h.attempt.Remember(id)
}

// Close returns the lent login, and removes a home in which no conversation began.
func (h *Home) Close() {
	h.attempt.ReturnLogins()
	if h.hasConversation {
		return
	}
	if err := h.attempt.InHome(func(root *os.Root) error { return root.RemoveAll(h.dir) }); err != nil {
		h.attempt.Remark("Could not clean up the agent's home: %v", err)
	}
}
