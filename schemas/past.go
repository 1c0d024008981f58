package schemas

// Position is a place in the two streams: the sequence of a message in each.
type Position struct{ Jobs, Rates uint64 }

// PastQuestion says which runs of an earlier ledger are asked about.
type PastQuestion struct {
	// Through is the last message of the jobs stream that the ledger had.
	Through uint64
	// The runs are those that waited or ran in [From, To), in Unix seconds.
	From, To int64
	// Reversed are the imports that have been undone or brought back since, and Lost those of them that stood then.
	Reversed, Lost []uint64
}

// PastPlan is what it takes to give a database those runs.
type PastPlan struct {
	// Messages are the sequences to replay, in order.
	Messages []uint64
	// Incomplete are the runs of which those messages have only some reports. None of them touches the period, but a
	// part of its reports might.
	Incomplete map[ClusterRun]bool
	// Spans are what each message from a file proves, and stand in for the messages that are not replayed.
	Spans []FileSpan
	// Scraped has, for each cluster, the message with its last successful scrape as of now.
	Scraped map[string]uint64
}

// ClusterRun names a run among those of all clusters.
type ClusterRun struct {
	Cluster string
	Key     RunKey
}

// FileSpan is the first and the last instant that a message's runs from files prove, in Unix seconds.
type FileSpan struct {
	Envelope
	Since, Until int64
}
