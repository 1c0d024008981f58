package schemas

// Backlog is what a database has yet to take from the streams.
type Backlog struct {
	// Jobs and Rates count messages.
	Jobs, Rates QueueBacklog
	// JobsByCluster counts the messages past the last that is known to be stored.
	JobsByCluster map[string]uint64
	Repricing     Repricing
	// Fault is why the database's figures cannot be trusted at present, if they cannot.
	Fault error
}

// QueueBacklog is the messages of one stream that the workers have yet to acknowledge.
type QueueBacklog struct {
	Messages uint64
	// Done is the sequence up to which every message is acknowledged.
	Done uint64
}
