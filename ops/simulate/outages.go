package simulate

import (
	"cmp"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
)

var downReasons = []string{"Not responding", "GPU fell off the bus", "ECC errors", "Kill task failed", "fan failure"}

// Outages returns the output of `sacctmgr -P show event` and of `show reservation`, with times in Unix seconds.
// Outages fall in some of the longer times in which a node ran nothing.
func (c *Cluster) Outages() (events, reservations string) {
	type node struct {
		pool   *pool
		number int
	}
	busy := map[node][][2]int64{}
	for run := range c.inOrder {
		for i := range run.slot.nodes {
			if n := (node{run.slot.pool, run.slot.firstNode + i}); run.Start != 0 {
				busy[n] = append(busy[n], [2]int64{run.Start, run.Start + run.Elapsed})
			}
		}
	}
	var down, reserved strings.Builder
	fmt.Fprintf(&down, "Cluster|NodeName|TimeStart|TimeEnd|State|Reason\n%s||%d|Unknown||Cluster Registered TRES\n",
		c.Name, c.From.Unix())
	reserved.WriteString("Cluster|Name|TimeStart|TimeEnd|NodeName|Flags|TRES\n")
	random := rand.New(c.source("outages"))
	for _, p := range c.pools {
		for number := 1; number <= p.nodes; number++ {
			for _, gap := range gapsBetween(busy[node{p, number}]) {
				reserve := func(name, flags string) {
					fmt.Fprintf(&reserved, "%s|%s-%s|%d|%d|%[3]s|%[6]s|cpu=%d\n",
						c.Name, name, p.host(number), gap[0], gap[1], flags, p.cpus)
				}
				switch draw := random.Float64(); {
				case draw < 0.2:
					fmt.Fprintf(&down, "%s|%s|%d|%d|DRAIN|%s\n",
						c.Name, p.host(number), gap[0], gap[1], pick(random, downReasons))
				case draw < 0.25:
					reserve("firmware", "MAINT,SPEC_NODES")
				case draw < 0.35:
					reserve("course", "SPEC_NODES")
				}
			}
		}
	}
	return down.String(), reserved.String()
}

// gapsBetween returns the times of over an hour between some runs, each of which is a start and an end.
func gapsBetween(runs [][2]int64) (gaps [][2]int64) {
	slices.SortFunc(runs, func(a, b [2]int64) int { return cmp.Compare(a[0], b[0]) })
	var freeFrom int64
	for _, run := range runs {
		if freeFrom != 0 && run[0] > freeFrom+3600 {
			gaps = append(gaps, [2]int64{freeFrom, run[0]})
		}
		freeFrom = max(freeFrom, run[1])
	}
	return gaps
}
