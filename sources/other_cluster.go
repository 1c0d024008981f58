package sources

import "strings"

// OtherClusterIn returns the name of another cluster than the expected one, if some files of rates give one. It leaves
// pipes unread, and a file that cannot be read to ReadRates.
func OtherClusterIn(paths []string, expected string) string {
	files, err := listFiles(paths)
	if err != nil {
		return ""
	}
	for _, f := range files {
		if f.size < 0 {
			continue
		}
		found, err := DiscoverInFile(f.path)
		if err == nil && found.Name != "" && !strings.EqualFold(found.Name, expected) {
			return found.Name
		}
	}
	return ""
}
