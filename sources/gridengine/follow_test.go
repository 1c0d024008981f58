package gridengine_test

import (
	"bytes"
	"compress/gzip"
	"encoding/gob"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/proto"

	"github.com/sluice-hpc/sluice/schemas"
	"github.com/sluice-hpc/sluice/schemas/site"
	"github.com/sluice-hpc/sluice/sources"
	"github.com/sluice-hpc/sluice/sources/scheduler"
)

const (
	header = "# Version: 8.1.9\n# \n# DO NOT MODIFY THIS FILE MANUALLY!\n# \n"
	epoch  = 1_750_000_000
)

// record is a line as 8.1.9 writes it. A task's submit time is its own start.
func record(id, start int, environment, task string, cpu int) string {
	submit, end := epoch, epoch+id+100
	if task != "NONE" {
		submit, end = epoch+start, epoch+start+1
	}
	return fmt.Sprintf("all.q:node1:lab:ada:job:%d:sge:0:%d:%d:%d:0:0:1:0.01:0.01:8156.0:0:0:0:0:1507:"+
		"0:0:0.0:8:0:0:0:10:5:p%d:defaultdepartment:%s:2:0:%d.0:0.0:0.0:NONE:0.0:%s:5152768.0:0:0\n",
		id, submit, epoch+start, end, id%2, environment, cpu, task)
}

func job(id int) string { return record(id, 1, "NONE", "NONE", 1) }

func jobs(first, last int) string {
	var text strings.Builder
	for id := first; id <= last; id++ {
		text.WriteString(job(id))
	}
	return text.String()
}

// master is a cell's folder, and what has been read from it.
type master struct {
	t           *testing.T
	cluster     site.Cluster
	folder      string
	clock       time.Time
	cursor      []byte
	coveredFrom int64
	uncovered   uint32
	steps       int
	jobs        []*schemas.Job
	rejects     []*schemas.Reject
	refusal     error
}

func newMaster(t *testing.T) *master {
	m := &master{t: t, folder: t.TempDir(), clock: time.Unix(epoch, 0)}
	m.cluster.Scheduler, m.cluster.AccountingFile = "gridengine", m.path("")
	return m
}

func (m *master) Job(job *schemas.Job) error {
	m.jobs = append(m.jobs, proto.CloneOf(job))
	return m.refusal
}

func (m *master) Reject(reject *schemas.Reject) error {
	m.rejects = append(m.rejects, proto.CloneOf(reject))
	return m.refusal
}

func (m *master) path(suffix string) string { return filepath.Join(m.folder, "accounting"+suffix) }

func (m *master) text(suffix string) string {
	text, _ := os.ReadFile(m.path(suffix))
	return string(text)
}

// put replaces a file's content, compressed if its name says so.
func (m *master) put(suffix, text string) {
	content := bytes.NewBufferString(text)
	if strings.HasSuffix(suffix, ".gz") {
		content = new(bytes.Buffer)
		packer := gzip.NewWriter(content)
		_, err := packer.Write([]byte(text))
		require.NoError(m.t, errors.Join(err, packer.Close()))
	}
	m.clock = m.clock.Add(time.Second)
	require.NoError(m.t, os.WriteFile(m.path(suffix), content.Bytes(), 0o600))
	require.NoError(m.t, os.Chtimes(m.path(suffix), m.clock, m.clock))
}

func (m *master) write(text string) {
	before := m.text("")
	if before == "" {
		before = header
	}
	m.put("", before+text)
}

// rotate shifts the numbered copies, and moves the file to the first of them.
func (m *master) rotate(compression string) {
	for n := 40; n >= 0; n-- {
		for _, form := range []string{"", ".gz"} {
			_ = os.Rename(m.path(fmt.Sprint(".", n, form)), m.path(fmt.Sprint(".", n+1, form))) // most are absent
		}
	}
	m.put(".0"+compression, m.text(""))
	require.NoError(m.t, os.Remove(m.path("")))
}

// catchUp follows with a new follower, as after a restart.
func (m *master) catchUp() error {
	follower, err := sources.Connect(scheduler.Target{Cluster: m.cluster})
	require.NoError(m.t, err)
	m.jobs, m.rejects, m.steps = nil, nil, 0
	for more := true; more; m.steps++ {
		require.Less(m.t, m.steps, 100)
		next, err := follower.Follow(m.t.Context(), m.cursor, m)
		if err != nil {
			return err
		}
		m.cursor, m.coveredFrom, more = next.Cursor, next.CoveredFrom, next.More
		m.uncovered = next.UncoveredSeconds
	}
	return nil
}

// news returns the ids of the jobs that catching up gives.
func (m *master) news() (ids []int) {
	m.t.Helper()
	require.NoError(m.t, m.catchUp())
	for _, job := range m.jobs {
		ids = append(ids, int(job.JobId))
	}
	return ids
}

