package sources

import (
	"os"
	"strings"
)

// OtherClusterIn returns the name of another cluster than the expected one, if some files of rates give one. It leaves
// pipes unread, and a file that cannot be read to ReadRates.
func OtherClusterIn(paths []string, expected string) string {
	for _, path := range paths {
		if info, err := os.Stat(path); err != nil || !info.Mode().IsRegular() {
			continue
		}
		found, err := DiscoverInFile(path)
		if err == nil && found.Name != "" && !strings.EqualFold(found.Name, expected) {
			return found.Name
		}
	}
	return ""
}
