package core

import "fmt"

// PageSizeError details the [ErrRule] of a list whose rows exceed its [Page.MaxBytes].
type PageSizeError struct {
	// Limit is the most rows that the list would have returned, with its default applied.
	Limit int `json:"limit"`
	// Fitting is how many of the first rows fit. It is at least 1.
	Fitting  int `json:"fittingRows"`
	MaxBytes int `json:"maxBytes"`
}

func (e *PageSizeError) Error() string {
	return fmt.Sprintf("limit: a page of %d rows exceeds %d bytes; request %d", e.Limit, e.MaxBytes, e.Fitting)
}
