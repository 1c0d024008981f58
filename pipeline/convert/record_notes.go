package convert

import "github.com/sluice-hpc/sluice/schemas"

// RecordNotes are those that follow from the record alone, whatever the rates.
const RecordNotes = schemas.NoteTextAmbiguous | schemas.NoteCellUnread | schemas.NoteSubmitUnknown |
	schemas.NoteTasksUnknown

// recordNotes returns the notes that follow from what a record lacks.
func recordNotes(job *schemas.Job) (notes schemas.Notes) {
	traits := job.Traits()
	if job.TextAmbiguous {
		notes |= schemas.NoteTextAmbiguous
	}
	if traits.Has(schemas.TraitUnreadCell) {
		notes |= schemas.NoteCellUnread
	}
	if traits.Has(schemas.TraitNoSubmitTime) {
		notes |= schemas.NoteSubmitUnknown
	}
	if job.FirstTask != nil && job.TaskCount == 0 {
		notes |= schemas.NoteTasksUnknown
	}
	return notes
}
