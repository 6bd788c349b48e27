package main

import (
	"os"
	"os/signal"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/harness/harness/internal/demo"
)

func demoCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "demo",
		Short: "Watch a session survive kill -9; needs no key and no network",
		Long: `Run a short session with a scripted model, and everything else real, in a scratch
folder. It plans, asks for approval, has its host killed, goes on, and cleans up.`,
		Args: positional(0, 0),
		RunE: func(cmd *cobra.Command, _ []string) error {
			self, err := os.Executable()
			if err != nil {
				return err
			}
			// No signal may cut the clean-up short, not even a second Ctrl-C.
			ctx, stop := signal.NotifyContext(cmd.Context(), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP, syscall.SIGPIPE)
			defer stop()
			return demo.Run(ctx, self, os.Stdout)
		},
	}
}
