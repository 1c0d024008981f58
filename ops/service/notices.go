package service

import (
	"cmp"
	"context"
	"errors"
	"time"

	"github.com/cenkalti/backoff/v5"

	"github.com/sluice-hpc/sluice/pipeline/dimensions"
	"github.com/sluice-hpc/sluice/schemas"
	"github.com/sluice-hpc/sluice/schemas/site"
	"github.com/sluice-hpc/sluice/sinks/audit"
	"github.com/sluice-hpc/sluice/sinks/notify"
)

// Notices connects a site's rules to its stores.
type Notices struct {
	Stores   *Stores
	Settings site.Notices
	Channels notify.Channels
	Check    func(ctx context.Context, skip ...string) ([]audit.Finding, error)
}

// Pass applies the rules to the ledger as it is now.
func (n *Notices) Pass(ctx context.Context, options notify.Options) ([]notify.Delivery, error) {
	notifier := &notify.Notifier{
		Settings: n.Settings, Channels: n.Channels, Check: n.Check, Statements: n.Stores.Statements,
		Now: time.Now().UTC(),
	}
	err := n.openLedger(ctx, notifier)
	streams := n.Stores.OpenedStreams()
	// Without the streams there is no journal, and a ledger that is still being filled is no fault.
	if streams == nil || errors.Is(err, schemas.ErrIncomplete) {
		return nil, err
	}
	if notifier.Store = streams; err != nil {
		return notifier.PassWithoutLedger(ctx, err, options)
	}
	return notifier.Pass(ctx, options)
}

func (n *Notices) openLedger(ctx context.Context, notifier *notify.Notifier) error {
	reader, err := n.Stores.Reader(ctx)
	if err != nil {
		return err
	}
	notifier.Reader = reader.ForOnePage()
	book, err := n.Stores.Book(ctx)
	if err != nil {
		return err
	}
	zone, err := schemas.LoadZone(cmp.Or(book.Timezone, "UTC"))
	if err != nil {
		return err
	}
	notifier.Now, notifier.Currency = notifier.Now.In(zone), book.Prices.Currency
	notifier.Emails = dimensions.Emails(book, notifier.Now.Unix())
	return nil
}

// Run sends what is due, at once and then at an interval, until ctx ends. After a failure it tries again sooner.
func (n *Notices) Run(ctx context.Context, every time.Duration) {
	log, pauses := n.Stores.Log, backoff.NewExponentialBackOff()
	pauses.InitialInterval, pauses.MaxInterval = 5*time.Second, every
	for pause := time.Duration(0); ; {
		select {
		case <-ctx.Done():
			return
		case <-time.After(pause):
		}
		deliveries, err := n.Pass(ctx, notify.Options{Send: true})
		for _, d := range deliveries {
			if d.State == notify.Sent && !d.Earlier {
				log.Info("sent a notice", "rule", d.Rule, "to", d.To)
			}
		}
		if pause = every; err == nil {
			pauses.Reset()
		} else if ctx.Err() == nil {
			pause = pauses.NextBackOff()
			log.Error("some notices were not sent", "error", err)
		}
	}
}
