package sources_test

import (
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/sluice-hpc/sluice/ops/test/testbed/fixture"
	"github.com/sluice-hpc/sluice/schemas"
	"github.com/sluice-hpc/sluice/schemas/hostlist"
	"github.com/sluice-hpc/sluice/sources"
)

// publicFiles gives what each of other people's files holds, or why it is refused.
var publicFiles = map[string]string{
	"ge-accounting/apel-seconds.log":               "5 runs, 200934 s, gres/gpu 0, 0 unlisted",
	"ge-accounting/apel-univa-8.2.log":             "1 runs, 220 s, gres/gpu 0, 0 unlisted",
	"ge-accounting/ocs-9.0.jsonl":                  "1 runs, 0 s, gres/gpu 0, 0 unlisted",
	"ge-qacct/ocs-9.0.txt":                         "2 runs, 2 s, gres/gpu 0, 2 unlisted",
	"sacct-json/clockwork-1.json":                  "2 runs, 106922 s, gres/gpu 2, 0 unlisted",
	"sacct-json/sarc-21_8_8.json":                  "1 runs, 86301 s, gres/gpu 1, 0 unlisted",
	"sacct-json/sarc-22_5_9.json":                  "1 runs, 124403 s, gres/gpu 16, 0 unlisted",
	"sacct-json/sarc-23_11_5.json":                 "1 runs, 102228976 s, gres/gpu 2, 0 unlisted",
	"sacct-json/sarc-23_2_6.json":                  "1 runs, 83853331 s, gres/gpu 2, 0 unlisted",
	"sacct-json/sarc-generated-mila.json":          "8 runs, 10529044 s, gres/gpu 0, 0 unlisted",
	"sacct-json/vcell-multistep.json":              "1 runs, 46770 s, gres/gpu 0, 0 unlisted",
	"sacct-json/vcell-no-matching-jobs.json":       "0 runs, 0 s, gres/gpu 0, 0 unlisted",
	"sacct-text/gcm-multiple-multiline.txt":        "4 runs, 341464 s, gres/gpu 1792, 0 unlisted",
	"sacct-text/gcm-output-invalid-utf8.txt":       "2 runs, 7311 s, gres/gpu 9, 0 unlisted",
	"sacct-text/gcm-output-with-invalid-lines.txt": "93 fields where the header has 109",
	"sacct-text/slurm2sql-1.csv":                   "2 runs, 12822 s, gres/gpu 0, 2 unlisted",
	"sacct-text/sonar-2024.txt":                    "29 runs, 29037 s, gres/gpu 16, 0 unlisted",
	"sacct-text/vcell-multistep-running.txt":       "lacks the columns Start, End, AllocTRES",

	"scontrol/clockwork-node-2.txt":                       "0 partitions, 0 weights, 2 nodes, 16 GPUs, UNKNOWN",
	"scontrol/gcm-output.txt":                             "3 partitions, 9 weights, 0 nodes, 0 GPUs, UNKNOWN",
	"scontrol/gcm-show-config-output.txt":                 "0 partitions, 0 weights, 0 nodes, 0 GPUs, SUM",
	"scontrol/osc-owens-partitions.txt":                   "15 partitions, 0 weights, 0 nodes, 0 GPUs, UNKNOWN",
	"slurm-conf/deepops-mig-line.conf":                    "0 partitions, 0 weights, 1 nodes, 4 GPUs, UNKNOWN",
	"slurm-conf/jobmaker-slurm-corn.conf":                 "3 partitions, 0 weights, 17 nodes, 0 GPUs, SUM",
	"slurm-conf/jobmaker-slurm-xstream.conf":              "2 partitions, 0 weights, 68 nodes, 1064 GPUs, SUM",
	"slurm-conf/slurm_parallelcluster_gpu_partition.conf": "1 partitions, 0 weights, 15 nodes, 90 GPUs, UNKNOWN",
	"slurm-conf/waldur-example.conf":                      "1 partitions, 3 weights, 4 nodes, 16 GPUs, MAX_TRES",

	"slurmrestd-json/slurmweb-24.05-v41-gpus-completed.json":   "1 runs, 30 s, gres/gpu 0, 1 unlisted",
	"slurmrestd-json/slurmweb-24.05-v41-pending.json":          "1 runs, 0 s, gres/gpu 0, 0 unlisted",
	"slurmrestd-json/slurmweb-24.11-v42-failed.json":           "1 runs, 1 s, gres/gpu 0, 0 unlisted",
	"slurmrestd-json/slurmweb-24.11-v42-running.json":          "1 runs, 56 s, gres/gpu 0, 0 unlisted",
	"slurmrestd-json/slurmweb-25.05-v43-timeout.json":          "1 runs, 63 s, gres/gpu 0, 0 unlisted",
	"slurmrestd-json/slurmweb-25.11-v44-gpus-multi-nodes.json": "1 runs, 1 s, gres/gpu 0, 1 unlisted",
	"slurmrestd-json/slurmweb-25.11-v44-gpus-pending.json":     "1 runs, 0 s, gres/gpu 0, 0 unlisted",
}

