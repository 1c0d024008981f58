package query

import (
	"time"

	"github.com/sluice-hpc/sluice/schemas"
)

// Previous returns the period whose nth part comes right before p's nth. If p is not divided, that is as many months,
// days or seconds as p has, whichever is the largest that it is made of.
func (p Period) Previous() Period {
	switch p.Every {
	case Hour:
		return p.back(1, "h")
	case Day:
		return p.back(1, "d")
	case Week:
		return p.back(1, "w")
	case Month, Quarter, Year:
		return p.back(p.Every.months(), "mo")
	}
	for _, unit := range []Every{Month, Day} {
		boundaries := Period{From: p.From, To: p.To, Every: unit}.Boundaries()
		if n := len(boundaries) - 1; boundaries[0] == p.From.Unix() && boundaries[n] == p.To.Unix() {
			p.From, p.To = time.Unix(Period{From: p.From, Every: unit}.start(-n), 0).In(p.From.Location()), p.From
			return p
		}
	}
	p.From, p.To = p.From.Add(-p.To.Sub(p.From)), p.From
	return p
}

// YearBefore returns the same period a year earlier. Hours, days and weeks go back by 52 weeks, which keeps their
// number and their weekdays.
func (p Period) YearBefore() Period {
	switch p.Every {
	case Hour:
		return p.back(52*7*24, "h")
	case Day, Week:
		return p.back(52, "w")
	}
	return p.back(1, "y")
}

func (p Period) back(count int, unit string) Period {
	p.From, p.To = schemas.CountBack(p.From, count, unit), schemas.CountBack(p.To, count, unit)
	if !p.To.After(p.From) { // as when both lay after the end of a shorter month
		p.From = p.To.Add(-time.Second)
	}
	return p
}

// During returns the same choice of runs in another period, with the frame of that period. A statement has room for
// one such.
func (r Runs) During(p Period) (Runs, *Frame) {
	other := *r.frame
	other.prefix = "other_"
	other.SetPeriod(p)
	r.frame = &other
	return r, &other
}
