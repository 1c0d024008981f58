// Package corrections tests, through the real command, that a ledger can be corrected and undone, and that slips are
// refused.
package corrections
