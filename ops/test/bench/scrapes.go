package main

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"syscall"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/sluice-hpc/sluice/ops/simulate"
	"github.com/sluice-hpc/sluice/pipeline/stream"
	"github.com/sluice-hpc/sluice/schemas"
	"github.com/sluice-hpc/sluice/sources"
	"github.com/sluice-hpc/sluice/sources/input"
)

const (
	scrapedCluster = "scraped"
	// scrapeSeconds is the time between the scrapes of the simulated year.
	scrapeSeconds = 3600
	// endsPerScrape is how many jobs end at each scrape while pages are timed.
	endsPerScrape = 50
)

// timeScrapes adds a cluster that was scraped for a year and has a long queue, and times pages while it is scraped on.
func (b *bench) timeScrapes() (err error) {
	c, err := simulate.New(simulate.Config{
		Seed: b.seed, Name: scrapedCluster, From: historyEnd.AddDate(-1, 0, 0), To: historyEnd, Jobs: b.jobs / 12,
	})
	if err != nil {
		return err
	}
	if _, err := b.configure(b.dataDir(), c); err != nil {
		return err
	}
	streams, err := stream.Connect(stream.Config{URL: b.nats.URL})
	if err != nil {
		return err
	}
	defer streams.Close()
	work := b.command(b.dataDir(), "work", "--http-addr", "127.0.0.1:0")
	if err := work.Start(); err != nil {
		return err
	}
	defer func() { err = errors.Join(err, work.Process.Signal(syscall.SIGTERM), work.Wait()) }()
	s := &scraper{publisher: streams.Publisher(b.ctx, c.Name), from: c.From.Unix()}
	if err := s.playYear(c, b.jobs/60); err != nil {
		return err
	}
	return b.withDashboard(func(d dashboard) error {
		if err := s.endOneAndWait(d); err != nil { // which waits for the year to be stored
			return err
		}
		if err := b.awaitMerges(); err != nil {
			return err
		}
		fresh, err := median(func(int) error { return s.endOneAndWait(d) })
		if err != nil {
			return err
		}
		row("a scraped job, until it is in `usage`", seconds(fresh), "")
		ctx, stop := context.WithCancel(b.ctx)
		var scraping errgroup.Group
		scraping.Go(func() error { return s.goOn(ctx) })
		err = d.timeSummaries(fmt.Sprintf(", %d jobs pending and a scrape each second", len(s.queue)))
		stop()
		return errors.Join(err, scraping.Wait())
	})
}

// scraper publishes what a scraper of a simulated cluster would.
type scraper struct {
	publisher *stream.Publisher
	from      int64
	// queue is the jobs that are still pending, each as it will end.
	queue []*schemas.Job
}

// collector keeps the jobs that a reader gives it.
type collector []*schemas.Job

func (c *collector) Job(job *schemas.Job) error {
	*c = append(*c, job.Clone())
	return nil
}

func (*collector) Reject(reject *schemas.Reject) error { return errors.New(reject.Reason) }

// playYear publishes each run whenever a scrape would see it at a new stage. So many of the last ones stay pending.
func (s *scraper) playYear(c *simulate.Cluster, pending int) error {
	text, written := io.Pipe()
	go func() {
		_, err := c.WriteText(written, c.Runs(), simulate.TextOptions{})
		written.CloseWithError(err)
	}()
	var jobs collector
	if err := sources.ReadJobs(text, input.Options{Cluster: c.Name}, &jobs); err != nil {
		return err
	}
	jobs = slices.DeleteFunc(jobs, func(job *schemas.Job) bool { return job.End == 0 })
	s.queue = jobs[max(len(jobs)-pending, 0):]
	seenAt := map[int64][]*schemas.Job{}
	for i, job := range jobs {
		stages := []int64{job.Submit, cmp.Or(job.Start, job.End), job.End}
		if i >= len(jobs)-len(s.queue) {
			job.Start, job.End, job.Elapsed, stages = historyEnd.Unix()-60, historyEnd.Unix(), 60, stages[:1]
		}
		for i := range stages {
			stages[i] += scrapeSeconds - stages[i]%scrapeSeconds
		}
		for _, at := range slices.Compact(stages) {
			seenAt[at] = append(seenAt[at], job)
		}
	}
	for at := s.from + scrapeSeconds; at < historyEnd.Unix(); at += scrapeSeconds {
		if err := s.scrape(at, seenAt[at]); err != nil {
			return err
		}
	}
	return nil
}

// scrape publishes jobs as they stand at a Unix time.
func (s *scraper) scrape(at int64, jobs []*schemas.Job) error {
	for _, ended := range jobs {
		job := ended.Clone()
		switch job.ScrapedMs = at * 1000; {
		case job.End <= at:
		case job.Start != 0 && job.Start <= at:
			job.State, job.End, job.Elapsed, job.Suspended = schemas.StateRunning, 0, at-job.Start, 0
		default:
			job.State, job.Start, job.End, job.Elapsed, job.Suspended = schemas.StatePending, 0, 0, 0, 0
			job.Allocated, job.Nodes = "", ""
		}
		if err := s.publisher.Job(job); err != nil {
			return err
		}
	}
	return s.publisher.Scrape(&schemas.Scrape{AtMs: at * 1000, IntervalSeconds: scrapeSeconds, CoveredFrom: s.from})
}

// endSome publishes a scrape in which the jobs at the head of the queue have run.
func (s *scraper) endSome(count int) error {
	count = min(count, len(s.queue))
	ended := s.queue[:count]
	s.queue = s.queue[count:]
	return s.scrape(historyEnd.Unix(), ended)
}

func (s *scraper) goOn(ctx context.Context) (err error) {
	for ticks := time.Tick(time.Second); err == nil && ctx.Err() == nil; <-ticks {
		err = s.endSome(endsPerScrape)
	}
	return err
}

// endOneAndWait ends a job under an account of its own, and waits until a report on all history has that account.
func (s *scraper) endOneAndWait(d dashboard) error {
	account := fmt.Sprint("probe", time.Now().UnixNano())
	s.queue[0].Account, s.queue[0].Allocated, s.queue[0].Nodes = account, "cpu=1", "n1"
	if err := s.endSome(1); err != nil {
		return err
	}
	for ; ; time.Sleep(10 * time.Millisecond) {
		usage, err := d.get(d.fill("/api/v1/usage?by=account&EVER&account=" + account))
		if err != nil || bytes.Contains(usage, []byte(`"account":"`+account)) {
			return err
		}
	}
}
