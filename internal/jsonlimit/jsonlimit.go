// Package jsonlimit bounds the memory that decoding untrusted JSON takes. Three bytes of
// input, such as "{},", can become a struct of hundreds, so a limit on bytes is not enough.
package jsonlimit

import (
	"bytes"
	"encoding/json/jsontext"
	"strconv"

	"github.com/paperclip/paperclip/core"
	"github.com/paperclip/paperclip/internal/text"
)

// MaxValues is the most objects, arrays and scalars in one document. Member names do not count.
const MaxValues = 200_000

// Check returns a [core.ErrInvalid] if data has more than [MaxValues] values. It allocates
// nothing for them, and leaves syntax errors to the decoder.
func Check(data []byte) error {
	if len(data) <= 2*MaxValues { // a value and its separator take two bytes
		return nil
	}
	decoder := jsontext.NewDecoder(bytes.NewBuffer(data), jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true))
	for valueCount := 0; valueCount <= MaxValues; {
		token, err := decoder.ReadToken()
		if err != nil {
			return nil //nolint:nilerr // the end of the input, or a syntax error
		}
		container, tokenCount := decoder.StackIndex(decoder.StackDepth())
		isName := container == '{' && tokenCount%2 == 1
		if kind := token.Kind(); !isName && kind != '}' && kind != ']' {
			valueCount++
		}
	}
	return core.InvalidFields(core.FieldError{
		Code: "too_big", Path: findOutermostMember(decoder), Message: "takes the input past its limit of " + strconv.Itoa(MaxValues) + " JSON values",
	})
}

// findOutermostMember returns the path of the top-level member that the decoder is in.
func findOutermostMember(decoder *jsontext.Decoder) []string {
	for name := range decoder.StackPointer().Tokens() {
		return []string{text.Truncate(name, core.MaxName)}
	}
	return nil
}
