package mockmodel

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
)

// Script says how to answer successive model calls.
type Script struct {
	// Steps are used in order, one per call. The last one repeats forever.
	Steps []Step `json:"steps"`
	// Usage is reported by steps that have none of their own.
	Usage *Usage `json:"usage,omitempty"`
	// Side answers calls that offer no tools (titles, routers, classifiers).
	// Such calls do not consume a step.
	Side *Step `json:"side,omitempty"`
	// TooLong, if the first call holds this text, has that call rejected as larger than the
	// model's context, and so every call until one that offers tools comes without it.
	TooLong string `json:"too_long,omitempty"`
}

// Step is one model answer: text, a tool call with optional text, or an error.
type Step struct {
	Text  string         `json:"text,omitempty"`
	Shell string         `json:"shell,omitempty"` // command for the CLI's own shell tool
	Tool  string         `json:"tool,omitempty"`  // name, or name suffix, of any other tool
	Args  map[string]any `json:"args,omitempty"`  // arguments for Tool, or extras for Shell
	Usage *Usage         `json:"usage,omitempty"`

	Status     int    `json:"status,omitempty"`      // HTTP error; Text is its message
	Code       string `json:"code,omitempty"`        // overrides the vendor's error code
	RetryAfter int    `json:"retry_after,omitempty"` // seconds

	Headers map[string]string `json:"headers,omitempty"` // added to the response

	Repeat  int `json:"repeat,omitempty"`   // use this step for that many calls
	DelayMS int `json:"delay_ms,omitempty"` // wait before answering
}

// Usage holds disjoint token counts. Each API folds them its own way.
type Usage struct {
	Input      int `json:"input"` // neither read from nor written to the cache
	CacheRead  int `json:"cache_read"`
	CacheWrite int `json:"cache_write"`
	// LongCacheWrite is the part of CacheWrite that Anthropic keeps for an hour.
	LongCacheWrite int `json:"long_cache_write"`
	Output         int `json:"output"` // excludes Reasoning
	Reasoning      int `json:"reasoning"`
}

func (u Usage) prompt() int     { return u.Input + u.CacheRead + u.CacheWrite }
func (u Usage) completion() int { return u.Output + u.Reasoning }
func (u Usage) total() int      { return u.prompt() + u.completion() }

// ParseScript reads and validates a JSON script.
func ParseScript(r io.Reader) (Script, error) {
	dec := json.NewDecoder(r)
	dec.DisallowUnknownFields()
	var s Script
	if err := dec.Decode(&s); err != nil {
		return Script{}, err
	}
	return s, s.Validate()
}

// Validate reports the first error in s.
func (s Script) Validate() error {
	if len(s.Steps) == 0 {
		return errors.New("script has no steps")
	}
	for i, st := range s.Steps {
		if err := st.validate(); err != nil {
			return fmt.Errorf("step %d: %w", i, err)
		}
	}
	if s.Side != nil {
		if err := s.Side.validate(); err != nil {
			return fmt.Errorf("side: %w", err)
		}
	}
	return nil
}

func (st Step) validate() error {
	if st.Shell != "" && st.Tool != "" {
		return errors.New("shell and tool are mutually exclusive")
	}
	if st.Status != 0 && (st.Status < 400 || st.Status > 599) {
		return fmt.Errorf("status %d is not an HTTP error", st.Status)
	}
	return nil
}

// stepAt returns the answer to the nth call that offers tools, counting from 0.
func (s Script) stepAt(n int) Step {
	var st Step
	for _, st = range s.Steps {
		n -= max(st.Repeat, 1)
		if n < 0 {
			break
		}
	}
	if st.Usage == nil {
		st.Usage = s.Usage
	}
	if st.Usage == nil {
		st.Usage = &Usage{Input: 1000, CacheRead: 400, CacheWrite: 30, Output: 50, Reasoning: 7}
	}
	return st
}

// sideStep returns the answer to a call that offers no tools.
func (s Script) sideStep() Step {
	st := Step{Text: "mock"}
	if s.Side != nil {
		st = *s.Side
	}
	if st.Usage == nil {
		st.Usage = &Usage{Input: 1, Output: 1}
	}
	return st
}
