package sources_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sluice-hpc/sluice/schemas"
	"github.com/sluice-hpc/sluice/schemas/site"
	"github.com/sluice-hpc/sluice/sources/input"
	"github.com/sluice-hpc/sluice/sources/sarc"
)

func TestSARCDocumentsAndRows(t *testing.T) {
	const want = `format: FORMAT_SARC job_id: 47622739 submit: 1716506155 start: 1716506157 end: 1716508528
	elapsed: 2371 state: "CANCELLED"
		partition: "gpubase_bynode_b1" nodes: "bg[12106-12108,12113]" exit_code: 0
		allocated: "billing=35555,cpu=160,gres/gpu=16,gres/gpu:Tesla V100-SXM2-16GB=16,mem=737280,node=4"
		requested: "billing=35555,cpu=160,gres/gpu=16,mem=737280,node=4" `
	document := sample(t, "sarc/beluga-job.json")
	requireMessage(t, want, readClean(t, document).Jobs[0])
	mongo := strings.NewReplacer(`"2024-05-23 19:15:55-04:00"`, `{"$date": "2024-05-23T23:15:55.000Z"}`,
		`"2024-05-23 19:15:57-04:00"`, `{"$date": {"$numberLong": "1716506157000"}}`).Replace(document)
	requireMessage(t, want, readClean(t, mongo).Jobs[0])
	for _, rows := range []string{
		belugaRows,
		strings.Replace(belugaRows, "{bg12106,bg12107,bg12108,bg12113}", "['bg12113', 'bg[12106-12108]']", 1),
	} {
		requireMessage(t, want+`gpu_model: "V100-SXM2-16GB"`, readClean(t, rows).Jobs[0])
	}

	const row = `"job_state": "COMPLETED", "submit_time": "2024-05-23T23:15:55Z", "cluster_user": "bob"`
	out := readClean(t, lines(
		`{"job_id": 8, "array_job_id": 7, "task_id": 0, `+row+`, "start_time": "2024-05-23T23:15:57Z", `+
			`"end_time": "2024-05-23T23:16:57Z", `+
			`"allocated_cpu": 1, "allocated_gres_gpu": NaN, "allocated_gpu_type": "t4"}`,
		`{"job_id": 7, "array_job_id": 7, "task_id": null, `+
			strings.Replace(row, "COMPLETED", "PENDING", 1)+`, "start_time": null}`))
	requireMessage(t, `jobs {format: FORMAT_SARC job_id: 8 array_id: 7 task: 0 user: "bob" state: "COMPLETED"
	submit: 1716506155
		start: 1716506157 end: 1716506217 elapsed: 60 allocated: "cpu=1" gpus_unlisted: true}`, out)
}

// The archives of testdata/sarc/cache hold samples of slurm-22.05, and were
// written by Python's zipfile with ZIP_LZMA.
func TestSARCCache(t *testing.T) {
	archive := func(name string) string { return sample(t, "sarc/cache/"+name+".zip") }
	folder := writeFiles(t, map[string]string{
		"slurm_conf/2027/01/01/00:00:00.000":   archive("conf-1"),
		"slurm_conf/2027/01/02/00:00:00.000":   archive("conf-1"),
		"slurm_conf/2027/01/02/12:50:00.250":   archive("conf-2"),
		"jobs/2027/01/02/13:00:00.000":         archive("jobs"),
		"jobs/2027/01/02/14:00:00.000.current": "unfinished",
	})
	var since []int64
	clusters := map[string]*collector{"lab": {}, "my_cluster": {}}
	readCache := func() error {
		jobs := func(cluster string) schemas.Receiver { return clusters[cluster] }
		return sarc.ReadCache(folder, jobs, func(cluster string, s *schemas.Snapshot) error {
			require.Equal(t, "lab", cluster)
			require.Len(t, s.Weights.Partitions, 5)
			since = append(since, s.Since)
			return nil
		}, input.Options{})
	}
	require.NoError(t, readCache())
	require.Equal(t, []int64{1798761600, 1798894200}, since)
	requireSame(t, readClean(t, sample(t, "slurm-22.05/final.json")), clusters["lab"])
	require.Len(t, clusters["my_cluster"].Rejects, 1)
	require.Contains(t, clusters["my_cluster"].Rejects[0].Reason, "Connection refused")

	require.NoError(t, os.WriteFile(filepath.Join(folder, "jobs/2027/01/02/12:00:00.000"), []byte("damaged"), 0o600))
	clusters["lab"] = &collector{}
	require.ErrorContains(t, readCache(), "12:00:00.000: left out")
	require.Len(t, clusters["lab"].Jobs, 94)

	folder = t.TempDir()
	require.ErrorContains(t, readCache(), "is this SARC's cache?")
}

