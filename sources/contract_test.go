package sources_test

import (
	"bytes"
	"errors"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/zstd"
	"github.com/stretchr/testify/require"
	"github.com/ulikunitz/xz"
	"golang.org/x/text/encoding/unicode"

	"github.com/sluice-hpc/sluice/schemas"
	"github.com/sluice-hpc/sluice/sources"
	"github.com/sluice-hpc/sluice/sources/input"
)

// dumps returns a file of each format of job records.
func dumps(t testing.TB) map[string]string {
	return map[string]string{
		"sacct text":  sample(t, "slurm-22.05/c-mid.psv"),
		"sacct JSON":  sample(t, "slurm-22.05/d.json"),
		"SARC JSON":   sample(t, "sarc/beluga-job.json"),
		"SARC rows":   belugaRows,
		"accounting":  sample(t, "gridengine-8.1.9/accounting"),
		"JSON lines":  gridEngineJSON,
		"lsb.acct":    lsfRecord(1, `2 "a" "b"`, "") + lsfRecord(2, `1 "4*c"`, "rusage[ngpus_physical=2.00/task]"),
		"qacct":       sample(t, "gridengine-8.1.9/qacct-j.txt"),
		"oarstat -fJ": sample(t, "oar-2.5.9/all-f-J.json"),
	}
}

func pack[W io.WriteCloser](t testing.TB, text string, open func(io.Writer) (W, error)) string {
	var packed bytes.Buffer
	writer, err := open(&packed)
	require.NoError(t, err)
	_, err = io.WriteString(writer, text)
	require.NoError(t, errors.Join(err, writer.Close()))
	return packed.String()
}

func gzipped(t testing.TB, text string) string {
	return pack(t, text, func(w io.Writer) (*gzip.Writer, error) { return gzip.NewWriter(w), nil })
}

// distinct returns the different reports, as text.
func distinct(out *collector) map[string]bool {
	reports := map[string]bool{}
	for _, job := range out.Jobs {
		reports[job.String()] = true
	}
	return reports
}

type refuser struct{ collector }

var errFull = errors.New("the stream is full")

func (*refuser) Job(*schemas.Job) error { return errFull }

func TestEverySourceKeepsTheContract(t *testing.T) {
	for format, text := range dumps(t) {
		t.Run(format, func(t *testing.T) {
			want := readClean(t, text)
			require.NotEmpty(t, want.Jobs)
			keys := map[schemas.RunKey]bool{}
			for _, job := range want.Jobs {
				requireValid(t, job)
				keys[job.Key()] = true
			}
			require.Len(t, keys, len(want.Jobs), "each run has a key of its own")

			utf16, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(text)
			require.NoError(t, err)
			for name, variant := range map[string]string{
				"BOM": "\uFEFF" + text, "UTF-16": utf16,
				"CRLF": strings.ReplaceAll(text, "\n", "\r\n"), "CR": strings.ReplaceAll(text, "\n", "\r"),
				"banner": "Welcome [to] the cluster\n\n" + text, "blank lines": "\n\n" + text + "\n\n \n",
				"no last break": strings.TrimSpace(text),
				"gzip":          gzipped(t, text), "xz": pack(t, text, xz.NewWriter),
				"zstd": pack(t, text, func(w io.Writer) (*zstd.Encoder, error) { return zstd.NewWriter(w) }),
			} {
				t.Run(name, func(t *testing.T) { requireSame(t, want, readClean(t, variant)) })
			}

			t.Run("joined dumps, longer than any buffer", func(t *testing.T) {
				out := &collector{}
				joined := strings.Repeat(text+"\n", 2+(600<<10)/len(text))
				require.NoError(t, sources.ReadJobs(iotest.HalfReader(strings.NewReader(joined)), options(), out))
				require.Empty(t, out.Rejects)
				require.Equal(t, distinct(want), distinct(out))
			})

			t.Run("cut anywhere, it gives no wrong figure", func(t *testing.T) {
				figuresOf := func(job *schemas.Job) string {
					job.Name, job.WorkDir, job.GpuModel = "", "", ""
					return job.String()
				}
				whole := map[string]bool{}
				for _, job := range readClean(t, text).Jobs {
					whole[figuresOf(job)] = true
				}
				for cut := 0; cut < len(text); cut += 1 + len(text)/400 {
					out, _ := tryRead(text[:cut], options())
					for _, job := range out.Jobs {
						require.True(t, whole[figuresOf(job)], "cut after %q gives %v", text[max(cut-40, 0):cut], job)
					}
				}
			})

			t.Run("a truncated file keeps its whole records", func(t *testing.T) {
				packed := gzipped(t, strings.Repeat(text+"\n", 2+(200<<10)/len(text)))
				for _, truncated := range []string{text + "\n" + text[:len(text)*7/10], packed[:len(packed)*9/10]} {
					out := read(t, truncated)
					require.Subset(t, distinct(out), distinct(want))
					require.Len(t, out.Rejects, 1)
					require.Regexp(t, "ends in the middle|cut short", out.Rejects[0].Reason)
					require.Greater(t, out.Rejects[0].Line, uint64(strings.Count(text, "\n")))
				}
			})

			t.Run("errors of the receiver and of the file come back", func(t *testing.T) {
				require.ErrorIs(t, sources.ReadJobs(strings.NewReader(text), options(), &refuser{}), errFull)
				failing := io.MultiReader(strings.NewReader(text), iotest.ErrReader(os.ErrPermission))
				require.ErrorIs(t, sources.ReadJobs(failing, options(), &collector{}), os.ErrPermission)
			})
		})
	}
}

