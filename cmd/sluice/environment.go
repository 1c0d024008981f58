package main

import (
	"context"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"slices"

	"github.com/sethvargo/go-envconfig"

	"github.com/sluice-hpc/sluice/pipeline/stream"
	"github.com/sluice-hpc/sluice/sinks/clickhouse"
)

// environment is what the SLUICE_ variables and the global flags set.
type environment struct {
	DataDir    string            `env:"DATA_DIR"`
	Config     string            `env:"CONFIG"`
	ServerURL  string            `env:"SERVER_URL"`
	Token      string            `env:"HTTP_TOKEN"`
	LogFormat  string            `env:"LOG_FORMAT, default=text"`
	NATS       stream.Config     `env:", prefix=NATS_"`
	ClickHouse clickhouse.Config `env:", prefix=CLICKHOUSE_"`
}

// readEnvironment fills a struct from the variables that start with SLUICE_.
func readEnvironment[T any](ctx context.Context, target *T) error {
	return usageError(envconfig.ProcessWith(ctx, &envconfig.Config{
		Target: target, Lookuper: envconfig.PrefixLookuper("SLUICE_", envconfig.OsLookuper()),
	}))
}

func (a *app) configure(ctx context.Context) error {
	if a.log != nil {
		return nil // a command that runs others has settled this for them
	}
	a.env = a.flags // the environment fills only what the flags left empty
	if err := readEnvironment(ctx, &a.env); err != nil {
		return err
	}
	switch a.env.LogFormat {
	case "text":
		a.log = slog.New(slog.NewTextHandler(a.stderr, nil))
	case "json":
		a.log = slog.New(slog.NewJSONHandler(a.stderr.file, nil))
	default:
		return usageError(fmt.Errorf("SLUICE_LOG_FORMAT is %q; use text or json", a.env.LogFormat))
	}
	return nil
}

// dataDir returns the folder of the embedded servers and of generated secrets.
func (a *app) dataDir() (string, error) {
	if a.env.DataDir != "" {
		return a.env.DataDir, nil
	}
	if base := os.Getenv("XDG_DATA_HOME"); base != "" {
		return filepath.Join(base, "sluice"), nil
	}
	home, err := os.UserHomeDir()
	if err != nil {
		return "", fmt.Errorf("set SLUICE_DATA_DIR: %w", err)
	}
	return filepath.Join(home, ".local", "share", "sluice"), nil
}

// ledgerDir is dataDir for the embedded servers. Whoever has only a server to ask gets no empty ledger by mistake.
func (a *app) ledgerDir() (string, error) {
	if a.asksServer() && !slices.Contains(serviceCommands, a.command) && !a.hasEmbeddedLedger() {
		return "", errNoDatabase(a.command)
	}
	return a.dataDir()
}

// hasEmbeddedLedger reports whether some command has started the embedded servers in the data folder before.
func (a *app) hasEmbeddedLedger() bool {
	dir, err := a.dataDir()
	if err == nil {
		_, err = os.Stat(filepath.Join(dir, "nats"))
	}
	return err == nil
}
