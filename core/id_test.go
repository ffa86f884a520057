package core_test

import (
	"encoding/json"
	jsonv2 "encoding/json/v2"
	"maps"
	"testing"

	"github.com/paperclip/paperclip/core"
)

func TestMapsKeyedByIDRoundTripThroughJSON(t *testing.T) {
	parents := map[core.IssueID]core.IssueID{{}: {1}, {1}: {}}
	const expected = `{"00000000-0000-0000-0000-000000000000":"01000000-0000-0000-0000-000000000000","01000000-0000-0000-0000-000000000000":null}`
	for name, marshal := range map[string]func(any) ([]byte, error){
		"v1": json.Marshal,
		"v2": func(v any) ([]byte, error) { return jsonv2.Marshal(v, jsonv2.Deterministic(true)) },
	} {
		data, err := marshal(parents)
		if err != nil || string(data) != expected {
			t.Errorf("%s: got %s and %v, expected %s", name, data, err, expected)
		}
	}
	var decoded map[core.IssueID]core.IssueID
	err := json.Unmarshal([]byte(expected), &decoded)
	if err != nil || !maps.Equal(decoded, parents) {
		t.Errorf("decoded %v and %v, expected %v", decoded, err, parents)
	}
}

func TestEmptyStringIsNotAnID(t *testing.T) {
	var id core.IssueID
	if json.Unmarshal([]byte(`""`), &id) == nil {
		t.Error("an empty string was accepted")
	}
}
