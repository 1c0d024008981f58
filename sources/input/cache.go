package input

import "strings"

// Cache remembers what a parser made of texts that come again and again.
type Cache[V any] struct{ known map[string]V }

const (
	maxCacheEntries  = 1 << 15
	maxCacheKeyBytes = 512
)

// Get returns parse(text). parse is given a copy that it may keep.
func (c *Cache[V]) Get(text string, parse func(string) (V, error)) (V, error) {
	if value, ok := c.known[text]; ok {
		return value, nil
	}
	text = strings.Clone(text)
	value, err := parse(text)
	if err == nil && len(text) <= maxCacheKeyBytes {
		if c.known == nil || len(c.known) == maxCacheEntries {
			c.known = map[string]V{}
		}
		c.known[text] = value
	}
	return value, err
}
