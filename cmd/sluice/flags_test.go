package main

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestAnEmptyValueDoesNotStandForTheDefault(t *testing.T) {
	for _, args := range [][]string{
		{"invoices", "close", "--month", ""}, {"usage", "--as-of", ""}, {"statement", "--as-of", " "},
		{"outages", "load", "--from", ""}, {"people", "load", "--since", ""}, {"rates", "remove", "--since", ""},
		{"statement", "--month", ""}, {"statement", "--out", ""}, {"invoices", "diff", "--month", ""},
		{"invoices", "close", "--out", ""}, {"invoices", "export", "--out", ""},
	} {
		command, flags, err := newApp().rootCommand().Find(args)
		require.NoError(t, err)
		assert.ErrorContains(t, command.ParseFlags(flags), "it is empty", args)
	}
}
