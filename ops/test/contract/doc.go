// Package contract tests, through the command, what holds for every scheduler that is scraped.
package contract
