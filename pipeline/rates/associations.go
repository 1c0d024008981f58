package rates

import (
	"errors"
	"iter"
	"maps"
	"slices"

	"github.com/zeebo/xxh3"

	"github.com/sluice-hpc/sluice/schemas"
)

// A cluster may have tens of thousands of associations, of which a few change each day. They price nothing, so a book
// keeps only their edits, and puts a list together when it is asked for one.

// editLink is one of all the edits that a cluster has published, whether or not its snapshot is in the timeline.
type editLink struct {
	edit *schemas.AssociationEdit
	// previous is the one before it in the stream. base is the one that it edits; nil for the empty list.
	previous, base *editLink
}

// associationList is a list of associations by their hashes.
type associationList map[uint64]*schemas.Association

func hashOf(association *schemas.Association) uint64 {
	encoded, _ := association.MarshalVT() // it fails only for a buffer of the wrong size
	return xxh3.Hash(encoded)
}

func (l associationList) apply(edit *schemas.AssociationEdit) {
	for _, hash := range edit.Dropped {
		delete(l, hash)
	}
	for _, association := range edit.Added {
		l[hashOf(association)] = association
	}
}

// editTo returns the edit that turns the list into another.
func (l associationList) editTo(other associationList) *schemas.AssociationEdit {
	edit := &schemas.AssociationEdit{}
	for hash := range l {
		if edit.Base += hash; other[hash] == nil {
			edit.Dropped = append(edit.Dropped, hash)
		}
	}
	added := associationList{}
	for hash, association := range other {
		if edit.Digest += hash; l[hash] == nil {
			added[hash] = association
		}
	}
	slices.Sort(edit.Dropped)
	edit.Added = slices.SortedFunc(maps.Values(added), schemas.CompareAssociations)
	return edit
}

func (link *editLink) list() associationList {
	var edits []*schemas.AssociationEdit
	for ; link != nil; link = link.base {
		edits = append(edits, link.edit)
	}
	list := associationList{}
	for _, edit := range slices.Backward(edits) {
		list.apply(edit)
	}
	return list
}

// Condense replaces a snapshot's whole list of associations, if it has one, by an edit of the list published last.
func (h *History) Condense(snapshot *schemas.Snapshot) {
	if snapshot.Associations == nil {
		return
	}
	list := make(associationList, len(snapshot.Associations.Associations))
	list.apply(&schemas.AssociationEdit{Added: snapshot.Associations.Associations})
	snapshot.Associations, snapshot.AssociationEdit = nil, h.lastEdit.list().editTo(list)
}

// linkEdits condenses an event's snapshots, and notes what each of them edits.
func (h *History) linkEdits(event *schemas.RatesEvent) error {
	for _, snapshot := range event.Snapshots {
		if h.Condense(snapshot); snapshot.AssociationEdit == nil {
			continue
		}
		link := &editLink{edit: snapshot.AssociationEdit, previous: h.lastEdit}
		if link.edit.Base != 0 {
			for link.base = h.lastEdit; link.base != nil && link.base.edit.Digest != link.edit.Base; {
				link.base = link.base.previous
			}
			if link.base == nil {
				return errors.New("the associations are an edit of a list that the stream does not have")
			}
		}
		h.lastEdit = link
	}
	return nil
}

// AssociationChange is what a snapshot does to the associations that were in force before it.
type AssociationChange struct {
	Since          int64
	Dropped, Added []*schemas.Association
}

// AssociationChanges yields the timeline of the associations, oldest first.
func (h *History) AssociationChanges() iter.Seq[AssociationChange] {
	return func(yield func(AssociationChange) bool) {
		links := map[*schemas.AssociationEdit]*editLink{}
		for link := h.lastEdit; link != nil; link = link.previous {
			links[link.edit] = link
		}
		list, digest := associationList{}, uint64(0)
		for _, snapshot := range h.Snapshots {
			edit := snapshot.AssociationEdit
			if edit == nil {
				continue
			}
			if edit.Base != digest { // its base was undone, or is dated otherwise
				edit = list.editTo(links[edit].list())
			}
			change := AssociationChange{Since: snapshot.Since, Added: edit.Added}
			for _, hash := range edit.Dropped {
				if dropped := list[hash]; dropped != nil {
					change.Dropped = append(change.Dropped, dropped)
				}
			}
			list.apply(edit)
			if digest = edit.Digest; !yield(change) {
				return
			}
		}
	}
}
