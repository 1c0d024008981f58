package simulate

import (
	"container/heap"
	"iter"
	"math"
	"math/rand/v2"
	"slices"
)

// Runs yields the history as it stands at To, in constant memory. It reuses the
// Run between steps: copy it to keep it.
func (c *Cluster) Runs() iter.Seq[*Run] {
	if c.Shuffle {
		return c.shuffled
	}
	return c.inOrder
}

func (c *Cluster) inOrder(yield func(*Run) bool) {
	g := c.newGenerator()
	for g.made < c.Jobs && yield(g.next()) {
	}
}

// shuffled starts generators at many points of the history, and draws from them at random.
func (c *Cluster) shuffled(yield func(*Run) bool) {
	const stretches = 512
	length := c.Jobs/stretches + 1
	var sources []*generator
	for g := c.newGenerator(); g.made < c.Jobs; g.next() {
		if g.made%length == 0 {
			sources = append(sources, g.clone())
		}
	}
	random := rand.New(c.source("shuffle"))
	for len(sources) > 0 {
		i := random.IntN(len(sources))
		g := sources[i]
		if !yield(g.next()) {
			return
		}
		if g.made%length == 0 || g.made == c.Jobs {
			sources = slices.Delete(sources, i, i+1)
		}
	}
}

// freeSlot is when a slot next becomes free.
type freeSlot struct {
	at   int64
	slot int
}

// freeSlots is a heap, the earliest first, whose size never changes.
type freeSlots []freeSlot

func (v freeSlots) Len() int           { return len(v) }
func (v freeSlots) Less(i, j int) bool { return v[i].at < v[j].at }
func (v freeSlots) Swap(i, j int)      { v[i], v[j] = v[j], v[i] }
func (v freeSlots) Push(any)           { panic("slots are never added") }
func (v freeSlots) Pop() any           { panic("slots are never removed") }

// generator makes runs in order of submission.
type generator struct {
	*Cluster
	pcg    *rand.PCG
	random *rand.Rand
	free   []freeSlots
	// booked is the time given to each queue so far, in units of its mean run for each of its slots.
	booked []float64
	made   int
	lastID uint64

	// job is the submission whose runs are being made.
	job       Run
	queue     int
	tasksLeft int
	// usual is the job's typical duration, in seconds.
	usual float64
	// requeueAt is the end of the last run, if the job is to run again.
	requeueAt int64
	run       Run
}

func (c *Cluster) newGenerator() *generator {
	g := &generator{Cluster: c, pcg: c.source("runs"), booked: make([]float64, len(c.queues)), lastID: 1_000_000}
	g.random = rand.New(g.pcg)
	for _, s := range c.queues {
		free := make(freeSlots, len(s.slots))
		for i := range free {
			free[i].slot = i
		}
		g.free = append(g.free, free)
	}
	return g
}

func (g *generator) clone() *generator {
	copied := *g
	copied.pcg = new(*g.pcg)
	copied.random = rand.New(copied.pcg)
	copied.booked = slices.Clone(g.booked)
	copied.free = nil
	for _, free := range g.free {
		copied.free = append(copied.free, slices.Clone(free))
	}
	return &copied
}

func (g *generator) chance(p float64) bool { return g.random.Float64() < p }

// spread returns a log-normal factor whose mean is 1.
func (g *generator) spread(sigma float64) float64 {
	return math.Exp(sigma*g.random.NormFloat64() - sigma*sigma/2)
}

func (g *generator) newID() uint64 {
	const maxJobID = 67_043_328 // Slurm's default
	g.lastID = g.lastID%maxJobID + 1
	return g.lastID
}

// arrival returns the time of the next submission. The rate follows the time of
// day and a slower cycle, and never falls to nothing.
func (g *generator) arrival() int64 {
	const day, cycle = 86400 / (2 * math.Pi), 23 * 86400 / (2 * math.Pi)
	warp := func(t float64) float64 { return t + 0.45*day*math.Sin(t/day) + 0.1*cycle*math.Sin(t/cycle) }
	period := g.seconds()
	even := (float64(g.made) + g.random.Float64()) / float64(g.Jobs) * period
	return min(g.From.Unix()+int64(warp(even)/warp(period)*period), g.To.Unix()-1)
}

