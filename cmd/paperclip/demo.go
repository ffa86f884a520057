package main

import (
	"context"
	"errors"
	"os"

	"github.com/spf13/cobra"

	"github.com/paperclip/paperclip"
	"github.com/paperclip/paperclip/cmd/paperclip/internal/demo"
	"github.com/paperclip/paperclip/core"
)

const demoBanner = "Demo: the agents are scripts, the costs are made up, and nothing is kept."

// useDemoDir keeps a demo away from the data of a real server.
func (s *server) useDemoDir(cmd *cobra.Command) (err error) {
	if cmd.Flags().Changed("data-dir") {
		return errors.New("--demo keeps nothing, and so takes no --data-dir")
	}
	s.databaseURL = ""
	if !cmd.Flags().Changed("drain") {
		s.drain = 0 // its runs are not worth a wait
	}
	s.dataDir, err = os.MkdirTemp("", "paperclip-demo-")
	return err
}

// newEngine returns the server's engine, which for a demo has its company.
func (s *server) newEngine(ctx context.Context, c paperclip.Config) (*paperclip.Engine, error) {
	if !s.demo {
		return paperclip.New(c)
	}
	d := demo.Configure(&c)
	eng, err := paperclip.New(c)
	if err == nil {
		_, err = d.Seed(paperclip.WithActor(ctx, core.Operator(boardUser)), eng)
	}
	return eng, err
}
