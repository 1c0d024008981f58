package columns

// mostNodeWatts is several times what any node draws. A reading above it is of a counter that wrapped around.
const mostNodeWatts = "50000"

// energySteps give the mean power of a run. Its energy is thus spread evenly over the time that it ran.
var energySteps = Set{
	Declare("metered_kw", Number, "Its power by the scheduler's meter, if that covered this run alone.",
		"if(r.own_meter AND @whole_record",
		"AND r.energy_joules BETWEEN 1 AND "+mostNodeWatts+" * ifNull(r.node_count, 1) * @elapsed,",
		"r.energy_joules / 1000 / @elapsed, NULL)"),
	Declare("metered_gpu_kw", Number, "The power of its GPUs by Prometheus, if it shared none.",
		"if(@whole_gpus, @gpu_power * r.gpus / 1000, NULL)"),
	Declare("estimated_kw", Number, "The rated power of what no meter covered.",
		"multiIf(r.start_time = 0 OR isNotNull(@metered_kw), 0, isNotNull(@metered_gpu_kw), r.cpu_watts,",
		"r.gpu_watts > 0 OR r.gpus = 0 AND r.cpu_watts > 0, r.gpu_watts + r.cpu_watts, NULL) / 1000"),
	Declare("kw", Number, "Its mean power.", "coalesce(@metered_kw, @metered_gpu_kw, 0) + @estimated_kw"),
	Declare("co2e_per_hour", Number, "The kilograms of CO2-equivalent that it emits in an hour.",
		"@kw * if(r.start_time = 0, 0, nullIf(r.co2e_per_kwh, 0))"),
}

// TRESEnergy is the measure that `usage --tres energy` gives. Slurm's `energy` is a total and no amount that is held.
const TRESEnergy = "tres_energy_hours"

var energyTotals = []Measure{
	hours("energy_kwh", "@kw * @model_share", "The energy that the runs drew, in kWh, measured or estimated.",
		"unknown_energy_jobs"),
	hours("estimated_kwh", "@estimated_kw * @model_share",
		"The part of `energy_kwh` that is estimated from rated power."),
	hours("co2e_kg", "@co2e_per_hour * @model_share", "Kilograms of CO2-equivalent, with the building's overhead.",
		"unknown_carbon_jobs"),
	apportioned(TRESEnergy, "nullIf(r.energy_joules, 0)",
		"Watt-hours as the scheduler recorded them, where a shared node counts for each of its runs.",
		"unmetered_jobs"),
	runs("unknown_energy_jobs", "isNull(@kw)", "Runs whose energy is unknown."),
	runs("unknown_carbon_jobs", "isNull(@co2e_per_hour)", "Runs whose energy or whose cluster's `carbon` is unknown."),
	runs("unmetered_jobs", "r.energy_joules = 0", "Runs whose record has no energy."),
}