func series(first, last int) (ids []int) {
	for id := first; id <= last; id++ {
		ids = append(ids, id)
	}
	return ids
}

func TestEachRecordIsReadOnceThroughAnyRotations(t *testing.T) {
	for seed := range uint64(12) {
		m, random := newMaster(t), rand.New(rand.NewPCG(seed, 0))
		var read []int
		m.write(job(1))
		written := 1
		for turn := range 25 {
			switch action := random.IntN(8); {
			case action < 2:
				read = append(read, m.news()...)
			case action < 4 || m.text("") == "":
				line := job(written + 1)
				cut := random.IntN(len(line))
				if m.write(line[:cut]); action == 2 {
					read = append(read, m.news()...)
				}
				m.write(line[cut:])
				written++
			case action == 4:
				m.rotate("")
			case action == 5:
				m.rotate(".gz")
			case action == 6:
				m.put(fmt.Sprint("-202501", turn), m.text(""))
				m.put("", "")
			default:
				m.write(jobs(written+1, written+3))
				written += 3
			}
			require.Empty(t, m.rejects, "seed %d", seed)
		}
		require.Equal(t, series(1, written), append(read, m.news()...), "seed %d", seed)
	}
}

func TestLargeFilesComeInChunks(t *testing.T) {
	m := newMaster(t)
	m.put(".0.gz", header+jobs(1, 50_000))
	m.write(jobs(50_001, 100_000) + "not a record\n" + job(100_001))
	require.Equal(t, series(1, 100_001), m.news())
	assert.GreaterOrEqual(t, m.steps, 6)
	require.Len(t, m.rejects, 1)
	assert.EqualValues(t, 4+50_000+1, m.rejects[0].Line)
}

func TestALostPositionIsReportedOnce(t *testing.T) {
	for name, after := range map[string]string{"emptied": "", "refilled past the place": header + jobs(10, 20)} {
		t.Run(name, func(t *testing.T) {
			m := newMaster(t)
			m.write(jobs(1, 3))
			require.Len(t, m.news(), 3)
			m.put("", after)
			assert.Len(t, m.news(), strings.Count(after, "all.q"))
			require.Len(t, m.rejects, 1)
			assert.Contains(t, m.rejects[0].Reason, "truncated or replaced")
			assert.Equal(t, job(3), string(m.rejects[0].Record)+"\n")
			m.write(job(21))
			assert.Equal(t, []int{21}, m.news())
			assert.Greater(t, m.coveredFrom, int64(epoch+103), "the log is whole only after the gap")
			assert.Empty(t, m.rejects)
		})
	}
}

func TestCoverageStartsWithTheFirstRunOrTheStart(t *testing.T) {
	m := newMaster(t)
	m.put("", header)
	assert.Empty(t, m.news())
	assert.Zero(t, m.coveredFrom)
	m.write(jobs(1, 3))
	m.rotate(".gz")
	m.write(job(4))
	require.Len(t, m.news(), 4)
	assert.EqualValues(t, epoch+101, m.coveredFrom)

	m.cluster.Accounts = []string{"p0"}
	for start, want := range map[int64]int64{epoch - 1000: epoch + 101, epoch + 103: epoch + 103} {
		m.cluster.Start = schemas.Date(time.Unix(start, 0).Format(time.RFC3339))
		m.news()
		assert.Equal(t, want, m.coveredFrom)
	}
}

func TestOddFilesBesideTheLog(t *testing.T) {
	m := newMaster(t)
	m.put(".2", header+job(1)+strings.TrimSpace(job(2))) // an editor dropped the last line break
	m.put(".1", header+job(3))
	m.put(".1.gz", "")                        // still being compressed
	m.put(".other-cell", header+job(99))      // not a rotated copy
	m.put(".bak", m.text(".2")+"\n"+job(100)) // holds the oldest file's place too
	m.write(job(4))
	assert.Equal(t, []int{1, 2, 3, 1, 2, 100, 4}, m.news())
	assert.Empty(t, m.rejects)
}

func TestARotationDuringTheSearchSkipsNoFile(t *testing.T) {
	m := newMaster(t)
	m.write(job(1))
	require.Len(t, m.news(), 1)
	m.rotate("")
	m.write(job(2))
	m.put(".next", header+job(3))
	// The first listing is followed at once by another rotation.
	m.cluster.Exec = []string{"sh", "-c", `"$@"; status=$?; cd "$0"; if [ "$1" = ls ] && [ -e accounting.next ]; then
		mv accounting accounting-1; mv accounting.next accounting; fi; exit $status`, m.folder}
	assert.Equal(t, []int{2, 3}, m.news())
}

