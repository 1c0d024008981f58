package lsf

import (
	"errors"
	"math"
	"strings"

	"github.com/sluice-hpc/sluice/sources/input"
)

// record is a JOB_FINISH event. Times are Unix seconds, and its strings alias the line.
type record struct {
	id, index, processors     int64
	submit, begin, start, end int64
	// resized and requeued are when that last happened. A job that was never resized has its start, or 0.
	resized, requeued          int64
	user, queue, project, name string
	workDir, command           string
	// hosts has one entry for each stretch of slots on the same host.
	hosts                        []string
	slots                        int64
	status, exitStatus, exitInfo int64
	userTime, systemTime         float64
	// runLimit and runTime are seconds, and at most 0 if not known.
	runLimit, runTime  int64
	request, effective string
	hasGPUUsage        bool
	// whole says that the record reaches the last field of its version that figures rest on.
	whole bool
	// misread says that some later field was not what the format has there, so the rest is not known.
	misread bool
}

// parse reads the fields after the event's type. Each version adds fields at the end, so those after the ones that
// identify the run may be missing.
func (r *record) parse(text string) error {
	*r = record{hosts: r.hosts[:0]}
	f := fields{rest: text}
	version := f.raw("version")
	if r.parseRun(&f); f.fault != nil {
		return f.fault
	}
	f.skip("nnssssns") // maxRMem to additionalInfo
	r.exitInfo = f.number("exitInfo")
	f.skip("snssssnssns") // warningAction to resizeNotifyCmd
	r.resized = f.number("lastResizeTime")
	f.skip("ss") // rsvId, jobDescription
	f.skipGroups("submitEXT", "?s")
	major, _, _ := strings.Cut(version, ".")
	number, _ := input.Digits(major)
	r.whole = number < 9 && f.fault == nil
	r.parseVersion9(&f)
	r.whole = r.whole || number == 9 && f.fault == nil
	r.parseVersion10(&f)
	r.whole = r.whole || f.fault == nil
	r.misread = f.fault != nil && !errors.Is(f.fault, errNoMoreFields)
	return nil
}

func (r *record) parseRun(f *fields) {
	r.end, r.id = f.number("eventTime"), f.number("jobId")
	f.skip("nn") // userId, options
	r.processors, r.submit, r.begin = f.number("numProcessors"), f.number("submitTime"), f.number("beginTime")
	f.skip("n") // termTime
	r.start, r.user, r.queue, r.request = f.number("startTime"), f.text("userName"), f.text("queue"), f.raw("resReq")
	f.skip("sss") // dependCond, preExecCmd, fromHost
	r.workDir = f.text("cwd")
	f.skip("ssss") // inFile, outFile, errFile, jobFile
	f.skipGroups("numAskedHosts", "s")
	f.each("numExHosts", func() { r.addHost(f.raw("execHost")) })
	r.status = f.number("jStatus")
	f.skip("n") // hostFactor
	r.name, r.command = f.text("jobName"), f.text("command")
	r.userTime, r.systemTime = f.float("ru_utime"), f.float("ru_stime")
	f.skip("nnnnnnnnnnnnnnnnns") // the rest of rusage, mailUser
	r.project, r.exitStatus = f.text("projectName"), f.number("exitStatus")
	f.skip("nss") // maxNumProcessors, loginShell, timeEvent
	r.index = f.number("idx")
}

// addHost counts an entry of execHosts: host, 16*host, or host@cluster for a job that was forwarded.
func (r *record) addHost(entry string) {
	slots := int64(1)
	if times, host, found := strings.Cut(entry, "*"); found {
		if n, ok := input.Digits(times); ok {
			slots, entry = min(n, math.MaxInt32+1), host // one more than any job has
		}
	}
	if r.slots += slots; len(r.hosts) == 0 || r.hosts[len(r.hosts)-1] != entry {
		r.hosts = append(r.hosts, entry)
	}
}

func (r *record) parseVersion9(f *fields) {
	f.each("numHostRusage", func() {
		f.skip("?nnnn")
		f.skipGroups("a host's further usage", "??")
	})
	r.runLimit = f.number("runLimit")
	f.skip("nn") // options3, avgMem
	r.effective = f.raw("effectiveResReq")
	f.skip("snsnnsnns") // srcCluster to outdir
	r.runTime = f.number("runTime")
	f.skip("s") // subcwd
}

func (r *record) parseVersion10(f *fields) {
	f.skipGroups("numNetworks", "??")
	f.skip("snnnnn") // affinity, and the energy
	f.skipGroups("numAllocSlots", "s")
	f.skip("n") // ineligiblePendTime
	f.skipGroups("indexRangeCnt", "nnn")
	r.requeued = f.number("requeueTime")
	r.hasGPUUsage = f.number("numGPURusages") > 0
}
