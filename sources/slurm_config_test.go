package sources_test

import (
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sluice-hpc/sluice/schemas"
	"github.com/sluice-hpc/sluice/sources"
	"github.com/sluice-hpc/sluice/sources/slurm"
)

func TestScontrolJSONEqualsItsText(t *testing.T) {
	read := func(endings ...string) *schemas.Snapshot {
		var paths []string
		for i, topic := range []string{"config", "partition", "node"} {
			paths = append(paths, samplePath("slurm-26.05/scontrol-show-"+topic+endings[i]))
		}
		return only(t)(sources.ReadRates(paths, nil, options()))
	}
	want := read(".txt", ".txt", ".txt")
	require.Len(t, want.Weights.Partitions, 11)
	require.NotEmpty(t, want.Nodes.Groups)
	require.NotNil(t, want.Flags)
	requireSame(t, want, read(".json", ".json", ".json"))
	requireSame(t, want, read(".txt", ".json", ".txt"))

	pasted := "Welcome!\n"
	for _, topic := range []string{"node", "config", "partition"} {
		pasted += "$ scontrol --json show " + topic + "\n" + sample(t, "slurm-26.05/scontrol-show-"+topic+".json")
	}
	requireSame(t, want, ratesOf(t, pasted+"$ exit\n"))
}

// olderScontrolJSON has the fields that matter as Slurm 24.11 writes them.
const olderScontrolJSON = `{"partitions": [
	{"name": "whole", "nodes": {"configured": "k1"}, "tres": {"billing_weights": ""}, "partition": {"state": ["UP"]},
	 "maximums": {"shares": 0, "oversubscribe": {"jobs": 0, "flags": []},
	  "time": {"set": true, "infinite": false, "number": 90},
	  "over_time_limit": {"set": true, "infinite": false, "number": 7}}},
	{"name": "x", "tres": {"billing_weights": "CPU=2"},
	 "maximums": {"shares": 1, "oversubscribe": {"jobs": 1}, "time": {"set": false, "infinite": true, "number": 0}}}
], "errors": []}
{"nodes": [{"name": "k1", "cpus": 2.0, "real_memory": 1000, "state": ["IDLE", "CLOUD", "POWERED_DOWN"]}]}`

func TestOlderScontrolJSON(t *testing.T) {
	requireMessage(t, `nodes {groups {nodes: "k1" cpus: 2 mem_mib: 1000 powered_down: true}} weights {
		partitions {name: "whole" nodes: "k1" exclusive: true max_time: 5400 over_time_limit: 420}
		partitions {name: "x" weights {tres: "cpu" value: 2}}}`, ratesOf(t, olderScontrolJSON))

	for text, cause := range map[string]string{
		`PartitionName="p Nodes=n1"`:                     "is a quote misplaced",
		"Name|UsageFactor\n|1\n":                         "a QOS has no name",
		"Account|User|ParentName|Share\nlab|||1\n":       "has no parent",
		olderScontrolJSON[:200]:                          "not the whole JSON",
		`{"partitions": [{"name": "p"}]}`:                "no billing weights",
		`{"errors": [{"description": "Access denied"}]}`: "Access denied",
		`{"meta": {}, "jobs": []}`:                       "no partitions, no nodes",
	} {
		_, err := tryRates(text)
		assert.ErrorContains(t, err, cause)
	}
}

func FuzzScontrolJSON(f *testing.F) {
	fuzzWhole(f, slurm.ReadScontrolJSON, olderScontrolJSON,
		`{"slurm_conf": {"ClusterName": "lab", "PriorityFlags": ["MAX_TRES"], "OverTimeLimit": 5}}`)
}

func TestWhichPartitionsGiveWholeNodes(t *testing.T) {
	for setting, whole := range map[string]bool{
		"Exclusive=NODE": true, "Exclusive=TOPO": true, "exclusive=topo": true, "OverSubscribe=EXCLUSIVE": true,
		"Exclusive=USER": false, "Exclusive=NO": false, "ExclusiveTopo=YES": false,
	} {
		assert.Equal(t, whole, ratesOf(t, "PartitionName=p "+setting).Weights.Partitions[0].Exclusive, setting)
	}
}

