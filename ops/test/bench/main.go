// Bench drives the real sluice binary on simulated data, checks the totals, and
// prints each path's speed beside a baseline from the same run.
//
//	go run ./ops/test/bench -jobs 12000000
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"slices"
	"strings"

	"github.com/sluice-hpc/sluice/ops/embedded"
)

type stage struct {
	name string
	run  func(*bench) error
}

var stages = []stage{
	{"import", (*bench).timeImport},
	{"ask", (*bench).timeCommands},
	{"pages", (*bench).timePages},
	{"replay", (*bench).timeReplay},
	{"json", (*bench).timeJSON},
	{"logs", (*bench).timeLogs},
	{"small", (*bench).timeOneShot},
	{"associations", (*bench).timeAssociations},
	{"scrapes", (*bench).timeScrapes},
}

func main() {
	embedded.ServeIfChild()
	if err := run(); err != nil {
		fmt.Fprintln(os.Stderr, "bench:", err)
		os.Exit(1)
	}
}

func run() (err error) {
	var names []string
	for _, s := range stages {
		names = append(names, s.name)
	}
	b := new(bench)
	flag.IntVar(&b.jobs, "jobs", 12_000_000, "how many runs to simulate")
	flag.Uint64Var(&b.seed, "seed", 1, "picks the simulated history")
	shapeName := flag.String("shape", "usual", "the kind of history: "+shapeNames())
	only := flag.String("stages", strings.Join(names, ","), "the stages to run")
	flag.StringVar(&b.dir, "dir", "", "a `folder` to work in and keep, so that later runs can leave out the import")
	flag.StringVar(&b.binary, "binary", "", "the sluice to time (default: built from the current folder)")
	flag.Parse()

	var known bool
	if b.shape, known = shapes[*shapeName]; !known {
		return fmt.Errorf("-shape must be one of %s", shapeNames())
	}
	chosen := strings.Split(*only, ",")
	for _, name := range chosen {
		if !slices.Contains(names, name) {
			return fmt.Errorf("-stages: %q is not one of %s", name, strings.Join(names, ", "))
		}
	}
	if b.dir == "" {
		if b.dir, err = os.MkdirTemp("", "sluice-bench-"); err != nil {
			return err
		}
		defer os.RemoveAll(b.dir)
	}
	if b.dir, err = filepath.Abs(b.dir); err != nil {
		return err
	}
	if err := os.MkdirAll(b.dir, 0o700); err != nil {
		return err
	}
	if b.binary == "" {
		b.binary = filepath.Join(b.dir, "sluice")
		if out, err := exec.Command("go", "build", "-o", b.binary, "./cmd/sluice").CombinedOutput(); err != nil {
			return fmt.Errorf("building sluice: %w\n%s", err, out)
		}
	}
	var stop context.CancelFunc
	b.ctx, stop = signal.NotifyContext(context.Background(), os.Interrupt)
	defer stop()
	if err := b.simulate(); err != nil {
		return err
	}
	defer func() { err = errors.Join(err, b.releaseServers()) }()
	if err := b.holdServers(); err != nil {
		return err
	}
	fmt.Printf("%d jobs, shape %s, seed %d\n\n| path | figure | against |\n|---|---|---|\n", b.jobs, *shapeName, b.seed)
	for _, s := range stages {
		if slices.Contains(chosen, s.name) {
			if err := s.run(b); err != nil {
				return fmt.Errorf("%s: %w", s.name, err)
			}
		}
	}
	return nil
}
