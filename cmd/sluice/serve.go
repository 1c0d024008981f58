package main

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"net/http"
	"strings"
	"sync"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promhttp"
	"github.com/spf13/cobra"
	"golang.org/x/term"

	"github.com/sluice-hpc/sluice/ops/service"
	"github.com/sluice-hpc/sluice/sinks/audit"
	"github.com/sluice-hpc/sluice/sinks/report"
	"github.com/sluice-hpc/sluice/sinks/web"
)

func init() { register(groupOperate, serveCommand) }

const defaultHTTPAddr = "127.0.0.1:8642"

// httpSettings is what the SLUICE_HTTP_ variables set.
type httpSettings struct {
	Addr string `env:"HTTP_ADDR"`
	// Cert and Key are paths of PEM files. With them, the server speaks only HTTPS.
	Cert   string     `env:"HTTP_CERT"`
	Key    string     `env:"HTTP_KEY"`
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

// readHTTPSettings leaves the token empty unless it is given.
func readHTTPSettings(ctx context.Context) (httpSettings, error) {
	settings := httpSettings{Addr: httpAddr}
	if err := readEnvironment(ctx, &settings); err != nil {
		return settings, err
	}
	return settings, usageError(settings.Access.Check())
}

// serveHTTP blocks until ctx ends. Without pages it has only the probes and the
// metrics, and listens only if an address is set, so that workers can share a host.
func (a *app) serveHTTP(ctx context.Context, pages bool) error {
	settings, err := readHTTPSettings(ctx)
	if err != nil {
		return err
	}
	if !pages && settings.Addr == "" {
		<-ctx.Done()
		return nil
	}
	if settings.Access.Token, err = a.httpToken(settings); err != nil {
		return err
	}
	listener, base, err := settings.listen()
	if err != nil {
		return err
	}
	defer listener.Close()
	server := &web.Server{Access: settings.Access, Ready: a.ready, Log: a.log, Metrics: a.metricsHandler()}
	if pages {
		if server.Dashboard, err = a.dashboard(ctx); err != nil {
			return err
		}
	}
	a.log.Info("listening", "url", base)
	if pages {
		a.announce(base, settings.Access.Token)
	}
	return server.Serve(ctx, listener)
}

// listen also returns the server's URL.
func (s httpSettings) listen() (net.Listener, string, error) {
	scheme, secure := "http://", new(tls.Config)
	if s.Cert != "" || s.Key != "" {
		certificate, err := tls.LoadX509KeyPair(s.Cert, s.Key)
		if err != nil {
			return nil, "", fmt.Errorf("SLUICE_HTTP_CERT and SLUICE_HTTP_KEY: %w", err)
		}
		scheme, secure.Certificates = "https://", []tls.Certificate{certificate}
	}
	listener, err := net.Listen("tcp", cmp.Or(s.Addr, defaultHTTPAddr))
	if err != nil {
		return nil, "", fmt.Errorf("%w; choose another address with --http-addr or SLUICE_HTTP_ADDR", err)
	}
	if secure.Certificates != nil {
		listener = tls.NewListener(listener, secure)
	}
	return listener, scheme + strings.Replace(listener.Addr().String(), "[::]", "localhost", 1), nil
}

// announce shows the link that signs in only on a terminal, since others read logs.
func (a *app) announce(base, token string) {
	if term.IsTerminal(int(a.stderr.Fd())) {
		fmt.Fprintf(a.stderr, "\nThe dashboard is at %s\nThat link signs you in, so keep it to yourself. Ctrl-C stops the server.\n", web.SignInLink(base, token))
		return
	}
	command := "sluice token --link " + base
	if a.env.DataDir != "" {
		command += " --data-dir " + a.env.DataDir
	}
	a.log.Info("the dashboard is up; this command prints a link that signs in", "command", command)
}

// dashboard wires the pages. Beside an external ClickHouse it starts no NATS,
// which would not be that database's, and writes nothing.
func (a *app) dashboard(ctx context.Context) (*web.Dashboard, error) {
	open := a.reader
	if a.env.ClickHouse.URL != "" {
		open = a.currentReader
	}
	reader, err := open(ctx)
	if err == nil {
		reader, err = reader.Capped(ctx, web.Cap)
	}
	if err != nil || a.env.ClickHouse.URL != "" && a.env.NATS.URL == "" && a.openedStreams.opened() == nil {
		return &web.Dashboard{Reader: reader}, err
	}
	inspection := &web.Audit{
		Checks: audit.Names, Status: a.statusTable,
		Findings: func(ctx context.Context, extent audit.Extent) ([]audit.Finding, error) {
			return a.audit(ctx, reader, extent)
		},
		Explain: func(ctx context.Context, cluster, job string) ([]audit.Explanation, error) {
			id, task, err := parseJobID(job)
			if err != nil {
				return nil, err
			}
			return a.explainRuns(ctx, reader, cluster, id, task)
		},
	}
	a.registry().MustRegister(service.Checks(inspection.Findings, a.log))
	return &web.Dashboard{Reader: reader, Audit: inspection}, nil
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
			ofWorker.Do(func() { a.registry().MustRegister(service.Worker(w)...) })
		}
		if ledger := a.openedLedger.opened(); ledger != nil {
			ofLedger.Do(func() { a.registry().MustRegister(service.Freshness(report.New(ledger.Conn()), a.log)) })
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
