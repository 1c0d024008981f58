package main

import (
	"context"
	"fmt"
	"net"

	"al.essio.dev/pkg/shellescape"
	"github.com/spf13/cobra"

	"github.com/sluice-hpc/sluice/ops/service"
	"github.com/sluice-hpc/sluice/sinks/audit"
	"github.com/sluice-hpc/sluice/sinks/report"
	"github.com/sluice-hpc/sluice/sinks/web"
	"github.com/sluice-hpc/sluice/sinks/web/api"
)

func init() { register(groupOperate, serveCommand) }

// httpAddrFlag gives a command that calls serveHTTP its --http-addr. Unlike StringVar, it does not reset the value,
// which must survive the commands that demo runs inside itself.
func (a *app) httpAddrFlag(command *cobra.Command) {
	const help = "`host:port` to listen on; port 0 picks a free one (SLUICE_HTTP_ADDR)"
	command.Flags().Func("http-addr", help, func(addr string) error {
		a.httpAddr = addr
		_, _, err := net.SplitHostPort(addr)
		return err
	})
}

func serveCommand(a *app) *cobra.Command {
	command := &cobra.Command{
		Use:   "serve",
		Short: "Serve the dashboard, the API and metrics",
		Long: "Serve listens on " + web.DefaultAddr + " by default.\n" +
			"It changes no figure, and an external ClickHouse user may be read-only.",
		Example: "  sluice serve\n  sluice serve --http-addr 127.0.0.1:0",
		Args:    cobra.NoArgs,
		RunE:    func(command *cobra.Command, _ []string) error { return a.serve(command.Context()) },
	}
	a.httpAddrFlag(command)
	return command
}

// serve is the dashboard. It keeps the rollups of the embedded servers, which may have no worker that stays up.
func (a *app) serve(ctx context.Context) error {
	if a.env.ClickHouse.URL != "" || a.env.NATS.URL != "" {
		return a.serveHTTP(ctx, true)
	}
	return together(ctx, func(ctx context.Context) error { return a.serveHTTP(ctx, true) },
		func(ctx context.Context) error {
			w, err := a.worker(ctx)
			if err == nil {
				err = w.KeepRollingUp(ctx)
			}
			if err != nil && ctx.Err() == nil { // The server stays up, so that its pages can say what is wrong.
				a.log.Warn("rollups are not being built, so pages may be slow", "error", err)
			}
			return nil
		})
}

// readHTTPConfig leaves the token empty unless it is given.
func (a *app) readHTTPConfig(ctx context.Context) (web.Config, error) {
	config := web.Config{Addr: a.httpAddr}
	if err := readEnvironment(ctx, &config); err != nil {
		return config, err
	}
	config.Access.DataDir = a.dataDir
	return config, usageError(config.Access.Check())
}

// serveHTTP blocks until ctx ends. Without pages it has only the probes and the
// metrics, and listens only if an address is set, so that workers can share a host.
func (a *app) serveHTTP(ctx context.Context, pages bool) error {
	config, err := a.readHTTPConfig(ctx)
	if err != nil {
		return err
	}
	if !pages && config.Addr == "" {
		<-ctx.Done()
		return nil
	}
	if err := config.Access.EnsureToken(); err != nil {
		return err
	}
	listener, base, err := config.Listen()
	if err != nil {
		return err
	}
	defer listener.Close()
	server := &web.Server{Access: config.Access, Ready: a.stores().Ready, Metrics: a.stores().Metrics(), Log: a.log}
	if pages {
		if server.Dashboard, err = a.dashboard(ctx); err != nil {
			return err
		}
	}
	a.log.Info("listening", "url", base)
	if pages {
		a.announce(base, config.Access.Token)
	}
	return server.Serve(ctx, listener)
}

// announce shows the link that signs in only on a terminal, since others read logs.
func (a *app) announce(base, token string) {
	if isTerminal(a.stderr) {
		fmt.Fprintf(a.stderr, "\nThe dashboard is at %s\n", web.SignInLink(base, token))
		fmt.Fprintln(a.stderr, "That link signs you in, so keep it to yourself. Ctrl-C stops the server.")
		return
	}
	command := "sluice token --link " + shellescape.Quote(base)
	if a.env.DataDir != "" {
		command += " --data-dir " + shellescape.Quote(a.env.DataDir)
	}
	a.log.Info("the dashboard is up; this command prints a link that signs in", "command", command)
}

// dashboardReader writes nothing to an external ClickHouse. It starts no NATS beside one, which would not be that
// database's.
func (a *app) dashboardReader(ctx context.Context) (*report.Reader, error) {
	if a.env.ClickHouse.URL != "" {
		return a.currentReader(ctx)
	}
	return a.reader(ctx)
}

// dashboard wires the pages.
func (a *app) dashboard(ctx context.Context) (*web.Dashboard, error) {
	reader, err := a.dashboardReader(ctx)
	if err == nil {
		reader, err = reader.Capped(ctx, api.Cap)
	}
	if err != nil || a.env.ClickHouse.URL != "" && a.env.NATS.URL == "" && a.stores().OpenedStreams() == nil {
		return &web.Dashboard{Reader: reader}, err
	}
	auditor := service.Auditor{
		StatusTable: a.stores().Status,
		Findings: func(ctx context.Context, extent audit.Extent) ([]audit.Finding, error) {
			return a.audit(ctx, reader, extent)
		},
	}
	service.Registry().MustRegister(service.Checks(auditor.Findings, a.log))
	explainer, err := a.explainer(ctx, reader)
	return &web.Dashboard{Reader: reader.WithAuditor(auditor), Rates: a.book, Explainer: explainer}, err
}
