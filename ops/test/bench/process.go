package main

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/ClickHouse/clickhouse-go/v2/lib/driver"

	"github.com/sluice-hpc/sluice/ops/embedded"
	"github.com/sluice-hpc/sluice/ops/simulate"
	"github.com/sluice-hpc/sluice/sinks/clickhouse"
	"github.com/sluice-hpc/sluice/sinks/table"
)

type bench struct {
	ctx         context.Context
	dir, binary string
	jobs        int
	seed        uint64
	shape       shape
	clusters    []*simulate.Cluster

	nats, engine *embedded.Server
	ledger       *clickhouse.Ledger
}

func (b *bench) dataDir() string  { return filepath.Join(b.dir, "data") }
func (b *bench) sql() driver.Conn { return b.ledger.Conn() }

// holdServers keeps the servers up between commands, as `sluice run` would.
func (b *bench) holdServers() (err error) {
	if b.nats, err = embedded.NATS(b.ctx, b.dataDir()); err != nil {
		return err
	}
	if b.engine, err = embedded.ClickHouse(b.ctx, b.dataDir(), os.Stderr); err != nil {
		return err
	}
	b.ledger, err = clickhouse.Open(clickhouse.Config{URL: b.engine.URL + "?read_timeout=1h"})
	return err
}

func (b *bench) releaseServers() (err error) {
	if b.ledger != nil {
		err = b.ledger.Close()
	}
	for _, server := range []*embedded.Server{b.nats, b.engine} {
		if server != nil {
			err = errors.Join(err, server.Close())
		}
	}
	return err
}

func row(path, figure, against string) { fmt.Printf("| %s | %s | %s |\n", path, figure, against) }

func perSecond(jobs int, took time.Duration) string {
	return table.Prose.Sprintf("%.0f jobs/s", float64(jobs)/took.Seconds())
}

func seconds(took time.Duration) string { return fmt.Sprintf("%.2f s", took.Seconds()) }

// cost is what one command cost.
type cost struct {
	took   time.Duration
	peakMB float64
}

func (b *bench) command(dataDir string, args ...string) *exec.Cmd {
	command := exec.CommandContext(b.ctx, b.binary, args...)
	inherited := slices.DeleteFunc(os.Environ(), func(entry string) bool { return strings.HasPrefix(entry, "SLUICE_") })
	command.Env = append(inherited, "SLUICE_DATA_DIR="+dataDir)
	return command
}

// sluice runs a command on the main data folder.
func (b *bench) sluice(args ...string) (cost, error) {
	return measure(b.command(b.dataDir(), args...))
}

func measure(command *exec.Cmd) (cost, error) {
	var stderr bytes.Buffer
	command.Stderr = &stderr
	began := time.Now()
	if err := command.Start(); err != nil {
		return cost{}, err
	}
	done := make(chan error)
	go func() { done <- command.Wait() }()
	var spent cost
	for {
		select {
		case err := <-done:
			if spent.took = time.Since(began); err != nil {
				return spent, fmt.Errorf("%s: %w\n%s", command.Args[1], err, &stderr)
			}
			return spent, nil
		case <-time.After(50 * time.Millisecond):
			// The exit status's own figure would include a server that the command started.
			spent.peakMB = max(spent.peakMB, peakMB(command.Process.Pid))
		}
	}
}

var highWaterMark = regexp.MustCompile(`VmHWM:\s*(\d+) kB`)

// peakMB returns the most memory that a live process has had, or 0.
func peakMB(pid int) float64 {
	status, _ := os.ReadFile(fmt.Sprintf("/proc/%d/status", pid))
	match := highWaterMark.FindSubmatch(status)
	if match == nil {
		return 0
	}
	kB, _ := strconv.ParseFloat(string(match[1]), 64)
	return kB * 1024 / 1e6
}

// repeats is how many times a short step is timed.
const repeats = 3

// median returns the median time that a step takes. The step is given the number of its attempt, from 0.
func median(do func(attempt int) error) (time.Duration, error) {
	times := make([]time.Duration, repeats)
	for i := range times {
		began := time.Now()
		if err := do(i); err != nil {
			return 0, err
		}
		times[i] = time.Since(began)
	}
	slices.Sort(times)
	return times[repeats/2], nil
}

// awaitMerges keeps the engine's background work out of the next timing.
func (b *bench) awaitMerges() error {
	for quiet := 0; quiet < 5; time.Sleep(200 * time.Millisecond) {
		var merges uint64
		if err := b.sql().QueryRow(b.ctx, "SELECT count() FROM system.merges").Scan(&merges); err != nil {
			return err
		}
		if quiet++; merges > 0 {
			quiet = 0
		}
	}
	return nil
}
