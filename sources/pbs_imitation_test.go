package sources_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sluice-hpc/sluice/pipeline/convert"
	"github.com/sluice-hpc/sluice/pipeline/rates"
	"github.com/sluice-hpc/sluice/schemas"
)

// The records below are those of job 1, which has 8 GPUs from second 10 unless they say otherwise.
const runStart, runEnd = 10, 36_010

// ofRun returns a record that describes the job. If the kind has a walltime, it is measured seconds.
func ofRun(kind string, at, gpus, measured int) string {
	return ofRunFrom(runStart, kind, at, gpus, measured)
}

// ofRunFrom is for a run with another start. Each number of GPUs is on a host of its own.
func ofRunFrom(start int, kind string, at, gpus, measured int) string {
	var l pbsLog
	times := []int{0, start}
	if kind == "E" || kind == "R" {
		times = append(times, at)
	}
	text := strings.TrimSpace(l.head(at, kind, 1, "eve") + "a" + l.tail(times...))
	if strings.Contains("ERue", kind) {
		text += fmt.Sprint(" resources_used.walltime=00:00:", measured)
	}
	text = strings.Replace(text, "exec_host=n1", fmt.Sprint("exec_host=n", gpus), 1)
	return strings.Replace(text, "ngpus=8", fmt.Sprint("ngpus=", gpus), 1) + "\n"
}

func bareRecord(kind string, at int) string {
	text, _, _ := strings.Cut(new(pbsLog).head(at, kind, 1, ""), "user=")
	return text + "\n"
}

// inAccount returns a submission whose account holds some records. The same bytes are two submissions of one second
// with true records between them.
func inAccount(at int, records ...string) string {
	var l pbsLog
	return l.record(2*at, "eve", "x"+l.tail(at)+strings.Join(records, "")+l.head(at, "Q", 2*at+1, "eve")+"x", at)
}

// ledgerOf imports some files one by one, as a worker does: a row stays until one of the same run replaces it.
// It returns job 1's GPU-seconds, and whether they leave out a run that is noted as unproven.
func ledgerOf(t *testing.T, files []string) (gpuSeconds float64, unproven bool) {
	converter, rows := convert.New(rates.NewBook()), map[schemas.RunKey]schemas.Run{}
	var reports []schemas.Report
	for _, file := range files {
		for _, job := range read(t, file).Jobs {
			if job.JobId != 1 {
				continue
			}
			envelope := schemas.Envelope{Sequence: uint64(len(reports) + 1), FormatVersion: schemas.FormatVersion}
			reports = append(reports, schemas.Report{Job: job, Envelope: envelope})
			row := converter.Row(&reports[len(reports)-1])
			if !job.IsStateChange() && row.Version.Compare(rows[row.Key].Version) >= 0 {
				rows[row.Key] = row
			}
		}
		if !slices.ContainsFunc(reports, func(r schemas.Report) bool { return r.Job.IsLoose() }) {
			continue
		}
		for _, ofJob := range convert.ByJob(slices.Clone(reports)) {
			converter.AssembledRows(ofJob, func(_ schemas.Envelope, row *schemas.Run) {
				if row.Version.Compare(rows[row.Key].Version) >= 0 {
					rows[row.Key] = *row
				}
			})
		}
	}
	for _, row := range rows {
		if row.GPUs == nil {
			unproven = true
			assert.NotZero(t, row.Notes&schemas.NoteRecordUnproven)
		} else if seconds := *row.GPUs * float64(row.Elapsed()); seconds > 0 {
			gpuSeconds += seconds
			assert.Equal(t, "eve a", row.Job.User+" "+row.Job.Account)
		}
	}
	return gpuSeconds, unproven
}

// eachWayToImport visits the parts of a log as one file, and as two or three files in every order.
func eachWayToImport(a, b, c string, visit func(way string, files []string)) {
	for way, files := range map[string][]string{
		"abc": {a + b + c}, "ab c": {a + b, c}, "c ab": {c, a + b}, "a bc": {a, b + c}, "bc a": {b + c, a},
		"a b c": {a, b, c}, "a c b": {a, c, b}, "b a c": {b, a, c}, "b c a": {b, c, a}, "c a b": {c, a, b},
		"c b a": {c, b, a}, "a b c abc": {a, b, c, a + b + c},
	} {
		visit(way, files)
	}
}

