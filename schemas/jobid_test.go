package schemas_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/sluice-hpc/sluice/schemas"
)

func TestSpellingsOfAJobID(t *testing.T) {
	for text, want := range map[string]schemas.JobID{
		"123": {ID: 123, Task: schemas.NoTask}, " 123\n": {ID: 123, Task: schemas.NoTask},
		"123_4": {ID: 123, Task: 4}, "123.4": {ID: 123, Task: 4}, "123_0": {ID: 123, Task: 0},
		"123+1": {ID: 124, Task: schemas.NoTask}, "1+0": {ID: 1, Task: schemas.NoTask},
	} {
		got, err := schemas.ParseJobID(text)
		require.NoError(t, err)
		require.Equal(t, want, got, text)
	}
	for _, text := range []string{
		"", "abc", "-1", "+1", "123_", "123_4_5", "123.batch", "123_[1-4]", "1_4294967296",
		"18446744073709551616", "18446744073709551615+1",
	} {
		_, err := schemas.ParseJobID(text)
		require.ErrorContains(t, err, "is not a job id", text)
	}
}

func FuzzParseJobID(f *testing.F) {
	for _, seed := range []string{"123", "123_4", "123.4", "123+1"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		id, err := schemas.ParseJobID(text)
		if err != nil {
			return
		}
		again, err := schemas.ParseJobID(id.String())
		require.NoError(t, err)
		require.Equal(t, id, again)
	})
}
