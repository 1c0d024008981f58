package sources_test

import (
	"fmt"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/proto"

	"github.com/sluice-hpc/sluice/ops/test/testbed/fixture"
	"github.com/sluice-hpc/sluice/pipeline/convert"
	"github.com/sluice-hpc/sluice/schemas"
	"github.com/sluice-hpc/sluice/sources/input"
	"github.com/sluice-hpc/sluice/sources/pbs"
)

// pbsJob returns the Q, S and E of a job of 20 seconds, in UTC.
func pbsJob(id int, user, account string) string {
	keys := fmt.Sprintf(`%d.srv;user=%s group=g account="%s" project=p jobname=j queue=q `+
		"ctime=1700000000 qtime=1700000000 etime=1700000000 ", id, user, account)
	const request = "Resource_List.ncpus=2 Resource_List.select=1:ncpus=2 "
	const run = "start=1700000010 exec_host=n1/0*2 exec_vnode=(n1:ncpus=2) " + request
	return "11/14/2023 22:13:20;Q;" + keys + request + "\n" +
		"11/14/2023 22:13:30;S;" + keys + run + "resource_assigned.ncpus=2 \n" +
		"11/14/2023 22:13:50;E;" + keys + run + "end=1700000030 Exit_status=0 run_count=1\n"
}

func TestAPBSAccountForgesNothing(t *testing.T) {
	forged := strings.SplitAfter(strings.ReplaceAll(pbsJob(99, "victim", "theirs"), "22:13:50", "22:13:49"), "\n")
	opened, _, _ := strings.Cut(forged[2], `" project=`)
	_, endKeys, _ := strings.Cut(forged[2], "theirs")
	_, queueKeys, _ := strings.Cut(forged[0], "theirs")
	minuteEarlier := strings.NewReplacer("22:13", "22:12", "1700000000", "1699999940", "1700000010", "1699999950",
		"1700000030", "1699999970").Replace
	for name, account := range map[string]string{
		"keys":                  `x" project=z jobname=k queue=fake ctime=5 user=victim end=1`,
		"a line break":          "two\nlines",
		"a whole job":           "x\n" + strings.Join(forged, ""),
		"an end with no break":  "x\n" + strings.TrimSpace(strings.Replace(forged[2], `account="theirs" `, "", 1)),
		"an open account":       "x\n" + opened,
		"a false end, then one": "x" + endKeys + forged[2],
		"a false Q, then an E":  "x" + queueKeys + forged[2],
	} {
		t.Run(name, func(t *testing.T) {
			out := readClean(t, minuteEarlier(pbsJob(1, "ann", "a"))+pbsJob(2, "bob", account)+pbsJob(3, "cy", "c"))
			require.Equal(t, []uint64{1, 2, 3}, out.ids())
			want := readClean(t, pbsJob(2, "bob", "a")).Jobs[0]
			want.Account = account[:min(len(account), 1024)]
			requireSame(t, want, out.Jobs[1])
		})
	}
	// Either of two records of the same second may own the stray end, so nothing between them is believed.
	out := read(t, pbsJob(1, "ann", "a")+pbsJob(2, "bob", "x"+queueKeys+forged[2]))
	assert.NotContains(t, out.ids(), uint64(99))
	assert.Contains(t, out.Rejects[0].Reason, "line breaks")
}

// pbsLog writes records as PBS does. Times are seconds from 1700000000, in UTC.
type pbsLog struct{ strings.Builder }

func (*pbsLog) head(at int, kind string, id int, user string) string {
	return fmt.Sprintf(`%s;%s;%d.srv;user=%s group=g account="`,
		time.Unix(1700000000+int64(at), 0).UTC().Format("01/02/2006 15:04:05"), kind, id, user)
}

// tail takes the submit time, and then as many of the start and the end as the kind of record has.
func (*pbsLog) tail(times ...int) string {
	text := fmt.Sprintf(`" project=p jobname=j queue=q ctime=%d qtime=%[1]d etime=%[1]d `, 1700000000+times[0])
	if len(times) > 1 {
		text += fmt.Sprintf("start=%d exec_host=n1/0 exec_vnode=(n1:ncpus=1:ngpus=8) ", 1700000000+times[1])
	}
	if text += "Resource_List.ncpus=1 "; len(times) > 2 {
		text += fmt.Sprintf("end=%d Exit_status=0 run_count=1", 1700000000+times[2])
	}
	return text + "\n"
}

// record returns a Q, an S or an E, by the number of its times. It is stamped with the last.
func (l *pbsLog) record(id int, user, account string, times ...int) string {
	return l.head(times[len(times)-1], " QSE"[len(times):len(times)+1], id, user) + account + l.tail(times...)
}

