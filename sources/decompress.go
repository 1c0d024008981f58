package sources

import (
	"io"

	"github.com/sluice-hpc/sluice/sources/input"
)

// Decompress copies the text in r, in any compression that files may have, to w.
func Decompress(w io.Writer, r io.Reader) error {
	return withText(r, input.Options{}, func(text *input.Scanner, _ input.Options) error {
		_, err := io.Copy(w, text)
		return err
	})
}
