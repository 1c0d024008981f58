package sources_test

import (
	"io"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/proto"

	"github.com/sluice-hpc/sluice/schemas"
	"github.com/sluice-hpc/sluice/schemas/site"
	"github.com/sluice-hpc/sluice/sources/gridengine"
	"github.com/sluice-hpc/sluice/sources/input"
	"github.com/sluice-hpc/sluice/sources/oar"
	"github.com/sluice-hpc/sluice/sources/sarc"
	"github.com/sluice-hpc/sluice/sources/sheets"
	"github.com/sluice-hpc/sluice/sources/slurm"
)

// seed adds the start of each text: the fuzzer is slow on long ones.
func seed(f *testing.F, texts ...string) {
	for _, text := range texts {
		f.Add(text[:min(len(text), 4000)])
	}
}

// checker requires each job to be whole, and all that it is given to encode.
type checker struct {
	collector
	t *testing.T
}

func (c *checker) Job(job *schemas.Job) error {
	requireValid(c.t, job)
	require.NoError(c.t, c.collector.Job(job))
	return nil
}

func (c *checker) Reject(reject *schemas.Reject) error {
	require.NotEmpty(c.t, reject.Reason)
	require.NoError(c.t, c.collector.Reject(reject))
	return nil
}

func fuzzJobs(f *testing.F, read func(io.Reader, input.Options, schemas.Receiver) error, seeds ...string) {
	seed(f, seeds...)
	f.Fuzz(func(t *testing.T, text string) {
		opts := input.Options{Cluster: "lab", Zone: montreal}
		if err := read(strings.NewReader(text), opts, &checker{t: t}); err != nil {
			require.NotEmpty(t, err.Error())
		}
	})
}

func FuzzSacctText(f *testing.F) {
	fuzzJobs(f, slurm.ReadText, withLocalTimes(sample(f, "slurm-22.05/c-end-with-steps.psv"), montreal)[:1500],
		lines("JobID|JobName|"+figures+"|AllocGRES|SubmitLine|",
			"1_[1-9:2%3]|a|b\nc|"+ran+"|gpu:t4:1|srun -G 1|", "2+1|d|"+ran+"|||"),
		lines("JobID;State;Submit;Start;Elapsed;NCPUS;JobName",
			`1;FAILED;2.11.2025 1:10:00;2025-11-02T01:30:00;1-00:00:01;2K;"a;""b"""`),
		lines("JobID  State     Submit      Start Elapsed NCPUS",
			"----- ------ ---------- ---------- ------- -----",
			"1     FAILED 1700000000 1700000100 0:00:01     4"))
}

func FuzzSacctJSON(f *testing.F) {
	fuzzJobs(f, slurm.ReadJSON, `{"errors": [], "jobs": [`+newJob+`]}`,
		sample(f, "slurm-22.05/d.json"), sample(f, "slurm-22.05/empty-window.json"))
}

func FuzzSARCJSON(f *testing.F) { fuzzJobs(f, sarc.ReadJSON, sample(f, "sarc/beluga-job.json")) }

func FuzzSARCRows(f *testing.F) { fuzzJobs(f, sarc.ReadCSV, belugaRows) }

func FuzzAccounting(f *testing.F) {
	fuzzJobs(f, gridengine.ReadAccounting, gridEngineJSON,
		accountingLine{1600000000, 1600000011, 1600000109, 0, 8, 300, "-l gpu=1,h_rt=1:0:0 -pe mpi 8", "1.n1"}.String()+
			accountingLine{1600000000, 1600000010, 1600000110, 25, 8, 1, "-l mem=1G", "NONE"}.String())
}

func FuzzQacct(f *testing.F) {
	fuzzJobs(f, gridengine.ReadQacct, sample(f, "gridengine-8.1.9/qacct-j.txt"))
}

func FuzzOARJobs(f *testing.F) { fuzzJobs(f, oar.ReadJobs, sample(f, "oar-2.5.9/running.json")) }

// fuzzWhole requires that what is read encodes, and is the same each time.
func fuzzWhole[M proto.Message](f *testing.F, read func(io.Reader, input.Options) (M, error), seeds ...string) {
	seed(f, seeds...)
	f.Fuzz(func(t *testing.T, text string) {
		first, err := read(strings.NewReader(text), options())
		if err != nil {
			return
		}
		_, err = proto.Marshal(first)
		require.NoError(t, err)
		second, err := read(strings.NewReader(text), options())
		require.NoError(t, err)
		require.True(t, proto.Equal(first, second))
	})
}

func FuzzConf(f *testing.F) {
	fuzzWhole(f, func(r io.Reader, opts input.Options) (*schemas.Snapshot, error) {
		return slurm.ReadConf(r, opts, nil)
	},
		sample(f, "slurm-22.05/slurm.conf.1"),
		"Include x\nNodeName=n[1-3] Feature=f \\\n Gres=gpu:2\n"+
			"NodeSet=s Feature=f\nPartitionName=p Nodes=s,ALL MaxTime=1-0\n")
}

func FuzzScontrol(f *testing.F) {
	fuzzWhole(f, slurm.ReadScontrol, sample(f, "slurm-22.05/scontrol-show-node.txt"),
		sample(f, "slurm-22.05/scontrol-o-show-partition.txt"),
		sample(f, "slurm-22.05/scontrol-show-config.txt"))
}

func FuzzSacctmgr(f *testing.F) {
	fuzzWhole(f, slurm.ReadSacctmgr,
		sample(f, "slurm-22.05/sacctmgr-show-assoc.txt")+sample(f, "slurm-22.05/sacctmgr-show-qos.txt"))
}

func FuzzOARNodes(f *testing.F) {
	fuzzWhole(f, oar.ReadNodes,
		`{"4": {"resource_id": 4, "gpu": 1, "host": "n1", "jobs": [1]}, "n2": {"5": {"core": null}}}`)
}

func FuzzWeights(f *testing.F) {
	fuzzWhole(f, func(r io.Reader, opts input.Options) (*schemas.RatesEvent, error) {
		snapshots, err := sheets.ReadWeights(r, opts)
		return &schemas.RatesEvent{Snapshots: snapshots}, err
	}, "cluster;since;gpu_type;billing;partition\nlab;2024-04-01;t4;1.300,5;\n;2024-04-01;\"v100\";2;p\n")
}

func FuzzPeople(f *testing.F) {
	fuzzWhole(f, sheets.ReadPeople, peopleHeader+"lab,al,Al,Ada,1/4,2024-01-15,15 Jan 2025\nlab,al,Al,Grace,75%,,\n")
}

func FuzzAwards(f *testing.F) {
	fuzzWhole(f, sheets.ReadAwards, awardsHeader+"a b,lab,2024-04-01,2025-04-01,1200.5,3,billed,average\n",
		"start,end,group_name,gpu_year\n2024-04-01,2026-04-01,a,1\n")
}

func FuzzSARCConfig(f *testing.F) {
	seed(f, sarcConfig)
	f.Fuzz(func(t *testing.T, text string) {
		siteFile, err := sarc.SiteFromConfig(strings.NewReader(text))
		if err != nil {
			return
		}
		written, err := site.EncodeYAML(*siteFile)
		require.NoError(t, err)
		_, err = site.ReadSite(strings.NewReader(written))
		require.NoError(t, err)
	})
}
