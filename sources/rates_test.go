package sources_test

import (
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/sluice-hpc/sluice/schemas"
	"github.com/sluice-hpc/sluice/sources"
	"github.com/sluice-hpc/sluice/sources/input"
	"github.com/sluice-hpc/sluice/sources/slurm"
)

func tryRates(text string) ([]*schemas.Snapshot, error) {
	return sources.ReadRates([]string{"-"}, strings.NewReader(text), options())
}

// only returns a function that takes the one snapshot of a result, without its source.
func only(t testing.TB) func([]*schemas.Snapshot, error) *schemas.Snapshot {
	return func(snapshots []*schemas.Snapshot, err error) *schemas.Snapshot {
		t.Helper()
		require.NoError(t, err)
		require.Len(t, snapshots, 1)
		snapshots[0].Source = ""
		return snapshots[0]
	}
}

func ratesOf(t testing.TB, text string) *schemas.Snapshot {
	t.Helper()
	return only(t)(tryRates(text))
}

func TestConfAndScontrolAgree(t *testing.T) {
	want := ratesOf(t, sample(t, "slurm-22.05/slurm.conf.7"))
	requireMessage(t, `billing_mode: BILLING_MODE_MAX_TRES tracks_gpus: true half_life: 604800
	dampening_factor: 1 calc_period: 60`, want.Flags)
	require.Len(t, want.Weights.Partitions, 5)
	require.Len(t, want.Nodes.Groups, 4)
	for _, group := range want.Nodes.Groups {
		group.GpusTracked = len(group.Gpus) > 0
	}
	for _, layout := range []string{"scontrol-show-", "scontrol-o-show-"} {
		var paths []string
		joined := ""
		for _, name := range []string{"scontrol-show-config.txt", layout + "partition.txt", layout + "node.txt"} {
			paths, joined = append(paths, samplePath("slurm-22.05/"+name)), joined+sample(t, "slurm-22.05/"+name)
		}
		requireSame(t, want, only(t)(sources.ReadRates(paths, nil, options())))
		got, err := slurm.ReadScontrol(strings.NewReader(joined), input.Options{})
		require.NoError(t, err)
		requireSame(t, want, got)
	}
}

func TestConfSyntax(t *testing.T) {
	folder := writeFiles(t, map[string]string{
		"slurm.conf": `clustername = Lab # a comment
PriorityFlags=MAX_TRES,MAX_TRES_GRES,NO_FAIR_TREE
PriorityDecayHalfLife=1-12
PriorityUsageResetPeriod=monthly
include %c/nodes.conf
Include /no/such/folder/partitions.conf
`,
		"lab/nodes.conf": `NodeName=DEFAULT Sockets=2 CoresPerSocket=4 ` +
			`Gres=gpu:a30_2g.12gb:2,gpu:a30:1,shard:64 Feature=new
nodename=n[08-10] \ # the first three
  RealMemory=1000
NodeName=default Procs=4
NodeName=c1 Gres="" Features=old
NodeName=k1 Gres=gpu:no_consume:1K
NodeName=later State=FUTURE
NodeSet=aged Feature=old Nodes=n08
`,
		"partitions.conf": `PartitionName=DEFAULT TRESBillingWeights="CPU=.25,Mem=2GB,` +
			`GRES/gpu:A30=1K,License/x=1,cpu=0.5" MaxTime=90
PartitionName=all Nodes=ALL Shared=EXCLUSIVE
PartitionName=all Nodes=c1
PartitionName=a\#1 Nodes=aged,k1 TRESBillingWeights=Mem=2M MaxTime=INFINITE QOS=low
PartitionName=new Nodes=feature{new} TRESBillingWeights="" MaxTime=1-0:30
`})
	requireMessage(t, `
		flags {billing_mode: BILLING_MODE_MAX_TRES_GRES half_life: 129600 no_fair_tree: true dampening_factor: 1
		usage_reset_period: "MONTHLY" calc_period: 300}
		nodes {
			groups {nodes: "c1" cpus: 4}
			groups {nodes: "k1" cpus: 4 gpus {count: 1024}}
			groups {nodes: "n[08-10]" cpus: 8 mem_mib: 1000
			gpus {type: "a30" count: 1} gpus {type: "a30_2g.12gb" count: 2} shards {count: 64}}}
		weights {
			partitions {name: "a#1" nodes: "c1,k1,n08" qos: "low" weights {tres: "mem" value: 2}}
			partitions {name: "all" nodes: "c1,k1,n[08-10]" max_time: 5400 exclusive: true
			weights {tres: "cpu" value: 0.5}
				weights {tres: "gres/gpu:A30" value: 0.0009765625} weights {tres: "license/x" value: 1}
				weights {tres: "mem" value: 0.001953125}}
			partitions {name: "new" nodes: "k1,n[08-10]" max_time: 88200}}`,
		only(t)(sources.ReadRates([]string{filepath.Join(folder, "slurm.conf")}, nil, options())))
}

