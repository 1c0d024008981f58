package sources_test

import (
	"encoding/csv"
	"fmt"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/sluice-hpc/sluice/sources/input"
	"github.com/sluice-hpc/sluice/sources/slurm"
)

const (
	figures = "User|State|Submit|Start|End|AllocTRES"
	// ran are the figures of a run of 100 s.
	ran = "alice|COMPLETED|1700000000|1700000100|1700000200|cpu=4,gres/gpu=1,node=1"
)

func lines(rows ...string) string { return strings.Join(rows, "\n") + "\n" }

func TestTextGivesEveryFact(t *testing.T) {
	out := readClean(t, sample(t, "slurm-22.05/final.psv"))
	require.Len(t, out.Jobs, 94)
	requireMessage(t, `format: FORMAT_SLURM_TEXT job_id: 47 submit: 1798894209 eligible: 1798894209
	start: 1798894210 end: 1798894272
		elapsed: 62 state: "TIMEOUT" user: "bob" account: "def-ada_gpu" partition: "typed" qos: "normal"
		nodes: "h1" time_limit: 60
		allocated: "billing=12200,cpu=2,gres/gpu=1,gres/gpu:h100=1,mem=1024,node=1"
		requested: "billing=12200,cpu=2,gres/gpu=1,gres/gpu:h100=1,mem=1024,node=1"
		name: "c-timeout" work_dir: "/lab/work" exit_code: 0 signal: 15`, out.byID(t, 47))
	require.Equal(t, "/lab/work/d2-new\nline", out.byID(t, 74).WorkDir)
	require.True(t, out.byID(t, 73).TextAmbiguous)
	require.True(t, out.byID(t, 1).Backfilled)
}

func TestTextWithoutRawIDsHasTheSameKeys(t *testing.T) {
	text := sample(t, "slurm-22.05/final.psv")
	want := readClean(t, text)
	got := readClean(t, regexp.MustCompile(`(?m)^(JobID|\d[^|]*)\|[^|]*`).ReplaceAllString(text, "$1"))
	require.Len(t, got.Jobs, len(want.Jobs))
	for i, job := range got.Jobs {
		require.Equal(t, want.Jobs[i].Key(), job.Key())
	}
}

func TestRecordsOfSeveralLinesMayStraddleABuffer(t *testing.T) {
	text := lines("JobID|JobName|"+figures+"|Comment", "1|a\nb|"+ran+"|c\nd", "2|e|f|"+ran+"|", "3|g|"+ran+"|h")
	out := readClean(t, repeatAfter(1, text, 8000))
	require.Len(t, out.Jobs, 3*8000)
	require.Equal(t, distinct(readClean(t, text)), distinct(out))
}

func TestStepsAreNotRuns(t *testing.T) {
	out := readClean(t, sample(t, "slurm-22.05/c-end-with-steps.psv"))
	require.Len(t, out.Jobs, 76)
	require.InDelta(t, 0.004, out.byID(t, 1).GetCpuSeconds(), 1e-12)
}

func TestFormsOfJobID(t *testing.T) {
	for id, want := range map[string]string{
		"7":                 "id 7 task -1 first 0 count 0",
		"7_0":               "id 7 task 0 first 0 count 0",
		"7+2":               "id 9 task -1 first 0 count 0",
		"7_[3-9]":           "id 7 task 9 first 3 count 7",
		"7_[5]":             "id 7 task 5 first 5 count 1",
		"7_[1,4-11:3%2]":    "id 7 task 10 first 1 count 4",
		"7_[1,3,5,7,9,1...": "id 7 task 9 first 1 count 0",
		"7_[1,3,20-2...]":   "id 7 task 20 first 1 count 0",
		"7_[1,3,5,1":        "id 7 task 5 first 1 count 0",
		"7_[0x3A8]":         "id 7 task 9 first 3 count 5",
	} {
		job := readClean(t, lines("JobID|"+figures, id+"|"+ran)).Jobs[0]
		got := fmt.Sprintf("id %d task %d first %d count %d",
			job.Key().ID, job.Key().Task, job.GetFirstTask(), job.TaskCount)
		require.Equal(t, want, got, id)
	}
}