// headerless are the columns of the one dump that has no header.
const headerless = "JobID,JobIDRaw,User,Account,State,Start,End,AveCPU,AveDiskRead,AveDiskWrite,AveRSS," +
	"AveVMSize,ElapsedRaw,ExitCode,Layout,MaxRSS," +
	"MaxVMSize,MinCPU,ReqCPUS,ReqMem,ReqNodes,Reservation,Submit,Suspended,SystemCPU," +
	"TimelimitRaw,UserCPU,NodeList,Partition,AllocTRES,Priority,JobName"

func TestPublicFiles(t *testing.T) {
	paths, err := filepath.Glob(fixture.PublicSample(t, "*", "*"))
	require.NoError(t, err)
	require.Len(t, paths, len(publicFiles))
	for _, path := range paths {
		folder := filepath.Base(filepath.Dir(path))
		name, summarize := folder+"/"+filepath.Base(path), summarizeJobs
		if folder == "slurm-conf" || folder == "scontrol" {
			summarize = summarizeRates
		}
		t.Run(name, func(t *testing.T) {
			require.Contains(t, publicFiles, name)
			if summary, err := summarize(t, path); err != nil {
				require.ErrorContains(t, err, publicFiles[name])
			} else {
				require.Equal(t, publicFiles[name], summary)
			}
		})
	}
}

func summarizeJobs(t *testing.T, path string) (string, error) {
	opts, out := options(), &collector{}
	if strings.Contains(path, "sonar") {
		opts.Columns = strings.Split(headerless, ",")
	}
	if err := sources.ImportJobs([]string{path}, nil, opts, out); err != nil {
		return "", err
	}
	require.Empty(t, out.Rejects)
	var seconds, gpus, unlisted int64
	for _, job := range out.Jobs {
		requireValid(t, job)
		seconds += job.Elapsed
		if job.GpusUnlisted {
			unlisted++
		}
		for name, count := range schemas.EachTRES(job.Allocated) {
			if name == schemas.TRESGPU {
				gpus += int64(count)
			}
		}
	}
	return fmt.Sprintf("%d runs, %d s, gres/gpu %d, %d unlisted", len(out.Jobs), seconds, gpus, unlisted), nil
}

func summarizeRates(t *testing.T, path string) (string, error) {
	snapshot := only(t)(sources.ReadRates([]string{path}, nil, options()))
	var weights, nodes, gpus int
	for _, partition := range snapshot.GetWeights().GetPartitions() {
		weights += len(partition.Weights)
	}
	for _, group := range snapshot.GetNodes().GetGroups() {
		count, err := hostlist.Count(group.Nodes)
		require.NoError(t, err)
		nodes += count
		for _, gpu := range group.Gpus {
			gpus += count * int(gpu.Count)
		}
	}
	mode := strings.TrimPrefix(snapshot.GetFlags().GetBillingMode().String(), "BILLING_MODE_")
	return fmt.Sprintf("%d partitions, %d weights, %d nodes, %d GPUs, %v",
		len(snapshot.GetWeights().GetPartitions()), weights, nodes, gpus, mode), nil
}
