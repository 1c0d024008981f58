// Package simulate invents a cluster's history from a seed, writes it as
// schedulers do, and knows its true totals. It shares no code with the readers
// or the conversion, so that it can judge them.
package simulate

import (
	"errors"
	"hash/fnv"
	"math/rand/v2"
	"time"

	"github.com/sluice-hpc/sluice/schemas"
)

// Config describes a history. Equal configs give equal histories.
type Config struct {
	Seed uint64
	// Name is the cluster's. It also seeds the history.
	Name string
	// Jobs are submitted in [From, To), and seen as they stand at To.
	From, To time.Time
	// Jobs is the exact number of runs.
	Jobs int
	// Zone is the cluster's time zone; nil stands for UTC.
	Zone *time.Location
	// WeightChanges is how many times one partition's GPU weights change.
	WeightChanges int
	// ModeChanges is how many times the billing mode does.
	ModeChanges int

	// Shuffle yields the same runs in random order.
	Shuffle bool
	// WideNodes adds a partition in which one run in a thousand takes about this
	// many nodes, and names no GPU type.
	WideNodes int
	// ArrayTasks makes every job a task of an array of this size.
	ArrayTasks int
}

// Cluster is a simulated cluster. It does not change, and is safe for
// concurrent use.
type Cluster struct {
	Config
	// Eras are the configurations in order of time. The first starts at From.
	Eras []Era

	pools  []*pool
	queues []queue
	// queueDraw lists queues in proportion to their share of the runs.
	queueDraw []int
	users     []user
	// byActivity lists users, the busiest first.
	byActivity []int
	names      []string
}

// New sizes a cluster for the load, so that about two thirds of its GPUs are in
// use. With under 50 jobs a day, even the smallest one is emptier than that.
func New(config Config) (*Cluster, error) {
	if err := schemas.CheckClusterName(config.Name); err != nil {
		return nil, err
	}
	seconds := config.To.Unix() - config.From.Unix()
	switch {
	case config.Jobs < 1:
		return nil, errors.New("a simulation needs at least one job")
	case min(config.WeightChanges, config.ModeChanges, config.WideNodes, config.ArrayTasks) < 0:
		return nil, errors.New("a simulation's counts cannot be negative")
	case seconds < 2*int64(1+config.WeightChanges+config.ModeChanges):
		return nil, errors.New("the simulated period is too short")
	}
	if config.Zone == nil {
		config.Zone = time.UTC
	}
	c := &Cluster{Config: config}
	c.buildHardware(rand.New(c.source("hardware")))
	c.buildEras(rand.New(c.source("eras")))
	c.buildUsers(rand.New(c.source("users")))
	return c, nil
}

// source gives each part of the history its own random numbers, so that an
// option for one part leaves the others as they were.
func (c *Cluster) source(part string) *rand.PCG {
	hash := fnv.New64a()
	hash.Write([]byte(c.Name + "/" + part))
	return rand.NewPCG(c.Seed, hash.Sum64())
}

func (c *Cluster) seconds() float64 { return float64(c.To.Unix() - c.From.Unix()) }

func pick[T any](random *rand.Rand, choices []T) T { return choices[random.IntN(len(choices))] }
