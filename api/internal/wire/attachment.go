package wire

import (
	"bytes"
	"mime"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/paperclip/paperclip/issue"
)

// MaxUpload bounds a form with an attachment. It leaves room for the other parts.
const MaxUpload = issue.MaxAttachmentSize + 64<<10

// The media types that a browser cannot run. Any other is served as plain bytes.
var (
	inlineTypes   = []string{"image/png", "image/jpeg", "image/gif", "image/webp", "image/avif", "video/mp4", "video/webm", "video/quicktime", "text/plain"}
	downloadTypes = []string{"application/pdf", "application/json", "application/zip", "text/csv", "text/markdown"}
)

// ServeAttachment serves an untrusted file such that a browser executes nothing in it. save forces
// a download of a file that could be shown inline.
func ServeAttachment(w http.ResponseWriter, r *http.Request, a issue.Attachment, data []byte, save bool) {
	contentType, disposition := a.ContentType, "attachment"
	switch shown := slices.Contains(inlineTypes, contentType); {
	case shown && !save:
		disposition = "inline"
	case !shown && !slices.Contains(downloadTypes, contentType):
		contentType = "application/octet-stream"
	}
	if strings.HasPrefix(contentType, "text/") {
		contentType += "; charset=utf-8"
	}
	h := w.Header()
	h.Set("Content-Type", contentType)
	h.Set("Content-Disposition", mime.FormatMediaType(disposition, map[string]string{"filename": a.Name}))
	h.Set("Content-Security-Policy", "sandbox; default-src 'none'; img-src 'self'; media-src 'self'")
	http.ServeContent(w, r, "", time.Time{}, bytes.NewReader(data))
}
