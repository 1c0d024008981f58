package sources_test

import (
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/encoding/prototext"
	"google.golang.org/protobuf/proto"

	"github.com/sluice-hpc/sluice/schemas"
	"github.com/sluice-hpc/sluice/sources"
	"github.com/sluice-hpc/sluice/sources/input"
)

var montreal = func() *time.Location {
	zone, err := time.LoadLocation("America/Montreal")
	if err != nil {
		panic(err)
	}
	return zone
}()

func options() input.Options { return input.Options{Name: "dump", Cluster: "lab", Zone: time.UTC} }

func samplePath(name string) string { return filepath.Join("..", "testdata", name) }

func sample(t testing.TB, name string) string {
	text, err := os.ReadFile(samplePath(name))
	require.NoError(t, err)
	return string(text)
}

// writeFiles puts files in a new folder, which it returns.
func writeFiles(t testing.TB, files map[string]string) string {
	folder := t.TempDir()
	for name, text := range files {
		path := filepath.Join(folder, name)
		require.NoError(t, os.MkdirAll(filepath.Dir(path), 0o700))
		require.NoError(t, os.WriteFile(path, []byte(text), 0o600))
	}
	return folder
}

// collector keeps what a reader gives, by way of the events' encoding, which
// also refuses strings that are not UTF-8.
type collector struct{ schemas.Batch }

func (c *collector) add(batch *schemas.Batch) error {
	encoded, err := proto.Marshal(batch)
	if err != nil {
		return err
	}
	return proto.UnmarshalOptions{Merge: true}.Unmarshal(encoded, &c.Batch)
}

func (c *collector) Job(job *schemas.Job) error {
	return c.add(&schemas.Batch{Jobs: []*schemas.Job{job}})
}

func (c *collector) Reject(reject *schemas.Reject) error {
	return c.add(&schemas.Batch{Rejects: []*schemas.Reject{reject}})
}

func (c *collector) ids() (ids []uint64) {
	for _, job := range c.Jobs {
		ids = append(ids, job.Key().ID)
	}
	return ids
}

func (c *collector) byID(t testing.TB, id uint64) *schemas.Job {
	for _, job := range c.Jobs {
		if job.JobId == id {
			return job
		}
	}
	require.Failf(t, "no such job", "%d", id)
	return nil
}

func tryRead(text string, opts input.Options) (*collector, error) {
	out := &collector{}
	return out, sources.ReadJobs(strings.NewReader(text), opts, out)
}

func read(t testing.TB, text string) *collector {
	t.Helper()
	out, err := tryRead(text, options())
	require.NoError(t, err)
	return out
}

// readClean reads text of which nothing may be rejected.
func readClean(t testing.TB, text string) *collector {
	t.Helper()
	out := read(t, text)
	require.Empty(t, out.Rejects)
	return out
}

func requireSame(t testing.TB, want, got proto.Message) {
	t.Helper()
	require.Equal(t, prototext.Format(want), prototext.Format(got))
}

// requireMessage compares a message with its text format.
func requireMessage(t testing.TB, want string, got proto.Message) {
	t.Helper()
	wanted := got.ProtoReflect().New().Interface()
	require.NoError(t, prototext.Unmarshal([]byte(want), wanted))
	requireSame(t, wanted, got)
}

// withLocalTimes turns the Unix times of a sample into sacct's default form.
func withLocalTimes(text string, zone *time.Location) string {
	return regexp.MustCompile(`\b17988\d{5}\b`).ReplaceAllStringFunc(text, func(digits string) string {
		seconds, _ := strconv.ParseInt(digits, 10, 64)
		return time.Unix(seconds, 0).In(zone).Format("2006-01-02T15:04:05")
	})
}

// belugaRows is SARC's example job as a flat row.
const belugaRows = `job_id,array_job_id,task_id,name,cluster_user,job_state,exit_code,partition,nodes,` +
	`submit_time,start_time,end_time,elapsed_time,` +
	`requested_cpu,requested_mem,requested_node,requested_billing,requested_gres_gpu,requested_gpu_type,` +
	`allocated_cpu,allocated_mem,allocated_node,allocated_billing,` +
	`allocated_gres_gpu,allocated_gpu_type,harmonized_gpu_type
47622739,,,,,CANCELLED,0,gpubase_bynode_b1,"{bg12106,bg12107,bg12108,bg12113}",` +
	`2024-05-23 23:15:55+00,2024-05-23 23:15:57+00,2024-05-23 23:55:28+00,2371,` +
	`160,737280,4,35555,16,,160,737280,4,35555,16.0,Tesla V100-SXM2-16GB,V100-SXM2-16GB
`
