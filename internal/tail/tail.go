// Package tail keeps the end of a stream of text.
package tail

import (
	"cmp"
	"strings"

	"github.com/paperclip/paperclip/internal/text"
)

// Buffer keeps the last bytes that were added, and takes no more memory than those.
type Buffer struct {
	// Max is how many. Zero means 8 KiB.
	Max int
	// Once data is full it is a ring, whose oldest byte is at start.
	data      []byte
	start     int
	truncated bool
}

func (b *Buffer) capacity() int { return cmp.Or(b.Max, 8<<10) }

// Add appends p to b.
func Add[T string | []byte](b *Buffer, p T) {
	size := min(len(b.data)+len(p), b.capacity())
	if size > cap(b.data) { // append would grow past Max
		b.data = append(make([]byte, 0, min(2*size, b.capacity())), b.data...)
	}
	n := size - len(b.data)
	b.data = append(b.data, p[:n]...)
	for p = p[n:]; len(p) > 0; p = p[n:] {
		n = copy(b.data[b.start:], p)
		b.start, b.truncated = (b.start+n)%size, true
	}
}

// String returns what is kept, from the start of a character.
func (b *Buffer) String() string {
	return text.TailBytes(string(b.data[b.start:])+string(b.data[:b.start]), b.capacity())
}

// Words returns valid UTF-8 without surrounding space. Truncation is marked, and falls between
// words where it can, so that no half of a secret escapes masking.
func (b *Buffer) Words() string {
	s, mark := b.String(), ""
	if b.truncated {
		s, mark = strings.TrimRight(s, " \t\r\n"), "… "
		s = s[strings.IndexAny(s, " \t\n")+1:]
	}
	return mark + strings.TrimSpace(strings.ToValidUTF8(s, ""))
}
