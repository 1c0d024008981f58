package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"path/filepath"
	"sync"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promhttp"
	"github.com/spf13/cobra"

	"github.com/sluice-hpc/sluice/ops/metrics"
	"github.com/sluice-hpc/sluice/sinks/report"
	"github.com/sluice-hpc/sluice/sinks/web"
)

func init() { register(groupOperate, serveCommand) }

const defaultHTTPAddr = "127.0.0.1:8642"

// httpSettings is what the SLUICE_HTTP_ variables set.
type httpSettings struct {
	Addr   string     `env:"HTTP_ADDR"`
	Access web.Access `env:", prefix=HTTP_"`
}

// httpAddr is the value of --http-addr. It has no default to write, so it
// survives the commands that demo runs inside itself.
var httpAddr string

// httpAddrFlag gives a command that calls serveHTTP its --http-addr.
func httpAddrFlag(command *cobra.Command) {
	command.Flags().Func("http-addr", "`host:port` to listen on; port 0 picks a free one (SLUICE_HTTP_ADDR)", func(addr string) error {
		httpAddr = addr
		_, _, err := net.SplitHostPort(addr)
		return err
	})
}

func serveCommand(a *app) *cobra.Command {
	command := &cobra.Command{
		Use:     "serve",
		Short:   "Serve the dashboard, the API and metrics",
		Long:    "Serve listens on " + defaultHTTPAddr + " by default. It only reads: an external ClickHouse user may be read-only.",
		Example: "  sluice serve\n  sluice serve --http-addr 127.0.0.1:0",
		Args:    cobra.NoArgs,
		RunE:    func(command *cobra.Command, _ []string) error { return a.serveHTTP(command.Context(), true) },
	}
	httpAddrFlag(command)
	return command
}

var processRegistry = sync.OnceValue(func() *prometheus.Registry {
	registry := prometheus.NewRegistry()
	registry.MustRegister(collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	return registry
})

// registry returns what /metrics shows.
func (a *app) registry() *prometheus.Registry { return processRegistry() }

// httpSettings reads the settings. The token is still empty unless it is given.
func (a *app) httpSettings(ctx context.Context) (httpSettings, error) {
	settings := httpSettings{Addr: httpAddr}
	err := readEnvironment(ctx, &settings)
	return settings, err
}

// httpDir returns the folder of the generated token.
func (a *app) httpDir() (string, error) {
	dir, err := a.dataDir()
	return filepath.Join(dir, "http"), err
}

func (a *app) httpToken(settings httpSettings) (string, error) {
	if settings.Access.Token != "" {
		return settings.Access.Token, nil
	}
	dir, err := a.httpDir()
	if err != nil {
		return "", err
	}
	return web.StoredToken(dir)
}

// serveHTTP blocks until ctx ends. Without pages it has only the probes and the
// metrics, and listens only if an address is set, so that workers can share a host.
func (a *app) serveHTTP(ctx context.Context, pages bool) error {
	settings, err := a.httpSettings(ctx)
	if err != nil {
		return err
	}
	if !pages && settings.Addr == "" {
		<-ctx.Done()
		return nil
	}
	if settings.Access.Token, err = a.httpToken(settings); err != nil {
		return fmt.Errorf("the HTTP token: %w", err)
	}
	listener, err := net.Listen("tcp", cmp.Or(settings.Addr, defaultHTTPAddr))
	if err != nil {
		return fmt.Errorf("%w; choose another address with --http-addr or SLUICE_HTTP_ADDR", err)
	}
	defer listener.Close()
	server := &web.Server{Access: settings.Access, Ready: a.ready, Log: a.log, Metrics: a.metricsHandler()}
	if pages {
		if _, err := a.servedReader(ctx); err != nil {
			return err
		}
	}
	a.log.Info("listening", "url", "http://"+listener.Addr().String())
	return server.Serve(ctx, listener)
}

// servedReader needs no NATS where ClickHouse is external: its workers are elsewhere.
func (a *app) servedReader(ctx context.Context) (*report.Reader, error) {
	if a.env.ClickHouse.URL != "" {
		return a.currentReader(ctx)
	}
	return a.reader(ctx)
}

// opened returns the value if it has been opened, and never opens it.
func (l *lazy[T]) opened() T {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.value
}

// metricsHandler adds the metrics of the worker and the ledger once this process has
// opened them. A lone scraper never does.
func (a *app) metricsHandler() http.Handler {
	handler := promhttp.HandlerFor(a.registry(), promhttp.HandlerOpts{})
	var ofWorker, ofLedger sync.Once
	return http.HandlerFunc(func(response http.ResponseWriter, request *http.Request) {
		if w := a.openedWorker.opened(); w != nil {
			ofWorker.Do(func() { a.registry().MustRegister(metrics.Worker(w)...) })
		}
		if ledger := a.openedLedger.opened(); ledger != nil {
			ofLedger.Do(func() { a.registry().MustRegister(metrics.Freshness(report.New(ledger.Conn()), a.log)) })
		}
		handler.ServeHTTP(response, request)
	})
}

// ready asks the servers that this process uses.
func (a *app) ready(ctx context.Context) error {
	streams, ledger := a.openedStreams.opened(), a.openedLedger.opened()
	switch {
	case streams == nil && ledger == nil:
		return errors.New("starting")
	case streams != nil && !streams.Connected():
		return errors.New("NATS is out of reach")
	case ledger != nil:
		return ledger.Conn().Ping(ctx)
	}
	return nil
}
