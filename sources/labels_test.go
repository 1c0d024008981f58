package sources_test

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/sluice-hpc/sluice/schemas"
)

// labels spells a job's wckey and reservation, with ? for one that is unknown.
func labels(job *schemas.Job) string {
	spell := func(label string, trait schemas.Traits) string {
		if label == "" && !job.Traits().Has(trait) {
			return "?"
		}
		return label
	}
	return spell(job.Wckey, schemas.TraitReportsWCKey) + "/" + spell(job.Reservation, schemas.TraitReportsReservation)
}

func TestWCKeysAndReservations(t *testing.T) {
	const header, row = "JobID|State|Submit|Start|End|AllocTRES|", "1|COMPLETED|1700000000|1700000000|1700000060|cpu=1|"
	inJSON := func(members string) string {
		return `{"jobs": [{"job_id": 1, "state": {"current": "PENDING"}, "time": {"submission": 1700000000}` +
			members + `}]}`
	}
	for text, want := range map[string]string{
		header + "JobName\n" + row + "x\n":                                 "?/?",
		header + "Reservation|WCKey\n" + row + "|\n":                       "/",
		header + "Reservation|WCKey\n" + row + "course|*proj\n":            "proj/course",
		header + "Reservation|WCKey|JobName\n" + row + "course|proj|a|b\n": "?/course",
		header + "Reservation|ReservationId\n" + row + "course|3\n":        "?/course",
		header + "Reservation|ReservationId\n" + row + "|3\n":              "?/id 3",
		header + "Reservation|ReservationId\n" + row + "|0\n":              "?/",

		inJSON(``): "?/?",
		inJSON(`, "wckey": {"wckey": "", "flags": []}, "reservation": {"id": 0, "name": 0}`): "/",
		inJSON(`, "wckey": {"wckey": "proj"}, "reservation": {"id": 3, "name": "course"}`):   "proj/course",
		inJSON(`, "reservation": {"id": 3, "name": "", "requested": "course"}`):              "?/course",
		inJSON(`, "reservation": {"id": 3, "name": 0}`):                                      "?/id 3",
	} {
		assert.Equal(t, want, labels(readClean(t, text).Jobs[0]), text)
	}
}
