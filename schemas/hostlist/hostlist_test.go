package hostlist_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/sluice-hpc/sluice/schemas/hostlist"
)

func TestExpand(t *testing.T) {
	for list, want := range map[string]string{
		"":                 "",
		"n[8-10]":          "n8 n9 n10",
		"n[08-10,3]":       "n08 n09 n10 n3",
		"r[1-2]n[0-1]-ib":  "r1n0-ib r1n1-ib r2n0-ib r2n1-ib",
		"a, b\tc[1,2]\nd,": "a b c1 c2 d",
	} {
		names, err := hostlist.Expand(list)
		require.NoError(t, err)
		require.Equal(t, want, strings.Join(names, " "))
	}
}

func TestBadLists(t *testing.T) {
	for list, cause := range map[string]string{
		"n[1-2": "unmatched", "n1]": "unmatched", "n[2-1]": "bad range", "n[]": "bad range", "n[-1]": "bad range",
		"n[0-9999999]": "more than", "a[0-9999]b[0-9999]": "more than", strings.Repeat("x", 300): "more than 253 bytes",
	} {
		_, err := hostlist.Count(list)
		require.ErrorContains(t, err, cause, list)
	}
}

func TestCompress(t *testing.T) {
	for names, want := range map[string]string{
		"":                     "",
		"n10 n8 n9 n9":         "n[8-10]",
		"n08 n09 n10 n12":      "n[08-10,12]",
		"n9 n010":              "n[9,010]",
		"r2n1 login r1n2 r1n1": "login,r1n[1-2],r2n1",
	} {
		require.Equal(t, want, hostlist.Compress(strings.Fields(names)))
	}
}

func requireRoundTrip(t require.TestingT, names []string) {
	again, err := hostlist.Expand(hostlist.Compress(names))
	require.NoError(t, err)
	require.Equal(t, slices.Compact(slices.Sorted(slices.Values(names))), slices.Sorted(slices.Values(again)))
}

func TestCompressKeepsTheSet(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		names := rapid.SliceOf(rapid.StringMatching(`(n|r1n|)[019]{1,3}|n`)).Draw(t, "names")
		requireRoundTrip(t, names)
		require.Equal(t, hostlist.Compress(names), hostlist.Compress(rapid.Permutation(names).Draw(t, "order")))
	})
}

func FuzzExpand(f *testing.F) {
	f.Add("r2i[4-7]n[08-10,3],login1")
	f.Fuzz(func(t *testing.T, list string) {
		if names, err := hostlist.Expand(list); err == nil && len(names) < 10000 {
			requireRoundTrip(t, names)
		}
	})
}
