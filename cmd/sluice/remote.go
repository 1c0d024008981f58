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

// errNoDatabase is the answer to what a server cannot be asked. what names that, as in "sluice sql".
func errNoDatabase(what string) error {
	return usageError(fmt.Errorf("%s needs the database itself, and the server of SLUICE_SERVER_URL answers only "+
		"reports, check and explain. Run it on that server's machine, or name a ledger with --data-dir, or with "+
		"SLUICE_CLICKHOUSE_URL and SLUICE_NATS_URL", what))
}

// requireDatabase is for a question that a server cannot answer. Where reports come from one, it refuses unless this
// machine has a database, and then says so, since the two may hold different figures.
func (a *app) requireDatabase(what string) error {
	if !a.asksServer() {
		return nil
	}
	if isExternal := a.env.ClickHouse.URL != "" && a.env.NATS.URL != ""; !isExternal && !a.hasEmbeddedLedger() {
		return errNoDatabase(what)
	}
	database := "that of SLUICE_CLICKHOUSE_URL"
	if a.env.ClickHouse.URL == "" {
		dir, _ := a.dataDir() // hasEmbeddedLedger has found it
		database = "the one in " + dir
	}
	a.say(a.stderr, fmt.Sprintf("%s needs a database, so it reads %s and does not ask SLUICE_SERVER_URL.",
		what, database))
	return nil
}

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
