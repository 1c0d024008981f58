package hostlist

import (
	"cmp"
	"slices"
	"strconv"
	"strings"
)

// maxDigits keeps a number within what a range may hold.
const maxDigits = 18

// host is a name split before its final digits.
type host struct {
	prefix, digits string
	number         uint64
}

// Compress returns the hostlist of a set of names. It is the same whatever
// their order and however often they are repeated.
func Compress(names []string) string {
	if len(names) == 1 {
		return names[0]
	}
	hosts := make([]host, 0, len(names))
	for _, name := range names {
		cut := len(name)
		for cut > 0 && len(name)-cut < maxDigits && name[cut-1] >= '0' && name[cut-1] <= '9' {
			cut--
		}
		h := host{prefix: name[:cut], digits: name[cut:]}
		if h.digits != "" {
			h.number, _ = strconv.ParseUint(h.digits, 10, 64)
		}
		hosts = append(hosts, h)
	}
	slices.SortFunc(hosts, func(a, b host) int {
		return cmp.Or(strings.Compare(a.prefix, b.prefix), len(a.digits)-len(b.digits), cmp.Compare(a.number, b.number))
	})
	var items []string
	for hosts = slices.Compact(hosts); len(hosts) > 0; {
		first, n := hosts[0], 1
		for n < len(hosts) && first.digits != "" && hosts[n].prefix == first.prefix {
			n++
		}
		if n == 1 {
			items = append(items, first.prefix+first.digits)
		} else {
			items = append(items, first.prefix+"["+ranges(hosts[:n])+"]")
		}
		hosts = hosts[n:]
	}
	return strings.Join(items, ",")
}

// ranges writes the numbers of sorted hosts that share a prefix.
func ranges(hosts []host) string {
	var spans []string
	for len(hosts) > 0 {
		first, n := hosts[0], 1
		for n < len(hosts) && hosts[n].number == first.number+uint64(n) &&
			(len(hosts[n].digits) == len(first.digits) || hosts[n].digits[0] != '0') {
			n++
		}
		if n == 1 {
			spans = append(spans, first.digits)
		} else {
			spans = append(spans, first.digits+"-"+hosts[n-1].digits)
		}
		hosts = hosts[n:]
	}
	return strings.Join(spans, ",")
}
