package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/sluice-hpc/sluice/pipeline/rates"
	"github.com/sluice-hpc/sluice/pipeline/settings"
	"github.com/sluice-hpc/sluice/schemas"
	"github.com/sluice-hpc/sluice/sinks/audit"
)

// knownClusters returns the clusters that have runs or rates. Without a ledger, it goes by the streams alone.
func (a *app) knownClusters(ctx context.Context) ([]string, error) {
	book, err := a.book(ctx)
	if err != nil {
		return nil, err
	}
	if !a.hasLedger() {
		return a.publishedClusters(ctx, book)
	}
	reader, err := a.reader(ctx)
	if err != nil {
		return nil, err
	}
	return audit.KnownClusters(ctx, reader, book)
}

// publishedClusters returns the clusters that the streams hold anything of, even if it was all undone.
func (a *app) publishedClusters(ctx context.Context, book *rates.Book) ([]string, error) {
	streams, err := a.streams(ctx)
	if err != nil {
		return nil, err
	}
	return settings.PublishedClusters(ctx, streams, book)
}

func (a *app) checkClusterCase(ctx context.Context, names ...string) error {
	known, err := a.knownClusters(ctx)
	for _, name := range names {
		err, known = cmp.Or(err, schemas.CheckClusterCase(name, known)), append(known, name)
	}
	return err
}

// noteUnknownCluster says so if rates are given for a cluster that has nothing yet, which is how a new one starts.
func (a *app) noteUnknownCluster(ctx context.Context, name string) error {
	known, err := a.knownClusters(ctx)
	if err = cmp.Or(err, schemas.CheckClusterCase(name, known)); err == nil && !slices.Contains(known, name) {
		fmt.Fprintf(a.stderr, "This starts a new cluster: %s.\n", schemas.UnknownName("cluster", name, known))
	}
	return err
}

func (a *app) requireKnownCluster(ctx context.Context, name string) error {
	known, err := a.knownClusters(ctx)
	return cmp.Or(err, requireAmong(name, known))
}

// requirePublishedCluster is requireKnownCluster by the streams, so it also takes a cluster whose scrapes all failed.
func (a *app) requirePublishedCluster(ctx context.Context, name string) error {
	book, err := a.book(ctx)
	if err != nil {
		return err
	}
	published, err := a.publishedClusters(ctx, book)
	return cmp.Or(err, requireAmong(name, published))
}

func requireAmong(cluster string, known []string) error {
	if !slices.Contains(known, cluster) {
		return errors.New(schemas.UnknownName("cluster", cluster, known))
	}
	return nil
}

// onlyCluster returns the ledger's cluster if it has just one, and otherwise asks for --cluster.
func (a *app) onlyCluster(ctx context.Context) (string, error) {
	known, err := a.knownClusters(ctx)
	switch {
	case err != nil:
		return "", err
	case len(known) == 0:
		return "", usageError(errors.New("the ledger has no cluster yet, so name one with --cluster"))
	case len(known) > 1:
		return "", usageError(fmt.Errorf("give --cluster, which is one of %s", strings.Join(known, ", ")))
	}
	return known[0], nil
}

// defaultToOnlyCluster fills in a flag of requiredCluster that was not given.
func (a *app) defaultToOnlyCluster(command *cobra.Command) (err error) {
	if flag := command.Flags().Lookup("cluster"); flag != nil && !flag.Changed {
		if cluster, namesOne := flag.Value.(*clusterName); namesOne && cluster.required {
			cluster.name, err = a.onlyCluster(command.Context())
			cluster.implied = true
		}
	}
	return err
}
