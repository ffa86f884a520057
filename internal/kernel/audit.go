package kernel

import (
	"encoding/json"
	"slices"
	"time"

	"github.com/paperclip/paperclip/core"
	"github.com/paperclip/paperclip/internal/text"
)

// Entity is what an audit entry is about.
type Entity struct {
	Type string
	ID   string
	// Agent and Run are who the entry concerns when the actor is not an agent.
	Agent core.AgentID
	Run   core.RunID
}

// Attrs are the details of an audit entry. Values must encode as JSON.
type Attrs map[string]any

// Set copies *to into *field and notes the change. It does nothing if to is nil
// or holds the same value. Long text is noted in part.
func Set[T comparable](c core.Changes, name string, field, to *T) {
	if to == nil || *to == *field {
		return
	}
	from := truncateText(*field)
	if earlier, ok := c[name]; ok {
		from = earlier.From
	}
	c[name] = core.Change{From: from, To: truncateText(*to)}
	*field = *to
}

// SetList is Set for a list.
func SetList[T comparable](c core.Changes, name string, field, to *[]T) {
	if to != nil && !slices.Equal(*field, *to) {
		c[name] = core.Change{From: append([]T{}, *field...), To: append([]T{}, *to...)}
		*field = slices.Clone(*to)
	}
}

// SetTime is Set for a time from outside, which it checks with [core.InputTime].
func SetTime(c core.Changes, name string, field, to *time.Time) error {
	if to == nil {
		return nil
	}
	t, err := core.InputTime(name, *to)
	if err == nil {
		Set(c, name, field, &t)
	}
	return err
}

// SetJSON is Set for a free-form JSON field. It notes no values.
func SetJSON(c core.Changes, name string, field *json.RawMessage, to json.RawMessage) {
	if to != nil && string(core.OrNil(to)) != string(core.OrNil(*field)) {
		c[name], *field = core.Change{}, core.OrNil(to)
	}
}

func truncateText(v any) any {
	if s, ok := v.(string); ok {
		return text.Truncate(s, core.MaxTitle)
	}
	return v
}
