// Package tagalias states the enumerations that several validate tags share. The validator
// and the API's schemas both expand them.
package tagalias

const issueStatuses = "backlog todo in_progress in_review blocked done cancelled"

// Rules returns the rule that each alias stands for.
func Rules() map[string]string {
	return map[string]string{
		"issue_status":        "oneof=" + issueStatuses,
		"issue_status_filter": "oneof=open any " + issueStatuses,
	}
}