func TestFactsOfOneRow(t *testing.T) {
	const times = "|1700000000|1700000100|1700000200"
	const base = `format: FORMAT_SLURM_TEXT job_id: 1 submit: 1700000000 `
	const run = base + `start: 1700000100 end: 1700000200 state: "COMPLETED" `
	for name, c := range map[string]struct{ columns, row, want string }{
		"typed GPUs alone": {"Start|End|AllocTRES", "COMPLETED" + times + "|cpu=2,gres/gpu:t4=3,node=1",
			run + `elapsed: 100 allocated: "cpu=2,gres/gpu:t4=3,node=1"`},
		"units, energy and no value": {"Start|End|AllocTRES",
			"COMPLETED" + times + "|mem=62.50G,energy=7,cpu=1,billing=18446744073709551614,bb/x=1T",
			run + `elapsed: 100 allocated: "bb/x=1048576,cpu=1,mem=64000" consumption: {energy_joules: 7}`},
		"old AllocGRES": {"Start|End|AllocCPUS|AllocGRES", "COMPLETED" + times + "|4|gpu:p40:2",
			run + `elapsed: 100 allocated: "cpu=4,gres/gpu=2,gres/gpu:p40=2"`},
		"AllocGRES beside AllocTRES": {"Start|End|AllocTRES|AllocGRES",
			"COMPLETED" + times + "|gres/gpu:p40=2,gres/gpu=2|gpu:p40:2",
			run + `elapsed: 100 allocated: "gres/gpu=2,gres/gpu:p40=2"`},
		"no list of what was held": {"Start|End|NCPUS|NNodes", "COMPLETED" + times + "|4|1",
			run + `elapsed: 100 allocated: "cpu=4,node=1" gpus_unlisted: true`},
		"the request is not the allocation": {"Start|End|ReqTRES|AllocTRES",
			"COMPLETED" + times + "|cpu=1|cpu=48,gres/gpu=4",
			run + `elapsed: 100 requested: "cpu=1" allocated: "cpu=48,gres/gpu=4"`},
		"GPUs only on the submit line": {"Start|End|AllocTRES|SubmitLine",
			"COMPLETED" + times + "|cpu=1,gres/gpumem=0|sbatch --gres gpu:2 x",
			run + `elapsed: 100 allocated: "cpu=1,gres/gpumem=0" command: "sbatch --gres gpu:2 x" gpus_unlisted: true`},
		"a partition named gpu": {"Start|End|AllocTRES|SubmitLine",
			"COMPLETED" + times + "|cpu=1|sbatch -p gpu --gpus=0",
			run + `elapsed: 100 allocated: "cpu=1" command: "sbatch -p gpu --gpus=0"`},
		"suspended time is derived": {"Start|End|Elapsed|AllocTRES", "COMPLETED" + times + "|00:01:10|cpu=1",
			run + `elapsed: 70 suspended: 30 allocated: "cpu=1"`},
		"the end is derived": {"Start|ElapsedRaw|AllocTRES", "COMPLETED|1700000000|1700000100|100|cpu=1",
			run + `elapsed: 100 allocated: "cpu=1"`},
		"the start is derived": {"End|ElapsedRaw|AllocTRES", "COMPLETED|1700000000|1700000200|100|cpu=1",
			run + `elapsed: 100 allocated: "cpu=1"`},
		"never started": {"Start|End|Timelimit|AllocTRES|Reason",
			"CANCELLED by 42|1700000000|None|1700000200|Partition_Limit||None",
			base + `end: 1700000200 state: "CANCELLED"`},
		"cancelled with its end for a start": {"Start|End|NCPUS|AllocTRES",
			"CANCELLED|1700000000|1700000200|1700000200|8|",
			base + `end: 1700000200 state: "CANCELLED" `},
	} {
		t.Run(name, func(t *testing.T) {
			requireMessage(t, c.want, readClean(t, lines("Flags|JobID|State|Submit|"+c.columns, "|1|"+c.row)).Jobs[0])
		})
	}
}

