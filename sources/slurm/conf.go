package slurm

import (
	"errors"
	"fmt"
	"io"
	"maps"
	"regexp"
	"strings"

	"github.com/sluice-hpc/sluice/schemas"
	"github.com/sluice-hpc/sluice/sources/input"
)

// Limits on Include, which also end a file that includes itself.
const (
	MaxIncludeDepth = 16
	maxIncludes     = 10000
)

// ReadConf reads slurm.conf, or a part of it. include opens the file that an
// Include line names; a relative path is to be taken from slurm.conf's folder.
// If include is nil, such lines are passed over.
func ReadConf(
	r io.Reader, opts input.Options, include func(path string) (io.ReadCloser, error),
) (*schemas.Snapshot, error) {
	return snapshotOf(opts, func(c *Config) error { return c.ReadConf(r, opts, include) })
}

// ReadConf adds a file in slurm.conf's syntax, as the function ReadConf reads it.
func (c *Config) ReadConf(r io.Reader, opts input.Options, include func(path string) (io.ReadCloser, error)) error {
	c.init()
	return opts.Wrap(confReader{c, include, 0}.read(r))
}

var confLine = regexp.MustCompile(`(?i)^\s*(include\s+\S+\s*$|` +
	`(NodeName|PartitionName|NodeSet|ClusterName|SlurmctldHost|ControlMachine|Priority\w+|AccountingStorage\w+)\s*=|` +
	`AutoDetect\s*=|Name\s*=\s*(gpu|shard|mps)\b)`)

// isConf reports whether a line belongs to slurm.conf or to gres.conf.
func isConf(line string) bool { return confLine.MatchString(line) }

type confReader struct {
	*Config
	include func(path string) (io.ReadCloser, error)
	depth   int
}

func (c confReader) read(r io.Reader) error {
	text, err := input.ReadAll(r)
	if err != nil {
		return err
	}
	if c.includedBytes += len(text); c.includedBytes > input.MaxFileBytes {
		return fmt.Errorf("more than %d MiB of configuration", input.MaxFileBytes>>20)
	}
	var joined strings.Builder
	number, inBanner := 0, c.depth == 0
	// The last line may ask for a continuation.
	for line := range strings.Lines(text + "\n\n") {
		number++
		line, continued := cutComment(strings.TrimPrefix(line, "\uFEFF"))
		if joined.WriteString(line); continued {
			continue
		}
		line = strings.TrimSpace(unescape(joined.String()))
		if joined.Reset(); input.Blank(line) {
			continue
		}
		err := c.readLine(line)
		if inBanner = inBanner && errors.Is(err, errNotPairs) && !isConf(line); err != nil && !inBanner {
			return input.AtLine(number, err)
		}
	}
	return nil
}

