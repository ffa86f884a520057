package sqlstore

import (
	"fmt"
	"hash/fnv"
	"slices"
	"strings"

	"github.com/paperclip/paperclip/core"
	"github.com/paperclip/paperclip/issue"
)

// The words table has a row for each issue and each comment, under the database's full-text index. That index
// prefixes each word with the end of the company's id, so that a search never scans other companies' entries.
// Triggers delete a row with its source.

// searchEntry is the indexed content of an issue or a comment.
type searchEntry struct {
	issue core.IssueID
	texts [3]string
	// The rest seldom changes, and is found by its tag rather than by an index that each
	// change of status would rewrite.
	agent  core.AgentID
	user   core.UserID
	goal   core.GoalID
	origin string
	labels string
}

func issueEntry(row core.Row) searchEntry {
	is := row.(*issue.Issue)
	e := searchEntry{is.ID, [3]string{is.Identifier, is.Title, is.Description}, is.CreatedByAgentID, is.CreatedByUserID, is.GoalID, is.OriginKind, ""}
	for _, id := range is.Labels {
		e.labels += hashTag(id.String()) + " "
	}
	return e
}

func commentEntry(row core.Row) searchEntry {
	c := row.(*issue.Comment)
	return searchEntry{issue: c.IssueID, texts: [3]string{c.Body}, agent: c.AuthorAgentID, user: c.AuthorUserID}
}

// hashTag returns a token for value that no text can produce. Two values may collide.
func hashTag(value string) string {
	h := fnv.New32a()
	_, _ = h.Write([]byte(value)) // it cannot fail
	return fmt.Sprintf("_%x", h.Sum32())
}

// words returns the entry's words, each between spaces.
func (e searchEntry) words() string {
	words := append(tokenize(strings.Join(e.texts[:], " "), false), strings.Fields(e.labels)...)
	for _, value := range []string{e.agent.String(), string(e.user), e.goal.String(), e.origin} {
		if value != "" {
			words = append(words, hashTag(value))
		}
	}
	return strings.Join(slices.Concat([]string{""}, words, []string{""}), " ")
}

// indexWords writes the rows of t to the words table when they are new or their entry changes.
func (s *Store) indexWords(t *tableInfo, entry func(core.Row) searchEntry) {
	t.unchanged = func(before, after core.Row) bool { return entry(before) == entry(after) }
	t.derive = func(out *sender, rows []core.Row) {
		// Not row by row: SQLite writes out its index after each statement.
		rows = slices.DeleteFunc(rows, func(row core.Row) bool { return entry(row).issue.IsZero() })
		for chunk := range slices.Chunk(rows, rowsPerInsert) {
			out.script = append(out.script, "INSERT INTO "+prefix+"words (issue_id, id, company_id, words) VALUES "...)
			for _, row := range chunk {
				id, company := row.Key()
				e := entry(row)
				out.script = s.gen.AppendQuery(out.script, "(?,?,?,?),", e.issue, core.IssueID(id), company, e.words())
			}
			out.script = append(out.script[:len(out.script)-1], " ON CONFLICT (issue_id, id) DO UPDATE SET words = excluded.words WHERE "+prefix+"words.words <> excluded.words;\n"...)
		}
	}
}

// matchingIssueIDs returns a subquery for the ids of the company's issues that contain word. Ids may repeat.
func (f *filter) matchingIssueIDs(word string, whole bool) string {
	company := headKey(f.companyID())
	return "SELECT w.issue_id AS id FROM " + f.s.db.Match(company[len(company)-9:len(company)-1], word, whole)
}

// addSearch restricts a query of issues to those that contain every word of text.
func (f *filter) addSearch(text string) {
	words := tokenize(text, true)
	if len(words) == 0 && strings.TrimSpace(text) != "" {
		f.addCheck("FALSE")
	}
	for _, word := range words {
		f.addIndexedByID(f.matchingIssueIDs(word, requiresExactMatch(word)), "(SELECT 1 FROM "+prefix+"words w WHERE w.issue_id = t.id AND "+WordCondition(word, requiresExactMatch(word))+" LIMIT 1) = 1", true)
	}
}

// WordCondition returns the condition that a row w of the words table contains word or, unless whole is set, a
// word with that prefix.
func WordCondition(word string, whole bool) string {
	if whole {
		word += " "
	}
	return "w.words LIKE '% " + word + "%'"
}

// addTagged adds a condition on a value that matching issues have as a hashTag, unless value is empty.
func (f *filter) addTagged(condition, value string) {
	if value != "" {
		f.addIndexedByID(f.matchingIssueIDs(hashTag(value), true), f.s.gen.FormatQuery(condition, value), false)
	}
}
