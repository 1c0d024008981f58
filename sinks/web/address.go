package web

import (
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strings"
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

// redirect sends the browser to a relative address. Like all links, it is relative so that a proxy may serve the pages
// under a path of its own.
func redirect(w http.ResponseWriter, address string) {
	w.Header().Set("Location", address)
	w.WriteHeader(http.StatusSeeOther)
}
