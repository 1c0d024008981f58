// Sluice turns the job accounting of HPC clusters into one exact ledger, in GPUs
// and Reference GPU Units.
package main

import (
	"context"
	"errors"
	"os"
	"os/signal"
	"runtime/debug"
	"syscall"
	_ "time/tzdata" // login nodes and containers may lack a zone database

	"github.com/sluice-hpc/sluice/ops/embedded"
)

// Exit statuses.
const (
	exitFailed   = 1
	exitUsage    = 2
	exitRejected = 3
)

// exitError is an error with a status other than exitFailed.
type exitError struct {
	error
	status int
}

func (e exitError) Unwrap() error { return e.error }

// usageError marks a fault in the command line.
func usageError(err error) error {
	if err == nil {
		return nil
	}
	return exitError{err, exitUsage}
}

func main() {
	embedded.ServeIfChild()
	if os.Getenv("GOGC") == "" {
		// The live heap is tens of megabytes, so the default would collect all the time.
		debug.SetGCPercent(300)
	}
	if os.Getenv("GOMEMLIMIT") == "" {
		debug.SetMemoryLimit(200 << 20)
	}
	os.Exit(run())
}

func run() int {
	// The first signal stops intake and lets work in flight finish. It also restores
	// the default handling, so a second one ends the process at once.
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	context.AfterFunc(ctx, stop)

	a := newApp()
	err := errors.Join(a.execute(ctx, os.Args[1:]), a.close())
	if err == nil {
		return 0
	}
	if errors.Is(err, context.Canceled) && ctx.Err() != nil {
		err = errors.New("interrupted")
	}
	a.say(a.stderr, "sluice: "+err.Error())
	if exit, ok := errors.AsType[exitError](err); ok {
		return exit.status
	}
	return exitFailed
}