// cutComment removes a comment and a backslash that continues the line.
func cutComment(line string) (text string, continued bool) {
	for i := 0; i < len(line); i++ {
		switch line[i] {
		case '\\':
			i++
		case '#':
			line = line[:i]
		}
	}
	line = strings.TrimRight(line, " \t\r\n")
	if backslashes := len(line) - len(strings.TrimRight(line, `\`)); backslashes%2 == 1 {
		return line[:len(line)-1], true
	}
	return line, false
}

var escaped = regexp.MustCompile(`\\(.)`)

func unescape(line string) string {
	if !strings.Contains(line, `\`) {
		return line
	}
	return escaped.ReplaceAllString(line, "$1")
}

var errNotPairs = errors.New("not Key=Value")

// keySynonyms let a line override a DEFAULT that used the other spelling.
var keySynonyms = map[string]string{"feature": "features", "procs": "cpus", "shared": "oversubscribe"}

// parsePairs returns a line's settings and the first of its keys.
func parsePairs(line string) (p pairs, firstKey string, err error) {
	p = pairs{}
	for line != "" {
		key, rest, found := strings.Cut(line, "=")
		if key = strings.ToLower(strings.TrimSpace(key)); !found || key == "" || strings.ContainsAny(key, " \t,") {
			return nil, "", fmt.Errorf("%s is %w", input.Excerpt(line), errNotPairs)
		}
		var value string
		if value, line, err = cutValue(rest); err != nil {
			return nil, "", err
		}
		if synonym, ok := keySynonyms[key]; ok {
			key = synonym
		}
		if p[key] = value; firstKey == "" {
			firstKey = key
		}
	}
	return p, firstKey, nil
}

// cutValue splits what follows '=' into the value and the rest of the line.
func cutValue(text string) (value, rest string, err error) {
	text = strings.TrimSpace(text)
	if quoted, ok := strings.CutPrefix(text, `"`); ok {
		if value, rest, ok = strings.Cut(quoted, `"`); !ok {
			return "", "", fmt.Errorf("%s, with its open quote, is %w", input.Excerpt(text), errNotPairs)
		}
		return value, strings.TrimSpace(rest), nil
	}
	if end := strings.IndexAny(text, " \t\u00a0"); end >= 0 {
		return text[:end], strings.TrimSpace(text[end:]), nil
	}
	return text, "", nil
}

func (c confReader) readLine(line string) error {
	if len(line) > 8 && strings.EqualFold(line[:7], "include") && (line[7] == ' ' || line[7] == '\t') {
		return c.readInclude(strings.Trim(line[8:], "\" \t"))
	}
	p, kind, err := parsePairs(line)
	if err != nil {
		// A setting that no figure rests on may be as loose as it likes.
		key, _, found := strings.Cut(line, "=")
		word := input.Word(key)
		if found && !isConf(line) && word == strings.ToLower(strings.TrimSpace(key)) && !recordKeys[word] {
			return nil
		}
		return err
	}
	if isGresLine(p) {
		return c.addGresLine(p)
	}
	switch kind {
	case "nodename":
		return withDefaults(p, kind, c.nodeDefaults, c.addNodes)
	case "partitionname":
		return withDefaults(p, kind, c.partitionDefaults, c.addPartition)
	case "nodeset":
		c.sets[p[kind]] = p
	case "downnodes", "frontendname":
	default:
		// Above all partitions, weights on their own can mean only one thing.
		if kind == "tresbillingweights" && len(p) == 1 && len(c.partitions) == 0 {
			c.partitionDefaults[kind] = p[kind]
			return nil
		}
		for key := range p {
			if recordKeys[key] {
				return fmt.Errorf("%s belongs on the line of a node or partition; "+
					"does the line above lack its final \\?", input.Excerpt(line))
			}
		}
		maps.Copy(c.cluster, p)
		c.whole = c.whole || p.first("clustername", "slurmctldhost", "controlmachine") != ""
	}
	return nil
}

// recordKeys bear on figures, and mean nothing outside a node or a partition.
var recordKeys = map[string]bool{
	"tresbillingweights": true, "gres": true, "nodes": true, "nodename": true, "partitionname": true,
}

// maxDefaults is above the number of keys that Slurm knows.
const maxDefaults = 256

// withDefaults adds a line on top of the DEFAULT lines before it, or notes it
// if it is one of those.
func withDefaults(p pairs, nameKey string, defaults pairs, add func(pairs) error) error {
	if strings.EqualFold(p[nameKey], "DEFAULT") {
		if maps.Copy(defaults, p); len(defaults) > maxDefaults {
			return fmt.Errorf("more than %d settings under DEFAULT", maxDefaults)
		}
		return nil
	}
	all := maps.Clone(defaults)
	maps.Copy(all, p)
	return add(all)
}

func (c confReader) readInclude(path string) error {
	if c.include == nil {
		c.partial = true
		return nil
	}
	c.includes++
	if c.depth++; c.depth > MaxIncludeDepth || c.includes > maxIncludes {
		return fmt.Errorf("files are included more than %d deep or %d times: does one include itself?",
			MaxIncludeDepth, maxIncludes)
	}
	path = strings.ReplaceAll(path, "%c", strings.ToLower(c.cluster["clustername"]))
	file, err := c.include(path)
	if err != nil {
		return fmt.Errorf("cannot follow Include %s: %w", path, err)
	}
	defer file.Close()
	return input.Options{Name: path}.Wrap(c.read(file))
}