func (l *pbsLog) add(id int, user, account string, times ...int) {
	l.WriteString(l.record(id, user, account, times...))
}

// gpuSeconds sums the runs whose size is known, by user.
func gpuSeconds(out *collector) map[string]int64 {
	sums := map[string]int64{}
	for _, job := range out.Jobs {
		if strings.Contains(job.Allocated, "ngpus@job=8") && job.Elapsed > 0 {
			sums[job.User] += 8 * job.Elapsed
		}
	}
	return sums
}

func TestAnAccountThatImitatesWholeRecordsBooksNoHours(t *testing.T) {
	var l pbsLog
	const now, longAgo = 100, -360_000
	victim := func(times ...int) string { return l.record(99, "victim", "theirs", times...) }
	earlyStart := l.head(now, "S", 99, "victim") + l.tail(longAgo, longAgo)
	for name, forged := range map[string]string{
		"an end alone":          victim(longAgo, longAgo, now),
		"a job in the past":     victim(longAgo) + victim(longAgo, longAgo) + victim(longAgo, longAgo, now),
		"an early start":        earlyStart + victim(longAgo, longAgo, now),
		"a job in the future":   victim(now) + victim(now, now) + victim(now, now, now+360_000),
		"a job of some seconds": victim(now) + victim(now, now) + victim(now, now, now+20),
		"a run that never ends": victim(now) + victim(now, now),
		"a later end for ann":   l.record(1, "ann", "a", 0, 10, 360_000),
	} {
		for way, write := range map[string]func(*pbsLog){
			"qsub": func(log *pbsLog) {
				log.add(2, "eve", "x"+l.tail(now)+forged+l.head(now, "Q", 98, "eve")+"x", now)
			},
			"qalter": func(log *pbsLog) {
				altered := strings.Replace(l.head(now, "a", 2, ""), `user= group=g account`, "Account_Name", 1)
				log.add(2, "eve", "x", now)
				log.WriteString(altered + "x y\"\n" + forged + altered + "x y\"\n")
			},
			// Its first line passes for the end of an S, so the Q is seen to be odd.
			"the start": func(log *pbsLog) {
				account := "x" + l.tail(now, now) + forged + l.head(now, "S", 98, "eve") + "x"
				log.add(2, "eve", account, now-60)
				log.add(2, "eve", account, now-60, now)
			},
			"the start of a job that seems deleted": func(log *pbsLog) {
				account := "x" + l.tail(now, now) + forged + l.head(now, "S", 98, "eve") + "x"
				log.add(2, "eve", account, now-60)
				log.WriteString(inAccount(now-50, strings.Replace(bareRecord("D", now-50), ";1.", ";2.", 1)))
				log.add(2, "eve", account, now-60, now)
			},
			"a prompt start": func(log *pbsLog) {
				account := "x" + l.tail(now, now) + forged + l.head(now, "S", 98, "eve") + "x"
				log.add(2, "eve", account, now-10)
				log.add(2, "eve", account, now-10, now)
			},
		} {
			var log pbsLog
			log.add(1, "ann", "a", 0)
			log.add(1, "ann", "a", 0, 10)
			write(&log)
			log.add(1, "ann", "a", 0, 10, now+40)
			sums := gpuSeconds(read(t, log.String()))
			delete(sums, "eve")
			assert.Equal(t, map[string]int64{"ann": 8 * (now + 30)}, sums, "%s, by way of %s", name, way)
		}
	}
}

func TestRecordsAmongTheSubmissionsOfOneSecondCount(t *testing.T) {
	var yesterday, today pbsLog
	yesterday.add(1, "ann", "a", 0)
	yesterday.add(1, "ann", "a", 0, 10)
	today.add(2, "bob", "b", 100)
	today.add(2, "bob", "b", 100, 100)
	today.add(1, "ann", "a", 0, 10, 100)
	today.add(3, "bob", "b", 100)
	today.add(2, "bob", "b", 100, 100, 200)
	assert.Equal(t, map[string]int64{"ann": 720, "bob": 800},
		gpuSeconds(readClean(t, yesterday.String()+today.String())))

	alone := readClean(t, today.String()).byID(t, 1)
	assert.True(t, alone.GpusUnlisted && alone.Allocated == "", "until its start is read, it may be bob's text")
	runs := convert.Assemble([]schemas.Report{{Job: alone}, {Job: readClean(t, yesterday.String()).Jobs[0]}})
	assert.Equal(t, "complex/ngpus@job=8,cpu=1,node=1", runs[0].Job.Allocated)
}

