package acceptance

import (
	"fmt"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sluice-hpc/sluice/ops/test/testbed/fixture"
)

func TestTheBelugaJob(t *testing.T) {
	t.Parallel()
	u := newUser(t)
	const figures = "SELECT gpus, round(rgu, 5), round(billed_gpus, 6), round(billed_rgu, 6), notes FROM jobs"
	summary := u.Must("import", "--cluster", "beluga", fixture.Testdata(t, "sarc", "beluga-job.json"))
	assert.Contains(t, summary, "1 run read, 0 rejected")
	assert.Contains(t, summary, "sluice rates add")
	assert.Equal(t, `16,35.98525,,,"[""no_rates""]"`, u.ask(figures))

	conf := fixture.Testdata(t, "sarc", "beluga-partition.conf")
	add := []string{"rates", "add", "--cluster", "beluga", "--since", "2024-04-01", conf}
	assert.Regexp(t, `beluga,,1,23\.70\d*,23\.70\d*,0,23\.93\d*,0,0`,
		u.Must(append(add, "--dry-run", "-o", "csv")...))
	assert.Equal(t, "0", u.ask("SELECT count() FROM gpu_billing"), "a dry run changes nothing")

	u.Must(add...)
	assert.Equal(t, "16,35.98525,16.161364,36.348168,[]", u.ask(figures))
	assert.Contains(t, u.Must("rates", "list", "-o", "csv"), "beluga,2024-04-01T00:00:00Z,,gpubase_bynode_b1,,2200")
	explanation := u.Must("explain", "--cluster", "beluga", "47622739")
	assert.Regexp(t, `set by +cpu: 160 CPUs × 222.22`, explanation)
	assert.Contains(t, explanation, "= 36.348168")

	u.Must("apply", u.file("site.yaml", "rgu: {scale: alliance}"))
	assert.Equal(t, "16,35.2,16.161364,35.555,[]", u.ask(figures))
	u.Must("rates", "remove", "--cluster", "beluga", "--since", "2024-04-01")
	assert.Equal(t, `16,35.2,,,"[""no_rates""]"`, u.ask(figures))
}

func TestEveryFormAndOrderOfTheCapturedClusterGivesOneLedger(t *testing.T) {
	t.Parallel()
	u := newUser(t)
	var cut strings.Builder
	for line := range strings.Lines(read(t, u.lab("final.psv"))) {
		if fields := strings.SplitN(line, "|", 3); strings.Contains(line, "|lab|") || fields[0] == "JobID" {
			line = fields[0] + "|" + fields[2]
		}
		cut.WriteString(line)
	}
	text, json, noRawIDs := u.lab("final.psv"), u.lab("final.json"), u.file("no-raw.psv", cut.String())
	const totals = `SELECT count(), count(end_time), sum(gpus * elapsed), sum(cpus * elapsed), sum(billing * elapsed),
		countIf(billing = expected_billing), count(expected_billing) FROM jobs`
	const figures = `SELECT submit_time, array_job_id, task_id, start_time, end_time, elapsed, state, gpus, gpu_model,
		rgu, billed_gpus, billed_rgu FROM jobs ORDER BY ALL`
	// Of reports that state the same facts the later wins, so what only some formats record depends on the order.
	const accounted = `SELECT submit_time, task_id, start_time, user, account, partition, qos, nodes, cpus, mem_mib,
		billing, gpu_hours, rgu_hours, billed_rgu_hours, cpu_hours FROM jobs ORDER BY ALL`

	// This ledger reads all in one import, and gets its rates last.
	forward := newUser(t)
	forward.Must("import", "--cluster", "lab", u.lab("c-mid.psv"), u.lab("c-mid.json"), u.lab("c-end-with-steps.psv"),
		u.lab("c-array-pending.psv"), json, text, noRawIDs)
	forward.configureLab("")
	assert.Equal(t, "94,94,1063,2537,7199520,87,90", forward.ask(totals))
	assert.Contains(t, forward.Must("check"), "No faults.")
	want := forward.ask(totals) + forward.ask(figures)

	// This one has them first, and holds each form alone before the others join the last.
	u.configureLab("")
	alone := func(file string, check func()) (change string) {
		summary := u.Must("import", "--cluster", "lab", file)
		assert.Equal(t, want, u.ask(totals)+u.ask(figures), file)
		check()
		return regexp.MustCompile(`sluice undo (\d+)`).FindStringSubmatch(summary)[1]
	}
	u.Must("undo", alone(text, func() {
		assert.Equal(t, "44,4\n45,2\n46,2",
			u.ask("SELECT job_id, billed_gpus FROM jobs WHERE job_id IN (44, 45, 46) ORDER BY 1"),
			"a running job keeps its weights, and a pending one takes the new")
		assert.Contains(t, u.Must("explain", "--cluster", "lab", "85"), "a requeued run keeps its first run's billing")
	}))
	u.Must("undo", alone(json, func() {
		assert.Equal(t, "85,requeue\n88,requeue\n89,requeue",
			u.ask("SELECT job_id, cause FROM billing_mismatches ORDER BY 1"))
	}))
	alone(noRawIDs, func() {
		assert.Contains(t, u.Must("explain", "--cluster", "lab", "52_3"), "task 3 of array 52")
		assert.Contains(t, u.Must("check"), "No faults.")
	})
	for _, file := range []string{text, u.lab("c-end-with-steps.psv"), u.lab("c-mid.json"), u.lab("c-mid.psv"), json} {
		u.Must("import", "--cluster", "lab", file)
	}
	assert.Equal(t, want, u.ask(totals)+u.ask(figures))
	assert.Equal(t, forward.ask(accounted), u.ask(accounted))
}

