package service

import (
	"cmp"
	"context"
	"errors"
	"slices"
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
	reader, err := n.Stores.Reader(ctx)
	if err != nil {
		return n.tellOf(ctx, err, options)
	}
	book, err := n.Stores.Book(ctx)
	if err != nil {
		return n.tellOf(ctx, err, options)
	}
	zone, err := schemas.LoadZone(cmp.Or(book.Timezone, "UTC"))
	if err != nil {
		return nil, err
	}
	now := time.Now().In(zone)
	notifier := notify.Notifier{
		Settings: n.Settings, Channels: n.Channels, Store: n.Stores.OpenedStreams(), Reader: reader, Check: n.Check,
		Emails: dimensions.Emails(book, now.Unix()), Now: now,
	}
	return notifier.Pass(ctx, options)
}

// tellOf takes a ledger that cannot be read for a failing check, and applies no other rule.
func (n *Notices) tellOf(ctx context.Context, cause error, options notify.Options) ([]notify.Delivery, error) {
	streams, settings := n.Stores.OpenedStreams(), n.Settings
	if streams == nil || errors.Is(cause, schemas.ErrIncomplete) { // it is being filled, which is no fault
		return nil, cause
	}
	settings.Rules = slices.DeleteFunc(slices.Clone(settings.Rules), func(rule site.NoticeRule) bool {
		return rule.WithDefaults().Rule != site.RuleFailingCheck
	})
	notifier := notify.Notifier{
		Settings: settings, Channels: n.Channels, Store: streams, Now: time.Now().UTC(),
		Check: func(context.Context, ...string) ([]audit.Finding, error) { return nil, cause },
	}
	deliveries, err := notifier.Pass(ctx, options)
	return deliveries, errors.Join(cause, err)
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
