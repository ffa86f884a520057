package text

import (
	"bytes"
	"encoding/json"
	"encoding/json/jsontext"
)

// MapJSON replaces each string of a JSON value, however it is escaped, by what f makes of it.
// All other bytes stay as they are, as does whatever follows a syntax error.
func MapJSON(raw []byte, f func(string) string) (out []byte) {
	decoder := jsontext.NewDecoder(bytes.NewBuffer(raw), jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true))
	copied := 0
	for {
		start := int(decoder.InputOffset())
		token, err := decoder.ReadToken()
		if err != nil {
			return append(out, raw[copied:]...)
		}
		if token.Kind() != '"' {
			continue
		}
		original := token.String()
		if mapped := f(original); mapped != original {
			start += bytes.IndexByte(raw[start:], '"') // past any separator and white space
			literal, _ := json.Marshal(mapped)         // a string always encodes
			out = append(append(out, raw[copied:start]...), literal...)
			copied = int(decoder.InputOffset())
		}
	}
}
