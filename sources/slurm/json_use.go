package slurm

func (r *jsonReader) decodeComment(key string) {
	switch key {
	case "job":
		r.job.Comment = r.String()
	case "administrator":
		r.adminComment = r.String()
	default:
		r.Skip()
	}
}

// cpuSeconds reads {"seconds", "microseconds"}.
func (r *jsonReader) cpuSeconds() float64 {
	micros := 0.0
	r.Object(func(unit string) {
		if amount := float64(r.count()); unit == "seconds" {
			micros += amount * 1e6
		} else {
			micros += amount
		}
	})
	return micros / 1e6
}

// decodeStep adds a step to the run's totals. What text calls TRESUsageInTot is tres.requested.total.
func (r *jsonReader) decodeStep() {
	var name string
	var end int64
	var seconds float64
	measured := false
	addUsage := func(kind, name string, count int64) {
		if measured = true; name != "" {
			kind += "/" + name
		}
		r.steps.addUsage(kind, float64(count))
	}
	r.Object(func(key string) {
		switch key {
		case "step":
			r.Member("name", func() { name = r.String() })
		case "state":
			r.List(func() { r.steps.addState(r.String()) })
		case "time":
			r.Object(func(key string) {
				switch key {
				case "end":
					end = r.count()
				case "total":
					seconds = r.cpuSeconds()
				default:
					r.Skip()
				}
			})
		case "tres":
			r.Member("requested", func() { r.Member("total", func() { r.eachTRES(addUsage) }) })
		default:
			r.Skip()
		}
	})
	if r.steps.cpuSeconds += seconds; seconds == 0 && !measured {
		r.steps.addSilent(name, end)
	}
}
