package tail_test

import (
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/paperclip/paperclip/internal/tail"
	"github.com/paperclip/paperclip/internal/text"
)

func TestPiecesGiveTheEndOfTheWhole(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		b, whole := tail.Buffer{Max: rapid.IntRange(1, 40).Draw(t, "max")}, ""
		for _, piece := range rapid.SliceOf(rapid.String()).Draw(t, "pieces") {
			tail.Add(&b, piece)
			whole += piece
			if b.String() != text.TailBytes(whole, b.Max) {
				t.Fatalf("%q is not the end of %q", &b, whole)
			}
			if cut := strings.HasPrefix(b.Words(), "… "); len(whole) > b.Max && !cut || cut && len(whole) <= b.Max && !strings.Contains(whole, "…") {
				t.Fatalf("%q is marked wrongly as the end of %q", b.Words(), whole)
			}
		}
	})
}