func TestCheckNamesAMissedChangeOfRatesAndForgetAsksFirst(t *testing.T) {
	t.Parallel()
	u := newUser(t)
	u.configureLab("4")
	u.Must("import", "--cluster", "lab", u.lab("final.psv"))
	result := u.Run("check")
	require.Equal(t, 1, result.Code)
	assert.Regexp(t, `FAULT mismatch on lab.*\n.*partition gpu.*from 2027-01-02T12:49:52Z`, result.Stdout)
	u.Must("check", "--skip", "mismatch")

	u.Must("import", "--cluster", "b", u.file("b.txt", header+record("1", "x")+record("2", "y")))
	assert.Equal(t, 1, u.Run("forget", "--cluster", "lab").Code)
	assert.Equal(t, "96", u.ask("SELECT count() FROM jobs"))

	forget := u.Command("forget", "--cluster", "lab")
	forget.Stdin = strings.NewReader("lab\n")
	require.NoError(t, forget.Run())
	assert.Equal(t, "b,2,0",
		u.ask("SELECT cluster, count(), (SELECT count() FROM gpu_billing) FROM jobs GROUP BY cluster"))
	events := u.Must("tail", "--follow=false")
	assert.Equal(t, 2, strings.Count(events, `{"kind":"job","cluster":"b"`))
	assert.Equal(t, 1, strings.Count(events, `"cluster":"lab"`), "only the cut-off stays")
	assert.NotContains(t, u.Must("status", "-o", "csv"), "\nlab,")
}

func TestALoadOfOutagesCanBeUndoneAndBroughtBack(t *testing.T) {
	t.Parallel()
	u := newUser(t)
	load := func(until int) string {
		u.Must("outages", "load", "--cluster", "c", "--from", "2024-06-01", "--to", "2024-06-02",
			u.file("events.txt", fmt.Sprintln("NodeName|TimeStart|TimeEnd\nn1|1717200000|", 1717200000+until)),
			u.file("reservations.txt", "Name|TimeStart|TimeEnd|NodeName|Flags\n"))
		return u.ask("SELECT max(change) FROM history")
	}
	const seconds = "SELECT sum(until - since) FROM outages"
	load(60)
	u.Must("undo", load(90))
	assert.Equal(t, "60", u.ask(seconds))
	u.Must("undo", u.ask("SELECT max(change) FROM history"))
	assert.Equal(t, "90", u.ask(seconds))
}
