package schemas_test

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/sluice-hpc/sluice/schemas"
)

func TestTraitsTravelWithAJobUnlessItsFormatImpliesThem(t *testing.T) {
	const unknownFormat = schemas.Format(200)
	job := &schemas.Job{Format: unknownFormat, JobId: 8, ArrayId: 7, Task: new(uint32(2))}
	assert.Equal(t, schemas.RunKey{ID: 7, Task: 2}, job.Key())
	job.SetTraits(schemas.TraitTasksAreJobs)
	assert.Equal(t, schemas.RunKey{ID: 8, Task: schemas.NoTask}, job.Clone().Key())

	old := &schemas.Job{Format: schemas.Format_FORMAT_SARC}
	old.SetTraits(schemas.TraitSecondHand)
	assert.Zero(t, old.StatedTraits)
	assert.Equal(t, schemas.TraitSecondHand, old.Traits())
}
