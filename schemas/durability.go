package schemas

// DurabilityRisk is a way in which the streams' servers may lose an event that they have acknowledged.
type DurabilityRisk struct {
	Reason string
	// Certain is false where a server does not show the setting in question.
	Certain bool
}
