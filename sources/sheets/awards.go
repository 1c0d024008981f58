package sheets

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/sluice-hpc/sluice/schemas"
	"github.com/sluice-hpc/sluice/sources/input"
)

const (
	awardAccount = iota + 1
	awardSARCGroup
	awardName
	awardAccounts
	awardCluster
	awardStart
	awardEnd
	awardRGU
	awardGPU
	awardCPU
	awardCost
	awardMeasure
	awardKind
)

var awardColumns = input.Columns{
	"account": awardAccount, "groupname": awardSARCGroup, "group": awardAccount, "award": awardName, "name": awardName,
	"accounts": awardAccounts, "cluster": awardCluster, "clustername": awardCluster,
	"start": awardStart, "startdate": awardStart, "from": awardStart, "since": awardStart,
	"end": awardEnd, "enddate": awardEnd, "to": awardEnd, "until": awardEnd,
	"rguyear": awardRGU, "rguyears": awardRGU, "gpuyear": awardGPU, "gpuyears": awardGPU,
	"cpuyear": awardCPU, "cpuyears": awardCPU, "coreyear": awardCPU, "coreyears": awardCPU,
	"cost": awardCost, "money": awardCost,
	"measure": awardMeasure, "kind": awardKind, "mode": awardKind,
}

const awardsHeader = "account,cluster,start,end,rgu_years,gpu_years,core_years,measure,kind"

// ReadAwards reads a table of awards, under our column names or SARC's. A row
// gives an award for each resource that it has an amount of, so rows of storage
// give none.
func ReadAwards(r io.Reader, opts input.Options) (*schemas.Awards, error) {
	awards, hasAmounts, skipped := &schemas.Awards{}, true, 0
	periods := newPeriods(opts.EndDates)
	err := eachRow(r, opts, awardsHeader, awardColumns, []int{awardStart, awardEnd}, func(r *row) {
		hasAmounts = r.Has(awardRGU) || r.Has(awardGPU) || r.Has(awardCPU) || r.Has(awardCost)
		before := len(awards.Awards)
		for i, resource := range []string{"rgu", "gpu", "cpu", schemas.ResourceCost} {
			if column := awardRGU + i; !r.empty(column) {
				if years := r.number(column); years > 0 {
					awards.Awards = append(awards.Awards, r.award(resource, years, periods))
				}
			}
		}
		if len(awards.Awards) == before {
			skipped++
		}
	})
	if err == nil && !hasAmounts {
		err = errors.New("no column of amounts: name one rgu_years, gpu_years, core_years or cost")
	} else if err == nil && len(awards.Awards) == 0 {
		err = errors.New("no row has an amount of RGUs, GPUs or cores, or a cost; " +
			"what was loaded before stays in force")
	}
	if err = cmp.Or(err, periods.check()); err != nil {
		return nil, opts.Wrap(err)
	}
	if skipped > 0 && opts.Notify != nil {
		rows := fmt.Sprintf("%d rows", skipped)
		if skipped == 1 {
			rows = "1 row"
		}
		opts.Notify("Skipped " + rows + " with no amount of RGUs, GPUs or cores, such as awards of storage.")
	}
	slices.SortStableFunc(awards.Awards, func(a, b *schemas.Award) int {
		return cmp.Or(strings.Compare(a.Name, b.Name), strings.Compare(a.Cluster, b.Cluster),
			cmp.Compare(a.Start, b.Start))
	})
	return awards, nil
}

func (r *row) award(resource string, years float64, periods *periods) *schemas.Award {
	names := cmp.Or(r.name(awardAccount), r.name(awardSARCGroup)) + " " + r.name(awardAccounts)
	accounts := strings.FieldsFunc(names, func(c rune) bool { return strings.ContainsRune(" ,;|", c) })
	award := &schemas.Award{
		Name: r.name(awardName), Cluster: r.scope(awardCluster), Resource: resource, Years: years,
		Billed: r.choice(awardMeasure, "held", "billed"), Average: r.choice(awardKind, "budget", "average"),
	}
	if award.Name == "" && len(accounts) > 0 {
		award.Name = accounts[0]
	}
	subject := strings.ToLower(award.Name + " " + award.Cluster + " " + resource)
	award.Start, award.End = periods.read(r, subject, awardStart, awardEnd)
	// SARC's files give the Alliance's awards: so many GPUs on average, whatever the period.
	if r.Has(awardSARCGroup) && resource != schemas.ResourceCost && (award.Average || r.empty(awardKind)) {
		award.Average, award.Years = true, years*calendarYears(award.Start, award.End)
	}
	slices.Sort(accounts)
	award.Accounts = slices.DeleteFunc(slices.Compact(accounts), func(name string) bool { return name == award.Name })
	switch {
	case award.Name == "":
		r.fail("an award needs an account")
	case award.Start == 0 || award.End == 0:
		r.fail("an award needs a start and an end")
	}
	return award
}

// calendarYears makes a year from one date to the same date 1, leap or not.
func calendarYears(start, end int64) float64 {
	const day = 24 * 60 * 60
	from := time.Unix(start, 0).UTC()
	whole := int(math.Round(float64(end-start) / (365.25 * day)))
	days := math.Round(float64(end-from.AddDate(whole, 0, 0).Unix()) / day)
	return float64(whole) + days/365
}

// choice reports whether a cell has the word other; an empty one has usual.
func (r *row) choice(column int, usual, other string) bool {
	word := strings.ToLower(r.Cell(column))
	if !r.empty(column) && word != usual && word != other {
		r.fail("%.40q is neither %s nor %s", r.Cell(column), usual, other)
	}
	return word == other
}
