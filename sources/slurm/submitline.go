package slurm

import (
	"slices"
	"strings"

	"github.com/sluice-hpc/sluice/schemas"
	"github.com/sluice-hpc/sluice/sources/input"
)

// switches are the options of sbatch, srun and salloc that do not take the next word as their value.
var switches = strings.Fields(`-E -H -I -K -O -Q -W -X -Z -k -l -s -u -v -vv -vvv --bell --contiguous --exact
	--exclusive --get-user-env --hold --ignore-pbs --immediate --kill-on-bad-exit --label --multi-prog --nice --no-bell
	--no-kill --no-requeue --no-shell --overcommit --overlap --oversubscribe --parsable --preserve-env --propagate --pty
	--quiet --reboot --requeue --spread-job --unbuffered --use-min-nodes --verbose --wait --x11`)

// slurmsOwn are options that no program is likely to have, so those that follow them are Slurm's too.
var slurmsOwn = strings.Fields("--account --cpus-per-task --job-name --mem --ntasks --partition --qos")

// asksForGPU reports whether a job's submit line asks Slurm for GPUs. The arguments of the job's own program do not
// count, nor do the options of the other components of a heterogeneous job.
//
// Slurm records the line without its quotes. So after a word that may be either the program or the rest of a value,
// only the options that no program is likely to have still count.
func asksForGPU(job *schemas.Job) bool {
	if !strings.Contains(job.Command, "gpu") && !strings.Contains(job.Command, " -G") {
		return false
	}
	var component uint32
	var mayBeProgram, wrapped bool
	for words := strings.Fields(job.Command)[1:]; len(words) > 0; words = words[1:] {
		switch word := words[0]; {
		case word == ":" && !wrapped:
			component++
		case word[0] != '-':
			if strings.HasSuffix(word, "srun") || !wrapped && strings.ContainsAny(word, "./") {
				return false
			}
			// A wrapped command that runs no script, such as `sleep 30`, has no option for GPUs.
			mayBeProgram = mayBeProgram || !wrapped || strings.ContainsAny(word, "./")
		case word == "--wrap" || strings.HasPrefix(word, "--wrap="):
			if wrapped, mayBeProgram = true, strings.ContainsAny(word, "./"); strings.HasSuffix(word, "srun") {
				return false
			}
		default:
			option, value := splitOption(word)
			if value == "" && len(words) > 1 && words[1][0] != '-' && !slices.Contains(switches, word) {
				value, words = words[1], words[1:]
			}
			mayBeProgram = mayBeProgram && !slices.Contains(slurmsOwn, option)
			own := job.HetId == 0 || component == job.HetOffset
			mayBeProgramsOwn := mayBeProgram && (option == "-G" || option == "--gpus")
			if own && !mayBeProgramsOwn && isGPUOption(option, value) {
				return true
			}
		}
	}
	return false
}

// splitOption reads "--name=value" and "-Nvalue".
func splitOption(word string) (option, value string) {
	if len(word) > 2 && word[1] != '-' {
		return word[:2], word[2:]
	}
	option, value, _ = strings.Cut(word, "=")
	return option, value
}

func isGPUOption(option, value string) bool {
	switch value = strings.Trim(value, `"'`); option {
	case "-G", "--gpus", "--gpus-per-node", "--gpus-per-task", "--gpus-per-socket":
		count, _ := input.Digits(value[strings.LastIndexByte(value, ':')+1:])
		return count > 0
	case "--gres", "--tres-per-task":
		return namesGPU(value)
	}
	return false
}
