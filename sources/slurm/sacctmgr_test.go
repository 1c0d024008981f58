package slurm

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/sluice-hpc/sluice/sources/input"
)

func TestASpreadsheetsTotalIsNoQOS(t *testing.T) {
	text := "Name|UsageFactor\nnormal|1\ntotal|2\nTotal|3\n"
	columns := input.Columns{"name": colName, "usagefactor": colUsageFactor}
	table, err := input.NewTable(input.NewScanner(strings.NewReader(text)), columns, colName)
	require.NoError(t, err)
	list, err := readQos(table)
	require.NoError(t, err)
	require.Len(t, list.Qos, 2)
	require.Equal(t, "total", list.Qos[1].Name)
}