func TestWhichNodesArePoweredDownCloud(t *testing.T) {
	for state, off := range map[string]bool{
		"CLOUD": true, "IDLE+CLOUD+POWERED_DOWN": true, "IDLE+CLOUD+POWER": true,
		"MIXED+CLOUD": false, "ALLOCATED+CLOUD+POWERING_UP": false, "IDLE+POWERED_DOWN": false, "UNKNOWN": false,
	} {
		assert.Equal(t, off, ratesOf(t, "NodeName=n1 CPUTot=2 State="+state).Nodes.Groups[0].PoweredDown, state)
	}
}

func TestBasicPriorityHidesTheBillingModeFromScontrolAlone(t *testing.T) {
	const settings = "ClusterName = lab\nPriorityType = priority/basic\n"
	shown := ratesOf(t, "Configuration data as of 2027-01-04T14:07:25\nOverTimeLimit = 2 min\n"+settings).Flags
	assert.Equal(t, schemas.BillingMode_BILLING_MODE_UNKNOWN, shown.BillingMode)
	assert.EqualValues(t, 120, shown.OverTimeLimit)
	written := ratesOf(t, strings.ReplaceAll(settings, " ", "")).Flags
	assert.Equal(t, schemas.BillingMode_BILLING_MODE_SUM, written.BillingMode)
	assert.True(t, shown.BasicPriority && written.BasicPriority)
}

func TestQOSFlagsAndCapsOfZero(t *testing.T) {
	requireMessage(t, `name: "q" usage_factor: 1 limit_factor: 2 relative: true over_partition_qos: true
		over_partition_time: true
		limits {max_wall: 0 max_running: 0 group {running: 0 tres: "cpu=0"} per_account {submitted: 3}}`,
		ratesOf(t, lines("Name|UsageFactor|Flags|MaxWall|MaxJobsPU|MaxSubmitPU|GrpJobs|GrpTRES|MaxSubmitPA|LimitFactor",
			"q|1|DenyOnLimit,OverPartQOS,PartitionTimeLimit,Relative|00:00:00|0||0|cpu=0|3|2.000000")).Qos.Qos[0])
}

func TestGresConfIsReadBesideSlurmConfAndDefinesNoNode(t *testing.T) {
	folder := writeFiles(t, map[string]string{
		"slurm.conf": "NodeName=n[1-3] CPUs=8 Gres=gpu:2,shard:8\n",
		"gres.conf": "AutoDetect=nvml\nNodeName=n[1-3] Name=gpu File=/dev/nvidia[0-1]\n" +
			"NodeName=n1 Name=shard Count=8 File=/dev/nvidia[0-1]\nNodeName=n2 Name=shard Count=8\n" +
			"NodeName=n3 Name=shard Count=2 File=/dev/nvidia0\nNodeName=n3 Name=shard Count=6 File=/dev/nvidia1\n",
	})
	conf, gres := filepath.Join(folder, "slurm.conf"), filepath.Join(folder, "gres.conf")
	for _, paths := range [][]string{{conf}, {conf, gres}, {folder}} {
		requireMessage(t, `groups {nodes: "n3" cpus: 8 gpus {count: 2} shards {count: 8} uneven_units: true}
			groups {nodes: "n[1-2]" cpus: 8 gpus {count: 2} shards {count: 8}}`,
			only(t)(sources.ReadRates(paths, nil, options())).Nodes)
	}
}

func TestAnIncludedFileCountsOnlyWhereItIsIncluded(t *testing.T) {
	folder := writeFiles(t, map[string]string{
		"slurm.conf": "ClusterName=lab\nPartitionName=DEFAULT TRESBillingWeights=CPU=2\nInclude partitions.conf\n" +
			"Include nodes.conf\nNodeName=DEFAULT Gres=gpu:4\nNodeName=g1 CPUs=8\n",
		"partitions.conf": "PartitionName=p\n", "nodes.conf": "NodeName=c1 CPUs=8\n",
	})
	conf, nodes := filepath.Join(folder, "slurm.conf"), filepath.Join(folder, "nodes.conf")
	want := only(t)(sources.ReadRates([]string{conf}, nil, options()))
	require.Len(t, want.Weights.Partitions[0].Weights, 1)
	for _, paths := range [][]string{{folder}, {conf, nodes}, {conf, folder}} {
		requireSame(t, want, only(t)(sources.ReadRates(paths, nil, options())))
	}
}

func TestTwoVersionsOfSlurmConfAreNotMixed(t *testing.T) {
	_, err := sources.ReadRates(
		[]string{samplePath("slurm-22.05/slurm.conf.1"), samplePath("slurm-22.05/slurm.conf.2")}, nil, options())
	require.ErrorContains(t, err, "are two versions of slurm.conf")
}