func (g *generator) next() *Run {
	r := &g.run
	if g.requeueAt != 0 {
		r.Requeued, r.Submit, r.Eligible = true, g.requeueAt, min(g.requeueAt+g.delay(0.01), g.To.Unix()-1)
		g.requeueAt = 0
	} else {
		g.nextTask()
	}
	g.schedule(r)
	g.made++
	*r = r.At(g.To.Unix())
	return r
}

func (g *generator) nextTask() {
	if g.tasksLeft == 0 {
		g.submit()
	} else {
		g.job.Task++
		if g.ArrayTasks > 0 {
			// No single queue could take such an array, so its tasks become eligible one by one, in any queue.
			g.job.Eligible = g.arrival()
			g.request()
		}
	}
	g.tasksLeft--
	g.run = g.job
	if g.tasksLeft > 0 { // the last task inherits the array's id
		g.run.JobID = g.newID()
	}
}

func (g *generator) submit() {
	rank := g.random.Float64()
	who := g.byActivity[int(rank*rank*rank*float64(len(g.users)))]
	u := &g.users[who]
	habit := g.random.Float64()
	g.job = Run{
		JobID: g.newID(), User: u.login, Group: u.group, WorkDir: pick(g.random, u.workDirs), QOS: "normal",
		Name:     g.names[(who*37+int(habit*habit*60))%len(g.names)],
		Priority: uint32(20000 + 80000*rank*g.random.Float64()),
		Submit:   g.arrival(),
		owner:    u,
	}
	if g.chance(0.05) {
		g.job.QOS = "high"
		g.job.Priority += 10000
	}
	g.request()
	g.job.Eligible = g.job.Submit
	if g.chance(0.06) {
		g.job.Eligible = min(g.job.Submit+g.delay(0.3), g.To.Unix()-1)
	}
	g.tasksLeft = 1
	// An array stands for the arrivals of at most four hours, so that no day is empty.
	largest := min(len(g.queues[g.queue].slots)*2, int(4*3600*float64(g.Jobs)/g.seconds()), 500)
	switch {
	case g.ArrayTasks > 0:
		g.job.ArrayID, g.tasksLeft = g.job.JobID, g.ArrayTasks
	case largest >= 4 && g.chance(min(0.08, 1.5/float64(largest))):
		g.job.ArrayID, g.tasksLeft = g.job.JobID, 2+g.random.IntN(largest-1)
	}
}

// request chooses a queue and what to ask of it.
func (g *generator) request() {
	g.queue = pick(g.random, g.queueDraw)
	// Taking the less booked of two queues makes up for arrays, which crowd into a few queues.
	if other := pick(g.random, g.queueDraw); g.booked[other] < g.booked[g.queue] {
		g.queue = other
	}
	s, j := &g.queues[g.queue], &g.job
	l := &s.slots[0]
	p := l.pool
	g.usual = s.meanSeconds * g.spread(0.9)
	cpus, mem := p.cpus/l.parts, p.memMiB/l.parts
	j.Partition, j.NodeCount, j.Account = p.partition, l.nodes, j.owner.cpuAccount
	j.GPUs, j.GPUType, j.GPUModel, j.RGU = 0, "", "", 0
	j.CPUs = max(1, cpus*(1+g.random.IntN(4))/4)
	j.MemMiB = mem * (1 + g.random.IntN(6)) / 8 / 1024 * 1024
	if p.gpu != nil {
		j.GPUs = p.gpu.perNode / l.parts
		if j.GPUs > 1 && l.nodes == 1 && g.chance(0.15) {
			// The run takes the CPUs or the memory that go with twice its GPUs.
			j.GPUs /= 2
			if g.chance(0.6) {
				j.CPUs = cpus
			} else {
				j.MemMiB = mem
			}
		}
		j.GPUs *= l.nodes
		j.Account, j.GPUModel, j.RGU = j.owner.gpuAccount, p.gpu.model, float64(j.GPUs)*p.gpu.rgu
		if !s.untyped {
			j.GPUType = p.gpu.label
		}
	}
	j.CPUs *= l.nodes
	j.MemMiB *= l.nodes
}

