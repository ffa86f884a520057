package api

import (
	"strconv"

	"github.com/paperclip/paperclip/core"
)

type forcedRelease struct {
	// Unassign may also come in the query.
	Unassign bool `json:"clearAssignee"`
}

type freedIssue struct {
	Issue    issueView `json:"issue"`
	Previous holders   `json:"previous"`
}

type holders struct {
	Checkout core.RunID `json:"checkoutRunId"`
	Live     core.RunID `json:"executionRunId"`
}

func (s *server) forceRelease(c *call, in forcedRelease) (_ freedIssue, err error) {
	if c.query.Has("clearAssignee") {
		if in.Unassign, err = strconv.ParseBool(c.query.Get("clearAssignee")); err != nil {
			return freedIssue{}, core.Invalid("clearAssignee", "must be a boolean")
		}
	}
	f, err := s.Issues.ForceRelease(c, c.issue, in.Unassign)
	view, err := s.showIssue(c)(f.After, err)
	return freedIssue{view, holders{f.Before.CheckoutRunID, f.Before.LiveRunID}}, err
}
