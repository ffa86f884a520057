package cli

import "context"

// checkHealth has the server try a write.
func (s *session) checkHealth() finding {
	api := s.client()
	s.send(func(ctx context.Context) (struct{}, error) { return struct{}{}, api.CheckHealth(ctx) })
	return findingOf("health", s.takeError(), "the server can write to its store", "")
}
