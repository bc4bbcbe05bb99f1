package main

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/rs/zerolog"
	"github.com/spf13/pflag"

	"github.com/http-activator/activator/activator"
	"github.com/http-activator/activator/activator/certificate"
	"github.com/http-activator/activator/cmd/activator/internal/cli"
	"github.com/http-activator/activator/cmd/activator/internal/config"
	"github.com/http-activator/activator/cmd/activator/internal/services"
	"github.com/http-activator/activator/routes"
)

// daemonFlags are the flags that serve and run share.
type daemonFlags struct {
	base                     config.Config
	settings                 *config.Flags
	log                      logFlags
	drainDelay, drainTimeout time.Duration
}

func (f *daemonFlags) register(flags *pflag.FlagSet, base config.Config) {
	flags.SortFlags = false
	f.base, f.settings = base, config.AddFlags(flags, base)
	flags.DurationVar(&f.drainDelay, "drain-delay", 0, "how long to go on accepting connections after SIGTERM, a `DURATION`")
	flags.DurationVar(&f.drainTimeout, "drain-timeout", 150*time.Second, "longest wait after that for held requests and open streams, a `DURATION`")
	f.log.register(flags)
}

func (f *daemonFlags) load(path string) (*config.Config, error) {
	return config.Load(f.base, path, f.settings)
}

// daemon is a running activator.
type daemon struct {
	flags *daemonFlags
	// config is what it started with.
	config   *config.Config
	log      zerolog.Logger
	router   *routes.Router
	server   *activator.Server
	services services.Set
	draining atomic.Bool

	// The lists below are filled before run.

	// starts run in order once the listeners are open. An error ends the daemon.
	starts []func() error
	// tasks run from then until the first signal.
	tasks []func(ctx context.Context)
	// reloaded hear the default policy after each reload.
	reloaded []func(defaults routes.Policy)
	// readiness must all pass for /readyz to.
	readiness []func() error
	// beforeDrain run in order after /readyz fails, while the listeners are open.
	beforeDrain []func()
	// afterDrain run in order once the server has shut down, even if the daemon failed to start.
	afterDrain []func()
}

func newDaemon(flags *daemonFlags, loaded *config.Config) (*daemon, error) {
	if flags.drainDelay < 0 || flags.drainTimeout < 0 {
		return nil, cli.Usagef("--drain-delay and --drain-timeout cannot be below zero")
	}
	log, err := flags.log.logger()
	if err != nil {
		return nil, err
	}
	limitGarbage()
	options := activator.Options{Settings: loaded.Settings, BackendRoots: loaded.BackendRoots, Log: log}
	if loaded.CertFile != "" {
		if options.TLS, err = certificate.Reloading(loaded.CertFile, loaded.KeyFile, log); err != nil {
			return nil, err
		}
	}
	router := routes.NewRouter()
	server, err := activator.New(router, options)
	if err != nil {
		return nil, err
	}
	return &daemon{
		flags: flags, config: loaded, log: log, router: router, server: server,
		services: services.Set{Registry: server, Router: router, Log: log},
	}, nil
}

// reconfigure applies all of a new configuration, or none of it.
func (d *daemon) reconfigure(loaded *config.Config) error {
	apply, err := d.services.Prepare(&loaded.Config)
	if err != nil {
		return err
	}
	if err := d.server.Configure(loaded.Settings); err != nil {
		return fmt.Errorf("cannot apply the settings: %w", err)
	}
	apply()
	for _, tell := range d.reloaded {
		tell(loaded.Defaults)
	}
	return nil
}

func (d *daemon) ready() error {
	if d.draining.Load() {
		return errors.New("shutting down")
	}
	for _, check := range d.readiness {
		if err := check(); err != nil {
			return err
		}
	}
	return nil
}
