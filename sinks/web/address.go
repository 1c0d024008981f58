package web

import (
	"maps"
	"net/url"
	"slices"
	"strings"
	"time"
)

// Colons and commas are legal in a query, and times and lists read better with them.
var readable = strings.NewReplacer("%3A", ":", "%2C", ",")

// address returns a relative link.
func address(path string, query url.Values) string {
	if len(query) == 0 {
		return "./" + path
	}
	return "./" + path + "?" + readable.Replace(query.Encode())
}

// with returns a copy in which pairs of name and value replace what was there.
// An empty value removes the name.
func with(values url.Values, pairs ...string) url.Values {
	changed := url.Values{}
	for name, list := range values {
		changed[name] = slices.Clone(list)
	}
	for pair := range slices.Chunk(pairs, 2) {
		if changed.Set(pair[0], pair[1]); pair[1] == "" {
			changed.Del(pair[0])
		}
	}
	return changed
}

// only returns a copy with just these names.
func only(values url.Values, names ...string) url.Values {
	kept := with(values)
	maps.DeleteFunc(kept, func(name string, _ []string) bool { return !slices.Contains(names, name) })
	return kept
}

// instant spells a time as a parameter.
func instant(t time.Time) string { return t.Format(time.RFC3339) }