func TestFragmentSaysNothingOfFlagsOrNodes(t *testing.T) {
	snapshot := ratesOf(t, sample(t, "sarc/beluga-partition.conf"))
	require.Nil(t, snapshot.Flags)
	require.Nil(t, snapshot.Nodes)
	requireMessage(t, `tres: "gres/gpu" value: 2200`, snapshot.Weights.Partitions[0].Weights[1])
}

func TestAnotherClustersRatesAreNoticedInAFolderToo(t *testing.T) {
	folder := writeFiles(t, map[string]string{"slurm.conf": "ClusterName=cedar\nPartitionName=p\n"})
	for _, path := range []string{filepath.Join(folder, "slurm.conf"), folder} {
		require.Equal(t, "cedar", sources.OtherClusterIn([]string{"-", path}, "lab"))
		require.Empty(t, sources.OtherClusterIn([]string{path}, "Cedar"))
	}
}

func TestWeightsTable(t *testing.T) {
	const want = `weights {gpus_only: true
		partitions {weights {tres: "gres/gpu" value: 1} weights {tres: "gres/gpu:v100" value: 2200.5}}
		partitions {name: "big" weights {tres: "gres/gpu" value: 1} weights {tres: "gres/gpu:v100" value: 14000}}}`
	for _, text := range []string{
		"gpu_type,billing,partition\nv100,2200.5\ngpu,1,\nv100,14000,big\n",
		"Weights of 2024;;\r\n;;\r\nPartition; GPU type; Billing\r\n" +
			";gpu:v100;2.200,50\r\n;;1\r\nbig;v100;14 000\r\nTotal;;16201,5\r\n",
	} {
		requireMessage(t, want, ratesOf(t, text))
	}

	opts := options()
	opts.Cluster = "manydates"
	dated, err := sources.ReadRates([]string{samplePath("sarc/billings.csv")}, nil, opts)
	require.NoError(t, err)
	require.Len(t, dated, 3)
	require.Equal(t, []int64{1699156800, 1710046800, 1725163200},
		[]int64{dated[0].Since, dated[1].Since, dated[2].Since})
	_, err = sources.ReadRates([]string{
		samplePath("sarc/billings.csv"), samplePath("slurm-22.05/scontrol-show-node.txt"),
	}, nil, opts)
	require.ErrorContains(t, err, "added alone")
	_, err = sources.ReadRates([]string{"-", samplePath("slurm-22.05/slurm.conf.1")},
		strings.NewReader("gpu_type,billing\nt4,1\n"), opts)
	require.ErrorContains(t, err, "two of these files")
}

