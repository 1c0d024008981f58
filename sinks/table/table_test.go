package table_test

import (
	"errors"
	"io"
	"math"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sluice-hpc/sluice/sinks/table"
)

func sample() *table.Table {
	return table.Of([]string{"name", "hours", "at"}, [][]table.Cell{
		{table.Text("=1+1"), table.Number(-1.5), table.Time(time.Unix(0, 0).UTC())},
		{table.Text("a,\"b\"\x1b[2J\xff"), table.Number(math.NaN()), table.Time(time.Time{})},
	})
}

func written(t *testing.T, write func(io.Writer) error) string {
	var out strings.Builder
	require.NoError(t, write(&out))
	return out.String()
}

func TestCSVDefusesFormulasButNotNumbers(t *testing.T) {
	assert.Equal(t, "name,hours,at\n'=1+1,-1.5,1970-01-01T00:00:00Z\n\"a,\"\"b\"\"\x1b[2J\uFFFD\",,\n",
		written(t, sample().WriteCSV))
}

func TestJSONKeepsTextAndNulls(t *testing.T) {
	const first = `{"name":"=1+1","hours":-1.5,"at":"1970-01-01T00:00:00Z"}`
	assert.JSONEq(t, "["+first+`, {"name": "a,\"b\"\u001b[2J\ufffd", "hours": null, "at": null}]`,
		written(t, sample().WriteJSON))
	assert.True(t, strings.HasPrefix(written(t, sample().WriteJSONLines), first+"\n{"))
	assert.Equal(t, "[]\n", written(t, table.Of([]string{"name"}, nil).WriteJSON))
}

func TestTextCannotDriveTheTerminal(t *testing.T) {
	text := written(t, sample().WriteText)
	assert.NotContains(t, text, "\x1b")
	assert.Contains(t, text, `\x1b[2J`)
	assert.Contains(t, text, "NULL")
}

func TestOneLineSpellsOutEveryLineBreak(t *testing.T) {
	assert.Equal(t, `a\n\r\v\f\u0085\u2028\u2029é`, table.OneLine("a\n\r\v\f\u0085\u2028\u2029é"))
}

func TestTextKeepsEveryDigitOfAWholeNumber(t *testing.T) {
	ids := table.Of([]string{"id"}, [][]table.Cell{{table.Count(math.MaxUint64)}})
	assert.Contains(t, written(t, ids.WriteText), "18446744073709551615")
}

func TestTextDropsTheNoiseOfFloatingPoint(t *testing.T) {
	noisy := table.Of([]string{"n"}, [][]table.Cell{{table.Number(12.000000000000002)}})
	assert.Equal(t, " n\n──\n12\n", written(t, noisy.WriteText))
}

func TestIsEmptyLosesNoRow(t *testing.T) {
	rows := sample()
	empty, err := rows.IsEmpty()
	require.NoError(t, err)
	assert.False(t, empty)
	assert.Equal(t, written(t, sample().WriteCSV), written(t, rows.WriteCSV))
}

func TestPick(t *testing.T) {
	picked, err := sample().Pick([]string{"at", "hours"})
	require.NoError(t, err)
	assert.Equal(t, "at,hours\n1970-01-01T00:00:00Z,-1.5\n,\n", written(t, picked.WriteCSV))
	_, err = sample().Pick([]string{"cost"})
	require.EqualError(t, err, `"cost" is not one of name, hours, at`)
}

func TestAFailedQueryFailsEveryOutput(t *testing.T) {
	lost := errors.New("connection lost")
	broken := &table.Table{Columns: []string{"n"}, Rows: func(yield func([]table.Cell, error) bool) {
		_ = yield([]table.Cell{table.Count(1)}, nil) && yield(nil, lost)
	}}
	writers := []func(io.Writer) error{broken.WriteCSV, broken.WriteJSON, broken.WriteJSONLines, broken.WriteText,
		func(w io.Writer) error { return broken.WriteScreen(w, table.Screen{Width: 80}) }}
	for _, write := range writers {
		require.ErrorIs(t, write(io.Discard), lost)
	}
}
