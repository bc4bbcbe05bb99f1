package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"sync"
	"syscall"
	"time"

	"github.com/http-activator/activator/activator/admin"
	"github.com/http-activator/activator/cmd/activator/internal/config"
)

// run serves until a signal, then drains.
func (d *daemon) run() error {
	signals := make(chan os.Signal, 2)
	signal.Notify(signals, syscall.SIGTERM, syscall.SIGINT)
	stopping, stop := context.WithCancel(context.Background())
	defer stop()

	finished := make(chan error, 1)
	go func() { finished <- d.live(stopping) }()
	for {
		select {
		case err := <-finished:
			return err
		case <-signals:
		}
		if d.draining.Swap(true) {
			return errors.New("a second signal cut the drain short")
		}
		d.log.Info().Msg("draining; a second signal exits at once")
		stop()
	}
}

// live holds the order of starting and of stopping.
func (d *daemon) live(stopping context.Context) error {
	closeAdmin, err := d.start()
	defer closeAdmin()
	if err != nil {
		_ = d.shutDown(0) // There is nothing to wait for.
		return err
	}
	var tasks sync.WaitGroup
	for _, task := range d.tasks {
		tasks.Go(func() { task(stopping) })
	}
	<-stopping.Done()
	tasks.Wait()

	for _, step := range d.beforeDrain {
		step()
	}
	time.Sleep(d.flags.drainDelay)
	if err := d.shutDown(d.flags.drainTimeout); err != nil {
		d.log.Warn().Err(err).Msg("the drain ran out of time")
	}
	d.log.Info().Msg("stopped")
	return nil
}

func (d *daemon) start() (closeAdmin func(), err error) {
	closeAdmin = func() {}
	apply, err := d.services.Prepare(&d.config.Config)
	if err != nil {
		return closeAdmin, err
	}
	apply()

	address, err := d.server.Listen(d.config.Listen)
	if err != nil {
		return closeAdmin, listenError("listen", err)
	}
	adminAddress := config.Off
	if d.config.Admin != config.Off {
		server, err := admin.Listen(d.config.Admin, d.server, d.ready, d.log)
		if err != nil {
			return closeAdmin, listenError("admin", err)
		}
		adminAddress, closeAdmin = server.Addr().String(), func() { _ = server.Close() }
	}
	for _, start := range d.starts {
		if err := start(); err != nil {
			return closeAdmin, err
		}
	}
	d.log.Info().Stringer("listen", address).Str("admin", adminAddress).Str("version", currentVersion()).Msg("listening")
	return closeAdmin, nil
}

func (d *daemon) shutDown(limit time.Duration) error {
	ctx, cancel := context.WithTimeout(context.Background(), limit)
	defer cancel()
	err := d.server.Shutdown(ctx)
	for _, step := range d.afterDrain {
		step()
	}
	return err
}

func listenError(flag string, err error) error {
	if errors.Is(err, syscall.EADDRINUSE) {
		return fmt.Errorf("%w: stop what uses that port, or choose another with --%s", err, flag)
	}
	return fmt.Errorf("%w: choose another address with --%s", err, flag)
}
