package service

import (
	"context"
	"errors"
	"log/slog"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/cenkalti/backoff/v5"

	"github.com/sluice-hpc/sluice/pipeline/rates"
	"github.com/sluice-hpc/sluice/pipeline/settings"
	"github.com/sluice-hpc/sluice/schemas"
	"github.com/sluice-hpc/sluice/sinks/audit"
	"github.com/sluice-hpc/sluice/sinks/report"
	"github.com/sluice-hpc/sluice/sinks/table"
)

// nodesWait is how long after the first weights the nodes are waited for. A restricted login may never get them.
const nodesWait = time.Minute

var errNotYet = errors.New("the scraper is not that far yet")

// FollowFirstScrape says which of a cluster's GPU labels need a model, and carries its first snapshot back once the
// backfill is in the ledger. It returns when that is done or ctx ends. A failure is logged and tried again, since
// scraping must go on without it.
func (s *Stores) FollowFirstScrape(ctx context.Context, cluster string, log *slog.Logger) {
	log = log.With("cluster", cluster)
	var steps sync.WaitGroup
	for _, step := range []func(context.Context, *rates.Book, string, *slog.Logger) error{warnOfLabels, s.carryBack} {
		pauses := backoff.NewExponentialBackOff()
		pauses.MaxInterval = 15 * time.Second
		try := func() (struct{}, error) {
			book, err := s.Book(ctx)
			if err == nil {
				err = step(ctx, book, cluster, log)
			}
			if err != nil && !errors.Is(err, errNotYet) && ctx.Err() == nil {
				log.Warn("cannot review the first scrape yet", "error", err)
			}
			return struct{}{}, err
		}
		steps.Go(func() {
			// The only error is that of ctx.
			_, _ = backoff.Retry(ctx, try, backoff.WithBackOff(pauses), backoff.WithMaxElapsedTime(0))
		})
	}
	steps.Wait()
}

func warnOfLabels(_ context.Context, book *rates.Book, cluster string, log *slog.Logger) error {
	if book.Cluster(cluster).At(schemas.LatestTime-1).Nodes == nil {
		return errNotYet
	}
	for _, label := range audit.UnknownLabels(book, cluster) {
		log.Warn("these GPUs have no RGUs until the site file names their model: `sluice init`, edit, `sluice apply`",
			"label", label, "may_be", strings.Join(book.RGU.Suggest(label), ", "))
	}
	return nil
}

func (s *Stores) carryBack(ctx context.Context, book *rates.Book, cluster string, log *slog.Logger) error {
	now := book.Cluster(cluster).At(schemas.LatestTime - 1)
	if now.Weights == nil || now.Nodes == nil && time.Since(time.Unix(now.Weights.Since, 0)) < nodesWait {
		return errNotYet
	}
	reader, err := s.CurrentReader(ctx)
	if err != nil {
		return err
	}
	scrapes, err := reader.Scrapes(ctx)
	if err != nil {
		return err
	}
	if !slices.ContainsFunc(scrapes, func(s report.Scrapes) bool {
		return s.Cluster == cluster && s.SucceededMs > 0 && s.BackfillLeft == 0
	}) {
		return errNotYet
	}
	review, err := audit.ReviewFirstScrape(ctx, reader, book, cluster)
	if err != nil {
		return err
	}
	if review.CarryBack != nil {
		streams, err := s.ensuredStreams(ctx)
		if err != nil {
			return err
		}
		number, err := settings.Change{
			Kind: schemas.KindRatesInfer, Source: "the first snapshot",
			Events: []settings.Event{{Cluster: cluster, Rates: review.CarryBack}},
		}.Publish(ctx, streams)
		if err != nil {
			return err
		}
		log.Info("earlier runs' billing confirms the first snapshot, which now prices them as inferred_rates",
			"since", table.UnixInstant(review.CarryBack.Snapshots[0].Since), "change", number)
	}
	if review.Unpriced > 0 {
		log.Warn("older runs with GPUs have no billed figures: "+strings.ReplaceAll(review.Remedy, "\n", " "),
			"runs", review.Unpriced)
	}
	return nil
}