var trueStart = new(pbsLog).record(1, "eve", "a", 0) + ofRun("S", runStart, 8, 0)

func imitations() map[string]string {
	const now, late = 100, runEnd - 20
	release := func(at, from, to int) string { return ofRun("u", at, from, at-runStart) + ofRun("c", at, to, 0) }
	restart := ofRunFrom(now, "S", now, 1, 0)
	hers := strings.NewReplacer("eve", "ann", `"a"`, `"hers"`).Replace
	return map[string]string{
		"an end":                   inAccount(now, hers(ofRun("E", now, 8, 90))),
		"a requeue":                inAccount(now, hers(ofRun("R", now, 8, 90))),
		"a bare requeue":           inAccount(now, bareRecord("R", now)),
		"a requeue and a deletion": inAccount(now, ofRun("R", now, 8, 90), bareRecord("D", now)),
		"a requeue and a start":    inAccount(now, ofRun("R", now, 8, 90), restart),
		"a new start":              inAccount(now, restart),
		"a suspension":             inAccount(now, bareRecord("z", now)),
		"a long suspension":        inAccount(now, bareRecord("z", now)) + inAccount(late, bareRecord("r", late)),
		"a suspension, a requeue":  inAccount(now, bareRecord("z", now)) + inAccount(late, ofRun("R", late, 8, 90)),
		"a suspension, an end":     inAccount(now, bareRecord("z", now)) + inAccount(late, ofRun("E", late, 8, 90)),
		"a release":                inAccount(now, release(now, 8, 1)),
		"a release at once":        inAccount(15, release(15, 8, 1)),
		"a release and its end":    inAccount(now, release(now, 8, 1), ofRun("e", now, 1, 0)),
		"a release and back":       inAccount(now, release(now, 8, 1)) + inAccount(late, release(late, 1, 8)),
		"a new phase":              inAccount(now, ofRun("c", now, 1, 0)),
		"a pruning":                inAccount(12, ofRun("s", 12, 1, 0)),
		"a pruning and an end":     inAccount(12, ofRun("s", 12, 1, 0)) + inAccount(now, ofRun("E", now, 1, 90)),
		"a second start":           inAccount(12, ofRun("S", 12, 1, 0)),
	}
}

func TestAnAccountCannotShortenOrMoveARun(t *testing.T) {
	const length = runEnd - runStart
	for name, imitated := range imitations() {
		eachWayToImport(trueStart, imitated, ofRun("E", runEnd, 8, length-2), func(way string, files []string) {
			seconds, unproven := ledgerOf(t, files)
			assert.InDelta(t, 8*length, seconds, 8*2, "%s, imported as %s", name, way)
			assert.False(t, unproven, "%s, imported as %s", name, way)
		})
	}
}

func TestAnImitationBesideADoubtfulEndGivesTheTruthOrNothing(t *testing.T) {
	const length = runEnd - runStart
	trueEnd := inAccount(runEnd, ofRun("E", runEnd, 8, length-2))
	for name, imitated := range imitations() {
		eachWayToImport(trueStart, imitated, trueEnd, func(way string, files []string) {
			if seconds, unproven := ledgerOf(t, files); unproven {
				assert.LessOrEqual(t, seconds, 8.0*5, "%s, imported as %s: only time before it counts", name, way)
			} else {
				assert.InDelta(t, 8*length, seconds, 8*2, "%s, imported as %s", name, way)
			}
		})
	}
}

func TestAnAccountCannotLengthenARunThatHasEnded(t *testing.T) {
	const later = 2 * runEnd
	for _, kind := range []string{"E", "R", "u"} {
		imitated := inAccount(later, ofRun(kind, later, 8, later-runStart))
		eachWayToImport(trueStart, ofRun("E", runEnd, 8, runEnd-runStart), imitated, func(way string, files []string) {
			seconds, _ := ledgerOf(t, files)
			assert.InDelta(t, 8*(runEnd-runStart), seconds, 0, "%s, imported as %s", kind, way)
		})
	}
}

