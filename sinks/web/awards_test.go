package web

import (
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sluice-hpc/sluice/sinks/table"
	"github.com/sluice-hpc/sluice/sinks/web/view"
)

func TestOfManyAwardsThoseThatRunOutFirstAreDescribed(t *testing.T) {
	now := time.Date(2025, time.March, 1, 0, 0, 0, 0, time.UTC)
	var awards []view.Row
	for _, days := range []int{50, 0, 40, 30, 20, 10} {
		award := view.Row{"award": table.Text(fmt.Sprint("in-", days)), "end": table.Time(now.AddDate(1, 0, 0))}
		if days != 0 {
			award["runs_out"] = table.Time(now.AddDate(0, 0, days))
		}
		awards = append(awards, award)
	}
	summary := describeAwards(awards, now)
	require.Len(t, summary, 5)
	assert.Contains(t, summary[0].Lead, "in-10")
	assert.Contains(t, summary[3].Lead, "in-40")
	assert.Equal(t, "In all, 5 run out before their end.", summary[4].Text)
	assert.Equal(t, "in-50", awards[0]["award"].Text, "the table keeps its order")
}
