// Package damage tests that a loss in either store is mended or is an error, and that what format 1 stored opens whole.
package damage