// requireValid checks what every report must hold to.
func requireValid(t testing.TB, job *schemas.Job) {
	require.NoError(t, job.Validate())
	require.NotEqual(t, schemas.Format_FORMAT_UNSPECIFIED, job.Format)
	require.Equal(t, strings.ToUpper(job.State), job.State) // an unfamiliar state is otherwise kept as written
	for _, text := range []string{job.Allocated, job.Requested} {
		var list []schemas.TRES
		for name, count := range schemas.EachTRES(text) {
			list = append(list, schemas.TRES{Name: name, Count: count})
		}
		require.Equal(t, schemas.FormatTRES(list), text)
	}
	if job.Start == 0 {
		require.Zero(t, job.Elapsed)
	}
}

func TestNoRunsIsAnErrorThatSaysWhy(t *testing.T) {
	for text, cause := range map[string]string{
		"":                                "empty",
		"Dear committee,\n":               "no known format",
		`{"name": "a package"}`:           "no job records",
		"[\n{\n\"job_number\": 1\n}\n]\n": "no record could be read",
		`{"meta": {}}`:                    `no "jobs"`,
		"PK\x03\x04 and so on":            "save the sheet as CSV",
		"1|" + ran + "\n":                 "--columns",
		"JobID|JobName|State\n1|a|PENDING\n": "lacks the columns Start, End, AllocTRES; " +
			"dump it again with:\n  SLURM_TIME_FORMAT",
		lines("JobID|"+figures, "1.0|"+ran):                 "only job steps",
		lines("JobID|"+figures, "first|"+ran):               "at line 2: JobID",
		sample(t, "slurm-22.05/dbd-down-psv.stderr"):        "Connection refused",
		sample(t, "slurm-22.05/json-with-time-format.json"): "error 9000",
	} {
		_, err := tryRead(text, options())
		require.ErrorContains(t, err, cause)
		require.ErrorContains(t, err, "dump: ")
	}
	for _, empty := range []string{
		sample(t, "slurm-22.05/empty-window.json"), `{"jobs": []}`, lines("JobID|" + figures),
	} {
		require.Empty(t, readClean(t, empty).Jobs)
	}
}

// endless yields a pattern for ever, and counts the bytes.
type endless struct {
	pattern string
	given   int
}

func (e *endless) Read(p []byte) (int, error) {
	for i := range p {
		p[i] = e.pattern[(e.given+i)%len(e.pattern)]
	}
	e.given += len(p)
	return len(p), nil
}

func TestInputPastALimitIsRefused(t *testing.T) {
	for _, c := range []struct{ start, pattern, cause string }{
		{"", "x", "no known format"},
		{lines("JobID|" + figures), "x", "more than 4 MiB"},
		{sample(t, "gridengine-8.1.9/accounting"), ":", "more than 4 MiB"},
		{"qname all.q\n", "owner bob\n", "more than 4 MiB"},
		{belugaRows, "x", "more than 4 MiB"},
		{`{"jobs": [{"steps": `, "[", "nested more than 64 deep"},
		{`{"jobs": [{"name": "`, "x", "more than 32 MiB"},
	} {
		rest := &endless{pattern: c.pattern}
		err := sources.ReadJobs(io.MultiReader(strings.NewReader(c.start), rest), options(), &collector{})
		require.ErrorContains(t, err, c.cause)
		require.LessOrEqual(t, rest.given, 3*input.MaxJSONRecordBytes)
	}
}

func ofClusters(clusters ...string) string {
	rows := []string{"JobID|Cluster|" + figures}
	for i, cluster := range clusters {
		rows = append(rows, string(rune('1'+i))+"|"+cluster+"|"+ran)
	}
	return lines(rows...)
}

