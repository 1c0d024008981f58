package slurm

import (
	"strings"

	"github.com/sluice-hpc/sluice/schemas"
)

// This file reads a run's wckey and its reservation.

// withoutDefaultMark drops the * with which sacct shows that a job got its user's default wckey.
func withoutDefaultMark(wckey string) string { return strings.TrimPrefix(wckey, "*") }

func (p *rowParser) readLabels() {
	job := &p.job
	job.Wckey, job.Reservation = withoutDefaultMark(p.word(fieldWCKey)), p.word(fieldReservation)
	if id := p.number(fieldReservationID); id > 0 && id < noValue && job.Reservation == "" {
		job.Reservation = schemas.UnnamedReservation(id)
	}
}

// dropLabelsAmongText is for a row whose free text could not be told apart. A user writes the wckey, and can shift
// any column that follows free text.
func (p *rowParser) dropLabelsAmongText() {
	unknown := schemas.TraitReportsWCKey
	if p.job.Wckey = ""; max(p.index[fieldReservation], p.index[fieldReservationID]) > p.firstText {
		p.job.Reservation, unknown = "", unknown|schemas.TraitReportsReservation
	}
	p.job.SetTraits(p.job.Traits() &^ unknown)
}

func (r *jsonReader) decodeWCKey() {
	if !r.IsObject() {
		r.Skip()
		return
	}
	r.Member("wckey", func() { r.job.Wckey = withoutDefaultMark(r.String()) })
	r.job.AddTrait(schemas.TraitReportsWCKey)
}

// decodeReservation allows for old releases, which give 0 for every name, and for newer ones, which may have only
// the names that the job asked for.
func (r *jsonReader) decodeReservation() {
	if !r.IsObject() {
		r.Skip()
		return
	}
	var id int64
	var name, requested string
	r.Object(func(key string) {
		switch key {
		case "id":
			id, _ = r.number()
		case "name":
			name = r.String()
		case "requested":
			requested = r.String()
		default:
			r.Skip()
		}
	})
	switch {
	case id == 0:
	case name != "" && name != "0":
		r.job.Reservation = name
	case requested != "" && !strings.Contains(requested, ","):
		r.job.Reservation = requested
	default:
		r.job.Reservation = schemas.UnnamedReservation(id)
	}
	r.job.AddTrait(schemas.TraitReportsReservation)
}
