package slurm

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/sluice-hpc/sluice/schemas"
)

var errNotTRES = errors.New("not a list of TRES")

// parseTRES returns the canonical form of "cpu=4,mem=16G,gres/gpu=1".
func parseTRES(text string) (string, error) {
	if text == "" {
		return "", nil
	}
	list := make([]schemas.TRES, 0, 8)
	for item := range strings.SplitSeq(text, ",") {
		name, amount, _ := strings.Cut(item, "=")
		name = tresName(strings.TrimSpace(name))
		count, err := parseAmount(strings.TrimSpace(amount), countsMiB(name) || name == tresGPUMemory)
		if err != nil {
			return "", errNotTRES
		}
		if list, err = appendTRES(list, name, count); err != nil {
			return "", err
		}
	}
	return schemas.FormatTRES(list), nil
}

// tresGPUMemory is counted in MiB in a job's record, and in plain units in a billing weight.
const tresGPUMemory = "gres/gpumem"

// CheckCount refuses a number of CPUs, nodes or GPUs that does not fit the 32 bits in which Slurm counts them.
func CheckCount(name string, count uint64) error {
	if count > math.MaxUint32 && (name == schemas.TRESCPU || name == schemas.TRESNode || hasGPU(name)) {
		return fmt.Errorf("no job holds %.40s=%d", name, count)
	}
	return nil
}

// maxTRES bounds the resources of one job.
const maxTRES = 1024

// appendTRES adds an amount to a list, unless it is no amount that a job holds.
func appendTRES(list []schemas.TRES, name string, count float64) ([]schemas.TRES, error) {
	switch {
	case name == "" || name[0] < 'a' || strings.ContainsAny(name, ",=| \n") || len(list) == maxTRES:
		return nil, errNotTRES
	case name == tresEnergy || count < 0 || count >= 1<<63 || count == noValue || count == noValue+1:
		return list, nil
	case slices.ContainsFunc(list, func(other schemas.TRES) bool { return other.Name == name }):
		return nil, fmt.Errorf("%.40s is listed twice", name)
	}
	whole := uint64(math.Round(count))
	return append(list, schemas.TRES{Name: name, Count: whole}), CheckCount(name, whole)
}

// tresName puts a name in lower case, apart from a site's label for a type.
func tresName(name string) string {
	kind, label, typed := strings.Cut(name, ":")
	if lower := strings.ToLower(kind); !typed {
		return lower
	} else if lower != kind {
		return lower + ":" + label
	}
	return name
}

func countsMiB(name string) bool { return name == schemas.TRESMem || strings.HasPrefix(name, "bb/") }

// cutUnit splits off a final K, M, G, T or P, and returns its power of 1024.
func cutUnit(text string) (number string, power int) {
	if text != "" {
		power = strings.IndexByte("kmgtp", text[len(text)-1]|0x20) + 1
	}
	return text[:len(text)-min(power, 1)], power
}

// parseAmount reads a number with an optional unit, as a count or as MiB.
func parseAmount(text string, mib bool) (float64, error) {
	number, power := cutUnit(text)
	amount, err := strconv.ParseFloat(number, 64)
	if err != nil || math.IsNaN(amount) || math.IsInf(amount, 0) {
		return 0, fmt.Errorf("%.40q is not a number", text)
	}
	if mib && power > 0 {
		power -= 2
	}
	return math.Ldexp(amount, 10*power), nil
}

// hasGPU reports whether a canonical list has a GPU entry.
func hasGPU(list string) bool {
	for {
		_, rest, found := strings.Cut(list, schemas.TRESGPU)
		if !found || rest == "" || rest[0] == '=' || rest[0] == ':' {
			return found
		}
		list = rest
	}
}

// parseNodeGres returns a group that has the GPUs, shards and MPS units of a node's Gres.
func parseNodeGres(text string) (*schemas.NodeGroup, error) {
	gpus, gpuErr := parseGres(text)
	shards, shardErr := parseGresOf("shard", text)
	mps, mpsErr := parseGresOf("mps", text)
	return &schemas.NodeGroup{Gpus: gpus, Shards: shards, Mps: mps}, cmp.Or(gpuErr, shardErr, mpsErr)
}

// parseGres returns the GPUs in "gpu:a100:3(S:0,1),shard:8", by type.
func parseGres(text string) ([]*schemas.GpuCount, error) { return parseGresOf("gpu", text) }

// parseGresOf returns the counts of the GRES of one name, by type.
func parseGresOf(name, text string) ([]*schemas.GpuCount, error) {
	var gpus []*schemas.GpuCount
	for item := range strings.SplitSeq(withoutParentheses(text), ",") {
		parts := slices.DeleteFunc(strings.Split(item, ":"), func(part string) bool {
			return strings.EqualFold(part, "no_consume") || strings.HasPrefix(part, "PER_") || part == "gres"
		})
		// Old accounting records have the plugin's id in place of its name.
		named := len(parts) > 0 &&
			(strings.EqualFold(strings.TrimPrefix(parts[0], "gres/"), name) || name == "gpu" && parts[0] == "7696487")
		if !named {
			continue
		}
		count := 1.0
		if last := len(parts) - 1; last > 0 {
			if amount, err := parseAmount(parts[last], false); err == nil {
				count, parts = amount, parts[:last]
			}
		}
		if len(parts) > 2 || count < 0 || count > 1<<20 || count != math.Trunc(count) || len(gpus) == maxTRES {
			return nil, fmt.Errorf("%.60q is not %s[:type][:count]", item, name)
		}
		label := strings.Join(parts[1:], "")
		if i := slices.IndexFunc(gpus, func(gpu *schemas.GpuCount) bool { return gpu.Type == label }); i >= 0 {
			gpus[i].Count += uint32(count)
		} else if count > 0 {
			gpus = append(gpus, &schemas.GpuCount{Type: label, Count: uint32(count)})
		}
	}
	slices.SortFunc(gpus, func(a, b *schemas.GpuCount) int { return strings.Compare(a.Type, b.Type) })
	return gpus, nil
}

func withoutParentheses(text string) string {
	var kept strings.Builder
	for text != "" {
		before, rest, _ := strings.Cut(text, "(")
		kept.WriteString(before)
		_, text, _ = strings.Cut(rest, ")")
	}
	return kept.String()
}

// gresAsTRES returns the GPUs of the AllocGRES column as TRES text.
func gresAsTRES(text string) (string, error) {
	gpus, err := parseGres(text)
	list, total := "", uint64(0)
	for _, gpu := range gpus {
		if total += uint64(gpu.Count); gpu.Type != "" {
			list += fmt.Sprintf(",%s%s=%d", schemas.TRESTypedGPU, gpu.Type, gpu.Count)
		}
	}
	if total == 0 {
		return "", err
	}
	return fmt.Sprintf("%s=%d%s", schemas.TRESGPU, total, list), nil
}

// namesGPU reports whether a GRES text asks for at least one GPU.
func namesGPU(gres string) bool {
	if !strings.Contains(gres, "gpu") {
		return false
	}
	gpus, err := parseGres(strings.ReplaceAll(gres, "=", ":"))
	return len(gpus) > 0 || err != nil
}
