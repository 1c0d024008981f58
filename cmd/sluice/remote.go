package main

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"

	"github.com/sluice-hpc/sluice/sinks/report"
	"github.com/sluice-hpc/sluice/sinks/web/api"
)

// asksServer reports whether reports come from SLUICE_SERVER_URL. A flag that names a ledger overrides it.
func (a *app) asksServer() bool {
	return a.env.ServerURL != "" && a.flags.DataDir+a.flags.NATS.URL+a.flags.ClickHouse.URL == ""
}

// errNeedsLedger is the answer to what a server cannot be asked.
var errNeedsLedger = usageError(errors.New("this needs the ledger itself, and SLUICE_SERVER_URL gives only reports, " +
	"such as `sluice usage` and `sluice jobs`. For a ledger on this machine, give --data-dir"))

func (a *app) client() (*api.Client, error) {
	if a.env.Token == "" {
		return nil, usageError(errors.New("SLUICE_SERVER_URL needs your token in SLUICE_HTTP_TOKEN; " +
			"an administrator makes one with `sluice token --person NAME`"))
	}
	client, err := api.NewClient(a.env.ServerURL, a.env.Token)
	if err != nil {
		return nil, usageError(fmt.Errorf("SLUICE_SERVER_URL: %w", err))
	}
	return client, nil
}

// replier answers reports from the server, or else from the ledger.
func (a *app) replier(ctx context.Context) (report.Replier, error) {
	if !a.asksServer() {
		reader, err := a.reader(ctx)
		return reader.ReplyTo(administrator), err
	}
	client, err := a.client()
	return func(ctx context.Context, asked *report.Report, values url.Values) (report.Reply, error) {
		reply, err := client.Reply(ctx, asked, values)
		return reply, serverError(err)
	}, err
}

// serverError words a server's refusal for the command line.
func serverError(err error) error {
	problem, refused := errors.AsType[api.Problem](err)
	switch {
	case err == nil:
		return nil
	case !refused:
		return fmt.Errorf("SLUICE_SERVER_URL: %w", err)
	case problem.Status == http.StatusBadRequest: // It starts with the parameter's name.
		return usageError(fmt.Errorf("--%w", err))
	case problem.Status == http.StatusUnauthorized:
		return errors.New("the server does not know the token in SLUICE_HTTP_TOKEN; it may have been revoked")
	}
	return err
}