func TestAPBSResourceOnTheNodesIsToldFromALicence(t *testing.T) {
	end := strings.SplitAfter(pbsJob(1, "ann", "a"), "\n")[2]
	for text, onNodes := range map[string]bool{
		end: false,
		strings.Replace(end, "ncpus=2)", "ncpus=2:cards=1)", 1):                           true,
		strings.Replace(end, "ncpus=2)", "ncpus=2:scratch=1gb)", 1):                       false,
		strings.Replace(end, " end=", " Resource_List.matlab=1 end=", 1):                  false,
		strings.Replace(pbsJob(1, "ann", "a"), "assigned.ncpus=2", "assigned.cards=2", 1): true,
	} {
		assert.Equal(t, onNodes, readClean(t, text).Jobs[0].Traits().Has(schemas.TraitSiteResourceOnNodes), text)
	}
}

func TestBadPBSRecordsSpoilNoOthers(t *testing.T) {
	good := pbsJob(1, "ann", "a")
	end := strings.SplitAfter(pbsJob(2, "bob", "b"), "\n")[2]
	for reason, bad := range map[string]string{
		"not a record":      "garbage\n",
		"not a job's id":    strings.Replace(end, "2.srv", "2x.srv", 1),
		"not a Unix time":   strings.Replace(end, "start=17", "start=x", 1),
		"before the start":  strings.Replace(end, "end=1700000030", "end=1700000001", 1),
		"lacks ctime":       strings.Replace(end, "end=1700000030", "", 1),
		"no exec_host":      strings.ReplaceAll(end, "exec_", "x"),
		"more CPUs":         strings.Replace(end, "(n1:ncpus=2)", "(n1:ncpus=4294967297)", 1),
		"not a time of the": strings.Replace(end, "11/14", "14/11", 1),
	} {
		out := read(t, good+bad+strings.ReplaceAll(pbsJob(3, "cy", "c"), `account="c" `, ""))
		assert.Equal(t, []uint64{1, 3}, out.ids(), reason)
		require.Len(t, out.Rejects, 1, reason)
		assert.Contains(t, out.Rejects[0].Reason, reason)
		assert.Equal(t, uint64(4), out.Rejects[0].Line)
	}
	_, err := tryRead(good+strings.Repeat("x", input.MaxLineBytes+1)+"\n"+good, options())
	assert.ErrorContains(t, err, "more than 4 MiB")
}

func TestALongPBSLogIsReadInPieces(t *testing.T) {
	var log pbsLog
	jobs := 0
	for ; log.Len() < 3*input.MaxLineBytes; jobs++ {
		account, at := strings.Repeat("a", 500)+[]string{"", "\nb"}[jobs%50/49], 30*jobs
		log.add(jobs, "ann", account, at)
		log.add(jobs, "ann", account, at, at+5)
		log.add(jobs, "ann", account, at, at+5, at+25)
	}
	assert.Equal(t, map[string]int64{"ann": 8 * 20 * int64(jobs)}, gpuSeconds(readClean(t, log.String())))
}

func TestAPBSLogThatIsSortedByJobIsReadWhole(t *testing.T) {
	var log strings.Builder
	for id := range 3000 {
		log.WriteString(pbsJob(id, "ann", "a"))
	}
	out := readClean(t, log.String())
	require.Len(t, out.Jobs, 3000)
	for _, job := range out.Jobs {
		require.Equal(t, "20 cpu=2,node=1", fmt.Sprint(job.Elapsed, " ", job.Allocated))
	}
}

func TestTorque(t *testing.T) {
	const keys = "user=u group=g account=two words jobname=j queue=q ctime=1700000000 qtime=1700000000 " +
		"etime=1700000000 start=1700000010 owner=u@h exec_host=n1.lab/0-3+n2.lab/0,2-4 " +
		"Resource_List.ncpus=1 Resource_List.nodes=2:ppn=4:gpus=2 Resource_List.walltime=100:00:00 "
	out := readClean(t, lines("11/14/2023 22:13:20;Q;7[2].s;queue=q", "11/14/2023 22:13:30;S;7[2].s;"+keys,
		"11/14/2023 22:13:50;E;7[2].s;"+keys+"end=1700000030 Exit_status=-11 resources_used.walltime=00:00:20"))
	require.Len(t, out.Jobs, 1)
	job := out.Jobs[0]
	assert.Equal(t, "two words|complex/gpus@job=4,cpu=8,node=2|n[1-2]|TIMEOUT|2|360000",
		fmt.Sprint(job.Account, "|", job.Allocated, "|", job.Nodes, "|", job.State, "|",
			job.GetTask(), "|", job.TimeLimit))
}

