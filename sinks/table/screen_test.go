package table_test

import (
	"fmt"
	"io"
	"math"
	"math/rand/v2"
	"strings"
	"testing"
	"time"

	"github.com/jedib0t/go-pretty/v6/text"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sluice-hpc/sluice/schemas/columns"
	"github.com/sluice-hpc/sluice/sinks/table"
)

func onScreen(t *testing.T, rows *table.Table, screen table.Screen) string {
	return written(t, func(w io.Writer) error { return rows.WriteScreen(w, screen) })
}

func usage() (*table.Table, table.Screen) {
	n, null := table.Number, table.Cell{}
	hours := func(rank int, leftOut ...string) table.Look {
		return table.Look{Unit: columns.Hours, Rank: rank, Sums: true, NullIsUnknown: true, LeftOut: leftOut}
	}
	return table.Of([]string{"account", "job_id", "rgu_hours", "cost", "wait", "end_time", "unknown_gpu_hours"},
			[][]table.Cell{
				{table.Text("physics"), n(47622739), n(138188206.5), null, n(63843.36), null, n(0)},
				{table.Text(""), n(2), n(69094103), null, n(59), null, n(1000)},
				{null, n(3), null, null, null, null, n(234)},
			}),
		table.Screen{Bar: "rgu_hours", Looks: map[string]table.Look{
			"account": {Key: true, Asked: true}, "job_id": {Unit: columns.ID, Rank: 3},
			"rgu_hours": hours(1, "unknown_gpu_hours"), "cost": hours(4), "wait": {Unit: columns.Seconds, Rank: 2},
			"unknown_gpu_hours": {Unit: columns.Hours, Gap: true, Sums: true},
		}}
}

func TestAScreenSaysWhatIsUnknownAndWhatIsLeftOff(t *testing.T) {
	rows, screen := usage()
	screen.Width = 80
	assert.Equal(t, `
account    job_id       rgu_hours                                   wait
────────────────────────────────────────────────────────────────────────
physics    47622739   138,188,206  ████████████████████████  17 h 44 min
(none)     2          *69,094,103  ████████████                     59 s
(unknown)  3                    ?                                      –
────────────────────────────────────────────────────────────────────────
total                *207,282,310
All unknown: cost. ? unknown, * partly: 1,234 unknown_gpu_hours.
`[1:], onScreen(t, rows, screen))

	screen.Width, screen.Limit = 40, 3
	narrow := onScreen(t, rows, screen)
	assert.Contains(t, narrow, "these 3    *207,282,310")
	assert.Contains(t, strings.ReplaceAll(narrow, "\n", " "), "-o wide adds job_id.")

	screen.Width = 0
	assert.Regexp(t, `^account +job_id +rgu_hours +cost +wait +end_time +unknown_gpu_hours\n`,
		onScreen(t, rows, screen))
}

func TestATotalCoversEveryPage(t *testing.T) {
	var rows [][]table.Cell
	for range 12_000 {
		rows = append(rows, []table.Cell{table.Text("a"), {Kind: table.KindDecimal, Text: "0.10"}})
	}
	shown := onScreen(t, table.Of([]string{"payer", "amount"}, rows),
		table.Screen{Width: 80, Looks: map[string]table.Look{"amount": {Unit: columns.Money, Sums: true}}})
	assert.Equal(t, 1, strings.Count(shown, "total"))
	assert.True(t, strings.HasSuffix(shown, "total  1,200.00\n"), shown[len(shown)-100:])
}

func TestAnyTableFitsAndAccountsForItsColumns(t *testing.T) {
	for seed := range uint64(300) {
		random := rand.New(rand.NewPCG(seed, 0))
		cells := []func() table.Cell{
			func() table.Cell { return table.Number(random.Float64() * math.Pow10(random.IntN(14)-4)) },
			func() table.Cell { return table.Text(strings.Repeat("ab \x1b", 1+random.IntN(30)) + "z") },
			func() table.Cell { return table.Text(strings.Repeat("東京", 1+random.IntN(30))) },
			func() table.Cell { return table.Time(time.Unix(random.Int64N(1<<31), 0).UTC()) },
		}
		screen := table.Screen{Width: 50 + random.IntN(100), Looks: map[string]table.Look{}, Bar: "col_0", Zone: "UTC"}
		var names []string
		rows := make([][]table.Cell, 1+random.IntN(4))
		for i := range 1 + random.IntN(20) {
			kind := random.IntN(len(cells))
			names = append(names, fmt.Sprint("col_", i))
			screen.Looks[names[i]] = table.Look{Rank: random.IntN(9), Sums: kind == 0, Cut: random.IntN(2) == 0}
			for row := range rows {
				rows[row] = append(rows[row], cells[kind]())
			}
		}
		shown := onScreen(t, table.Of(names, rows), screen)
		require.NotContains(t, shown, "\x1b")
		for line := range strings.SplitSeq(shown, "\n") {
			require.LessOrEqual(t, text.StringWidth(line), screen.Width, "seed %d\n%s", seed, shown)
		}
		more := 0
		if _, rest, found := strings.Cut(strings.ReplaceAll(shown, "\n", " "), " and "); found {
			_, _ = fmt.Sscan(rest, &more)
		}
		require.Equal(t, len(names), strings.Count(shown, "col_")+more, "seed %d\n%s", seed, shown)
	}
}

func TestFigure(t *testing.T) {
	for x, want := range map[float64]string{
		9e-05: "0.00009", 1e-30: "≈0", 0: "0", 12.000000000000002: "12", 138188206.4: "138,188,206", -2.249: "-2.25",
	} {
		assert.Equal(t, want, table.Figure(x))
	}
}

func TestWrapKeepsWhatIsToBePasted(t *testing.T) {
	assert.Equal(t, "  first run\n  `sluice undo 2`,\n  and then\n  - {type: a100, model: A100}",
		table.Wrap("  first run `sluice undo 2`, and then\n  - {type: a100, model: A100}", 12))
}
