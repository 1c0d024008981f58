package main

import (
	"context"
	"sync"
	"time"

	"github.com/schollz/progressbar/v3"
)

// progressBar shows only on a terminal, and erases itself. A total of -1 is unknown.
func (a *app) progressBar(what string, total int64, options ...progressbar.Option) *progressbar.ProgressBar {
	if total == 0 {
		total = -1
	}
	return progressbar.NewOptions64(total, append(options,
		progressbar.OptionSetDescription(what), progressbar.OptionSetWriter(a.stderr.file),
		progressbar.OptionSetVisibility(isTerminal(a.stderr)), progressbar.OptionThrottle(100*time.Millisecond),
		progressbar.OptionClearOnFinish())...)
}

// showRestating shows how far the workers are with an undo or a re-pricing, whichever process they are in, until stop.
func (a *app) showRestating(ctx context.Context, what string) (stop func()) {
	if !a.hasLedger() || !isTerminal(a.stderr) {
		return func() {}
	}
	ctx, cancel := context.WithCancel(ctx)
	var showing sync.WaitGroup
	showing.Go(func() {
		bar := a.progressBar(what, -1)
		defer func() { _ = bar.Finish() }()
		ledger, err := a.ledger(ctx)
		for ticks := time.Tick(250 * time.Millisecond); err == nil && ctx.Err() == nil; <-ticks {
			progress, _ := ledger.Progress(ctx) // the command itself reports a failure
			if done, total := progress.Fraction(); total > 0 {
				bar.ChangeMax64(int64(total) + 1) // a full bar would end itself, and more work may follow
				_ = bar.Set64(int64(done))
			} else {
				_ = bar.Add(0)
			}
		}
	})
	return func() { cancel(); showing.Wait() }
}
