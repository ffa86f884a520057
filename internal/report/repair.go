package report

import (
	"bytes"
	"encoding/json"
	"regexp"
	"slices"
)

// maxDroppedMembers bounds the members that repairObject removes, and so its work.
const maxDroppedMembers = 16

// stringOrBareValue matches a string, or a colon, an unquoted value and the delimiter after it.
var stringOrBareValue = regexp.MustCompile(`"(?:[^"\\]|\\.)*"|:[^"{\[,}\]]*[,}\]]`)

// repairObject returns valid JSON for a malformed object that mentions usage, or nil. It quotes
// values such as Python's NaN, bc's .5 and an empty shell variable, and then drops members from
// the end, where a truncated object breaks off.
func repairObject(object []byte) []byte {
	if !bytes.HasPrefix(object, []byte("{")) || !bytes.Contains(object, []byte(`"usage"`)) {
		return nil
	}
	object = stringOrBareValue.ReplaceAllFunc(object, quoteBareValue)
	for range maxDroppedMembers {
		if json.Valid(object) {
			return object
		}
		comma := bytes.LastIndexByte(object, ',')
		if comma < 0 {
			break
		}
		object = append(object[:comma], '}')
	}
	return nil
}

func quoteBareValue(match []byte) []byte {
	value, delimiter := match[1:len(match)-1], match[len(match)-1:]
	if match[0] == '"' || json.Valid(value) {
		return match
	}
	quoted, _ := json.Marshal(string(bytes.TrimSpace(value))) // a string always encodes
	return slices.Concat([]byte(":"), quoted, delimiter)
}
