package audit

import (
	"cmp"
	"context"
	"maps"
	"net/url"
	"slices"
	"strings"

	"github.com/ClickHouse/clickhouse-go/v2"
	"google.golang.org/protobuf/proto"

	"github.com/sluice-hpc/sluice/pipeline/dimensions"
	"github.com/sluice-hpc/sluice/pipeline/rates"
	"github.com/sluice-hpc/sluice/schemas"
	"github.com/sluice-hpc/sluice/sinks/query"
	"github.com/sluice-hpc/sluice/sinks/report"
	"github.com/sluice-hpc/sluice/sinks/table"
	"github.com/sluice-hpc/sluice/sinks/web/view"
)

// restatePeople lists, by supervisor and person, the runs that another people list would book otherwise, and their
// hours before and after. An empty name stands for the runs of nobody in the list.
func restatePeople(ctx context.Context, r *report.Reader, before, after *rates.Book) (*table.Table, error) {
	lists := [2]dimensions.People{dimensions.NewPeople(before), dimensions.NewPeople(after)}
	steps := slices.Concat([]int64{0}, lists[0].Boundaries(), lists[1].Boundaries())
	slices.Sort(steps)
	groups, err := query.Select[struct {
		Cluster  string  `ch:"name"`
		Login    string  `ch:"login"`
		At       int64   `ch:"at"`
		Runs     uint64  `ch:"runs"`
		GPUHours float64 `ch:"gpu_hours"`
		RGUHours float64 `ch:"rgu_hours"`
		CPUHours float64 `ch:"cpu_hours"`
	}](ctx, r.Conn(), AllRuns.query(`
		SELECT CAST(cluster AS String) AS name, CAST(user AS String) AS login,
			toInt64(roundDown(toInt64(greatest(start_time, submit_time)), {steps:Array(Int64)})) AS at, count() AS runs,
			`+gpuHours+` AS gpu_hours, ifNull(sum(rgu * elapsed), 0) / 3600 AS rgu_hours,
			ifNull(sum(toUInt64(cpus) * elapsed), 0) / 3600 AS cpu_hours
		FROM ledger WHERE `+within+` GROUP BY name, login, at`, clickhouse.Named("steps", slices.Compact(steps))))
	if err != nil {
		return nil, err
	}
	type owner struct{ supervisor, person string }
	type totals struct {
		runs  uint64
		hours [3][2]float64 // RGU-, GPU- and CPU-hours, before and after
	}
	sums := map[owner]*totals{}
	for _, group := range groups {
		shares := map[owner][2]float64{}
		for side, list := range lists {
			person, supervisors, splits := list.At(group.Cluster, group.Login, group.At)
			for i, supervisor := range supervisors {
				share := shares[owner{supervisor, person}]
				share[side] = splits[i]
				shares[owner{supervisor, person}] = share
			}
		}
		for who, share := range shares {
			if share[0] == share[1] {
				continue
			}
			sums[who] = cmp.Or(sums[who], new(totals))
			sums[who].runs += group.Runs
			for i, hours := range []float64{group.RGUHours, group.GPUHours, group.CPUHours} {
				sums[who].hours[i][0] += hours * share[0]
				sums[who].hours[i][1] += hours * share[1]
			}
		}
	}
	var rows [][]table.Cell
	for _, who := range slices.SortedFunc(maps.Keys(sums), func(a, b owner) int {
		return cmp.Or(cmp.Compare(a.supervisor, b.supervisor), cmp.Compare(a.person, b.person))
	}) {
		row := []table.Cell{table.Text(who.supervisor), table.Text(who.person), table.Count(sums[who].runs)}
		for _, hours := range sums[who].hours {
			row = append(row, table.Number(hours[0]), table.Number(hours[1]))
		}
		rows = append(rows, row)
	}
	columns := append([]string{"supervisor", "person", "runs"},
		beforeAndAfter("rgu_hours", "gpu_hours", "cpu_hours")...)
	return table.Of(columns, rows), nil
}

// restateAwards lists the awards that another list would add, drop or alter, with the hours that are awarded and that
// count against them, before and after. Awards of one name, cluster and resource are summed.
func restateAwards(ctx context.Context, r *report.Reader, before, after *rates.Book) (*table.Table, error) {
	spell := after.Speller()
	byName := map[[3]string][2][]*schemas.Award{}
	for side, book := range []*rates.Book{before, after} {
		for _, award := range book.Awards.GetAwards() {
			award = proto.CloneOf(award)
			award.Cluster = spell(award.Cluster)
			name := [3]string{award.Name, award.Cluster, award.Resource}
			sides := byName[name]
			sides[side] = append(sides[side], award)
			byName[name] = sides
		}
	}
	columns := append([]string{"award", "cluster", "resource"}, beforeAndAfter("years", "used_hours")...)
	isMoney := func(award *schemas.Award) bool { return award.Resource == schemas.ResourceCost }
	if slices.ContainsFunc(slices.Concat(before.Awards.GetAwards(), after.Awards.GetAwards()), isMoney) {
		columns = append(columns, beforeAndAfter("awarded_cost", "used_cost")...)
	}
	usage := awardUsage{reader: r.ForOnePage(), byPeriod: map[string]map[string]float64{}}
	var rows [][]table.Cell
	inOrder := func(a, b [3]string) int { return slices.Compare(a[:], b[:]) }
	for _, name := range slices.SortedFunc(maps.Keys(byName), inOrder) {
		sides := byName[name]
		if slices.EqualFunc(sides[0], sides[1], func(a, b *schemas.Award) bool { return proto.Equal(a, b) }) {
			continue
		}
		var years, used [2]float64
		for side, awards := range sides {
			for _, award := range awards {
				hours, err := usage.of(ctx, award)
				if err != nil {
					return nil, err
				}
				years[side], used[side] = years[side]+award.Years, used[side]+hours
			}
		}
		row := make([]table.Cell, len(columns))
		copy(row, []table.Cell{table.Text(name[0]), table.Text(name[1]), table.Text(name[2])})
		first := slices.Index(columns, "years_before")
		if name[2] == schemas.ResourceCost {
			first = slices.Index(columns, "awarded_cost_before")
		}
		copy(row[first:], []table.Cell{
			table.Number(years[0]), table.Number(years[1]), table.Number(used[0]), table.Number(used[1]),
		})
		rows = append(rows, row)
	}
	return table.Of(columns, rows), nil
}

// awardUsage asks the usage report what counts against awards. Most share their period, so it remembers the answers.
type awardUsage struct {
	reader   *report.Reader
	byPeriod map[string]map[string]float64
}

func (u awardUsage) of(ctx context.Context, award *schemas.Award) (total float64, err error) {
	measure := award.Resource + "_hours"
	if award.Resource == schemas.ResourceCost {
		measure = "cost"
	} else if award.Billed && award.Resource != "cpu" {
		measure = "billed_" + measure
	}
	values := url.Values{"by": {"account"}, "fields": {measure}}
	Extent{award.Cluster, award.Start, award.End}.narrow(values)
	byAccount := u.byPeriod[values.Encode()]
	if byAccount == nil {
		usage, err := view.Ask(ctx, u.reader, report.Usage, values, administrator)
		if err != nil {
			return 0, err
		}
		byAccount = map[string]float64{}
		for _, row := range usage.Rows {
			hours, _ := row[measure].Float() // a NULL is hours that are unknown
			byAccount[strings.ToLower(row["account"].Text)] += hours
		}
		u.byPeriod[values.Encode()] = byAccount
	}
	for _, account := range dimensions.AwardAccounts(award) {
		total += byAccount[account]
	}
	return total, nil
}