func TestImitationsBesideOtherRecords(t *testing.T) {
	const length = runEnd - runStart
	end, late := ofRun("E", runEnd, 8, length), runEnd-20
	for name, c := range map[string]struct {
		middle, end string
		want        float64
	}{
		"a bare requeue just before the end": {inAccount(late, bareRecord("R", late)), end, 8 * length},
		"a larger run that is requeued just before the end": {
			inAccount(100, ofRunFrom(100, "S", 100, 64, 0)) + inAccount(late, bareRecord("R", late)), end,
			8 * length,
		},
		"a submission of the same id, before a true suspension": {
			inAccount(100, new(pbsLog).record(1, "eve", "a", 100)) + bareRecord("z", 1000) + bareRecord("r", 2000),
			ofRun("E", runEnd, 8, length-1000), 8 * (length - 1000),
		},
	} {
		eachWayToImport(trueStart, c.middle, c.end, func(way string, files []string) {
			seconds, unproven := ledgerOf(t, files)
			assert.InDelta(t, c.want, seconds, 0, "%s, imported as %s", name, way)
			assert.False(t, unproven, "%s, imported as %s", name, way)
		})
	}
	grown := inAccount(12, ofRun("s", 12, 64, 0)) + inAccount(1010, ofRun("u", 1010, 64, 1000))
	seconds, unproven := ledgerOf(t, []string{trueStart + grown + ofRun("R", 2010, 8, 2000)})
	assert.InDelta(t, 8*1000, seconds, 0, "a phase that is larger than its run's start adds nothing")
	assert.True(t, unproven)
}

func TestAnImitatedStartGivesWayToTheTrueOneOfTheSameSecond(t *testing.T) {
	seconds, unproven := ledgerOf(t, []string{new(pbsLog).record(1, "eve", "a", 0) +
		inAccount(runStart, ofRun("S", runStart, 1, 0)) + ofRun("S", runStart, 8, 0) + ofRun("E", 110, 8, 100)})
	assert.InDelta(t, 800, seconds, 0)
	assert.False(t, unproven)
}

// A true log can have the very bytes of these forgeries, so a reader that refused them would lose true runs.
func TestForgeriesThatAreBelievedAreTrueLogsToo(t *testing.T) {
	var l pbsLog
	submission := func(id, at int) string { return l.record(id, "eve", "x", at) }
	start, end := ofRun("S", runStart, 8, 0), ofRun("E", runEnd, 8, runEnd-runStart)
	ownEnd := func(id int, account string) string { return l.record(id, "eve", account, 0, runEnd, runEnd) }
	withResource := func(id, at int, value string) string {
		return strings.TrimSuffix(submission(id, at), "\n") + `Resource_List.site='` + value + "' \n"
	}
	// PBS puts single quotes round a value that has a double one.
	afterValue, upToValue := "' \n", strings.TrimSuffix(withResource(3, runEnd, ""), "' \n")
	for name, c := range map[string]struct{ forged, honest string }{
		"a start and an end in two accounts": {
			inAccount(runStart, start) + inAccount(runEnd, end),
			submission(2*runStart, runStart) + start + submission(2*runStart+1, runStart) +
				submission(2*runEnd, runEnd) + end + submission(2*runEnd+1, runEnd),
		},
		"the account of an end that is read alone": {
			ownEnd(2, "x"+l.tail(0, runEnd, runEnd)+end+l.head(runEnd, "E", 3, "eve")+"x"),
			ownEnd(2, "x") + end + ownEnd(3, "x"),
		},
		"a string resource": {
			withResource(2, 0, `a "b"`+afterValue+start+end+upToValue+`a "b"`),
			withResource(2, 0, `a "b"`) + start + end + withResource(3, runEnd, `a "b"`),
		},
	} {
		require.Equal(t, c.honest, c.forged, name)
		seconds, _ := ledgerOf(t, []string{c.honest})
		assert.InDelta(t, 8*(runEnd-runStart), seconds, 0, name)
	}
}
