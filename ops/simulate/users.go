package simulate

import (
	"fmt"
	"math/rand/v2"
	"strconv"
)

// user is a login. One number is the same person, in the same lab, on every cluster.
type user struct {
	login, group           string
	gpuAccount, cpuAccount string
	workDirs               []string
}

const usersPerLab = 6

var (
	fields = []string{
		"vision", "speech", "genomics", "climate", "robotics", "chem", "astro", "neuro",
		"nlp", "fluids", "materials", "quantum",
	}
	verbs = []string{
		"train", "eval", "finetune", "sweep", "preprocess", "infer", "fold", "simulate",
		"embed", "ablate", "pretrain", "align",
	}
	topics = []string{
		"resnet50", "vit-l", "llm-7b", "diffusion", "gnn", "unet", "ppo", "md",
		"asr", "bert", "dft", "cfd", "rnaseq", "nbody",
	}
)

func labName(lab int) string {
	name := fields[lab%len(fields)]
	if lab >= len(fields) {
		name += strconv.Itoa(lab/len(fields) + 1)
	}
	return name
}

// awarded reports whether a lab has an allocation. The others have the default share.
func awarded(lab int) bool { return lab%3 != 2 }

func (c *Cluster) buildUsers(random *rand.Rand) {
	for i := range min(max(c.Jobs/500, 36), 3000) {
		lab := labName(i / usersPerLab)
		u := user{
			login: fmt.Sprintf("u%04d", i+1), group: lab,
			gpuAccount: "def-" + lab + "_gpu", cpuAccount: "def-" + lab + "_cpu",
		}
		if awarded(i / usersPerLab) {
			u.gpuAccount = "rrg-" + lab + "_gpu"
		}
		for range 3 {
			u.workDirs = append(u.workDirs, "/scratch/"+u.login+"/"+pick(random, topics))
		}
		c.users = append(c.users, u)
	}
	c.byActivity = random.Perm(len(c.users))
	c.names = []string{"interactive", "bash", "jupyter", "job.sh"}
	for range min(c.Jobs, 20000) {
		name := pick(random, verbs) + pick(random, []string{"_", "-"}) + pick(random, topics)
		if random.IntN(3) > 0 {
			name += pick(random, []string{"_seed", "-v", "_lr", "_run"}) + strconv.Itoa(random.IntN(200))
		}
		c.names = append(c.names, name)
	}
}