func TestLocalTimes(t *testing.T) {
	opts := options()
	opts.Zone = montreal
	const edt, est = "-04:00", "-05:00"
	for name, c := range map[string]struct{ day, row, submit, start, end string }{
		"summer":                         {"2025-07-01", "09:00:00|09:00:00|10:00:00|3600", edt, edt, edt},
		"across the repeated hour":       {"2025-11-02", "01:10:00|01:30:00|01:20:00|3000", edt, edt, est},
		"an hour that looks like none":   {"2025-11-02", "00:10:00|01:30:00|01:30:00|3600", edt, edt, est},
		"started in the second":          {"2025-11-02", "00:10:00|01:30:00|02:30:00|3600", edt, est, est},
		"started in the first":           {"2025-11-02", "00:10:00|01:30:00|02:30:00|7200", edt, edt, est},
		"started after a later submit":   {"2025-11-02", "01:50:00|01:10:00|01:20:00|600", edt, est, est},
		"nothing tells, so the earliest": {"2025-11-02", "01:10:00|01:20:00|01:30:00|600", edt, edt, edt},
	} {
		cells := strings.Split(c.row, "|")
		out, err := tryRead(lines("JobID|State|Submit|Start|End|ElapsedRaw|AllocTRES",
			fmt.Sprintf("1|COMPLETED|%[1]sT%[2]s|%[1]sT%[3]s|%[1]sT%[4]s|%[5]s|cpu=1",
				c.day, cells[0], cells[1], cells[2], cells[3])), opts)
		require.NoError(t, err, name)
		job := out.Jobs[0]
		for i, offset := range []string{c.submit, c.start, c.end} {
			got := time.Unix([]int64{job.Submit, job.Start, job.End}[i], 0).In(montreal)
			require.Equal(t, c.day+"T"+cells[i]+offset, got.Format(time.RFC3339), name)
		}
		require.Zero(t, job.Suspended, name)
	}

	psv := sample(t, "slurm-22.05/final.psv")
	out, err := tryRead(withLocalTimes(psv, montreal), opts)
	require.NoError(t, err)
	requireSame(t, readClean(t, psv), out)

	opts.Zone = nil
	out, err = tryRead(withLocalTimes(psv, montreal), opts)
	require.ErrorIs(t, err, input.ErrNoZone)
	require.Empty(t, out.Rejects)
}

func TestFreeText(t *testing.T) {
	const first, last = "JobID|JobName|" + figures, "JobID|" + figures + "|JobName"
	const middle = first + "|Comment|WorkDir"
	const forgedFirst, forgedLast = "666|x|" + ran, "666|" + ran + "|x"
	for name, c := range map[string]struct {
		text    string
		ids     []uint64
		jobName string
		rejects int
	}{
		"a pipe":                        {lines(first, "1|cut|sort|"+ran), []uint64{1}, "cut|sort", 0},
		"a line break":                  {lines(first, "1|a\n\nb|"+ran, "2|c|"+ran), []uint64{1, 2}, "a\n\nb", 0},
		"both":                          {lines(first, "1|a|b\nc|"+ran), []uint64{1}, "a|b\nc", 0},
		"a line break in the last cell": {lines(last, "1|"+ran+"|a\nb", "2|"+ran+"|c"), []uint64{1, 2}, "a\nb", 0},
		"pipes on both sides":           {lines(middle, "1|a|b|"+ran+"|c|d|/home"), []uint64{1}, "a|b", 0},
		"pipes in adjacent text":        {lines(middle, "1|a|"+ran+"|c|/d|/home"), []uint64{1}, "", 0},
		"forged figures": {lines(middle, "1|a|"+strings.Replace(ran, "alice", "bob", 1)+"|b|"+ran+"||/home",
			"2|c|"+ran+"||/"), []uint64{2}, "c", 1},
		"a forged row": {lines(first, "1|a\n"+forgedFirst+"\nb|"+ran, "2|c|"+ran),
			[]uint64{2}, "c", 1},
		"two forged rows": {lines(first, "1|a\n"+forgedFirst+"\n"+forgedFirst+"\nb|"+ran, "2|c|"+ran),
			[]uint64{2}, "c", 1},
		"a forged row with our figures": {lines(first, "1|a\n666|x|"+ran, "2|c|"+ran), []uint64{2}, "c", 1},
		"a forged row after the figures": {
			lines(last+"|Comment", "1|"+ran+"|a\n"+forgedLast+"|", "2|"+ran+"|c|"), []uint64{1, 2}, "", 1},
		"a forged header": {lines(last, "1|"+ran+"|a\nJobID|State", "2|"+ran+"|c"), []uint64{1, 2}, "a", 1},
		"a broken row":    {lines(first, "1|a|alice|COMPL", "2|c|"+ran), []uint64{2}, "c", 1},
		"a broken row after text": {lines(last, "1|"+ran+"|a", "7|alice|COMPL", "2|"+ran+"|c"),
			[]uint64{1, 2}, "a", 1},
		"a stray line": {lines(middle, "1|a|"+ran+"||/home", "garbage", "2|c|"+ran+"||/home"),
			[]uint64{1, 2}, "a", 1},
		"a row above the header":   {lines("5|a|"+ran, first, "1|a|"+ran), []uint64{1}, "a", 1},
		"bytes that are not UTF-8": {lines(first, "1|caf\xe9|"+ran), []uint64{1}, "caf\uFFFD", 0},
	} {
		t.Run(name, func(t *testing.T) {
			out := read(t, c.text)
			require.Equal(t, c.ids, out.ids())
			require.Len(t, out.Rejects, c.rejects)
			require.Equal(t, c.jobName, out.Jobs[0].Name)
			require.Equal(t, c.jobName == "", out.Jobs[0].TextAmbiguous)
		})
	}
}

