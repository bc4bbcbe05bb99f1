package main

import (
	"context"
	"errors"
	"os"
	"os/signal"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/http-activator/activator/cmd/activator/internal/cli"
	"github.com/http-activator/activator/cmd/activator/internal/config"
	"github.com/http-activator/activator/routes/file"
)

type serveFlags struct {
	daemonFlags
	path       string
	kubernetes kubernetesFlags
}

func newServeCommand() *cobra.Command {
	var flags serveFlags
	command := &cobra.Command{
		Use:   "serve",
		Short: "Run the activator",
		Long: "Run the activator.\n\n" +
			"Each flag has a variable: --hold-timeout is ACTIVATOR_HOLD_TIMEOUT. Flags beat variables, which beat\n" +
			"the file. The file is read again when it changes, and on SIGHUP.",
		Example: "  activator serve --config activator.yaml\n  activator serve --kubernetes",
		Args:    cobra.NoArgs,
		PreRunE: cli.ReadEnvironment,
		RunE:    func(command *cobra.Command, _ []string) error { return serve(command, &flags) },
	}
	command.Flags().StringVarP(&flags.path, "config", "c", "", "the configuration `FILE`")
	flags.register(command.Flags(), config.Default())
	flags.kubernetes.register(command.Flags())
	return command
}

func serve(command *cobra.Command, flags *serveFlags) error {
	// Both begin before the file is read, so that no change is missed.
	ctx, stopWatching := context.WithCancel(command.Context())
	defer stopWatching()
	var changes <-chan struct{}
	if flags.path != "" {
		changes = file.Watch(ctx, flags.path)
	}
	hangups := make(chan os.Signal, 1)
	signal.Notify(hangups, syscall.SIGHUP)

	loaded, err := flags.load(flags.path)
	if err != nil {
		return err
	}
	d, err := newDaemon(&flags.daemonFlags, loaded)
	if err != nil {
		return err
	}
	if err := addKubernetes(d, &flags.kubernetes, command.Flags()); err != nil {
		return err
	}
	d.tasks = append(d.tasks, func(ctx context.Context) {
		for {
			select {
			case <-ctx.Done():
				return
			case <-changes:
			case <-hangups:
			}
			reload(d, flags)
		}
	})
	return d.run()
}

func reload(d *daemon, flags *serveFlags) {
	loaded, err := flags.load(flags.path)
	if err == nil {
		err = d.reconfigure(loaded)
	}
	if err != nil {
		faults := []error{err}
		if inFile, ok := errors.AsType[file.Faults](err); ok {
			faults = nil
			for _, fault := range inFile {
				faults = append(faults, fault)
			}
		}
		for _, fault := range faults {
			d.log.Error().Err(fault).Msg("refused the new configuration, and kept the old one")
		}
		return
	}
	if keys := d.config.Differences(loaded.Startup); len(keys) > 0 {
		d.log.Warn().Strs("keys", keys).Msg("these settings take effect only after a restart")
	}
	d.log.Info().Int("services", len(loaded.Services)).Msg("reloaded the configuration")
}
