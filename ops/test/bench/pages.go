package main

import (
	"bufio"
	"errors"
	"fmt"
	"html"
	"io"
	"net/http"
	"regexp"
	"slices"
	"syscall"
	"time"

	"golang.org/x/sync/errgroup"
)

// summaryPages are timed for seven months and for all history.
var summaryPages = []string{
	"/?", "/account?account=ACCOUNT&", "/user?user=USER&", "/supervisor?supervisor=SUPERVISOR&",
	"/cluster?cluster=CLUSTER&",
}

var otherPages = []string{
	"/awards", "/jobs?DATES", "/array?cluster=CLUSTER&array=ARRAY", "/job?cluster=CLUSTER&job=JOB", "/rates", "/health",
	"/api/v1/usage?by=account&every=day&DATES", "/api/v1/jobs?DATES", "/?DATES&timezone=Asia/Kolkata",
}

const dashboardToken = "only-for-this-benchmark-on-loopback"

// dashboard is a running `sluice serve`.
type dashboard struct {
	*bench
	subjects
	base string
	pid  int
}

// withDashboard serves the dashboard for as long as use takes.
func (b *bench) withDashboard(use func(dashboard) error) (err error) {
	d := dashboard{bench: b}
	if d.subjects, err = b.findSubjects(); err != nil {
		return err
	}
	serve := b.command(b.dataDir(), "serve", "--http-addr", "127.0.0.1:0")
	serve.Env = append(serve.Env, "SLUICE_HTTP_TOKEN="+dashboardToken)
	log, err := serve.StderrPipe()
	if err != nil {
		return err
	}
	if err := serve.Start(); err != nil {
		return err
	}
	defer func() { err = errors.Join(err, serve.Process.Signal(syscall.SIGTERM), serve.Wait()) }()
	for lines := bufio.NewScanner(log); d.base == "" && lines.Scan(); {
		d.base = regexp.MustCompile(`http://127\.0\.0\.1:\d+`).FindString(lines.Text())
	}
	if d.pid = serve.Process.Pid; d.base == "" {
		return errors.New("`serve` ended before it listened")
	}
	go func() { _, _ = io.Copy(io.Discard, log) }() // A full pipe would stall the server.
	return use(d)
}

func (b *bench) timePages() error {
	return b.withDashboard(func(d dashboard) error {
		plain, err := median(func(int) error { return b.plainOverview() })
		if err != nil {
			return err
		}
		overview, err := d.time("/?DATES")
		if err != nil {
			return err
		}
		row("overview page", seconds(overview), fmt.Sprintf("%.1f times as fast as five plain `FINAL` queries, %s",
			plain.Seconds()/overview.Seconds(), seconds(plain)))
		if err := errors.Join(d.timeSummaries(""), d.timeCrowd()); err != nil {
			return err
		}
		for _, path := range otherPages {
			took, err := d.time(path)
			if err != nil {
				return err
			}
			row("`"+path+"`", seconds(took), "")
		}
		row("memory of `serve`", fmt.Sprintf("%.0f MB", peakMB(d.pid)), "")
		return nil
	})
}

func (d dashboard) timeSummaries(condition string) error {
	for _, path := range summaryPages {
		recent, recentErr := d.time(path + "DATES")
		ever, everErr := d.time(path + "EVER")
		if err := errors.Join(recentErr, everErr); err != nil {
			return err
		}
		row("`"+path+"`"+condition+": 7 months; all history", seconds(recent)+"; "+seconds(ever), "")
	}
	return nil
}

// timeCrowd has many visitors ask for the overview at the same instant, several times over.
func (d dashboard) timeCrowd() error {
	const visitors = 30
	times := make([]time.Duration, repeats*visitors)
	for round := range slices.Chunk(times, visitors) {
		var crowd errgroup.Group
		for i := range round {
			crowd.Go(func() error {
				defer func(began time.Time) { round[i] = time.Since(began) }(time.Now())
				return d.visit(d.fill("/?DATES"))
			})
		}
		if err := crowd.Wait(); err != nil {
			return err
		}
	}
	slices.Sort(times)
	row(fmt.Sprintf("overview, %d visitors at once, 95th percentile", visitors), seconds(times[len(times)*95/100]), "")
	return nil
}

func (d dashboard) time(path string) (time.Duration, error) {
	return median(func(int) error { return d.visit(d.fill(path)) })
}

var deferredPanel = regexp.MustCompile(`class="deferred" href="([^"]+)"`)

// visit fetches a page, and then at once the panels that a browser would.
func (d dashboard) visit(path string) error {
	page, err := d.get(path)
	var panels errgroup.Group
	for _, link := range deferredPanel.FindAllSubmatch(page, -1) {
		panels.Go(func() error {
			_, err := d.get("/" + html.UnescapeString(string(link[1])))
			return err
		})
	}
	return errors.Join(err, panels.Wait())
}

func (d dashboard) get(path string) ([]byte, error) {
	request, err := http.NewRequestWithContext(d.ctx, http.MethodGet, d.base+path, nil)
	if err != nil {
		return nil, err
	}
	request.Header.Set("Authorization", "Bearer "+dashboardToken)
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return nil, fmt.Errorf("%s: %s", path, response.Status)
	}
	return io.ReadAll(response.Body)
}

// plainOverview asks for the overview's five charts as one would by hand: a FINAL
// query for each, with submit times bounded by the longest job, and usage split by day.
func (b *bench) plainOverview() error {
	period := fmt.Sprintf(`WITH toDateTime(%d, 'UTC') AS lo, toDateTime(%d, 'UTC') AS hi,
		greatest(start_time, lo) AS began, least(proven_until, hi) AS stopped `, periodStart.Unix(), historyEnd.Unix())
	const where = `
		WHERE submit_time >= lo - INTERVAL 30 DAY AND submit_time < hi AND start_time > 0 AND began < stopped `
	daily := func(by string) string {
		return period + "SELECT day, " + by + `,
				sum(rgu * (least(toUInt32(stopped), day + 86400) - greatest(toUInt32(began), day))) / 3600
			FROM runs FINAL ARRAY JOIN range(toUInt32(toStartOfDay(began)), toUInt32(stopped), 86400) AS day` +
			where + "GROUP BY day, " + by
	}
	top := func(by string) string {
		return period + "SELECT " + by + ", sum(rgu * (stopped - began)) / 3600 AS hours FROM runs FINAL" +
			where + "GROUP BY 1 ORDER BY hours DESC LIMIT 10"
	}
	states := period + "SELECT state, count() FROM runs FINAL" + where + "GROUP BY state"
	for _, query := range []string{daily("cluster"), daily("gpu_model"), top("account"), top("user"), states} {
		if err := b.sql().Exec(b.ctx, query); err != nil {
			return err
		}
	}
	return nil
}