func TestRandomDelimiterFramesAnyText(t *testing.T) {
	const delimiter = "~Zq81xKa~"
	fragment := rapid.SampledFrom([]string{
		"|", "\n", "a", " ", `"`, "é", "\x1f", "666|" + ran, "JobID|State", "sacct: error", "\n\n",
	})
	text := rapid.Map(rapid.SliceOfN(fragment, 0, 6), func(pieces []string) string { return strings.Join(pieces, "") })
	rapid.Check(t, func(t *rapid.T) {
		row := func(id, name, figures, comment string) string {
			cells := []string{id, name, strings.ReplaceAll(figures, "|", delimiter), comment, "\n"}
			return strings.Join(cells, delimiter)
		}
		names := rapid.SliceOfN(text, 0, 5).Draw(t, "names")
		dump := "Welcome | to | the | cluster\n\n" + row("JobID", "JobName", figures, "Comment")
		for i, name := range names {
			dump += row(fmt.Sprint(i+1), name, ran, name)
		}
		out := &collector{}
		require.NoError(t, slurm.ReadText(strings.NewReader(dump), input.Options{Delimiter: delimiter}, out))
		require.Empty(t, out.Rejects)
		require.Len(t, out.Jobs, len(names))
		for i, job := range out.Jobs {
			require.Equal(t, [2]string{names[i], names[i]}, [2]string{job.Name, job.Comment})
		}
	})
	err := slurm.ReadText(strings.NewReader("Your password has expired\n"),
		input.Options{Delimiter: delimiter}, &collector{})
	require.ErrorContains(t, err, "Your password has expired")
}

// resave writes the rows of a dump again as CSV.
func resave(t *testing.T, text string, comma rune, cut func(row string) []string) string {
	var saved strings.Builder
	writer := csv.NewWriter(&saved)
	writer.Comma, writer.UseCRLF = comma, true
	for row := range strings.Lines(text) {
		require.NoError(t, writer.Write(cut(input.Chomp(row))))
	}
	writer.Flush()
	return saved.String()
}

func TestOrdinaryDumps(t *testing.T) {
	text := withLocalTimes(sample(t, "slurm-22.05/c-mid.psv"), time.UTC)
	header, rows, _ := strings.Cut(text, "\n")
	byPipe := func(row string) []string { return strings.Split(row, "|") }
	var fixed strings.Builder
	for i, row := range strings.Split(header+"\n"+header+"\n"+strings.TrimSpace(rows), "\n") {
		for _, cell := range byPipe(row) {
			if i == 1 {
				cell = strings.Repeat("-", 120)
			}
			fmt.Fprintf(&fixed, "%120s ", cell)
		}
		fixed.WriteByte('\n')
	}
	want := readClean(t, text)
	for name, variant := range map[string]string{
		"sacct -p":          strings.ReplaceAll(text, "\n", "|\n"),
		"another delimiter": strings.ReplaceAll(text, "|", "|#"),
		"lower-case header": strings.ToLower(header) + "\n" + rows,
		"padded":            strings.ReplaceAll(text, "|", " | "),
		"fixed width":       fixed.String(),
		"commas":            resave(t, text, ',', byPipe),
		"semicolons":        resave(t, "Jobs of January\n"+text+"||||\n", ';', byPipe),
		"tabs":              resave(t, text, '\t', byPipe),
		"one cell a row":    resave(t, text, ',', func(row string) []string { return []string{row} }),
		"split at commas":   strings.ReplaceAll(text, "\n", ",,,\n"),
		"a spreadsheet's times": resave(t,
			strings.NewReplacer("2027-01-02T", "2.1.2027 ", "|00:00:", "|0:00:", "|0:0|", "|0:00|").Replace(text),
			';', byPipe),
	} {
		t.Run(name, func(t *testing.T) { requireSame(t, want, readClean(t, variant)) })
	}

	opts := options()
	opts.Columns = byPipe(header)
	for _, variant := range []string{rows, text, "Last login: today\n" + rows, strings.ReplaceAll(rows, "\n", "|\n")} {
		out, err := tryRead(variant, opts)
		require.NoError(t, err)
		requireSame(t, want, out)
	}
}