const sarcConfig = `sarc:
  cache: ../cache
  clusters:
    home:
      host: localhost
      accounts:
      billing_is_gpu: true
    away:
      host: robot.example.org
      private_key: {file: key, password: secret}
      timezone: America/Montreal
      user_domain: drac
      accounts: [rrg-ada_gpu]
      sacct_bin: /opt/bin/sacct
      start_date: 2022-04-01
      gpus_per_nodes:
        __DEFAULTS__:
          a100: A100-SXM4-40GB
          Big One: $A100
          a100_1g.5gb: __MIG_FLAG__a100
        g[1-2]:
          a100: A100-SXM4-80GB
`

func TestSiteFromSARCConfig(t *testing.T) {
	siteFile, err := sarc.SiteFromConfig(strings.NewReader(sarcConfig))
	require.NoError(t, err)
	require.Equal(t, map[string]site.Cluster{
		"home": {Settings: site.Settings{BillingIsGPU: true}},
		"away": {
			Settings: site.Settings{Timezone: "America/Montreal", Domain: "drac", Accounts: []string{"rrg-ada_gpu"},
				GPUs: []site.GPUMapping{
					{Type: "a100", Model: "A100-SXM4-40GB"},
					{Type: "a100_1g.5gb", Model: "A100-SXM4-40GB : 1g.5gb"},
					{Type: "Big One", Model: "A100-SXM4-40GB"},
					{Type: "a100", Nodes: "g[1-2]", Model: "A100-SXM4-80GB"},
					{Type: "a100_1g.5gb", Nodes: "g[1-2]", Model: "A100-SXM4-80GB : 1g.5gb"},
					{Type: "Big One", Nodes: "g[1-2]", Model: "A100-SXM4-80GB"},
				}},
			Access: site.Access{SSH: "robot.example.org", Start: "2022-04-01", Commands: map[string]string{
				"sacct": "/opt/bin/sacct", "sacctmgr": "/opt/bin/sacctmgr",
				"scontrol": "/opt/bin/scontrol", "sprio": "/opt/bin/sprio",
			}},
		},
	}, siteFile.Clusters)

	for text, cause := range map[string]string{
		strings.Replace(sarcConfig, "$A100", "$big one", 1): "leads to no model",
		strings.Replace(sarcConfig, "Montreal", "Mars", 1):  "unknown time zone",
		"sarc: {clusters: clusters.yaml}":                   "written out",
		"rgu: {}":                                           "no sarc.clusters",
	} {
		_, err := sarc.SiteFromConfig(strings.NewReader(text))
		require.ErrorContains(t, err, cause)
	}
}

// sarcRows are rows of runs that ran for 100 s, each after its own first cells.
func sarcRows(header string, firstCells ...string) string {
	text := header + ",job_state,submit_time,start_time,end_time\n"
	for _, cells := range firstCells {
		text += cells + ",COMPLETED,1700000000,1700000100,1700000200\n"
	}
	return text
}

func TestFreeTextInSARCRowsStaysText(t *testing.T) {
	forgery := strings.Repeat("\n", 300) + "x,/,666,COMPLETED,1700000000,1700000100,1700000200\n."
	out := readClean(t, sarcRows("name,work_dir,job_id",
		"Total,/,1", "#2,/,2", "job_id,/job/state,3", `"`+forgery+`",/,4`)+"# a comment\nTotal,,,,,,\n")
	require.Equal(t, []uint64{1, 2, 3, 4}, out.ids())
	require.Equal(t, strings.TrimSpace(forgery), out.Jobs[3].Name)
}

func TestWhenSARCRowsLeaveGPUsUnknown(t *testing.T) {
	const request = "requested_cpu,requested_gres_gpu,allocated_cpu,allocated_gres_gpu"
	for _, c := range []struct {
		columns, cells, allocated string
		unlisted, unread          bool
	}{
		{"allocated_cpu", "4", "cpu=4", true, false},
		{"allocated_cpu,allocated_gres_gpu,harmonized_gpu_type", "4,,T4", "cpu=4", true, false},
		{request, "4,,4,", "cpu=4", false, false},
		{request, "4,NA,4,n/a", "cpu=4", false, false},
		{request, "4.000,2,4,2", "cpu=4,gres/gpu=2", false, true},
		{request, "4.000,2,4,", "cpu=4", true, true},
		{request, "4.000,0,4,", "cpu=4", false, true},
		{request, "4,#REF!,4,", "cpu=4", true, true},
	} {
		job := readClean(t, sarcRows("job_id,"+c.columns, "1,"+c.cells)).Jobs[0]
		assert.Equal(t, c.allocated, job.Allocated, c)
		assert.Equal(t, c.unlisted, job.GpusUnlisted, c)
		assert.Equal(t, c.unread, job.Traits().Has(schemas.TraitUnreadCell), c)
	}
}

func TestSARCRowsWithoutAnEndColumnStillEnd(t *testing.T) {
	out := readClean(t, lines("job_id,job_state,submit_time,start_time,elapsed_time",
		"1,COMPLETED,1700000000,1700000100,100", "2,RUNNING,1700000000,1700000100,100", "3,CANCELLED,1700000000,,0"))
	assert.Equal(t, []int64{1700000200, 0, 0}, []int64{out.Jobs[0].End, out.Jobs[1].End, out.Jobs[2].End})
}
