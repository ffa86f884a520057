// Command mockmodel serves a scripted model on loopback and prints its URL.
package main

import (
	"bytes"
	"context"
	"errors"
	"flag"
	"fmt"
	"log"
	"net"
	"net/http"
	"os"
	"os/signal"
	"syscall"
	"time"

	"github.com/paperclip/paperclip/internal/testutil/mockmodel"
)

func main() {
	log.SetFlags(0)
	log.SetPrefix("mockmodel: ")
	if err := run(); err != nil {
		log.Fatal(err)
	}
}

func run() error {
	var (
		port   = flag.Int("port", 0, "port on 127.0.0.1 (0 picks a free one)")
		file   = flag.String("script", "", "JSON script `file`; overrides the flags below")
		text   = flag.String("text", "Hello from the mock.", "final reply")
		shell  = flag.String("shell", "", "shell `command` to request before the final reply")
		repeat = flag.Int("repeat", 1, "how many times to request -shell")
		status = flag.Int("status", 0, "answer every model call with this HTTP error `code`")
	)
	flag.Parse()

	var script mockmodel.Script
	switch {
	case *file != "":
		data, err := os.ReadFile(*file)
		if err != nil {
			return err
		}
		if script, err = mockmodel.ParseScript(bytes.NewReader(data)); err != nil {
			return fmt.Errorf("%s: %w", *file, err)
		}
	case *status != 0:
		script.Steps = []mockmodel.Step{{Status: *status}}
	case *shell != "":
		script.Steps = []mockmodel.Step{{Shell: *shell, Repeat: *repeat}, {Text: *text}}
	default:
		script.Steps = []mockmodel.Step{{Text: *text}}
	}
	if err := script.Validate(); err != nil {
		return err
	}

	ln, err := net.Listen("tcp", fmt.Sprintf("127.0.0.1:%d", *port))
	if err != nil {
		return err
	}
	fmt.Printf("http://%s\n", ln.Addr())

	srv := &http.Server{Handler: mockmodel.NewServer(script), ReadHeaderTimeout: 10 * time.Second}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	context.AfterFunc(ctx, func() { _ = srv.Close() })
	if err := srv.Serve(ln); !errors.Is(err, http.ErrServerClosed) {
		return err
	}
	return nil
}