func TestSpreadsheetStepIsNoRun(t *testing.T) {
	step := strings.Replace(ran, "alice", "", 1)
	out := readClean(t, resave(t, lines("JobID|"+figures, "12|"+ran, "12|"+step), ';',
		func(row string) []string { return strings.Split(row, "|") }))
	require.Len(t, out.Jobs, 1)
}

func TestFixedWidthRefusesCutFigures(t *testing.T) {
	out := read(t, lines(
		"JobID    JobName      State     Submit      Start        End        AllocTRES ",
		"------ --------- ---------- ---------- ---------- ---------- ---------------- ",
		"1      long-nam+ CANCELLED+ 1700000000 1700000100 1700000200 cpu=4,gres/gpu=1 ",
		"1.bat+     batch  COMPLETED 1700000000 1700000100 1700000200 cpu=4,gres/gpu=+ ",
		"2              b  COMPLETED 1700000000 1700000100 1700000200 cpu=4,gres/gpu=+ "))
	require.Equal(t, []uint64{1}, out.ids())
	require.Equal(t, "CANCELLED", out.Jobs[0].State)
	require.Empty(t, out.Jobs[0].Name)
	require.Len(t, out.Rejects, 1)
	require.Contains(t, out.Rejects[0].Reason, "cut this value")
}

func TestJoinedDumpsHaveTheirOwnColumns(t *testing.T) {
	out := readClean(t, lines("JobID|"+figures+"|JobName", "1|"+ran+"|a", "", "$ sacct -P",
		"\uFEFFJobName|JobID|"+figures, "b|2|"+ran))
	require.Equal(t, []uint64{1, 2}, out.ids())
	require.Equal(t, []string{"a", "b"}, []string{out.Jobs[0].Name, out.Jobs[1].Name})
}

func TestBadRowsAreRejectedWithTheirCause(t *testing.T) {
	for row, cause := range map[string]string{
		"x|" + ran:        "JobID",
		"4.76E+07|" + ran: "JobID",
		"2|" + strings.Replace(ran, "COMPLETED", "n=42", 1):                 "not a job state",
		"2|" + strings.Replace(ran, "1700000000", "", 1):                    "no submit time",
		"2|" + strings.Replace(ran, "1700000000", "1000", 1):                "between 1990 and 2100",
		"2|" + strings.Replace(ran, "1700000000", "2023-11-14 22:13", 1):    "no seconds",
		"2|" + regexp.MustCompile(`17\d{8}`).ReplaceAllString(ran, "45436"): "number for a day",
		"2|" + strings.Replace(ran, "1700000000", "01/02/2023 22:13:20", 1): "day or month",
		"2|" + strings.Replace(ran, "1700000000", "2023-02-30T00:00:00", 1): "not a date",
		"2|" + strings.Replace(ran, "1700000200", "1700000050", 1):          "before the start",
		"2|" + strings.Replace(ran, "cpu=4", "cpu=four", 1):                 "AllocTRES",
		"2|" + strings.Replace(ran, "gpu=1", "gpu=4294967297", 1):           "no job holds",
		"2|" + ran + "|more": "8 fields",
	} {
		out := read(t, lines("JobID|"+figures, "1|"+ran, row, "3|"+ran))
		require.Equal(t, []uint64{1, 3}, out.ids(), row)
		require.Len(t, out.Rejects, 1, row)
		require.Contains(t, out.Rejects[0].Reason, cause)
		require.Equal(t, fmt.Sprintf("dump 3 %s", row),
			fmt.Sprintf("%s %d %s", out.Rejects[0].Source, out.Rejects[0].Line, out.Rejects[0].Record))
	}
}

func TestRowCutInItsLastFigure(t *testing.T) {
	whole := lines("JobID|"+figures, "1|"+ran) + "2|" + strings.Replace(ran, "gpu=1", "gpu=16", 1)
	require.Len(t, readClean(t, whole).Jobs, 2)
	out := read(t, strings.TrimSuffix(whole, "6,node=1"))
	require.Equal(t, []uint64{1}, out.ids())
	require.Contains(t, out.Rejects[0].Reason, "ends in the middle")
}
