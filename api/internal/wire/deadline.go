package wire

import (
	"net/http"
	"time"
)

// responseWriteTimeout is how long the caller of a slow operation gets to read its response.
const responseWriteTimeout = time.Minute

// SuspendWriteDeadline disables the server's write timeout until the function that it returns is
// called. If a host's ResponseWriter does not support deadlines, the server's timeout still
// applies.
func SuspendWriteDeadline(w http.ResponseWriter) (done func()) {
	_ = http.NewResponseController(w).SetWriteDeadline(time.Time{})
	return func() { ExtendWriteDeadline(w) }
}

// ExtendWriteDeadline gives the caller responseWriteTimeout from now to read what is written next.
func ExtendWriteDeadline(w http.ResponseWriter) {
	_ = http.NewResponseController(w).SetWriteDeadline(time.Now().Add(responseWriteTimeout))
}
