package schemas

import (
	"strings"
	"time"
)

// Notes is a set of reason codes: why a figure is unknown or needs care. The
// bits are stored, so new codes go at the end.
type Notes uint32

// The reason codes. NoteCodes explains each.
const (
	NoteNoRates Notes = 1 << iota
	NoteNoGPUWeight
	NoteNoBilling
	NoteBillingModeUnknown
	NoteGPUCountUnknown
	NoteNodeSizeUnknown
	NoteResourcesUnknown
	NoteGPUTypeUnknown
	NoteGPUModelUnknown
	NoteNoRGU
	NoteBillingMismatch
	NoteInferredRates
	NoteTextAmbiguous
	NoteOpenPastLimit
	NoteBillingImplausible
	NoteGPUShareUnknown
	NoteRunaway
	NoteAllocationTooSmall
	NoteCellUnread
	NoteSubmitUnknown
	NoteTasksUnknown
	NoteGPUConsumableUnknown
	NoteGPUPeaksPartial
	NoteRecordUnproven
)

// RunawaySeconds is how long a run with no known time limit may be open before it is noted as a runaway.
const RunawaySeconds = 90 * 24 * 3600

// NoteCode is a reason code as users see it.
type NoteCode struct {
	Code, Meaning string
	// Remedy is empty where there is nothing to do. Its commands have CLUSTER and DATE for RemedyFor to fill in.
	Remedy string
}

// RemedyFor returns the remedy for a cluster's runs from a start on, in Unix seconds. Its commands run as printed.
func (c NoteCode) RemedyFor(cluster string, start int64) string {
	since := time.Unix(start, 0).UTC().Format(time.RFC3339)
	return strings.NewReplacer("CLUSTER", cluster, "DATE", since).Replace(c.Remedy)
}

// addSlurmConf is the command that most remedies end in.
const addSlurmConf = "`sluice rates add --cluster CLUSTER --since DATE slurm.conf`"

// NoteCodes are in the order of the bits.
var NoteCodes = []NoteCode{
	{"no_rates", "no weights were in force in the run's partition at its start, so billed figures are unknown",
		"run `sluice rates infer --cluster CLUSTER --apply`; or, with the slurm.conf of that time,\n" + addSlurmConf},
	{"no_gpu_weight", "the partition gives the run's GPUs no weight, so billed figures are unknown",
		"if they had a weight, add the slurm.conf that gives it with " + addSlurmConf},
	{"no_billing", "the record has no billing, so billed figures are unknown", ""},
	{"billing_mode_unknown", "billed figures depend on whether billing is a sum or a maximum, which is not known",
		"add a whole slurm.conf, or the output of `scontrol show config`, with " + addSlurmConf},
	{"gpu_count_unknown", "the run may have held GPUs that its record does not count",
		"list gres/gpu in AccountingStorageTRES; " +
			"for whole nodes, add their slurm.conf or set per_node in the site file"},
	{"node_size_unknown", "the size of the run's nodes is not known, so it may have held only part of them",
		"add the cluster's slurm.conf, or the output of `pbsnodes -av -F json`, with " + addSlurmConf +
			", or set cpus beside per_node in the site file"},
	{"resources_unknown", "no snapshot says what the run's OAR resources were",
		"add the output of `oarnodes -J` with `sluice rates add --cluster CLUSTER --since DATE oarnodes.json`"},
	{"gpu_type_unknown", "neither the record nor its nodes tell the type of its GPUs, so RGUs are unknown",
		"add the cluster's slurm.conf, or the output of `pbsnodes -av -F json`, with " + addSlurmConf +
			", or map its nodes under gpus in the site file"},
	{"gpu_model_unknown", "the GPU's label fits no model, or several of different worth, so RGUs are unknown",
		"map the label under gpus in the site file, then run `sluice apply`"},
	{"no_rgu", "the RGU scale has no value for the GPU's model",
		"give it one under rgu.models in the site file, then run `sluice apply`"},
	{"billing_mismatch", "the scheduler's billing differs from what the rates in force give",
		"`sluice check --cluster CLUSTER` tells requeues from a missed change of rates"},
	{"inferred_rates", "the run is priced by weights inferred from jobs", ""},
	{"text_ambiguous", "a delimiter in the job's name, comment or folder hides which text is which", ""},
	{"open_past_limit", "the run is still open far past its time limit, and has stopped counting",
		"close it in Slurm with `sacctmgr show runawayjobs`"},
	{"billing_implausible",
		"the run would be billed as far more GPUs than it could fill, so billed figures are unknown",
		"billing is not in the unit that the rates assume: correct billing_is_gpu in the site file, or the weights"},
	{"gpu_share_unknown", "the run held shards or MPS units, and no snapshot tells how many of them make a GPU",
		"add the slurm.conf of that time, or the output of `scontrol show node`, with " + addSlurmConf},
	{"runaway", "the run has been open for over 90 days with no known time limit, and still counts",
		"if it has ended, close it with `sacctmgr show runawayjobs`; or cap it by adding its partition's MaxTime " +
			"with " + addSlurmConf},
	{"allocation_too_small", "the record counts fewer nodes than its node list names, so its usage is too low",
		"Slurm overwrote it when the shrunk job ended; import a dump that was made while the job ran, if there is one"},
	{"cell_unread", "a field on which no usage rests was cut short, too long or not understood", ""},
	{"submit_unknown", "the record has no submit time, so the wait is unknown and the start stands in for it", ""},
	{"tasks_unknown", "the list of waiting tasks was cut short, so their number is unknown; the queue counts one", ""},
	{"gpu_consumable_unknown", "it is not known what the job's request for GPUs is multiplied by, or which one it is",
		"give the cluster `gpu_consumable: {name: NAME, per: host}` in the site file, then run `sluice apply`. " +
			"NAME is the resource that counts GPUs, as `allocated_tres` shows it after `complex/`. `per` is slot, " +
			"job or host: PBS needs none, LSF's default is host, and Grid Engine's `qconf -sc` tells"},
	{"gpu_peaks_partial", "Slurm's gres/gpuutil may leave out some of the run's GPUs, so it shows no idle time",
		"if the nodes ran Slurm 24.05.1 or later, save `scontrol show node` as nodes.txt and run " +
			"`sluice rates add --cluster CLUSTER --since DATE nodes.txt`"},
	{"record_unproven", "the run rests on lines of the log that may be part of a job's account, so it adds no usage",
		"import the rest of the log; refuse quotes and line breaks in accounts with queuejob and modifyjob hooks"},
}

// Codes returns the codes in the set.
func (n Notes) Codes() []NoteCode {
	var codes []NoteCode
	for bit, code := range NoteCodes {
		if n&(1<<bit) != 0 {
			codes = append(codes, code)
		}
	}
	return codes
}
