package slurm

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sluice-hpc/sluice/sources/input"
)

const (
	someEvents = `Cluster|NodeName|TimeStart|TimeEnd|State|Reason
lab||2025-01-01T00:00:00|Unknown||Cluster Registered TRES
lab|h1|2025-01-01T00:00:10|2025-01-01T00:00:40|DRAIN|GPU 2|
of 4
lab|v1|1735689700|Unknown|DOWN*|Not responding
`
	someReservations = `Cluster|Name|TimeStart|TimeEnd|NodeName|Flags|TRES
lab|course|1735689600|1735689660|v[1-2]|SPEC_NODES|cpu=8,gres/gpu=2
lab|firmware|1735689600|1735689660|h1|MAINT,SPEC_NODES|cpu=48
lab|loose|1735689600|1735689660|h1|IGNORE_JOBS|cpu=48
lab|licences|1735689600|1735689660||ANY_NODES|license/matlab=2
other|course|1735689600|1735689660|x1||cpu=8
`
)

func outagesIn(text string) (lines []string, err error) {
	var tables OutageTables
	if err := tables.Read(text, input.Options{Zone: time.UTC}); err != nil {
		return nil, err
	}
	outages, err := tables.Of("lab")
	for _, o := range outages {
		lines = append(lines, fmt.Sprint(o.Key(), " ", o.Until, " ", o.Nodes, " ", o.Cpus, o.Gpus, " ", o.Reason))
	}
	return lines, err
}

func TestOutages(t *testing.T) {
	got, err := outagesIn("Welcome\n" + someEvents + "\n" + someReservations + "Goodbye\n")
	require.NoError(t, err)
	assert.Equal(t, []string{
		"down h1 1735689610 1735689640 h1 0 0 DRAIN: GPU 2", "down v1 1735689700 0 v1 0 0 DOWN*: Not responding",
		"reserved course 1735689600 1735689660 v[1-2] 8 2 ", "maintenance firmware 1735689600 1735689660 h1 48 0 ",
	}, got)

	both := someEvents + someReservations
	for text, fault := range map[string]string{
		someEvents: "the reservations are missing", someReservations: "the node events are missing",
		someEvents + "Cluster|Name|TRES|TimeStart|TimeEnd|UnusedWall\n": "lack their nodes or flags",
		strings.Replace(both, "v[1-2]", "v[1-", 1):                      "unmatched bracket",
		strings.Replace(both, "00:00:40", "00:00:01", 1):                "line 3: the end is before the start",
		both + "lab|cut|1735689600|17356":                               "fewer cells",
	} {
		_, err := outagesIn(text)
		assert.ErrorContains(t, err, fault)
	}
}

func TestPurgedOutagesAreNotListed(t *testing.T) {
	now := time.Date(2025, time.June, 15, 0, 0, 0, 0, time.UTC)
	from := now.AddDate(-1, 0, 0)
	assert.Equal(t, from, unpurgedFrom("PurgeEventAfter = NONE\nPurgeJobAfter = 1 months\n", from, now))
	assert.Equal(t, now.AddDate(0, -1, 0),
		unpurgedFrom("PurgeEventAfter        = 1 months*\nPurgeResvAfter         = 90 days\n", from, now))
}

func FuzzOutages(f *testing.F) {
	f.Add(someEvents + someReservations)
	f.Fuzz(func(t *testing.T, text string) {
		var tables OutageTables
		if tables.Read(text, input.Options{Zone: time.UTC}) == nil {
			outages, _ := tables.Of("lab")
			for _, outage := range outages {
				require.NoError(t, outage.Validate())
			}
		}
	})
}

func TestAReservationNeedsAName(t *testing.T) {
	_, err := outagesIn(someEvents + someReservations + "lab||1735689600|1735689660|h1||cpu=48\n")
	require.ErrorContains(t, err, "no name")
}
