package board

import (
	"context"

	"github.com/paperclip/paperclip/core"
)

func (s *server) planRoutes() {
	s.goalRoutes()
	s.projectRoutes()
	s.routineRoutes()
}

// patchByID returns the action that edits the record with the path's {id} with what the person changed.
func patchByID[K core.Key, T core.Row, P any](get func(context.Context, K) (T, error), update func(context.Context, K, P) (T, error)) func(*requestContext) (actionResult, error) {
	return func(rc *requestContext) (actionResult, error) {
		var p P
		_, err := loadPathRecord(rc, get)
		if err == nil {
			err = rc.bindEdits(&p)
		}
		if err != nil {
			return actionResult{}, err
		}
		return savedResultOf(update(rc, pathID[K](rc, "id"), p))
	}
}

// deleteByID returns the action that deletes the record with the path's {id}, and then leads to a page, if one is named.
func deleteByID[K core.Key, T core.Row](get, remove func(context.Context, K) (T, error), to string) func(*requestContext) (actionResult, error) {
	return func(rc *requestContext) (actionResult, error) {
		_, err := loadPathRecord(rc, get)
		if err == nil {
			_, err = remove(rc, pathID[K](rc, "id"))
		}
		return actionResult{To: to}, err
	}
}
