// Package damage tests that a loss in either store is mended or is an error.
package damage
