package sources_test

import (
	"cmp"
	"flag"
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
)

var pbsLives = flag.Int("pbs-lives", 300, "how many random PBS jobs each test of imitations tries")

// step is the records that PBS writes for one event of job 1.
type step struct {
	at         int
	name, text string
}

// life is the log of a job that is pruned, suspended, shrunk and requeued at random. Its events are 1,000 seconds
// apart, and a third of them lie among submissions.
type life struct {
	steps      []step
	starts     []int
	gpuSeconds int
}

func randomLife(random *rand.Rand) (l life) {
	// inPhase and inRun are the seconds that the node has measured.
	var at, start, first, size, inPhase, inRun int
	add := func(when int, name, text string) {
		if random.IntN(3) == 0 {
			name, text = "("+name+")", inAccount(when, text)
		}
		l.steps = append(l.steps, step{when, name, text})
	}
	record := func(kind string, gpus, measured int) string { return ofRunFrom(start, kind, at, gpus, measured) }
	begin := func(when int) {
		at, start, first, size, inPhase, inRun, l.starts = when, when, 8, 8, 0, 0, append(l.starts, when)
		add(at, "S", record("S", size, 0))
	}
	run := func() { at, inPhase, inRun, l.gpuSeconds = at+1000, inPhase+1000, inRun+1000, l.gpuSeconds+size*1000 }
	if begin(runStart); random.IntN(6) == 0 {
		first, size = 6, 6
		add(at+2, "s", ofRun("s", at+2, size, 0))
	}
	for range random.IntN(3) {
		switch run(); random.IntN(3) {
		case 0:
			add(at, "z", bareRecord("z", at))
			at += 1000
			add(at, "r", bareRecord("r", at))
		case 1:
			add(at, "uc", record("u", size, inPhase)+record("c", size-1, 0))
			size, inPhase = size-1, 0
		case 2:
			add(at, "R", record("R", size, inRun))
			begin(at + 1000)
		}
	}
	run()
	end := record("E", first, inPhase)
	if size != first {
		end = record("e", size, inPhase) + end
	}
	add(at, "E", end)
	return l
}

// imitate adds a false record about the job's latest run, some seconds after one of its events.
func (l *life) imitate(random *rand.Rand, delay int) {
	at := 1000*random.IntN(l.steps[len(l.steps)-1].at/1000) + runStart + delay
	later, _ := slices.BinarySearch(l.starts, at)
	start := l.starts[later-1]
	gpus, measured := []int{1, 8, 64}[random.IntN(3)], []int{0, at - start}[random.IntN(2)]
	kinds := []string{"z", "r", "D", "bare R", "uc", "S", "Q", "R", "E", "u", "c", "e", "s"}
	kind := kinds[random.IntN(len(kinds))]
	var text string
	switch kind {
	case "z", "r", "D", "bare R":
		text = bareRecord(kind[len(kind)-1:], at)
	case "uc":
		text = ofRunFrom(start, "u", at, gpus, measured) + ofRunFrom(start, "c", at, 1, 0)
	case "S":
		text = ofRunFrom(at, kind, at, gpus, 0)
	case "Q":
		text = new(pbsLog).record(1, "eve", "a", at)
	default:
		text = ofRunFrom(start, kind, at, gpus, measured)
	}
	name := fmt.Sprintf("[false %s at %d: %d GPUs, %d s]", kind, at, gpus, measured)
	l.steps = append(l.steps, step{at, name, inAccount(at, text)})
	slices.SortStableFunc(l.steps, func(a, b step) int { return cmp.Compare(a.at, b.at) })
}

// files cuts the log before each step with some probability, and shuffles the parts. The story is for a failure.
func (l *life) files(random *rand.Rand, cutOdds float64) (files []string, story string) {
	parts := []string{new(pbsLog).record(1, "eve", "a", 0)}
	for _, step := range l.steps {
		if random.Float64() < cutOdds {
			parts, story = append(parts, ""), story+"| "
		}
		parts[len(parts)-1] += step.text
		story += step.name + " "
	}
	order := random.Perm(len(parts))
	for _, i := range order {
		files = append(files, parts[i])
	}
	return files, fmt.Sprint(story, "in the order ", order)
}

func TestTrueRecordsAmongSubmissionsKeepTheirFigures(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for range *pbsLives {
		l := randomLife(random)
		files, story := l.files(random, []float64{0, 0.4}[random.IntN(2)])
		seconds, unproven := ledgerOf(t, files)
		isDoubtfulResize := func(s step) bool { return s.name == "(s)" || s.name == "(uc)" }
		if unproven && len(files) > 1 && slices.ContainsFunc(l.steps, isDoubtfulResize) {
			require.Less(t, seconds, float64(l.gpuSeconds), story)
			whole, _ := l.files(random, 0)
			seconds, unproven = ledgerOf(t, append(files, whole...))
		}
		require.False(t, unproven, story)
		require.InDelta(t, l.gpuSeconds, seconds, 0, story)
	}
}

func TestImitationsAmongTrueRecordsGiveTheTruthOrAnUnprovenRun(t *testing.T) {
	random := rand.New(rand.NewPCG(3, 4))
	for range 3 * *pbsLives {
		l := randomLife(random)
		for i := range 1 + random.IntN(2) {
			l.imitate(random, []int{5, 300, 500, 980}[random.IntN(4)]+i)
		}
		files, story := l.files(random, []float64{0, 0.4}[random.IntN(2)])
		if seconds, unproven := ledgerOf(t, files); unproven {
			require.LessOrEqual(t, seconds, float64(l.gpuSeconds+8*60), story)
		} else {
			require.InDelta(t, l.gpuSeconds, seconds, 8*60, story)
		}
	}
}
