package corrections

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"os/exec"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sluice-hpc/sluice/schemas"
)

var (
	historySeeds = flag.Int("seeds", 1, "how many random histories to play")
	historySteps = flag.Int("steps", 25, "the steps of each")
)

// TestRandomHistoriesEqualTheModel plays commands beside a live worker, and kills either at random moments.
func TestRandomHistoriesEqualTheModel(t *testing.T) {
	t.Parallel()
	for seed := range uint64(*historySeeds) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			p := &player{ledger: newLedger(t), random: rand.New(rand.NewPCG(seed, 13))}
			p.restartWorker()
			t.Cleanup(p.killWorker)
			for i := range *historySteps {
				what := p.play()
				p.pipeline.CatchUp()
				require.Equal(t, p.jobs(), p.ask(modelledColumns), "after step %d, %s", i, what)
			}
			assert.Equal(t, p.jobs(), p.rebuilt().ask(modelledColumns), "in a new database")
		})
	}
}

// player does the same things to a real ledger and to the model.
type player struct {
	*ledger
	model
	random *rand.Rand
	worker *exec.Cmd
}

func pick[T string | int | int64](p *player, choices ...T) T {
	return choices[p.random.IntN(len(choices))]
}

func (p *player) play() (what string) {
	switch roll := p.random.IntN(20); {
	case roll < 6:
		s := step{records: p.records(pending), replace: p.random.IntN(4) == 0}
		p.command(s, "import", "--cluster", "c", fmt.Sprint("--replace=", s.replace), p.file(sacctText(s.records)))
		return "an import"
	case roll < 9:
		s := step{records: p.records(ended)}
		p.pipeline.Publish("c", scraped(s.records)...)
		p.steps = append(p.steps, s)
		return "a scrape"
	case roll < 12:
		s := step{since: march.Unix() + pick[int64](p, 0, 20, 50)*24*3600, weight: pick(p, 0, 25, 50, 100)}
		args := []string{"--cluster", "c", "--since", time.Unix(s.since, 0).Format(time.RFC3339)}
		if s.weight > 0 {
			p.command(s, append([]string{"rates", "add", p.file(weights(s.weight))}, args...)...)
		} else if p.book().Cluster("c").LastSnapshotAt(s.since) != nil {
			p.command(s, append([]string{"rates", "remove"}, args...)...)
		}
		return "a change of rates"
	case roll < 17:
		if history := p.book().History(); len(history) > 0 {
			if number := history[p.random.IntN(len(history))].Number; !p.undone(number) {
				p.command(step{undoes: number}, "undo", fmt.Sprint(number))
			}
		}
		return "an undo"
	case roll < 19:
		p.merge()
		return "a merge"
	default:
		p.Must("replay")
		return "a replay"
	}
}

// command makes a change. Now and then it kills the command and the worker, at about the time that they are busy.
func (p *player) command(s step, args ...string) {
	known := len(p.book().History())
	killed := p.random.IntN(6) == 0
	if killed {
		p.t.Log("killing sluice", args[0])
		command := p.Command(args...)
		require.NoError(p.t, command.Start())
		for deadline := time.Now().Add(time.Minute); len(p.book().History()) == known; time.Sleep(time.Millisecond) {
			require.True(p.t, time.Now().Before(deadline), "sluice %v made no change", args)
		}
		time.Sleep(time.Duration(p.random.IntN(40)) * time.Millisecond)
		_ = command.Process.Kill() // it may have finished
		_ = command.Wait()
		p.restartWorker()
	} else {
		p.Must(args...)
	}
	s.number = p.book().History()[known].Number
	p.steps = append(p.steps, s)
	if killed && s.records != nil { // nobody knows how much of it was stored, so its user takes it back
		p.command(step{undoes: s.number}, "undo", fmt.Sprint(s.number))
		i := slices.IndexFunc(p.steps, func(other step) bool { return other.number == s.number })
		p.steps[i].records = p.stored(s)
	}
}

// stored returns an import's records if its one message reached the stream, and otherwise none.
func (p *player) stored(s step) []record {
	p.pipeline.CatchUp()
	if p.ask(fmt.Sprint("SELECT count() FROM reports WHERE change = ", s.number)) == "0" {
		return nil
	}
	return s.records
}

func (p *player) restartWorker() {
	p.killWorker()
	p.worker = p.Command("work")
	require.NoError(p.t, p.worker.Start())
}

func (p *player) killWorker() {
	if p.worker != nil {
		_ = p.worker.Process.Kill() // the end of the test may have done so
		_ = p.worker.Wait()
	}
}

// records returns reports of a few runs, some of them twice, from a stage on.
func (p *player) records(least stage) (records []record) {
	for range 1 + p.random.IntN(20) {
		r := record{
			id: 1 + p.random.IntN(25), stage: max(least, min(stage(p.random.IntN(5)), ended)),
			user: pick(p, "ada", "ada", "bob", ""), account: pick(p, "lab", "chem", "bio", ""),
			partition: pick(p, "gpu", "gpu", ""),
		}
		if r.stage != pending {
			r.gpus, r.billing = pick(p, 1, 2), pick(p, 200, 400)
			r.start, r.length = pick[int64](p, 0, 60), pick[int64](p, 60, 120, 86400)
		}
		records = append(records, r)
	}
	return records
}

func (r record) allocation() string {
	if r.stage == pending {
		return ""
	}
	return fmt.Sprintf("billing=%d,cpu=1,gres/gpu=%d,gres/gpu:t4=%[2]d", r.billing, r.gpus)
}

func sacctText(records []record) string {
	text := "JobID|User|Account|Partition|State|Submit|Start|End|ElapsedRaw|NodeList|AllocTRES\n"
	for _, r := range records {
		start, end := "Unknown", "Unknown"
		if r.stage != pending {
			start = fmt.Sprint(r.submit() + r.start)
		}
		if r.stage == ended {
			end = fmt.Sprint(r.submit() + r.start + r.length)
		}
		text += fmt.Sprintf("%d|%s|%s|%s|%s|%d|%s|%s|%d|n1|%s\n",
			r.id, r.user, r.account, r.partition, states[r.stage], r.submit(), start, end, r.length, r.allocation())
	}
	return text
}

func scraped(records []record) (jobs []*schemas.Job) {
	for _, r := range records {
		start := r.submit() + r.start
		jobs = append(jobs, &schemas.Job{
			JobId: uint64(r.id), User: r.user, Account: r.account, Partition: r.partition, State: states[r.stage],
			Submit: r.submit(), Start: start, End: start + r.length, Elapsed: r.length, Nodes: "n1",
			Allocated: r.allocation(), ScrapedMs: time.Now().UnixMilli(),
		})
	}
	return jobs
}
