package query

import "slices"

// pieces gives each selected run in at most five pieces: its first period, its last, and the whole periods
// between them, cut at multiples of 16. Runs then have few distinct pieces, however long they are.
// A piece has the periods [first_period, end_period) and the time [piece_from, piece_to).
func (r Runs) pieces(s Selection) Clauses {
	cut := Clauses{
		With: []string{
			"least(bitOr(head, 15) + 1, tail) AS low_cut", "greatest(bitAnd(tail, -16), low_cut) AS high_cut",
		},
		Columns: []string{
			"*",
			"arrayJoin(range(toUInt8(if(low_cut = tail, least(tail - head + 1, 3), 5)))) AS piece",
			"toInt32(multiIf(piece = 0, head, piece = 1, tail, piece = 2, head + 1, piece = 3, high_cut, low_cut)) " +
				"AS first_period",
			"toInt32(multiIf(piece = 0, head + 1, piece = 1, tail + 1, piece = 2, low_cut, piece = 3, tail, " +
				"high_cut)) AS end_period",
		},
		From: r.withEnds(s).Nested(),
	}
	return r.frame.withPieceTimes(cut)
}

// piecePerPeriod is pieces with one for each period. That is quicker where the sums are nearly as many as the runs.
func (r Runs) piecePerPeriod(s Selection) Clauses {
	return r.frame.withPieceTimes(Clauses{
		Columns: []string{"*", "first_period", "first_period + 1 AS end_period", "first_period - head AS piece"},
		From:    r.withEnds(s).Nested(),
		Joins:   []Join{{Kind: "ARRAY", Table: "range(head, tail + 1) AS first_period"}},
	})
}

// withEnds adds to a selection each run's time in the frame, and its first and last periods: head and tail.
func (r Runs) withEnds(s Selection) Clauses {
	c := r.frame.slices
	s.Columns = slices.Concat(s.Columns, References("ran_from", "ran_to"), []string{
		c.number("@ran_from") + " AS head", c.number("greatest(@ran_from, @ran_to - 1)") + " AS tail",
	})
	return r.Select(s)
}

func (f *Frame) withPieceTimes(pieces Clauses) Clauses {
	return Clauses{From: pieces.Nested(), Columns: []string{
		"*", "greatest(" + f.slices.start("first_period") + ", ran_from) AS piece_from",
		"least(" + f.slices.start("end_period") + ", ran_to) AS piece_to",
	}}
}