func TestOnlyOneClusterLands(t *testing.T) {
	require.Equal(t, []uint64{1, 2}, readClean(t, ofClusters("old-name", "old-name")).ids())

	out := read(t, ofClusters("cedar", "LAB", "graham", "lab"))
	require.Equal(t, []uint64{2, 4}, out.ids())
	require.Len(t, out.Rejects, 2)
	require.Contains(t, out.Rejects[1].Reason, `"cedar"`)
	require.EqualValues(t, 2, out.Rejects[1].Line)

	out, err := tryRead(ofClusters("cedar", "graham"), options())
	require.ErrorContains(t, err, "several clusters")
	require.Empty(t, out.Jobs)

	// More than the spool keeps in memory.
	count, many := &counter{}, repeatAfter(1, ofClusters("old-name"), 150_000)
	require.NoError(t, sources.ReadJobs(strings.NewReader(many), options(), count))
	require.Equal(t, 150_000, count.jobs)
}

func TestImportOfFilesAndFolders(t *testing.T) {
	folder := writeFiles(t, map[string]string{
		"a/cedar.psv": ofClusters("cedar"), "b/lab.psv.gz": gzipped(t, ofClusters("lab", "lab")),
		"README": "Dumps of 2023\n", ".hidden/x": "left alone",
	})
	opts, stored, out := options(), 0, &collector{}
	opts.Progress = func(n int) { stored += n }
	require.NoError(t, sources.ImportJobs([]string{folder}, nil, opts, out))
	require.Equal(t, []uint64{1, 2}, out.ids())
	require.Len(t, out.Rejects, 2)
	require.Equal(t, filepath.Join(folder, "README"), out.Rejects[0].Source)
	require.Contains(t, out.Rejects[1].Reason, `"cedar"`)
	require.EqualValues(t, stored, sources.Size([]string{folder}))

	out = &collector{}
	require.NoError(t, sources.ImportJobs([]string{"-"}, strings.NewReader(ofClusters("lab")), opts, out))
	require.Len(t, out.Jobs, 1)
	require.EqualValues(t, -1, sources.Size([]string{folder, "-"}))

	require.ErrorContains(t, sources.ImportJobs([]string{filepath.Join(folder, "README")}, nil, opts, out),
		"README: no known format")
	require.ErrorContains(t, sources.ImportJobs([]string{filepath.Join(folder, ".hidden")}, nil, opts, out),
		"no known format")
	require.ErrorContains(t, sources.ImportJobs([]string{t.TempDir()}, nil, opts, out), "no files")
	require.ErrorIs(t, sources.ImportJobs([]string{filepath.Join(folder, "absent")}, nil, opts, out), os.ErrNotExist)
	require.ErrorIs(t, sources.ImportJobs([]string{filepath.Join(folder, "b")}, nil, opts, &refuser{}), errFull)
}

func TestLinksToFoldersAreFollowedOnce(t *testing.T) {
	folder := writeFiles(t, map[string]string{"a/1.psv": lines("JobID|"+figures, "1|"+ran)})
	elsewhere := writeFiles(t, map[string]string{"2.psv": lines("JobID|"+figures, "2|"+ran)})
	for link, target := range map[string]string{"archive": elsewhere, "latest": "a", "a/loop": ".."} {
		require.NoError(t, os.Symlink(target, filepath.Join(folder, link)))
	}
	out := &collector{}
	require.NoError(t, sources.ImportJobs([]string{folder}, nil, options(), out))
	require.Equal(t, []uint64{1, 2}, out.ids())
	require.Empty(t, out.Rejects)
}

func TestEveryReaderOfLocalTimesMarksAGuessInTheRepeatedHour(t *testing.T) {
	opts := options()
	opts.Zone = montreal
	for _, dump := range []string{
		lines("JobID|State|Submit|Start|End|AllocTRES", "1|COMPLETED|DAY 01:10:00|DAY 03:00:00|DAY 03:00:09|cpu=1"),
		lines("job_id,job_state,submit_time,start_time,end_time", "1,COMPLETED,DAY 01:10:00,DAY 03:00:00,DAY 03:00:09"),
		`{"job_id": 1, "job_state": "COMPLETED", "submit_time": "DAY 01:10:00", "start_time": "DAY 03:00:00"}`,
		lines("qname all.q", "jobnumber 1", "qsub_time DAY 01:10:00", "start_time DAY 03:00:00",
			"end_time DAY 03:00:09", "slots 1", "maxvmem 0"),
	} {
		for day, want := range map[string]uint32{"2025-11-02": 3600, "2025-11-03": 0} {
			out, err := tryRead(strings.ReplaceAll(dump, "DAY", day), opts)
			require.NoError(t, err, dump)
			require.Equal(t, want, out.Jobs[0].RepeatedSeconds, dump)
		}
	}
}