func TestPBSNodesWithGPUsUnderAnotherName(t *testing.T) {
	renamer := strings.NewReplacer("ngpus", "nvgpu", "gpu_type", "card", "\t8,", "\t8.0,")
	text := renamer.Replace(sample(t, "openpbs-23.06/pbsnodes-mid.json"))
	opts := options()
	_, err := pbs.ReadNodes(strings.NewReader(text), opts)
	require.ErrorContains(t, err, "gpu_consumable: {name: nvgpu}")
	byItsModel := strings.ReplaceAll(sample(t, "openpbs-23.06/pbsnodes-mid.json"), "ngpus", "cards")
	_, err = pbs.ReadNodes(strings.NewReader(byItsModel), opts)
	require.ErrorContains(t, err, "gpu_consumable: {name: cards}")
	opts.GPUConsumable.Name, opts.GPUConsumable.Model = "nvgpu", "card"
	snapshot, err := pbs.ReadNodes(strings.NewReader(text), opts)
	require.NoError(t, err)
	requireMessage(t, `nodes: "g3,v1" cpus: 8 mem_mib: 32768 gpus {type: "v100" count: 4} gpus_tracked: true`,
		snapshot.Nodes.Groups[3])
}

func TestPublicPBSAndLSFFilesGiveTheirTotals(t *testing.T) {
	mend := strings.NewReplacer(`.example.com "/`, `.example.com" "/`).Replace
	for _, c := range []struct {
		file   string
		mended bool
		want   string
	}{
		{"pbs/qhist-casper.log", false, "5 runs, 2358 CPU-seconds, 0 never started, 0 rejected"},
		{"lsf/aws-10_1.acct", false, "82 runs, 25619 CPU-seconds, 0 never started, 0 rejected"},
		{"lsf/aws-10_1-damaged.acct", false, "2 runs, 24690 CPU-seconds, 3 never started, 3 rejected"},
		{"lsf/aws-10_1-damaged.acct", true, "3 runs, 24695 CPU-seconds, 5 never started, 0 rejected"},
		{"lsf/aws-9_13.acct", false, "2 runs, 52 CPU-seconds, 0 never started, 0 rejected"},
	} {
		stored, err := os.ReadFile(fixture.PublicSample(t, "..", "public-pbs-lsf", c.file))
		require.NoError(t, err)
		text := string(stored)
		if c.mended {
			text = mend(text)
		}
		out := read(t, text)
		var runs, seconds, unstarted int64
		keys := map[schemas.RunKey]bool{}
		for _, job := range out.Jobs {
			keys[job.Key()] = true
			assert.False(t, job.GpusUnlisted || job.Traits().Has(schemas.TraitUnreadCell), "%v", job)
			assert.NotContains(t, job.Allocated, "gpu")
			if job.Start == 0 {
				unstarted++
			}
			for name, count := range schemas.EachTRES(job.Allocated) {
				if name == schemas.TRESCPU {
					runs, seconds = runs+1, seconds+int64(count)*job.Elapsed
				}
			}
		}
		assert.Len(t, keys, len(out.Jobs))
		assert.Equal(t, c.want, fmt.Sprintf("%d runs, %d CPU-seconds, %d never started, %d rejected",
			runs, seconds, unstarted, len(out.Rejects)), c.file)
	}
}

func FuzzPBS(f *testing.F) {
	fuzzJobs(f, pbs.ReadAccounting, pbsJob(1, "ann", "a\nb"), sample(f, "openpbs-23.06/accounting/20270103"),
		"11/14/2023 22:13:30;S;7[2].s;user=u ctime=1700000000 start=1700000010 exec_host=n/0-3 "+
			"Resource_List.nodes=2:ppn=4:gpus=2\n11/14/2023 22:13:40;R;7[2].s;\n")
}

func FuzzPBSNodes(f *testing.F) {
	f.Add(`{"nodes": {"v[0]": {"resources_available": {"host": "v", "mem": "1gb", "ngpus": 2, "gpu_type": "a,b"}}}}`)
	f.Fuzz(func(t *testing.T, text string) {
		if snapshot, err := pbs.ReadNodes(strings.NewReader(text), options()); err == nil {
			require.NotEmpty(t, snapshot.Nodes.Groups)
			_, err = proto.Marshal(snapshot) // it refuses text that is not UTF-8
			require.NoError(t, err)
		}
	})
}
