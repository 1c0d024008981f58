package query

// WithAttribute returns the runs with one more dimension, which is a further column of the people list.
// The attribute's name is a user's text, so it is bound, and the dimension has a name of ours.
func (r Runs) WithAttribute(dimension, attribute string) Runs {
	return r.define(dimension, "nullIf(@attributes["+r.frame.Bind(attribute)+"], '')")
}