// delay returns a random time whose mean is a share of the mean run.
func (g *generator) delay(share float64) int64 {
	return int64(g.random.ExpFloat64() * share * g.queues[g.queue].meanSeconds)
}

// timeLimits are the limits that users ask for, in seconds.
var timeLimits = []int64{600, 1800, 3600, 3 * 3600, 6 * 3600, 12 * 3600, 86400, 2 * 86400, 3 * 86400, 7 * 86400}

// schedule gives the run its slot, times, outcome and price.
func (g *generator) schedule(r *Run) {
	free := &g.free[g.queue]
	first := &(*free)[0]
	ready := r.Eligible + g.delay(0.01)
	r.slot = &g.queues[g.queue].slots[first.slot]
	r.Nodes, r.Start = r.slot.hostlist, max(ready, first.at)
	r.Backfilled = g.chance(0.3)
	switch {
	case first.at > ready && r.Backfilled:
		r.Reason = "Priority"
	case first.at > ready:
		r.Reason = "Resources"
	case r.Requeued:
		r.Reason = "BeginTime"
	case r.Eligible > r.Submit:
		r.Reason = "Dependency"
	default:
		r.Reason = "None"
	}
	g.decideOutcome(r)
	r.End = r.Start + r.Elapsed
	g.booked[g.queue] += float64(r.Elapsed) / g.queues[g.queue].meanSeconds / float64(len(*free))

	billing, gpuWeight := g.EraAt(min(r.Start, g.To.Unix())).bill(r)
	if !r.Requeued {
		r.Billing = billing
	}
	if r.GPUs > 0 {
		r.BilledRGU = float64(r.Billing) / gpuWeight * r.slot.pool.gpu.rgu
	}
	if r.Elapsed == 0 {
		r.Start, r.Backfilled = 0, false
		return
	}
	first.at = r.End
	heap.Fix(free, 0)
}

func (g *generator) decideOutcome(r *Run) {
	longest := len(timeLimits) - 1
	r.Elapsed = min(1+int64(g.usual*g.spread(0.4)), timeLimits[longest])
	fits, _ := slices.BinarySearch(timeLimits, r.Elapsed)
	r.TimeLimit = timeLimits[min(fits+g.random.IntN(3), longest)]
	r.State, r.ExitCode, r.Signal = "COMPLETED", 0, 0
	cutShort := func(state string, share float64) {
		r.State, r.Elapsed = state, 1+int64(float64(r.Elapsed-1)*share*g.random.Float64())
	}
	switch draw := g.random.Float64(); {
	case draw < 0.07:
		cutShort("FAILED", 0.3)
		r.ExitCode = pick(g.random, []int{1, 1, 1, 2, 127})
	case draw < 0.08:
		cutShort("OUT_OF_MEMORY", 0.5)
		r.Signal = 125
	case draw < 0.12:
		cutShort("CANCELLED", 1)
	case draw < 0.14: // The job is cancelled before it starts.
		r.State, r.Elapsed = "CANCELLED", 0
	case draw < 0.19 && fits > 0:
		r.State, r.TimeLimit = "TIMEOUT", timeLimits[fits-1]
		r.Elapsed = r.TimeLimit + g.random.Int64N(30)
	case draw > 0.98 && !r.Requeued:
		cutShort(pick(g.random, []string{"REQUEUED", "PREEMPTED", "NODE_FAIL"}), 1)
		if end := r.Start + r.Elapsed; end < g.To.Unix() {
			g.requeueAt = end
		}
	}
}