func TestTasksCountForTheirJobAcrossChunksAndFiles(t *testing.T) {
	m := newMaster(t)
	m.write(record(1, 5, "mpi", "1.node1", 10))
	assert.Empty(t, m.news(), "a task is no run")
	m.write(record(1, 6, "mpi", "1.node2", 20))
	m.rotate(".gz")
	m.write(job(2))
	require.Equal(t, []int{2}, m.news())
	m.write(record(1, 1, "mpi", "NONE", 1))
	require.Equal(t, []int{1}, m.news())
	assert.EqualValues(t, 31, m.jobs[0].GetCpuSeconds())
	assert.Empty(t, m.news())

	m.write(record(1, 7, "mpi", "1.node3", 40) + record(1, 6, "mpi", "1.node2", 20))
	require.Equal(t, []int{1}, m.news(), "a late task")
	assert.EqualValues(t, 71, m.jobs[0].GetCpuSeconds())
	assert.Equal(t, "COMPLETED", m.jobs[0].State)
}

func TestTheCursorStaysSmallUnderManyTasks(t *testing.T) {
	m := newMaster(t)
	var text strings.Builder
	for task := range 60_000 {
		text.WriteString(record(1, 5, "mpi", fmt.Sprint(task, ".node1.example.org"), 1))
	}
	m.write(text.String())
	require.Empty(t, m.news())
	assert.Less(t, len(m.cursor), 700<<10)
	m.write(record(1, 1, "mpi", "NONE", 1))
	require.Equal(t, []int{1}, m.news())
	assert.EqualValues(t, 60_001, m.jobs[0].GetCpuSeconds())
}

func TestAChangeOfScopeReadsTheHistoryAgain(t *testing.T) {
	m := newMaster(t)
	m.write(jobs(1, 6))
	m.cluster.Accounts = []string{"P0"} // in any letter case
	m.cluster.Start = schemas.Date(time.Unix(epoch+104, 0).UTC().Format(time.RFC3339))
	assert.Equal(t, []int{4, 6}, m.news())
	assert.Empty(t, m.news())
	m.cluster.Start = ""
	assert.Equal(t, []int{2, 4, 6}, m.news())
	m.cluster.Accounts = nil
	assert.Equal(t, series(1, 6), m.news())
}

func TestTheDefaultFileIsUnderSGERoot(t *testing.T) {
	m, root := newMaster(t), t.TempDir()
	m.folder, m.cluster.AccountingFile = filepath.Join(root, "cell", "common"), ""
	t.Setenv("SGE_ROOT", root)
	t.Setenv("SGE_CELL", "cell")
	require.NoError(t, os.MkdirAll(m.folder, 0o700))
	require.ErrorContains(t, m.catchUp(), "accounting_file")
	m.write(job(1))
	assert.Equal(t, []int{1}, m.news())
}

func TestFailuresLeaveThePlace(t *testing.T) {
	m := newMaster(t)
	m.put("", "root:x:0:0:root:/root:/bin/sh\n")
	require.ErrorContains(t, m.catchUp(), "is not an accounting file")
	m.put("", header+job(1))
	require.Len(t, m.news(), 1)
	m.write(job(2))

	m.cluster.Exec = []string{"sh", "-c", `if [ "$0" = tail ]; then "$0" "$@" | head -c 330; else "$0" "$@"; fi`}
	require.ErrorContains(t, m.catchUp(), "cut short")
	m.cluster.Exec, m.refusal = nil, errors.New("the stream is full")
	require.ErrorIs(t, m.catchUp(), m.refusal)
	m.refusal = nil
	assert.Equal(t, []int{2}, m.news())

	m.write("a bad line alone\n")
	assert.Empty(t, m.news())
	assert.Len(t, m.rejects, 1)
}

func TestACursorOfFormat1ReadsTheLogAgain(t *testing.T) {
	m := newMaster(t)
	m.write(jobs(1, 2))
	type place struct {
		File   string
		Offset int64
	}
	var old bytes.Buffer
	require.NoError(t, gob.NewEncoder(&old).Encode(struct {
		Place      place
		Recognised bool
	}{place{"accounting", int64(len(m.text("")))}, true}))
	m.cursor = old.Bytes()
	assert.Equal(t, []int{1, 2}, m.news())
	assert.EqualValues(t, epoch+101, m.coveredFrom)
	assert.Empty(t, m.news())
}

func TestTheTimeForWhichRunsMayStillBeOpenIsNotCovered(t *testing.T) {
	const day = 24 * 3600
	m := newMaster(t)
	lasting := func(seconds, end int) string { return record(end-100, end-seconds, "NONE", "NONE", 1) }
	for _, step := range []struct{ seconds, end, uncovered int }{
		{2 * day, 3 * day, 2 * day}, {60, 4 * day, 2 * day}, {60, 33 * day, 2 * day}, {90, 64 * day, 90},
	} {
		m.write(lasting(step.seconds, step.end))
		require.NotEmpty(t, m.news())
		assert.EqualValues(t, step.uncovered, m.uncovered, step)
	}
}