func TestSacctmgr(t *testing.T) {
	both := ratesOf(t, sample(t, "slurm-22.05/sacctmgr-show-assoc.txt")+sample(t, "slurm-22.05/sacctmgr-show-qos.txt"))
	require.Len(t, both.Associations.Associations, 10)
	requireMessage(t, `account: "def-ada_cpu" parent: "root" shares: 10`, both.Associations.Associations[0])
	requireMessage(t, `qos {name: "high" usage_factor: 1} qos {name: "normal" usage_factor: 1}`, both.Qos)

	const want = `associations {account: "art" parent: "root" shares: 2}
	associations {account: "bio" parent: "sci" shares_from_parent: true}
		associations {account: "bio" user: "ann" shares: 1
		limits {max_running: 5 max_wall: 86400 group {running: 2 tres: "gres/gpu=8,mem=2048"}}}
		associations {account: "root" shares: 1} associations {account: "sci" parent: "root" shares: 5}`
	for _, text := range []string{
		lines("Cluster|Account|User|Par Name|Share|MaxJobs|GrpJobs|MaxWall|GrpTRES",
			"other|root|||9||||", "lab|root|||1||||", "lab|sci||root|5||||",
			"lab|bio||sci|parent||||", "lab|bio|ann||1|5|2|1-00:00:00|mem=2G,gres/gpu=8", "lab|art||root|2||||"),
		lines("Account|User|Share|MaxJobs|GrpJobs|MaxWall|GrpTRES",
			"root||1||||", " sci||5||||", "  bio||parent||||",
			"   bio|ann|1|5|2|1-00:00:00|mem=2G,gres/gpu=8", " art||2||||"),
	} {
		requireMessage(t, want, ratesOf(t, text).Associations)
	}
	requireMessage(t, `name: "dev" usage_factor: 0.5 limits {max_wall: 1200
	max_submitted: 1 max_tres_per_job: "node=4"}`,
		ratesOf(t, lines("Name|UsageFactor|MaxWall|MaxSubmitPU|MaxTRES", "dev|0.500000|00:20:00|1|node=4")).Qos.Qos[0])
}

func TestBadRatesAreRefusedWithTheirCause(t *testing.T) {
	for text, cause := range map[string]string{
		"Dear committee,\n":                             "no known format",
		"PriorityFlags=MAX_TRES\n":                      "no partitions, no nodes",
		"PartitionName=a TRESBillingWeights=CPU=x\n":    "line 1: partition a: TRESBillingWeights",
		"PartitionName=a TRESBillingWeights=CPU=1,5\n":  "TRESBillingWeights",
		"PartitionName=a\n  TRESBillingWeights=CPU=1\n": "line 2",
		"PartitionName=a TRESBillingWeights=\"CPU=1\n":  "open quote",
		"PartitionName=a MaxTime=soon\n":                "not a time",
		"NodeName=n[1-9999999]\n":                       "more than 1048576 hosts",
		"NodeName=n1 Gres=gpu:a:b:c\n":                  "gpu[:type][:count]",
		"Include absent.conf\n":                         "cannot follow Include absent.conf",
		"gpu_type,billing\n":                            "a header and no rows",
		"gpu_type,billing\nt4,1\nt4,2\n":                "line 3: gres/gpu:t4 has two weights",
		"gpu_type,billing\nt4,-1\n":                     "line 2: billing",
		"gpu_type,billing\nt4,1,5\n":                    "3 cells",
		"gpu_type;billing\nt4;1.300\n":                  "thousands",
		sample(t, "sarc/billings.csv"):                  "several clusters",
		sample(t, "sarc/beluga-job.json"):               "oarnodes -J",

		lines("Account|User|Share", "root||1", "sci||5", "bio||1", "bio|ann|1"): "ParentName",
	} {
		_, err := tryRates(text)
		require.ErrorContains(t, err, cause)
	}
	folder := writeFiles(t, map[string]string{"slurm.conf": "Include slurm.conf\nInclude slurm.conf\n"})
	_, err := sources.ReadRates([]string{folder}, nil, options())
	require.ErrorContains(t, err, "more than 16 deep")
}

func BenchmarkReadLargeConf(b *testing.B) {
	var conf strings.Builder
	for node := range 20000 {
		fmt.Fprintf(&conf, "NodeName=n%05d CPUs=%d RealMemory=256000 Gres=gpu:a100:4\n", node, 32+node%4)
	}
	for partition := range 50 {
		fmt.Fprintf(&conf, "PartitionName=p%d Nodes=n[%05d-19999] TRESBillingWeights=CPU=1,GRES/gpu=16\n",
			partition, partition*300)
	}
	for b.Loop() {
		ratesOf(b, conf.String())
	}
}
