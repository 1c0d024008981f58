package main

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"net/http"
	"regexp"
	"strings"
	"syscall"
	"time"
)

// subjects are the busiest account and user of the first cluster, and a job and an
// array from the middle of the period.
type subjects struct {
	cluster, account, user string
	job, array             uint64
}

func (b *bench) findSubjects() (s subjects, err error) {
	if err := b.awaitMerges(); err != nil {
		return s, err
	}
	s.cluster = b.clusters[0].Name
	found := b.sql().QueryRow(b.ctx, `
		SELECT topK(1)(account)[1], topK(1)(user)[1], min(job_id), ifNull(min(array_job_id), 0)
		FROM jobs WHERE cluster = ? AND start_time >= ?`, s.cluster, periodStart.AddDate(0, 3, 0))
	err = found.Scan(&s.account, &s.user, &s.job, &s.array)
	return s, err
}

// fill replaces the placeholders of a command or an address.
func (s subjects) fill(text string) string {
	from, to := periodStart.Format(time.DateOnly), historyEnd.Format(time.DateOnly)
	return strings.NewReplacer(
		"PERIOD", "--from "+from+" --to "+to, "DATES", "from="+from+"&to="+to, "END", to,
		"CLUSTER", s.cluster, "ACCOUNT", s.account, "USER", s.user,
		"JOB", fmt.Sprint(s.job), "ARRAY", fmt.Sprint(s.array),
	).Replace(text)
}

var commands = []string{
	"sql SELECT(1)",
	"usage PERIOD --by cluster,account",
	"usage PERIOD --by cluster,gpu_model --every day --timezone America/Montreal",
	"usage PERIOD --by cluster --every hour",
	"usage PERIOD --by supervisor --every month",
	"usage --by cluster --every year",
	"jobs PERIOD --user USER --limit 100",
	"allocations --at END",
	"fairshare --cluster CLUSTER --at END",
	"limits PERIOD",
	"waits PERIOD",
	"arrays PERIOD --limit 100",
	"groups PERIOD",
	"explain --cluster CLUSTER JOB",
	"status",
	"check",
	"rates infer --cluster CLUSTER",
}

func (b *bench) timeCommands() error {
	s, err := b.findSubjects()
	if err != nil {
		return err
	}
	for _, line := range commands {
		took, err := median(func(int) error {
			_, err := b.sluice(append(strings.Fields(s.fill(line)), "--output", "csv")...)
			return err
		})
		if err != nil {
			return err
		}
		row("`"+line+"`", seconds(took), "")
	}
	return nil
}

var pages = []string{
	"/account?account=ACCOUNT&DATES", "/user?user=USER&DATES", "/cluster?cluster=CLUSTER&DATES", "/jobs?DATES",
	"/array?cluster=CLUSTER&array=ARRAY", "/job?cluster=CLUSTER&job=JOB", "/rates", "/health",
	"/api/v1/usage?by=account&every=day&DATES", "/api/v1/jobs?DATES",
}

func (b *bench) timePages() (err error) {
	s, err := b.findSubjects()
	if err != nil {
		return err
	}
	const token = "only-for-this-benchmark-on-loopback"
	serve := b.command(b.dataDir(), "serve", "--http-addr", "127.0.0.1:0")
	serve.Env = append(serve.Env, "SLUICE_HTTP_TOKEN="+token)
	log, err := serve.StderrPipe()
	if err != nil {
		return err
	}
	if err := serve.Start(); err != nil {
		return err
	}
	defer func() { err = errors.Join(err, serve.Process.Signal(syscall.SIGTERM), serve.Wait()) }()
	var base string
	for lines := bufio.NewScanner(log); base == "" && lines.Scan(); {
		base = regexp.MustCompile(`http://127\.0\.0\.1:\d+`).FindString(lines.Text())
	}
	if base == "" {
		return errors.New("`serve` ended before it listened")
	}
	go func() { _, _ = io.Copy(io.Discard, log) }() // A full pipe would stall the server.
	fetch := func(path string) (time.Duration, error) {
		return median(func(int) error { return b.get(base+s.fill(path), token) })
	}
	plain, err := median(func(int) error { return b.plainOverview() })
	if err != nil {
		return err
	}
	overview, err := fetch("/?DATES")
	if err != nil {
		return err
	}
	row("overview page", seconds(overview), fmt.Sprintf("%.1f times as fast as five plain `FINAL` queries, %s",
		plain.Seconds()/overview.Seconds(), seconds(plain)))
	for _, path := range pages {
		took, err := fetch(path)
		if err != nil {
			return err
		}
		row("`"+path+"`", seconds(took), "")
	}
	row("memory of `serve`", fmt.Sprintf("%.0f MB", peakMB(serve.Process.Pid)), "")
	return nil
}

func (b *bench) get(url, token string) error {
	request, err := http.NewRequestWithContext(b.ctx, http.MethodGet, url, nil)
	if err != nil {
		return err
	}
	request.Header.Set("Authorization", "Bearer "+token)
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	if _, err := io.Copy(io.Discard, response.Body); err != nil || response.StatusCode != http.StatusOK {
		return errors.Join(fmt.Errorf("%s: %s", url, response.Status), err)
	}
	return nil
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
