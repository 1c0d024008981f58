package input

import (
	"bufio"
	"encoding/binary"
	"encoding/csv"
	"math/bits"
	"strings"
)

// Split appends the parts of text between delimiters to cells.
func Split(cells []string, text, delimiter string) []string {
	if len(delimiter) != 1 {
		for cell := range strings.SplitSeq(text, delimiter) {
			cells = append(cells, cell)
		}
		return cells
	}
	// Cells are too short for IndexByte to pay, so eight bytes are compared at once. The hits of 64 bytes are gathered
	// as bits first, since a branch on each word would mostly be mispredicted.
	const ones, low7, gather = 0x0101010101010101, 0x7f7f7f7f7f7f7f7f, 0x0102040810204080
	data, pattern := bytesOf(text), ones*uint64(delimiter[0])
	start, i := 0, 0
	for i+8 <= len(data) {
		first, hits := i, uint64(0)
		for ; i+8 <= len(data) && i < first+64; i += 8 {
			word := binary.LittleEndian.Uint64(data[i:]) ^ pattern
			hits |= (^((word&low7 + low7) | word | low7) >> 7 * gather >> 56) << (i - first)
		}
		for ; hits != 0; hits &= hits - 1 {
			at := first + bits.TrailingZeros64(hits)
			cells, start = append(cells, text[start:at]), at+1
		}
	}
	for ; i < len(text); i++ {
		if text[i] == delimiter[0] {
			cells, start = append(cells, text[start:i]), i+1
		}
	}
	return append(cells, text[start:])
}

// maxQuotedBytes bounds the search for a closing quote. It must exceed any text that a user can give a job, such as a
// wrapped script, or else the lines of that text would be read as rows.
const maxQuotedBytes = MaxLineBytes / 2

// Unquoter reads CSV one record at a time, so that a stray quote spoils at most
// its own record.
type Unquoter struct {
	text   strings.Reader
	buffer *bufio.Reader
}

// Record returns the cells of the record at the start of the window, and the
// offset of its end. It reports false if the first line has no quote, or the
// quotes are not those of CSV.
func (u *Unquoter) Record(s *Scanner, delimiter byte) (cells []string, end int, ok bool) {
	line, end := s.LineAt(0)
	quotes := strings.Count(line, `"`)
	if quotes == 0 {
		return nil, 0, false
	}
	for quotes%2 == 1 {
		next, nextEnd := s.LineAt(end)
		if nextEnd == end || end > maxQuotedBytes {
			return nil, 0, false
		}
		quotes, end = quotes+strings.Count(next, `"`), nextEnd
	}
	cells, ok = u.Cells(s.Text()[:end], delimiter)
	return cells, end, ok
}

// Cells returns the cells of one CSV record.
func (u *Unquoter) Cells(record string, delimiter byte) (cells []string, ok bool) {
	if u.buffer == nil {
		u.buffer = bufio.NewReader(nil)
	}
	u.text.Reset(record)
	u.buffer.Reset(&u.text)
	reader := csv.NewReader(u.buffer)
	reader.Comma, reader.TrimLeadingSpace = rune(delimiter), delimiter != '\t'
	cells, err := reader.Read()
	return cells, err == nil && reader.InputOffset() == int64(len(record))
}

// Blank reports whether a line holds no more than a spreadsheet's empty row,
// or the fence around pasted text.
func Blank(line string) bool {
	for i := range len(line) {
		if strings.IndexByte(" \t\r\n,;|\"`\x1a", line[i]) < 0 {
			return false
		}
	}
	return true
}
